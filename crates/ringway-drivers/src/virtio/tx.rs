//! The transmit ring. A frame's header is all zeros, and is put in its headroom.

use super::features::Features;
use super::ring::{Part, Ring, not_lent, overrun};
use alloc::sync::Arc;
use ringway_core::{
    BURST, Batch, BufferRing, BufferTable, Cause, Config, MIN_FRAME, Notifier, PREFIX, Result,
    Stock, Tally, Transmit, max_frame,
};

#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct TxRing<R: Ring> {
    ring: R,
    buffers: BufferTable,
    notify: Notifier,
    tally: Arc<Tally>,
    header: u16,
    max_frame: u16,
}

impl<R: Ring> TxRing<R> {
    /// An empty ring. `buffers` is for `max_frame(config)`.
    pub fn new(
        (ring, buffers, notify): (R, BufferTable, Notifier),
        features: Features,
        config: &Config,
    ) -> Self {
        let (header, max_frame) = (features.header_len(), max_frame(config) as u16);
        Self { ring, buffers, notify, tally: Arc::default(), header, max_frame }
    }

    /// Offers frames up to the first that lacks room or needs mending, and returns how many.
    #[inline(always)]
    fn put(&mut self, batch: &mut Batch) -> usize {
        let (header, mut all) = (self.header, 0);
        loop {
            let (ring, lengths) = (&self.ring, MIN_FRAME as u16..=self.max_frame);
            let lend = |place: &_, id, frame: u64, len: u16| {
                let (address, len) = (frame - u64::from(header), u32::from(len + header));
                ring.offer(place, id, Part { address, len, flags: 0 }, header);
            };
            let (frames, bytes) = self.buffers.accept(batch, lengths, ring.places(), lend);
            self.tally.count(frames, bytes);
            all += frames;
            if !self.ring.offered(frames) {
                return all;
            }
        }
    }

    /// Pads frames that are short, drops those that are too long, and moves those that have grown
    /// into the place of their header. Then it offers them.
    #[cold]
    #[inline(never)]
    fn mend_and_put(&mut self, stock: &mut Stock, batch: &mut Batch) -> usize {
        // `send` has checked the pool, and frames that were offered must be published in any case.
        let _ = BufferRing::retain(stock, batch, |mut frame| {
            let len = frame.len().max(MIN_FRAME);
            let fits = len <= self.max_frame.into()
                && frame.resize(len).and_then(|()| frame.grow_front(PREFIX)).is_ok();
            frame.shrink_front(PREFIX);
            self.tally.count_drops(Cause::TooLong, usize::from(!fits));
            fits
        });
        self.put(batch)
    }

    /// Frees the buffers of the frames that have left.
    #[inline(never)]
    fn free_sent(&mut self, stock: &mut Stock) -> Result<()> {
        loop {
            let ring = &self.ring;
            let count = self.buffers.free(stock, ring.used(), |entry| ring.read(entry).0);
            if !self.ring.advance(count) {
                break;
            }
        }
        match self.ring.oldest_used() {
            Some((id, _)) if !self.buffers.is_lent(id) => Err(not_lent(id)),
            None if self.ring.overruns(self.buffers.occupied()) => {
                Err(overrun(self.buffers.occupied()))
            }
            _ => Ok(()),
        }
    }
}

impl<R: Ring> Transmit for TxRing<R> {
    fn send(&mut self, stock: &mut Stock, batch: &mut Batch) -> Result<usize> {
        self.buffers.check_stock(stock, batch)?;
        let is_due = self.buffers.occupied() >= BURST || self.buffers.vacant() < batch.len();
        if is_due && self.ring.has_news() {
            self.free_sent(stock)?;
        }
        let mut frames = self.put(batch);
        if !batch.is_empty() && self.buffers.vacant() > 0 {
            frames += self.mend_and_put(stock, batch);
        }
        if frames > 0 && self.ring.publish() {
            (self.notify)()?;
        }
        Ok(frames)
    }

    fn reclaim(&mut self, stock: &mut Stock) -> Result<usize> {
        self.free_sent(stock)?;
        Ok(self.buffers.occupied())
    }

    fn room(&self) -> usize {
        self.buffers.vacant()
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.tally
    }
}

impl<R: Ring> Drop for TxRing<R> {
    fn drop(&mut self) {
        let lent = self.buffers.occupied();
        self.tally.count_drops(Cause::Stopped, lent - self.ring.skip_used(lent));
    }
}
