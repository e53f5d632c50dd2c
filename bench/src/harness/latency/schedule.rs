//! When each frame of one direction is due.

use std::ops::Range;

/// More than a program can have in hand, so that every timed frame leaves within its round.
const LEAD_OUT_FRAMES: u64 = 512;

/// Frames are numbered by their turn on the wire, whether or not they are lost.
pub struct Schedule {
    gap_ns: f64,
    pub timed: Range<u64>,
    /// How many the program is asked for. The wire goes on until it has had those.
    pub asked: u64,
}

impl Schedule {
    /// So many frames a second, which are timed for `seconds` after `lead_in` seconds.
    pub fn new(rate: f64, lead_in: f64, seconds: f64) -> Self {
        let [first, count] = [lead_in, seconds].map(|time| (rate * time).round() as u64);
        let timed = first..first + count;
        Self { gap_ns: 1e9 / rate, asked: timed.end + LEAD_OUT_FRAMES, timed }
    }

    pub fn one_untimed_frame() -> Self {
        Self { gap_ns: 1e3, timed: 0..0, asked: 1 }
    }

    /// In nanoseconds from the start of the round.
    pub fn due(&self, turn: u64) -> u64 {
        (turn as f64 * self.gap_ns) as u64
    }
}
