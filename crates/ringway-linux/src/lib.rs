//! Ringway's Linux platforms, their DMA memory, and the ports that the kernel serves.
//!
//! Internal to Ringway: only what the `ringway` crate exports is stable.

mod clock;
pub mod cores;
mod dma;
mod foreign;
pub mod host;
mod interrupts;
pub mod kernel;
mod mmap;
mod pci;
pub mod ublk;
pub mod vfio_user;
pub mod vhost_user;
mod wakeup;

pub use clock::now;
pub use dma::{AddressSpace, Attachment};
pub use foreign::ForeignMemory;
pub use mmap::{Mmap, prefer_huge_pages, sealed_file};
pub use pci::{PciBus, bar_in_file};
pub use vfio_user::VfioUser;
pub use wakeup::Wakeup;
