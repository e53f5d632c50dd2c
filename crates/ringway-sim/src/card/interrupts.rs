//! Interrupt causes, masks and moderation. A transport takes the vectors that fired.

use super::{Card, MSIX_VECTORS, queue::QueueId};
use crate::{
    Rule,
    registers::{Reg::*, Slot},
};
use core::time::Duration;
use ringway_core::Time;

/// A set of causes: the 64 for queues, and above them bits 16 to 30 of EICR.
type Causes = u128;
const OTHER_CAUSES: Causes = 0x7FFF << 80;
const RX_MISS: Causes = 1 << (64 + 17);
const LINK_CHANGE: Causes = 1 << (64 + 20);
/// Queue causes from 16 up have no bit in EIAC, and always clear themselves.
const ALWAYS_AUTO_CLEARED: Causes = 0xFFFF_FFFF_FFFF_0000;
const GPIE_MSIX: u32 = 1 << 4;
const GPIE_KEEP_OTHER_ON_READ: u32 = 1 << 5;
const GPIE_AUTO_MASK: u32 = 1 << 30;
const IVAR_VALID: u32 = 1 << 7;
const EITR_UNIT: Duration = Duration::from_nanos(2048);

pub(super) struct Interrupts {
    raised: Causes,
    enabled: Causes,
    auto_masked: Causes,
    /// Causes that were raised or enabled since they last fired.
    fresh: Causes,
    quiet_until: [Time; MSIX_VECTORS as usize],
}

impl Interrupts {
    pub fn new() -> Self {
        let quiet_until = [Time::default(); MSIX_VECTORS as usize];
        Self { raised: 0, enabled: 0, auto_masked: 0, fresh: 0, quiet_until }
    }

    #[inline]
    fn pending(&self) -> Causes {
        self.raised & self.enabled & self.fresh
    }

    #[inline]
    fn raise(&mut self, causes: Causes) {
        self.raised |= causes;
        self.fresh |= causes;
    }
}

/// The causes that the bits of a register stand for.
fn causes_in(Slot(register, index): Slot, value: u32) -> Causes {
    let value = Causes::from(value);
    match register {
        EICS_EX | EIMS_EX | EIMC_EX | EIAM_EX => value << (32 * index),
        _ => value & 0xFFFF | value << 64 & OTHER_CAUSES,
    }
}

fn bits_of(Slot(register, index): Slot, causes: Causes) -> u32 {
    match register {
        EICS_EX | EIMS_EX | EIMC_EX | EIAM_EX => (causes >> (32 * index)) as u32,
        _ => (causes & 0xFFFF | causes >> 64) as u32,
    }
}

/// The vector in one byte of an IVAR register.
#[inline]
fn allocation(entry: u32) -> Option<usize> {
    (entry & IVAR_VALID != 0).then_some(entry as usize & 0x3F)
}

impl Card {
    /// The MSI-X vectors that fired since the last call, one bit each.
    #[inline]
    pub fn take_interrupts(&mut self) -> u64 {
        core::mem::take(&mut self.fired_vectors)
    }

    pub(super) fn read_interrupt_register(&mut self, slot: Slot) -> u32 {
        let state = &mut self.interrupts;
        let causes = match slot.0 {
            EIMS | EIMS_EX | EIMC | EIMC_EX => state.enabled,
            EIAM | EIAM_EX => state.auto_masked,
            _ => state.raised,
        };
        if slot.0 == EICR {
            let keeps_other = self.registers.has(GPIE, GPIE_KEEP_OTHER_ON_READ);
            state.raised &= !causes_in(slot, if keeps_other { 0xFFFF } else { u32::MAX });
        }
        bits_of(slot, causes)
    }

    pub(super) fn write_interrupt_register(&mut self, slot: Slot, value: u32) {
        let (state, causes) = (&mut self.interrupts, causes_in(slot, value));
        match slot.0 {
            EICR => state.raised &= !causes,
            EICS | EICS_EX => state.raise(causes),
            EIMS | EIMS_EX => {
                state.enabled |= causes;
                state.fresh |= causes;
            }
            EIMC | EIMC_EX => state.enabled &= !causes,
            _ => state.auto_masked = state.auto_masked & !causes_in(slot, u32::MAX) | causes,
        }
        if slot.0 == EIMC {
            self.progress.has_masked_interrupts = true;
            if value >> 31 != 0 {
                self.log.report(Rule::I6, EIMC, "set its reserved bit 31");
            }
        }
    }

    #[inline]
    fn cause_of(&self, id: QueueId) -> Option<usize> {
        let byte = id.index() % 2 * 2 + usize::from(!id.is_rx());
        allocation(self.registers[Slot(IVAR, id.index() / 2)] >> (8 * byte))
    }

    #[inline]
    pub(super) fn raise_queue(&mut self, id: QueueId) {
        if let Some(cause) = self.cause_of(id) {
            self.interrupts.raise(1 << cause);
        }
    }

    pub(super) fn raise_vector(&mut self, vector: usize) {
        self.interrupts.raise(1 << vector);
    }

    pub(super) fn raise_missed(&mut self) {
        self.interrupts.raise(RX_MISS);
    }

    pub(super) fn raise_link_change(&mut self) {
        if self.is_vf() { self.notify_vf() } else { self.interrupts.raise(LINK_CHANGE) }
    }

    fn interval(&self, vector: usize) -> Duration {
        EITR_UNIT * (self.registers[Slot(EITR, vector)] >> 3 & 0x1FF)
    }

    /// The interval of a queue's interrupt timer, if one runs.
    pub(super) fn queue_timer(&self, id: QueueId) -> Option<Duration> {
        let vector = self.vector_of(self.cause_of(id)?)?;
        Some(self.interval(vector)).filter(|interval| !interval.is_zero())
    }

    fn vector_of(&self, cause: usize) -> Option<usize> {
        match cause {
            _ if !self.registers.has(GPIE, GPIE_MSIX) => Some(0),
            0..64 => Some(cause),
            _ => allocation(self.registers[IVAR_MISC] >> 8),
        }
    }

    /// Each cause that wants to fire, with its vector.
    fn requests(&self) -> impl Iterator<Item = (Causes, usize)> {
        let mut left = if self.can_dma() { self.interrupts.pending() } else { 0 };
        let causes = core::iter::from_fn(move || {
            let cause = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(cause)
        });
        causes.filter_map(|cause| Some((1 << cause, self.vector_of(cause)?)))
    }

    pub(super) fn next_interrupt(&self) -> Option<Time> {
        self.requests().map(|(_, vector)| self.interrupts.quiet_until[vector]).min()
    }

    #[inline]
    pub(super) fn deliver_interrupts(&mut self) {
        if self.interrupts.pending() != 0 {
            self.fire();
        }
    }

    fn fire(&mut self) {
        let (mut causes, mut vectors) = (0, 0u64);
        for (cause, vector) in self.requests() {
            if self.now >= self.interrupts.quiet_until[vector] {
                causes |= cause;
                vectors |= 1 << vector;
            }
        }
        for vector in (0..MSIX_VECTORS.into()).filter(|vector| vectors >> vector & 1 != 0) {
            self.interrupts.quiet_until[vector] = self.now + self.interval(vector);
        }
        let auto_cleared = Causes::from(self.registers[EIAC] & 0xFFFF) | ALWAYS_AUTO_CLEARED;
        let state = &mut self.interrupts;
        state.fresh &= !causes;
        state.raised &= !(causes & auto_cleared);
        if self.registers.has(GPIE, GPIE_AUTO_MASK) {
            state.enabled &= !(causes & state.auto_masked);
        }
        self.fired_vectors |= vectors;
    }
}
