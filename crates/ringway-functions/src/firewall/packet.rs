//! An IP packet of either version, and the key of its flow.

use crate::hash::{Key, Secret};
use crate::headers::{Ethernet, Ipv4, Ipv6, Part, Payload, field, get16, get32, protocol};
use ringway_core::Cause;
use std::net::IpAddr;

/// IPv4 addresses are kept in the wire's byte order under this prefix, which is multicast and
/// so starts no IPv6 source.
const IPV4_PREFIX: u64 = u64::MAX;

/// What the firewall needs to know of a packet's VLAN tags and IP headers.
#[derive(Clone, Copy)]
pub struct Packet {
    pub source: u128,
    pub destination: u128,
    vlans: u32,
    pub payload: Payload,
}

/// A fragment's place in its datagram.
pub struct Piece {
    pub datagram: FlowKey,
    pub len: u32,
    pub is_last: bool,
}

/// Two addresses, the VLANs, a protocol, and 32 bits such as two ports.
#[derive(Clone, Copy, Default, Eq)]
pub struct FlowKey {
    rest: u64,
    lows: [u64; 2],
    prefixes: [u64; 2],
}

impl Packet {
    #[inline(always)]
    pub fn from_ipv4(ip: &Ipv4, vlans: u32) -> Result<Self, Cause> {
        if std::net::Ipv4Addr::from_bits(ip.source).is_multicast() {
            std::hint::cold_path();
            return Err(Cause::Reserved);
        }
        let widen = |address| u128::from(IPV4_PREFIX) << 64 | u128::from(u32::to_be(address));
        let (source, destination) = (widen(ip.source), widen(ip.destination));
        Ok(Self { source, destination, vlans, payload: ip.payload })
    }

    pub fn from_ipv6(ip: &Ipv6, vlans: u32) -> Result<Self, Cause> {
        if std::net::Ipv6Addr::from_bits(ip.source).is_multicast() {
            return Err(Cause::Reserved);
        }
        Ok(Self { source: ip.source, destination: ip.destination, vlans, payload: ip.payload })
    }

    /// The IPv4 packet after `ethernet`, and its place if it is a fragment.
    pub fn ipv4(frame: &[u8], ethernet: &Ethernet) -> Result<(Self, Option<Piece>), Cause> {
        let ip = Ipv4::parse(frame, ethernet.payload)?;
        refuse_source_route(&frame[ip.start + Ipv4::LEN..ip.payload.start])?;
        let packet = Self::from_ipv4(&ip, ethernet.vlans)?;
        let id = get16(frame, ip.start + Ipv4::ID).into();
        let is_last = frame[ip.start + Ipv4::FLAGS] & 0x20 == 0;
        Ok((packet, packet.piece(ip.payload.protocol, id, ip.payload.start, is_last)))
    }

    /// The same for an IPv6 packet that is parsed already.
    pub fn ipv6(frame: &[u8], ip: &Ipv6, vlans: u32) -> Result<(Self, Option<Piece>), Cause> {
        if ip.is_source_routed {
            return Err(Cause::Unsupported);
        }
        let packet = Self::from_ipv6(ip, vlans)?;
        // Unlike IPv4, it does not tell datagrams apart by their protocol.
        let piece = ip.fragment_header.and_then(|at| {
            let id = get32(frame, at + 4);
            packet.piece(0, id, at + 8, frame[at + 3] & 1 == 0)
        });
        Ok((packet, piece))
    }

    /// The packet that this ICMP error quotes.
    pub fn quoted(&self, frame: &[u8]) -> Result<Self, Cause> {
        if self.is_ipv4() {
            Self::from_ipv4(&Ipv4::quoted(frame, &self.payload)?, self.vlans)
        } else {
            Self::from_ipv6(&Ipv6::quoted(frame, &self.payload)?, self.vlans)
        }
    }

    /// Whether it carries the ICMP of its own IP version.
    #[inline(always)]
    pub fn is_icmp(&self) -> bool {
        self.payload.protocol == if self.is_ipv4() { protocol::ICMP } else { protocol::ICMPV6 }
    }

    /// Both ports of a TCP or UDP header that has been checked. Rotating it by 16 swaps them.
    #[inline(always)]
    pub fn ports(&self, frame: &[u8]) -> u32 {
        u32::from_ne_bytes(field(frame, self.payload.start))
    }

    /// The key of its flow, which is the same in both directions.
    #[inline(always)]
    pub fn flow(&self, ports: u32, is_inbound: bool) -> FlowKey {
        let Self { source, destination, payload: Payload { protocol, .. }, .. } = *self;
        if is_inbound {
            self.key([destination, source], protocol, ports.rotate_left(16))
        } else {
            self.key([source, destination], protocol, ports)
        }
    }

    /// Its source and destination.
    pub fn ends(&self) -> [IpAddr; 2] {
        [self.source, self.destination].map(|end| match self.is_ipv4() {
            true => (end as u32).to_ne_bytes().into(),
            false => end.to_be_bytes().into(),
        })
    }

    #[inline(always)]
    fn is_ipv4(&self) -> bool {
        (self.source >> 64) as u64 == IPV4_PREFIX
    }

    fn piece(&self, protocol: u8, id: u32, start: usize, is_last: bool) -> Option<Piece> {
        (self.payload.part != Part::Whole).then(|| Piece {
            datagram: self.key([self.source, self.destination], protocol, id),
            len: (self.payload.end - start) as u32,
            is_last,
        })
    }

    #[inline(always)]
    fn key(&self, [first, second]: [u128; 2], protocol: u8, detail: u32) -> FlowKey {
        FlowKey {
            rest: u64::from(self.vlans) << 40 | u64::from(protocol) << 32 | u64::from(detail),
            lows: [first as u64, second as u64],
            prefixes: [(first >> 64) as u64, (second >> 64) as u64],
        }
    }
}

/// A source route hides a packet's real destination (RFC 7126).
fn refuse_source_route(mut options: &[u8]) -> Result<(), Cause> {
    const END: u8 = 0;
    const NO_OPERATION: u8 = 1;
    const LOOSE_ROUTE: u8 = 131;
    const STRICT_ROUTE: u8 = 137;
    loop {
        options = match *options {
            [] | [END, ..] => return Ok(()),
            [NO_OPERATION, ..] => &options[1..],
            [LOOSE_ROUTE | STRICT_ROUTE, ..] => return Err(Cause::Unsupported),
            [_, len @ 2..=u8::MAX, ..] => options.get(len.into()..).ok_or(Cause::Malformed)?,
            _ => return Err(Cause::Malformed),
        };
    }
}

// Word by word, since comparing the arrays would first copy a key from registers to memory.
impl PartialEq for FlowKey {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.rest == other.rest
            && self.lows[0] == other.lows[0]
            && self.lows[1] == other.lows[1]
            && self.prefixes[0] == other.prefixes[0]
            && self.prefixes[1] == other.prefixes[1]
    }
}

impl Key for FlowKey {
    #[inline(always)]
    fn hash(&self, secret: &Secret) -> u64 {
        let Self { rest, lows, prefixes } = *self;
        let addresses = if prefixes[0] & prefixes[1] == IPV4_PREFIX {
            lows[0] << 32 | lows[1]
        } else {
            secret.mix(secret.mix(prefixes[0], lows[0]), secret.mix(prefixes[1], lows[1]))
        };
        secret.mix(addresses, rest)
    }
}
