//! One direction: the frames that arrive, the fate of each, and the check of those that leave.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use ringway_bench::TOUCHED_BYTE;
use ringway_sim::server::Server;
use ringway_sim::{FrameQueue, Silence, Sink, Source, Totals};

use super::episode::Plan;
use super::ledger::Ledger;
use crate::traffic::{HEADER, LONGEST, SHORTEST};

const LONGEST_JUMBO: usize = 9014;
/// A frame's body starts at one of so many places in the noise, so that stale bytes show.
const NOISE_PLACES: usize = 4093;
const NUMBER: std::ops::Range<usize> = HEADER.len()..HEADER.len() + 8;
/// A stall lasts for up to so many arrivals, and one begins about as often.
const LONGEST_STALL: u64 = 12_000;

/// Makes any frame from its number and its length, so that none need be kept.
struct Frames {
    noise: Vec<u8>,
}

impl Frames {
    fn build<'a>(&self, number: u64, length: usize, room: &'a mut [u8]) -> &'a mut [u8] {
        let frame = &mut room[..length];
        frame.copy_from_slice(&self.noise[number as usize % NOISE_PLACES..][..length]);
        frame[..NUMBER.start].copy_from_slice(&HEADER);
        frame[NUMBER].copy_from_slice(&number.to_be_bytes());
        frame
    }
}

pub struct Lane {
    pub ledger: Ledger,
    frames: Frames,
    plan: Plan,
    /// The number after the episode's last frame.
    end: u64,
    /// Lengths have their own, so that they do not depend on how the run is timed.
    lengths: Rng,
    bursts: Rng,
    /// The frame numbered `ledger.offered` is the first `next_length` bytes of this.
    next: Vec<u8>,
    next_length: usize,
    expected: Vec<u8>,
    /// The numbers and lengths of the frames that must still leave, in order.
    owed: VecDeque<(u64, usize)>,
    /// The wire out stands still until the frame with this number has arrived.
    stalled_until: u64,
}

impl Lane {
    pub fn new(port: usize) -> Self {
        let mut noise = vec![0; NOISE_PLACES + LONGEST_JUMBO];
        Rng::with_seed(port as u64).fill(&mut noise);
        Self {
            ledger: Ledger::default(),
            frames: Frames { noise },
            plan: Plan::default(),
            end: 0,
            lengths: Rng::with_seed(0),
            bursts: Rng::with_seed(0),
            next: vec![0; LONGEST_JUMBO],
            next_length: 0,
            expected: vec![0; LONGEST_JUMBO],
            owed: VecDeque::new(),
            stalled_until: 0,
        }
    }

    pub fn begin(&mut self, plan: &Plan) {
        self.lengths = Rng::with_seed(plan.seed);
        self.bursts = self.lengths.fork();
        (self.plan, self.end) = (plan.clone(), self.ledger.offered + plan.frames);
        self.prepare();
    }

    pub fn is_done(&self) -> bool {
        self.ledger.offered == self.end && self.owed.is_empty()
    }

    /// What it waits for, if it is not done.
    pub fn awaited(&self) -> String {
        match self.owed.front() {
            Some((number, _)) => format!("frame {number} never left"),
            None => format!("frame {} found no receive descriptor", self.ledger.offered),
        }
    }

    pub fn end_stall(&mut self) {
        self.stalled_until = 0;
    }

    /// Offers the card a burst, and says whether it had work.
    pub fn offer(&mut self, card: &mut Server) -> Result<bool> {
        let offered = self.ledger.offered;
        let burst = self.bursts.u64(1..=self.plan.longest_burst).min(self.end - offered);
        let mut is_busy = false;
        if self.plan.may_lose() {
            // One at a time, so that the card's totals tell the fate of each.
            for number in offered..offered + burst {
                let before = card.card().totals();
                is_busy |= self.step(card, 1);
                if self.ledger.offered == number {
                    break;
                }
                if let Some(cause) = cause_of_loss(&before, &card.card().totals())? {
                    self.owed.pop_back();
                    self.ledger.count_drop(cause);
                }
            }
        } else {
            is_busy = self.step(card, burst);
        }
        let arrived = self.ledger.offered - offered;
        let may_stall = self.plan.has_stalls && self.stalled_until <= offered;
        if may_stall && self.bursts.u64(..LONGEST_STALL / 4) < arrived {
            let until = self.ledger.offered + self.bursts.u64(..LONGEST_STALL);
            self.stalled_until = until.min(self.end);
        }
        Ok(is_busy)
    }

    /// Checks what the other card sends, and says whether it had work.
    pub fn collect(&mut self, card: &mut Server) -> Result<bool> {
        let mut departures = Departures { lane: self, verdict: Ok(()) };
        let is_busy = card.step(&mut Silence, &mut departures);
        departures.verdict.map(|()| is_busy)
    }

    fn step(&mut self, card: &mut Server, frames: u64) -> bool {
        let end = self.ledger.offered + frames;
        let mut stalled = FrameQueue { limit: Some(0), ..FrameQueue::default() };
        card.step(&mut Arrivals { lane: self, end }, &mut stalled)
    }

    fn prepare(&mut self) {
        self.next_length = if self.plan.has_long_frames && self.lengths.u8(..64) == 0 {
            let longest = if self.lengths.bool() { LONGEST + 8 } else { LONGEST_JUMBO };
            self.lengths.usize(LONGEST + 1..=longest)
        } else {
            self.lengths.usize(SHORTEST..=self.plan.longest)
        };
        self.frames.build(self.ledger.offered, self.next_length, &mut self.next);
    }

    fn check(&mut self, sent: &[u8]) -> Result<()> {
        let claimed = u64::from_be_bytes(sent[NUMBER].try_into()?);
        let Some((due, length)) = self.owed.pop_front() else {
            bail!("frame {claimed} left when none was due");
        };
        ensure!(claimed == due, "frame {claimed} left when frame {due} was due");
        ensure!(sent.len() == length, "frame {due} left with {} bytes of {length}", sent.len());
        let expected = self.frames.build(due, length, &mut self.expected);
        expected[TOUCHED_BYTE] = expected[TOUCHED_BYTE].wrapping_add(1);
        if sent != expected {
            let at = sent.iter().zip(&*expected).take_while(|(one, other)| one == other).count();
            bail!("frame {due} left with byte {at} as {}, not {}", sent[at], expected[at]);
        }
        self.ledger.forwarded += 1;
        self.ledger.forwarded_bytes += length as u64;
        Ok(())
    }
}

/// The cause under which the one frame between these totals must be counted, if it must not leave.
fn cause_of_loss(before: &Totals, after: &Totals) -> Result<Option<&'static str>> {
    let rose = |total: fn(&Totals) -> u64| total(after) > total(before);
    ensure!(
        !rose(|totals| totals.rx_filtered + totals.rx_while_off),
        "the card refused a frame; it must stay up and promiscuous"
    );
    let causes = [
        rose(|totals| totals.rx_missed + totals.rx_no_descriptor).then_some("missed"),
        rose(|totals| totals.rx_too_long).then_some("too_long"),
        rose(|totals| totals.rx_damaged).then_some("device_fault"),
    ];
    Ok(causes.into_iter().flatten().next())
}

struct Arrivals<'a> {
    lane: &'a mut Lane,
    end: u64,
}

impl Source for Arrivals<'_> {
    fn peek(&mut self) -> Option<&[u8]> {
        (self.lane.ledger.offered < self.end).then(|| &self.lane.next[..self.lane.next_length])
    }

    fn advance(&mut self) {
        self.lane.owed.push_back((self.lane.ledger.offered, self.lane.next_length));
        self.lane.ledger.offered += 1;
        self.lane.prepare();
    }

    fn waits(&self) -> bool {
        !self.lane.plan.is_overloaded
    }
}

struct Departures<'a> {
    lane: &'a mut Lane,
    verdict: Result<()>,
}

impl Sink for Departures<'_> {
    fn is_ready(&mut self) -> bool {
        self.verdict.is_ok() && self.lane.ledger.offered >= self.lane.stalled_until
    }

    fn put(&mut self, frame: &[u8]) {
        self.verdict = self.lane.check(frame);
    }
}
