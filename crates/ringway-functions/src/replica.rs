//! State that every worker needs: an original behind a lock, of which each keeps copies.
//!
//! A worker takes the lock only when it lacks a copy or changes the original. Otherwise it reads
//! one counter in each poll, which is written only when copies have become wrong.

use crate::share::lock;
use crate::table::Table;
use ringway_core::Time;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A worker that has missed more changes than this forgets all its copies.
const REMEMBERED: usize = 4096;

/// One worker's way to the original.
pub struct Replica<T> {
    common: Arc<Common<T>>,
    heard: usize,
}

struct Common<T> {
    /// The length of the log. The lock orders everything else.
    changes: Apart<AtomicUsize>,
    original: Apart<Mutex<(T, Log)>>,
}

/// Processors fetch cache lines in pairs.
#[repr(align(128))]
struct Apart<T>(T);

/// The keys whose copies have become wrong.
pub struct Log {
    keys: Box<[u64]>,
    len: usize,
}

impl Log {
    pub fn revoke(&mut self, key: u64) {
        self.keys[self.len % REMEMBERED] = key;
        self.len += 1;
    }
}

impl<T> Replica<T> {
    pub fn new(original: T) -> Self {
        let log = Log { keys: vec![0; REMEMBERED].into(), len: 0 };
        let original = Apart(Mutex::new((original, log)));
        Self { common: Arc::new(Common { changes: Apart(0.into()), original }), heard: 0 }
    }

    pub fn with<R>(&self, action: impl FnOnce(&mut T, &mut Log) -> R) -> R {
        let (original, log) = &mut *lock(&self.common.original.0);
        let before = log.len;
        let result = action(original, log);
        if log.len != before {
            self.common.changes.0.store(log.len, Relaxed);
        }
        result
    }

    /// Removes from `copies` whatever has been revoked, and returns whether anything has.
    #[inline(always)]
    pub fn catch_up<V: Copy + Default>(&mut self, copies: &mut Table<u64, V>) -> bool {
        let is_behind = self.common.changes.0.load(Relaxed) != self.heard;
        if is_behind {
            self.forget(copies);
        }
        is_behind
    }

    #[cold]
    fn forget<V: Copy + Default>(&mut self, copies: &mut Table<u64, V>) {
        let original = lock(&self.common.original.0);
        let log = &original.1;
        let missed = std::mem::replace(&mut self.heard, log.len)..log.len;
        if missed.len() > REMEMBERED {
            drop(original);
            return copies.clear();
        }
        for change in missed {
            if let Some(mut copy) = copies.find_even_if_gone(&log.keys[change % REMEMBERED]) {
                copy.set_deadline(Time::default());
            }
        }
    }
}

impl<T> Clone for Replica<T> {
    fn clone(&self) -> Self {
        Self { common: Arc::clone(&self.common), heard: self.heard }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_forgets_what_was_revoked_and_everything_if_it_is_far_behind() {
        let (mut replica, now) = (Replica::new(()), Time::default());
        let mut copies = Table::new(3, Some(0)).unwrap();
        for key in 0..3 {
            copies.insert(key, (), Time::from_nanos(9), now);
        }
        let mut left_after = |revoked: &[u64]| {
            replica.clone().with(|(), log| revoked.iter().for_each(|&key| log.revoke(key)));
            assert_eq!(replica.catch_up(&mut copies), !revoked.is_empty());
            Vec::from_iter((0..3).filter(|key| copies.get(key, now).is_some()))
        };
        assert_eq!(left_after(&[]), [0, 1, 2]);
        assert_eq!(left_after(&[1; REMEMBERED]), [0, 2]);
        assert_eq!(left_after(&[7; REMEMBERED + 1]), []);
    }
}
