//! `bench/soak`: a real forwarder under faults, for many frames. docs/soak.md gives the method.

mod bed;
mod episode;
mod forwarder;
mod lane;
mod ledger;
mod memory;

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;

use bed::Bed;
use episode::Episode;
use forwarder::Forwarder;
use ledger::Drops;
use memory::Memory;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// Passes many frames through a forwarder under seeded faults, and accounts for every one
#[derive(clap::Parser)]
#[command(name = "bench/soak", bin_name = "bench/soak")]
pub struct Options {
    /// rust-pool, rust-ring, c-pool, c-ring, a language such as go, or the path of a forwarder
    #[arg(required = true, value_name = "NAME")]
    #[arg(value_parser = |name: &str| Forwarder::named(name).map_err(|error| format!("{error:#}")))]
    forwarders: Vec<Forwarder>,
    /// Print the rows as JSON
    #[arg(long)]
    json: bool,
    /// How many frames each must forward [default: 10^9 for Rust, otherwise 10^8]
    #[arg(long, value_parser = clap::value_parser!(u64).range(100_000..=1 << 48))]
    frames: Option<u64>,
    /// Decides the lengths, the bursts and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The most frames that the forwarder takes from a port at a time
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=256))]
    batch: u16,
}

/// A run that passed. docs/soak.md describes the fields.
#[derive(Serialize)]
struct Row {
    name: String,
    seed: u64,
    batch: u16,
    seconds: f64,
    offered: u64,
    forwarded: u64,
    drops: Drops,
    episodes: u64,
    episodes_with: BTreeMap<&'static str, u64>,
    memory: Memory,
}

impl Row {
    fn line(&self) -> String {
        let Self { name, offered, forwarded, seconds, .. } = self;
        let drops =
            Vec::from_iter(self.drops.iter().map(|(cause, count)| format!("{count} {cause}")));
        format!(
            "PASS  {name:12}{forwarded} of {offered} frames forwarded in {seconds:.1} s; \
             dropped: {}; resident memory {} KiB, then {} KiB",
            if drops.is_empty() { "none".into() } else { drops.join(", ") },
            self.memory.early_bytes >> 10,
            self.memory.late_bytes >> 10,
        )
    }
}

pub fn run(options: Options) -> Result<()> {
    options.forwarders.iter().try_for_each(Forwarder::build)?;
    let mut rows = Vec::new();
    for forwarder in &options.forwarders {
        let row = soak(forwarder, &options)
            .with_context(|| format!("{} with --seed {}", forwarder.name(), options.seed))?;
        if options.json {
            // A later failure prints no JSON, and this may have taken minutes.
            eprintln!("{}", row.line());
        } else {
            writeln!(stdout(), "{}", row.line())?;
        }
        rows.push(row);
    }
    if options.json {
        writeln!(stdout(), "{}", serde_json::to_string(&rows)?)?;
    }
    Ok(())
}

fn soak(forwarder: &Forwarder, options: &Options) -> Result<Row> {
    let mut bed = Bed::start(forwarder.command(options.batch), options.seed)?;
    soak_on(&mut bed, forwarder, options).map_err(|error| bed.with_last_words(error))
}

fn soak_on(bed: &mut Bed, forwarder: &Forwarder, options: &Options) -> Result<Row> {
    let frames = options.frames.unwrap_or(forwarder.usual_frames());
    let mut random = fastrand::Rng::with_seed(options.seed);
    let (mut episodes, mut episodes_with) = (0, BTreeMap::new());
    let mut samples = Vec::new();
    let (start, mut next_progress) = (Instant::now(), PROGRESS_INTERVAL);
    while bed.forwarded() < frames {
        let episode = Episode::numbered(episodes, &mut random);
        bed.play(&episode).with_context(|| format!("in episode {episodes} ({episode})"))?;
        episodes += 1;
        episode.troubles().for_each(|name| *episodes_with.entry(name).or_default() += 1);

        let percent = (bed.forwarded() * 100 / frames).min(100) as usize;
        if percent > samples.len() {
            samples.resize(percent, bed.resident_bytes()?);
        }
        if start.elapsed() >= next_progress {
            next_progress = start.elapsed() + PROGRESS_INTERVAL;
            let mpps = bed.forwarded() as f64 / start.elapsed().as_secs_f64() / 1e6;
            eprintln!("{}: {percent}% of {frames} frames, at {mpps:.1} Mpps", forwarder.name());
        }
    }
    let seconds = start.elapsed().as_millis() as f64 / 1e3;
    let counters = bed.stop()?;
    let ledgers = bed.ledgers();
    ledger::check_counters(&counters, ledgers)?;
    Ok(Row {
        name: forwarder.name().into(),
        seed: options.seed,
        batch: options.batch,
        seconds,
        offered: ledgers.iter().map(|ledger| ledger.offered).sum(),
        forwarded: bed.forwarded(),
        drops: ledger::all_drops(ledgers),
        episodes,
        episodes_with,
        memory: Memory::judge(samples, forwarder.has_jit())?,
    })
}
