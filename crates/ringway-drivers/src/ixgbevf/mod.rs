//! The driver for the virtual functions of the Intel 82599 and its relatives.
//!
//! A VF has queues and interrupts of its own, and asks the PF's driver for all the rest. Start at
//! `device`, which gives the order of every step. Marks such as V1 name hardware rules.

mod device;
mod mailbox;
mod requests;

use crate::{Driver, KnownDevice, intel};
use device::Ixgbevf;

pub(crate) const DRIVER: Driver = Driver {
    find: |vendor, device| {
        Some(KnownDevice { name: Part::find(vendor, device)?.name, needs_opt_in: false })
    },
    open: |platform, device, config| {
        Ixgbevf::open(platform, intel::known(device, Part::find)?, config)
    },
};

struct Part {
    id: u16,
    name: &'static str,
    can_be_promiscuous: bool,
    /// Whether it has RSS settings of its own, and not the PF's.
    has_own_rss: bool,
}

/// Hyper-V gives these other ids, since its VFs have no mailbox.
const PARTS: &[Part] = &[
    Part { id: 0x10ED, name: "Intel 82599 VF", can_be_promiscuous: false, has_own_rss: false },
    Part { id: 0x1515, name: "Intel X540 VF", can_be_promiscuous: true, has_own_rss: false },
    Part { id: 0x1565, name: "Intel X550 VF", can_be_promiscuous: true, has_own_rss: true },
    Part { id: 0x15A8, name: "Intel X552 VF", can_be_promiscuous: true, has_own_rss: true },
];

impl Part {
    fn find(vendor: u16, device: u16) -> Option<&'static Self> {
        PARTS.iter().find(|part| vendor == intel::INTEL && part.id == device)
    }
}
