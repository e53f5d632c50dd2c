//! An output of the pool engine.

use super::stall::{LOSSLESS_PATIENCE, Stall};
use crate::queue::Backlog;
use crate::{Batch, Pool, Result, TxQueue};
use std::time::Duration;

#[repr(align(64))] // Workers must not share a cache line.
pub struct Output {
    queue: TxQueue,
    pub max_frame: usize,
    /// Frames ever handed to the queue.
    accepted: u64,
    stall: Stall,
}

/// How an output stands.
pub struct Standing {
    pub backlog: Backlog,
    /// How long it has had frames to send and sent none.
    pub stuck_for: Duration,
}

impl Output {
    pub fn new(queue: TxQueue, max_frame: usize) -> Self {
        Self { queue, max_frame, accepted: 0, stall: Stall::default() }
    }

    #[inline(always)]
    pub fn send(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        let sent = self.queue.send(pool, batch)?;
        self.accepted += sent as u64;
        Ok(sent)
    }

    pub fn standing(&mut self, pool: &mut Pool) -> Result<Standing> {
        let backlog = self.queue.backlog(pool)?;
        Ok(Standing { stuck_for: self.stall.observe(self.accepted, backlog.unsent), backlog })
    }

    /// Whether everything has left, and reached any pipe's reader.
    pub fn is_drained(&mut self, pool: &mut Pool, standing: &Standing) -> Result<bool> {
        Ok(standing.backlog.unsent == 0 && !self.queue.is_held_back(pool)?)
    }

    /// Fails if frames that must not be lost have waited too long for a device.
    pub fn insist(&mut self, pool: &mut Pool, standing: &Standing) -> Result<()> {
        if standing.stuck_for < LOSSLESS_PATIENCE || self.queue.is_held_back(pool)? {
            return Ok(());
        }
        Err(self.queue.stalled(LOSSLESS_PATIENCE))
    }
}
