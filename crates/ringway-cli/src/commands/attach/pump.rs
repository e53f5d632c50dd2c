//! Moves frames between the port and the TAP, and sleeps while there are none.

use std::{
    os::fd::{AsFd, BorrowedFd},
    time::{Duration, Instant},
};

use ringway::{Batch, Cause, Context, Counters, Pool, Port, Result, RxQueue, TxQueue};
use ringway_core::count_drops;
use ringway_linux::kernel::TapEnd;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::run::STOP_PATIENCE;

/// The first sleep for what raises no interrupt: room to send, and frames under `--sysfs`.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
/// A port without interrupts is looked at this often at least.
const LONGEST_POLLING_NAP: Duration = Duration::from_millis(1);

pub struct Pump {
    rx: RxQueue,
    tx: TxQueue,
    pub tap: TapEnd,
    pool: Pool,
    inbound: Batch,
    /// Frames wait here while the port is full. The TAP is not read then, so more wait in the kernel.
    outbound: Batch,
    /// Whether the TAP is worth a read.
    has_packets: bool,
    /// Whether the port's interrupt is allowed and has not fired. Arming costs register accesses.
    is_armed: bool,
    nap: Duration,
}

impl Pump {
    pub fn new(context: &Context, port: &Port, tap: TapEnd) -> Result<Self> {
        let config = port.config();
        let mut pool = context.pool(2 * (config.ring_size + TapEnd::BATCH), config)?;
        Ok(Self {
            tx: port.tx_queue(0, &mut pool)?,
            rx: port.rx_queue(0, &mut pool)?,
            tap,
            inbound: Batch::new(&pool, TapEnd::BATCH)?,
            outbound: Batch::new(&pool, TapEnd::BATCH)?,
            pool,
            has_packets: true,
            is_armed: false,
            nap: SHORTEST_NAP,
        })
    }

    /// Works until `deadline`. It returns true, and sooner, if it finds `alarm` readable.
    pub fn run(&mut self, deadline: Instant, alarm: BorrowedFd<'_>) -> Result<bool> {
        loop {
            let has_moved = self.move_in()? | self.move_out()?;
            let left = deadline - Instant::now();
            if left.is_zero() {
                return Ok(false);
            }
            if has_moved {
                self.nap = SHORTEST_NAP;
            } else if self.sleep(left, alarm)? {
                return Ok(true);
            }
        }
    }

    /// Whether frames wait for room in the port.
    pub fn is_blocked(&self) -> bool {
        !self.outbound.is_empty() || self.tap.is_holding()
    }

    /// The port's, and the interface's.
    pub fn counters(&self, port: &Port) -> [Counters; 2] {
        counters(port, &self.tap, self.outbound.len())
    }

    /// Sends what it holds if that goes soon, stops the queues and gives the last counters.
    pub fn stop(mut self, port: &Port) -> [Counters; 2] {
        let started = Instant::now();
        while self.is_blocked() && started.elapsed() < STOP_PATIENCE {
            self.has_packets = false;
            match self.move_out() {
                Ok(true) => {}
                Ok(false) => std::thread::sleep(LONGEST_POLLING_NAP),
                Err(_) => break,
            }
        }
        // Whatever does not leave is counted as unsent.
        let _ = self.tx.flush(&mut self.pool, STOP_PATIENCE.saturating_sub(started.elapsed()));
        let Self { rx, tx, mut tap, outbound, .. } = self;
        drop((rx, tx));
        tap.abandon();
        let [port, mut tap] = counters(port, &tap, outbound.len());
        count_drops(&mut tap.drops, Cause::Stopped, outbound.len() as u64);
        [port, tap]
    }

    fn move_in(&mut self) -> Result<bool> {
        if self.rx.recv(&mut self.pool, &mut self.inbound)? == 0 {
            return Ok(false);
        }
        // The kernel often answers within the write.
        (self.is_armed, self.has_packets) = (false, true);
        self.tap.send(&self.inbound)?;
        self.inbound.clear(&mut self.pool).map(|()| true)
    }

    fn move_out(&mut self) -> Result<bool> {
        if self.tap.is_holding() || (self.has_packets && self.outbound.is_empty()) {
            self.has_packets = self.tap.receive(&mut self.pool, &mut self.outbound)?;
        }
        Ok(!self.outbound.is_empty() && self.tx.send(&mut self.pool, &mut self.outbound)? > 0)
    }

    /// Returns whether `alarm` is readable.
    fn sleep(&mut self, most: Duration, alarm: BorrowedFd<'_>) -> Result<bool> {
        let is_polled = self.rx.wakeup_fd().is_none();
        if !is_polled && !self.is_armed {
            self.is_armed = self.rx.arm(&mut self.pool)?;
            if !self.is_armed {
                return Ok(false);
            }
        }
        let is_blocked = self.is_blocked();
        let timeout = match (is_polled, is_blocked) {
            (true, _) => self.nap.min(LONGEST_POLLING_NAP),
            (false, true) => self.nap,
            (false, false) => most,
        };
        self.nap = self.nap.saturating_add(self.nap / 2);

        let tap = if is_blocked { PollFlags::empty() } else { PollFlags::IN };
        let mut watched = [
            PollFd::from_borrowed_fd(alarm, PollFlags::IN),
            PollFd::from_borrowed_fd(self.tap.as_fd(), tap),
            PollFd::from_borrowed_fd(self.rx.wakeup_fd().unwrap_or(alarm), PollFlags::IN),
        ];
        // Waking early is always allowed, so a failure needs no handling.
        let _ = poll(&mut watched, Timespec::try_from(timeout.min(most)).ok().as_ref());
        let [is_alarmed, has_packets, has_fired] = watched.map(|it| !it.revents().is_empty());
        self.has_packets |= has_packets;
        self.is_armed &= !has_fired;
        Ok(is_alarmed)
    }
}

/// `waiting` frames have come from the TAP and are not yet the port's.
fn counters(port: &Port, tap: &TapEnd, waiting: usize) -> [Counters; 2] {
    let (mut outer, mut inner) = (port.counters(), tap.counters().clone());
    outer.forwarded = inner.tx_packets - tap.refused().total();
    for (cause, frames) in tap.refused().iter() {
        count_drops(&mut outer.drops, cause, frames);
    }
    inner.forwarded = inner.rx_packets - waiting as u64;
    [outer, inner]
}
