//! The benchmark's harness. docs/benchmark.md gives the method and the protocol.

mod callgrind;
mod flows;
mod flush;
mod languages;
mod latency;
mod measure;
mod programs;
mod queues;
mod report;
mod rig;
mod session;
mod soak;
mod traffic;
mod vhost;

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use ringway_bench::{CountingAllocator, functions::Kind};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use measure::{Effort, Plan};
use programs::{DEFAULT_FLOWS, Program};
use session::Workload;
use traffic::Shape;

/// It weighs the functions' tables.
#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Measures the CPU cost of forwarding a packet, on the modelled 82599 or a virtio back end
#[derive(Parser)]
#[command(name = "bench/run", bin_name = "bench/run")]
struct Options {
    /// A driver such as dpdk or rust-pool, a function such as nat, or the path of a program that follows the protocol
    #[arg(required = true, value_name = "NAME", value_parser = parse_program)]
    programs: Vec<Program>,
    /// Print the rows as JSON
    #[arg(long)]
    json: bool,
    /// Batch sizes, such as 1,8,32
    #[arg(long, value_delimiter = ',', default_value = "32")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    batch: Vec<u16>,
    /// Numbers of queues, each with a worker, such as 1,2,4,8,16
    #[arg(long, value_delimiter = ',', default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=16))]
    queues: Vec<u16>,
    /// Fail if more queues take over this many percent more instructions than one
    #[arg(long, value_name = "PERCENT", conflicts_with = "time_only")]
    within: Option<u16>,
    /// Kinds of traffic, such as plain,late
    #[arg(long, value_delimiter = ',', default_value = "plain")]
    traffic: Vec<Shape>,
    /// Engines on which to run the functions, such as pool,ring
    #[arg(long, value_delimiter = ',', default_value = "pool")]
    engine: Vec<Kind>,
    /// Sizes of a function's tables, such as 65536,655360; traffic fills nine tenths
    #[arg(long, value_delimiter = ',', default_values_t = [DEFAULT_FLOWS])]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=4_000_000))]
    flows: Vec<u32>,
    /// Run few rounds: all the checks, but rough figures
    #[arg(long)]
    quick: bool,
    /// Count neither instructions nor doorbells
    #[arg(long, conflicts_with = "profile")]
    time_only: bool,
    /// Keep callgrind's profile of each row in this directory
    #[arg(long, value_name = "DIRECTORY")]
    profile: Option<PathBuf>,
}

fn parse_program(name: &str) -> Result<Program, String> {
    Program::named(name).map_err(|error| format!("{error:#}"))
}

fn main() -> ExitCode {
    // The scripts in bench/ name their tool first, in the place of a program's own name.
    let words = || std::env::args_os().skip(1);
    let outcome = match words().next().as_ref().and_then(|word| word.to_str()) {
        Some("latency") => latency::run(latency::Options::parse_from(words())),
        Some("soak") => soak::run(soak::Options::parse_from(words())),
        _ => run(Options::parse()),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

/// Moves the harness to `core`, also from another one that it was kept to.
fn pin_to(core: usize) -> Result<()> {
    let mut cores = CpuSet::new();
    cores.set(core);
    sched_setaffinity(None, &cores).with_context(|| format!("cannot keep to core {core}"))
}

fn run(options: Options) -> Result<()> {
    let has_queues = options.queues.iter().any(|&queues| queues > 1);
    if let Some(program) = options.programs.iter().find(|it| has_queues && !it.has_workers()) {
        bail!(
            "{} has one queue; give --queues to rust-pool, rust-ring or a function",
            program.name
        );
    }
    ensure!(
        options.within.is_none() || (has_queues && options.queues.contains(&1)),
        "--within compares several queues with one; add --queues 1,16"
    );
    options.programs.iter().try_for_each(Program::build)?;
    if let Some(directory) = &options.profile {
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot make {}", directory.display()))?;
    }
    // The bench programs inherit this.
    pin_to(sched_getcpu())?;

    let effort = if options.quick { Effort::QUICK } else { Effort::FULL };
    let variants = |program: &Program| program.variants(&options.engine, &options.flows);
    let programs: Vec<_> = options.programs.iter().flat_map(variants).collect();
    let mut rows = Vec::new();
    for &traffic in &options.traffic {
        let with_queues = |&batch| options.queues.iter().map(move |&queues| (batch, queues));
        for (batch, queues) in options.batch.iter().flat_map(with_queues) {
            if stderr().is_terminal() {
                eprintln!("measuring {traffic} traffic at batch {batch}, queues {queues}");
            }
            let workload = Workload { traffic, batch, queues };
            let plan = Plan {
                workload,
                effort,
                is_time_only: options.time_only,
                profiles: options.profile.as_deref(),
            };
            rows.extend(plan.measure(&programs)?);
        }
    }
    report::compare_with_one_queue(&mut rows);
    let text =
        if options.json { serde_json::to_string_pretty(&rows)? } else { report::table(&rows) };
    writeln!(stdout(), "{text}")?;
    for row in &rows {
        if let Some((percent, most)) = row.percent_over_one_queue.zip(options.within) {
            let (name, queues) = (row.title(), row.queues);
            ensure!(percent <= most.into(), "{name} takes {percent}% more with {queues} queues");
        }
    }
    Ok(())
}
