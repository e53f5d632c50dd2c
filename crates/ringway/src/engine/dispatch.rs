//! The pool engine's way out: ask the function about a batch, and send it.

use super::output::Output;
use super::post::Outbox;
use super::setup::Setup;
use super::verdicts::{Job, Verdicts};
use crate::{Batch, Cause, Counters, Function, Pool, PortId, PortSet, Result, Time};
use ringway_core::{Fate, Frames, count_drops, handed_to, max_frame, sort_out};
use std::time::Duration;

/// How long one stuck output may hold up frames for the others.
const SHARED_PATIENCE: Duration = Duration::from_millis(100);

/// What lanes share: the pool and the way out.
pub struct Exits {
    outputs: Vec<Output>,
    pub pool: Pool,
    /// Gathers one output's frames. It is empty between uses.
    gathered: Box<Batch>,
    /// The way to the other workers, if frames can be handed over.
    pub outbox: Option<Outbox>,
}

impl Exits {
    /// Starts a transmit queue on each port.
    pub fn new(setup: &mut Setup<'_>, mut pool: Pool) -> Result<Self> {
        let mut outputs = Vec::new();
        for (id, port) in setup.ports() {
            let queue = port.tx_queue(setup.next_tx_queue(id), &mut pool)?;
            outputs.push(Output::new(queue, max_frame(port.config())));
        }
        let gathered = Box::new(Batch::new(&pool, setup.batch)?);
        Ok(Self { outputs, gathered, pool, outbox: None })
    }

    /// Whether all that was given to `port` has left. If it `insists`, staying stuck is an error.
    pub fn is_drained(&mut self, port: PortId, insists: bool) -> Result<bool> {
        let output = &mut self.outputs[port.index()];
        let standing = output.standing(&mut self.pool)?;
        if insists {
            output.insist(&mut self.pool, &standing)?;
        }
        output.is_drained(&mut self.pool, &standing)
    }
}

/// One input's frames on their way out.
pub struct Dispatch {
    /// Frames stay here from their arrival until their last output has taken them.
    pub batch: Batch,
    verdicts: Verdicts,
    /// What is left to do for each frame of the batch, while it is not empty between polls.
    jobs: Vec<Job>,
    /// Whether it drops frames for a stuck output, so as to go on serving the others.
    is_impatient: bool,
    pub outcome: Counters,
}

impl Dispatch {
    pub fn new(setup: &Setup<'_>, input: PortId, pool: &Pool, is_live: bool) -> Result<Self> {
        let verdicts = setup.verdicts(input);
        Ok(Self {
            batch: Batch::new(pool, setup.batch)?,
            is_impatient: is_live && verdicts.allowed.without(input).iter().count() > 1,
            verdicts,
            jobs: Vec::with_capacity(setup.batch),
            outcome: Counters::default(),
        })
    }

    pub fn input(&self) -> PortId {
        self.verdicts.input
    }

    /// Takes the batch, which has `frames` that are all new, through `function`.
    #[inline(always)]
    pub fn run(
        &mut self,
        exits: &mut Exits,
        function: &mut (impl Function + ?Sized),
        frames: usize,
        now: Time,
    ) -> Result<()> {
        self.batch.frames().for_each(|frame| function.prefetch(&frame));
        match self.verdicts.decide(function, Frames::of(&mut self.batch), now) {
            0 => self.send_all(exits, frames),
            exceptions => self.send_sorted(exits, exceptions),
        }
    }

    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        !self.batch.is_empty()
    }

    /// Gives each output as many of its frames as it has room for, in order.
    #[inline(never)]
    pub fn unblock(&mut self, exits: &mut Exits, insists: bool) -> Result<()> {
        let wanted = self.jobs.iter().fold(PortSet::EMPTY, |all, job| all.union(job.waiting));
        if wanted.is_empty() {
            return self.abandon(exits);
        }
        wanted.iter().try_for_each(|port| self.dispatch_to(port, exits, insists))
    }

    /// Counts the frames that it still holds as dropped.
    pub fn abandon(&mut self, exits: &mut Exits) -> Result<()> {
        // A receive that failed can leave frames that never got a verdict.
        let undecided = self.batch.len().saturating_sub(self.jobs.len());
        count_drops(&mut self.outcome.drops, Cause::Stopped, undecided as u64);
        self.jobs.drain(..).for_each(|job| job.settle(&mut self.outcome));
        self.batch.clear(&mut exits.pool)
    }

    #[inline(never)]
    fn send_sorted(&mut self, exits: &mut Exits, mut exceptions: usize) -> Result<()> {
        if let Some(outbox) = &mut exits.outbox {
            exceptions = self.hand_over(outbox, &mut exits.pool, exceptions)?;
        }
        match (self.batch.len(), exceptions) {
            (0, _) => Ok(()),
            (frames, 0) => self.send_all(exits, frames),
            (frames, _) => {
                self.verdicts.plan(frames, exceptions, &mut self.jobs);
                self.unblock(exits, false)
            }
        }
    }

    /// Takes out the frames that are for other workers, and returns how many exceptions remain.
    fn hand_over(
        &mut self,
        outbox: &mut Outbox,
        pool: &mut Pool,
        exceptions: usize,
    ) -> Result<usize> {
        let (input, timestamp) = (self.input(), self.batch.timestamp());
        let exceptions = self.verdicts.exceptions(exceptions);
        let (mut positions, mut next, mut remaining, mut gone) = (0.., 0, 0, 0);
        self.batch.retain(pool, |frame| {
            let position = positions.next();
            let Some(&(at, verdict)) = exceptions.get(next).filter(|it| Some(it.0) == position)
            else {
                return true;
            };
            next += 1;
            let Some(address) = handed_to(verdict) else {
                exceptions[remaining] = (at - gone, verdict);
                remaining += 1;
                return true;
            };
            if let Err(cause) = outbox.put(address, input, timestamp, &frame) {
                count_drops(&mut self.outcome.drops, cause, 1);
            }
            gone += 1;
            false
        })?;
        outbox.send();
        Ok(remaining)
    }

    #[inline(always)]
    fn send_all(&mut self, exits: &mut Exits, received: usize) -> Result<()> {
        match exits.outputs[self.verdicts.usual().index()].send(&mut exits.pool, &mut self.batch) {
            Ok(sent) if sent == received => {
                self.outcome.forwarded += sent as u64;
                Ok(())
            }
            sent => self.keep_the_rest(received, sent),
        }
    }

    #[cold]
    #[inline(never)]
    fn keep_the_rest(&mut self, received: usize, sent: Result<usize>) -> Result<()> {
        let gone = received - self.batch.len();
        let forwarded = *sent.as_ref().unwrap_or(&gone);
        self.outcome.forwarded += forwarded as u64;
        count_drops(&mut self.outcome.drops, Cause::TooLong, (gone - forwarded) as u64);
        self.verdicts.plan(self.batch.len(), 0, &mut self.jobs);
        sent.map(drop)
    }

    fn dispatch_to(&mut self, port: PortId, exits: &mut Exits, insists: bool) -> Result<()> {
        let Exits { outputs, pool, gathered, .. } = exits;
        let output = &mut outputs[port.index()];
        let standing = output.standing(pool)?;
        if insists {
            output.insist(pool, &standing)?;
        }
        let gives_up = self.is_impatient && standing.stuck_for > SHARED_PATIENCE;
        let mut room = standing.backlog.room;

        gathered.set_timestamp(self.batch.timestamp());
        let mut jobs = self.jobs.iter_mut();
        sort_out(pool, &mut self.batch, gathered, |frame, gathered, pool| {
            let Some(job) = jobs.next() else { return Fate::Keep };
            if job.waiting.contains(port) {
                let is_last = job.waiting.without(port).is_empty();
                if frame.len() > output.max_frame {
                    job.finish(port, Err(Cause::TooLong));
                } else if room > 0 && is_last {
                    room -= 1;
                    job.finish(port, Ok(()));
                    return Fate::Move;
                } else if room > 0 && matches!(gathered.push(pool, frame), Ok(Some(_))) {
                    room -= 1;
                    job.finish(port, Ok(()));
                } else if gives_up {
                    job.finish(port, Err(Cause::TxFull));
                } else {
                    room = 0; // No later frame may overtake this one.
                }
            }
            if job.waiting.is_empty() { Fate::Free } else { Fate::Keep }
        })?;
        let done = self.jobs.extract_if(.., |job| job.waiting.is_empty());
        done.for_each(|job| job.settle(&mut self.outcome));
        output.send(pool, gathered).map(drop)
    }
}
