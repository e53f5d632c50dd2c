//! The AHCI driver against a scripted controller and disk, which can fail, stall and lie.

mod arbitrary;
mod controller;
mod drive;
mod faults;
mod platform;
mod requests;
mod rig;
mod start_up;
