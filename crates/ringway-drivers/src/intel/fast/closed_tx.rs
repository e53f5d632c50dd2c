//! A transmit ring of a closed ring.

use super::GROUP;
use super::descriptor::{Codec, Legacy, Portable, describe_null, is_null, request_report};
use alloc::{boxed::Box, sync::Arc};
use ringway_core::{
    BURST, Cause, ClosedTx, Config, Descriptor, Descriptors, DmaHold, Doorbell, Extent, Result,
    SKIP_ALL, Tally, Window, max_frame,
};

/// Legacy descriptors with head write-back, which is how TinyNF ran on real cards.
///
/// A slot that this output skips gets a null descriptor (rule N1). The last descriptor of each
/// send and of each interval asks for the head to be written (rules T1 and N4).
#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct ClosedTxRing {
    descriptors: Descriptors,
    /// The device writes its head into the first word. A descriptor is suitably aligned (rule N3).
    head: Descriptors,
    tail: Doorbell,
    tally: Arc<Tally>,
    max_frame: u16,
    /// A power of two.
    interval: usize,
    next: usize,
}

impl ClosedTxRing {
    /// A ring with a descriptor for each slot of `window`, which reports every `interval` slots.
    pub fn new(
        [descriptors, head]: [Descriptors; 2],
        tail: Doorbell,
        window: &Window,
        config: &Config,
        interval: usize,
    ) -> Result<(Self, DmaHold)> {
        let hold = window.hold(&[&descriptors, &head], max_frame(config))?;
        let (tally, max_frame) = (Arc::default(), max_frame(config) as u16);
        Ok((Self { descriptors, head, tail, tally, max_frame, interval, next: 0 }, hold))
    }

    /// The ring, ready for use once its queue reads as enabled (rule R4).
    pub fn start(self) -> Box<dyn ClosedTx> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect() {
            return Box::new(Transmitter(self, avx2));
        }
        Box::new(Transmitter(self, Portable))
    }

    /// A busy ring's window is one run, which is straight code that saves no registers.
    #[inline(always)]
    fn send_whole<C: Codec>(&mut self, window: &Window, codec: C) -> Result<usize> {
        let count = window.count();
        let end = match count {
            BURST => self.describe_window::<BURST>(window, codec),
            GROUP => self.describe_window::<GROUP>(window, codec),
            _ => self.describe_window::<1>(window, Portable),
        };
        if let Some(end) = end {
            return self.move_tail(end, count);
        }
        C::enter(
            self,
            window,
            (),
            codec,
            #[inline(always)]
            |ring, window, (), codec| ring.send(window, None, codec),
        )
    }

    /// Writes and counts the window's frames, if there are exactly `N` and all can be sent.
    ///
    /// Returns the slot after them.
    #[inline(always)]
    fn describe_window<const N: usize>(&self, window: &Window, codec: impl Codec) -> Option<usize> {
        let (first, (addresses, extents)) = (window.first(), window.slots());
        let (addresses, extents) = (addresses.try_into().ok()?, extents.try_into().ok()?);
        let run = self.descriptors.get(first..first + N)?.first_chunk()?;
        let bytes = codec.describe::<Legacy, N>(run, addresses, extents, self.max_frame)?;
        self.request_reports(first, run);
        self.tally.count(N, bytes);
        Some(first + N)
    }

    /// An output that is there only for replies skips nearly every window whole.
    #[inline(always)]
    fn skip_whole(&mut self, window: &Window, codec: impl Codec) -> Result<usize> {
        let (first, addresses) = (window.first(), window.slots().0);
        let end = first + addresses.len();
        let all = &self.descriptors[first..end];
        codec.describe_nulls(all, addresses);
        self.request_reports(first, all);
        self.move_tail(end, addresses.len())
    }

    #[inline(always)]
    fn send(
        &mut self,
        window: &Window,
        chosen: Option<&[Extent]>,
        codec: impl Codec,
    ) -> Result<usize> {
        let (first, (addresses, extents)) = (window.first(), window.slots());
        let end = first + addresses.len();
        let all = &self.descriptors[first..end];
        let extents = &chosen.unwrap_or(extents)[..all.len()];
        let (mut done, mut nulls, mut bytes) = (0, 0, 0);
        while done < all.len() {
            let left = (&all[done..], &addresses[done..], &extents[done..]);
            let (count, more) = if let Some(more) = self.describe::<BURST>(left, codec) {
                (BURST, more)
            } else if let Some(more) = self.describe::<GROUP>(left, codec) {
                (GROUP, more)
            } else if let Some(more) = self.describe::<1>(left, Portable) {
                (1, more)
            } else if chosen.is_some() && extents[done].frame_len() == 0 {
                describe_null(&all[done], addresses[done]);
                nulls += 1;
                (1, 0)
            } else {
                return Ok(0);
            };
            done += count;
            bytes += more;
        }
        self.request_reports(first, all);
        self.tally.count(done - nulls, bytes);
        self.move_tail(end, done)
    }

    /// Marks the descriptors of a send that starts at slot `first`.
    #[inline(always)]
    fn request_reports(&self, first: usize, descriptors: &[Descriptor]) {
        let Some((last, others)) = descriptors.split_last() else { return };
        request_report(last);
        let mut reporting = !first & (self.interval - 1);
        while let Some(descriptor) = others.get(reporting) {
            request_report(descriptor);
            reporting += self.interval;
        }
    }

    /// Gives the device the `count` slots before `end`, and returns `count`.
    #[inline(always)]
    fn move_tail(&mut self, end: usize, count: usize) -> Result<usize> {
        self.next = if end == self.descriptors.len() { 0 } else { end };
        self.tail.ring_for(self.next as u32, count)
    }

    /// Writes the first `N` and returns their bytes, if there are that many and all can be sent.
    #[inline(always)]
    fn describe<const N: usize>(
        &self,
        (descriptors, addresses, extents): (&[Descriptor], &[u64], &[Extent]),
        codec: impl Codec,
    ) -> Option<usize> {
        let (descriptors, addresses) = (descriptors.first_chunk()?, addresses.first_chunk()?);
        codec.describe::<Legacy, N>(descriptors, addresses, extents.first_chunk()?, self.max_frame)
    }

    #[inline(always)]
    fn head(&self) -> usize {
        let head = self.head[0].get(0) as u32;
        self.tail.acquire();
        head as usize
    }
}

impl Drop for ClosedTxRing {
    fn drop(&mut self) {
        let (size, head) = (self.descriptors.len(), self.head());
        let slots =
            (head..head + size).map(|slot| slot % size).take_while(|&slot| slot != self.next);
        let unsent = slots.filter(|&slot| !is_null(&self.descriptors[slot]));
        self.tally.count_drops(Cause::Stopped, if head < size { unsent.count() } else { 0 });
    }
}

/// The ring with the codec that was chosen for this processor.
struct Transmitter<C>(ClosedTxRing, C);

impl<C: Codec> ClosedTx for Transmitter<C> {
    fn send(&mut self, window: &Window, chosen: Option<&[Extent]>) -> Result<usize> {
        let Self(ring, codec) = self;
        // Each is compiled apart, so that the usual cases carry nothing for the others.
        match chosen {
            None => C::enter(
                ring,
                window,
                (),
                *codec,
                #[inline(always)]
                |ring, window, (), codec| ring.send_whole(window, codec),
            ),
            Some(chosen) if core::ptr::eq(chosen.as_ptr(), SKIP_ALL.as_ptr()) => C::enter(
                ring,
                window,
                (),
                *codec,
                #[inline(always)]
                |ring, window, (), codec| ring.skip_whole(window, codec),
            ),
            Some(chosen) => C::enter(
                ring,
                window,
                chosen,
                *codec,
                #[inline(always)]
                |ring, window, chosen, codec| ring.send(window, Some(chosen), codec),
            ),
        }
    }

    fn head(&mut self) -> Result<usize> {
        Ok(self.0.head())
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.0.tally
    }
}
