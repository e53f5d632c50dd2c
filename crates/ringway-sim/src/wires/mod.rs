//! What a card's port is plugged into. Frames exclude the CRC.

mod cable;
mod file;
mod generator;

pub use cable::{CableEnd, cable};
pub use file::{Recording, Replay};
pub use generator::Generator;

use std::collections::VecDeque;

/// Frames that arrive at a card. The card pads those under 60 bytes with zeros.
pub trait Source: Send {
    /// The next frame, if one is there now. It stays the next until [`advance`](Self::advance).
    fn peek(&mut self) -> Option<&[u8]>;

    /// Moves past the frame that `peek` gave.
    fn advance(&mut self);

    /// Whether frames wait while receive is off or the ring is full.
    ///
    /// If not, they fill the card's own buffer and are then dropped and counted.
    fn waits(&self) -> bool;
}

/// Where a card's frames go. They have at least 60 bytes.
pub trait Sink: Send {
    /// Whether it takes another frame now. Transmit stalls while it does not.
    fn is_ready(&mut self) -> bool;

    /// Takes a frame, after `is_ready` said that it would.
    fn put(&mut self, frame: &[u8]);

    /// Hears which transmit queue the next frames are from.
    fn turn_to(&mut self, _queue: usize) {}
}

/// A wire on which nothing arrives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silence;

impl Source for Silence {
    fn peek(&mut self) -> Option<&[u8]> {
        None
    }

    fn advance(&mut self) {}

    fn waits(&self) -> bool {
        true
    }
}

/// A wire that takes every frame and keeps none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Discard;

impl Sink for Discard {
    fn is_ready(&mut self) -> bool {
        true
    }

    fn put(&mut self, _: &[u8]) {}
}

/// Frames in memory, as a source or a sink for tests. The default is empty, lossless and ready.
#[derive(Clone, Debug, Default)]
pub struct FrameQueue {
    /// The frames, oldest first.
    pub frames: VecDeque<Vec<u8>>,
    /// As a source: frames arrive whether or not the card has room.
    pub is_lossy: bool,
    /// As a sink: it is not ready while it holds this many frames.
    pub limit: Option<usize>,
}

impl FromIterator<Vec<u8>> for FrameQueue {
    fn from_iter<I: IntoIterator<Item = Vec<u8>>>(frames: I) -> Self {
        Self { frames: frames.into_iter().collect(), ..Self::default() }
    }
}

impl Source for FrameQueue {
    fn peek(&mut self) -> Option<&[u8]> {
        self.frames.front().map(Vec::as_slice)
    }

    fn advance(&mut self) {
        self.frames.pop_front();
    }

    fn waits(&self) -> bool {
        !self.is_lossy
    }
}

impl Sink for FrameQueue {
    fn is_ready(&mut self) -> bool {
        self.limit.is_none_or(|limit| self.frames.len() < limit)
    }

    fn put(&mut self, frame: &[u8]) {
        self.frames.push_back(frame.to_vec());
    }
}
