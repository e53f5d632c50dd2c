//! Asking the function about a batch, and counting what comes of it.

use crate::{Batch, Cause, Counters, Function, PortId, PortSet, Time, Verdict};
use ringway_core::{Frames, count_drops, loss};
use std::hint::{black_box, cold_path};

/// A function with no more bytes of state is taken to be too short to pay for a call on each batch.
const SMALL_FUNCTION: usize = 32;

/// One input's verdicts. Most batches go where the last frames went, and need no record at all.
pub struct Verdicts {
    pub input: PortId,
    /// The ports that this input's frames may go to. It is never empty.
    pub allowed: PortSet,
    /// The one of them that they went to last, and the same as a set.
    usual: (PortId, PortSet),
    /// The frames of the batch that got another verdict, with their positions.
    exceptions: Box<[(usize, Verdict); Batch::MAX_CAPACITY]>,
}

/// What is left to do for one frame.
pub struct Job {
    /// The outputs that have yet to take the frame.
    pub waiting: PortSet,
    /// If this is set, the frame is a reply or a drop, and the one that arrived is counted here.
    replaced: Option<Cause>,
    /// Whether any output has taken it, or else why none has.
    sent: Result<(), Cause>,
    /// Whether another worker has the frame now, and will count it.
    is_handed_over: bool,
}

impl Verdicts {
    pub fn new(input: PortId, allowed: PortSet) -> Self {
        let usual = allowed.without(input).iter().next().unwrap_or(input);
        let exceptions = Box::new([(0, Verdict::send(usual)); Batch::MAX_CAPACITY]);
        Self { input, allowed: allowed.with(usual), usual: (usual, usual.into()), exceptions }
    }

    /// Where a batch without exceptions goes.
    #[inline(always)]
    pub fn usual(&self) -> PortId {
        self.usual.0
    }

    /// Runs the function on a batch, and returns how many frames do not go the usual way.
    #[inline(always)]
    pub fn decide(
        &mut self,
        function: &mut (impl Function + ?Sized),
        frames: Frames<'_>,
        now: Time,
    ) -> usize {
        if size_of_val(function) <= SMALL_FUNCTION {
            return self.decide_in_line(function, frames, now);
        }
        self.decide_apart(function, frames, now)
    }

    /// As a call, it has all the registers, and tells the compiler that no frame overlaps `function`.
    #[inline(never)]
    fn decide_apart(
        &mut self,
        function: &mut (impl Function + ?Sized),
        frames: Frames<'_>,
        now: Time,
    ) -> usize {
        self.decide_in_line(function, frames, now)
    }

    #[inline(always)]
    fn decide_in_line(
        &mut self,
        function: &mut (impl Function + ?Sized),
        mut frames: Frames<'_>,
        now: Time,
    ) -> usize {
        if let Some(burst) = frames.as_burst() {
            let (input, usual, mut exceptions) = (self.input, self.usual.1, 0);
            for (position, frame) in burst.enumerate() {
                self.note(position, function.process(input, frame, now), usual, &mut exceptions);
            }
            return exceptions;
        }
        self.decide_any(function, frames, now)
    }

    /// It has a loop of its own and is not forced inline, so that the compiler works on it apart
    /// and moves what is constant out of that loop.
    #[inline]
    fn decide_any(
        &mut self,
        function: &mut (impl Function + ?Sized),
        frames: Frames<'_>,
        now: Time,
    ) -> usize {
        let (input, usual, mut exceptions) = (self.input, self.usual.1, 0);
        for (position, frame) in frames.each().enumerate() {
            self.note(position, function.process(input, frame, now), usual, &mut exceptions);
        }
        exceptions
    }

    /// Records a verdict as one more of the `exceptions`, unless it sends the `usual` way.
    #[inline(always)]
    fn note(&mut self, position: usize, verdict: Verdict, usual: PortSet, exceptions: &mut usize) {
        let mut record = |verdict| {
            self.exceptions[*exceptions % Batch::MAX_CAPACITY] = (position, verdict);
            *exceptions += 1;
        };
        // Kept as two branches, so that the first vanishes on paths that are known to send.
        if loss(verdict).is_some() {
            cold_path();
            record(black_box(verdict));
        } else if verdict.ports() != usual {
            cold_path();
            record(Verdict::send(verdict.ports()));
        }
    }

    /// The positions and verdicts of the `count` frames that `decide` has just returned.
    pub fn exceptions(&mut self, count: usize) -> &mut [(usize, Verdict)] {
        &mut self.exceptions[..count]
    }

    /// Fills `jobs` for a batch of `frames` about which `decide` returned `exceptions`.
    #[inline(never)]
    pub fn plan(&mut self, frames: usize, exceptions: usize, jobs: &mut Vec<Job>) {
        let job = |verdict: Verdict| Job {
            waiting: verdict.ports().intersection(self.allowed),
            replaced: loss(verdict),
            sent: Err(Cause::NoOutput),
            is_handed_over: false,
        };
        jobs.extend((0..frames).map(|_| job(Verdict::send(self.usual.1))));
        for &(position, verdict) in &self.exceptions[..exceptions] {
            jobs[position] = job(verdict);
        }
        let last_output = jobs.last().and_then(|job| job.waiting.iter().next());
        self.usual = last_output.map_or(self.usual, |port| (port, port.into()));
    }
}

impl Job {
    /// Notes whether `port` took the frame.
    pub fn finish(&mut self, port: PortId, sent: Result<(), Cause>) {
        self.waiting = self.waiting.without(port);
        self.sent = self.sent.or(sent);
    }

    /// Notes whether another worker took the frame.
    pub fn hand_over(&mut self, taken: Result<(), Cause>) {
        (self.is_handed_over, self.replaced) = (taken.is_ok(), taken.err());
    }

    /// Counts the frame. Any output that is still waiting will never get it.
    pub fn settle(self, outcome: &mut Counters) {
        if self.is_handed_over {
            return;
        }
        let sent =
            if self.waiting.is_empty() { self.sent } else { self.sent.or(Err(Cause::Stopped)) };
        outcome.generated += u64::from(self.replaced.is_some() && sent.is_ok());
        match self.replaced.or(sent.err()) {
            Some(cause) => count_drops(&mut outcome.drops, cause, 1),
            None => outcome.forwarded += 1,
        }
    }
}
