//! The driver for the Intel 82599 and its relatives.
//!
//! Start at `device`, which gives the order of every step. Marks such as I9 name hardware rules.

mod card;
mod counters;
mod device;
mod eeprom;
mod filter;
mod ids;
mod interrupts;
mod link;
pub(crate) mod queues;
mod registers;
mod reset;
mod rss;
mod semaphore;
mod setup;

use crate::{Driver, KnownDevice, intel};
use {device::Ixgbe, ids::Part};

pub(crate) const DRIVER: Driver = Driver {
    find: |vendor, device| {
        let part = Part::find(vendor, device)?;
        Some(KnownDevice { name: part.name, needs_opt_in: !part.is_tested() })
    },
    open: |platform, device, config| {
        Ixgbe::open(platform, intel::known(device, Part::find)?, config)
    },
};
