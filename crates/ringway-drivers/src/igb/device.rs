//! The order of start-up and teardown, and the settings of the port and its queues.

use super::{
    ids::{Family, Part},
    interrupts, link, reset, rss,
};
use crate::intel::gigabit::{DropCounters, mac};
use crate::intel::{Advanced, Block, Chip, DCTL, Port, Queue, ReceiveLimits, Registers};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use ringway_core::{
    Config, Descriptors, Device, Drops, MacAddress, Platform, Result, receive_buffer_size,
};

pub(super) const CTRL_EXT: u32 = 0x0018;
const CTRL_EXT_ALWAYS_SNOOP: u32 = 1 << 16;
const CTRL_EXT_STRICT_ORDER: u32 = 1 << 17;
const CTRL_EXT_DRV_LOAD: u32 = 1 << 28;
const RLPML: u32 = 0x5004;
const RLPML_LONGEST: u32 = 9728;
const RFCTL: u32 = 0x5008;
const RFCTL_SKIP_IPV6_EXTENSIONS: u32 = 1 << 16;
/// The I210's RXPBSIZE and TXPBSIZE with their defaults, which no reset restores.
const I210_BUFFERS: [(u32, u32); 2] = [(0x2404, 0x0000_00A2), (0x3404, 0x0400_0014)];

const SRRCTL: u32 = 0x0C;
const SRRCTL_ADVANCED_ONE_BUFFER: u32 = 1 << 25;
const SRRCTL_DROP_WHEN_FULL: u32 = 1 << 31;
/// Fetch descriptors when fewer than 8 are on the chip and 4 are ready, and write each back.
const RXDCTL_THRESHOLDS: u32 = 8 | 4 << 8 | 1 << 16;
/// The same when one is ready. The write-back threshold is 0 (T3).
const TXDCTL_THRESHOLDS: u32 = 8 | 1 << 8;

pub(super) const fn rx_block(queue: u16) -> u32 {
    0xC000 + 0x40 * queue as u32
}

pub(super) const fn tx_block(queue: u16) -> u32 {
    0xE000 + 0x40 * queue as u32
}

pub(super) struct Igb {
    card: Registers,
    part: &'static Part,
    counters: DropCounters,
    /// How many queues frames are spread over.
    spread_over: u16,
}

impl Igb {
    /// The start of the start-up order, which [`Port::open`] continues.
    pub fn open(
        platform: Arc<dyn Platform>,
        part: &'static Part,
        config: &Config,
    ) -> Result<Box<dyn Device>> {
        let card = Registers::wake(platform)?;
        reset::reset(&card, part)?;
        link::start(&card, part)?;
        Port::open(
            Self { card, part, counters: DropCounters::default(), spread_over: config.queues },
            config,
        )
    }
}

impl Chip for Igb {
    type Format = Advanced;
    const HAS_CLOSED_RING: bool = true;

    fn registers(&self) -> &Registers {
        &self.card
    }

    fn model(&self) -> &'static str {
        self.part.name
    }

    fn queues(&self) -> (u16, u16) {
        (self.part.rx_queues(), self.part.queues)
    }

    fn spread_queues(&self) -> u16 {
        self.part.rx_queues()
    }

    fn factory_address(&self) -> Result<MacAddress> {
        mac::OWN_ADDRESS.factory_address(&self.card)
    }

    fn configure(&mut self, config: &Config) -> Result<()> {
        let card = &self.card;
        // A done bit must not overtake its frame, nor the descriptors before it (R16).
        card.set(CTRL_EXT, CTRL_EXT_DRV_LOAD | CTRL_EXT_ALWAYS_SNOOP | CTRL_EXT_STRICT_ORDER)?;
        // An erratum: malformed extension headers can hang the receiver.
        card.set(RFCTL, RFCTL_SKIP_IPV6_EXTENSIONS)?;
        if self.part.family == Family::I210 {
            I210_BUFFERS.iter().try_for_each(|&(register, sizes)| card.write(register, sizes))?;
        }
        // QEMU does not count the frames that it drops for this limit, so the ring applies the MTU.
        card.write(RLPML, RLPML_LONGEST)?;
        rss::configure(card, config)?;
        // Nothing moves yet, since each queue has its own switch.
        mac::configure(card, mac::RCTL_LONG_FRAMES | mac::RCTL_ENABLE)?;
        card.set(mac::TCTL, mac::TCTL_ENABLE)
    }

    fn set_address(&self, address: MacAddress) -> Result<()> {
        mac::OWN_ADDRESS.set(&self.card, address)
    }

    fn set_promiscuous(&self, on: bool) -> Result<()> {
        mac::set_promiscuous(&self.card, on)
    }

    fn collect_drops(&mut self, drops: &mut Drops) -> Result<()> {
        rss::collect_drops(&self.card, self.part, self.spread_over, drops)?;
        self.counters.collect(&self.card, drops)
    }

    fn enable_interrupts(&self) -> Result<Vec<i32>> {
        interrupts::enable(&self.card, self.part)
    }

    fn speed(&mut self) -> Result<Option<u32>> {
        mac::speed(&self.card)
    }

    fn block(&self, queue: Queue) -> Block<'_> {
        let start = match queue {
            Queue::Rx(index) => rx_block(index),
            Queue::Tx(index) => tx_block(index),
        };
        Block { card: &self.card, queue, start }
    }

    fn receive_limits(&self, config: &Config) -> ReceiveLimits {
        ReceiveLimits { passes_long_frames: true, ..ReceiveLimits::exact(config) }
    }

    fn prepare_rx(&self, index: u16, config: &Config) -> Result<()> {
        // One full ring must not block the others (R11). A lone ring is better off without that:
        // its drops then end up in MPC, which counts further than RQDPC.
        let when_full = if config.queues > 1 { SRRCTL_DROP_WHEN_FULL } else { 0 };
        let queue = self.block(Queue::Rx(index));
        let kibibytes = (receive_buffer_size(config) / 1024) as u32;
        queue.write(SRRCTL, SRRCTL_ADVANCED_ONE_BUFFER | when_full | kibibytes)?;
        queue.write(DCTL, RXDCTL_THRESHOLDS)
    }

    fn prepare_tx(&self, index: u16, head: Option<&Descriptors>) -> Result<()> {
        let queue = self.block(Queue::Tx(index));
        queue.report_to(head)?;
        queue.write(DCTL, TXDCTL_THRESHOLDS)
    }

    fn arm(&self, index: u16) -> Result<()> {
        interrupts::arm(&self.card, index)
    }

    fn shut_down(&mut self, must_reset: bool) -> Result<()> {
        if must_reset || !reset::stop_dma(&self.card)? {
            reset::reset(&self.card, self.part)?;
        }
        self.card.clear(CTRL_EXT, CTRL_EXT_DRV_LOAD)
    }
}
