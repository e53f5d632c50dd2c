//! Holds the promised queue of any frame equal to the model's. A fuzz target includes this file too.

use ringway_core::{Config, Device, MIN_FRAME, rss::queue_of_frame};
use ringway_linux::AddressSpace;
use ringway_sim::{CardConfig, InProcess};
use std::sync::Arc;

/// A modelled card that the driver has set up for 16 queues.
pub struct Judge {
    card: Arc<InProcess>,
    config: Config,
    _device: Box<dyn Device>,
}

impl Judge {
    pub fn new() -> Self {
        let card = Arc::new(InProcess::new(CardConfig::default(), AddressSpace::new()));
        let mut config = Config::default();
        config.queues = 16;
        Self { _device: ringway_drivers::open(card.clone(), &config).unwrap(), card, config }
    }

    pub fn check(&self, bytes: &[u8]) {
        assert!(queue_of_frame(bytes, &self.config) < 16);
        let mut frame = bytes.to_vec();
        frame.resize(bytes.len().max(MIN_FRAME), 0);
        let chosen = self.card.with_card(|card| card.queue_of(bytes));
        assert_eq!(usize::from(queue_of_frame(&frame, &self.config)), chosen, "{bytes:02x?}");
    }
}
