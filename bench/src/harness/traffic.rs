//! The frames that arrive on one card, and the check of those that leave the other.

use std::fmt;

use anyhow::{Context, Result, ensure};
use ringway_bench::TOUCHED_BYTE;

use crate::flows::{Flows, Label};
use crate::queues::{self, UnderWay};

/// A closed ring gets its buffers back one round later, so two rounds and the late frames must fit.
pub const FULL_ROUND: usize = 224;
const LONGEST_BURST: usize = 96;
const MOST_LATE: usize = 32;
pub const SHORTEST: usize = 60;
pub const LONGEST: usize = 1514;

/// Two local addresses, and the EtherType for experiments.
pub const HEADER: [u8; 14] = [2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x88, 0xb5];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// 224 frames of 60 bytes per port and round
    Plain,
    /// Random lengths from 60 to 1,514 bytes
    Mixed,
    /// A random number of frames, up to 96, per port and round
    Bursts,
    /// Up to 32 of a round's frames are completed only after the next round
    Late,
    /// As plain, but a function's flows are TCP connections, not UDP
    Tcp,
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, formatter)
    }
}

/// Plain frames as they arrived, and as they left once they had passed the check.
#[derive(Default)]
pub struct Tape {
    pub arrivals: Vec<[u8; SHORTEST]>,
    pub departures: Vec<[u8; SHORTEST]>,
}

/// One direction's frames. Every driver gets the same ones, as the seed is fixed.
pub struct Stream {
    shape: Shape,
    direction: u8,
    /// `None` for a driver, which gets numbered frames to touch.
    flows: Option<Flows>,
    random: fastrand::Rng,
    next_sequence: u64,
    next_length: usize,
    /// The start of a driver's frames for each queue.
    headers: Vec<Vec<u8>>,
    under_way: UnderWay,
    frame: Vec<u8>,
    /// While there is one, the traffic is recorded on it.
    pub tape: Option<Tape>,
}

impl Stream {
    pub fn new(shape: Shape, direction: u8, flows: Option<Flows>, queues: u16) -> Self {
        Self {
            shape,
            direction,
            flows,
            random: fastrand::Rng::with_seed(direction.into()),
            next_sequence: 0,
            next_length: SHORTEST,
            headers: if queues > 1 { queues::headers(queues) } else { vec![HEADER.into()] },
            under_way: UnderWay::default(),
            frame: Vec::new(),
            tape: None,
        }
    }

    /// The sizes of rounds that bring one frame of each flow.
    pub fn lap(&self) -> impl Iterator<Item = usize> + use<> {
        let flows = self.flows.as_ref().map_or(0, Flows::count);
        (0..flows).step_by(FULL_ROUND).map(move |done| FULL_ROUND.min(flows - done))
    }

    /// Has the queues take turns, once the laps have opened a function's flows.
    pub fn share_out(&mut self) -> Result<()> {
        match (&mut self.flows, self.headers.len()) {
            (Some(flows), queues @ 2..) => flows.share_out(queues as u16),
            _ => Ok(()),
        }
    }

    /// How many frames arrive before the next round, as many for each queue.
    pub fn round_size(&mut self) -> usize {
        self.headers.len()
            * match self.shape {
                _ if self.flows.as_ref().is_some_and(|flows| flows.count() == 0) => 0,
                Shape::Bursts => self.random.usize(..=LONGEST_BURST),
                _ => FULL_ROUND,
            }
    }

    /// How many frames the card leaves in its transmit ring until after the next round.
    pub fn late_frames(&mut self) -> usize {
        match self.shape {
            Shape::Late => self.random.usize(..=MOST_LATE),
            _ => 0,
        }
    }

    pub fn under_way(&self) -> usize {
        self.under_way.count()
    }

    pub fn next_frame(&mut self) -> &[u8] {
        let label = self.next_label();
        match &self.flows {
            Some(flows) => flows.arrival(label, &mut self.frame),
            None => self.build(label),
        }
        &self.frame
    }

    /// Notes that the next frame has arrived.
    pub fn advance(&mut self) {
        if let Some(tape) = &mut self.tape {
            tape.arrivals.extend(self.frame.first_chunk());
        }
        self.under_way.add(self.next_label());
        self.next_sequence += 1;
        if let Some(flows) = &mut self.flows {
            flows.reach(self.next_sequence);
        }
        if self.shape == Shape::Mixed {
            self.next_length = self.random.usize(SHORTEST..=LONGEST);
        }
    }

    /// Checks that `sent` is the oldest frame under way, changed as it should be.
    ///
    /// With several queues it need only be the oldest of its flow.
    pub fn check(&mut self, sent: &[u8]) -> Result<()> {
        if let Some(tape) = &mut self.tape {
            tape.departures.extend(sent.first_chunk());
        }
        let sequence = self.sequence_in(sent);
        let label = match self.headers.len() {
            1 => self.under_way.take_oldest()?,
            _ => self.under_way.take(sequence.context("a frame left without its number")?)?,
        };
        if let Some(flows) = &self.flows {
            return flows.check(label, sent, &mut self.frame);
        }
        let Label { sequence: due, length, .. } = label;
        if let Some(sequence) = sequence {
            ensure!(sequence == due, "frame {sequence} left when frame {due} was due");
        }
        ensure!(sent.len() == length, "frame {due} left with {} bytes of {length}", sent.len());
        self.build(label);
        let (before, after) = (self.frame[TOUCHED_BYTE], sent[TOUCHED_BYTE]);
        ensure!(
            after == before.wrapping_add(1),
            "frame {due} was not touched once: byte {TOUCHED_BYTE} went from {before} to {after}"
        );
        self.frame[TOUCHED_BYTE] = after;
        ensure!(sent == self.frame, "frame {due} was changed outside byte {TOUCHED_BYTE}");
        Ok(())
    }

    fn sequence_in(&self, frame: &[u8]) -> Option<u64> {
        match &self.flows {
            Some(flows) => flows.sequence_in(frame),
            None => Some(u64::from_be_bytes(*frame.get(self.headers[0].len()..)?.first_chunk()?)),
        }
    }

    fn next_label(&self) -> Label {
        let queue = self.next_sequence as usize % self.headers.len();
        let flow = self.flows.as_ref().map_or(queue, |flows| flows.flow_of(self.next_sequence));
        Label { sequence: self.next_sequence, length: self.next_length, flow }
    }

    fn build(&mut self, Label { sequence, length, flow }: Label) {
        self.frame.clear();
        self.frame.extend(&self.headers[flow]);
        self.frame.extend(sequence.to_be_bytes());
        self.frame.push(self.direction);
        self.frame.resize(length, sequence as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(change: impl Fn(&mut Vec<u8>)) -> String {
        let mut stream = Stream::new(Shape::Plain, 0, None, 1);
        let mut frame = stream.next_frame().to_vec();
        stream.advance();
        frame[TOUCHED_BYTE] += 1;
        change(&mut frame);
        stream.check(&frame).map_or_else(|error| error.to_string(), |()| "good".into())
    }

    #[test]
    fn only_the_touched_frame_passes() {
        assert_eq!(verdict(|_| ()), "good");
        assert!(verdict(|frame| frame[TOUCHED_BYTE] += 1).contains("went from 0 to 2"));
        assert!(verdict(|frame| frame.push(0)).contains("61 bytes of 60"));
        assert!(verdict(|frame| frame.clear()).contains("0 bytes of 60"));
        assert!(verdict(|frame| frame[59] ^= 1).contains("changed outside"));
    }

    #[test]
    fn a_frame_cannot_leave_twice_or_where_it_came_from() {
        let [mut there, mut back] =
            [0, 1].map(|direction| Stream::new(Shape::Plain, direction, None, 1));
        let mut frame = there.next_frame().to_vec();
        frame[TOUCHED_BYTE] += 1;
        there.advance();
        back.advance();
        assert!(back.check(&frame).is_err());
        assert!(there.check(&frame).is_ok());
        assert!(there.check(&frame).is_err());
    }
}
