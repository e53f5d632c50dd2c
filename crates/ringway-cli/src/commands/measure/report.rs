//! The line for each trial, and the table and JSON at the end.

use serde_json::{Map, Value, json};

use super::{
    outcome::{Direction, Outcome, PERCENTILES, Verdict},
    plan::{CRC, Plan},
    series::Size,
    tally::Counts,
};
use crate::{
    run::Findings,
    units::{WHOLE, grouped, scaled},
};

const WAYS: [&str; 2] = ["A>B", "B>A"];
const TIMESTAMPS: &str = "Latency is in microseconds, from when a frame was due until this program \
    read it.\nThese are software timestamps, which include the tester's own delays.";
const AT_LINE_RATE: &str = "a full link never catches up, so each pause of the tester delays all \
    later frames; for the device's latency, give a lower --rate";

type Count = fn(&Counts) -> u64;

/// What should not happen to frames, besides their loss.
const ODDITIES: [(&str, Count); 5] = [
    ("reordered", |counts| counts.reordered),
    ("duplicated", |counts| counts.duplicated),
    ("corrupted", |counts| counts.corrupted),
    ("late", |counts| counts.late),
    ("foreign", |counts| counts.foreign),
];

pub fn progress(size: &Size, trial: &Outcome) -> String {
    let (bytes, number, rate) = (size.bytes, size.trials.len() + 1, grouped(trial.rate));
    format!("{bytes} bytes, trial {number} at {rate} pps: {}; {}", fate(trial), reason(trial))
}

fn fate(trial: &Outcome) -> String {
    let (sent, lost) = (trial.total(|counts| counts.sent), trial.total(Counts::lost));
    let mut text = format!("lost {} of {}", grouped(lost), grouped(sent));
    for (name, count) in ODDITIES.into_iter().filter(|(_, count)| trial.total(count) > 0) {
        text += &format!(", {} {name}", grouped(trial.total(count)));
    }
    text
}

fn reason(trial: &Outcome) -> String {
    match trial.verdict {
        Verdict::Passed => "passed".into(),
        Verdict::Lost => "failed".into(),
        Verdict::NotOffered => {
            let percent = (trial.offered() * 1000.0).floor() / 10.0;
            format!("the tester could send only {percent}% of the frames in time")
        }
        Verdict::Missed => {
            let missed = grouped(trial.total(|counts| counts.missed));
            format!("the tester's own ports dropped {missed}")
        }
        Verdict::Bunched => {
            let bunched = grouped(trial.total(|counts| counts.bunched));
            format!("the tester fell behind and sent {bunched} in bursts")
        }
    }
}

/// What to do about a trial that the tester spoiled.
fn remedy(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Missed => "try a larger --ring-size, and an idle core with --cores",
        _ => "try an idle core with --cores",
    }
}

/// What kept the rate from being higher.
pub fn limit(plan: &Plan, size: &Size) -> &'static str {
    match size.failed() {
        _ if !size.is_finished => "unfinished",
        Some(trial) if trial.verdict.blames_tester() => "tester",
        Some(_) => "device",
        None if plan.line_rate(size.bytes) == Some(size.highest) => "line",
        None => "rate",
    }
}

pub fn findings(plan: &Plan, sizes: &[Size]) -> Findings {
    let loss = plan.loss as f64 * 100.0 / WHOLE as f64;
    let fields = vec![
        ("loss_percent", loss.into()),
        ("trial_seconds", plan.trial.as_secs_f64().into()),
        ("sizes", sizes.iter().map(|size| size_json(plan, size)).collect()),
    ];
    if sizes.iter().all(|size| size.trials.is_empty()) {
        return Findings { text: "No trial was completed.\n".into(), fields };
    }
    let trial = plan.trial;
    let title = format!("The highest rate with at most {loss}% loss, in trials of {trial:?}:");
    let notes = sizes.iter().flat_map(|size| notes(plan, size));
    let lines = [title].into_iter().chain(table(plan, sizes)).chain(notes);
    Findings { text: lines.map(|line| line + "\n").collect::<String>() + TIMESTAMPS + "\n", fields }
}

fn table(plan: &Plan, sizes: &[Size]) -> Vec<String> {
    let titles = ["size", "+CRC", "way", "limit", "frames/s", "bit/s", "of line"];
    let titles = titles.into_iter().chain(PERCENTILES.map(|(name, _)| name));
    let mut rows: Vec<Vec<String>> = vec![titles.map(String::from).collect()];
    for size in sizes {
        for (side, way) in WAYS[..plan.directions].iter().enumerate() {
            let mut row = [size.bytes, size.bytes + CRC].map(|bytes| bytes.to_string()).to_vec();
            row.extend([way, limit(plan, size)].map(String::from));
            if let Some(Outcome { rate, directions, .. }) = size.passed() {
                let share = |line: u64| format!("{:.2}%", 100.0 * *rate as f64 / line as f64);
                row.push(grouped(*rate));
                row.push(scaled((rate * 8 * size.bytes as u64) as f64, "").trim_end().into());
                row.push(plan.line_rate(size.bytes).map_or("-".into(), share));
                let latency = directions[side].latency.into_iter().flatten();
                row.extend(latency.map(|nanos| format!("{:.1}", nanos as f64 / 1000.0)));
            }
            row.resize(rows[0].len(), "-".into());
            rows.push(row);
        }
    }
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| format!("{text:>0$}", width(column));
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ")).collect()
}

fn notes(plan: &Plan, size: &Size) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(trial) = size.failed() {
        let rate = grouped(trial.rate);
        if limit(plan, size) == "tester" {
            notes.push(format!("the device may do more: at {rate} pps {}", reason(trial)));
            notes.push(remedy(trial.verdict).into());
            let lost = size.trials.iter().filter(|trial| trial.verdict == Verdict::Lost);
            let lowest = lost.map(|trial| trial.rate).min();
            notes.extend(lowest.map(|rate| format!("the device failed at {} pps", grouped(rate))));
        } else if size.passed().is_none() {
            notes.push(format!("no rate passed: at {rate} pps it {}", fate(trial)));
        }
    }
    if limit(plan, size) == "line" {
        notes.push(AT_LINE_RATE.into());
    }
    let is_odd = |trial: &&Outcome| ODDITIES.iter().any(|(_, count)| trial.total(count) > 0);
    let odd = size.passed().filter(is_odd);
    notes.extend(odd.map(|trial| format!("the trial that passed {}", fate(trial))));
    notes.into_iter().map(|note| format!("{} bytes: {note}.", size.bytes)).collect()
}

fn size_json(plan: &Plan, size: &Size) -> Value {
    let latency = |trial: &Outcome| trial.directions.iter().map(latency_json).collect::<Value>();
    json!({
        "size": size.bytes,
        "pps": size.passed().map(|trial| trial.rate),
        "line_pps": plan.line_rate(size.bytes),
        "limit": limit(plan, size),
        "latency_ns": size.passed().map(latency),
        "trials": size.trials.iter().map(trial_json).collect::<Value>(),
    })
}

fn latency_json(direction: &Direction) -> Value {
    let names = PERCENTILES.map(|(name, _)| name.replace('.', "_"));
    let named =
        |nanos: [u64; _]| names.into_iter().zip(nanos.map(Value::from)).collect::<Map<_, _>>();
    direction.latency.map(named).into()
}

fn trial_json(trial: &Outcome) -> Value {
    let direction = |Direction { counts, .. }: &Direction| {
        let Counts { sent, missed, bunched, .. } = counts;
        let mut fields =
            json!({ "sent": sent, "lost": counts.lost(), "missed": missed, "bunched": bunched });
        ODDITIES.iter().for_each(|(name, count)| fields[name] = count(counts).into());
        fields
    };
    let verdict = match trial.verdict {
        Verdict::Passed => "passed",
        Verdict::Lost => "lost",
        Verdict::NotOffered => "not_offered",
        Verdict::Missed => "missed",
        Verdict::Bunched => "bunched",
    };
    let directions: Value = trial.directions.iter().map(direction).collect();
    json!({ "pps": trial.rate, "verdict": verdict, "directions": directions })
}
