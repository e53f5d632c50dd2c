//! The passes that make a row: time, doorbells, instructions and, for Python, allocation.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::callgrind::{self, Counts};
use crate::languages::MayAllocate;
use crate::programs::Program;
use crate::report::{Executed, Row, Speedups, compare_with_dpdk, rounded};
use crate::rig::Cache;
use crate::session::{Pass, Session, Totals, Workload};
use crate::traffic::Shape;

/// Enough for every buffer of a pool of a few thousand to have been used.
const WARM_UP_ROUNDS: usize = 8;
/// About a million packets, after which a JIT has compiled the loop.
const JIT_WARM_UP_ROUNDS: usize = 2_500;
/// Rounds before a block, which win back the caches from the driver that ran before.
const LEAD_IN_ROUNDS: usize = 4;

#[derive(Clone, Copy)]
pub struct Effort {
    counted_rounds: usize,
    blocks: usize,
    rounds_per_block: usize,
}

impl Effort {
    pub const FULL: Self = Self { counted_rounds: 64, blocks: 101, rounds_per_block: 16 };
    pub const QUICK: Self = Self { counted_rounds: 8, blocks: 5, rounds_per_block: 4 };
}

pub struct Plan<'a> {
    pub workload: Workload,
    pub effort: Effort,
    /// Leaves out the passes that count doorbells and instructions.
    pub is_time_only: bool,
    pub profiles: Option<&'a Path>,
}

/// What a pass found, and the totals of all its rounds.
type Finding<T> = (T, Totals);

/// Nanoseconds per packet in each block.
#[derive(Default)]
struct Blocks {
    hot: Vec<f64>,
    cold: Vec<f64>,
    totals: Totals,
}

impl Plan<'_> {
    pub fn measure(&self, programs: &[Program]) -> Result<Vec<Row>> {
        let programs = Vec::from_iter(programs.iter().filter(|it| self.suits(it)).cloned());
        let timings = programs.iter().zip(self.time(&programs)?);
        let mut rows: Vec<_> =
            timings.map(|(program, timing)| self.row(program, timing)).collect::<Result<_>>()?;
        compare_with_dpdk(&mut rows);
        Ok(rows)
    }

    fn suits(&self, program: &Program) -> bool {
        let Workload { traffic, batch, .. } = self.workload;
        let Some(reason) = program.obstacle(traffic, batch) else { return true };
        eprintln!(
            "note: no row for {} with {traffic} traffic at batch {batch}: {reason}",
            program.name
        );
        false
    }

    fn row(&self, program: &Program, (blocks, timed): Finding<Blocks>) -> Result<Row> {
        let judged = match program.may_allocate {
            MayAllocate::Never => timed,
            MayAllocate::WhileCold => blocks.totals,
            MayAllocate::Always => Totals::default(),
        };
        let bytes = judged.allocated_bytes.unwrap_or(0);
        ensure!(
            bytes == 0,
            "{} allocated {bytes} bytes for {} packets",
            program.title(),
            judged.frames,
        );
        let (doorbells, rung) = self.doorbells(program)?;
        let (executed, counted) = self.instructions(program)?;
        let (allocating, metered) = match program.with_allocation_meter() {
            Some(program) => self.allocations(&program)?,
            None => (blocks.totals, Totals::default()),
        };
        let ns_hot_mean = rounded(blocks.hot.iter().sum::<f64>() / blocks.hot.len() as f64, 3);
        let [ns_hot, ns_hot_median] = best_and_median(blocks.hot);
        let [ns_cold, ns_cold_median] = best_and_median(blocks.cold);
        Ok(Row {
            name: program.name.clone(),
            rivals: program.rivals(),
            engine: program.engine(),
            flows: program.function.map(|function| function.flows),
            memory_bytes: program
                .function
                .map(|function| function.memory(self.workload.queues))
                .transpose()?,
            batch: self.workload.batch,
            queues: self.workload.queues,
            traffic: self.workload.traffic,
            executed,
            percent_over_one_queue: None,
            doorbells_per_packet: doorbells.map(|count| rounded(count, 4)),
            ns_hot,
            ns_cold,
            ns_hot_median,
            ns_cold_median,
            ns_hot_mean,
            speedups: Speedups::default(),
            allocated_bytes_per_packet: allocating
                .allocated_bytes
                .map(|bytes| rounded(allocating.per_frame(bytes), 6)),
            packets_verified: timed.frames + rung.frames + counted.frames + metered.frames,
        })
    }

    fn warmed_up(&self, program: &Program, pass: Pass) -> Result<Session> {
        let mut session = Session::start(program, self.workload, pass)?;
        // A function's flows are opened, answered and, with TCP, acknowledged.
        let laps: &[_] = if self.workload.traffic == Shape::Tcp { &[0, 1, 0] } else { &[0, 1] };
        laps.iter().try_for_each(|&input| session.lap(input))?;
        session.share_out()?;
        session.rounds(WARM_UP_ROUNDS, Cache::Hot)?;
        Ok(session)
    }

    fn time(&self, programs: &[Program]) -> Result<Vec<Finding<Blocks>>> {
        let mut runners = Vec::new();
        for program in programs {
            let mut session = self.warmed_up(program, Pass::Time)?;
            if program.has_jit {
                session.rounds(JIT_WARM_UP_ROUNDS, Cache::Hot)?;
            }
            runners.push((Blocks::default(), session));
        }
        // A round has frames for every queue, so fewer blocks hold as many.
        for _ in 0..self.effort.blocks.div_ceil(self.workload.queues.into()) {
            for (blocks, session) in &mut runners {
                for (cache, times) in
                    [(Cache::Hot, &mut blocks.hot), (Cache::Cold, &mut blocks.cold)]
                {
                    session.rounds(LEAD_IN_ROUNDS, cache)?;
                    let block = session.rounds(self.effort.rounds_per_block, cache)?;
                    times.push(block.per_frame(block.nanoseconds));
                    blocks.totals.add(block);
                }
            }
        }
        runners.into_iter().map(|(blocks, mut session)| Ok((blocks, session.finish()?))).collect()
    }

    fn doorbells(&self, program: &Program) -> Result<Finding<Option<f64>>> {
        if self.is_time_only {
            return Ok((None, Totals::default()));
        }
        let mut session = self.warmed_up(program, Pass::Doorbells)?;
        let counted = session.rounds(self.effort.counted_rounds, Cache::Hot)?;
        Ok((Some(counted.per_frame(counted.doorbells)), session.finish()?))
    }

    fn allocations(&self, program: &Program) -> Result<Finding<Totals>> {
        let mut session = self.warmed_up(program, Pass::Time)?;
        let counted = session.rounds(self.effort.counted_rounds, Cache::Hot)?;
        ensure!(counted.allocated_bytes.is_some(), "{} did not find its meter", program.name);
        Ok((counted, session.finish()?))
    }

    fn instructions(&self, program: &Program) -> Result<Finding<Executed>> {
        if program.has_jit || self.is_time_only {
            return Ok((Executed::default(), Totals::default()));
        }
        let mut session = self.warmed_up(program, Pass::Instructions)?;
        session.mark()?;
        session.empty_rounds(self.effort.counted_rounds)?;
        session.mark()?;
        let counted = session.rounds(self.effort.counted_rounds, Cache::Hot)?;
        session.mark()?;
        let totals = session.finish()?;

        let [empty, full] = [2, 3].map(|mark| callgrind::profile(session.directory(), mark));
        let forwarding = Counts::read(&full)?.less(Counts::read(&empty)?);
        if let Some(directory) = self.profiles {
            let Workload { traffic, batch, queues } = self.workload;
            let name = program.title().replace('/', "_").replace(' ', ".");
            let queues = if queues > 1 { format!(".{queues}") } else { String::new() };
            let kept = directory.join(format!("callgrind.{name}.{traffic}.{batch}{queues}"));
            callgrind::keep(&full, &kept)?;
            eprintln!("{} covers {} packets", kept.display(), counted.frames);
        }
        let per_packet = |count| Some(rounded(counted.per_frame(count), 2));
        let executed = Executed {
            instructions_per_packet: per_packet(forwarding.instructions),
            branches_per_packet: per_packet(forwarding.branches),
            loads_per_packet: per_packet(forwarding.loads),
            stores_per_packet: per_packet(forwarding.stores),
        };
        Ok((executed, totals))
    }
}

fn best_and_median(mut times: Vec<f64>) -> [f64; 2] {
    times.sort_by(f64::total_cmp);
    [times[0], times[times.len() / 2]].map(|time| rounded(time, 3))
}
