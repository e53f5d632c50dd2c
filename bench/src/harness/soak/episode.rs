//! What the seed decides: a stretch of traffic, and what goes wrong in it.

use std::fmt;

use fastrand::Rng;
use ringway_sim::Fault;

use crate::traffic::{LONGEST, SHORTEST};

/// Enough of the shortest frames to fill both rings and the card's own buffer.
const MOST_FRAMES: u64 = 12_000;

/// It ends when every frame has left or is known to have been dropped.
pub struct Episode {
    /// By the port at which the frames arrive.
    pub plans: [Plan; 2],
}

/// One port's part in an episode.
#[derive(Clone, Default)]
pub struct Plan {
    pub frames: u64,
    pub longest: usize,
    pub longest_burst: u64,
    /// The faults of its card.
    pub faults: Vec<Fault>,
    /// Frames arrive whether or not the card has room.
    pub is_overloaded: bool,
    pub has_long_frames: bool,
    /// The wire on which the frames leave stands still now and then.
    pub has_stalls: bool,
    pub seed: u64,
}

impl Plan {
    fn random(random: &mut Rng) -> Self {
        let mut one_in = |chances: u8| random.u8(..chances) == 0;
        let is_overloaded = one_in(16);
        let mut faults = Vec::from_iter([Fault::LateCompletion, Fault::TxPause]);
        // A frame from the card's own buffer would be spoiled later, when nobody can tell which.
        if !is_overloaded {
            faults.extend([Fault::BadLength, Fault::MissingEop]);
        }
        faults.retain(|_| one_in(12));
        let (has_long_frames, has_stalls, is_brief) = (one_in(16), one_in(8), one_in(4));
        Self {
            frames: random.u64(..=if is_brief { 64 } else { MOST_FRAMES }),
            longest: [SHORTEST, SHORTEST, 256, LONGEST][random.usize(..4)],
            longest_burst: 1 << random.u8(2..=10),
            faults,
            is_overloaded,
            has_long_frames,
            has_stalls: has_stalls || is_overloaded,
            seed: random.u64(..),
        }
    }

    /// Whether the card may drop or spoil a frame.
    pub fn may_lose(&self) -> bool {
        let spoils = |fault: &Fault| matches!(fault, Fault::BadLength | Fault::MissingEop);
        self.is_overloaded || self.has_long_frames || self.faults.iter().any(spoils)
    }

    fn troubles(&self) -> impl Iterator<Item = &'static str> {
        let of_wires = [
            self.is_overloaded.then_some("overload"),
            self.has_long_frames.then_some("long-frames"),
            self.has_stalls.then_some("tx-stall"),
        ];
        self.faults.iter().map(|fault| fault.name()).chain(of_wires.into_iter().flatten())
    }
}

impl Episode {
    /// The first one waits for the forwarder to start. The second has it use all its buffers, so
    /// that their pages are not taken for a leak later.
    pub fn numbered(number: u64, random: &mut Rng) -> Self {
        let plan = |_| {
            let seed = random.u64(..);
            let calm =
                Plan { frames: 1, longest: LONGEST, longest_burst: 64, seed, ..Plan::default() };
            match number {
                0 => calm,
                1 => Plan { frames: MOST_FRAMES, has_stalls: true, ..calm },
                _ => Plan::random(random),
            }
        };
        Self { plans: std::array::from_fn(plan) }
    }

    /// The names of what goes wrong at either port, each once.
    pub fn troubles(&self) -> impl Iterator<Item = &'static str> {
        std::collections::BTreeSet::from_iter(self.plans.iter().flat_map(Plan::troubles))
            .into_iter()
    }
}

impl fmt::Display for Episode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = self.plans.each_ref().map(|plan| {
            let troubles = String::from_iter(plan.troubles().flat_map(|name| [", ", name]));
            format!("{} frames of up to {} bytes{troubles}", plan.frames, plan.longest)
        });
        write!(out, "port 0: {first}; port 1: {second}")
    }
}
