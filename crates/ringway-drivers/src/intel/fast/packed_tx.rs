//! A transmit ring of a closed ring, for a device without head write-back or legacy descriptors.

use super::GROUP;
use super::descriptor::{Codec, Format, Portable, describe_context, is_sent, request_report};
use alloc::{boxed::Box, collections::VecDeque, format, sync::Arc};
use core::marker::PhantomData;
use ringway_core::{
    BURST, Cause, ClosedTx, Config, Descriptor, Descriptors, DmaHold, Doorbell, ErrorKind, Extent,
    Result, SKIP_ALL, Tally, Window, error, max_frame,
};

/// Rule R2.
const MOST_DESCRIPTORS: usize = 8192;

/// Advanced descriptors with done bits.
///
/// An advanced null descriptor gets no done bit (rule N2), so there are none: only the frames for
/// this output are described, one after another. Descriptor and slot therefore drift apart, and a
/// private list says which slots each awaited done bit stands for.
#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct PackedTxRing<F> {
    descriptors: Descriptors,
    tail: Doorbell,
    tally: Arc<Tally>,
    max_frame: u16,
    /// The most frames that share one done bit (rule T1).
    interval: usize,
    pub(super) progress: Progress,
    format: PhantomData<F>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Progress {
    next_descriptor: usize,
    next_slot: usize,
    /// Oldest first. There is room for one per slot, so it never grows.
    awaited: VecDeque<Run>,
}

/// Frames that have left once the last of their descriptors is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Run {
    first_slot: u16,
    last_descriptor: u16,
    frames: u16,
}

impl<F: Format> PackedTxRing<F> {
    /// How many descriptors it needs: one for each slot and the context, rounded up (rule R2).
    pub fn size_for(window: &Window) -> Result<usize> {
        let slots = window.buffers().len();
        if slots + GROUP <= MOST_DESCRIPTORS {
            return Ok(slots + GROUP);
        }
        Err(error(
            ErrorKind::Unsupported,
            format!("the ring engine cannot send to a virtual function from a ring of {slots}"),
            format!("choose a ring size of at most {}", MOST_DESCRIPTORS - BURST),
        ))
    }

    /// A ring for `window`, which must have fewer slots than there are `descriptors`.
    pub fn new(
        descriptors: Descriptors,
        tail: Doorbell,
        window: &Window,
        config: &Config,
        interval: usize,
    ) -> Result<(Self, DmaHold)> {
        let hold = window.hold(&[&descriptors], max_frame(config))?;
        if F::NEEDS_CONTEXT {
            describe_context(&descriptors[0]); // It goes with the first frames (rule R6).
        }
        let progress = Progress {
            next_descriptor: F::NEEDS_CONTEXT.into(),
            next_slot: 0,
            awaited: VecDeque::with_capacity(window.buffers().len()),
        };
        let (tally, max_frame) = (Arc::default(), max_frame(config) as u16);
        let format = PhantomData;
        Ok((Self { descriptors, tail, tally, max_frame, interval, progress, format }, hold))
    }

    /// The ring, ready for use once its queue reads as enabled (rule R4).
    pub fn start(self) -> Box<dyn ClosedTx> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect() {
            return Box::new(Transmitter(self, avx2));
        }
        Box::new(Transmitter(self, Portable))
    }

    #[inline(always)]
    pub(super) fn send(
        &mut self,
        window: &Window,
        chosen: Option<&[Extent]>,
        codec: impl Codec,
    ) -> Result<usize> {
        let (first, (addresses, extents)) = (window.first(), window.slots());
        let extents = &chosen.unwrap_or(extents)[..addresses.len()];
        let (mut next, earlier_runs) = (self.progress.next_descriptor, self.progress.awaited.len());
        let (mut done, mut frames, mut bytes) = (0, 0, 0);
        // An output that is there only for replies skips nearly every window whole.
        if chosen.is_some() && core::ptr::eq(extents.as_ptr(), SKIP_ALL.as_ptr()) {
            done = addresses.len();
        }
        while done < addresses.len() {
            if chosen.is_some() && extents[done].frame_len() == 0 {
                done += 1;
                continue;
            }
            // A run stops at the ring's end.
            let room = &self.descriptors[next..self.descriptors.len().min(next + self.interval)];
            let slots = (&addresses[done..], &extents[done..]);
            let run = self.describe_run(room, slots, chosen.is_some(), codec);
            let Some((passed, count, more)) = run else {
                self.progress.awaited.truncate(earlier_runs);
                return Ok(0);
            };
            let last = next + count - 1;
            request_report(&self.descriptors[last]);
            self.progress.awaited.push_back(Run {
                first_slot: (first + done) as u16,
                last_descriptor: last as u16,
                frames: count as u16,
            });
            next = if last + 1 == self.descriptors.len() { 0 } else { last + 1 };
            (done, frames, bytes) = (done + passed, frames + count, bytes + more);
        }
        let end = first + done;
        self.progress.next_slot = if end == window.buffers().len() { 0 } else { end };
        if frames == 0 {
            return Ok(done);
        }
        self.progress.next_descriptor = next;
        self.tally.count(frames, bytes);
        self.tail.ring(next as u32).map(|()| done)
    }

    /// Describes frames until the descriptors or the slots run out, and counts the slots, the frames
    /// and the bytes. Gives nothing if it meets a length that cannot be sent.
    #[inline(always)]
    fn describe_run(
        &self,
        descriptors: &[Descriptor],
        (addresses, extents): (&[u64], &[Extent]),
        may_skip: bool,
        codec: impl Codec,
    ) -> Option<(usize, usize, usize)> {
        if let Some(bytes) = self.describe::<BURST>((descriptors, addresses, extents), codec) {
            return Some((BURST, BURST, bytes));
        }
        let (mut passed, mut frames, mut bytes) = (0, 0, 0);
        while frames < descriptors.len() && passed < extents.len() {
            let left = (&descriptors[frames..], &addresses[passed..], &extents[passed..]);
            let (slots, count, more) = if may_skip && extents[passed].frame_len() == 0 {
                (1, 0, 0)
            } else if let Some(more) = self.describe::<GROUP>(left, codec) {
                (GROUP, GROUP, more)
            } else {
                (1, 1, self.describe::<1>(left, Portable)?)
            };
            (passed, frames, bytes) = (passed + slots, frames + count, bytes + more);
        }
        Some((passed, frames, bytes))
    }

    /// Writes the first `N` and returns their bytes, if there are that many and all can be sent.
    #[inline(always)]
    fn describe<const N: usize>(
        &self,
        (descriptors, addresses, extents): (&[Descriptor], &[u64], &[Extent]),
        codec: impl Codec,
    ) -> Option<usize> {
        let (descriptors, addresses) = (descriptors.first_chunk()?, addresses.first_chunk()?);
        codec.describe::<F, N>(descriptors, addresses, extents.first_chunk()?, self.max_frame)
    }
}

impl<F> PackedTxRing<F> {
    /// The slot of the oldest frame that may not have left, or else the next.
    #[inline(always)]
    pub(super) fn head(&mut self) -> usize {
        let Progress { awaited, next_slot, .. } = &mut self.progress;
        let is_done = |run: &Run| is_sent(&self.descriptors[usize::from(run.last_descriptor)]);
        while awaited.front().is_some_and(is_done) {
            awaited.pop_front();
        }
        self.tail.acquire();
        awaited.front().map_or(*next_slot, |run| run.first_slot.into())
    }
}

impl<F> Drop for PackedTxRing<F> {
    fn drop(&mut self) {
        self.head();
        let unsent = self.progress.awaited.iter().map(|run| usize::from(run.frames));
        self.tally.count_drops(Cause::Stopped, unsent.sum());
    }
}

/// The ring with the codec that was chosen for this processor.
struct Transmitter<F, C>(PackedTxRing<F>, C);

impl<F: Format, C: Codec> ClosedTx for Transmitter<F, C> {
    fn send(&mut self, window: &Window, chosen: Option<&[Extent]>) -> Result<usize> {
        C::enter(
            &mut self.0,
            window,
            chosen,
            self.1,
            #[inline(always)]
            |ring, window, chosen, codec| ring.send(window, chosen, codec),
        )
    }

    fn head(&mut self) -> Result<usize> {
        Ok(self.0.head())
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.0.tally
    }
}
