//! The receive ring.
#![allow(unsafe_code)]

mod legacy;

use super::GROUP;
use super::descriptor::{Codec, Format, Portable, WriteBack};
use super::limits::{ReceiveLimits, Spill};
use alloc::{boxed::Box, sync::Arc};
use core::marker::PhantomData;
use legacy::Span;
use ringway_core::{
    BURST, Batch, BufferRing, Cause, Config, Descriptors, DmaHold, Doorbell, Pool, Receive, Result,
    Tally, max_frame, receive_buffer_size,
};

/// A receive ring with one buffer for each descriptor.
#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct RxRing<F: Format> {
    buffers: BufferRing,
    tail: Doorbell,
    tally: Arc<Tally>,
    max_frame: u16,
    spill: Spill,
    limits: ReceiveLimits,
    format: PhantomData<F>,
}

impl<F: Format> RxRing<F> {
    /// An empty ring.
    pub fn new(
        descriptors: Descriptors,
        tail: Doorbell,
        pool: &Pool,
        config: &Config,
        limits: ReceiveLimits,
    ) -> Result<(Self, DmaHold)> {
        let (buffers, hold) = BufferRing::new(descriptors, pool, receive_buffer_size(config))?;
        let (tally, max_frame) = (Arc::default(), max_frame(config) as u16);
        Ok((
            Self {
                buffers,
                tail,
                tally,
                max_frame,
                spill: Spill::default(),
                limits,
                format: PhantomData,
            },
            hold,
        ))
    }

    /// Fills the ring and moves its tail, so the queue must read as enabled by now (rule R4).
    pub fn start(mut self, pool: &mut Pool) -> Result<Box<dyn Receive>> {
        self.refill(pool, Portable)?;
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect() {
            return Ok(self.with(avx2));
        }
        Ok(self.with(Portable))
    }

    pub(super) fn with(self, codec: impl Codec) -> Box<dyn Receive> {
        Box::new(Receiver(self, codec))
    }

    #[inline(always)]
    fn receive<C: Codec>(&mut self, pool: &mut Pool, batch: &mut Batch, codec: C) -> Result<usize> {
        if !batch.is_empty() || (batch.capacity() > 1 && self.is_done(2)) || self.spill.is_open() {
            return C::enter(
                self,
                pool,
                batch,
                codec,
                #[inline(always)]
                |ring, pool, batch, codec| ring.receive_many(pool, batch, codec),
            );
        }
        self.receive_one(pool, batch, codec)
    }

    /// The way of a lightly loaded ring, which needs no vector code and saves few registers.
    #[inline(never)]
    fn receive_one<C: Codec>(
        &mut self,
        pool: &mut Pool,
        batch: &mut Batch,
        codec: C,
    ) -> Result<usize> {
        self.buffers.check(pool, batch)?;
        let frames = self.take::<1>(batch, Portable);
        if frames == 0 || self.buffers.vacant() >= BURST || !self.tail.try_acquire() {
            return C::enter(
                self,
                pool,
                frames,
                codec,
                #[inline(always)]
                |ring, pool, frames, codec| ring.finish(pool, frames, codec),
            );
        }
        Ok(frames)
    }

    #[inline(always)]
    fn receive_many(
        &mut self,
        pool: &mut Pool,
        batch: &mut Batch,
        codec: impl Codec,
    ) -> Result<usize> {
        self.buffers.check(pool, batch)?;
        let room = BufferRing::make_room(batch);
        let mut frames = 0;
        while frames < room && !self.spill.is_open() {
            frames += match room - frames {
                BURST.. if self.is_done(BURST) && self.take::<BURST>(batch, codec) > 0 => BURST,
                GROUP.. if self.is_done(GROUP) && self.take::<GROUP>(batch, codec) > 0 => GROUP,
                _ if self.take::<1>(batch, Portable) > 0 => 1,
                _ => break,
            };
        }
        self.finish(pool, frames, codec)
    }

    /// Whether the device has finished the `count`th oldest descriptor, before the ring's end.
    #[inline(always)]
    fn is_done(&self, count: usize) -> bool {
        self.buffers.nth_oldest(count).is_some_and(|it| WriteBack::of::<F>(it).is_done())
    }

    /// Moves `N` frames to the batch or none, and returns how many.
    #[inline(always)]
    fn take<const N: usize>(&mut self, batch: &mut Batch, codec: impl Codec) -> usize {
        let max_frame = self.max_frame;
        // SAFETY: `harvest` makes fresh extents of at most `max_frame`, which fits the buffer size.
        let bytes = unsafe {
            self.buffers.deliver::<N>(
                batch,
                #[inline(always)]
                |from, to| codec.harvest::<F, N>(from, to, max_frame),
            )
        };
        bytes.map_or(0, |bytes| {
            self.tally.count(N, bytes);
            N
        })
    }

    /// Clears whatever blocked the ring and refills it, once `frames` have been taken.
    #[inline(always)]
    fn finish(&mut self, pool: &mut Pool, frames: usize, codec: impl Codec) -> Result<usize> {
        self.tail.acquire();
        if frames == 0 && self.is_done(1) {
            self.discard_faults(pool);
        }
        if self.buffers.vacant() >= BURST {
            self.refill(pool, codec)?;
        }
        Ok(frames)
    }

    /// Gives the device buffers, as far as the pool has them.
    ///
    /// Whole bursts stay clear of the cache lines that the device is about to write.
    #[inline(always)]
    fn refill(&mut self, pool: &mut Pool, codec: impl Codec) -> Result<()> {
        self.buffers.stock_up(pool);
        let before = self.buffers.occupied();
        while self.buffers.vacant() >= BURST {
            if F::IS_LEGACY && self.limits.boundary.is_some() {
                if !self.post_within_boundary(pool) {
                    break;
                }
            } else if let Some((descriptors, buffers)) = self.buffers.fill::<BURST>(pool) {
                codec.post(descriptors, buffers);
            } else if let Some((descriptors, buffers)) = self.buffers.fill::<1>(pool) {
                Portable.post(descriptors, buffers);
            } else {
                break;
            }
        }
        if self.buffers.occupied() == before {
            return Ok(());
        }
        // A tail that reached the head would mean an empty ring, so one buffer waits (rule R5).
        let is_full = self.buffers.vacant() == 0;
        self.tail.ring(if is_full { self.buffers.newest() } else { self.buffers.next() } as u32)
    }

    /// Throws away the finished descriptors that are not whole frames.
    #[cold]
    #[inline(never)]
    fn discard_faults(&mut self, pool: &mut Pool) {
        // Read before `span` does: a descriptor finished in between may start a good frame.
        while let Some(oldest) = self.buffers.nth_oldest(1).map(WriteBack::of::<F>)
            && !(F::IS_LEGACY && self.span() != Span::Other)
            && self.spill.discards(oldest, self.max_frame, &self.limits, &self.tally)
            && self.buffers.discard(pool)
        {}
        self.tail.acquire();
    }
}

impl<F: Format> Drop for RxRing<F> {
    fn drop(&mut self) {
        let written = self.buffers.lent().map(WriteBack::of::<F>);
        let frames = written.take_while(|it| it.is_done()).filter(|it| it.ends_frame());
        self.tally.count_drops(Cause::Stopped, frames.count());
    }
}

/// The ring with the codec that was chosen for this processor.
struct Receiver<F: Format, C>(RxRing<F>, C);

impl<F: Format, C: Codec> Receive for Receiver<F, C> {
    fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        if F::IS_LEGACY {
            return self.0.receive_and_join(pool, batch, self.1);
        }
        self.0.receive(pool, batch, self.1)
    }

    fn has_work(&mut self, pool: &mut Pool) -> bool {
        let ring = &self.0;
        let has_frame = ring.is_done(1) && !(F::IS_LEGACY && ring.span() == Span::Unfinished);
        has_frame || (ring.buffers.vacant() >= BURST && ring.choose_buffer(pool))
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.0.tally
    }
}
