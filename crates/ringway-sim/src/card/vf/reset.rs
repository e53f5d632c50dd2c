//! What a reset of the VF, or of its PF, clears and leaves.

use super::QUEUES;
use crate::{
    card::{Card, queue::QueueId, statistics::Counters},
    delay::Delay,
    registers::{Reg, Reg::*, Slot},
};
use core::time::Duration;

/// What the last driver leaves to the next, besides heads and tails (rule V4).
const KEPT: [Reg; 8] = [SRRCTL, RXDCTL, TXDCTL, TDWBAL, TDWBAH, DCA_RXCTRL, DCA_TXCTRL, PSRTYPE];
/// The PF's, so a reset of the VF leaves them.
const FILTERS: [Reg; 3] = [FCTRL, MCSTCTRL, VLNCTRL];
const RESET_TIME: Duration = Duration::from_micros(100);

impl Card {
    /// The VF's part of any reset of the card.
    pub(in crate::card) fn power_on_vf(&mut self) {
        self.vf = super::State::default();
        self.set_up_pf();
    }

    pub(super) fn reset_vf_by_driver(&mut self) {
        let filters = FILTERS.map(|filter| self.registers[filter]);
        self.reset_vf();
        FILTERS.into_iter().zip(filters).for_each(|(filter, value)| self.registers[filter] = value);
        self.vf.has_been_reset = true;
    }

    /// The PF's driver resets the whole card, and says so.
    pub(in crate::card) fn reset_pf(&mut self) {
        let was_introduced = self.vf.is_introduced;
        self.reset_vf();
        (self.vf.is_introduced, self.vf.pf.has_gone) = (was_introduced, true);
        self.notify_vf();
    }

    fn reset_vf(&mut self) {
        let slots = || KEPT.into_iter().flat_map(|kept| (0..QUEUES).map(move |at| Slot(kept, at)));
        let ids = || (0..QUEUES).flat_map(|index| [QueueId::rx(index), QueueId::tx(index)]);
        let values: Vec<_> = slots().map(|slot| self.registers[slot]).collect();
        let places: Vec<_> =
            ids().map(|id| (self.queues[id].head, self.queues[id].doorbell)).collect();
        let counters = core::mem::replace(&mut self.counters, Counters::new());
        let cast_mode = self.vf.pf.cast_mode;
        // The driver may be storing to a tail just now, so the mirror must not be written.
        self.reset_mac_without_mirror();
        (self.counters, self.vf.pf.cast_mode) = (counters, cast_mode);
        slots().zip(values).for_each(|(slot, value)| self.registers[slot] = value);
        for (id, place) in ids().zip(places) {
            (self.queues[id].head, self.queues[id].doorbell) = place;
        }
        self.vf.mailbox.resetting = Some(Delay::start(self.now, RESET_TIME));
    }
}
