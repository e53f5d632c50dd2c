//! The pool engine's lane: receive a batch, ask the function, send.

use super::dispatch::{Dispatch, Exits};
use super::{lane::Lane, setup::Setup};
use crate::{Counters, Function, PortId, Result, RxQueue, Time};
use ringway_core::Upcoming;
use ringway_linux::Wakeup;
use std::time::Duration;

pub struct PoolLane {
    dispatch: Dispatch,
    rx: RxQueue,
    /// The batch's size while nothing limits it.
    full_batch: usize,
}

/// Makes a lane for each port on receive queue `queue`, with a pool that cannot run short.
pub fn lanes(setup: &mut Setup<'_>, queue: u16) -> Result<(Vec<PoolLane>, Exits)> {
    let mut pool = setup.pool(2)?;
    let mut lanes = Vec::new();
    for (id, port) in setup.ports() {
        let mut rx = port.rx_queue(queue, &mut pool)?;
        let is_live = matches!(rx.upcoming(Duration::ZERO), Ok(Upcoming::Live));
        let dispatch = Dispatch::new(setup, id, &pool, is_live)?;
        lanes.push(PoolLane { dispatch, rx, full_batch: setup.batch });
    }
    setup.check_inputs(lanes.iter_mut().map(|lane| lane.upcoming(Duration::ZERO)))?;
    // Last, because starting an output empties its file.
    Ok((lanes, Exits::new(setup, pool)?))
}

impl Lane for PoolLane {
    type Shared = Exits;

    #[inline(always)]
    fn exits(exits: &mut Exits) -> Option<&mut Exits> {
        Some(exits)
    }

    fn id(&self) -> PortId {
        self.dispatch.input()
    }

    fn outcome(&self) -> &Counters {
        &self.dispatch.outcome
    }

    #[inline(always)]
    fn serve(
        &mut self,
        exits: &mut Exits,
        function: &mut (impl Function + ?Sized),
        now: Time,
    ) -> Result<usize> {
        if self.is_blocked() {
            return self.unblock(exits, false).map(|()| 0);
        }
        let received = self.rx.recv(&mut exits.pool, &mut self.dispatch.batch)?;
        if received == 0 {
            return Ok(0);
        }
        self.dispatch.run(exits, function, received, now)?;
        Ok(received)
    }

    fn limit_batch(&mut self, frames: u64) -> Result<()> {
        let capacity = frames.min(self.full_batch as u64) as usize;
        if capacity == self.dispatch.batch.capacity() || self.is_blocked() {
            return Ok(());
        }
        self.dispatch.batch.set_capacity(capacity)
    }

    #[inline(always)]
    fn is_blocked(&self) -> bool {
        self.dispatch.is_blocked()
    }

    #[inline(always)]
    fn unblock(&mut self, exits: &mut Exits, insists: bool) -> Result<()> {
        self.dispatch.unblock(exits, insists)
    }

    fn is_drained(&mut self, exits: &mut Exits, insists: bool) -> Result<bool> {
        // Each port has a lane, so each lane answers for its own port's output.
        Ok(exits.is_drained(self.id(), insists)? && !self.is_blocked())
    }

    fn abandon(&mut self, exits: &mut Exits) -> Result<()> {
        self.dispatch.abandon(exits)
    }

    fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        self.rx.upcoming(patience)
    }

    fn wakeup(&self) -> Option<&Wakeup> {
        self.rx.wakeup()
    }

    fn arm(&mut self, exits: &mut Exits) -> Result<bool> {
        self.rx.arm(&mut exits.pool)
    }
}
