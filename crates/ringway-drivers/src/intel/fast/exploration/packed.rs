//! What differs for outputs on a virtual function: the ring's private state, and done bits.

use super::super::descriptor::{Portable, Virtual};
use super::super::packed_tx::{PackedTxRing, Progress};
use super::device::{Output, Verdict, length_in, require};
use alloc::sync::Arc;
use ringway_core::{ClosedTx, Descriptors, Extent, Result, Tally, Window};
use std::sync::Mutex;

const CONTEXT: u64 = 1 << 29 | 0b10 << 20;
const DATA: u64 = 1 << 29 | 0b11 << 20;
const END_AND_CRC: u64 = 0b11 << 24;
const REPORT: u64 = 1 << 27;
const DONE: u64 = 1 << 32;
const CHECK_CONTEXT: u64 = 1 << 39;

/// The shipped ring, with a second handle to save and restore it by.
#[derive(Clone)]
pub struct Watched(Arc<Mutex<PackedTxRing<Virtual>>>, Arc<Tally>);

impl Watched {
    pub fn new(ring: PackedTxRing<Virtual>) -> Self {
        Self(Arc::new(Mutex::new(ring)), Arc::default())
    }

    pub fn progress(&self) -> Progress {
        self.0.lock().unwrap().progress.clone()
    }

    pub fn restore(&self, progress: &Progress) {
        self.0.lock().unwrap().progress.clone_from(progress);
    }
}

impl ClosedTx for Watched {
    fn send(&mut self, window: &Window, chosen: Option<&[Extent]>) -> Result<usize> {
        self.0.lock().unwrap().send(window, chosen, Portable)
    }

    fn head(&mut self) -> Result<usize> {
        Ok(self.0.lock().unwrap().head())
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.1
    }
}

/// Marks a descriptor as done. Every idle one looks so, which is the likeliest to mislead.
pub fn mark_done(ring: &Descriptors, index: usize) {
    ring[index].set(0, 0);
    ring[index].set(1, DONE);
}

/// Takes the context or sends the frame at the head. A done bit that it asks for comes later.
pub fn transmit(
    output: &mut Output,
    ring: &Descriptors,
    buffers: &[u64],
    interval: usize,
) -> Verdict {
    let index = output.queue.head;
    let (address, command) = (ring[index].get(0), ring[index].get(1));
    output.queue.head = (index + 1) % ring.len();
    if !core::mem::replace(&mut output.has_context, true) {
        mark_done(ring, index);
        require(command & DATA == CONTEXT, "the ring does not start with a context")?;
        return require(output.queue.head != output.queue.tail, "a tail stops after the context");
    }
    let slot = output.due.pop_front().ok_or("this is not the frame that is due")?;
    let length = length_in(slot) as u64;
    let expected = DATA | END_AND_CRC | CHECK_CONTEXT | length << 46 | length;
    let is_due = address == buffers[slot] && command & !REPORT == expected;
    require(is_due, "this is not the frame that is due")?;
    if command & REPORT == 0 {
        mark_done(ring, index);
        output.unreported += 1;
    } else {
        output.owes_done.push_back(index);
        output.unreported = 0;
    }
    require(output.unreported < interval, "no report in a whole interval")
}
