//! The driver for the Intel 82576, I350, I210 and I211, with their own copper PHYs.
//!
//! Start at `device`, which gives the order of every step. The rings are the 82599's.

mod device;
mod ids;
mod interrupts;
mod link;
mod reset;
mod rss;

use crate::{Driver, KnownDevice, intel};
use {device::Igb, ids::Part};

pub(crate) const DRIVER: Driver = Driver {
    find: |vendor, device| {
        let part = Part::find(vendor, device)?;
        Some(KnownDevice { name: part.name, needs_opt_in: !part.is_tested() })
    },
    open: |platform, device, config| Igb::open(platform, intel::known(device, Part::find)?, config),
};
