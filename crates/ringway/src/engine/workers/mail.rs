//! The frames that other workers have handed to this one, on their way through the function.

use crate::engine::dispatch::{Dispatch, Exits};
use crate::engine::{post::Inbox, setup::Setup};
use crate::{Cause, Counters, Frame, Function, Pool, PortId, Result, Time, Verdict};
use ringway_core::count_drops;

pub struct Mail {
    inbox: Inbox,
    /// By the port at which the frames arrived.
    lanes: Vec<Lane>,
    /// Whether any lane still has frames for a full output.
    pub is_blocked: bool,
}

struct Lane {
    dispatch: Dispatch,
    /// For each frame of a batch that is being gathered.
    notes: Vec<u32>,
}

impl Mail {
    pub fn new(setup: &Setup<'_>, inbox: Inbox, pool: &Pool, is_live: bool) -> Result<Self> {
        let lane = |(input, _)| {
            let dispatch = Dispatch::new(setup, input, pool, is_live)?;
            Ok(Lane { dispatch, notes: Vec::with_capacity(setup.batch) })
        };
        Ok(Self {
            inbox,
            lanes: setup.ports().map(lane).collect::<Result<_>>()?,
            is_blocked: false,
        })
    }

    /// Whether no frame waits, in the queues or for an output.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.is_blocked && self.inbox.is_empty()
    }

    /// Takes at most one batch of each port through `function`, and returns how many frames.
    #[inline(never)]
    pub fn deliver(
        &mut self,
        exits: &mut Exits,
        function: &mut impl Function,
        now: Time,
        insists: bool,
    ) -> Result<usize> {
        for lane in self.lanes.iter_mut().filter(|lane| lane.dispatch.is_blocked()) {
            lane.dispatch.unblock(exits, insists)?;
        }
        self.is_blocked = true;
        let mut result = self.gather(&mut exits.pool, insists);
        let mut delivered = 0;
        // Even after a failure, so that every frame that was taken gets its verdict.
        for Lane { dispatch, notes } in self.lanes.iter_mut().filter(|lane| !lane.notes.is_empty())
        {
            let frames = notes.len();
            let mut function = Noted { function: &mut *function, notes: notes.drain(..) };
            result = result.and(dispatch.run(exits, &mut function, frames, now));
            delivered += frames;
        }
        self.is_blocked = self.lanes.iter().any(|lane| lane.dispatch.is_blocked());
        result.map(|()| delivered)
    }

    /// Copies frames from the inbox into the batches of their ports, until those are full.
    #[inline(never)]
    fn gather(&mut self, pool: &mut Pool, insists: bool) -> Result<()> {
        self.inbox.offer(|label, frame| {
            let Lane { dispatch: Dispatch { batch, outcome, .. }, notes } =
                &mut self.lanes[label.input.index()];
            // All inputs share the queue, so a frame that waited would hold up the others.
            if !insists && notes.is_empty() && !batch.is_empty() {
                count_drops(&mut outcome.drops, Cause::TxFull, 1);
                return Ok(true);
            }
            let is_taken = batch.len() == notes.len() && batch.push(pool, frame)?.is_some();
            if is_taken {
                batch.set_timestamp(label.timestamp);
                notes.push(label.note);
            }
            Ok(is_taken)
        })
    }

    /// Whether everything has been delivered and has left.
    pub fn is_drained(&mut self, exits: &mut Exits, insists: bool) -> Result<bool> {
        let mut is_drained = self.is_empty();
        for lane in &self.lanes {
            is_drained &= exits.is_drained(lane.dispatch.input(), insists)?;
        }
        Ok(is_drained)
    }

    /// Counts the frames that still wait as dropped.
    pub fn abandon(&mut self, exits: &mut Exits) -> Result<()> {
        self.inbox.offer(|label, _| {
            let outcome = &mut self.lanes[label.input.index()].dispatch.outcome;
            count_drops(&mut outcome.drops, Cause::Stopped, 1);
            Ok(true)
        })?;
        self.lanes.iter_mut().try_for_each(|lane| lane.dispatch.abandon(exits))
    }

    pub fn outcomes(&self) -> impl Iterator<Item = &Counters> {
        self.lanes.iter().map(|lane| &lane.dispatch.outcome)
    }
}

/// Gives a function each frame of a batch with its note.
struct Noted<'a, F, N> {
    function: &'a mut F,
    notes: N,
}

impl<F: Function, N: Iterator<Item = u32>> Function for Noted<'_, F, N> {
    #[inline(always)]
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        self.function.process_shared(input, frame, self.notes.next().unwrap_or(0), now)
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        self.function.prefetch(frame);
    }
}
