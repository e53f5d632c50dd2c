//! Receive and transmit queues: the fast path.

use crate::port_state::Running;
use crate::{Batch, Pool, Result};
use ringway_core::{Receive, Sender, Upcoming};
use ringway_linux::Wakeup;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};
use std::{fmt, thread};

/// How long a wait sleeps between looks at something that cannot wake it.
pub(crate) const NAP: Duration = Duration::from_micros(100);

/// A running receive queue. Dropping it stops its DMA and gives its buffers back to the pool.
pub struct RxQueue {
    running: Running, // First, so that DMA stops before the ring is dropped.
    ring: Box<dyn Receive>,
    wakeup: Option<Wakeup>,
}

impl RxQueue {
    pub(crate) fn new(running: Running, ring: Box<dyn Receive>) -> Result<Self> {
        let mut queue = Self { running, ring, wakeup: None };
        queue.wakeup = queue.running.wakeup()?;
        Ok(queue)
    }

    /// Appends frames that have arrived to `batch`, and returns how many. It waits for none.
    ///
    /// `pool` and `batch` must belong to the pool that the queue was started with. A replayed file
    /// gives frames of one timestamp at a time, and an error once it reaches a cut.
    #[inline]
    pub fn recv(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        self.ring.receive(pool, batch).map_err(|error| self.running.port.blame(error))
    }

    /// Whether the queue replays a file and has delivered all of it.
    pub fn is_finished(&mut self) -> bool {
        matches!(self.upcoming(Duration::ZERO), Ok(Upcoming::Ended))
    }

    /// Sleeps until a frame may be ready, a signal arrives or `timeout` passes.
    ///
    /// A live port that was opened without [interrupts](crate::Config::interrupts) has to be
    /// polled, so then it returns at once.
    pub fn wait(&mut self, pool: &mut Pool, timeout: Duration) -> Result<()> {
        match self.upcoming(timeout)? {
            Upcoming::Live if self.arm(pool)? => Wakeup::sleep(&self.wakeup, timeout),
            Upcoming::Silent => Wakeup::sleep([], timeout),
            _ => {}
        }
        Ok(())
    }

    /// A file descriptor for an event loop, if the port was opened with interrupts. See [`Self::arm`].
    pub fn wakeup_fd(&self) -> Option<BorrowedFd<'_>> {
        self.wakeup.as_ref().map(AsFd::as_fd)
    }

    /// Asks for [`Self::wakeup_fd`] to become readable when the next frame arrives.
    ///
    /// Sleep only if this returns true. False means that there is work for [`Self::recv`] already,
    /// or that the port has no interrupts. A queue that has no buffers cannot receive, so call
    /// `recv` and this again after freeing any.
    ///
    /// Give the sleep a timeout on a `sim` port, whose card acts only when it is used. Ask
    /// [`Self::is_finished`] before it, since the end of a replay wakes nobody.
    pub fn arm(&mut self, pool: &mut Pool) -> Result<bool> {
        if let Upcoming::At(_) = self.upcoming(Duration::ZERO)? {
            return Ok(false);
        }
        Ok(self.running.arm(self.wakeup.as_ref())? && !self.ring.has_work(pool))
    }

    pub(crate) fn wakeup(&self) -> Option<&Wakeup> {
        self.wakeup.as_ref()
    }

    pub(crate) fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        self.ring.upcoming(patience).map_err(|error| self.running.port.blame(error))
    }
}

/// A running transmit queue. Dropping it stops its DMA and gives its buffers back to the pool.
pub struct TxQueue {
    running: Running, // First, so that DMA stops before the ring is dropped.
    sender: Sender,
}

/// How a transmit queue stands after giving back what has left.
pub(crate) struct Backlog {
    pub unsent: usize,
    pub room: usize,
}

impl TxQueue {
    pub(crate) fn new(running: Running, sender: Sender) -> Self {
        Self { running, sender }
    }

    /// Hands frames from the front of `batch` to the device while it has room, and returns how many.
    ///
    /// What does not fit stays in the batch, in order. Frames under 60 bytes are padded with
    /// zeros. Frames too long for the MTU are dropped, and [counted](crate::Counters::tx_too_long).
    /// `pool` must be the one that the queue was started with; frames of any other are copied.
    #[inline]
    pub fn send(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        self.sender.send(pool, batch).map_err(|error| self.running.port.blame(error))
    }

    /// Waits until every frame handed to the device has left, and fails after `timeout`.
    pub fn flush(&mut self, pool: &mut Pool, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            let is_late = start.elapsed() >= timeout;
            match self.backlog(pool)?.unsent {
                0 if !self.is_held_back(pool)? => return Ok(()),
                _ if is_late => return Err(self.stalled(timeout)),
                _ if start.elapsed() > NAP => thread::sleep(NAP),
                _ => std::hint::spin_loop(),
            }
        }
    }

    /// Whether frames wait for the slow reader of a pipe, which is no fault of the device.
    pub(crate) fn is_held_back(&mut self, pool: &mut Pool) -> Result<bool> {
        let is_held_back = self.sender.with_ring(pool, |ring, _| ring.is_held_back());
        is_held_back.map_err(|error| self.running.port.blame(error))
    }

    pub(crate) fn backlog(&mut self, pool: &mut Pool) -> Result<Backlog> {
        let backlog = self.sender.with_ring(pool, |ring, stock| {
            let unsent = ring.reclaim(stock)?;
            Ok(Backlog { unsent, room: ring.room() })
        });
        backlog.map_err(|error| self.running.port.blame(error))
    }

    pub(crate) fn stalled(&self, waited: Duration) -> crate::Error {
        self.running.stalled(waited)
    }
}

impl fmt::Debug for RxQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RxQueue({} of {})", self.running.index(), self.running.port.name)
    }
}

impl fmt::Debug for TxQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TxQueue({} of {})", self.running.index(), self.running.port.name)
    }
}
