//! The card's counters, which a driver reads, and the wire's totals, which a test trusts.

use super::{CRC_BYTES, Card, filter::Audience, queue::QueueId};
use crate::registers::{PerRegister, Reg, Reg::*, Slot};

/// What happened on the wire since the card was made. No reset or read clears these.
///
/// Bytes include padding and exclude the CRC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Frames taken from the source, whatever became of them.
    pub rx_frames: u64,
    /// Their bytes.
    pub rx_bytes: u64,
    /// Frames written to a ring.
    pub rx_delivered: u64,
    /// Those of them whose descriptor a fault spoiled.
    pub rx_damaged: u64,
    /// Frames for another address or VLAN.
    pub rx_filtered: u64,
    /// Frames over the size limit.
    pub rx_too_long: u64,
    /// Frames that found the on-chip buffer full.
    pub rx_missed: u64,
    /// Frames dropped at a queue that was empty or off.
    pub rx_no_descriptor: u64,
    /// Frames that came while receive or the link was off, or that a reset threw away.
    pub rx_while_off: u64,
    /// Frames given to the sink.
    pub tx_frames: u64,
    /// Their bytes.
    pub tx_bytes: u64,
    /// Frames lost because they brought their own CRC, and it was wrong.
    pub tx_bad_crc: u64,
    /// Frames that a VF sent from another address than its own, and that the card dropped.
    pub tx_spoofed: u64,
    /// Tail moves that the card saw. Stores to a mirror between two polls count as one.
    pub tail_moves: u64,
}

/// The low and high halves of the 36-bit counters. The count is kept under the low one.
const WIDE: [(Reg, Reg); 8] = [
    (GORCL, GORCH),
    (GOTCL, GOTCH),
    (TORL, TORH),
    (QBRC_L, QBRC_H),
    (QBTC_L, QBTC_H),
    (RXDGBCL, RXDGBCH),
    (TXDGBCL, TXDGBCH),
    (RXNFGBCL, RXNFGBCH),
];
const WIDE_MOST: u64 = (1 << 36) - 1;
const NARROW: [Reg; 18] = [
    MPC, PRC, GPRC, BPRC, MPRC, GPTC, ROC, TPR, TPT, PTC, MPTC, BPTC, QPRC, QPRDC, QPTC, RXDGPC,
    TXDGPC, RXNFGPC,
];

/// With the CRC: 64 bytes, then up to 127, 255, 511, 1,023, and the rest.
#[inline(always)]
fn size_class(length: usize) -> usize {
    let length = length + CRC_BYTES;
    if length <= 64 { 0 } else { (length.ilog2() as usize - 5).min(5) }
}

/// Under a high half is the count when its low half was read, or 0.
pub(super) struct Counters(PerRegister<u64>);

impl Counters {
    pub fn new() -> Self {
        Self(PerRegister::zeroed())
    }

    /// Reads a counter with its side effects (rules S1 and S2), or nothing if it is not one.
    pub fn read(&mut self, slot: Slot) -> Option<u32> {
        if NARROW.contains(&slot.0) {
            return Some(u32::try_from(core::mem::take(&mut self.0[slot])).unwrap_or(u32::MAX));
        }
        let &(low, high) = WIDE.iter().find(|(low, high)| slot.0 == *low || slot.0 == *high)?;
        let (low, high) = (Slot(low, slot.1), Slot(high, slot.1));
        if slot == low {
            self.0[high] = self.0[low] + 1;
            return Some(self.0[low].min(WIDE_MOST) as u32);
        }
        let count = core::mem::take(&mut self.0[high]).checked_sub(1).unwrap_or(self.0[low]);
        self.0[low] -= count;
        Some((count.min(WIDE_MOST) >> 32) as u32)
    }

    /// A count as it is, neither cleared nor capped.
    pub fn peek(&self, counter: Reg) -> u64 {
        self.0[counter]
    }

    #[inline(always)]
    pub fn add(&mut self, slot: impl Into<Slot>, amount: usize) {
        self.0[slot] += amount as u64;
    }

    #[inline(always)]
    fn count(&mut self, frames: impl Into<Slot>, bytes: impl Into<Slot>, length: usize) {
        self.add(frames, 1);
        self.add(bytes, length);
    }

    #[inline(always)]
    fn classify(&mut self, frame: &[u8], [sizes, multicast, broadcast]: [Reg; 3]) {
        self.add(Slot(sizes, size_class(frame.len())), 1);
        match Audience::of(frame) {
            Audience::One => {}
            Audience::Group => self.add(multicast, 1),
            Audience::All => self.add(broadcast, 1),
        }
    }

    #[inline(always)]
    pub fn count_arrived(&mut self, frame: &[u8]) {
        self.count(TPR, TORL, frame.len() + CRC_BYTES);
        self.count(RXNFGPC, RXNFGBCL, frame.len() + CRC_BYTES);
    }

    #[inline(always)]
    pub fn count_accepted(&mut self, frame: &[u8]) {
        self.count(GPRC, GORCL, frame.len() + CRC_BYTES);
        self.classify(frame, [PRC, MPRC, BPRC]);
    }

    #[inline(always)]
    pub fn count_delivered(&mut self, set: usize, length: usize) {
        self.count(Slot(QPRC, set), Slot(QBRC_L, set), length);
        self.count(RXDGPC, RXDGBCL, length);
    }

    #[inline(always)]
    pub fn count_fetched(&mut self, set: usize, length: usize) {
        self.count(Slot(QPTC, set), Slot(QBTC_L, set), length);
        self.count(TXDGPC, TXDGBCL, length);
    }

    #[inline(always)]
    pub fn count_sent(&mut self, frame: &[u8]) {
        self.count(GPTC, GOTCL, frame.len() + CRC_BYTES);
        self.add(TPT, 1);
        self.classify(frame, [PTC, MPTC, BPTC]);
    }

    /// Counts unicast frames of one length as arrived, accepted and delivered.
    pub fn count_received_run(&mut self, set: usize, length: usize, count: usize) {
        for frames in [TPR, RXNFGPC, GPRC, RXDGPC] {
            self.add(frames, count);
        }
        for bytes in [TORL, RXNFGBCL, GORCL] {
            self.add(bytes, count * (length + CRC_BYTES));
        }
        self.add(RXDGBCL, count * length);
        self.add(Slot(PRC, size_class(length)), count);
        self.add(Slot(QPRC, set), count);
        self.add(Slot(QBRC_L, set), count * length);
    }

    /// Counts unicast frames of one length as fetched and sent.
    pub fn count_sent_run(&mut self, set: usize, length: usize, count: usize) {
        for frames in [TXDGPC, GPTC, TPT] {
            self.add(frames, count);
        }
        self.add(GOTCL, count * (length + CRC_BYTES));
        self.add(TXDGBCL, count * length);
        self.add(Slot(PTC, size_class(length)), count);
        self.add(Slot(QPTC, set), count);
        self.add(Slot(QBTC_L, set), count * length);
    }
}

impl Card {
    /// What happened on the wire so far.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Adds to the counter at `offset` (its low half), to save a test from sending 2^32 frames.
    ///
    /// Says whether there is such a counter.
    pub fn add_to_counter(&mut self, offset: u32, amount: u64) -> bool {
        let is_counter =
            |slot: &Slot| NARROW.contains(&slot.0) || WIDE.iter().any(|wide| wide.0 == slot.0);
        let slot = Slot::at(offset).filter(is_counter);
        slot.inspect(|&slot| self.counters.0[slot] += amount.min(WIDE_MOST)).is_some()
    }

    /// Which of the 16 sets of queue counters a queue is mapped to.
    #[inline(always)]
    pub(super) fn counter_set(&self, id: QueueId) -> usize {
        let map = Slot(if id.is_rx() { RQSMR } else { TQSM }, id.index() / 4);
        (self.registers[map] >> (id.index() % 4 * 8) & 0xF) as usize
    }
}
