//! The time that a function is told.

use crate::Time;
use std::time::Instant;

/// Runs with the wall clock for live ports, follows the timestamps of replays, and never goes back.
#[derive(Clone)]
pub struct Clock {
    /// The time at `since`.
    base: Time,
    /// `None` if there are only replays, whose output must not depend on how fast they run.
    since: Option<Instant>,
}

impl Clock {
    pub fn new(is_live: bool) -> Self {
        Self { base: Time::default(), since: is_live.then(Instant::now) }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.since.map_or(self.base, |since| self.base + since.elapsed())
    }

    /// Jumps to a capture's `timestamp` if that is ahead, and returns the time.
    pub fn reach(&mut self, timestamp: Time) -> Time {
        let now = self.now();
        if timestamp > now {
            *self = Self { base: timestamp, since: self.since.map(|_| Instant::now()) };
        }
        now.max(timestamp)
    }
}
