//! Virtqueues: the memory of one, and what its two layouts have in common.

mod packed;
mod split;

pub use {packed::Packed, split::Split};

use super::{fault, features::Layout};
use alloc::{format, sync::Arc};
use ringway_core::{DmaArray, DmaRegion, Error, QueueAreas, Result, VirtioTransport, full_fence};

/// A descriptor's flag: another one of the same buffer follows.
const NEXT: u16 = 1;
/// A descriptor's flag: the device writes the buffer.
pub const WRITE: u16 = 2;

/// In the flags of either area and either layout: whoever wrote them wants no notification.
const QUIET: u16 = 1;

const DESCRIPTOR: usize = 16;
const LEGACY_ALIGNMENT: usize = 4096;
/// Room after the rings, for the control queue's commands.
const SPARE: usize = 512;

/// A stretch of memory for the device to read or, with [`WRITE`], to write.
#[derive(Clone, Copy)]
pub struct Part {
    pub address: u64,
    pub len: u32,
    pub flags: u16,
}

/// The driver's side of a virtqueue. It knows buffers only by their ids.
///
/// It deals in runs of entries that stop at the ring's end, so that no loop has to wrap around.
pub trait Ring: Send + 'static {
    /// Where a buffer is offered.
    type Place;
    /// Where the device names a buffer that it has used.
    type Used;

    /// The places of the next buffers. It is the caller who knows how many more the ring holds.
    fn places(&self) -> &[Self::Place];

    /// Puts a frame's buffer, whose first `header` bytes are its header, in the next place.
    fn offer(&self, place: &Self::Place, id: u16, buffer: Part, header: u16);

    /// Moves past so many places, and returns whether that ended a run.
    fn offered(&mut self, buffers: usize) -> bool;

    /// Adds the only buffer of a control queue.
    fn offer_command(&mut self, parts: &[Part; 3]);

    /// Shows the device what was offered, and returns whether it wants to be notified.
    fn publish(&mut self) -> bool;

    /// The entries that may name the next used buffers.
    fn used(&self) -> &[Self::Used];

    /// An entry's id and written bytes, unchecked. Unless it is used, no buffer has that id.
    fn read(&self, entry: &Self::Used) -> (u32, u32);

    /// The same of the next used buffer, if there is one.
    fn oldest_used(&self) -> Option<(u32, u32)>;

    /// Moves past so many used buffers, and returns whether that ended a run.
    fn advance(&mut self, buffers: usize) -> bool;

    /// Moves past the buffer of [`Ring::offer_command`].
    fn advance_command(&mut self);

    /// Moves past all used buffers, up to `lent`, and returns how many.
    fn skip_used(&mut self, lent: usize) -> usize {
        (0..lent).map_while(|_| self.oldest_used().map(|_| self.advance(1))).count()
    }

    /// Whether the device says that it has used anything, rightly or not.
    fn has_news(&self) -> bool;

    /// Whether the device claims more used buffers than the `lent` that it has.
    fn overruns(&self, lent: usize) -> bool;
}

/// The error for a used buffer that cannot be.
#[cold]
pub fn not_lent(id: u32) -> Error {
    fault(format!("the device gave back buffer {id}, which it did not have"))
}

/// The error for [`Ring::overruns`].
#[cold]
pub fn overrun(lent: usize) -> Error {
    fault(format!("the device says that it has used more buffers than the {lent} that it had"))
}

/// A virtqueue's memory, laid out as a legacy device needs it (2.7.2), which suits all others.
pub struct Memory {
    pub region: Arc<DmaRegion>,
    pub layout: Layout,
    pub size: usize,
}

impl Memory {
    /// For `size` descriptors, a power of two.
    pub fn new(transport: &dyn VirtioTransport, layout: Layout, size: u16) -> Result<Self> {
        let size = size.into();
        Ok(Self { region: transport.allocate(spare_at(size) + SPARE)?, layout, size })
    }

    pub fn areas(&self) -> QueueAreas {
        QueueAreas {
            size: self.size as u16,
            descriptors: self.address(0),
            driver: self.address(driver_at(self.size)),
            device: self.address(device_at(self.size)),
        }
    }

    /// How many frames fit.
    pub fn frames(&self) -> usize {
        if self.layout == Layout::SplitHeader { self.size / 2 } else { self.size }
    }

    /// The bytes after the rings, and their device address.
    pub fn spare(&self) -> (DmaArray<u8>, u64) {
        let offset = spare_at(self.size);
        (DmaArray::new(&self.region, offset, SPARE), self.address(offset))
    }

    pub fn interrupt_switch(&self) -> InterruptSwitch {
        let flags = driver_at(self.size) + if self.layout == Layout::Packed { 2 } else { 0 };
        InterruptSwitch(DmaArray::new(&self.region, flags, 1))
    }

    /// Whether the device has used every buffer that it was offered.
    pub fn is_drained(&self) -> bool {
        if self.layout == Layout::Packed {
            packed::is_drained(self)
        } else {
            split::is_drained(self)
        }
    }

    fn descriptors(&self) -> DmaArray<u64, 2> {
        DmaArray::new(&self.region, 0, self.size)
    }

    /// The first two numbers of the driver's area.
    fn driver_head(&self) -> DmaArray<u16, 2> {
        DmaArray::new(&self.region, driver_at(self.size), 1)
    }

    /// The first two numbers of the device's area.
    fn device_head(&self) -> DmaArray<u16, 2> {
        DmaArray::new(&self.region, device_at(self.size), 1)
    }

    fn address(&self, offset: usize) -> u64 {
        self.region.mapping().device_address + offset as u64
    }
}

fn driver_at(size: usize) -> usize {
    DESCRIPTOR * size
}

fn device_at(size: usize) -> usize {
    (driver_at(size) + 6 + 2 * size).next_multiple_of(LEGACY_ALIGNMENT)
}

fn spare_at(size: usize) -> usize {
    (device_at(size) + 6 + 8 * size).next_multiple_of(SPARE)
}

/// Whether a queue asks for interrupts (2.7.7, 2.8.10). To the device it is only advice.
pub struct InterruptSwitch(DmaArray<u16>);

impl InterruptSwitch {
    /// Any buffer that is not visible as used when this returns will raise the interrupt.
    pub fn on(&self) {
        self.0.set(0, 0, 0);
        full_fence();
    }

    #[inline(always)]
    pub fn off(&self) {
        self.0.set(0, 0, QUIET);
    }
}
