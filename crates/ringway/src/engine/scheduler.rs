//! Which input is served when, and when it is all over.

use super::{clock::Clock, dispatch::Exits, lane::Lane, replay::Replays};
use crate::queue::NAP;
use crate::{Counters, Function, Result, Time};
use ringway_core::Upcoming;
use ringway_linux::Wakeup;
use std::time::{Duration, Instant};
use std::{iter::chain, thread};

/// How long stopping waits for outputs.
pub const STOP_PATIENCE: Duration = Duration::from_secs(1);

pub struct Scheduler<L: Lane> {
    /// The inputs where frames can arrive at any moment.
    live: Vec<L>,
    /// The inputs that replay files or are silent, in port order.
    others: Vec<L>,
    shared: L::Shared,
    /// `None` if no port replays a file.
    replays: Option<Replays>,
    pub clock: Clock,
    /// How many more frames may be received, if there is a limit.
    allowance: Option<u64>,
    /// Whether there is a limit or a replay.
    has_end: bool,
    is_finished: bool,
}

impl<L: Lane> Scheduler<L> {
    pub fn new(lanes: Vec<L>, shared: L::Shared, limit: Option<u64>) -> Self {
        let (mut live, mut others) = (Vec::new(), Vec::new());
        let mut replays: Option<Replays> = None;
        for mut lane in lanes {
            match lane.upcoming(Duration::ZERO) {
                Ok(Upcoming::Live) => live.push(lane),
                Ok(Upcoming::Silent) => others.push(lane),
                _ => {
                    replays.get_or_insert_default().unfinished.push(others.len());
                    others.push(lane);
                }
            }
        }
        let clock = Clock::new(replays.is_none() || !live.is_empty());
        let has_end = limit.is_some() || replays.is_some();
        Self { has_end, live, others, shared, replays, clock, allowance: limit, is_finished: false }
    }

    #[inline]
    pub fn poll(&mut self, function: &mut (impl Function + ?Sized)) -> Result<usize> {
        if self.has_end {
            return self.poll_towards_an_end(function);
        }
        self.poll_live(function)
    }

    #[inline(always)]
    fn poll_live(&mut self, function: &mut (impl Function + ?Sized)) -> Result<usize> {
        let (now, mut received) = (self.tick(function), 0);
        for lane in &mut self.live {
            received += lane.serve(&mut self.shared, function, now)?;
        }
        Ok(received)
    }

    #[inline(always)]
    fn tick(&self, function: &mut (impl Function + ?Sized)) -> Time {
        let now = if function.needs_time() { self.clock.now() } else { Time::default() };
        function.tick(now);
        now
    }

    #[inline(never)]
    fn poll_towards_an_end(&mut self, function: &mut (impl Function + ?Sized)) -> Result<usize> {
        if self.allowance == Some(0) {
            return self.wind_down().map(|()| 0);
        }
        let mut received = self.poll_replays(function)?;
        if self.replays.is_none() || !self.live.is_empty() {
            let now = self.tick(function);
            for lane in &mut self.live {
                received +=
                    serve_within(&mut self.allowance, lane, &mut self.shared, function, now)?;
            }
        }
        Ok(received)
    }

    fn poll_replays(&mut self, function: &mut (impl Function + ?Sized)) -> Result<usize> {
        let has_turn = self.unblock_replays()?;
        let Some(replays) = self.replays.as_mut().filter(|_| has_turn) else { return Ok(0) };
        let upcoming = |lane: usize, patience| self.others[lane].upcoming(patience);
        let Some(turn) = replays.next_turn(upcoming, Duration::ZERO) else {
            return match (replays.unfinished.is_empty(), self.live.is_empty()) {
                (true, true) => self.wind_down().map(|()| 0),
                (true, false) => replays.failure.take().map_or(Ok(0), Err),
                (false, _) => Ok(0),
            };
        };
        let now = self.clock.reach(turn.timestamp);
        // One tick a turn, however many batches it takes, so that the batch size changes nothing.
        if replays.last_turn.replace(turn) != Some(turn) {
            function.tick(now);
        }
        serve_within(
            &mut self.allowance,
            &mut self.others[turn.lane],
            &mut self.shared,
            function,
            now,
        )
    }

    /// Returns whether no replayed frame waits. To overtake one would let timing change the output.
    pub fn unblock_replays(&mut self) -> Result<bool> {
        for lane in self.others.iter_mut().filter(|lane| lane.is_blocked()) {
            lane.unblock(&mut self.shared, true)?;
            if lane.is_blocked() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// With nothing more to receive, finishes once everything has left.
    #[cold]
    fn wind_down(&mut self) -> Result<()> {
        self.is_finished = self.push_out(true)?;
        if self.is_finished { self.take_failure() } else { Ok(()) }
    }

    /// Sends what it can without waiting, and returns whether everything has left.
    pub fn push_out(&mut self, insists: bool) -> Result<bool> {
        for lane in chain(&mut self.live, &mut self.others).filter(|lane| lane.is_blocked()) {
            lane.unblock(&mut self.shared, insists)?;
        }
        let mut is_drained = true;
        for lane in chain(&mut self.live, &mut self.others) {
            is_drained &= lane.is_drained(&mut self.shared, insists)?;
        }
        Ok(is_drained)
    }

    /// Sleeps for up to `timeout`, if whatever comes next will end the sleep or can wait.
    ///
    /// So does `bell`.
    pub fn wait(&mut self, timeout: Duration, bell: Option<&Wakeup>) -> Result<()> {
        if !self.can_sleep() || self.is_finished {
            return Ok(());
        }
        let is_reading = self.replays.as_ref().is_some_and(|all| !all.unfinished.is_empty());
        let is_ending =
            self.allowance == Some(0) || (self.replays.is_some() && self.live.is_empty());
        if self.is_blocked() {
            thread::sleep(NAP.min(timeout));
        } else if let Some(replays) =
            self.replays.as_mut().filter(|_| is_reading && self.allowance != Some(0))
        {
            let patience = if self.live.is_empty() { timeout } else { NAP.min(timeout) };
            replays.next_turn(|lane, patience| self.others[lane].upcoming(patience), patience);
        } else if is_ending {
            thread::sleep(NAP.min(timeout));
        } else {
            self.sleep_until_interrupt(timeout, bell)?;
        }
        Ok(())
    }

    pub fn can_sleep(&self) -> bool {
        self.live.iter().all(|lane| lane.wakeup().is_some())
    }

    fn sleep_until_interrupt(&mut self, timeout: Duration, bell: Option<&Wakeup>) -> Result<()> {
        for lane in &mut self.live {
            if !lane.arm(&mut self.shared)? {
                return Ok(());
            }
        }
        Wakeup::sleep(self.live.iter().filter_map(|lane| lane.wakeup()).chain(bell), timeout);
        Ok(())
    }

    /// Sends what it holds if the outputs take it soon, and counts the rest as dropped.
    pub fn drain(&mut self) -> Result<()> {
        let start = Instant::now();
        let pushed = loop {
            match self.push_out(false) {
                Ok(false) if start.elapsed() < STOP_PATIENCE => thread::sleep(NAP),
                pushed => break pushed.map(drop),
            }
        };
        self.abandon()?;
        self.take_failure().and(pushed)
    }

    pub fn abandon(&mut self) -> Result<()> {
        chain(&mut self.live, &mut self.others).try_for_each(|lane| lane.abandon(&mut self.shared))
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn outcomes(&self) -> Vec<Counters> {
        let mut lanes: Vec<_> = chain(&self.live, &self.others).collect();
        lanes.sort_by_key(|lane| lane.id());
        lanes.iter().map(|lane| lane.outcome().clone()).collect()
    }

    pub fn is_blocked(&self) -> bool {
        chain(&self.live, &self.others).any(L::is_blocked)
    }

    fn take_failure(&mut self) -> Result<()> {
        self.replays.as_mut().and_then(|replays| replays.failure.take()).map_or(Ok(()), Err)
    }
}

/// What a worker needs, whose limit and whose turns in a replay depend on the other workers.
impl<L: Lane> Scheduler<L> {
    #[inline(always)]
    pub fn exits(&mut self) -> Option<&mut Exits> {
        L::exits(&mut self.shared)
    }

    /// Leaves the merging of files to the caller.
    pub fn take_replays(&mut self) -> Option<Replays> {
        self.replays.take()
    }

    /// Polls the live lanes. As a call, it tells the compiler that no frame overlaps `function`.
    #[inline(never)]
    pub fn poll_freely(&mut self, function: &mut (impl Function + ?Sized)) -> Result<usize> {
        self.poll_live(function)
    }

    /// The same for no more frames than `allowance`, which it counts down.
    #[inline(never)]
    pub fn poll_within(
        &mut self,
        allowance: &mut Option<u64>,
        function: &mut (impl Function + ?Sized),
    ) -> Result<usize> {
        let (now, mut received) = (self.tick(function), 0);
        for lane in &mut self.live {
            received += serve_within(allowance, lane, &mut self.shared, function, now)?;
        }
        Ok(received)
    }

    pub fn upcoming(&mut self, lane: usize, patience: Duration) -> Result<Upcoming> {
        self.others[lane].upcoming(patience)
    }

    /// The same for one lane of a replay.
    pub fn serve_turn(
        &mut self,
        lane: usize,
        allowance: &mut Option<u64>,
        function: &mut (impl Function + ?Sized),
        now: Time,
    ) -> Result<usize> {
        serve_within(allowance, &mut self.others[lane], &mut self.shared, function, now)
    }
}

/// Serves `lane` no more frames than `allowance`, which it counts down.
fn serve_within<L: Lane>(
    allowance: &mut Option<u64>,
    lane: &mut L,
    shared: &mut L::Shared,
    function: &mut (impl Function + ?Sized),
    now: Time,
) -> Result<usize> {
    match *allowance {
        Some(0) => return Ok(0),
        Some(left) => lane.limit_batch(left)?,
        None => {}
    }
    let received = lane.serve(shared, function, now)?;
    *allowance = allowance.map(|left| left - received as u64);
    Ok(received)
}
