//! The seam between a driver and whatever stands behind it: a card or the model.

use crate::{DmaRegion, ErrorKind, Result, Time, error};
use alloc::{sync::Arc, vec::Vec};
use core::{ptr::NonNull, time::Duration};

/// Where a register lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// PCI configuration space.
    Config,
    /// A base address register's range, memory or I/O ports.
    Bar(u8),
}

/// The size of one register access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// One byte.
    U8 = 1,
    /// Two bytes.
    U16 = 2,
    /// Four bytes.
    U32 = 4,
}

/// An ordering point between the driver and the device's DMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// After seeing a done bit, before trusting what it announces.
    Read,
    /// After writing descriptors, before moving a tail.
    Write,
}

/// One PCI function, as its driver sees it. Everything here is the slow path.
pub trait Platform: Send + Sync {
    /// Reads a register with exactly one access. A removed device reads as all ones.
    fn read(&self, space: Space, offset: u32, width: Width) -> Result<u32>;

    /// Writes a register with exactly one access.
    fn write(&self, space: Space, offset: u32, width: Width, value: u32) -> Result<()>;

    /// A pointer through which a plain store reaches a tail register, if there is one.
    ///
    /// It is aligned, and valid for as long as the platform lives.
    fn map_doorbell(&self, bar: u8, offset: u32) -> Option<NonNull<u32>>;

    /// At least `bytes` of zeroed memory, page-aligned and contiguous for the device.
    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>>;

    /// Whether device addresses are physical ones, which need no IOMMU to translate them.
    fn has_physical_addresses(&self) -> bool {
        false
    }

    /// Asks that rings and pools made from now on lie under 4 GiB, if the platform can choose.
    fn prefer_low_addresses(&self) {}

    /// Routes the first `vectors` interrupts to event descriptors, which the platform owns.
    fn enable_interrupts(&self, vectors: u16) -> Result<Vec<i32>>;

    /// The same for one vector of plain MSI, if the device and the machine have that.
    fn enable_message(&self) -> Option<i32> {
        None
    }

    /// The same for a device that has only its INTx line, which other devices may share.
    ///
    /// The line is level-triggered, so each interrupt masks it until [`Platform::unmask_line`].
    fn enable_line(&self) -> Result<i32> {
        let cause = "the device has only an INTx interrupt, which takes VFIO";
        Err(error(ErrorKind::Unsupported, cause, "poll, or use VFIO"))
    }

    /// Lets the line interrupt again, which it does at once if the device still asserts it.
    fn unmask_line(&self) -> Result<()> {
        Ok(())
    }

    /// A clock that never goes back.
    fn now(&self) -> Time;

    /// Lets at least `duration` pass on that clock.
    fn sleep(&self, duration: Duration);

    /// Hears of each barrier on a queue whose doorbell is not mapped.
    ///
    /// On x86 a missing barrier has no effect, so a test platform has to be told.
    fn observe_barrier(&self, _barrier: Barrier) {}
}
