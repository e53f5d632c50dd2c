//! Where a frame's headers are, and the fields in which the frames of one packet differ.

use ringway_core::checksum::checksum;

pub const TCP: u8 = 6;
const UDP_HEADER: usize = 8;
const UDP_LENGTH: usize = 4;
pub const UDP_CHECKSUM: usize = 6;
pub const TCP_SEQUENCE: usize = 4;
pub const TCP_FLAGS: usize = 13;
pub const TCP_CHECKSUM: usize = 16;
pub const FIN: u8 = 0x01;
pub const PSH: u8 = 0x08;
pub const ACK: u8 = 0x10;
pub const CWR: u8 = 0x80;
pub const IPV4_ID: usize = 4;
const IPV4_CHECKSUM: usize = 10;

/// The offsets of a TCP or UDP frame's parts. All of its headers lie within the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub is_ipv6: bool,
    pub is_udp: bool,
    pub network: usize,
    pub transport: usize,
    pub payload: usize,
}

/// Where the IP header starts, behind any VLAN tags, and whether it is IPv6.
pub fn find_ip(frame: &[u8]) -> Option<(usize, bool)> {
    let mut at = 12;
    loop {
        match u16::from_be_bytes(*frame.get(at..)?.first_chunk()?) {
            0x0800 => return Some((at + 2, false)),
            0x86dd => return Some((at + 2, true)),
            0x8100 | 0x88a8 => at += 4,
            _ => return None,
        }
    }
}

impl Layout {
    pub fn new(frame: &[u8], ip: (usize, bool), transport: usize, is_udp: bool) -> Option<Self> {
        let (network, is_ipv6) = ip;
        let (first, ip_len) = (*frame.get(network)?, transport.checked_sub(network)?);
        let is_ip_sound = match is_ipv6 {
            true => first >> 4 == 6 && ip_len >= 40,
            false => (0x45..=0x4f).contains(&first) && ip_len == 4 * usize::from(first & 0xf),
        };
        let len = match is_udp {
            true => UDP_HEADER,
            false => {
                Some(4 * usize::from(frame.get(transport + 12)? >> 4)).filter(|&it| it >= 20)?
            }
        };
        let payload = transport + len;
        (is_ip_sound && payload <= frame.len()).then_some(Self {
            is_ipv6,
            is_udp,
            network,
            transport,
            payload,
        })
    }

    /// Where the checksum is in the transport header.
    pub fn checksum_offset(self) -> usize {
        if self.is_udp { UDP_CHECKSUM } else { TCP_CHECKSUM }
    }

    /// Where the IP header's length field is, and the offset from which it counts.
    pub fn ip_length(self) -> (usize, usize) {
        match self.is_ipv6 {
            true => (self.network + 4, self.network + 40),
            false => (self.network + 2, self.network),
        }
    }

    /// Makes the lengths and the IPv4 checksum those of a frame that ends at `end`.
    pub fn set_end(self, headers: &mut [u8], end: usize) {
        let (field, origin) = self.ip_length();
        set_word(headers, field, (end - origin) as u16);
        if self.is_udp {
            set_word(headers, self.transport + UDP_LENGTH, (end - self.transport) as u16);
        }
        if !self.is_ipv6 {
            let header = &mut headers[self.network..self.transport];
            set_word(header, IPV4_CHECKSUM, 0);
            set_word(header, IPV4_CHECKSUM, checksum(header));
        }
    }
}

pub fn word(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

pub fn long(bytes: &[u8], at: usize) -> u32 {
    u32::from(word(bytes, at)) << 16 | u32::from(word(bytes, at + 2))
}

pub fn set_word(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_be_bytes());
}
