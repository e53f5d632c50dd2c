//! One trial: learning frames, a stream at one rate, and a wait for its last frames.

use std::time::Duration;

use ringway::{Error, ErrorKind, Result};
use ringway_core::error;

use super::{
    frames::{self, Arrival, Tag},
    outcome::{Direction, Outcome, Verdict},
    plan::Plan,
    rig::Rig,
    tally::Tally,
};
use crate::commands::generate::traffic::Traffic;

const LEARNING_INTERVAL: Duration = Duration::from_millis(10);
const SHORTEST_LEARNING: Duration = Duration::from_millis(100);
/// A rate counts as offered if sending overran the trial by no more than one part in this many.
const OVERRUN: u32 = 1000;
/// A backlog is a burst once it is more than a usual batch, and more than 100 µs of frames.
const USUAL_BATCH: u64 = 32;
const SHORTEST_BURSTS_PER_SECOND: u64 = 10_000;

#[derive(Clone, Copy)]
enum Phase {
    Learning { next: Duration },
    Sending,
    Settling { until: Duration },
}

/// One direction.
struct Stream {
    tag: Tag,
    traffic: Traffic,
    staged: u64,
    /// How far it was behind at the last look, beyond what is usual.
    backlog: u64,
    is_through: bool,
    missed_before: u64,
    tally: Tally,
}

pub struct Trial {
    size: usize,
    rate: u64,
    planned: u64,
    phase: Phase,
    /// When learning began, and later when the first frame was due.
    start: Duration,
    streams: [Stream; 2],
}

impl Trial {
    pub fn new(plan: &Plan, trial: u32, size: usize, rate: u64, rig: &impl Rig) -> Self {
        let streams = [0, 1].map(|side| {
            let tag = Tag { run: plan.run, trial, direction: side as u8, is_learning: false };
            Stream {
                tag,
                traffic: Traffic::new(&plan.paths[side], size, plan.flows, &tag.bytes()),
                staged: 0,
                backlog: 0,
                is_through: false,
                missed_before: 0,
                tally: Tally::new(),
            }
        });
        let planned = (plan.trial.as_nanos() * u128::from(rate)).div_ceil(1_000_000_000) as u64;
        let start = rig.now();
        Self { size, rate, planned, phase: Phase::Learning { next: start }, start, streams }
    }

    /// For how long it has been waiting for a learning frame, if it is.
    pub fn waited(&self, rig: &impl Rig) -> Option<Duration> {
        matches!(self.phase, Phase::Learning { .. }).then(|| rig.now() - self.start)
    }

    pub fn is_sending(&self) -> bool {
        matches!(self.phase, Phase::Sending)
    }

    /// Does what is due, and returns the outcome once there is one.
    pub fn poll(&mut self, plan: &Plan, rig: &mut impl Rig) -> Result<Option<Outcome>> {
        // Read first, so that what arrived before a deadline is seen even after a stall.
        let now = rig.now();
        let has_gained = self.receive(plan, rig, 0)? | self.receive(plan, rig, 1)?;
        match self.phase {
            Phase::Learning { next } => self.learn(plan, rig, now, next)?,
            Phase::Sending => self.send(plan, rig)?,
            Phase::Settling { until } if now >= until && !has_gained => {
                return Ok(Some(self.outcome(plan, rig)));
            }
            // Some ports move only while they are asked to send.
            Phase::Settling { .. } => (0..2).try_for_each(|side| rig.send(side).map(drop))?,
        }
        Ok(None)
    }

    /// Takes in frames at the far end of the stream from `side`. Returns whether any was new.
    fn receive(&mut self, plan: &Plan, rig: &mut impl Rig, side: usize) -> Result<bool> {
        let Stream { tag, tally, is_through, .. } = &mut self.streams[side];
        let (before, interval, mut answer) = (tally.counts.received, 1e9 / self.rate as f64, None);
        rig.receive(1 - side, |now, frame| match frames::read(frame, *tag, self.size) {
            Arrival::Numbered(number) => {
                let due = (number as f64 * interval) as u64;
                tally.arrive(number, ((now - self.start).as_nanos() as u64).saturating_sub(due));
            }
            Arrival::Learning => *is_through = true,
            Arrival::Late => tally.counts.late += 1,
            Arrival::Corrupted => tally.counts.corrupted += 1,
            Arrival::Foreign => match frames::answer_arp(frame, &plan.paths[1 - side]) {
                None => tally.counts.foreign += 1,
                reply => answer = reply,
            },
        })?;
        if let Some(answer) = answer {
            rig.send_one(1 - side, &answer)?;
        }
        Ok(tally.counts.received > before)
    }

    /// Sends from both ports, so that a switch learns both, until each measured way is open.
    fn learn(
        &mut self,
        plan: &Plan,
        rig: &mut impl Rig,
        now: Duration,
        next: Duration,
    ) -> Result<()> {
        let waited = now - self.start;
        match self.streams[..plan.directions].iter().position(|stream| !stream.is_through) {
            None if waited >= SHORTEST_LEARNING => {
                for (side, stream) in self.streams.iter_mut().enumerate() {
                    stream.missed_before = rig.missed(side);
                }
                (self.phase, self.start) = (Phase::Sending, rig.now());
            }
            // Only after the wait that follows a round, so that a stall alone cannot fail it.
            Some(side) if now >= next && next - self.start > plan.patience => {
                return Err(self.nothing_arrives(plan, side));
            }
            _ if now >= next => {
                for (side, stream) in self.streams.iter().enumerate() {
                    let tag = Tag { is_learning: true, ..stream.tag };
                    let mut traffic = Traffic::new(&plan.paths[side], self.size, 1, &tag.bytes());
                    let mut frame = traffic.template().to_vec();
                    traffic.stamp(&mut frame);
                    rig.send_one(side, &frame)?;
                }
                self.phase = Phase::Learning { next: rig.now() + LEARNING_INTERVAL };
            }
            _ => {}
        }
        Ok(())
    }

    fn nothing_arrives(&self, plan: &Plan, side: usize) -> Error {
        let counts = self.streams[side].tally.counts;
        let cause = format!(
            "no frame of {} bytes got from port {side} to port {} in {:?}; \
             {} corrupted and {} foreign frames arrived",
            self.size,
            1 - side,
            plan.patience,
            counts.corrupted,
            counts.foreign,
        );
        let fix = "check the cables, and that the device forwards frames of this size unchanged; \
                   a router needs --via and --ip";
        error(ErrorKind::Timeout, cause, fix)
    }

    fn send(&mut self, plan: &Plan, rig: &mut impl Rig) -> Result<()> {
        let elapsed = rig.now() - self.start;
        let is_in_time = elapsed <= plan.trial + plan.trial / OVERRUN;
        // The first frame is due at the start.
        let due = (1 + (elapsed.as_secs_f64() * self.rate as f64) as u64).min(self.planned);
        let usual = USUAL_BATCH.max(self.rate / SHORTEST_BURSTS_PER_SECOND);
        let streams = &mut self.streams[..plan.directions];
        for (side, stream) in streams.iter_mut().enumerate().filter(|_| is_in_time) {
            let counts = &mut stream.tally.counts;
            let backlog = due.saturating_sub(counts.sent + usual);
            // The usual frames are part of the burst that they start.
            let head = if stream.backlog == 0 && backlog > 0 { usual } else { 0 };
            counts.bunched += head + backlog.saturating_sub(stream.backlog);
            stream.backlog = backlog;
            while stream.staged < due && rig.stage(side, &mut stream.traffic)? {
                stream.staged += 1;
            }
            counts.sent += rig.send(side)? as u64;
        }
        if !is_in_time || streams.iter().all(|stream| stream.tally.counts.sent == self.planned) {
            (0..2).try_for_each(|side| rig.unstage(side))?;
            self.phase = Phase::Settling { until: rig.now() + plan.settle };
        }
        Ok(())
    }

    fn outcome(&self, plan: &Plan, rig: &impl Rig) -> Outcome {
        let direction = |(side, stream): (usize, &Stream)| {
            let mut counts = stream.tally.counts;
            counts.missed = rig.missed(side).saturating_sub(stream.missed_before);
            // What piled up and never left was no burst.
            counts.bunched -= stream.backlog.min(self.planned - counts.sent);
            Direction::new(counts, &stream.tally.latency)
        };
        let streams = self.streams[..plan.directions].iter();
        let directions: Vec<_> = streams.enumerate().map(direction).collect();
        let verdict = Verdict::of(&directions, self.planned, plan.loss);
        Outcome { rate: self.rate, planned: self.planned, verdict, directions }
    }
}
