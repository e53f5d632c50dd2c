//! What is to be measured. Rates are frames per second in each direction.

use std::time::Duration;

use ringway::Result;

use crate::{commands::generate::traffic::Path, options::wrong_usage, units::Rate};

pub const CRC: usize = 4;
const PREAMBLE_AND_GAP: usize = 20;
/// More than any link carries, and little enough that counts cannot overflow.
const MAX_RATE: u64 = 1_000_000_000;

pub struct Plan {
    /// Tells this run's frames from any other's.
    pub run: u32,
    /// From A to B, and back. A direction has the number of the port that sends.
    pub paths: [Path; 2],
    /// How many of them are measured.
    pub directions: usize,
    pub sizes: Vec<usize>,
    pub flows: u32,
    /// The slower link's speed.
    pub megabits: Option<u32>,
    pub rate: Option<Rate>,
    /// In parts per billion, as is `resolution`.
    pub loss: u64,
    pub resolution: u64,
    pub trial: Duration,
    pub settle: Duration,
    pub patience: Duration,
}

impl Plan {
    pub fn line_rate(&self, size: usize) -> Option<u64> {
        let bits = 8 * (size + CRC + PREAMBLE_AND_GAP) as u64;
        self.megabits.map(|megabits| u64::from(megabits) * 1_000_000 / bits)
    }

    /// Where the search starts.
    pub fn highest_rate(&self, size: usize) -> Result<u64> {
        let asked = self.rate.map(|rate| match rate {
            Rate::Frames(frames) => frames / 1000,
            Rate::Bits(bits) => bits / 1000 / (8 * size as u64),
        });
        match asked.into_iter().chain(self.line_rate(size)).min() {
            None => Err(wrong_usage(
                "neither port knows the speed of its link",
                "give the highest rate to try, like --rate 1mpps",
            )),
            Some(0) => Err(wrong_usage(
                format!("--rate is under one frame of {size} bytes a second"),
                "give a higher one",
            )),
            Some(rate) => Ok(rate.min(MAX_RATE)),
        }
    }
}
