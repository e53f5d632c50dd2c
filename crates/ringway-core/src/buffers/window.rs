//! A closed ring's buffers, and the run of them that the program holds at the moment.

use super::batch::Batch;
use super::frame::Extent;
use super::frames::Frames;
use super::pool::Pool;
use super::ring::DmaHold;
use crate::{Descriptors, Result, Time};
use alloc::boxed::Box;
use core::{iter::zip, mem, sync::atomic::Ordering};

/// One buffer for each slot of a ring, for good, and a window onto the frames in some of them.
///
/// Only the window's frames can be reached, so whoever opens it must keep devices out of it.
#[repr(C, align(64))] // Vector code reads the extents.
pub struct Window {
    /// The lengths of the window's frames.
    extents: [Extent; Batch::MAX_CAPACITY],
    addresses: Box<[u64]>,
    /// The window's first slot. It has `len` frames and may grow to `limit`, which fits both arrays.
    first: usize,
    len: usize,
    limit: usize,
    /// When the frames were captured, if they come from a file.
    pub timestamp: Option<Time>,
    /// It has no buffers left, and keeps the memory alive.
    pool: Pool,
}

impl Window {
    /// A ring with a slot for each free buffer of `pool`.
    pub fn new(mut pool: Pool) -> Self {
        let addresses = mem::take(&mut pool.stock.free).into_boxed_slice();
        let extents = [Extent::default(); Batch::MAX_CAPACITY];
        Self { extents, addresses, first: 0, len: 0, limit: 0, timestamp: None, pool }
    }

    /// The pool that the buffers came from.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Each slot's buffer.
    #[inline(always)]
    pub fn buffers(&self) -> &[u64] {
        &self.addresses
    }

    /// Keeps the buffers and `memory` allocated for a device that uses `buffer_size` of a buffer.
    pub fn hold(&self, memory: &[&Descriptors], buffer_size: usize) -> Result<DmaHold> {
        DmaHold::new(memory, &self.pool, buffer_size)
    }

    /// The slot of the first frame.
    #[inline(always)]
    pub fn first(&self) -> usize {
        self.first
    }

    /// How many frames it has.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.len
    }

    /// How many more it may take.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.limit - self.len
    }

    /// The frames' addresses and extents.
    #[inline(always)]
    pub fn slots(&self) -> (&[u64], &[Extent]) {
        // SAFETY: the window fits both arrays.
        unsafe {
            let addresses = self.addresses.get_unchecked(self.first..self.first + self.len);
            (addresses, self.extents.get_unchecked(..self.len))
        }
    }

    /// The frames, for reading and changing.
    #[inline(always)]
    pub fn frames(&mut self) -> Frames<'_> {
        // SAFETY: the window fits both arrays, and each of its slots has a frame of this arena.
        unsafe {
            let addresses = self.addresses.get_unchecked_mut(self.first..self.first + self.len);
            Frames::new(
                &self.pool.stock.arena,
                addresses,
                self.extents.get_unchecked_mut(..self.len),
            )
        }
    }

    /// Grows by `N` frames if `harvest`, given their first slot and their buffers, finds them.
    ///
    /// Returns what `harvest` does: the bytes in those frames.
    ///
    /// # Safety
    ///
    /// If `harvest` succeeds, each extent is a fresh one within a `buffer_size` that `hold` took.
    #[inline(always)]
    pub unsafe fn deliver<const N: usize>(
        &mut self,
        harvest: impl FnOnce(usize, &[u64; N], &mut [Extent; N]) -> Option<usize>,
    ) -> Option<usize> {
        if self.room() < N {
            return None;
        }
        let slot = self.first + self.len;
        // SAFETY: the window may grow by `N`, so both arrays have the runs.
        let (buffers, extents) = unsafe {
            (super::run(&self.addresses, slot), super::run_mut(&mut self.extents, self.len))
        };
        let bytes = harvest(slot, buffers, extents)?;
        self.len += N;
        Some(bytes)
    }

    /// Grows by one frame without bytes, which stands for a slot that has no frame.
    pub fn deliver_nothing(&mut self) {
        if self.room() > 0 {
            self.extents[self.len] = Extent::default();
            self.len += 1;
        }
    }

    /// Empties the window and lets it take up to `limit` frames, stopping at the ring's end.
    #[inline(always)]
    pub(crate) fn open(&mut self, limit: usize) {
        debug_assert_eq!(self.len, 0, "the window was opened before it had advanced");
        self.len = 0;
        self.limit = limit.min(self.addresses.len() - self.first).min(Batch::MAX_CAPACITY);
    }

    /// Moves past its frames.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        if self.pool.stock.arena.has_shifted.load(Ordering::Relaxed) {
            core::hint::cold_path();
            self.undo_shifts();
        }
        let next = self.first + self.len;
        self.first = if next == self.addresses.len() { 0 } else { next };
        (self.len, self.limit) = (0, 0);
    }

    #[cfg(feature = "exploration")]
    pub(crate) fn jump(&mut self, first: usize) {
        assert!(first < self.addresses.len() && self.len == 0);
        (self.first, self.limit) = (first, 0);
    }

    #[inline(never)]
    fn undo_shifts(&mut self) {
        for (address, extent) in zip(&mut self.addresses[self.first..], &self.extents[..self.len]) {
            *address = extent.buffer(*address);
        }
    }
}
