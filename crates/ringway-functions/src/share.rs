//! One worker's part of a function that several workers run.

use crate::host::invalid;
use ringway_core::{Config, Result, Spread, rss};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// As many as a port has queues.
const MAX_WORKERS: usize = 16;

#[derive(Clone, Copy)]
pub struct Share {
    pub worker: usize,
    pub workers: usize,
}

impl Share {
    pub const WHOLE: Self = Self { worker: 0, workers: 1 };

    /// What `make` builds for each of `workers`, in their order.
    pub fn each<F>(workers: usize, make: impl FnMut(Self) -> Result<F>) -> Result<Vec<F>> {
        if !(1..=MAX_WORKERS).contains(&workers) {
            let cause = format!("a function cannot have {workers} workers");
            return Err(invalid(cause, format!("choose from 1 to {MAX_WORKERS}")));
        }
        (0..workers).map(|worker| Self { worker, workers }).map(make).collect()
    }

    /// This worker's part of a table of `entries`. The parts add up to exactly that.
    pub fn of(self, entries: usize) -> Result<usize> {
        let Self { worker, workers } = self;
        if (1..workers).contains(&entries) {
            let cause = format!("{workers} workers cannot divide a table of {entries}");
            return Err(invalid(cause, format!("give it at least {workers} entries")));
        }
        Ok(entries / workers + usize::from(worker < entries % workers))
    }

    /// The worker at which ports that spread by addresses deliver the frames between two hosts.
    pub fn owner_of_pair(self, ends: [IpAddr; 2]) -> usize {
        self.queue_of(ends, Spread::Addresses)
    }

    /// The worker at which ports that spread by destination deliver the frames for a host.
    pub fn owner_of_destination(self, host: Ipv4Addr) -> usize {
        self.queue_of([Ipv4Addr::UNSPECIFIED.into(), host.into()], Spread::Destination)
    }

    fn queue_of(self, ends: [IpAddr; 2], spread: Spread) -> usize {
        let mut config = Config::default();
        (config.queues, config.spread) = (self.workers as u16, spread);
        rss::queue_of_flow(ends, None, &config).into()
    }
}

/// Locks what workers have in common. If one has panicked, all are about to stop anyway.
pub fn lock<T>(common: &Mutex<T>) -> MutexGuard<'_, T> {
    common.lock().unwrap_or_else(PoisonError::into_inner)
}
