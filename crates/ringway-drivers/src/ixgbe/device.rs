//! The order of start-up and teardown, and where each step is.

use super::{
    card::Card,
    counters, filter,
    ids::Part,
    interrupts,
    link::{self, Medium},
    queues,
    registers::{CTRL_EXT, CTRL_EXT_DRV_LOAD, rx_block, tx_block},
    reset, rss, setup,
};
use crate::intel::{Advanced, Block, Chip, Port, Queue, Registers};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use ringway_core::{
    Config, Descriptors, Device, Drops, MacAddress, Platform, Result, receive_buffer_size,
};

pub(super) struct Ixgbe {
    card: Card,
    medium: Medium,
}

impl Ixgbe {
    /// The start-up order of datasheet 4.6.3, which [`Port::open`] continues.
    pub fn open(
        platform: Arc<dyn Platform>,
        part: &'static Part,
        config: &Config,
    ) -> Result<Box<dyn Device>> {
        let card = Card::wake(platform, part)?;
        link::prepare_for_reset(&card)?;
        reset::reset(&card)?;
        Port::open(Self { medium: Medium::start(&card)?, card }, config)
    }
}

impl Chip for Ixgbe {
    type Format = Advanced;
    const HAS_CLOSED_RING: bool = true;

    fn registers(&self) -> &Registers {
        &self.card
    }

    fn model(&self) -> &'static str {
        self.card.part.name
    }

    fn queues(&self) -> (u16, u16) {
        (queues::RX_QUEUES, queues::TX_QUEUES)
    }

    fn spread_queues(&self) -> u16 {
        queues::RX_QUEUES
    }

    fn factory_address(&self) -> Result<MacAddress> {
        filter::OWN_ADDRESS.factory_address(&self.card)
    }

    fn configure(&mut self, config: &Config) -> Result<()> {
        setup::configure(&self.card, config.mtu as u32)?;
        rss::configure(&self.card, config)
    }

    fn set_address(&self, address: MacAddress) -> Result<()> {
        filter::OWN_ADDRESS.set(&self.card, address)
    }

    fn set_promiscuous(&self, on: bool) -> Result<()> {
        filter::set_promiscuous(&self.card, on)
    }

    fn collect_drops(&mut self, drops: &mut Drops) -> Result<()> {
        counters::collect(&self.card, drops)
    }

    fn enable_interrupts(&self) -> Result<Vec<i32>> {
        interrupts::enable(&self.card)
    }

    fn speed(&mut self) -> Result<Option<u32>> {
        self.medium.speed(&self.card)
    }

    fn block(&self, queue: Queue) -> Block<'_> {
        let start = match queue {
            Queue::Rx(index) => rx_block(index.into()),
            Queue::Tx(index) => tx_block(index.into()),
        };
        Block { card: &self.card, queue, start }
    }

    fn prepare_rx(&self, index: u16, config: &Config) -> Result<()> {
        queues::prepare_rx(self.block(Queue::Rx(index)), receive_buffer_size(config))
    }

    fn prepare_tx(&self, index: u16, head: Option<&Descriptors>) -> Result<()> {
        queues::prepare_tx(self.block(Queue::Tx(index)), head)
    }

    fn start_receiving(&self) -> Result<()> {
        filter::start_receiving(&self.card)
    }

    fn arm(&self, index: u16) -> Result<()> {
        interrupts::arm(&self.card, index)
    }

    fn shut_down(&mut self, must_reset: bool) -> Result<()> {
        if must_reset || !reset::stop_dma(&self.card)? {
            reset::reset(&self.card)?;
        }
        self.card.clear(CTRL_EXT, CTRL_EXT_DRV_LOAD) // I16
    }
}
