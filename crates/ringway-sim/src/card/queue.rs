//! A queue's registers and its ENABLE bit, for both directions.

use super::{Card, bits::*, vf};
use crate::{
    CardConfig, Fault, Rule,
    delay::Delay,
    memory::Descriptor,
    registers::{Reg, Reg::*, Slot},
};
use core::{
    ops::{Index, IndexMut},
    time::Duration,
};
use ringway_core::Time;

pub(super) const QUEUES: usize = 128;
pub(super) const DESCRIPTOR_BYTES: u64 = 16;
const MOST_DESCRIPTORS: u32 = 8192;
const QUEUE_FLUSH: u32 = 1 << 26;
const DCA_RXCTRL_RESERVED: u32 = 1 << 12;
/// How long receive DMA may go on after ENABLE has read 0.
const DMA_AFTERGLOW: Duration = Duration::from_micros(100);

/// A receive queue below 128, and a transmit queue from there on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QueueId(u8);

impl QueueId {
    pub fn rx(index: usize) -> Self {
        Self((index % QUEUES) as u8)
    }

    pub fn tx(index: usize) -> Self {
        Self((index % QUEUES + QUEUES) as u8)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    /// The queue whose state a register shows or changes.
    pub fn of(Slot(register, index): Slot) -> Option<Self> {
        match register {
            RDBAL | RDBAH | RDLEN | RDH | RDT | RXDCTL | SRRCTL => Some(Self::rx(index)),
            TDBAL | TDBAH | TDLEN | TDH | TDT | TXDCTL => Some(Self::tx(index)),
            _ => None,
        }
    }

    pub fn is_rx(self) -> bool {
        usize::from(self.0) < QUEUES
    }

    pub fn index(self) -> usize {
        usize::from(self.0) % QUEUES
    }

    /// This queue's register, of the two that do the same job for each direction.
    pub fn slot(self, rx: Reg, tx: Reg) -> Slot {
        Slot(if self.is_rx() { rx } else { tx }, self.index())
    }

    pub fn tail(self) -> Slot {
        self.slot(RDT, TDT)
    }
}

#[derive(Default)]
pub(super) struct Queue {
    pub base: u64,
    pub head: u32,
    pub tail: u32,
    /// What was last written to the tail register, even if it was refused.
    pub doorbell: u32,
    pub doorbell_offset: u32,
    /// Each descriptor as it was handed over, or as it was written back. As long as the ring.
    pub snapshot: Vec<Descriptor>,
    /// The ENABLE bit as written, as the card has it, and as the driver last read it.
    pub is_wanted: bool,
    pub is_on: bool,
    pub was_seen_on: bool,
    switching: Delay,
    seen_off_at: Option<Time>,
    /// DMA failed, and the queue stands still until it is enabled anew.
    pub is_halted: bool,
    pub has_had_descriptors: bool,
    pub was_head_read: bool,
    /// Write-backs since the driver's last read barrier.
    pub unacquired: u32,
}

impl Queue {
    #[inline]
    pub fn size(&self) -> u32 {
        self.snapshot.len() as u32
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.is_on && !self.is_halted
    }

    /// How far forward `to` is from `from`.
    #[inline]
    pub fn distance(&self, from: u32, to: u32) -> u32 {
        // The head of a queue that is off may have been set to anything.
        if to >= from { to - from } else { (to + self.size()).saturating_sub(from) }
    }

    /// How many descriptors the card has.
    #[inline]
    pub fn owned(&self) -> u32 {
        self.distance(self.head, self.tail)
    }

    #[inline]
    pub fn after(&self, index: u32) -> u32 {
        if index + 1 == self.size() { 0 } else { index + 1 }
    }

    #[inline]
    pub fn before(&self, index: u32) -> u32 {
        index.checked_sub(1).unwrap_or(self.size() - 1)
    }

    #[inline]
    pub fn address_of(&self, index: u32) -> u64 {
        self.base.wrapping_add(u64::from(index) * DESCRIPTOR_BYTES)
    }

    /// Whether the driver has to assume that the card uses the ring.
    fn is_live(&self) -> bool {
        self.is_wanted || self.is_on || self.was_seen_on
    }
}

pub(super) struct Queues {
    all: Box<[Queue; 2 * QUEUES]>,
    /// Those that have been enabled since the last reset, in order.
    pub used: Vec<QueueId>,
}

impl Queues {
    pub fn new(config: &CardConfig) -> Self {
        let offset = |id: QueueId| config.vf.map_or(id.tail().offset(), |_| vf::tail_offset(id));
        let queue = |id| Queue { doorbell_offset: offset(QueueId(id as u8)), ..Queue::default() };
        Self { all: Box::new(core::array::from_fn(queue)), used: Vec::new() }
    }
}

impl Index<QueueId> for Queues {
    type Output = Queue;

    #[inline(always)]
    fn index(&self, id: QueueId) -> &Queue {
        &self.all[usize::from(id.0)]
    }
}

impl IndexMut<QueueId> for Queues {
    #[inline(always)]
    fn index_mut(&mut self, id: QueueId) -> &mut Queue {
        &mut self.all[usize::from(id.0)]
    }
}

impl Card {
    pub(super) fn read_queue_register(&mut self, id: QueueId, slot: Slot) -> u32 {
        let queue = &mut self.queues[id];
        match slot.0 {
            RDH | TDH if self.faults.has(Fault::BadHead) => 0xFFF0,
            RDH | TDH => {
                queue.was_head_read = true;
                queue.head
            }
            RDT | TDT => queue.doorbell,
            RXDCTL | TXDCTL => {
                if queue.switching.poll(self.now) && !self.faults.has(Fault::StuckEnable) {
                    queue.is_on = queue.is_wanted;
                }
                if queue.was_seen_on && !queue.is_on {
                    queue.seen_off_at = Some(self.now);
                }
                queue.was_seen_on = queue.is_on;
                self.registers[slot] | if queue.is_on { QUEUE_ENABLE } else { 0 }
            }
            _ => self.registers[slot],
        }
    }

    /// Lets ENABLE follow what was written, if the time for that has passed.
    #[inline]
    pub(super) fn settle_enable(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        if queue.is_on != queue.is_wanted && !self.faults.has(Fault::StuckEnable) {
            queue.is_on ^= queue.switching.is_over(self.now);
        }
    }

    pub(super) fn write_queue_register(&mut self, id: QueueId, slot: Slot, value: u32) {
        match slot.0 {
            RDT | TDT => self.write_tail(id, value),
            RXDCTL | TXDCTL => {
                self.registers[slot] = value & !(QUEUE_ENABLE | QUEUE_FLUSH);
                self.switch_queue(id, value & QUEUE_ENABLE != 0);
            }
            SRRCTL => {
                self.registers[slot] = value;
                if self.queues[id].is_wanted {
                    self.check_receive_settings(id);
                }
            }
            RDH if self.queues[id].is_live() && value == self.queues[id].head => {
                self.log.warn(Rule::R3, slot, "wrote it while the queue was enabled");
            }
            _ if self.queues[id].is_live() => {
                self.log.report(Rule::R3, slot, "wrote it before seeing the queue disabled");
            }
            RDH | TDH => self.queues[id].head = value & 0xFFFF,
            RDBAL | TDBAL => {
                if !value.is_multiple_of(128) {
                    self.log.report(Rule::R1, slot, format_args!("put the ring at {value:#x}"));
                }
                self.registers[slot] = value & !127;
            }
            _ => self.registers[slot] = value,
        }
    }

    fn switch_queue(&mut self, id: QueueId, is_wanted: bool) {
        let control = id.slot(RXDCTL, TXDCTL);
        let queue = &mut self.queues[id];
        if is_wanted == queue.is_wanted {
            return;
        }
        queue.is_wanted = is_wanted;
        queue.switching = Delay::start(self.now, Duration::from_millis(1));
        if !is_wanted {
            if !id.is_rx() && queue.is_running() && queue.head != queue.tail {
                let did =
                    format_args!("disabled the queue with {} descriptors unsent", queue.owned());
                self.log.report(Rule::R9, control, did);
            }
            return;
        }
        self.note_start(control);
        if self.is_vf() {
            self.check_vf_queue_start(control);
        }
        self.load_ring(id);
        if id.is_rx() {
            self.check_receive_settings(id);
            let dca = Slot(DCA_RXCTRL, id.index());
            if self.config.part.is_82599() && self.registers.has(dca, DCA_RXCTRL_RESERVED) {
                self.log.report(Rule::I11, dca, "enabled the queue with bit 12 set");
            }
        } else {
            if !self.registers.has(DMATXCTL, DMATXCTL_TE) && !self.is_vf() {
                self.log.report(
                    Rule::I14,
                    control,
                    "enabled the queue while DMATXCTL.TE was clear",
                );
            }
            self.start_transmit_queue(id);
        }
    }

    /// Takes over the ring that the registers describe.
    pub(super) fn load_ring(&mut self, id: QueueId) {
        let length = id.slot(RDLEN, TDLEN);
        let bytes = self.registers[length];
        let size = bytes / DESCRIPTOR_BYTES as u32;
        let is_valid = bytes.is_multiple_of(128) && (1..=MOST_DESCRIPTORS).contains(&size);
        if !is_valid {
            self.log.report(Rule::R2, length, format_args!("enabled a ring of {bytes} bytes"));
        }
        let [low, high] =
            [id.slot(RDBAL, TDBAL), id.slot(RDBAH, TDBAH)].map(|at| self.registers[at]);
        let queue = &mut self.queues[id];
        queue.base = u64::from(high) << 32 | u64::from(low);
        queue.snapshot = vec![[0; 2]; size.clamp(1, MOST_DESCRIPTORS) as usize];
        queue.is_halted = !is_valid;
        (queue.has_had_descriptors, queue.was_head_read, queue.unacquired) = (false, false, 0);
        if is_valid && (queue.head != queue.doorbell || queue.head >= size) {
            let (head, tail) = (queue.head, queue.doorbell);
            let did =
                format_args!("enabled the queue with its head at {head} and its tail at {tail}");
            self.log.report(if head < size { Rule::R4 } else { Rule::R5 }, id.tail(), did);
        }
        queue.head %= queue.size();
        queue.tail = queue.head;
        if let Err(position) = self.queues.used.binary_search_by_key(&id.0, |used| used.0) {
            self.queues.used.insert(position, id);
        }
    }

    /// Stops a queue whose DMA reached memory that is not mapped for it.
    #[cold]
    pub(super) fn halt(&mut self, id: QueueId, what: &str, address: u64) {
        self.queues[id].is_halted = true;
        let did =
            format_args!("gave the card {what} at {address:#x}, which is not mapped for that");
        self.log.report(Rule::D1, id.tail(), did);
    }

    pub(crate) fn check_unmap(&mut self, address: u64, len: u64, now: Time) {
        if self.faults.has(Fault::Removal) {
            return;
        }
        self.catch_up(now);
        if self.has_stopped_mastering() {
            return;
        }
        for &id in self.queues.used.iter().take_while(|id| id.is_rx()) {
            let queue = &self.queues[id];
            let ring_bytes = u64::from(queue.size()) * DESCRIPTOR_BYTES;
            let ring_end = queue.base.saturating_add(ring_bytes);
            let overlaps = queue.base.max(address) < ring_end.min(address.saturating_add(len));
            let is_fading = queue.seen_off_at.is_some_and(|at| self.now < at + DMA_AFTERGLOW);
            let is_in_use = queue.has_had_descriptors && (queue.is_live() || is_fading);
            if overlaps && is_in_use && !queue.is_halted {
                let did = "unmapped the ring while the card could still write to it";
                self.log.report(Rule::R8, Slot(RXDCTL, id.index()), did);
            }
        }
    }

    /// Forgets the driver's memory and its mirror and stops bus mastering, as a kernel does when a
    /// process dies. No rule is checked, and the next driver finds the card as it was left.
    pub fn detach(&mut self) {
        self.memory = crate::memory::Memory::new();
        self.pci.stop_mastering();
        self.semaphores.orphan();
        QueueId::all().for_each(|id| self.queues[id].is_halted = true);
    }
}
