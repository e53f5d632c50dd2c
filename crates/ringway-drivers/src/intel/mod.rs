//! What the drivers for Intel's cards share, because the hardware is the same.
//!
//! A driver resets its card and hands it to [`Port`] as a [`Chip`]. Marks such as I9 name hardware
//! rules, which were written for the 82599.

mod address;
mod chip;
mod fast;
pub mod gigabit;
mod port;
mod queue;
mod registers;
pub mod rss;
mod semaphore;

pub use address::{AddressFilter, check_factory_address, no_address};
pub use chip::Chip;
#[cfg(feature = "fuzzing")]
pub use fast::fuzz_rings;
pub use fast::{Advanced, Legacy, ReceiveLimits, Virtual};
pub use port::Port;
pub use queue::{Block, DCTL, PATIENCE, Queue};
pub use registers::{Registers, STATUS, fault, micros, millis, no_nvm, too_slow};
pub use semaphore::Semaphores;

/// The PCI vendor id.
pub const INTEL: u16 = 0x8086;

/// The part with this device id, as a driver's `find` gives it.
pub fn known<P>(device: u16, find: fn(u16, u16) -> Option<P>) -> ringway_core::Result<P> {
    find(INTEL, device).ok_or_else(|| crate::unknown(INTEL, device))
}
