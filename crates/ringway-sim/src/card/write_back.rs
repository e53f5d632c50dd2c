//! How a transmit queue tells the driver what it has finished: by DD or by head write-back.

use super::{Card, bits::*, queue::QueueId, transmit::TxQueue};
use crate::{
    Fault, Rule,
    registers::{Reg::*, Slot},
};
use ringway_core::Time;

pub(super) const ON_CHIP_DESCRIPTORS: u32 = 40;
const TDWBAL_ENABLE: u32 = 1;
const DCA_TXCTRL_RELAXED_WRITE_BACK: u32 = 1 << 11;
const TX_DD: u32 = 1;

/// What the driver chose.
#[derive(Clone, Copy)]
pub(super) struct WriteBack {
    pub threshold: u32,
    pub head_address: Option<u64>,
}

/// What a queue has finished and not reported.
#[derive(Default)]
pub(super) struct Reports {
    pub since_report: u32,
    pub has_unreported_packet: bool,
    /// Finished descriptors that wait for WTHRESH, and when the timer flushes them.
    held: u32,
    pub flush_at: Option<Time>,
}

impl Card {
    pub(super) fn write_back_of(&self, id: QueueId) -> WriteBack {
        let [control, low, high] =
            [TXDCTL, TDWBAL, TDWBAH].map(|at| self.registers[Slot(at, id.index())]);
        let address = u64::from(high) << 32 | u64::from(low & !3);
        WriteBack {
            threshold: control >> 16 & 0x7F,
            head_address: (low & TDWBAL_ENABLE != 0).then_some(address),
        }
    }

    pub(super) fn start_transmit_queue(&mut self, id: QueueId) {
        self.transmitter.queues[id.index()] = TxQueue::default();
        let control = Slot(TXDCTL, id.index());
        let sum = (self.registers[control] & 0x7F) + self.write_back_of(id).threshold;
        if sum > if self.config.part.has_x550_mac() { 64 } else { ON_CHIP_DESCRIPTORS } {
            self.log.report(Rule::T5, control, format_args!("set thresholds that add up to {sum}"));
        }
    }

    pub(super) fn check_write_back_settings(&mut self, id: QueueId) {
        let WriteBack { threshold, head_address: Some(address) } = self.write_back_of(id) else {
            return;
        };
        if self.is_vf() {
            return self.refuse_head_write_back(id);
        }
        let slot = |register| Slot(register, id.index());
        if threshold > 0 {
            let did = format_args!("used head write-back with WTHRESH {threshold}");
            self.log.report(Rule::T3, slot(TXDCTL), did);
        }
        if !address.is_multiple_of(16) {
            self.log.report(Rule::N3, slot(TDWBAL), format_args!("gave the address {address:#x}"));
        }
        if self.registers.has(slot(DCA_TXCTRL), DCA_TXCTRL_RELAXED_WRITE_BACK) {
            self.log.report(
                Rule::R16,
                slot(DCA_TXCTRL),
                "used head write-back with relaxed ordering",
            );
        }
    }

    pub(super) fn next_write_back(&self) -> Option<Time> {
        let running =
            self.queues.used.iter().filter(|&&id| !id.is_rx() && self.queues[id].is_running());
        let flushes = running.filter_map(|id| self.transmitter.queues[id.index()].reports.flush_at);
        flushes.min().filter(|_| self.can_dma())
    }

    /// Moves the head past a descriptor and reports it (rule T4). Says whether a head is owed.
    #[inline(always)]
    pub(super) fn finish(&mut self, id: QueueId, command: u64, write_back: WriteBack) -> bool {
        let is_data = !is_context(command);
        let is_reported = is_data && command & TX_RS != 0;
        self.check_reporting(id, is_reported, is_data && command & TX_EOP != 0, write_back);
        let queue = &mut self.queues[id];
        let index = queue.head;
        queue.head = queue.after(index);
        if write_back.head_address.is_some() {
            return is_reported;
        }
        if write_back.threshold > 0 {
            self.hold(id, write_back.threshold);
        } else if is_reported {
            self.mark_done(id, index);
        }
        false
    }

    #[inline(always)]
    fn check_reporting(
        &mut self,
        id: QueueId,
        is_reported: bool,
        is_last: bool,
        write_back: WriteBack,
    ) {
        let state = &mut self.transmitter.queues[id.index()].reports;
        if !is_reported {
            state.has_unreported_packet |= is_last;
            state.since_report += 1;
            if state.since_report == ON_CHIP_DESCRIPTORS {
                state.since_report = 0;
                let did = "queued 40 descriptors in a row without RS";
                match write_back {
                    WriteBack { threshold: 1.., .. } => {}
                    WriteBack { head_address: None, .. } => {
                        self.log.report(Rule::T1, id.tail(), did)
                    }
                    _ => self.log.warn(Rule::T1, id.tail(), did),
                }
            }
            return;
        }
        state.since_report = 0;
        let is_sparse = core::mem::take(&mut state.has_unreported_packet);
        if !is_last {
            self.log.report(Rule::T2, id.tail(), "set RS on a descriptor without EOP");
        }
        if write_back.threshold > 0 {
            let control = Slot(TXDCTL, id.index());
            if is_sparse {
                self.log.report(
                    Rule::T3,
                    control,
                    "set RS on some packets only, with WTHRESH above 0",
                );
            } else {
                self.log.warn(Rule::T3, control, "set RS with WTHRESH above 0");
            }
        }
    }

    fn hold(&mut self, id: QueueId, threshold: u32) {
        let timer = self.queue_timer(id);
        let state = &mut self.transmitter.queues[id.index()].reports;
        state.held += 1;
        state.flush_at = state.flush_at.or(timer.map(|timer| self.now + timer));
        if state.held >= threshold.min(self.queues[id].size()) {
            self.flush_held(id);
        }
    }

    pub(super) fn flush_held(&mut self, id: QueueId) {
        let state = &mut self.transmitter.queues[id.index()].reports;
        state.flush_at = None;
        let (head, size) = (self.queues[id].head, self.queues[id].size());
        for back in (1..=core::mem::take(&mut state.held).min(size)).rev() {
            self.mark_done(id, (head + size - back) % size);
        }
    }

    #[inline]
    fn mark_done(&mut self, id: QueueId, index: u32) {
        let queue = &self.queues[id];
        let [_, command] = queue.snapshot[index as usize];
        let status = match command & TX_DEXT {
            0 => (command >> 32) as u32 | TX_DD,
            _ if command as u16 == 0 && !is_context(command) => return, // Rule N2
            _ => TX_DD,
        };
        let address = queue.address_of(index);
        match self.memory.publish(address + 12, status.to_le_bytes()) {
            Ok(()) => self.raise_queue(id),
            Err(_) => self.halt(id, "a descriptor", address),
        }
    }

    pub(super) fn write_head(&mut self, id: QueueId, address: u64) {
        let queue = &self.queues[id];
        let lie = if self.faults.strikes(Fault::BadHead) { queue.size() + 7 } else { 0 };
        if !address.is_multiple_of(16) {
            return; // Rule N3
        }
        let head = queue.head + lie;
        match self.memory.publish(address, head.to_le_bytes()) {
            Ok(()) => self.raise_queue(id),
            Err(_) => self.halt(id, "a head write-back address", address),
        }
    }
}
