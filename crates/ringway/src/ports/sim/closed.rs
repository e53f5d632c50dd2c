//! The driver's closed rings, with a step of the card around each use.

use super::wired::Wired;
use crate::{Result, Time};
use ringway_core::{ClosedRx, ClosedTx, Extent, Tally, Upcoming, Window};
use std::{sync::Arc, time::Duration};

pub struct SimulatedClosedRx {
    pub ring: Box<dyn ClosedRx>,
    pub wired: Arc<Wired>,
    pub queue: u16,
    /// The timestamp of the replayed frames that are in the ring.
    pub waiting: Option<Time>,
}

impl ClosedRx for SimulatedClosedRx {
    fn harvest(&mut self, window: &mut Window) -> Result<()> {
        if !self.ring.is_done(window.first()) {
            self.waiting = self.wired.fetch(self.queue, window.room())?;
        }
        self.ring.harvest(window)?;
        window.timestamp = self.waiting;
        let behind = (window.first() + window.count()) % window.buffers().len();
        self.waiting.take_if(|_| !self.ring.is_done(behind));
        Ok(())
    }

    fn is_done(&mut self, slot: usize) -> bool {
        self.wired.has_news() || self.ring.is_done(slot)
    }

    fn move_tail(&mut self, tail: usize) -> Result<()> {
        self.ring.move_tail(tail)
    }

    fn tally(&self) -> &Arc<Tally> {
        self.ring.tally()
    }

    fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        self.wired.upcoming(self.queue, self.waiting, patience)
    }
}

pub struct SimulatedClosedTx {
    pub ring: Box<dyn ClosedTx>,
    pub wired: Arc<Wired>,
    pub queue: u16,
}

impl ClosedTx for SimulatedClosedTx {
    fn send(&mut self, window: &Window, chosen: Option<&[Extent]>) -> Result<usize> {
        let mut slots = 0;
        let stepped = self.wired.transmit(self.queue, || {
            slots = self.ring.send(window, chosen)?;
            let lengths = chosen.unwrap_or(window.slots().1).iter().take(slots);
            Ok((lengths.filter(|extent| extent.frame_len() > 0).count(), window.timestamp))
        });
        stepped.map(|()| slots)
    }

    fn head(&mut self) -> Result<usize> {
        self.wired.step()?;
        self.ring.head()
    }

    fn tally(&self) -> &Arc<Tally> {
        self.ring.tally()
    }

    fn is_held_back(&mut self) -> Result<bool> {
        self.wired.is_held_back()
    }
}
