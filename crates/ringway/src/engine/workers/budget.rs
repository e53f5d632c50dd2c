//! A limit on the frames that all workers receive, which they draw on in rations.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most that a worker draws at once, and so how seldom it writes to the budget.
const LARGEST_RATION: u64 = 4096;

#[repr(align(128))]
pub struct Budget {
    /// Frames that no worker has drawn.
    free: AtomicU64,
    /// Frames that are not known to have been received.
    unspent: AtomicU64,
}

/// What one worker has drawn.
#[derive(Default)]
pub struct Ration {
    /// It is counted down as frames come.
    pub left: Option<u64>,
    drawn: u64,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { free: limit.into(), unspent: limit.into() }
    }

    pub fn is_spent(&self) -> bool {
        self.unspent.load(Relaxed) == 0
    }

    /// Replaces a ration that is used up. The new one is empty if nothing is free.
    #[inline]
    pub fn refill(&self, ration: &mut Ration) {
        if ration.left.unwrap_or(0) == 0 {
            self.settle(ration);
            let size = |free: u64| (free / 32).clamp(32, LARGEST_RATION).min(free);
            let draw = |free| (free > 0).then(|| free - size(free));
            let drawn = self.free.fetch_update(Relaxed, Relaxed, draw).map_or(0, size);
            *ration = Ration { left: Some(drawn), drawn };
        }
    }

    /// Gives back an idle worker's ration once others could be waiting for it.
    pub fn release(&self, ration: &mut Ration) {
        if self.free.load(Relaxed) == 0 {
            self.settle(ration);
        }
    }

    /// Reports what was spent of a ration, and gives back the rest.
    pub fn settle(&self, ration: &mut Ration) {
        let Ration { left, drawn } = std::mem::take(ration);
        if drawn > 0 {
            let left = left.unwrap_or(0);
            self.free.fetch_add(left, Relaxed);
            self.unspent.fetch_sub(drawn - left, Relaxed);
        }
    }
}
