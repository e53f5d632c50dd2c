//! Merging replayed captures in the order of their timestamps.

use crate::{Error, Result, Time};
use ringway_core::Upcoming;
use std::time::Duration;

/// The inputs that replay files.
#[derive(Default)]
pub struct Replays {
    /// The lanes whose files have not ended, in port order.
    pub unfinished: Vec<usize>,
    /// The first file's failure, kept until the others have ended.
    pub failure: Option<Error>,
    /// The last turn that was given out.
    pub last_turn: Option<Turn>,
}

/// The frames of one lane that have one timestamp. The earliest turn is the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub timestamp: Time,
    pub lane: usize,
}

impl Replays {
    /// Whose turn it is. While any file's next frame is unknown, that cannot be told.
    ///
    /// It lets `upcoming` wait up to `patience` for one such frame.
    pub fn next_turn(
        &mut self,
        mut upcoming: impl FnMut(usize, Duration) -> Result<Upcoming>,
        mut patience: Duration,
    ) -> Option<Turn> {
        let mut earliest: Option<Turn> = None;
        let mut is_known = true;
        self.unfinished.retain(|&lane| match upcoming(lane, patience) {
            Ok(Upcoming::At(timestamp)) => {
                let turn = Turn { timestamp, lane };
                earliest = Some(earliest.map_or(turn, |earliest| earliest.min(turn)));
                true
            }
            Ok(Upcoming::Pending) => {
                (is_known, patience) = (false, Duration::ZERO);
                true
            }
            ended => {
                self.failure = self.failure.take().or(ended.err());
                false
            }
        });
        earliest.filter(|_| is_known)
    }
}
