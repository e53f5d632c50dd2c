//! TinyNF's closed ring: one logical ring over a receive ring and several transmit rings.
//!
//! Slot `n` of every ring has the same buffer, for good. A buffer goes round one way: the device
//! fills it, the program looks at it, every output sends it or skips it, and it is lent again.
//!
//! ```text
//!   ...| being sent | window | lent to the receiver | gap | being sent |...
//!                   ^ transmit tails                ^ receive tail
//! ```

use crate::{Batch, Error, ErrorKind, Extent, Result, Tally, Upcoming, Window, error};
use alloc::{boxed::Box, format, sync::Arc, vec::Vec};
use core::{hint::cold_path, time::Duration};

/// For [`ClosedTx::send`]: skips every slot of a window. A ring may know it by its address.
pub static SKIP_ALL: [Extent; Batch::MAX_CAPACITY] = [Extent::new(0); Batch::MAX_CAPACITY];

/// The receive ring of a closed ring. It starts with every slot but the last lent to the device.
pub trait ClosedRx: Send {
    /// Grows the empty window over the frames that have arrived, and makes their descriptors ready
    /// to be lent again. A first slot that the device got wrong comes alone, and without bytes.
    fn harvest(&mut self, window: &mut Window) -> Result<()>;

    /// Whether the device has finished with `slot`.
    fn is_done(&mut self, slot: usize) -> bool;

    /// Lends the device the slots before `tail`.
    fn move_tail(&mut self, tail: usize) -> Result<()>;

    /// The ring's counts.
    fn tally(&self) -> &Arc<Tally>;

    /// As [`Receive::upcoming`](crate::Receive::upcoming).
    fn upcoming(&mut self, _patience: Duration) -> Result<Upcoming> {
        Ok(Upcoming::Live)
    }
}

/// One transmit ring of a closed ring.
pub trait ClosedTx: Send {
    /// Hands the window's slots to the device, and returns how many: all of them, or none.
    ///
    /// `chosen` replaces the window's extents, and a length of zero in it skips that slot. If any
    /// other length is one that the device cannot send, it takes none.
    fn send(&mut self, window: &Window, chosen: Option<&[Extent]>) -> Result<usize>;

    /// The slot up to which the device says that it has finished. It may be a lie.
    fn head(&mut self) -> Result<usize>;

    /// The ring's counts.
    fn tally(&self) -> &Arc<Tally>;

    /// As [`Transmit::is_held_back`](crate::Transmit::is_held_back).
    fn is_held_back(&mut self) -> Result<bool> {
        Ok(false)
    }
}

/// The index arithmetic that keeps every buffer with one owner.
///
/// After [`ClosedRing::receive`] has found frames, every output gets exactly one
/// [`ClosedRing::send`] that takes them, and then comes [`ClosedRing::advance`].
pub struct ClosedRing {
    /// The frames that the program holds.
    pub window: Window,
    rx: Box<dyn ClosedRx>,
    outputs: Vec<Box<dyn ClosedTx>>,
    /// How many slots from the window's first on were lent to the receiver.
    lent: usize,
    /// A busy ring reads the heads once fewer slots than this are lent.
    low_water: usize,
}

impl ClosedRing {
    /// Joins rings that were just started on `window`.
    pub fn new(window: Window, rx: Box<dyn ClosedRx>, outputs: Vec<Box<dyn ClosedTx>>) -> Self {
        let mut ring = Self { lent: window.buffers().len() - 1, low_water: 0, window, rx, outputs };
        ring.set_low_water();
        ring
    }

    /// Fills the window with up to `most` frames, and returns how many.
    #[inline(always)]
    pub fn receive(&mut self, most: usize) -> Result<usize> {
        let frames = self.harvest(most)?;
        if frames == 0 {
            cold_path();
            // If the ring filled up while an output stalled, no frame can come until this is done.
            self.recycle()?;
        }
        Ok(frames)
    }

    /// The same without recycling.
    #[inline(always)]
    pub fn harvest(&mut self, most: usize) -> Result<usize> {
        self.window.open(most.min(self.lent));
        self.rx.harvest(&mut self.window)?;
        let Some(first) = self.window.slots().1.first() else {
            cold_path();
            return Ok(0);
        };
        if first.frame_len() == 0 { self.skip().map(|()| 0) } else { Ok(self.window.count()) }
    }

    /// [`ClosedTx::send`] on one output.
    #[inline(always)]
    pub fn send(&mut self, output: usize, chosen: Option<&[Extent]>) -> Result<usize> {
        self.outputs[output].send(&self.window, chosen)
    }

    /// Lets go of the window's frames.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        self.lent -= self.window.count();
        self.window.advance();
        if self.lent < self.low_water { self.recycle() } else { Ok(()) }
    }

    /// Lends the receiver the slots that every output has finished with.
    #[inline(never)]
    pub fn recycle(&mut self) -> Result<()> {
        let (size, next) = (self.window.buffers().len(), self.window.first());
        let unsent = self.unsent();
        if unsent == 0 {
            return Ok(());
        }
        // The output that is furthest behind decides.
        let mut still_unsent = 0;
        for output in &mut self.outputs {
            let head = output.head()?;
            let behind = if head <= next { next - head } else { (next + size).wrapping_sub(head) };
            if head >= size || behind > unsent {
                return Err(impossible_head(head, next));
            }
            still_unsent = still_unsent.max(behind);
        }
        self.lent += unsent - still_unsent;
        self.set_low_water();
        if still_unsent == unsent {
            return Ok(());
        }
        let tail = next + self.lent;
        self.rx.move_tail(if tail >= size { tail - size } else { tail })
    }

    /// Reading a head costs a cache miss, so the next look waits until another quarter of the ring
    /// is out. While half is out, there is one after every batch.
    #[inline(always)]
    fn set_low_water(&mut self) {
        let size = self.window.buffers().len();
        self.low_water = (self.lent + 1).saturating_sub(size / 4).max(size / 2);
    }

    /// How many slots some output had not finished with at the last look.
    #[inline(always)]
    pub fn unsent(&self) -> usize {
        // One slot is never lent: a tail that reached the head would mean an empty ring (rule R5).
        self.window.buffers().len() - 1 - self.lent
    }

    /// Whether a frame is waiting to be received.
    pub fn has_frame(&mut self) -> bool {
        self.lent > 0 && self.rx.is_done(self.window.first())
    }

    /// [`ClosedRx::upcoming`].
    pub fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        self.rx.upcoming(patience)
    }

    /// [`ClosedTx::is_held_back`] of any output.
    pub fn is_held_back(&mut self) -> Result<bool> {
        self.outputs.iter_mut().try_fold(false, |any, output| Ok(output.is_held_back()? | any))
    }

    /// The first output that has not finished with every slot.
    pub fn lagging_output(&mut self) -> Option<usize> {
        let next = self.window.first();
        self.outputs.iter_mut().position(|output| !output.head().is_ok_and(|head| head == next))
    }

    /// Passes a slot that has no frame.
    #[cold]
    fn skip(&mut self) -> Result<()> {
        // One output's failure must not leave the others, or the window, a slot behind.
        let mut sent = Ok(());
        for output in &mut self.outputs {
            sent = sent.and(output.send(&self.window, Some(&SKIP_ALL)).map(drop));
        }
        sent.and(self.advance())
    }
}

/// Saving and restoring, so that a test can explore every state.
#[cfg(feature = "exploration")]
impl ClosedRing {
    /// All of its own state while the window is empty.
    pub fn position(&self) -> [usize; 3] {
        [self.window.first(), self.lent, self.low_water]
    }

    /// Goes back to a position. The descriptors must be restored too.
    pub fn set_position(&mut self, [first, lent, low_water]: [usize; 3]) {
        self.window.jump(first);
        (self.lent, self.low_water) = (lent, low_water);
    }
}

#[cold]
fn impossible_head(head: usize, tail: usize) -> Error {
    error(
        ErrorKind::DeviceFault,
        format!("a card reported the impossible transmit head {head} with the tail at {tail}"),
        "use the pool engine, which does not rely on head write-back",
    )
}
