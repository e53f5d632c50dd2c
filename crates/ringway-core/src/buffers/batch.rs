//! The batch: the frames that a program holds, in order.

use super::frame::{Extent, Frame, bytes_of};
use super::frames::Frames;
use super::packet::Packet;
use super::pool::{Arena, Pool, Stock};
use crate::{Error, ErrorKind, Result, Time, error};
use alloc::{format, sync::Arc};
use core::{fmt, iter::zip, mem, ops::Range};

const SLOTS: usize = 256;

/// An ordered group of frames from one pool. It owns their buffers and lends out [`Frame`]s.
///
/// Dropping it gives the buffers back to its pool, from any thread.
#[repr(C, align(64))] // Vector code reads the arrays.
pub struct Batch {
    pub(super) addresses: [u64; SLOTS],
    pub(super) extents: [Extent; SLOTS],
    /// The slots that hold frames. It ends at or before `capacity`, and is `0..0` when empty.
    pub(super) held: Range<usize>,
    pub(super) capacity: usize,
    pub(super) timestamp: Option<Time>,
    pub(super) arena: Arc<Arena>,
}

impl Batch {
    /// The most frames that a batch can hold: 256 or more.
    pub const MAX_CAPACITY: usize = SLOTS;

    /// An empty batch for up to `capacity` frames of `pool`. 32 suits most programs.
    pub fn new(pool: &Pool, capacity: usize) -> Result<Self> {
        let mut batch = Self {
            addresses: [0; SLOTS],
            extents: [Extent::default(); SLOTS],
            held: 0..0,
            capacity: 1,
            timestamp: None,
            arena: Arc::clone(&pool.stock.arena),
        };
        batch.set_capacity(capacity)?;
        Ok(batch)
    }

    /// How many frames it holds.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.held.end - self.held.start
    }

    /// Whether it holds no frame.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.held.end == 0
    }

    /// How many frames it can hold.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Changes how many frames it can hold, which cannot be fewer than it does.
    pub fn set_capacity(&mut self, capacity: usize) -> Result<()> {
        let least = self.len().max(1);
        if !(least..=SLOTS).contains(&capacity) {
            return Err(error(
                ErrorKind::InvalidArgument,
                format!("a batch size of {capacity} is out of range"),
                format!("choose from {least} to {SLOTS}"),
            ));
        }
        self.compact();
        self.capacity = capacity;
        Ok(())
    }

    /// Each [`Frame`], for reading and changing.
    #[inline(always)]
    pub fn frames(&mut self) -> impl ExactSizeIterator<Item = Frame<'_>> {
        Frames::of(self).each()
    }

    /// Each frame's bytes as a `&[u8]`, for reading.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let (addresses, extents) = self.slots();
        // SAFETY: each held slot has a frame of this arena, and the batch is borrowed.
        zip(addresses, extents).map(|slot| unsafe { bytes_of(self.arena.origin, *slot.0, *slot.1) })
    }

    /// Appends a copy of `bytes` and returns it, or `None` if the batch is full or the pool empty.
    ///
    /// It fails if `pool` is not the batch's own, or if `bytes` does not fit a buffer.
    #[inline(always)]
    pub fn push(&mut self, pool: &mut Pool, bytes: &[u8]) -> Result<Option<Frame<'_>>> {
        pool.stock.check(&self.arena)?;
        if bytes.len() > self.arena.capacity {
            return Err(too_long(bytes.len(), self.arena.capacity));
        }
        let Some(buffer) = self.has_room().then(|| pool.take()).flatten() else {
            return Ok(None);
        };
        let slot = self.append(buffer, Extent::new(bytes.len() as u16));
        let mut frame = self.frame_in(slot);
        frame.copy_from_slice(bytes);
        Ok(Some(frame))
    }

    /// Frees the frames for which `keep` returns false. It fails if `pool` is not the batch's own.
    #[inline]
    pub fn retain(&mut self, pool: &mut Pool, keep: impl FnMut(Frame<'_>) -> bool) -> Result<()> {
        self.retain_in(&mut pool.stock, keep)
    }

    /// Frees every frame. It fails if `pool` is not the batch's own.
    #[inline]
    pub fn clear(&mut self, pool: &mut Pool) -> Result<()> {
        self.retain(pool, |_| false)
    }

    /// Takes the frame at `index` out, if there is one. The others keep their order.
    pub fn detach(&mut self, index: usize) -> Option<Packet> {
        let slot = self.held.clone().nth(index)?;
        let (address, extent) = (self.addresses[slot], self.extents[slot]);
        self.addresses.copy_within(self.held.start..slot, self.held.start + 1);
        self.extents.copy_within(self.held.start..slot, self.held.start + 1);
        self.forget_first(1);
        Some(Packet { address, extent, arena: Arc::clone(&self.arena), owns_buffer: true })
    }

    /// Appends `packet`, or hands it back if the batch is full or belongs to another pool.
    pub fn attach(&mut self, mut packet: Packet) -> core::result::Result<(), Packet> {
        if !Arc::ptr_eq(&self.arena, &packet.arena) || !self.has_room() {
            return Err(packet);
        }
        packet.owns_buffer = false;
        self.append(packet.address, packet.extent);
        Ok(())
    }

    /// When the newest frames were captured, if they were replayed from a file.
    #[inline]
    pub fn timestamp(&self) -> Option<Time> {
        self.timestamp
    }

    /// Sets the time that a port writing a capture file records. `None` means the present.
    #[inline]
    pub fn set_timestamp(&mut self, timestamp: Option<Time>) {
        self.timestamp = timestamp;
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> (&[u64], &[Extent]) {
        let held = || self.held.clone();
        // SAFETY: `held` lies within the arrays.
        unsafe { (self.addresses.get_unchecked(held()), self.extents.get_unchecked(held())) }
    }

    /// Lets go of the first `count` frames, whose buffers the caller has taken over.
    #[inline(always)]
    pub(super) fn forget_first(&mut self, count: usize) {
        if count < self.len() {
            core::hint::cold_path();
            self.held.start += count;
        } else {
            self.held = 0..0;
        }
    }

    /// Moves the frames to the first slots, so that all the room is behind them.
    #[inline(always)]
    pub(super) fn compact(&mut self) {
        #[cold]
        fn move_down(batch: &mut Batch) {
            batch.addresses.copy_within(batch.held.clone(), 0);
            batch.extents.copy_within(batch.held.clone(), 0);
            batch.held = 0..batch.len();
        }
        if self.held.start != 0 {
            move_down(self);
        }
    }

    #[inline]
    pub(super) fn retain_in(
        &mut self,
        stock: &mut Stock,
        mut keep: impl FnMut(Frame<'_>) -> bool,
    ) -> Result<()> {
        stock.check(&self.arena)?;
        self.sift(|batch, slot| {
            let kept = keep(batch.frame_in(slot));
            if !kept {
                stock.free.push(batch.extents[slot].buffer(batch.addresses[slot]));
            }
            kept
        });
        Ok(())
    }

    /// Keeps the slots for which `keep` returns true; it takes over the buffers of the others.
    #[inline]
    fn sift(&mut self, mut keep: impl FnMut(&mut Self, usize) -> bool) {
        // Should `keep` panic, the slots not yet kept are leaked rather than owned twice.
        for slot in mem::take(&mut self.held) {
            if keep(self, slot) {
                self.append(self.addresses[slot], self.extents[slot]);
            }
        }
    }

    #[inline]
    fn has_room(&mut self) -> bool {
        self.compact();
        self.held.end < self.capacity
    }

    #[inline]
    fn append(&mut self, address: u64, extent: Extent) -> usize {
        let slot = self.held.end;
        self.addresses[slot] = address;
        self.extents[slot] = extent;
        self.held.end += 1;
        slot
    }

    #[inline]
    fn frame_in(&mut self, slot: usize) -> Frame<'_> {
        let (address, extent) = (&mut self.addresses[slot], &mut self.extents[slot]);
        // SAFETY: this file passes only slots whose frames the batch owns.
        unsafe { Frame::new(&self.arena, self.arena.origin, address, extent) }
    }
}

#[cold]
fn too_long(len: usize, capacity: usize) -> Error {
    let cause = format!("{len} bytes do not fit a buffer of {capacity}");
    error(ErrorKind::InvalidArgument, cause, "make the pool with a larger MTU")
}

/// What [`sort_out`] does with one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It stays in its batch.
    Keep,
    /// It goes to the other batch, or stays if that is full.
    Move,
    /// Its buffer goes back to the pool.
    Free,
}

/// Splits `from` by what `decide` says of each frame in turn.
///
/// `decide` is lent `to` and the pool, so that it can copy a frame that it keeps.
#[inline]
pub fn sort_out(
    pool: &mut Pool,
    from: &mut Batch,
    to: &mut Batch,
    mut decide: impl FnMut(&[u8], &mut Batch, &mut Pool) -> Fate,
) -> Result<()> {
    pool.stock.check(&from.arena)?;
    pool.stock.check(&to.arena)?;
    from.sift(|from, slot| {
        let (address, extent) = (from.addresses[slot], from.extents[slot]);
        // `decide` could have swapped either for another, so their owner is checked again.
        match decide(&from.frame_in(slot), to, pool) {
            Fate::Move if Arc::ptr_eq(&to.arena, &from.arena) && to.has_room() => {
                to.append(address, extent);
                false
            }
            Fate::Free if Arc::ptr_eq(&pool.stock.arena, &from.arena) => {
                pool.stock.free.push(extent.buffer(address));
                false
            }
            _ => true,
        }
    });
    Ok(())
}

impl Drop for Batch {
    fn drop(&mut self) {
        let (addresses, extents) = self.slots();
        let buffers = zip(addresses, extents).map(|(&address, extent)| extent.buffer(address));
        self.arena.returned.lock().extend(buffers);
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} of {} frames)", self.len(), self.capacity)
    }
}
