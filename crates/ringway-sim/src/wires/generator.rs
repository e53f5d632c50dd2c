//! Endless traffic.

use super::Source;
use core::ops::Range;

/// Bytes 48 and 49 stay free for a forwarder to touch.
const SEQUENCE: Range<usize> = 52..60;
const IP_CHECKSUM: usize = 24;
const SOURCE_HOST: usize = 28;
const SOURCE_PORT: usize = 34;

#[rustfmt::skip]
const HEADERS: [u8; 42] = [
    0x02, 0, 0, 0, 0, 0x01, 0x02, 0, 0, 0, 0, 0xFE, 0x08, 0x00,
    // 198.18.0.1 to 198.19.0.1, from the range that is set aside for benchmarks.
    0x45, 0, 0, 46, 0, 0, 0, 0, 64, 17, 0xEE, 0x97, 198, 18, 0, 1, 198, 19, 0, 1,
    // Port 1024 to the discard port, without a checksum.
    0x04, 0x00, 0, 9, 0, 26, 0, 0,
];

/// Frames are prepared this far ahead: copying bytes that were only just stored stalls a CPU.
const AHEAD: usize = 8;

/// A lossless source of valid 60-byte IPv4/UDP frames, numbered from 0, for the default address.
#[derive(Clone, Debug)]
pub struct Generator {
    frames: [[u8; 60]; AHEAD],
    next: u64,
}

impl Generator {
    /// A generator whose next frame has the number 0.
    pub fn new() -> Self {
        Self { frames: core::array::from_fn(|number| Self::frame(number as u64)), next: 0 }
    }

    /// The same for another flow, whose source address and port are higher by `flow`.
    pub fn of_flow(flow: u8) -> Self {
        Self::varied(SOURCE_HOST, flow)
    }

    /// The same with the destination address in place of the source address.
    pub fn to_destination(flow: u8) -> Self {
        Self::varied(SOURCE_HOST + 4, flow)
    }

    fn varied(host: usize, flow: u8) -> Self {
        let mut generator = Self::new();
        for frame in &mut generator.frames {
            for (at, step) in [(host, 1), (SOURCE_PORT, 1), (IP_CHECKSUM, -1)] {
                let word = u16::from_be_bytes([frame[at], frame[at + 1]]);
                let word = word.wrapping_add_signed(step * i16::from(flow));
                frame[at..at + 2].copy_from_slice(&word.to_be_bytes());
            }
        }
        generator
    }

    /// The frame with this number, which is big-endian in its last eight bytes.
    pub fn frame(number: u64) -> [u8; 60] {
        let mut frame = [0; 60];
        frame[..HEADERS.len()].copy_from_slice(&HEADERS);
        frame[SEQUENCE].copy_from_slice(&number.to_be_bytes());
        frame
    }

    /// The number in one of these frames, or nothing if it is too short.
    pub fn sequence_of(frame: &[u8]) -> Option<u64> {
        Some(u64::from_be_bytes(frame.get(SEQUENCE)?.try_into().ok()?))
    }
}

impl Default for Generator {
    fn default() -> Self {
        Self::new()
    }
}

impl Source for Generator {
    fn peek(&mut self) -> Option<&[u8]> {
        Some(&self.frames[self.next as usize % AHEAD])
    }

    fn advance(&mut self) {
        let number = self.next + AHEAD as u64;
        self.frames[number as usize % AHEAD][SEQUENCE].copy_from_slice(&number.to_be_bytes());
        self.next += 1;
    }

    fn waits(&self) -> bool {
        true
    }
}
