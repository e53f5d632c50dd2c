//! Counts the frames of one direction of one trial.

use hdrhistogram::Histogram;

/// Duplicates are recognised within this many blocks of 64 numbers.
const WINDOW: usize = 1 << 14;
const HOUR_IN_NANOS: u64 = 3_600_000_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub sent: u64,
    /// Frames that arrived intact and in time, each counted once.
    pub received: u64,
    /// Of those, the ones that arrived after one with a higher number.
    pub reordered: u64,
    pub duplicated: u64,
    pub corrupted: u64,
    pub late: u64,
    pub foreign: u64,
    /// Frames that the tester's own ports dropped.
    pub missed: u64,
    /// Frames that piled up while the tester was behind, and so left faster than the rate.
    pub bunched: u64,
}

impl Counts {
    pub fn lost(&self) -> u64 {
        self.sent.saturating_sub(self.received)
    }
}

pub struct Tally {
    pub counts: Counts,
    /// In nanoseconds.
    pub latency: Histogram<u64>,
    /// Each block's number, and a bit for each of its frames.
    seen: Vec<(u64, u64)>,
    highest: u64,
}

impl Tally {
    pub fn new() -> Self {
        let latency = Histogram::new_with_max(HOUR_IN_NANOS, 3).expect("the bounds are valid");
        Self { counts: Counts::default(), latency, seen: vec![(0, 0); WINDOW], highest: 0 }
    }

    /// Counts the arrival of frame `number`, `nanos` after it was due to leave.
    #[inline]
    pub fn arrive(&mut self, number: u64, nanos: u64) {
        let (block, bit) = (number / 64, 1 << (number % 64));
        let slot = &mut self.seen[block as usize % WINDOW];
        if number >= self.counts.sent {
            self.counts.corrupted += 1;
        } else if slot.0 > block {
            self.counts.late += 1;
        } else if slot.0 == block && slot.1 & bit != 0 {
            self.counts.duplicated += 1;
        } else {
            *slot = (block, if slot.0 == block { slot.1 | bit } else { bit });
            self.counts.received += 1;
            self.counts.reordered += u64::from(number < self.highest);
            self.highest = self.highest.max(number);
            self.latency.saturating_record(nanos);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_counts_once_also_after_the_window_has_moved() {
        let (mut tally, lap) = (Tally::new(), 64 * WINDOW as u64);
        tally.counts.sent = 2 * lap;
        for number in [0, 2, 1, 2, lap + 2, lap + 1, lap + 2, 2, u64::MAX] {
            tally.arrive(number, 5);
        }
        let Counts { received, reordered, duplicated, late, corrupted, .. } = tally.counts;
        assert_eq!([received, reordered, duplicated, late, corrupted], [5, 2, 2, 1, 1]);
        assert_eq!(tally.latency.len(), 5);
    }
}
