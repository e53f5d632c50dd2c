//! A virtual function: a few of the card's queues behind registers of their own.
//!
//! The card underneath is the same. Its shared registers are out of the driver's reach, and belong
//! to a modelled PF, which sets them as the driver asks through the mailbox.

mod mailbox;
mod pf;
mod registers;
mod reset;

pub(super) use registers::{name_at, tail_offset};

use super::{Card, bits::*, offload::context_index, queue::QueueId};
use crate::{
    Rule,
    registers::{Reg::*, Slot},
};

/// How many queues the PF gives it each way.
const QUEUES: usize = 2;
const TX_CHECK_CONTEXT: u64 = 1 << 39;

/// Unused unless the card is a VF.
#[derive(Default)]
pub(super) struct State {
    mailbox: mailbox::Mailbox,
    pf: pf::Pf,
    /// By its driver, and not from outside.
    has_been_reset: bool,
    /// The PF has answered a reset message since then.
    is_introduced: bool,
}

impl Card {
    #[inline(always)]
    pub(super) fn is_vf(&self) -> bool {
        self.config.vf.is_some()
    }

    /// Whether this offset in BAR 0 is one of this function's tails.
    pub fn is_doorbell(&self, offset: u32) -> bool {
        if !self.is_vf() {
            return crate::is_doorbell(offset);
        }
        let mut queues = (0..QUEUES).flat_map(|index| [QueueId::rx(index), QueueId::tx(index)]);
        queues.any(|id| tail_offset(id) == offset)
    }

    pub(super) fn check_vf_queue_start(&mut self, control: Slot) {
        if !self.vf.is_introduced {
            self.log.report(
                Rule::V1,
                control,
                "enabled a queue before the PF had answered a reset",
            );
        }
    }

    /// Hangs a queue that is handed descriptors with head write-back on.
    pub(super) fn refuse_head_write_back(&mut self, id: QueueId) {
        self.log.report(Rule::N6, Slot(TDWBAL, id.index()), "used head write-back on a VF");
        self.queues[id].is_halted = true;
    }

    /// Checks the first descriptor of a packet.
    pub(super) fn check_vf_context(&mut self, id: QueueId, command: u64) {
        let has_context =
            self.transmitter.queues[id.index()].contexts[context_index(command)].is_some();
        let did = match (command & TX_CHECK_CONTEXT != 0, has_context) {
            _ if command & TX_DEXT == 0 => return, // That is rule N5.
            (true, true) => return,
            (true, false) => "sent a packet before any context descriptor",
            (false, _) => "sent a packet without CC",
        };
        if self.config.part.has_x550_mac() {
            self.log.report(Rule::N7, id.tail(), did);
        } else {
            self.log.warn(Rule::N7, id.tail(), did);
        }
    }

    /// Whether the card drops a frame for coming from another address than the VF's.
    #[inline(always)]
    pub(super) fn is_spoofed(&self, frame: &[u8]) -> bool {
        self.config.vf.is_some_and(|vf| vf.checks_source) && !self.is_own_address(&frame[6..])
    }
}
