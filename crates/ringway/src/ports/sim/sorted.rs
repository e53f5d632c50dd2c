//! A replayed file for several queues, each of which takes its frames at its own pace.
//!
//! Frames are read ahead into a line for the queue that the card will choose. So one queue never
//! waits for another, until that one's line is full.

use crate::{Result, Time};
use ringway_core::Upcoming;
use ringway_sim::{InProcess, Replay, Source};
use std::{collections::VecDeque, time::Duration};

/// How far the file may be read ahead of one queue.
const LINE_BYTES: usize = 1 << 20;
/// What keeping a frame costs beside its bytes.
const OVERHEAD: usize = 64;

pub struct Sorted {
    pub replay: Replay,
    pub lines: Vec<Line>,
    /// The latest timestamp that was read.
    clock: Time,
}

/// The frames that wait for one queue. As a source it gives those of one [`Moment`].
#[derive(Default)]
pub struct Line {
    frames: VecDeque<(Moment, Vec<u8>)>,
    bytes: usize,
    open: Moment,
    /// The buffers of frames that have gone, so that a replay soon stops allocating.
    spare: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Moment {
    timestamp: Time,
    /// The latest timestamp up to here in the whole file, where a single queue's clock would be.
    clock: Time,
}

/// What comes next for one queue.
pub enum Next {
    Known(Upcoming),
    /// Another queue has to take frames first. Nothing of this one's comes before that time.
    NotBefore(Time),
}

impl Sorted {
    pub fn new(replay: Replay, queues: u16) -> Self {
        let lines = (0..queues).map(|_| Line::default()).collect();
        Self { replay, lines, clock: Time::default() }
    }

    /// Reads on until `wanted` frames wait for `queue`, or as far as it can.
    pub fn read_ahead(&mut self, card: &InProcess, queue: usize, wanted: usize) -> Result<Next> {
        let mut stop = Ok(Next::Known(Upcoming::Pending));
        while self.lines[queue].frames.len() < wanted {
            let Some(reason) = self.sort_one(card).transpose() else { continue };
            stop = reason;
            break;
        }
        let first = self.lines[queue].frames.front();
        first.map_or(stop, |(moment, _)| Ok(Next::Known(Upcoming::At(moment.clock))))
    }

    /// Moves the file's next frame to its line, or says what prevents that.
    fn sort_one(&mut self, card: &InProcess) -> Result<Option<Next>> {
        let timestamp = match self.replay.upcoming(Duration::ZERO)? {
            Upcoming::At(timestamp) => timestamp,
            other => return Ok(Some(Next::Known(other))),
        };
        let Some(frame) = self.replay.peek() else {
            return Ok(Some(Next::Known(Upcoming::Pending)));
        };
        self.clock = self.clock.max(timestamp);
        let line = &mut self.lines[card.with_card(|card| card.queue_of(frame))];
        if line.bytes >= LINE_BYTES {
            return Ok(Some(Next::NotBefore(self.clock)));
        }
        let mut copy = line.spare.pop().unwrap_or_default();
        frame.clone_into(&mut copy);
        line.bytes += copy.len() + OVERHEAD;
        line.frames.push_back((Moment { timestamp, clock: self.clock }, copy));
        self.replay.advance();
        Ok(None)
    }
}

impl Line {
    /// Lets the frames of the next moment through, and gives their timestamp.
    pub fn open_next(&mut self) -> Option<Time> {
        self.open = self.frames.front()?.0;
        Some(self.open.timestamp)
    }

    /// The file's clock at the frames that were let through last.
    pub fn clock(&self) -> Time {
        self.open.clock
    }
}

impl Source for Line {
    fn peek(&mut self) -> Option<&[u8]> {
        self.frames.front().filter(|(moment, _)| *moment == self.open).map(|(_, frame)| &frame[..])
    }

    fn advance(&mut self) {
        let Some((_, frame)) = self.frames.pop_front() else { return };
        self.bytes -= frame.len() + OVERHEAD;
        // Large buffers would in time fill the line, whatever the frames' sizes.
        self.spare.extend(Some(frame).filter(|frame| frame.capacity() <= 2048));
    }

    fn waits(&self) -> bool {
        true
    }
}
