//! Block devices that a process serves, through Linux's ublk.
//!
//! A device outlives its server. Its requests wait meanwhile, and those that the last server had
//! not answered are given to the next.

mod abi;
mod control;
mod server;

pub use control::{BlockDevice, Control, Geometry};
pub use server::{Event, Operation, Server};

use crate::host::lack;
use io_uring::{IoUring, squeue::Entry128};
use ringway_core::{Error, Result};
use std::io;

fn new_ring(entries: u32) -> Result<IoUring<Entry128>> {
    // Requests are taken when the server next sleeps, so there is no need to interrupt it.
    IoUring::builder().setup_coop_taskrun().build(entries).map_err(|why| {
        let fix = "allow it in the sandbox, and with `sudo sysctl kernel.io_uring_disabled=0`";
        lack(format!("cannot use io_uring: {why}"), fix)
    })
}

fn refused(step: &str, why: io::Error) -> Error {
    lack(format!("cannot {step}: {why}"), "use Linux 6.12 or later, and see why in `sudo dmesg`")
}
