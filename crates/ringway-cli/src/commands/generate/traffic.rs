//! Numbered IPv4/UDP frames.

use std::ops::Range;

const DESTINATION_MAC: [u8; 6] = [2, 0, 0, 0, 0, 2];
pub const IP: usize = 14;
const IP_CHECKSUM: usize = IP + 10;
const SOURCE_HOST: usize = IP + 14;
pub const UDP: usize = IP + 20;
pub const UDP_CHECKSUM: usize = UDP + 6;
pub const SEQUENCE: Range<usize> = UDP + 8..UDP + 16;
pub const PROTOCOL_UDP: u8 = 17;
// Both are in 198.18.0.0/15, which is set aside for benchmarks.
const FIRST_SOURCE: [u8; 4] = [198, 18, 0, 1];
const DESTINATION: [u8; 4] = [198, 19, 0, 1];
const DISCARD_PORT: u16 = 9;
/// Not 49,152, which tcpdump takes for a protocol of its own.
const FIRST_PORT: u16 = 50_000;
const PORTS_PER_HOST: u32 = 8192;

pub const MAX_FLOWS: u32 = 1 << 24;

/// Where frames come from and go to.
#[derive(Clone, Copy)]
pub struct Path {
    pub source_mac: [u8; 6],
    pub destination_mac: [u8; 6],
    /// That of the first flows.
    pub source: [u8; 4],
    pub destination: [u8; 4],
}

impl Path {
    pub fn from_mac(source_mac: [u8; 6]) -> Self {
        let (source, destination) = (FIRST_SOURCE, DESTINATION);
        Self { source_mac, destination_mac: DESTINATION_MAC, source, destination }
    }
}

/// Frames of one size that take turns among some flows.
pub struct Traffic {
    /// A frame with zeros in the fields that change.
    template: Vec<u8>,
    ip_sum: u64,
    udp_sum: u64,
    first_host: u16,
    flows: u32,
    flow: u32,
    sequence: u64,
}

impl Traffic {
    /// `size` is from 60 to the largest frame, and `flows` from 1 to [`MAX_FLOWS`].
    /// Up to ten bytes of `tag` follow each frame's number.
    pub fn new(path: &Path, size: usize, flows: u32, tag: &[u8]) -> Self {
        let (ip_length, udp_length) = ((size - IP) as u16, (size - UDP) as u16);
        let mut template = [
            &path.destination_mac[..],
            &path.source_mac,
            &[0x08, 0x00, 0x45, 0],
            &ip_length.to_be_bytes(),
            // No id, don't fragment, 64 hops.
            &[0, 0, 0x40, 0, 64, PROTOCOL_UDP, 0, 0],
            &[path.source[0], path.source[1], 0, 0],
            &path.destination,
            &[0, 0],
            &DISCARD_PORT.to_be_bytes(),
            &udp_length.to_be_bytes(),
            &[0; SEQUENCE.end - UDP_CHECKSUM],
            tag,
        ]
        .concat();
        template.resize(size, 0);
        let pseudo_header = u64::from(PROTOCOL_UDP) + u64::from(udp_length);
        let ip_sum = sum(&template[IP..UDP]);
        let udp_sum = pseudo_header + sum(&template[IP + 12..]);
        let first_host = u16::from_be_bytes([path.source[2], path.source[3]]);
        Self { template, ip_sum, udp_sum, first_host, flows, flow: 0, sequence: 0 }
    }

    /// What [`stamp`](Self::stamp) is to be given a copy of.
    pub fn template(&self) -> &[u8] {
        &self.template
    }

    /// Makes a copy of the template into the next frame.
    pub fn stamp(&mut self, frame: &mut [u8]) {
        let host = self.first_host.wrapping_add((self.flow / PORTS_PER_HOST) as u16);
        let port = FIRST_PORT + (self.flow % PORTS_PER_HOST) as u16;
        let sequence = self.sequence.to_be_bytes();
        let udp_sum = self.udp_sum + u64::from(host) + u64::from(port) + sum(&sequence);
        // A zero would mean that there is no checksum.
        let udp_checksum = Some(checksum(udp_sum)).filter(|&sum| sum != 0).unwrap_or(0xffff);
        for (at, word) in [
            (IP_CHECKSUM, checksum(self.ip_sum + u64::from(host))),
            (SOURCE_HOST, host),
            (UDP, port),
            (UDP_CHECKSUM, udp_checksum),
        ] {
            frame[at..at + 2].copy_from_slice(&word.to_be_bytes());
        }
        frame[SEQUENCE].copy_from_slice(&sequence);
        self.sequence += 1;
        self.flow = if self.flow + 1 == self.flows { 0 } else { self.flow + 1 };
    }
}

pub fn sum(bytes: &[u8]) -> u64 {
    bytes.as_chunks().0.iter().map(|&word| u64::from(u16::from_be_bytes(word))).sum()
}

pub fn checksum(mut sum: u64) -> u16 {
    while sum > 0xffff {
        sum = (sum >> 16) + (sum & 0xffff);
    }
    !(sum as u16)
}

#[cfg(test)]
mod tests {
    use super::*;
    use etherparse::{Ipv4Header, UdpHeader};
    use std::collections::HashSet;

    /// 70,000 frames include one whose UDP checksum comes out as zero.
    #[test]
    fn another_library_accepts_every_frame() {
        for (size, flows, frames) in [(60, 1, 70_000), (61, 40_000, 80_000), (9014, 3, 9)] {
            let mut traffic = Traffic::new(&Path::from_mac([2; 6]), size, flows, b"any tag");
            let mut seen = HashSet::new();
            for sequence in 0..frames {
                let mut frame = traffic.template().to_vec();
                traffic.stamp(&mut frame);
                let (ip, rest) = Ipv4Header::from_slice(&frame[14..]).unwrap();
                let (udp, payload) = UdpHeader::from_slice(rest).unwrap();
                assert_eq!([ip.total_len + 14, udp.length + 34].map(usize::from), [size; 2]);
                assert_eq!(ip.header_checksum, ip.calc_header_checksum());
                assert_eq!(udp.checksum, udp.calc_checksum_ipv4(&ip, payload).unwrap());
                assert_eq!(payload[..8], u64::to_be_bytes(sequence));
                seen.insert((ip.source, udp.source_port));
            }
            assert_eq!(seen.len(), flows as usize);
        }
    }
}
