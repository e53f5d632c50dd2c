//! Power-on and reset, and the rules about what comes before and after (I2 to I8).

use super::{Card, bits::*, interrupts, queue, receive, statistics, transmit};
use crate::{
    Fault, Part, Rule,
    delay::Delay,
    registers::{PerRegister, Reg, Reg::*, Slot},
};
use core::time::Duration;
use ringway_core::Time;

const CTRL_MASTER_DISABLE: u32 = 1 << 2;
const CTRL_LINK_RESET: u32 = 1 << 3;
const CTRL_RESET: u32 = 1 << 26;
const STATUS_LINK_UP: u32 = 1 << 7;
const STATUS_MASTER: u32 = 1 << 19;
const RDRXCTL_DMAIDONE: u32 = 1 << 3;
const GCR_EXT_BUFFER_CLEAR: u32 = 1 << 30;
const MILLISECOND: Duration = Duration::from_millis(1);

/// How far the driver has come since the last reset. Rules go by what it has seen, not by luck.
#[derive(Default)]
pub(super) struct Progress {
    reset_at: Option<Time>,
    reset_bits: u32,
    resetting: Delay,
    pub has_seen_auto_read: bool,
    has_seen_dma_ready: bool,
    /// A queue or receive has been enabled.
    has_started: bool,
    owes_second_reset: bool,

    pub is_master_disabled: bool,
    master_stopping: Delay,
    has_seen_master_clear: bool,
    has_seen_master_stuck: bool,
    pub has_read_pending: bool,
    clearing_buffers_since: Option<Time>,
    has_cleared_buffers: bool,

    /// The link really was down when the driver last read LINKS.
    pub has_seen_link_down: bool,
    pub has_masked_interrupts: bool,
    pub receive_path_emptying: Delay,
    pub has_seen_receive_path_empty: bool,
}

impl Card {
    pub(super) fn power_on(&mut self) {
        self.load_link_defaults();
        self.release_i2c_lines();
        self.reset_mac();
        self.power_on_link();
    }

    pub(super) fn reset_mac(&mut self) {
        self.reset_mac_without_mirror();
        self.publish_tails();
    }

    pub(super) fn reset_mac_without_mirror(&mut self) {
        let old = core::mem::replace(&mut self.registers, PerRegister::after_reset());
        for kept in [ESDP, I2CCTL, I2CCTL_X550, AUTOC, AUTOC2] {
            self.registers[kept] = old[kept];
        }
        for slot in [MTA, PFUTA, PFVLVF, PFVLVFB, MPSAR, FTQF].into_iter().flat_map(Reg::slots) {
            self.registers[slot] = self.faults.random.u32(..);
        }
        let [a, b, c, d, e, f] = self.config.mac.octets();
        self.registers[RAL] = u32::from_le_bytes([a, b, c, d]);
        self.registers[RAH] = u32::from_le_bytes([e, f, 0, 0]) | RAH_AV;
        self.registers[RXPBSIZE] = self.receive_buffer_bytes();
        self.registers[TXPBSIZE] = 160 << 10;

        self.totals.rx_while_off += self.receiver.buffered_frames();
        self.counters = statistics::Counters::new();
        self.progress = Progress::default();
        self.queues = queue::Queues::new(&self.config);
        self.receiver = receive::Receiver::default();
        self.transmitter = transmit::Transmitter::new();
        self.interrupts = interrupts::Interrupts::new();
        if self.is_vf() {
            self.power_on_vf();
        }
    }

    pub(super) fn receive_buffer_bytes(&self) -> u32 {
        if self.config.part.is_82599() { 512 << 10 } else { 384 << 10 }
    }

    /// How long a reset takes, and how long a driver must wait that does not poll for its end.
    fn reset_times(&self) -> (Duration, Duration) {
        match self.config.part {
            Part::X540 | Part::X550 => (100 * MILLISECOND, 100 * MILLISECOND),
            _ => (10 * MILLISECOND, 50 * MILLISECOND),
        }
    }

    fn since_reset(&self) -> Duration {
        self.progress.reset_at.map_or(Duration::MAX, |reset_at| self.now.since(reset_at))
    }

    pub(super) fn is_initialised(&self) -> bool {
        self.since_reset() >= self.reset_times().0
    }

    pub(super) fn read_reset_state(&mut self, register: Reg) -> u32 {
        let stored = self.registers[register];
        match register {
            CTRL if self.progress.resetting.poll(self.now) => stored,
            CTRL => stored | self.progress.reset_bits,
            STATUS => {
                let link = if self.link.is_up { STATUS_LINK_UP } else { 0 };
                link | if self.poll_master() { STATUS_MASTER } else { 0 }
            }
            _ if self.is_initialised() => {
                self.progress.has_seen_dma_ready = true;
                stored | RDRXCTL_DMAIDONE
            }
            _ => stored & !RDRXCTL_DMAIDONE,
        }
    }

    /// Whether the card still shows itself as a bus master.
    fn poll_master(&mut self) -> bool {
        let progress = &mut self.progress;
        if !progress.is_master_disabled {
            return true;
        }
        progress.has_seen_master_stuck = self.faults.has(Fault::StuckMaster);
        progress.has_seen_master_clear =
            !progress.has_seen_master_stuck && progress.master_stopping.poll(self.now);
        !progress.has_seen_master_clear
    }

    pub(super) fn has_stopped_mastering(&self) -> bool {
        !self.pci.is_bus_master() || self.progress.has_seen_master_clear
    }

    pub(super) fn write_ctrl(&mut self, value: u32) {
        let reset_bits = value & (CTRL_RESET | CTRL_LINK_RESET);
        if reset_bits != 0 {
            return self.reset_by_driver(reset_bits);
        }
        self.registers[CTRL] = value;
        let is_disabled = value & CTRL_MASTER_DISABLE != 0;
        if is_disabled != self.progress.is_master_disabled {
            self.progress.is_master_disabled = is_disabled;
            self.progress.master_stopping = Delay::start(self.now, MILLISECOND);
            self.progress.has_seen_master_clear = false;
            self.progress.has_seen_master_stuck = false;
        }
    }

    fn reset_by_driver(&mut self, reset_bits: u32) {
        self.check_ready_for_reset();
        if !self.config.part.is_82599() && !self.semaphores.holds_phy() {
            self.log.warn(Rule::L1, CTRL, "reset the card without holding the PHY's semaphore");
        }
        let is_link_reset = reset_bits & CTRL_LINK_RESET != 0;
        if is_link_reset && self.link.is_up && !self.progress.has_seen_link_down {
            self.log.report(Rule::I7, CTRL, "reset the link while it was up");
        }
        let owes_second_reset =
            self.progress.has_seen_master_stuck && !self.progress.owes_second_reset;
        self.reset_mac();
        self.progress = Progress {
            reset_at: Some(self.now),
            reset_bits,
            resetting: Delay::start(self.now, MILLISECOND),
            owes_second_reset,
            ..Progress::default()
        };
        if is_link_reset {
            self.load_link_defaults();
            self.retrain_link();
        }
    }

    fn check_ready_for_reset(&mut self) {
        let progress = &self.progress;
        let is_repeat = progress.reset_at.is_some() && !progress.has_started;
        if self.registers.has(RXCTRL, RXCTRL_RXEN) {
            self.log.report(Rule::I2, CTRL, "reset the card with RXCTRL.RXEN set");
        } else if progress.owes_second_reset {
            if self.since_reset() <= Duration::from_micros(1) {
                self.log.report(Rule::I3, CTRL, "reset twice within 1 us");
            }
        } else if progress.has_seen_master_stuck {
            if !(progress.has_read_pending && progress.has_cleared_buffers) {
                let did = "reset a card whose master bit was stuck without flushing it first";
                self.log.report(Rule::I3, CTRL, did);
            }
        } else if !progress.has_seen_master_clear && !is_repeat {
            self.log.report(Rule::I2, CTRL, "reset the card without seeing the master bit clear");
        }
    }

    pub(super) fn write_gcr_ext(&mut self, value: u32) {
        self.registers[GCR_EXT] = value;
        let progress = &mut self.progress;
        if value & GCR_EXT_BUFFER_CLEAR == 0 {
            let held = progress.clearing_buffers_since.take().map(|since| self.now.since(since));
            progress.has_cleared_buffers |= held >= Some(Duration::from_micros(20));
        } else if self.registers.has(HLREG0, HLREG0_LPBK)
            && !self.registers.has(RXCTRL, RXCTRL_RXEN)
        {
            progress.clearing_buffers_since.get_or_insert(self.now);
        }
    }

    /// Notes that the driver enabled a queue or receive, through `slot`.
    pub(super) fn note_start(&mut self, slot: Slot) {
        self.progress.has_started = true;
        if core::mem::take(&mut self.progress.owes_second_reset) {
            self.log.report(Rule::I3, slot, "reset only once after the master bit was stuck");
        }
    }

    pub(super) fn check_quiet_after_reset(&mut self, slot: Slot) {
        if self.config.part.is_82599() && self.since_reset() < MILLISECOND {
            self.log.report(Rule::I4, CTRL, format_args!("accessed {slot} within 1 ms of a reset"));
        }
    }

    pub(super) fn check_reset_is_over(&mut self, written: Slot) {
        let has_polled = self.progress.has_seen_auto_read && self.progress.has_seen_dma_ready;
        let is_harmless = matches!(written.0, CTRL | EIMC | EIMC_EX | SWSM | SW_FW_SYNC);
        let waited = self.since_reset();
        if !has_polled && !is_harmless && waited < self.reset_times().1 {
            let did =
                format_args!("wrote {written} {waited:?} after a reset, not having seen it end");
            self.log.report(Rule::I5, CTRL, did);
        }
    }
}
