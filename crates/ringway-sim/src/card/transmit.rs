//! From a transmit ring to the wire.

use super::{
    CRC_BYTES, Card, SHORTEST_FRAME,
    bits::*,
    offload::{Context, asks_for_offload, asks_for_segments, context_index},
    queue::{QUEUES, QueueId},
    write_back::{ON_CHIP_DESCRIPTORS, Reports, WriteBack},
};
use crate::{Rule, Sink, memory::Descriptor, registers::Reg::*};
use std::collections::VecDeque;

const SHORTEST_PACKET: usize = 17;
pub(super) const LONGEST_PACKET: usize = 15_872;
/// The most that PAYLEN and the headers of a packet for segmentation can add up to.
const LONGEST_GATHER: usize = (1 << 18) + 1024;
const HLREG0_TXPADEN: u32 = 1 << 10;

#[derive(Default)]
pub(super) struct TxQueue {
    /// The packet that is being gathered is the first `gathered` bytes of this.
    pub buffer: Vec<u8>,
    gathered: usize,
    pieces: u32,
    first_command: u64,
    pub contexts: [Option<Context>; 2],
    pub reports: Reports,
}

pub(super) struct Transmitter {
    pub queues: Box<[TxQueue; QUEUES]>,
    /// The queue that goes first in the next step, so that a slow wire starves none.
    turn: usize,
    /// Frames that offloads made, and that the wire has not taken yet.
    pub backlog: VecDeque<Vec<u8>>,
}

impl Transmitter {
    pub fn new() -> Self {
        Self {
            queues: Box::new(core::array::from_fn(|_| TxQueue::default())),
            turn: 0,
            backlog: VecDeque::new(),
        }
    }
}

impl Card {
    #[inline]
    pub(super) fn transmit(&mut self, sink: &mut dyn Sink) -> bool {
        let may_have_work = |&id: &QueueId| {
            let (queue, state) = (&self.queues[id], &self.transmitter.queues[id.index()]);
            !id.is_rx() && (queue.head != queue.tail || state.reports.flush_at.is_some())
        };
        (self.queues.used.iter().any(may_have_work) || !self.transmitter.backlog.is_empty())
            && self.transmit_in_turn(sink)
    }

    #[inline(never)]
    fn transmit_in_turn(&mut self, sink: &mut dyn Sink) -> bool {
        let mut is_busy = !self.transmitter.backlog.is_empty() && self.send_backlog(sink);
        let (count, first) = (self.queues.used.len(), self.transmitter.turn);
        for position in (first..count).chain(0..first) {
            let id = self.queues.used[position];
            let queue = &self.queues[id];
            if id.is_rx() || !queue.is_running() {
                continue;
            }
            let is_due = self.transmitter.queues[id.index()]
                .reports
                .flush_at
                .is_some_and(|at| at <= self.now);
            if (queue.head != queue.tail || is_due) && self.serve(id, is_due, sink) {
                self.transmitter.turn = position + 1;
                is_busy = true;
            }
        }
        is_busy
    }

    fn serve(&mut self, id: QueueId, is_flush_due: bool, sink: &mut dyn Sink) -> bool {
        if !self.can_dma() {
            return false;
        }
        if is_flush_due {
            self.flush_held(id);
        }
        let is_looped = self.registers.has(HLREG0, HLREG0_LPBK);
        let owned = self.queues[id].owned();
        if owned == 0
            || !self.registers.has(DMATXCTL, DMATXCTL_TE)
            || !(self.link.is_up || is_looped)
        {
            return is_flush_due;
        }
        if self.faults.pauses_transmit(self.queues[id].size()) {
            return true;
        }
        let (write_back, allowed) = (self.write_back_of(id), self.faults.allowance(owned));
        let (mut done, mut is_head_owed) = (0, false);
        sink.turn_to(id.index());
        while done < allowed
            && self.transmitter.backlog.is_empty()
            && (is_looped || sink.is_ready())
        {
            let Some(descriptor) = self.fetch(id) else { break };
            self.consume(id, descriptor, write_back, sink);
            if self.queues[id].is_halted {
                break;
            }
            is_head_owed |= self.finish(id, descriptor[1], write_back);
            done += 1;
            done += self.transmit_run(id, descriptor[1], write_back, allowed - done, sink);
        }
        if let Some(address) = write_back.head_address.filter(|_| is_head_owed) {
            self.write_head(id, address);
        }
        done > 0 || allowed == 0 || is_flush_due
    }

    /// Adds a descriptor's bytes to its packet, and sends the packet if it ends here.
    #[inline(always)]
    fn consume(
        &mut self,
        id: QueueId,
        [buffer, command]: Descriptor,
        write_back: WriteBack,
        sink: &mut dyn Sink,
    ) {
        if is_context(command) {
            let context = Some(Context::new([buffer, command]));
            self.transmitter.queues[id.index()].contexts[context_index(command)] = context;
            return;
        }
        if command & TX_DEXT == 0 && self.registers.has(PFVTCTL, PFVTCTL_VT_ENA) {
            self.log.report(Rule::N5, id.tail(), "sent a legacy descriptor with virtualisation on");
        }
        let state = &mut self.transmitter.queues[id.index()];
        let (length, is_last) = (command as u16 as usize, command & TX_EOP != 0);
        if length == 0 && (state.pieces > 0 || !is_last) {
            self.log.report(Rule::N1, id.tail(), "put a descriptor of length zero inside a packet");
        }
        if length > 0 {
            if state.pieces == 0 {
                state.first_command = command;
            }
            state.pieces = state.pieces.saturating_add(1);
            let start = state.gathered;
            state.gathered = (start + length).min(LONGEST_GATHER);
            if state.buffer.len() < state.gathered {
                state.buffer.resize(state.gathered.max(SHORTEST_FRAME), 0);
            }
            if self.memory.read_frame(buffer, &mut state.buffer[start..state.gathered]).is_err() {
                return self.halt(id, "a transmit buffer", buffer);
            }
        }
        if is_last && state.pieces > 0 {
            let mut packet = core::mem::take(&mut state.buffer);
            let (length, pieces) =
                (core::mem::take(&mut state.gathered), core::mem::take(&mut state.pieces));
            let command = state.first_command;
            let is_spread = pieces > 1 && pieces + write_back.threshold > ON_CHIP_DESCRIPTORS;
            if is_spread && !asks_for_segments(command) {
                self.log.report(
                    Rule::T6,
                    id.tail(),
                    format_args!("spread a packet over {} descriptors", { pieces }),
                );
            }
            if self.is_vf() {
                self.check_vf_context(id, command);
            }
            self.send_packet(id, &mut packet, length, command, sink);
            self.transmitter.queues[id.index()].buffer = packet;
        }
    }

    /// Sends the first `length` bytes of `packet`, which has room for the shortest frame.
    #[inline(always)]
    fn send_packet(
        &mut self,
        id: QueueId,
        packet: &mut [u8],
        mut length: usize,
        command: u64,
        sink: &mut dyn Sink,
    ) {
        if asks_for_segments(command) {
            self.offload(id, &packet[..length], command);
            self.send_backlog(sink);
            return;
        }
        if !(SHORTEST_PACKET..=LONGEST_PACKET).contains(&length) {
            return self.log.report(
                Rule::T7,
                id.tail(),
                format_args!("sent a packet of {} bytes", { length }),
            );
        }
        if command & TX_DEXT != 0 && command >> 46 != length as u64 {
            let did =
                format_args!("gave PAYLEN {} for a packet of {} bytes", command >> 46, { length });
            self.log.report(Rule::T7, id.tail(), did);
        }
        if command & TX_IFCS == 0 {
            if length < SHORTEST_FRAME && self.registers.has(HLREG0, HLREG0_TXPADEN) {
                self.log.report(
                    Rule::T8,
                    id.tail(),
                    format_args!("sent {} bytes without IFCS", { length }),
                );
            }
            // The packet brings its own CRC, and the far end discards it if that is wrong.
            length -= CRC_BYTES;
            if crc32fast::hash(&packet[..length]).to_le_bytes() != packet[length..][..CRC_BYTES] {
                self.totals.tx_bad_crc += 1;
                return;
            }
        }
        if asks_for_offload(command) {
            self.offload(id, &packet[..length], command);
            self.send_backlog(sink);
            return;
        }
        self.counters.count_fetched(self.counter_set(id), length);
        if length < SHORTEST_FRAME {
            packet[length..SHORTEST_FRAME].fill(0);
        }
        self.put(&packet[..length.max(SHORTEST_FRAME)], sink);
    }

    #[cold]
    fn send_backlog(&mut self, sink: &mut dyn Sink) -> bool {
        let before = self.transmitter.backlog.len();
        while self.registers.has(HLREG0, HLREG0_LPBK) || self.link.is_up && sink.is_ready() {
            let Some(frame) = self.transmitter.backlog.pop_front() else { break };
            self.put(&frame, sink);
        }
        self.transmitter.backlog.len() < before
    }

    #[inline(always)]
    fn put(&mut self, frame: &[u8], sink: &mut dyn Sink) {
        if self.is_spoofed(frame) {
            self.totals.tx_spoofed += 1;
            return;
        }
        self.counters.count_sent(frame);
        if self.registers.has(HLREG0, HLREG0_LPBK) {
            return self.loop_back(frame);
        }
        self.totals.tx_frames += 1;
        self.totals.tx_bytes += frame.len() as u64;
        sink.put(frame);
    }
}
