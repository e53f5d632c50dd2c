//! One worker: a receive queue of every port, its outputs, its function and its mail.

use super::budget::{Budget, Ration};
use super::mail::Mail;
use crate::engine::post::Bell;
use crate::engine::{Running, add_outcome, either};
use crate::queue::NAP;
use crate::{Counters, Frame, Function, PortId, Result, Time, Verdict};
use std::{sync::Arc, thread, time::Duration};

#[repr(align(128))] // Workers must not share a cache line.
pub struct Worker<F> {
    pub(super) running: Running,
    /// `None` if no frame can be handed over.
    pub mail: Option<Mail>,
    pub function: FromTheWire<F>,
    pub bell: Arc<Bell>,
    pub budget: Option<Arc<Budget>>,
    pub ration: Ration,
}

impl<F: Function> Worker<F> {
    /// Takes at most one batch from each live port through the function, and returns how many frames.
    #[inline(always)]
    pub fn receive(&mut self) -> Result<usize> {
        let Some(budget) = &self.budget else {
            return either!(&mut self.running, it => it.poll_freely(&mut self.function));
        };
        budget.refill(&mut self.ration);
        let left = &mut self.ration.left;
        let received = either!(&mut self.running, it => it.poll_within(left, &mut self.function))?;
        if received == 0 {
            budget.release(&mut self.ration);
        }
        Ok(received)
    }

    /// The same for one lane of a replay.
    pub fn serve_turn(&mut self, lane: usize, now: Time) -> Result<usize> {
        self.budget.iter().for_each(|budget| budget.refill(&mut self.ration));
        let left = &mut self.ration.left;
        let received =
            either!(&mut self.running, it => it.serve_turn(lane, left, &mut self.function, now));
        self.give_back_ration();
        received
    }

    pub fn give_back_ration(&mut self) {
        self.budget.iter().for_each(|budget| budget.settle(&mut self.ration));
    }

    /// The same for frames from other workers. A replay gives its time, and loses nothing.
    #[inline(always)]
    pub fn deliver(&mut self, replay_time: Option<Time>) -> Result<usize> {
        let Some(mail) = self.mail.as_mut().filter(|mail| !mail.is_empty()) else { return Ok(0) };
        let (now, exits) = either!(&mut self.running, scheduler => {
            (replay_time.unwrap_or_else(|| scheduler.clock.now()), scheduler.exits())
        });
        let function = &mut self.function.0;
        function.tick(now);
        exits.map_or(Ok(0), |exits| mail.deliver(exits, function, now, replay_time.is_some()))
    }

    pub fn has_mail(&self) -> bool {
        self.mail.as_ref().is_some_and(|mail| !mail.is_empty())
    }

    /// Sleeps for up to `timeout`, if whatever comes next will end the sleep.
    pub fn wait(&mut self, timeout: Duration, is_wanted: impl Fn() -> bool) -> Result<()> {
        if !either!(&self.running, scheduler => scheduler.can_sleep()) {
            return Ok(());
        }
        self.give_back_ration();
        let bell = Arc::clone(&self.bell);
        bell.listen(|| match &self.mail {
            Some(mail) if mail.is_blocked => {
                thread::sleep(NAP.min(timeout));
                Ok(())
            }
            _ if self.has_mail() || is_wanted() => Ok(()),
            _ => either!(&mut self.running, it => it.wait(timeout, Some(&bell.wakeup))),
        })
    }

    /// Sends what it can without waiting, and returns whether everything has left.
    pub fn push_out(&mut self, insists: bool) -> Result<bool> {
        let (is_drained, exits) =
            either!(&mut self.running, it => (it.push_out(insists)?, it.exits()));
        let mail = self.mail.as_mut().zip(exits);
        Ok(mail.map_or(Ok(true), |(mail, exits)| mail.is_drained(exits, insists))? && is_drained)
    }

    /// Counts the frames that it still holds as dropped.
    pub fn abandon(&mut self) -> Result<()> {
        let (abandoned, exits) = either!(&mut self.running, it => (it.abandon(), it.exits()));
        let mail = self.mail.as_mut().zip(exits);
        abandoned.and(mail.map_or(Ok(()), |(mail, exits)| mail.abandon(exits)))
    }

    /// What became of the frames that ended here, by the port at which they arrived.
    pub fn outcomes(&self) -> Vec<Counters> {
        let mut outcomes = self.running.outcomes();
        for (sum, outcome) in outcomes.iter_mut().zip(self.mail.iter().flat_map(Mail::outcomes)) {
            add_outcome(sum, outcome);
        }
        outcomes
    }
}

/// Gives a worker's function the frames that arrive on its own queues.
pub struct FromTheWire<F>(pub F);

impl<F: Function> Function for FromTheWire<F> {
    #[inline(always)]
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        self.0.process_shared(input, frame, 0, now)
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        self.0.prefetch(frame);
    }

    #[inline(always)]
    fn tick(&mut self, now: Time) {
        self.0.tick(now);
    }

    #[inline(always)]
    fn needs_time(&self) -> bool {
        self.0.needs_time()
    }
}
