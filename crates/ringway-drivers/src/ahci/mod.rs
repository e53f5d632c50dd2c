//! One ATA disk on an AHCI controller. Section numbers are those of AHCI 1.3.1.

mod command;
mod controller;
mod disk;
mod identity;
mod port;
mod recovery;
mod registers;
mod request;

pub use disk::{Disk, MAX_REQUEST_BYTES};
pub use identity::Identity;
pub use request::{Failure, Request};
