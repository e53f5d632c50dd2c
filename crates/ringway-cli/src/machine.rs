//! What the commands that look at the machine share.

use std::env;

use clap::Args;
use ringway::{ErrorKind, Result};
use ringway_core::error;
use ringway_drivers::{KnownDevice, lookup};
use ringway_linux::host::{Device, Host, UserDriver};

use crate::console;

/// This machine, or the tree of `sys`, `proc` and `dev` that `RINGWAY_ROOT` names.
pub fn host() -> Host {
    Host::new(env::var_os("RINGWAY_ROOT").filter(|root| !root.is_empty()).unwrap_or("/".into()))
}

/// What the drivers know of a card or a disk controller.
pub fn known(device: &Device) -> Option<KnownDevice> {
    let ahci = KnownDevice { name: "AHCI controller", needs_opt_in: false };
    if device.is_sata() { Some(ahci) } else { lookup(device.vendor_id, device.device_id) }
}

/// How cards are to be reached.
#[derive(Args)]
pub struct Mode {
    /// For a machine without an IOMMU: uio_pci_generic in place of vfio-pci
    #[arg(long)]
    sysfs: bool,
}

impl Mode {
    pub fn driver(&self) -> UserDriver {
        if self.sysfs { UserDriver::Uio } else { UserDriver::Vfio }
    }
}

/// Prints a command's result. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    match console::print(text) {
        Err(failure) if failure.kind() != std::io::ErrorKind::BrokenPipe => {
            let cause = format!("cannot write to standard output: {failure}");
            Err(error(ErrorKind::Io, cause, "send it to a file on a disk with room"))
        }
        _ => Ok(()),
    }
}
