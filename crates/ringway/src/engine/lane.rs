//! What the two engines have in common: a lane takes one input's frames to their outputs.

use super::dispatch::Exits;
use crate::{Counters, Function, PortId, Result, Time};
use ringway_core::Upcoming;
use ringway_linux::Wakeup;
use std::time::Duration;

pub trait Lane {
    /// What all lanes of an engine share.
    type Shared;

    /// Where frames that another worker has handed over can leave.
    fn exits(shared: &mut Self::Shared) -> Option<&mut Exits>;

    fn id(&self) -> PortId;

    /// What became of the frames that arrived here.
    fn outcome(&self) -> &Counters;

    /// Takes a batch through `function`, and returns how many frames came.
    fn serve(
        &mut self,
        shared: &mut Self::Shared,
        function: &mut (impl Function + ?Sized),
        now: Time,
    ) -> Result<usize>;

    /// Makes the next batches no larger than `frames`, which is at least 1.
    fn limit_batch(&mut self, frames: u64) -> Result<()>;

    /// Whether it has frames that another lane's could overtake, and that no interrupt announces.
    fn is_blocked(&self) -> bool;

    /// Moves those frames on. If it `insists`, an output that stays stuck is an error.
    fn unblock(&mut self, shared: &mut Self::Shared, insists: bool) -> Result<()>;

    /// Whether all that this lane gave to its outputs has left.
    fn is_drained(&mut self, shared: &mut Self::Shared, insists: bool) -> Result<bool>;

    /// Counts the frames that it still holds as dropped.
    fn abandon(&mut self, shared: &mut Self::Shared) -> Result<()>;

    fn upcoming(&mut self, patience: Duration) -> Result<Upcoming>;

    fn wakeup(&self) -> Option<&Wakeup>;

    /// As [`RxQueue::arm`](crate::RxQueue::arm).
    fn arm(&mut self, shared: &mut Self::Shared) -> Result<bool>;
}
