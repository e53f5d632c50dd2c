//! How long an output has been stuck.

use std::time::{Duration, Instant};

/// How long a replay or a final drain waits for an output that sends nothing. A link can take 9 s.
pub const LOSSLESS_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Stall {
    /// How many frames had left when the output was first seen stuck at that number, and when.
    since: Option<(u64, Instant)>,
}

impl Stall {
    /// How long the output has had frames to send and sent none, given its counts now.
    pub fn observe(&mut self, accepted: u64, unsent: usize) -> Duration {
        // A send whose doorbell failed has put frames in the ring that it did not count.
        let left = accepted.wrapping_sub(unsent as u64);
        self.since.take_if(|(before, _)| unsent == 0 || *before != left);
        match unsent {
            0 => Duration::ZERO,
            _ => self.since.get_or_insert_with(|| (left, Instant::now())).1.elapsed(),
        }
    }
}
