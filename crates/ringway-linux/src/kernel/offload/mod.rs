//! What a card's offloads do, in software, so that one system call carries many frames.
//!
//! A *packet* is what a TAP reads and writes: a virtio-net header, then a frame whose checksum may
//! be unfinished and whose TCP or UDP payload may be that of many frames.

mod coalesce;
mod fuzz;
mod headers;
mod segment;
#[cfg(test)]
mod tests;

pub use coalesce::{Coalescer, MAX_FRAMES};
pub use fuzz::fuzz_offloads;
pub use segment::Cut;

use ringway_core::checksum::Sum;

pub const NOTE_LEN: usize = 10;
/// A note, an Ethernet header with two tags and the longest IPv6 packet.
pub const MAX_PACKET: usize = NOTE_LEN + 22 + 40 + 0xffff;

const NEEDS_CHECKSUM: u8 = 1;
const GSO_NONE: u8 = 0;
const GSO_TCP4: u8 = 1;
const GSO_TCP6: u8 = 4;
const GSO_UDP: u8 = 5;
const GSO_ECN: u8 = 0x80;

/// The virtio-net header.
#[derive(Clone, Copy, Debug, Default)]
struct Note {
    flags: u8,
    kind: u8,
    header_len: u16,
    /// The payload of each frame but the last.
    segment_len: u16,
    checksum_start: u16,
    checksum_offset: u16,
}

impl Note {
    fn read(bytes: &[u8; NOTE_LEN]) -> Self {
        let [header_len, segment_len, checksum_start, checksum_offset] =
            [2, 4, 6, 8].map(|at| u16::from_ne_bytes([bytes[at], bytes[at + 1]]));
        let [flags, kind, ..] = *bytes;
        Self { flags, kind, header_len, segment_len, checksum_start, checksum_offset }
    }

    fn bytes(self) -> [u8; NOTE_LEN] {
        let [[a, b], [c, d], [e, f], [g, h]] =
            [self.header_len, self.segment_len, self.checksum_start, self.checksum_offset]
                .map(u16::to_ne_bytes);
        [self.flags, self.kind, a, b, c, d, e, f, g, h]
    }
}

/// [`Sum::of`] for whole payloads: eight bytes at a time, in the machine's own byte order.
fn sum_of(bytes: &[u8]) -> Sum {
    let add = |(sum, carry): (u64, bool), word: &[u8; 8]| {
        sum.carrying_add(u64::from_ne_bytes(*word), carry)
    };
    let (lines, rest) = bytes.as_chunks::<64>();
    let sum = lines.iter().fold(0_u64, |sum, line| {
        let (sum, carry) = line.as_chunks().0.iter().fold((sum, false), add);
        let (sum, carry) = sum.overflowing_add(carry.into());
        sum + u64::from(carry)
    });
    Sum::of(&sum.to_ne_bytes()).plus(!Sum::of(rest).checksum())
}
