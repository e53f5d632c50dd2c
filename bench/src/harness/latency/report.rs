//! The rows of `bench/latency`, as JSON and as a table.

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use ringway_bench::functions::Kind;
use serde::{Serialize, Serializer};

use super::Options;
use super::lane::{BEHIND_NS, Tally};
use crate::programs::Program;

const QUANTILES: [(&str, f64); 7] = [
    ("50", 0.5),
    ("90", 0.9),
    ("99", 0.99),
    ("99.9", 0.999),
    ("99.99", 0.9999),
    ("99.999", 0.99999),
    ("max", 1.0),
];
const MOST_CCDF_POINTS: usize = 150;

/// Nanoseconds at each of [`QUANTILES`].
struct Percentiles([u64; QUANTILES.len()]);

impl Percentiles {
    fn of(times: &Histogram<u64>) -> Self {
        Self(QUANTILES.map(|(_, quantile)| times.value_at_quantile(quantile)))
    }

    fn ninetieth(&self) -> u64 {
        self.0[1]
    }

    fn columns(&self) -> String {
        self.0.iter().map(|&time| format!("{:>10.1}", time as f64 / 1e3)).collect()
    }
}

impl Serialize for Percentiles {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(QUANTILES.iter().map(|(key, _)| key).zip(self.0))
    }
}

/// docs/latency.md describes the fields.
#[derive(Serialize)]
pub struct Row {
    #[serde(skip)]
    title: String,
    name: String,
    engine: Option<Kind>,
    flows: Option<usize>,
    batch: u16,
    rate_mpps: f64,
    seconds: f64,
    offered: u64,
    lost: u64,
    lost_in_program: u64,
    lost_while_model_behind: u64,
    percentiles_ns: Percentiles,
    ccdf: Vec<(u64, f32)>,
    model_late_ns: Percentiles,
    pub model_kept_rate: bool,
}

impl Row {
    pub fn new(program: &Program, options: &Options, rate: f64, tally: &Tally) -> Result<Self> {
        let (offered, left) = (tally.lateness.len(), tally.latencies.len());
        let model_late_ns = Percentiles::of(&tally.lateness);
        let model_kept_rate = model_late_ns.ninetieth() <= BEHIND_NS;
        ensure!(
            left > 0 || model_kept_rate,
            "the model could not keep {rate} Mpps, and all {offered} timed frames were lost; \
             lower --rate, or free both cores"
        );
        ensure!(left > 0, "all {offered} timed frames were lost; lower --rate or raise --seconds");
        Ok(Self {
            title: program.title(),
            name: program.name.clone(),
            engine: program.function.map(|function| function.engine),
            flows: program.function.map(|function| function.flows),
            batch: options.batch,
            rate_mpps: rate,
            seconds: options.seconds,
            offered,
            lost: offered - left,
            lost_in_program: offered - left - tally.missed,
            lost_while_model_behind: tally.missed_while_behind,
            percentiles_ns: Percentiles::of(&tally.latencies),
            ccdf: ccdf(&tally.latencies),
            model_kept_rate,
            model_late_ns,
        })
    }

    pub fn warning(&self) -> Option<String> {
        (!self.model_kept_rate).then(|| {
            format!(
                "the model could not keep {} Mpps for {}: it offered a tenth of the frames at \
                 least {} µs late, so that row says nothing of the program; lower --rate, or free both \
                 cores",
                self.rate_mpps,
                self.title,
                self.model_late_ns.ninetieth() / 1000,
            )
        })
    }
}

/// Times with the share of frames that took longer, evenly spaced along the curve of a log-log plot.
fn ccdf(times: &Histogram<u64>) -> Vec<(u64, f32)> {
    let mut longer = times.len();
    let curve = Vec::from_iter(times.iter_recorded().map(|bucket| {
        let share = longer as f64 / times.len() as f64;
        longer -= bucket.count_at_value();
        (times.lowest_equivalent(bucket.value_iterated_to()).saturating_sub(1), share as f32)
    }));
    let (Some(&first), Some(&last)) = (curve.first(), curve.last()) else { return curve };
    // The curve never turns back, so this is also the way along it.
    let distance = |from: (u64, f32), to: (u64, f32)| {
        ((to.0 + 1) as f64 / (from.0 + 1) as f64).ln() + f64::from(from.1 / to.1).ln()
    };
    let spacing = distance(first, last) / (MOST_CCDF_POINTS - 2) as f64;
    let (mut points, mut kept) = (vec![first], first);
    for &point in &curve[1..] {
        if point == last || distance(kept, point) >= spacing {
            points.push(point);
            kept = point;
        }
    }
    points
}

pub fn table(rows: &[Row]) -> String {
    const MODEL: &str = "  the model was late by";
    let width = rows.iter().map(|row| row.title.len()).fold(MODEL.len(), usize::max);
    let line = |title: &str, rate: &str, offered: &str, lost: &str, times: &str| {
        format!("{title:width$}{rate:>7}{offered:>12}{lost:>11}{times}")
    };
    let keys = String::from_iter(QUANTILES.map(|(key, _)| format!("{key:>10}")));
    let mut lines = vec![line("µs at each percentile", "Mpps", "offered", "lost", &keys)];
    for row in rows {
        let [rate, offered, lost] =
            [row.rate_mpps.to_string(), row.offered.to_string(), row.lost.to_string()];
        lines.push(line(&row.title, &rate, &offered, &lost, &row.percentiles_ns.columns()));
        let lost = row.lost_while_model_behind.to_string();
        let verdict = if row.model_kept_rate { "" } else { "  COULD NOT KEEP THE RATE" };
        lines.push(line(MODEL, "", "", &lost, &row.model_late_ns.columns()) + verdict);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ccdf_is_true_and_reaches_down_to_one_frame() {
        let mut random = fastrand::Rng::with_seed(1);
        let samples = Vec::from_iter((0..100_000).map(|_| (500.0 / random.f64()) as u64));
        let mut times = Histogram::new(3).unwrap();
        samples.iter().for_each(|&time| times.record(time).unwrap());
        let points = ccdf(&times);
        assert!((100..=MOST_CCDF_POINTS).contains(&points.len()), "{} points", points.len());
        assert_eq!((points[0].1, points[points.len() - 1].1), (1.0, 1e-5));
        for (time, share) in points {
            let longer = samples.iter().filter(|&&sample| sample > time).count();
            assert_eq!(share, (longer as f64 / 1e5) as f32, "at {time} ns");
        }
    }
}
