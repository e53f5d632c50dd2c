//! From the wire to a receive ring.

use super::{
    CRC_BYTES, Card, SHORTEST_FRAME,
    bits::*,
    filter::VLAN_TAG_BYTES,
    inspect::{Findings, STATUS_VLAN},
    queue::QueueId,
    runs::deciding_headers,
};
use crate::{
    Fault, Rule, Source,
    registers::{Reg::*, Slot},
};
use std::collections::VecDeque;

/// Bounds a step when an endless source's frames are all dropped. It is the largest ring.
const FRAMES_PER_STEP: u32 = 8192;
const SRRCTL_DROP_EN: u32 = 1 << 28;
const RXDCTL_STRIP_VLAN: u32 = 1 << 30;
const BAD_LENGTH: u64 = 60_000;

#[derive(Default)]
pub(super) struct Receiver {
    /// The on-chip buffer: frames that were accepted and wait for descriptors.
    waiting: VecDeque<Vec<u8>>,
    waiting_bytes: usize,
    spare: Vec<Vec<u8>>,
    /// A frame that reaches memory in another shape than it had on the wire.
    edited: Vec<u8>,
    /// The queue of the latest frame, if that went unedited into one buffer.
    pub last_whole_delivery: Option<QueueId>,
    /// A bit for each register of the RSS table that was written since reset.
    pub written_table: u128,
}

impl Receiver {
    pub fn buffered_frames(&self) -> u64 {
        self.waiting.len() as u64
    }
}

/// What a queue's SRRCTL says.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub is_advanced: bool,
    is_split: bool,
    buffer_bytes: usize,
    drops_when_empty: bool,
}

impl Card {
    #[inline(always)]
    pub(super) fn receive_format(&self, id: QueueId) -> Format {
        let srrctl = self.registers[Slot(SRRCTL, id.index())];
        let descriptor_type = srrctl >> 25 & 7;
        Format {
            is_advanced: descriptor_type != 0,
            is_split: descriptor_type > 1,
            buffer_bytes: (srrctl as usize & 0x1F) << 10,
            drops_when_empty: srrctl & SRRCTL_DROP_EN != 0,
        }
    }

    pub(super) fn check_receive_settings(&mut self, id: QueueId) {
        let (format, srrctl) = (self.receive_format(id), Slot(SRRCTL, id.index()));
        let kilobytes = format.buffer_bytes >> 10;
        if !(1..=16).contains(&kilobytes) {
            self.log.report(Rule::R10, srrctl, format_args!("set a buffer size of {kilobytes} KB"));
            self.queues[id].is_halted = true;
        }
        if format.is_split {
            self.log.report(Rule::R13, srrctl, "chose a descriptor type with a header buffer");
        }
        if !format.is_advanced && self.registers.has(PFVTCTL, PFVTCTL_VT_ENA) {
            self.log.report(Rule::N5, srrctl, "chose legacy descriptors with virtualisation on");
        }
    }

    /// Checks, on a ring's first buffers, that filling one cannot reach the next.
    pub(super) fn check_buffer_spacing(&mut self, id: QueueId) {
        let stripped = if self.registers.has(HLREG0, HLREG0_RXCRCSTRP) { CRC_BYTES } else { 0 };
        let longest = self.longest_frame() + VLAN_TAG_BYTES - stripped;
        let reach = self.receive_format(id).buffer_bytes.min(longest) as u64;
        let mut buffers: Vec<u64> = self.queues[id].snapshot.iter().map(|words| words[0]).collect();
        buffers.retain(|&address| address != 0);
        buffers.sort_unstable();
        let mut gaps = buffers.windows(2).map(|pair| pair[1] - pair[0]);
        if let Some(gap) = gaps.find(|gap| (1..reach).contains(gap)) {
            let did = format_args!("put buffers {gap} bytes apart, and the card may write {reach}");
            self.log.report(Rule::R10, Slot(SRRCTL, id.index()), did);
        }
    }

    #[inline]
    pub(super) fn is_receive_enabled(&self) -> bool {
        self.registers.has(RXCTRL, RXCTRL_RXEN) && !self.registers.has(SECRXCTRL, SECRXCTRL_RX_DIS)
    }

    /// Whether a frame from the wire would be looked at now.
    pub fn is_receiving(&self) -> bool {
        let has_queue = |&id: &QueueId| id.is_rx() && self.queues[id].has_had_descriptors;
        self.hears_wire() && self.can_dma() && self.queues.used.iter().any(has_queue)
    }

    #[inline]
    fn hears_wire(&self) -> bool {
        self.is_receive_enabled() && self.link.is_up && !self.registers.has(HLREG0, HLREG0_LPBK)
    }

    #[inline]
    pub(super) fn receive(&mut self, source: &mut dyn Source) -> bool {
        if self.receiver.waiting.is_empty() && source.peek().is_none() {
            return false;
        }
        self.receive_frames(source)
    }

    #[inline(never)]
    fn receive_frames(&mut self, source: &mut dyn Source) -> bool {
        let allowed = self.faults.allowance(FRAMES_PER_STEP);
        let mut is_busy = self.drain_buffer(allowed);
        let (waits, hears_wire) = (source.waits(), self.hears_wire());
        if waits && !(self.is_receiving() && self.receiver.waiting.is_empty()) {
            return is_busy;
        }
        let (mut padded, mut left) = ([0; SHORTEST_FRAME], allowed);
        while left > 0 {
            if waits && !self.uses_rss() && self.queues[QueueId::rx(0)].owned() == 0 {
                return is_busy;
            }
            let Some(mut frame) = source.peek() else { return is_busy };
            if frame.len() < SHORTEST_FRAME {
                padded.fill(0);
                padded[..frame.len()].copy_from_slice(frame);
                frame = &padded;
            }
            self.receiver.last_whole_delivery = None;
            if !hears_wire {
                self.totals.rx_while_off += 1;
            } else if !self.arrive(frame, waits) {
                return is_busy;
            }
            self.totals.rx_frames += 1;
            self.totals.rx_bytes += frame.len() as u64;
            let (headers, length) = (deciding_headers(frame), frame.len());
            source.advance();
            left -= 1;
            if let Some(headers) = &headers {
                left -= self.receive_run(source, headers, length, left);
            }
            is_busy = true;
        }
        true
    }

    /// Takes a frame that the card's own transmitter looped back.
    pub(super) fn loop_back(&mut self, frame: &[u8]) {
        if self.is_receive_enabled() {
            self.arrive(frame, false);
        }
    }

    /// Deals with a frame, unless it `waits` and there is no room: then nothing is counted.
    #[inline(always)]
    fn arrive(&mut self, frame: &[u8], waits: bool) -> bool {
        if !self.accepts(frame) {
            self.totals.rx_filtered += 1;
        } else if self.is_too_long(frame) {
            self.totals.rx_too_long += 1;
            self.counters.add(ROC, 1);
        } else if self.receiver.waiting.is_empty() && self.place(frame, waits) {
            self.counters.count_accepted(frame);
        } else if waits {
            return false;
        } else {
            self.buffer(frame);
        }
        self.counters.count_arrived(frame);
        true
    }

    fn buffer(&mut self, frame: &[u8]) {
        let capacity = self.registers[RXPBSIZE].min(self.receive_buffer_bytes()) as usize;
        let receiver = &mut self.receiver;
        if receiver.waiting_bytes + frame.len() > capacity {
            self.totals.rx_missed += 1;
            self.counters.add(MPC, 1);
            self.counters.add(GPRC, 1); // Rule S4
            return self.raise_missed();
        }
        let mut copy = receiver.spare.pop().unwrap_or_default();
        frame.clone_into(&mut copy);
        receiver.waiting_bytes += frame.len();
        receiver.waiting.push_back(copy);
        self.counters.count_accepted(frame);
    }

    fn drain_buffer(&mut self, allowed: u32) -> bool {
        for placed in 0..allowed {
            let Some(frame) = self.receiver.waiting.pop_front() else { return placed > 0 };
            if !(self.is_receive_enabled() && self.place(&frame, false)) {
                self.receiver.waiting.push_front(frame);
                return placed > 0;
            }
            self.receiver.waiting_bytes -= frame.len();
            self.receiver.spare.push(frame);
        }
        !self.receiver.waiting.is_empty() && self.is_receiving()
    }

    /// Delivers a frame or drops it at its queue. If neither, it has to wait for descriptors.
    #[inline(always)]
    fn place(&mut self, frame: &[u8], waits: bool) -> bool {
        let findings = self.inspect(frame);
        if self.registers.has(HLREG0, HLREG0_RXCRCSTRP) && findings.status & STATUS_VLAN == 0 {
            return self.place_bytes(frame, findings, waits);
        }
        self.place_edited(frame, findings, waits)
    }

    #[cold]
    fn place_edited(&mut self, frame: &[u8], mut findings: Findings, waits: bool) -> bool {
        let mut edited = core::mem::take(&mut self.receiver.edited);
        frame.clone_into(&mut edited);
        let strips_tag = self.registers.has(Slot(RXDCTL, findings.queue), RXDCTL_STRIP_VLAN);
        if let Some(tag) = self.vlan_of(frame).filter(|_| strips_tag) {
            findings.vlan = tag;
            edited.drain(12..12 + VLAN_TAG_BYTES);
        }
        if !self.registers.has(HLREG0, HLREG0_RXCRCSTRP) {
            edited.extend(crc32fast::hash(frame).to_le_bytes());
        }
        let is_placed = self.place_bytes(&edited, findings, waits);
        self.receiver.edited = edited;
        self.receiver.last_whole_delivery = None;
        is_placed
    }

    #[inline(always)]
    fn place_bytes(&mut self, bytes: &[u8], findings: Findings, waits: bool) -> bool {
        let id = QueueId::rx(findings.queue);
        let (queue, format) = (&self.queues[id], self.receive_format(id));
        let has_room = queue.owned() as usize * format.buffer_bytes >= bytes.len();
        if queue.is_running() && has_room && self.can_dma() {
            return self.deliver(id, format, bytes, findings).is_some();
        }
        let is_dropped = !waits && (format.drops_when_empty || !queue.is_on);
        if is_dropped {
            self.totals.rx_no_descriptor += 1;
            self.counters.add(Slot(QPRDC, self.counter_set(id)), 1);
        }
        is_dropped
    }

    /// Writes a frame into as many buffers as it needs. Gives nothing if the queue had to halt.
    #[inline(always)]
    fn deliver(
        &mut self,
        id: QueueId,
        format: Format,
        bytes: &[u8],
        found: Findings,
    ) -> Option<()> {
        let mut rest = bytes;
        while rest.len() > format.buffer_bytes {
            let (piece, later) = rest.split_at(format.buffer_bytes);
            self.fill(id, format, piece, Findings::default(), piece.len() as u64)?;
            rest = later;
        }
        let (mut length, mut status) = (rest.len() as u64, found.status | RX_EOP);
        if self.faults.strikes(Fault::BadLength) {
            length = BAD_LENGTH;
            self.totals.rx_damaged += 1;
        } else if self.faults.strikes(Fault::MissingEop) {
            status &= !RX_EOP;
            self.totals.rx_damaged += 1;
        }
        self.fill(id, format, rest, Findings { status, ..found }, length)?;
        self.receiver.last_whole_delivery = (rest.len() == bytes.len()).then_some(id);
        self.totals.rx_delivered += 1;
        self.counters.count_delivered(self.counter_set(id), bytes.len());
        self.raise_queue(id);
        Some(())
    }

    /// Fills the buffer at the head and writes its descriptor back.
    #[inline(always)]
    fn fill(
        &mut self,
        id: QueueId,
        format: Format,
        piece: &[u8],
        found: Findings,
        length: u64,
    ) -> Option<()> {
        let [buffer, _] = self.fetch(id)?;
        if self.memory.write_frame(buffer, piece).is_err() {
            self.halt(id, "a receive buffer", buffer);
            return None;
        }
        let (status, vlan) = (u64::from(found.status | RX_DD), u64::from(found.vlan) << 48);
        let written = if format.is_advanced {
            [u64::from(found.kind) | u64::from(found.hash) << 32, status | length << 32 | vlan]
        } else {
            [buffer, length | (status & 0xFF) << 32 | (status >> 24) << 40 | vlan]
        };
        let queue = &mut self.queues[id];
        let address = queue.address_of(queue.head);
        let first = self.memory.publish(address, written[0].to_le_bytes());
        if first.and(self.memory.publish(address + 8, written[1].to_le_bytes())).is_err() {
            self.halt(id, "a descriptor", address);
            return None;
        }
        queue.snapshot[queue.head as usize] = written;
        queue.head = queue.after(queue.head);
        queue.unacquired = queue.unacquired.saturating_add(1);
        Some(())
    }
}
