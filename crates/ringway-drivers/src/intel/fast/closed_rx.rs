//! The receive ring of a closed ring.
#![allow(unsafe_code)]

use super::GROUP;
use super::descriptor::{Advanced, Codec, Portable, WriteBack};
use super::limits::{ReceiveLimits, Spill};
use alloc::{boxed::Box, sync::Arc};
use ringway_core::{
    BURST, Cause, ClosedRx, Config, Descriptors, DmaHold, Doorbell, Result, Tally, Window,
    max_frame, receive_buffer_size,
};

/// Advanced one-buffer descriptors, each of which always gets the same buffer.
#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct ClosedRxRing {
    descriptors: Descriptors,
    tail: Doorbell,
    tally: Arc<Tally>,
    max_frame: u16,
    spill: Spill,
    limits: ReceiveLimits,
}

impl ClosedRxRing {
    /// A ring with a descriptor for each slot of `window`, none of them lent yet.
    pub fn new(
        descriptors: Descriptors,
        tail: Doorbell,
        window: &Window,
        config: &Config,
        limits: ReceiveLimits,
    ) -> Result<(Self, DmaHold)> {
        let hold = window.hold(&[&descriptors], receive_buffer_size(config))?;
        for (descriptor, buffer) in descriptors.iter().zip(window.buffers()) {
            Portable.post(core::array::from_ref(descriptor), &[*buffer]);
        }
        let (tally, max_frame) = (Arc::default(), max_frame(config) as u16);
        Ok((Self { descriptors, tail, tally, max_frame, spill: Spill::default(), limits }, hold))
    }

    /// Lends all slots but one, so the queue must read as enabled by now (rules R4 and R5).
    pub fn start(self) -> Result<Box<dyn ClosedRx>> {
        self.tail.ring(self.descriptors.len() as u32 - 1)?;
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect() {
            return Ok(Box::new(Receiver(self, avx2)));
        }
        Ok(Box::new(Receiver(self, Portable)))
    }

    /// A busy ring fills the window with one run, which is straight code that saves no registers.
    #[inline(always)]
    fn harvest<C: Codec>(&mut self, window: &mut Window, codec: C) -> Result<()> {
        let is_full = window.count() == 0
            && !self.spill.is_open()
            && match window.room() {
                BURST => self.take::<BURST>(window, codec),
                GROUP => self.take::<GROUP>(window, codec),
                1 => self.take::<1>(window, Portable),
                _ => false,
            };
        if !(is_full && self.tail.try_acquire()) {
            return C::enter(
                self,
                window,
                (),
                codec,
                #[inline(always)]
                |ring, window, (), codec| ring.harvest_any(window, codec),
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn harvest_any(&mut self, window: &mut Window, codec: impl Codec) -> Result<()> {
        if !self.spill.is_open() {
            while self.take::<BURST>(window, codec) {}
            while self.take::<GROUP>(window, codec) {}
            while self.take::<1>(window, Portable) {}
        }
        if window.count() == 0 && window.room() > 0 {
            self.discard_fault(window);
        }
        self.tail.acquire();
        Ok(())
    }

    /// Grows the window by `N` frames, if that many have arrived.
    #[inline(always)]
    fn take<const N: usize>(&self, window: &mut Window, codec: impl Codec) -> bool {
        // SAFETY: `harvest` makes fresh extents of at most `max_frame`, which fits the buffer size.
        let bytes = unsafe {
            window.deliver::<N>(
                #[inline(always)]
                |slot, buffers, extents| {
                    let run = self.descriptors.get(slot..slot + N)?.first_chunk::<N>()?;
                    if N > 1 && !WriteBack::of::<Advanced>(&run[N - 1]).is_done() {
                        return None;
                    }
                    let bytes = codec.harvest::<Advanced, N>(run, extents, self.max_frame)?;
                    codec.post(run, buffers);
                    Some(bytes)
                },
            )
        };
        bytes.map(|bytes| self.tally.count(N, bytes)).is_some()
    }

    /// Passes the window's first slot, if it is finished but is not a whole frame.
    #[inline(never)]
    fn discard_fault(&mut self, window: &mut Window) {
        let descriptor = &self.descriptors[window.first()];
        if self.spill.discards(
            WriteBack::of::<Advanced>(descriptor),
            self.max_frame,
            &self.limits,
            &self.tally,
        ) {
            Portable.post(core::array::from_ref(descriptor), &[window.buffers()[window.first()]]);
            window.deliver_nothing();
        }
    }
}

impl Drop for ClosedRxRing {
    fn drop(&mut self) {
        let waiting = self.descriptors.iter().filter(|it| WriteBack::of::<Advanced>(it).is_done());
        self.tally.count_drops(Cause::Stopped, waiting.count());
    }
}

/// The ring with the codec that was chosen for this processor.
struct Receiver<C>(ClosedRxRing, C);

impl<C: Codec> ClosedRx for Receiver<C> {
    fn harvest(&mut self, window: &mut Window) -> Result<()> {
        C::enter(
            &mut self.0,
            window,
            (),
            self.1,
            #[inline(always)]
            |ring, window, (), codec| ring.harvest(window, codec),
        )
    }

    fn is_done(&mut self, slot: usize) -> bool {
        WriteBack::of::<Advanced>(&self.0.descriptors[slot]).is_done()
    }

    fn move_tail(&mut self, tail: usize) -> Result<()> {
        self.0.tail.ring(tail as u32)
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.0.tally
    }
}
