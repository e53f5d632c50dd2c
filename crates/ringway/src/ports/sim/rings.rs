//! The driver's rings, with a step of the card around each use.

use super::wired::Wired;
use crate::{Batch, Pool, Result, Time};
use ringway_core::{Receive, Stock, Tally, Transmit, Upcoming};
use std::{sync::Arc, time::Duration};

pub struct SimulatedRx {
    pub ring: Box<dyn Receive>,
    pub wired: Arc<Wired>,
    pub queue: u16,
    /// The timestamp of the replayed frames that are in the ring.
    pub waiting: Option<Time>,
}

impl SimulatedRx {
    /// Receives until the ring is empty: its end and each faulty descriptor cut a receive short.
    fn empty_ring(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        let (timestamp, mut received) = (self.waiting, 0);
        for _ in 0..2 * batch.capacity() {
            received += self.ring.receive(pool, batch)?;
            if !self.ring.has_work(pool) {
                self.waiting = None;
                break;
            }
            if batch.len() == batch.capacity() {
                break;
            }
        }
        if received > 0 {
            batch.set_timestamp(timestamp);
        }
        Ok(received)
    }
}

impl Receive for SimulatedRx {
    fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        match self.empty_ring(pool, batch)? {
            0 if !self.ring.has_work(pool) => {
                self.waiting = self.wired.fetch(self.queue, batch.capacity() - batch.len())?;
                self.empty_ring(pool, batch)
            }
            received => Ok(received),
        }
    }

    fn has_work(&mut self, pool: &mut Pool) -> bool {
        self.wired.has_news() || self.ring.has_work(pool)
    }

    fn tally(&self) -> &Arc<Tally> {
        self.ring.tally()
    }

    fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        self.wired.upcoming(self.queue, self.waiting, patience)
    }
}

pub struct SimulatedTx {
    pub ring: Box<dyn Transmit>,
    pub wired: Arc<Wired>,
    pub queue: u16,
}

impl Transmit for SimulatedTx {
    fn send(&mut self, stock: &mut Stock, batch: &mut Batch) -> Result<usize> {
        let mut sent = 0;
        let stepped = self.wired.transmit(self.queue, || {
            sent = self.ring.send(stock, batch)?;
            Ok((sent, batch.timestamp()))
        });
        stepped.map(|()| sent)
    }

    fn reclaim(&mut self, stock: &mut Stock) -> Result<usize> {
        self.wired.step()?;
        self.ring.reclaim(stock)
    }

    fn room(&self) -> usize {
        self.ring.room()
    }

    fn tally(&self) -> &Arc<Tally> {
        self.ring.tally()
    }

    fn is_held_back(&mut self) -> Result<bool> {
        self.wired.is_held_back()
    }
}
