//! `bench/latency`: every frame's latency at a constant rate. docs/latency.md gives the method.

mod lane;
mod report;
mod schedule;

use std::io::{IsTerminal, Write, stderr, stdout};
use std::ops::RangeInclusive;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ringway_bench::functions::Kind;

use crate::programs::{DEFAULT_FLOWS, Program};
use crate::rig::{Cache, Rig};
use crate::session::{Pass, Session, Workload};
use crate::traffic::{FULL_ROUND, Shape};
use crate::{parse_program, pin_to};
use lane::{Lane, Tally};
use report::Row;
use schedule::Schedule;

/// Several times what the rings hold, so that no two frames under way are alike.
const SHORTEST_TAPE: usize = 4096;
/// About a million packets, after which a JIT has compiled the loop.
const JIT_WARM_UP_ROUNDS: usize = 2_500;
/// The untimed seconds in which a program wakes up.
const LEAD_IN: f64 = 0.02;
/// A JIT compiles again once polls come back empty, so it gets as long as the run, within these.
const JIT_LEAD_IN: (f64, f64) = (0.3, 5.0);
/// The model makes a system call only after no frame has left for this long.
const LULL: Duration = Duration::from_millis(1);
const PATIENCE: Duration = Duration::from_secs(30);

/// Times every frame of a constant load, with the model on one core and the program on another
#[derive(clap::Parser)]
#[command(name = "bench/latency", bin_name = "bench/latency")]
pub struct Options {
    /// A driver such as dpdk or java, a function such as nat, or the path of a bench program
    #[arg(required = true, value_name = "NAME", value_parser = parse_program)]
    programs: Vec<Program>,
    /// Print the rows as JSON
    #[arg(long)]
    json: bool,
    /// Millions of frames a second, over both directions
    #[arg(long, value_name = "MPPS", value_delimiter = ',', default_value = "1,3")]
    #[arg(value_parser = |text: &str| number_in(text, 0.01..=100.0))]
    rate: Vec<f64>,
    /// How long each row is timed
    #[arg(long, default_value_t = 5.0, value_parser = |text: &str| number_in(text, 0.01..=3600.0))]
    seconds: f64,
    /// The most frames that the program takes from a port at a time
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=256))]
    batch: u16,
    /// Engines on which to run the functions, such as pool,ring
    #[arg(long, value_delimiter = ',', default_value = "pool")]
    engine: Vec<Kind>,
    /// The size of a function's tables; traffic fills nine tenths
    #[arg(long, default_value_t = DEFAULT_FLOWS)]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=4_000_000))]
    flows: u32,
    /// How often a row may be measured, until the model keeps its rate
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=20))]
    tries: u8,
}

fn number_in(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("give a number from {} to {}", range.start(), range.end()))
}

#[derive(Clone, Copy)]
struct Cores {
    model: usize,
    program: usize,
}

pub fn run(options: Options) -> Result<()> {
    if let Some(it) = options.programs.iter().find(|it| it.virtio.is_some() || it.vfs.is_some()) {
        bail!("{} does not run on two modelled cards; measure it with bench/run", it.name);
    }
    let [.., model, program] = ringway_linux::cores::allowed()?[..] else {
        bail!(
            "the model and the program need a core each, and only one is allowed; \
             use a larger machine, or a wider `taskset`"
        );
    };
    options.programs.iter().try_for_each(Program::build)?;
    let cores = Cores { model, program };
    let mut rows = Vec::new();
    for named in &options.programs {
        for program in named.variants(&options.engine, &[options.flows]) {
            rows.extend(measure(&program, &options, cores)?);
        }
    }
    let text = if options.json { serde_json::to_string(&rows)? } else { report::table(&rows) };
    writeln!(stdout(), "{text}")?;
    rows.iter().filter_map(Row::warning).for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}

/// A row for each rate, from one process.
fn measure(program: &Program, options: &Options, cores: Cores) -> Result<Vec<Row>> {
    // The program inherits this core, and keeps it when the model moves away.
    pin_to(cores.program)?;
    let workload = Workload { traffic: Shape::Plain, batch: options.batch, queues: 1 };
    let mut session = Session::start(program, workload, Pass::Time)?;
    let mut lanes = warm_up(&mut session, program)?;
    pin_to(cores.model)?;

    let seconds = options.seconds;
    let lead_in =
        if program.has_jit { seconds.clamp(JIT_LEAD_IN.0, JIT_LEAD_IN.1) } else { LEAD_IN };
    let directions = lanes.iter().filter(|lane| lane.has_traffic()).count();
    let mut rows = Vec::new();
    for &rate in &options.rate {
        if stderr().is_terminal() {
            eprintln!("timing {} at {rate} Mpps", program.title());
        }
        let schedule = Schedule::new(rate * 1e6 / directions as f64, lead_in, seconds);
        for tries_left in (0..options.tries).rev() {
            let tally = round(&mut session, &mut lanes, &schedule)?;
            // A program may end a round with frames in hand, if an output was full just then.
            round(&mut session, &mut lanes, &Schedule::one_untimed_frame())?;
            let row = Row::new(program, options, rate, &tally)
                .with_context(|| format!("{} at {rate} Mpps", program.title()))?;
            if row.model_kept_rate || tries_left == 0 {
                rows.push(row);
                break;
            }
            eprintln!("the model fell behind at {rate} Mpps; timing {} again", program.title());
        }
    }
    session.finish()?;
    Ok(rows)
}

/// Opens a function's flows, and records checked traffic for the lanes to play again.
fn warm_up(session: &mut Session, program: &Program) -> Result<[Lane; 2]> {
    [0, 1].into_iter().try_for_each(|input| session.lap(input))?;
    if program.has_jit {
        session.rounds(JIT_WARM_UP_ROUNDS, Cache::Hot)?;
    }
    let flows = program.function.map_or(0, |function| function.flows);
    let mut tapes = session.record(flows.max(SHORTEST_TAPE).div_ceil(FULL_ROUND))?.into_iter();
    Ok(std::array::from_fn(|_| Lane::new(tapes.next().unwrap_or_default())))
}

/// One long round of the protocol, in which the cards run beside the program.
fn round(session: &mut Session, lanes: &mut [Lane; 2], schedule: &Schedule) -> Result<Tally> {
    let frames = lanes.iter_mut().map(|lane| lane.begin(schedule)).sum();
    let mut tally = Tally::new();
    session.free_round(frames, |rig, reply| play(rig, reply, lanes, schedule, &mut tally))?;
    ensure!(lanes.iter().all(Lane::is_done), "the program answered before it had all its frames");
    Ok(tally)
}

/// Steps the cards without a pause until `reply` is readable.
fn play(
    rig: &mut Rig,
    reply: BorrowedFd<'_>,
    lanes: &mut [Lane; 2],
    schedule: &Schedule,
    tally: &mut Tally,
) -> Result<()> {
    let start = Instant::now();
    let (mut last_departure, mut next_look) = (Duration::ZERO, LULL);
    let mut has_replied = false;
    loop {
        let mut now = Duration::ZERO;
        for port in [0, 1] {
            now = start.elapsed();
            let [inward, outward] = lanes.get_disjoint_mut([port, port ^ 1])?;
            let (mut arrivals, mut departures) =
                (inward.arrivals(schedule, now), outward.departures(start, &mut tally.latencies));
            rig.step(port, &mut arrivals, &mut departures)?;
            match departures.end() {
                Ok(false) => {}
                Ok(true) => (last_departure, next_look) = (now, now + LULL),
                // A broken rule is the likelier cause of whatever went wrong with the frames.
                Err(wrong) => {
                    return rig.look(reply).and(Err(wrong.context(format!("on port {port}"))));
                }
            }
            arrivals.end(tally);
        }
        if has_replied {
            return Ok(());
        }
        if now >= next_look {
            ensure!(now - last_departure < PATIENCE, "no frame left for {PATIENCE:?}");
            (has_replied, next_look) = (rig.look(reply)?, now + LULL);
        }
    }
}
