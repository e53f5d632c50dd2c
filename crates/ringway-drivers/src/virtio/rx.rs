//! The receive ring. A buffer's header lies in its headroom, and no good frame's is ever read.

use super::features::Features;
use super::filter::Filter;
use super::ring::{InterruptSwitch, Part, Ring, WRITE, not_lent, overrun};
use alloc::sync::Arc;
use ringway_core::{
    BURST, Batch, BufferTable, Cause, Config, Notifier, Pool, Receive, Result, Tally, max_frame,
    receive_buffer_size,
};

/// An Ethernet header. A frame that never crossed a wire need not have been padded.
const MIN_RECEIVED: u16 = 14;

#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct RxRing<R: Ring> {
    ring: R,
    buffers: BufferTable,
    notify: Notifier,
    tally: Arc<Tally>,
    filter: Arc<Filter>,
    /// Present if the port has interrupts.
    interrupt: Option<InterruptSwitch>,
    /// How many buffers must be missing before the ring is refilled.
    refill_at: usize,
    header: u16,
    max_frame: u16,
    buffer_size: u16,
    merges_buffers: bool,
    /// How many more buffers belong to a frame that was too long.
    spill: u16,
}

impl<R: Ring> RxRing<R> {
    /// An empty ring. `buffers` is for `receive_buffer_size(config)`.
    pub fn new(
        (ring, buffers, notify): (R, BufferTable, Notifier),
        filter: Arc<Filter>,
        interrupt: Option<InterruptSwitch>,
        features: Features,
        config: &Config,
    ) -> Self {
        Self {
            refill_at: BURST.min(buffers.vacant().div_ceil(2)),
            ring,
            buffers,
            notify,
            tally: Arc::default(),
            filter,
            interrupt,
            header: features.header_len(),
            max_frame: max_frame(config) as u16,
            buffer_size: receive_buffer_size(config) as u16,
            merges_buffers: features.merges_buffers(),
            spill: 0,
        }
    }

    /// Gives the device buffers, as far as the pool has them.
    #[inline(never)]
    pub fn refill(&mut self, pool: &mut Pool) -> Result<()> {
        let (header, before) = (self.header, self.buffers.vacant());
        let len = u32::from(header + self.buffer_size);
        loop {
            let ring = &self.ring;
            let count = self.buffers.fill(pool, ring.places(), |place, id, buffer| {
                let address = buffer - u64::from(header);
                ring.offer(place, id, Part { address, len, flags: WRITE }, header);
            });
            if !self.ring.offered(count) {
                break;
            }
        }
        if self.buffers.vacant() < before && self.ring.publish() { (self.notify)() } else { Ok(()) }
    }

    /// Moves whole frames to the batch, and returns how many, and their bytes.
    #[inline(always)]
    fn take(&mut self, batch: &mut Batch) -> (usize, usize) {
        let (header, mut all) = (u32::from(self.header), (0, 0));
        loop {
            let (ring, lengths) = (&self.ring, MIN_RECEIVED..=self.max_frame);
            let (frames, bytes) = self.buffers.deliver(batch, lengths, ring.used(), |entry| {
                let (id, written) = ring.read(entry);
                (id, written.wrapping_sub(header))
            });
            all = (all.0 + frames, all.1 + bytes);
            if !self.ring.advance(frames) {
                return all;
            }
        }
    }

    /// The way of a ring that is blocked by something other than a frame, or has to filter.
    #[cold]
    #[inline(never)]
    fn take_with_care(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<(usize, usize)> {
        self.discard_faults(pool)?;
        if self.spill > 0 {
            return Ok((0, 0));
        }
        let (earlier, mut seen) = (batch.len(), 0);
        let (_, mut bytes) = self.take(batch);
        batch.retain(pool, |frame| {
            seen += 1;
            let is_kept = seen <= earlier || self.filter.accepts(&frame);
            bytes -= if is_kept { 0 } else { frame.len() };
            is_kept
        })?;
        Ok((batch.len() - earlier, bytes))
    }

    /// Throws away the used buffers that are not whole frames, up to the first that is one.
    fn discard_faults(&mut self, pool: &mut Pool) -> Result<()> {
        if self.ring.overruns(self.buffers.occupied()) {
            return Err(overrun(self.buffers.occupied()));
        }
        loop {
            let Some((id, written)) = self.ring.oldest_used() else { return Ok(()) };
            if !self.buffers.is_lent(id) {
                return Err(not_lent(id));
            }
            let cause = self.judge(written);
            if cause.is_none() && self.spill == 0 {
                return Ok(());
            }
            self.ring.advance(1);
            let count = self.buffers.discard(pool, id).map_or(1, u16::from_le_bytes);
            // Every buffer of a frame but the last is full (5.1.6.4.1), whatever its count says.
            let goes_on =
                self.merges_buffers && written == u32::from(self.header + self.buffer_size);
            let left = if self.spill > 0 { self.spill } else { count };
            if let (Some(cause), 0) = (cause, self.spill) {
                self.tally.count_drops(cause, 1);
            }
            self.spill = if goes_on { left.saturating_sub(1) } else { 0 };
        }
    }

    /// Why a buffer with so many bytes written does not hold a good frame.
    fn judge(&self, written: u32) -> Option<Cause> {
        match written.checked_sub(self.header.into()) {
            Some(len) if len < MIN_RECEIVED.into() => Some(Cause::Damaged),
            Some(len) if len <= self.max_frame.into() => None,
            Some(len) if len <= self.buffer_size.into() => Some(Cause::TooLong),
            _ => Some(Cause::DeviceFault),
        }
    }
}

impl<R: Ring> Receive for RxRing<R> {
    fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        self.buffers.check(pool, batch)?;
        let mut frames = 0;
        if self.ring.has_news() {
            let is_plain = self.spill == 0 && self.filter.is_open();
            let mut taken = if is_plain { self.take(batch) } else { (0, 0) };
            if taken.0 == 0 {
                taken = self.take_with_care(pool, batch)?;
            }
            frames = taken.0;
            self.tally.count(frames, taken.1);
            self.interrupt.iter().for_each(InterruptSwitch::off);
        }
        if self.buffers.vacant() >= self.refill_at {
            self.refill(pool)?;
        }
        Ok(frames)
    }

    fn has_work(&mut self, pool: &mut Pool) -> bool {
        self.ring.has_news() || (self.buffers.vacant() >= self.refill_at && pool.available() > 0)
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.tally
    }
}

impl<R: Ring> Drop for RxRing<R> {
    fn drop(&mut self) {
        let waiting = self.ring.skip_used(self.buffers.occupied());
        self.tally.count_drops(Cause::Stopped, waiting);
    }
}
