//! What a trial showed, and whose fault a failure was.

use hdrhistogram::Histogram;

use super::tally::Counts;
use crate::units::WHOLE;

/// The percentiles of latency that are reported.
pub const PERCENTILES: [(&str, f64); 6] = [
    ("min", 0.0),
    ("p50", 50.0),
    ("p99", 99.0),
    ("p99.9", 99.9),
    ("p99.99", 99.99),
    ("max", 100.0),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// The device lost too many, whatever the tester did.
    Lost,
    /// The tester did not get every frame out in time.
    NotOffered,
    /// The tester's own ports dropped frames, which may explain the loss.
    Missed,
    /// The tester sent bursts, which may explain the loss.
    Bunched,
}

impl Verdict {
    /// Judges directions that should each have sent `planned` frames, and may lose a share.
    pub fn of(directions: &[Direction], planned: u64, loss: u64) -> Self {
        let counts = || directions.iter().map(|direction| &direction.counts);
        let excess = |counts: &Counts| {
            let allowed = u128::from(counts.sent) * u128::from(loss) / u128::from(WHOLE);
            counts.lost().saturating_sub(allowed as u64)
        };
        // A burst one way can fill a buffer that both directions share.
        let bunched: u64 = counts().map(|counts| counts.bunched).sum();
        if counts().any(|counts| excess(counts) > counts.missed + bunched) {
            Self::Lost
        } else if counts().any(|counts| counts.sent < planned) {
            Self::NotOffered
        } else if counts().all(|counts| excess(counts) == 0) {
            Self::Passed
        } else if counts().any(|counts| counts.missed > 0) {
            Self::Missed
        } else {
            Self::Bunched
        }
    }

    pub fn blames_tester(self) -> bool {
        !matches!(self, Self::Passed | Self::Lost)
    }
}

pub struct Direction {
    pub counts: Counts,
    /// Nanoseconds at each of [`PERCENTILES`], if any frame arrived.
    pub latency: Option<[u64; PERCENTILES.len()]>,
}

impl Direction {
    pub fn new(counts: Counts, latency: &Histogram<u64>) -> Self {
        let at = |(_, percentile)| latency.value_at_percentile(percentile);
        Self { counts, latency: (!latency.is_empty()).then(|| PERCENTILES.map(at)) }
    }
}

pub struct Outcome {
    pub rate: u64,
    /// How many frames each direction was to send.
    pub planned: u64,
    pub verdict: Verdict,
    pub directions: Vec<Direction>,
}

impl Outcome {
    pub fn total(&self, count: impl Fn(&Counts) -> u64) -> u64 {
        self.directions.iter().map(|direction| count(&direction.counts)).sum()
    }

    /// The share of the planned frames that were sent.
    pub fn offered(&self) -> f64 {
        self.total(|counts| counts.sent) as f64 / self.planned as f64 / self.directions.len() as f64
    }
}
