//! One direction: frames that arrive when they are due, and their check and time as they leave.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hdrhistogram::Histogram;
use ringway_sim::{Sink, Source};

use super::schedule::Schedule;
use crate::traffic::Tape;

/// A model that is behind must go on transmitting, or it would fill the rings by itself.
const MOST_ARRIVALS_PER_STEP: u64 = 32;
/// Beyond this, the model is catching up and no longer keeps the rate.
pub const BEHIND_NS: u64 = 100_000;
const LONGEST_NS: u64 = 1 << 42;

/// What became of the timed frames of both directions.
pub struct Tally {
    /// From due to gone, for each frame that left.
    pub latencies: Histogram<u64>,
    /// From due to offered, for each frame.
    pub lateness: Histogram<u64>,
    /// Frames that found the receive ring full.
    pub missed: u64,
    /// Those of them that the model offered while it was behind.
    pub missed_while_behind: u64,
}

impl Tally {
    pub fn new() -> Self {
        let [latencies, lateness] = [(); 2].map(|()| {
            let mut times = Histogram::new_with_max(LONGEST_NS, 3).expect("the bounds are valid");
            // This takes the page faults now.
            std::hint::black_box(&mut times).reset();
            times
        });
        Self { latencies, lateness, missed: 0, missed_while_behind: 0 }
    }
}

/// Plays a tape in a loop. A frame that is lost keeps its place on the tape for the next turn.
pub struct Lane {
    tape: Tape,
    /// The places on the tape of the next frame to arrive, and of the oldest under way.
    arriving: usize,
    leaving: usize,
    /// When each frame under way was due, if it is timed.
    under_way: VecDeque<Option<u64>>,
    turn: u64,
    /// How many more frames the program must receive in this round.
    owed: u64,
}

impl Lane {
    pub fn new(tape: Tape) -> Self {
        let under_way = VecDeque::with_capacity(2048);
        Self { tape, arriving: 0, leaving: 0, under_way, turn: 0, owed: 0 }
    }

    pub fn has_traffic(&self) -> bool {
        !self.tape.arrivals.is_empty()
    }

    /// Starts a round, and says how many frames the program will get.
    pub fn begin(&mut self, schedule: &Schedule) -> u64 {
        self.under_way.iter_mut().for_each(|due| *due = None);
        (self.turn, self.owed) = (0, if self.has_traffic() { schedule.asked } else { 0 });
        self.owed
    }

    pub fn is_done(&self) -> bool {
        self.owed == 0
    }

    /// The frames that are due at `now`, for one step of the card.
    pub fn arrivals<'a>(&'a mut self, schedule: &'a Schedule, now: Duration) -> Arrivals<'a> {
        let (now, first) = (now.as_nanos() as u64, self.turn);
        let most = first + self.owed.min(MOST_ARRIVALS_PER_STEP);
        let end = (first..most).find(|&turn| schedule.due(turn) > now).unwrap_or(most);
        Arrivals { lane: self, schedule, now, first, end }
    }

    /// Takes what the other card sends in one step, in a round that began at `start`.
    pub fn departures<'a>(
        &'a mut self,
        start: Instant,
        latencies: &'a mut Histogram<u64>,
    ) -> Departures<'a> {
        Departures { lane: self, latencies, start, now: None, verdict: Ok(()) }
    }

    fn after(&self, place: usize) -> usize {
        if place + 1 == self.tape.arrivals.len() { 0 } else { place + 1 }
    }

    /// Finds `sent` among the frames under way, and gives when it was due.
    ///
    /// The program has dropped the older ones. If it sends one of those later, that fails.
    fn identify(&mut self, sent: &[u8]) -> Result<Option<u64>> {
        let oldest = self.leaving;
        while let Some(due) = self.under_way.pop_front() {
            let place = self.leaving;
            self.leaving = self.after(place);
            if sent == self.tape.departures[place] {
                return Ok(due);
            }
        }
        if self.tape.departures.iter().any(|frame| sent == frame) {
            bail!("a frame left twice or out of order: {sent:02x?}");
        }
        match self.tape.departures.get(oldest) {
            Some(due) => bail!("a frame was changed: {sent:02x?} left when {due:02x?} was due"),
            None => bail!("a frame left that never arrived: {sent:02x?}"),
        }
    }
}

pub struct Arrivals<'a> {
    lane: &'a mut Lane,
    schedule: &'a Schedule,
    now: u64,
    /// The turns that this step offers.
    first: u64,
    end: u64,
}

impl Arrivals<'_> {
    /// Loses the frames that the card had no descriptors for.
    pub fn end(self, tally: &mut Tally) {
        let timed = &self.schedule.timed;
        for turn in self.first.max(timed.start)..self.end.min(timed.end) {
            let late = self.now - self.schedule.due(turn);
            tally.lateness.saturating_record(late);
            if turn >= self.lane.turn {
                tally.missed += 1;
                tally.missed_while_behind += u64::from(late > BEHIND_NS);
            }
        }
        self.lane.turn = self.end;
    }
}

impl Source for Arrivals<'_> {
    fn peek(&mut self) -> Option<&[u8]> {
        (self.lane.turn < self.end).then(|| &self.lane.tape.arrivals[self.lane.arriving][..])
    }

    fn advance(&mut self) {
        let Self { lane, schedule, .. } = self;
        let due = schedule.timed.contains(&lane.turn).then(|| schedule.due(lane.turn));
        lane.under_way.push_back(due);
        lane.arriving = lane.after(lane.arriving);
        lane.turn += 1;
        lane.owed -= 1;
    }

    /// So that no frame goes to the card's own buffer, which only some drivers would use.
    fn waits(&self) -> bool {
        true
    }
}

pub struct Departures<'a> {
    lane: &'a mut Lane,
    latencies: &'a mut Histogram<u64>,
    start: Instant,
    /// Read at the step's first frame. The doorbell had been rung for all of them by then.
    now: Option<u64>,
    verdict: Result<()>,
}

impl Departures<'_> {
    /// Whether any frame left, or what was wrong with one.
    pub fn end(self) -> Result<bool> {
        self.verdict.map(|()| self.now.is_some())
    }
}

impl Sink for Departures<'_> {
    fn is_ready(&mut self) -> bool {
        self.verdict.is_ok()
    }

    fn put(&mut self, frame: &[u8]) {
        let now = *self.now.get_or_insert_with(|| self.start.elapsed().as_nanos() as u64);
        match self.lane.identify(frame) {
            Ok(Some(due)) => self.latencies.saturating_record(now.saturating_sub(due)),
            Ok(None) => {}
            Err(wrong) => self.verdict = Err(wrong),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A lane with a frame each microsecond, whose card takes `taken` of those due at `now`.
    fn offered(now: Duration, taken: usize) -> (Lane, Tally) {
        let frames = |first: u8| Vec::from_iter((first..first + 100).map(|byte| [byte; 60]));
        let mut lane = Lane::new(Tape { arrivals: frames(0), departures: frames(100) });
        let (schedule, mut tally) = (Schedule::new(1e6, 0.0, 1.0), Tally::new());
        lane.begin(&schedule);
        let mut arrivals = lane.arrivals(&schedule, now);
        (0..taken).for_each(|_| arrivals.advance());
        arrivals.end(&mut tally);
        (lane, tally)
    }

    #[test]
    fn frames_that_find_the_ring_full_are_lost() {
        let (lane, tally) = offered(Duration::from_micros(9), 4);
        assert_eq!((tally.lateness.len(), tally.missed, tally.missed_while_behind), (10, 6, 0));
        assert_eq!(lane.under_way, [0, 1000, 2000, 3000].map(Some));
    }

    #[test]
    fn a_stall_of_the_model_counts_in_both_times() {
        let stall = Duration::from_millis(50);
        let (mut lane, mut tally) = offered(stall, 30);
        assert_eq!((tally.lateness.len(), tally.missed_while_behind), (32, 2));
        lane.departures(Instant::now() - stall, &mut tally.latencies).put(&[100; 60]);
        assert!(tally.lateness.min() > 49_000_000 && tally.latencies.min() > 49_000_000);
    }

    #[test]
    fn a_frame_leaves_once_in_order_and_as_recorded() {
        let verdict = |sent: &[u8]| {
            let (mut lane, _) = offered(Duration::from_micros(9), 4);
            let dues = sent.iter().map(|&byte| lane.identify(&[byte; 60]));
            dues.collect::<Result<Vec<_>>>().map_err(|error| error.to_string())
        };
        assert_eq!(verdict(&[100, 102]), Ok(vec![Some(0), Some(2000)]));
        for sent in [[100, 100], [101, 100], [100, 104]] {
            assert!(verdict(&sent).unwrap_err().contains("twice or out of order"));
        }
        assert!(verdict(&[0]).unwrap_err().contains("was changed"));
    }
}
