//! What each fault does to a card at the moment that it begins or ends.

use super::{Card, bits::*, queue::QueueId};
use crate::{Fault, registers::Reg::*};

/// Where the rings of a driver that is gone were.
const STALE_RINGS: u32 = 0x7EAD_0000;

impl Card {
    /// Makes a fault begin now. One that strikes now and then takes its first chance.
    pub fn inject(&mut self, fault: Fault) {
        self.faults.begin(fault);
        match fault {
            Fault::HeldSemaphore => self.semaphores.abandon_taken(),
            Fault::LeftRunning => self.leave_running(),
            Fault::LateLink | Fault::NoLink | Fault::LinkDrop => self.retrain_link(),
            Fault::PfReset if self.is_vf() => {
                self.faults.end(fault);
                self.reset_pf();
            }
            _ => {}
        }
    }

    /// Ends a fault. What it left behind, such as a taken semaphore, stays.
    pub fn heal(&mut self, fault: Fault) {
        self.faults.end(fault);
        self.reconsider_link();
    }

    pub(super) fn begin_configured_faults(&mut self) {
        for fault in self.config.faults.clone() {
            match fault {
                Fault::Removal | Fault::LinkDrop | Fault::PfReset => self.faults.schedule(fault),
                _ => self.inject(fault),
            }
        }
    }

    #[inline]
    pub(super) fn begin_scheduled_faults(&mut self) {
        let frames = self.totals.rx_frames + self.totals.tx_frames;
        while let Some(fault) = self.faults.take_scheduled(frames) {
            self.inject(fault);
        }
    }

    fn leave_running(&mut self) {
        self.reset_mac();
        self.pci.switch_on();
        self.registers[RXCTRL] |= RXCTRL_RXEN;
        self.registers[DMATXCTL] |= DMATXCTL_TE;
        for id in [QueueId::rx(0), QueueId::rx(1), QueueId::tx(0), QueueId::tx(1)] {
            self.registers[id.slot(RDBAL, TDBAL)] = STALE_RINGS;
            self.registers[id.slot(RDBAH, TDBAH)] = STALE_RINGS >> 16;
            self.registers[id.slot(RDLEN, TDLEN)] = 512 * 16;
            self.load_ring(id);
            let queue = &mut self.queues[id];
            (queue.head, queue.tail) =
                (self.faults.random.u32(..512), self.faults.random.u32(..512));
            queue.doorbell = queue.tail;
            // Its DMA goes nowhere, and that is not the next driver's doing.
            (queue.is_wanted, queue.is_on, queue.was_seen_on, queue.is_halted) =
                (true, true, true, true);
        }
        for counter in [GPRC, GPTC, QPRC, QPTC, GORCL, GOTCL, QBRC_L, QBTC_L, MPC] {
            self.counters.add(counter, self.faults.random.u32(1..1 << 20) as usize);
        }
        self.publish_tails();
    }
}
