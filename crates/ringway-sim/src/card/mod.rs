//! The card: its state, and the calls that a transport makes.

mod access;
mod bits;
mod checksum;
mod faults;
mod filter;
mod i2c;
mod inspect;
mod interrupts;
mod link;
mod nvm;
mod offload;
mod pci;
mod phy;
mod queue;
mod receive;
mod reset;
mod rss;
mod runs;
mod semaphores;
mod start;
mod statistics;
mod tail;
mod trace;
mod transmit;
mod vf;
mod view;
mod write_back;

pub(crate) use pci::MSIX_VECTORS;
pub use pci::{CONFIG_BYTES, MSIX_BAR_BYTES};
pub use statistics::Totals;
pub(crate) use trace::Tracer;
pub use view::RingView;

use crate::{
    CardConfig, Fault, Sink, Source, Violation, fault::Faults, memory::Memory,
    registers::PerRegister, violation::Log,
};
use ringway_core::Time;

/// The shortest frame on a wire, without its CRC.
const SHORTEST_FRAME: usize = 60;
const CRC_BYTES: usize = 4;

/// One port of a modelled card. It does nothing between calls.
pub struct Card {
    config: CardConfig,
    /// The latest time that a caller gave.
    now: Time,
    pub(crate) memory: Memory,
    log: Log,
    faults: Faults,
    totals: Totals,
    barriers: tail::Barriers,
    fired_vectors: u64,

    // What a reset of the MAC leaves alone.
    pci: pci::Function,
    nvm: nvm::Nvm,
    semaphores: semaphores::Semaphores,
    link: link::Link,
    i2c: i2c::Bus,
    phy: phy::Phy,

    // What it clears.
    registers: PerRegister<u32>,
    counters: statistics::Counters,
    progress: reset::Progress,
    queues: queue::Queues,
    receiver: receive::Receiver,
    transmitter: transmit::Transmitter,
    interrupts: interrupts::Interrupts,
    vf: vf::State,
}

impl Card {
    /// A card that has just been powered on, with memory space and bus mastering off.
    pub fn new(mut config: CardConfig) -> Self {
        if config.faults.contains(&crate::Fault::FalseLink) && config.part.has_cage() {
            config.module = crate::Module::None;
        }
        let mut card = Self {
            now: Time::default(),
            memory: Memory::new(),
            log: Log::default(),
            faults: Faults::new(config.seed),
            totals: Totals::default(),
            barriers: tail::Barriers::default(),
            fired_vectors: 0,
            pci: pci::Function::new(&config),
            nvm: nvm::Nvm::new(&config),
            semaphores: semaphores::Semaphores::default(),
            link: link::Link::default(),
            i2c: i2c::Bus::new(&config),
            phy: phy::Phy::new(config.part),
            registers: PerRegister::zeroed(),
            counters: statistics::Counters::new(),
            progress: reset::Progress::default(),
            queues: queue::Queues::new(&config),
            receiver: receive::Receiver::default(),
            transmitter: transmit::Transmitter::new(),
            interrupts: interrupts::Interrupts::new(),
            vf: vf::State::default(),
            config,
        };
        card.power_on();
        card.begin_configured_faults();
        card.forget_link_history();
        card
    }

    /// What it was made from.
    pub fn config(&self) -> &CardConfig {
        &self.config
    }

    /// Transmits what is queued and receives what fits.
    ///
    /// Says whether it did anything, or held work back for a fault: then step it again.
    pub fn step(&mut self, now: Time, source: &mut dyn Source, sink: &mut dyn Sink) -> bool {
        if self.faults.has(Fault::Removal) {
            return false;
        }
        self.catch_up(now);
        let is_busy = self.transmit(sink) | self.receive(source);
        if is_busy {
            self.begin_scheduled_faults();
        }
        self.deliver_interrupts();
        is_busy
    }

    /// When the card next has something to do by itself, after a step that did nothing.
    ///
    /// Until then only a register access, a doorbell or its wires can give it work.
    pub fn next_deadline(&self) -> Option<Time> {
        let timers = [self.link.comes_up_at, self.next_write_back(), self.next_interrupt()];
        timers.into_iter().flatten().min().filter(|_| !self.faults.has(Fault::Removal))
    }

    /// The rules broken since the last call, in order. Repeats are counted, not listed.
    pub fn take_violations(&mut self) -> Vec<Violation> {
        self.poll_doorbells();
        self.log.take()
    }

    /// Brings in what happened since the last call: tail stores first, so that order is kept.
    #[inline]
    fn catch_up(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.poll_doorbells();
        self.finish_link_training();
    }

    #[inline]
    fn can_dma(&self) -> bool {
        self.pci.is_bus_master() && !self.progress.is_master_disabled
    }
}
