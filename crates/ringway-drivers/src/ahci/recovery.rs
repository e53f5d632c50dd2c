//! Faults (6.2.2), and which requests they fail.
//!
//! A fault ends every running command. Each then runs again alone, so only a request that fails
//! by itself is failed, whatever the disk's log claims.

use super::disk::{Disk, tags};
use super::registers::{PX_TFD, TFD_BAD_CRC};
use super::{Failure, Request};
use alloc::format;
use ringway_core::{ErrorKind, Result, error};

/// How many faults of the link a request outlives.
const MAX_SETBACKS: u8 = 3;
/// After this many time-outs with no success between, all that has stalled is failed at once.
const MAX_SILENCES: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The disk reported an error.
    Disk,
    /// The link or the controller did.
    Transport { has_lost_link: bool },
    /// A command passed its deadline.
    Late,
}

/// What earlier requests and faults mean for later ones.
pub(super) struct History {
    has_unflushed_writes: bool,
    may_have_lost_writes: bool,
    silences: u8,
    pub faults: u64,
}

impl History {
    pub fn new() -> Self {
        // An earlier driver may have left writes in the cache.
        Self { has_unflushed_writes: true, may_have_lost_writes: false, silences: 0, faults: 0 }
    }

    /// Returns the failure of a request that the disk has done, if it has one all the same.
    pub fn note_success(&mut self, request: Request) -> Option<Failure> {
        self.silences = 0;
        match request {
            Request::Read { .. } => {}
            Request::Write { .. } => self.has_unflushed_writes = true,
            Request::Flush => {
                self.has_unflushed_writes = false;
                return core::mem::take(&mut self.may_have_lost_writes)
                    .then_some(Failure::CacheLost);
            }
        }
        None
    }
}

impl Disk<'_> {
    pub(super) fn recover(&mut self, fault: Fault) -> Result<()> {
        self.history.faults += 1;
        let task_file = self.controller.registers.read(self.controller.at(PX_TFD))?;
        // First, since a buffer may go back to its owner only once the disk has let go of it.
        let needs_reset = fault != Fault::Disk || !self.controller.resume(self.is_queueing)?;
        let reconnected = if needs_reset { self.reconnect() } else { Ok(()) };
        if reconnected.is_err() || fault == (Fault::Transport { has_lost_link: true }) {
            self.history.may_have_lost_writes |= self.history.has_unflushed_writes;
        }
        reconnected?;
        for tag in tags(core::mem::take(&mut self.running)) {
            let mut job = self.job(tag);
            let failure = match fault {
                _ if self.is_queueing => None,
                // Never tried again: a second flush would skip the bad sector, and succeed.
                Fault::Disk if task_file & TFD_BAD_CRC == 0 || job.request == Request::Flush => {
                    Some(Failure::Refused((task_file >> 8) as u8))
                }
                Fault::Late => (job.setbacks > 0).then_some(Failure::TimedOut),
                _ => (job.setbacks >= MAX_SETBACKS).then_some(Failure::Transport),
            };
            if failure.is_some() {
                self.finish(tag, failure);
                continue;
            }
            (job.setbacks, job.deadline) = (job.setbacks + 1, None);
            self.jobs[usize::from(tag)] = Some(job);
            self.waiting.push_front(tag);
        }
        if fault == Fault::Late {
            self.count_silence();
        }
        Ok(())
    }

    /// Whether the disk may have lost power with writes in its cache, so that the next flush fails.
    pub fn is_cache_suspect(&self) -> bool {
        self.history.may_have_lost_writes
    }

    /// Takes over that suspicion from an earlier driver.
    pub fn suspect_cache(&mut self) {
        self.history.may_have_lost_writes = true;
    }

    fn count_silence(&mut self) {
        self.history.silences += 1;
        if self.history.silences < MAX_SILENCES {
            return;
        }
        // A bad patch must not fail requests for other places, so those get one more turn.
        let spares_untried = self.history.silences == MAX_SILENCES;
        for tag in core::mem::take(&mut self.waiting) {
            if spares_untried && self.job(tag).setbacks == 0 {
                self.waiting.push_back(tag);
            } else {
                self.finish(tag, Some(Failure::TimedOut));
            }
        }
        if self.waiting.is_empty() {
            self.history.silences = 0;
        }
    }

    fn reconnect(&self) -> Result<()> {
        let found = self.controller.connect()?;
        if self.identity.is_same_disk(&found) {
            return Ok(());
        }
        let cause = format!("{found} has taken the place of {}", self.identity);
        Err(error(ErrorKind::DeviceGone, cause, "put the first disk back"))
    }
}
