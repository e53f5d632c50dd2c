//! The shadow ring: a private record of which buffer each descriptor was given.
//!
//! A device can overwrite descriptors with anything, so no address is ever read back from one.
//! Buffers move `N` at a time or not at all: with a constant count, each move is straight code.

use super::batch::Batch;
use super::frame::{Extent, Frame};
use super::pool::{Arena, Pool, Stock, wrong_pool};
use super::{run, run_mut};
use crate::{Descriptor, Descriptors, DmaRegion, Result};
use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::sync::atomic::{AtomicBool, Ordering};
use core::{iter::zip, mem, mem::ManuallyDrop};

/// Rings are filled and freed in bursts of this many slots, which divides every ring's size.
pub const BURST: usize = 32;

/// A ring of descriptors and the buffers lent to them, which come back in the order they went.
///
/// They occupy `len` slots from `oldest` on, wrapping at the end.
pub struct BufferRing {
    descriptors: Descriptors,
    /// One for each descriptor.
    slots: Box<[u64]>,
    oldest: usize,
    /// The slot after the newest buffer.
    next: usize,
    len: usize,
    arena: Arc<Arena>,
    stopped: Arc<AtomicBool>,
}

/// Keeps a ring's descriptors and buffers allocated for as long as the device may use them.
///
/// Dropping it without [`DmaHold::release`] leaks them, which is the safe way to fail.
#[must_use]
pub struct DmaHold {
    memory: ManuallyDrop<(Vec<Arc<DmaRegion>>, Arc<Arena>)>,
    stopped: Arc<AtomicBool>,
}

impl DmaHold {
    /// Holds `memory` and the buffers of `pool`, which must fit `buffer_size`.
    pub(super) fn new(memory: &[&Descriptors], pool: &Pool, buffer_size: usize) -> Result<Self> {
        let arena = pool.arena_for(buffer_size)?;
        let regions = memory.iter().map(|descriptors| Arc::clone(descriptors.region())).collect();
        Ok(Self { memory: ManuallyDrop::new((regions, arena)), stopped: Arc::default() })
    }

    /// Lets the memory go. Call it only once the device has confirmed that the ring's DMA is off.
    pub fn release(self) {
        self.stopped.store(true, Ordering::Release);
        drop(ManuallyDrop::into_inner(self.memory));
    }
}

impl BufferRing {
    /// An empty ring of `descriptors`, for a device that uses up to `buffer_size` of a buffer.
    pub fn new(
        descriptors: Descriptors,
        pool: &Pool,
        buffer_size: usize,
    ) -> Result<(Self, DmaHold)> {
        assert!(!descriptors.is_empty() && descriptors.len().is_multiple_of(BURST));
        let hold = DmaHold::new(&[&descriptors], pool, buffer_size)?;
        let (arena, stopped) = (Arc::clone(&pool.stock.arena), Arc::clone(&hold.stopped));
        let slots = vec![0; descriptors.len()].into_boxed_slice();
        Ok((Self { descriptors, slots, oldest: 0, next: 0, len: 0, arena, stopped }, hold))
    }

    /// Makes a new ring start at its second slot, and returns the descriptor of the first.
    pub fn pass_first(&mut self) -> &Descriptor {
        assert!(self.len == 0 && self.next == 0);
        (self.oldest, self.next) = (1, 1);
        &self.descriptors[0]
    }

    /// The slot of the oldest buffer.
    #[inline(always)]
    pub fn oldest(&self) -> usize {
        self.oldest
    }

    /// The slot of the newest buffer.
    #[inline(always)]
    pub fn newest(&self) -> usize {
        if self.next == 0 { self.slots.len() - 1 } else { self.next - 1 }
    }

    /// The slot that the next buffer goes into.
    #[inline(always)]
    pub fn next(&self) -> usize {
        self.next
    }

    /// How many slots have a buffer.
    #[inline(always)]
    pub fn occupied(&self) -> usize {
        self.len
    }

    /// How many slots have none.
    #[inline(always)]
    pub fn vacant(&self) -> usize {
        self.slots.len() - self.len
    }

    /// The descriptors that have a buffer, oldest first.
    #[inline]
    pub fn lent(&self) -> impl DoubleEndedIterator<Item = &Descriptor> + ExactSizeIterator {
        self.occupied_slots().map(|slot| &self.descriptors[slot])
    }

    /// The descriptor of the `count`th oldest buffer, unless the ring's end comes before it.
    #[inline(always)]
    pub fn nth_oldest(&self, count: usize) -> Option<&Descriptor> {
        if (1..=self.len).contains(&count) {
            self.descriptors.get(self.oldest + count - 1)
        } else {
            None
        }
    }

    /// The descriptor in `slot`.
    #[inline(always)]
    pub fn descriptor(&self, slot: usize) -> &Descriptor {
        &self.descriptors[slot]
    }

    /// Fails unless the ring, `pool` and `batch` belong together.
    #[inline(always)]
    pub fn check(&self, pool: &Pool, batch: &Batch) -> Result<()> {
        self.check_stock(&pool.stock, batch)
    }

    /// The same for a transmit ring.
    #[inline(always)]
    pub fn check_stock(&self, stock: &Stock, batch: &Batch) -> Result<()> {
        stock.check(&self.arena)?;
        if self.is_of(&batch.arena) { Ok(()) } else { Err(wrong_pool()) }
    }

    /// How many more frames `batch` takes, after moving any that it holds to its first slots.
    #[inline(always)]
    pub fn make_room(batch: &mut Batch) -> usize {
        batch.compact();
        batch.capacity - batch.held.end
    }

    /// Has the pool fetch its idle buffers if it could not fill the ring otherwise.
    #[inline(always)]
    pub fn stock_up(&self, pool: &mut Pool) {
        pool.want(self.vacant());
    }

    /// Makes the pool's next buffer one whose address `is_fit`, and returns whether it has any.
    ///
    /// The unfit sink to the bottom of the stack, where they are seldom met again.
    pub fn choose(pool: &mut Pool, is_fit: impl Fn(u64) -> bool) -> bool {
        let bring_up = |free: &mut [u64]| {
            let Some((top, rest)) = free.split_last_mut() else { return false };
            is_fit(*top)
                || rest.iter_mut().find(|it| is_fit(**it)).map(|fit| mem::swap(top, fit)).is_some()
        };
        bring_up(&mut pool.stock.free) || (pool.available() > 0 && bring_up(&mut pool.stock.free))
    }

    /// Copies the first `len` bytes of the second oldest buffer into the oldest, from `offset` on.
    ///
    /// Returns whether there are two buffers and the bytes fit. The device must be done with both.
    pub fn join(&mut self, offset: u16, len: u16) -> bool {
        let (offset, len) = (usize::from(offset), usize::from(len));
        let is_possible = self.len >= 2 && offset + len <= self.arena.capacity;
        if is_possible {
            let start = |slot: usize| self.arena.origin.wrapping_add(self.slots[slot] as usize);
            let (first, second) = (start(self.oldest), start(self.wrapped(self.oldest + 1)));
            // SAFETY: these are two buffers that only the ring can reach, and both ranges fit.
            unsafe { first.add(offset).copy_from_nonoverlapping(second, len) };
        }
        is_possible
    }

    /// Moves `N` buffers in from the pool, and returns their descriptors and addresses.
    #[inline(always)]
    pub fn fill<const N: usize>(
        &mut self,
        pool: &mut Pool,
    ) -> Option<(&[Descriptor; N], &[u64; N])> {
        if !self.is_of(&pool.stock.arena) || !self.has_vacant(N) {
            return None;
        }
        let (first, free) = (self.next, &mut pool.stock.free);
        let (rest, buffers) = free.split_last_chunk::<N>()?;
        // SAFETY: `N` slots from `first` on are vacant.
        unsafe { *run_mut(&mut self.slots, first) = *buffers };
        free.truncate(rest.len());
        self.pushed(N);
        // SAFETY: as above, and there is a descriptor for each slot.
        Some(unsafe { (run(&self.descriptors, first), run(&self.slots, first)) })
    }

    /// Moves the oldest `N` buffers to the batch, if `harvest` finds a frame in each descriptor.
    ///
    /// Returns what `harvest` does: the bytes in those frames.
    ///
    /// # Safety
    ///
    /// If `harvest` succeeds, it has made each extent a fresh one within `new`'s `buffer_size`.
    #[inline(always)]
    pub unsafe fn deliver<const N: usize>(
        &mut self,
        batch: &mut Batch,
        harvest: impl FnOnce(&[Descriptor; N], &mut [Extent; N]) -> Option<usize>,
    ) -> Option<usize> {
        let (oldest, end) = (self.oldest, batch.held.end);
        if !self.is_of(&batch.arena) || end + N > batch.capacity || !self.has_occupied(N) {
            return None;
        }
        // SAFETY: the runs end within the ring and within the batch's capacity.
        let bytes = unsafe {
            let bytes = harvest(run(&self.descriptors, oldest), run_mut(&mut batch.extents, end))?;
            *run_mut::<_, N>(&mut batch.addresses, end) = *run(&self.slots, oldest);
            bytes
        };
        batch.held.end = end + N;
        batch.timestamp = None;
        self.popped(N);
        Some(bytes)
    }

    /// Moves the first `N` frames of the batch in, if `describe` writes a descriptor for each.
    ///
    /// Returns what `describe` does: the bytes in those frames. The last vacant slot is never
    /// used, as a tail that reached the head would mean an empty ring (rule R5).
    #[inline(always)]
    pub fn accept<const N: usize>(
        &mut self,
        batch: &mut Batch,
        describe: impl FnOnce(&[Descriptor; N], &[u64; N], &[Extent; N]) -> Option<usize>,
    ) -> Option<usize> {
        let (next, start) = (self.next, batch.held.start);
        if !self.is_of(&batch.arena) || batch.len() < N || self.vacant() <= N || !self.has_vacant(N)
        {
            return None;
        }
        // SAFETY: the runs end within the batch's frames.
        let (addresses, extents) =
            unsafe { (run(&batch.addresses, start), run(&batch.extents, start)) };
        // SAFETY: the runs end within the ring.
        let (descriptors, slots) =
            unsafe { (run(&self.descriptors, next), run_mut(&mut self.slots, next)) };
        let bytes = describe(descriptors, addresses, extents)?;
        *slots = *addresses;
        if N == 1 || self.arena.has_shifted.load(Ordering::Relaxed) {
            zip(slots, extents).for_each(|(slot, extent)| *slot = extent.buffer(*slot));
        }
        batch.forget_first(N);
        self.pushed(N);
        Some(bytes)
    }

    /// Gives the oldest `N` buffers back to the pool, and returns whether it could.
    #[inline(always)]
    pub fn free<const N: usize>(&mut self, stock: &mut Stock) -> bool {
        let is_possible = self.is_of(&stock.arena) && self.has_occupied(N);
        if is_possible {
            // SAFETY: the run is within the ring, and its buffers are this pool's and leave it.
            unsafe { stock.give(run::<_, N>(&self.slots, self.oldest)) };
            self.popped(N);
        }
        is_possible
    }

    /// Gives the oldest buffer back to the pool, and returns whether it could.
    pub fn discard(&mut self, pool: &mut Pool) -> bool {
        self.free::<1>(&mut pool.stock)
    }

    /// [`Batch::retain`], for a transmit ring.
    pub fn retain(
        stock: &mut Stock,
        batch: &mut Batch,
        keep: impl FnMut(Frame<'_>) -> bool,
    ) -> Result<()> {
        batch.retain_in(stock, keep)
    }

    #[inline(always)]
    fn is_of(&self, arena: &Arc<Arena>) -> bool {
        Arc::ptr_eq(&self.arena, arena)
    }

    /// Whether `count` slots from the oldest on have a buffer, before the ring's end.
    #[inline(always)]
    fn has_occupied(&self, count: usize) -> bool {
        count <= self.len && (count == 1 || self.oldest + count <= self.slots.len())
    }

    /// Whether `count` slots from the next on have none, before the ring's end.
    #[inline(always)]
    fn has_vacant(&self, count: usize) -> bool {
        count <= self.vacant() && (count == 1 || self.next + count <= self.slots.len())
    }

    #[inline]
    fn occupied_slots(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        let slots = self.oldest..self.oldest + self.len;
        slots.map(|slot| slot.checked_sub(self.slots.len()).unwrap_or(slot))
    }

    #[inline(always)]
    fn pushed(&mut self, count: usize) {
        self.len += count;
        self.next = self.wrapped(self.next + count);
    }

    #[inline(always)]
    fn popped(&mut self, count: usize) {
        self.len -= count;
        self.oldest = self.wrapped(self.oldest + count);
    }

    /// No run crosses the ring's end, so a slot number can only just reach it.
    #[inline(always)]
    fn wrapped(&self, slot: usize) -> usize {
        if slot == self.slots.len() { 0 } else { slot }
    }
}

impl Drop for BufferRing {
    fn drop(&mut self) {
        // Otherwise the device may still write to the buffers, so nobody else may have them.
        if self.stopped.load(Ordering::Acquire) {
            let buffers = self.occupied_slots().map(|slot| self.slots[slot]);
            self.arena.returned.lock().extend(buffers);
        }
    }
}
