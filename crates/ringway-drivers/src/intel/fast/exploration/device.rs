//! The device's side of the exploration, and a record of what must come out of it.
//!
//! Its descriptor bits are written out again here, so that it does not share a mistake.

use alloc::{collections::VecDeque, format, string::String};
use ringway_core::Descriptors;

const RX_WHOLE_FRAME: u64 = 0b11;
const TX_END_AND_CRC: u64 = 0b11 << 24;
const TX_REPORT: u64 = 1 << 27;

pub type Verdict = Result<(), String>;

/// Frames in flight at once have different slots, so a length that follows from it names each.
pub fn length_in(slot: usize) -> usize {
    60 + slot
}

/// One queue's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Queue {
    pub head: usize,
    pub tail: usize,
}

impl Queue {
    pub fn owned(self, size: usize) -> impl Iterator<Item = usize> {
        (0..(self.tail + size - self.head) % size).map(move |step| (self.head + step) % size)
    }

    /// A tail may only give the device more, and never so much that it reaches the head (R5).
    pub fn move_tail(&mut self, tail: usize, size: usize) -> Verdict {
        let before = self.owned(size).count();
        self.tail = tail;
        require(tail < size && self.owned(size).count() >= before, "a tail passed the head")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Output {
    pub queue: Queue,
    /// Whether a descriptor asked for the head, and it has not been written since.
    pub owes_head: bool,
    /// On a VF: whether it has had its context, and the descriptors whose done bits are to come.
    pub has_context: bool,
    pub owes_done: VecDeque<usize>,
    /// Descriptors since the last that asked for the head.
    pub unreported: usize,
    /// The slots of the frames that the function sent here and that have not left, in order.
    pub due: VecDeque<usize>,
}

pub fn require(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Puts a frame, or else an impossible length, into the receive descriptor at the head.
pub fn receive(queue: &mut Queue, ring: &Descriptors, buffers: &[u64], is_frame: bool) -> Verdict {
    let (slot, descriptor) = (queue.head, &ring[queue.head]);
    require(
        [descriptor.get(0), descriptor.get(1)] == [buffers[slot], 0],
        "a stale receive descriptor",
    )?;
    let length = if is_frame { length_in(slot) as u64 } else { 60_000 };
    descriptor.set(0, u64::MAX);
    descriptor.set(1, length << 32 | RX_WHOLE_FRAME);
    queue.head = (slot + 1) % ring.len();
    Ok(())
}

/// Sends or skips the transmit descriptor at the head.
pub fn transmit(
    output: &mut Output,
    ring: &Descriptors,
    buffers: &[u64],
    interval: usize,
) -> Verdict {
    let (slot, descriptor) = (output.queue.head, &ring[output.queue.head]);
    let (length, command) = (descriptor.get(1) as u16 as usize, descriptor.get(1) & !0xffff);
    require(descriptor.get(0) == buffers[slot], "a descriptor has another slot's buffer")?;
    require(command & !TX_REPORT == TX_END_AND_CRC, "a descriptor was handed over unwritten")?;
    if length > 0 {
        let is_due = output.due.pop_front() == Some(slot) && length == length_in(slot);
        require(is_due, "this is not the frame that is due")?;
    }
    require(output.due.front() != Some(&slot), "a frame was lost")?;
    output.owes_head |= command & TX_REPORT != 0;
    output.unreported = if command & TX_REPORT != 0 { 0 } else { output.unreported + 1 };
    if output.unreported >= interval {
        return Err(format!("no report in {interval} descriptors"));
    }
    // The driver must not count on anything staying, and stale words would multiply the states.
    descriptor.set(0, 0);
    descriptor.set(1, 0);
    output.queue.head = (slot + 1) % ring.len();
    Ok(())
}

/// Every slot that the receiver may write must be nobody else's.
pub fn check_owners(
    rx: Queue,
    sending: &[usize],
    unseen: &VecDeque<usize>,
    size: usize,
) -> Verdict {
    let is_shared = |slot| sending.contains(&slot) || unseen.contains(&slot);
    require(!rx.owned(size).any(is_shared), "a buffer has two owners")?;
    require(!unseen.iter().any(|slot| sending.contains(slot)), "a buffer has two owners")
}
