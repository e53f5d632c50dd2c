//! Workers that take turns on the calling thread: in a replay, and at the end of any run.
//!
//! With nothing running beside it, one look at every queue shows that no frame is under way.

use super::worker::Worker;
use crate::engine::replay::Replays;
use crate::engine::{clock::Clock, either, scheduler::STOP_PATIENCE};
use crate::queue::NAP;
use crate::{Function, Result, Time};
use ringway_core::Upcoming;
use std::thread;
use std::time::{Duration, Instant};

/// How often one poll goes round with the mail, since a function could hand a frame on for ever.
const MAIL_ROUNDS: usize = 64;

pub struct Turns<F> {
    /// Empty while threads have them.
    pub workers: Vec<Worker<F>>,
    pub replay: Option<Replay>,
    /// Whether nothing more is to be received.
    pub is_ending: bool,
    pub is_finished: bool,
}

pub struct Replay {
    files: Replays,
    clock: Clock,
    last_worker: usize,
}

impl Replay {
    pub fn new(files: Replays) -> Self {
        Self { files, clock: Clock::new(false), last_worker: 0 }
    }
}

impl<F: Function> Turns<F> {
    #[inline(always)]
    pub fn poll(&mut self) -> Result<usize> {
        if self.is_ending || self.replay.is_some() || self.is_spent() {
            return self.poll_towards_an_end();
        }
        let mut received = 0;
        for worker in &mut self.workers {
            received += worker.receive()?;
        }
        if self.workers[0].mail.is_some() {
            self.deliver()?;
        }
        Ok(received)
    }

    #[inline(always)]
    fn is_spent(&self) -> bool {
        self.workers[0].budget.as_ref().is_some_and(|budget| budget.is_spent())
    }

    #[inline(never)]
    fn poll_towards_an_end(&mut self) -> Result<usize> {
        self.is_ending |= self.is_spent();
        self.deliver()?;
        if self.workers.iter().any(Worker::has_mail) {
            // It may wait behind frames that a worker holds itself.
            return self.push_out(true).map(|_| 0);
        }
        if self.is_ending {
            self.is_finished = self.push_out(true)?;
            return if self.is_finished { self.take_failure().map(|()| 0) } else { Ok(0) };
        }
        for worker in &mut self.workers {
            if !either!(&mut worker.running, scheduler => scheduler.unblock_replays())? {
                return Ok(0);
            }
        }
        self.take_turn()
    }

    /// Serves the worker that has the earliest frames of the replay.
    fn take_turn(&mut self) -> Result<usize> {
        let Self { workers, replay: Some(replay), .. } = self else { return Ok(0) };
        let upcoming = |lane, patience| earliest(workers, lane, patience);
        let Some(turn) = replay.files.next_turn(upcoming, Duration::ZERO) else {
            self.is_ending = replay.files.unfinished.is_empty();
            return Ok(0);
        };
        let now = replay.clock.reach(turn.timestamp);
        for (index, worker) in workers.iter_mut().enumerate() {
            let next = either!(&mut worker.running, it => it.upcoming(turn.lane, Duration::ZERO));
            if !matches!(next, Ok(Upcoming::At(time)) if time == turn.timestamp) {
                continue;
            }
            let last = (replay.files.last_turn.replace(turn), replay.last_worker);
            if last != (Some(turn), index) {
                replay.last_worker = index;
                worker.function.tick(now);
            }
            // A queue can name a time and have nothing yet, if another must make room first.
            if let received @ 1.. = worker.serve_turn(turn.lane, now)? {
                return Ok(received);
            }
        }
        Ok(0)
    }

    /// Delivers the frames that were handed over, as far as their outputs take them.
    fn deliver(&mut self) -> Result<()> {
        let time: Option<Time> = self.replay.as_ref().map(|replay| replay.clock.now());
        for _ in 0..MAIL_ROUNDS {
            let delivered = self.workers.iter_mut().map(|worker| worker.deliver(time));
            if delivered.sum::<Result<usize>>()? == 0 {
                break;
            }
        }
        Ok(())
    }

    fn push_out(&mut self, insists: bool) -> Result<bool> {
        self.workers.iter_mut().try_fold(true, |all, worker| Ok(worker.push_out(insists)? && all))
    }

    /// After a poll that found nothing, sleeps if it is an output or a pipe that must move next.
    pub fn wait(&mut self, timeout: Duration) {
        let is_blocked =
            |it: &Worker<F>| it.has_mail() || either!(&it.running, it => it.is_blocked());
        if self.is_ending || self.workers.iter().any(is_blocked) {
            thread::sleep(NAP.min(timeout));
        } else if let Some(replay) = &mut self.replay {
            let upcoming = |lane, patience| earliest(&mut self.workers, lane, patience);
            replay.files.next_turn(upcoming, timeout);
        }
    }

    /// Sends what the workers hold if the outputs take it soon.
    pub fn drain(&mut self) -> Result<()> {
        let start = Instant::now();
        loop {
            self.deliver()?;
            if self.push_out(false)? || start.elapsed() >= STOP_PATIENCE {
                return Ok(());
            }
            thread::sleep(NAP);
        }
    }

    pub fn take_failure(&mut self) -> Result<()> {
        self.replay.as_mut().and_then(|replay| replay.files.failure.take()).map_or(Ok(()), Err)
    }
}

/// What comes next from one file, whichever worker gets it.
///
/// A queue that has a frame is ahead of any that still waits for the file, or has met its end.
fn earliest<F>(workers: &mut [Worker<F>], lane: usize, patience: Duration) -> Result<Upcoming> {
    let count = workers.len();
    let mut of = |worker: usize, patience| either!(&mut workers[worker].running, scheduler => scheduler.upcoming(lane, patience));
    let mut earliest = Ok(Upcoming::Ended);
    for worker in 0..count {
        earliest = match (earliest, of(worker, Duration::ZERO)) {
            (Ok(Upcoming::At(one)), Ok(Upcoming::At(other))) => Ok(Upcoming::At(one.min(other))),
            (Ok(Upcoming::At(time)), _) | (_, Ok(Upcoming::At(time))) => Ok(Upcoming::At(time)),
            (Ok(Upcoming::Ended), next) | (next, _) => next,
        };
    }
    if matches!(earliest, Ok(Upcoming::Pending)) && !patience.is_zero() {
        of(0, patience).ok(); // Whatever ends the wait is found by the next look.
    }
    earliest
}
