//! The transmit ring.

use super::GROUP;
use super::descriptor::{Codec, Format, Portable, describe_context, is_sent, request_report};
use alloc::{boxed::Box, sync::Arc};
use core::marker::PhantomData;
use ringway_core::{
    BURST, Batch, BufferRing, Cause, Config, Descriptors, DmaHold, Doorbell, MIN_FRAME, Pool,
    Result, Stock, Tally, Transmit, max_frame,
};

/// A transmit ring with one descriptor for each frame.
///
/// The last descriptor of each burst of the ring, and of each send, asks for a report, so there
/// is one at least every 40 (rule T1). The queue needs a write-back threshold of 0 for that (rule T3).
#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct TxRing<F: Format> {
    buffers: BufferRing,
    tail: Doorbell,
    tally: Arc<Tally>,
    max_frame: u16,
    format: PhantomData<F>,
}

impl<F: Format> TxRing<F> {
    /// An empty ring.
    pub fn new(
        descriptors: Descriptors,
        tail: Doorbell,
        pool: &Pool,
        config: &Config,
    ) -> Result<(Self, DmaHold)> {
        let (mut buffers, hold) = BufferRing::new(descriptors, pool, max_frame(config))?;
        if F::NEEDS_CONTEXT {
            describe_context(buffers.pass_first()); // It goes with the first frames (rule R6).
        }
        let (tally, max_frame) = (Arc::default(), max_frame(config) as u16);
        Ok((Self { buffers, tail, tally, max_frame, format: PhantomData }, hold))
    }

    /// The ring, ready for use once its queue reads as enabled (rule R4).
    pub fn start(self) -> Box<dyn Transmit> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect() {
            return self.with(avx2);
        }
        self.with(Portable)
    }

    pub(super) fn with(self, codec: impl Codec) -> Box<dyn Transmit> {
        Box::new(Transmitter(self, codec))
    }

    #[inline(always)]
    fn send<C: Codec>(&mut self, stock: &mut Stock, batch: &mut Batch, codec: C) -> Result<usize> {
        match batch.len() {
            1 => self.send_one(stock, batch, codec),
            _ => self.send_any(stock, batch, codec),
        }
    }

    /// The way of a single frame, which needs no vector code and saves few registers.
    #[inline(never)]
    fn send_one<C: Codec>(
        &mut self,
        stock: &mut Stock,
        batch: &mut Batch,
        codec: C,
    ) -> Result<usize> {
        let slot = self.buffers.next();
        if slot == last_of_burst(slot) || !self.put::<1>(batch, Portable, true) {
            return self.send_any(stock, batch, codec);
        }
        self.tail.ring_for(slot as u32 + 1, 1)
    }

    #[inline(always)]
    fn send_any<C: Codec>(
        &mut self,
        stock: &mut Stock,
        batch: &mut Batch,
        codec: C,
    ) -> Result<usize> {
        C::enter(
            self,
            stock,
            batch,
            codec,
            #[inline(always)]
            |ring, stock, batch, codec| ring.send_many(stock, batch, codec),
        )
    }

    #[inline(always)]
    fn send_many(
        &mut self,
        stock: &mut Stock,
        batch: &mut Batch,
        codec: impl Codec,
    ) -> Result<usize> {
        self.buffers.check_stock(stock, batch)?;
        self.reclaim_bursts(stock);
        let mut frames = 0;
        while !batch.is_empty() {
            let first = self.buffers.next();
            let count = match batch.len() {
                BURST.. if self.put::<BURST>(batch, codec, false) => BURST,
                GROUP.. if self.put::<GROUP>(batch, codec, false) => GROUP,
                _ if self.put::<1>(batch, Portable, false) => 1,
                _ if self.room() == 0 => break,
                _ => self.mend_lengths(stock, batch).map(|()| 0)?,
            };
            if last_of_burst(first) < first + count {
                request_report(self.buffers.descriptor(last_of_burst(first)));
            }
            frames += count;
        }
        if frames > 0 {
            request_report(self.buffers.descriptor(self.buffers.newest()));
            self.tail.ring(self.buffers.next() as u32)?;
        }
        Ok(frames)
    }

    /// Writes descriptors for the first `N` frames, unless they lack room or have a wrong length.
    #[inline(always)]
    fn put<const N: usize>(&mut self, batch: &mut Batch, codec: impl Codec, reports: bool) -> bool {
        if F::NEEDS_CONTEXT && self.room() < N {
            return false;
        }
        let max_frame = self.max_frame;
        let bytes = self.buffers.accept::<N>(
            batch,
            #[inline(always)]
            |descriptors, addresses, extents| {
                let bytes = codec.describe::<F, N>(descriptors, addresses, extents, max_frame)?;
                if reports {
                    request_report(&descriptors[N - 1]);
                }
                Some(bytes)
            },
        );
        bytes.map(|bytes| self.tally.count(N, bytes)).is_some()
    }

    /// One descriptor stays unused (rule R5), and one more is the context's until that has been read.
    #[inline(always)]
    fn room(&self) -> usize {
        self.buffers.vacant() - 1 - usize::from(F::NEEDS_CONTEXT)
    }

    /// Frees the buffers of each whole burst that has left, for one descriptor read apiece.
    #[inline(always)]
    fn reclaim_bursts(&mut self, stock: &mut Stock) {
        loop {
            let count = BURST - self.buffers.oldest() % BURST;
            if !self.buffers.nth_oldest(count).is_some_and(is_sent) {
                return;
            }
            self.tail.acquire();
            let is_freed = count == BURST && self.buffers.free::<BURST>(stock);
            if !is_freed && !self.free_singly(stock, count) {
                return;
            }
        }
    }

    /// Also frees what has left of the last, unfinished burst.
    fn reclaim_all(&mut self, stock: &mut Stock) {
        self.reclaim_bursts(stock);
        let newest_sent = self.buffers.lent().take(BURST).rposition(is_sent);
        self.tail.acquire();
        self.free_singly(stock, newest_sent.map_or(0, |age| age + 1));
    }

    #[cold]
    #[inline(never)]
    fn free_singly(&mut self, stock: &mut Stock, count: usize) -> bool {
        (0..count).all(|_| self.buffers.free::<1>(stock))
    }

    /// Pads frames that are too short for the card (rule T7), and drops those that are too long.
    ///
    /// Padding to the wire's minimum makes both ends of a cable count the same bytes.
    #[cold]
    #[inline(never)]
    fn mend_lengths(&self, stock: &mut Stock, batch: &mut Batch) -> Result<()> {
        BufferRing::retain(stock, batch, |mut frame| {
            let len = frame.len().max(MIN_FRAME);
            let fits = len <= self.max_frame.into() && frame.resize(len).is_ok();
            self.tally.count_drops(Cause::TooLong, usize::from(!fits));
            fits
        })
    }
}

#[inline(always)]
fn last_of_burst(slot: usize) -> usize {
    slot | (BURST - 1)
}

impl<F: Format> Drop for TxRing<F> {
    fn drop(&mut self) {
        let unsent = self.buffers.lent().rev().take_while(|descriptor| !is_sent(descriptor));
        self.tally.count_drops(Cause::Stopped, unsent.count());
    }
}

/// The ring with the codec that was chosen for this processor.
struct Transmitter<F: Format, C>(TxRing<F>, C);

impl<F: Format, C: Codec> Transmit for Transmitter<F, C> {
    fn send(&mut self, stock: &mut Stock, batch: &mut Batch) -> Result<usize> {
        self.0.send(stock, batch, self.1)
    }

    fn reclaim(&mut self, stock: &mut Stock) -> Result<usize> {
        self.0.reclaim_all(stock);
        Ok(self.0.buffers.occupied())
    }

    fn room(&self) -> usize {
        self.0.room()
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.0.tally
    }
}
