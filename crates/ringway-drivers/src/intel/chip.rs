//! The steps in which one family of cards differs from another.

use super::{Block, Queue, ReceiveLimits, Registers, fast::Format};
use alloc::{string::String, vec::Vec};
use ringway_core::{Config, Descriptors, Drops, MacAddress, Result};

/// One port of a card that has been reset. [`Port`](super::Port) calls these, in this order.
pub trait Chip: Send + 'static {
    type Format: Format;
    /// Whether it has advanced receive descriptors and a transmit queue for each of several inputs.
    const HAS_CLOSED_RING: bool;
    /// Whether its closed ring may use legacy null descriptors and head write-back.
    const HAS_HEAD_WRITE_BACK: bool = true;

    fn registers(&self) -> &Registers;

    fn model(&self) -> &'static str;

    /// How many receive and transmit queues it has.
    fn queues(&self) -> (u16, u16);

    /// How many receive queues [`Self::configure`] can spread frames over.
    fn spread_queues(&self) -> u16 {
        1
    }

    fn factory_address(&self) -> Result<MacAddress>;

    /// Makes the settings that all queues share.
    fn configure(&mut self, config: &Config) -> Result<()>;

    fn set_address(&self, address: MacAddress) -> Result<()>;

    /// Accepts every frame, or only those for the port's address and for groups.
    ///
    /// If that is `Unsupported`, the port still opens, and [`Self::remarks`] must say so.
    fn set_promiscuous(&self, on: bool) -> Result<()>;

    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds the frames that the card has dropped since the last call.
    fn collect_drops(&mut self, drops: &mut Drops) -> Result<()>;

    /// Gives each receive queue a masked interrupt, and returns their event descriptors.
    fn enable_interrupts(&self) -> Result<Vec<i32>>;

    /// The link's megabits per second, if it is up.
    fn speed(&mut self) -> Result<Option<u32>>;

    /// Whether a queue that has stopped can start again only after [`Self::shut_down`] has reset
    /// the card and [`Self::configure`] has run again.
    fn needs_reset_for(&self, _queue: Queue) -> bool {
        false
    }

    fn block(&self, queue: Queue) -> Block<'_>;

    fn receive_limits(&self, config: &Config) -> ReceiveLimits {
        ReceiveLimits::exact(config)
    }

    /// Makes the settings of a queue whose ring has been placed.
    fn prepare_rx(&self, index: u16, config: &Config) -> Result<()>;

    /// The same. With `head`, the queue writes its head there.
    fn prepare_tx(&self, index: u16, head: Option<&Descriptors>) -> Result<()>;

    /// Returns once the queue's tail may move.
    fn enable(&mut self, queue: Queue) -> Result<()> {
        self.block(queue).enable()
    }

    /// Lets frames in, now that a receive ring has its buffers.
    fn start_receiving(&self) -> Result<()> {
        Ok(())
    }

    /// Allows one interrupt for a receive queue.
    fn arm(&self, index: u16) -> Result<()>;

    /// Tells whether the card has let go of the queue's memory.
    fn disable(&mut self, queue: Queue) -> Result<bool> {
        self.block(queue).disable()
    }

    /// Stops all DMA, by a reset if it `must_reset` or if nothing less will do.
    fn shut_down(&mut self, must_reset: bool) -> Result<()>;
}
