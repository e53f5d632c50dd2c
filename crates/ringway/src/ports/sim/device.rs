//! The driver's control path, joined to the card's wires.

use super::closed::{SimulatedClosedRx, SimulatedClosedTx};
use super::rings::{SimulatedRx, SimulatedTx};
use super::wired::Wired;
use crate::{Cause, Drops, Link, MacAddress, Pool, Result};
use ringway_core::{ClosedRx, ClosedTx, Device, Receive, Transmit, Window, count_drops};
use ringway_sim::Recording;
use std::{sync::Arc, time::Duration};

pub struct Simulated {
    driver: Box<dyn Device>,
    wired: Arc<Wired>,
    /// How many queues frames arrive on.
    queues: u16,
}

impl Simulated {
    pub fn new(driver: Box<dyn Device>, wired: Arc<Wired>, queues: u16) -> Result<Self> {
        wired.check()?;
        Ok(Self { driver, wired, queues })
    }

    /// Empties the output file now that `queue` runs, or stops the queue again.
    fn start_recording(&mut self, queue: u16) -> Result<()> {
        let started = self.wired.with_recording(Recording::start);
        started.or_else(|failure| self.driver.stop_tx(queue).and(Err(failure)))
    }
}

impl Device for Simulated {
    fn model(&self) -> &'static str {
        self.driver.model()
    }

    fn mac(&self) -> MacAddress {
        self.driver.mac()
    }

    fn set_mac(&mut self, mac: MacAddress) -> Result<()> {
        self.driver.set_mac(mac)
    }

    fn set_promiscuous(&mut self, promiscuous: bool) -> Result<()> {
        self.driver.set_promiscuous(promiscuous)
    }

    fn link(&mut self) -> Result<Link> {
        // On a quiet port this is the only regular call, and the output file needs tending.
        self.wired.step()?;
        self.driver.link()
    }

    fn wait_for_link(&mut self, timeout: Duration) -> Result<Link> {
        self.driver.wait_for_link(timeout)
    }

    fn drops(&mut self) -> Result<Drops> {
        let mut drops = self.driver.drops()?;
        if let Some(replay) = self.wired.wires().input.replay() {
            count_drops(&mut drops, Cause::Truncated, replay.truncated());
        }
        // A VF cannot see what its card drops, but a replay must account for every frame.
        if let Some((_, totals)) = self.wired.vf() {
            count_drops(&mut drops, Cause::NotForUs, totals.rx_filtered);
            count_drops(&mut drops, Cause::TooLong, totals.rx_too_long);
            count_drops(&mut drops, Cause::Missed, totals.rx_missed + totals.rx_no_descriptor);
        }
        Ok(drops)
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = self.driver.remarks();
        // The driver cannot ask whether its PF checks sources, and warns in any case.
        let checks_source = self.wired.vf().is_some_and(|(vf, _)| vf.checks_source);
        remarks.retain(|remark| checks_source || !remark.contains("spoofchk"));
        remarks
    }

    fn follows_spread(&self) -> bool {
        self.driver.follows_spread()
    }

    fn start_rx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Receive>> {
        let ring = self.driver.start_rx(queue, pool)?;
        if queue >= self.queues {
            return Ok(ring); // No frame arrives on it, so it must not ask for any.
        }
        Ok(Box::new(SimulatedRx { ring, wired: Arc::clone(&self.wired), queue, waiting: None }))
    }

    fn start_tx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Transmit>> {
        let ring = self.driver.start_tx(queue, pool)?;
        self.start_recording(queue)?;
        Ok(Box::new(SimulatedTx { ring, wired: Arc::clone(&self.wired), queue }))
    }

    fn start_closed_rx(&mut self, queue: u16, window: &Window) -> Result<Box<dyn ClosedRx>> {
        let ring = self.driver.start_closed_rx(queue, window)?;
        if queue >= self.queues {
            return Ok(ring);
        }
        Ok(Box::new(SimulatedClosedRx {
            ring,
            wired: Arc::clone(&self.wired),
            queue,
            waiting: None,
        }))
    }

    fn start_closed_tx(&mut self, queue: u16, window: &Window) -> Result<Box<dyn ClosedTx>> {
        let ring = self.driver.start_closed_tx(queue, window)?;
        self.start_recording(queue)?;
        Ok(Box::new(SimulatedClosedTx { ring, wired: Arc::clone(&self.wired), queue }))
    }

    fn stop_rx(&mut self, queue: u16) -> Result<()> {
        self.driver.stop_rx(queue)
    }

    fn stop_tx(&mut self, queue: u16) -> Result<()> {
        let stepped = self.wired.step();
        self.driver.stop_tx(queue)?;
        self.wired.with_recording(|recording| {
            recording.forget_stamps(queue);
            Ok(())
        })?;
        stepped
    }

    fn interrupt(&self, queue: u16) -> Option<i32> {
        self.driver.interrupt(queue)
    }

    fn arm_interrupt(&mut self, queue: u16) -> Result<()> {
        self.driver.arm_interrupt(queue)
    }

    fn replay_progress(&self) -> Option<(u64, u64)> {
        let progress = self.wired.wires().input.replay()?.progress();
        Some((progress.consumed(), progress.total()?))
    }

    fn close(&mut self) -> Result<()> {
        let closed = self.driver.close().and_then(|()| self.wired.check());
        closed.and(self.wired.with_recording(Recording::finish))
    }
}
