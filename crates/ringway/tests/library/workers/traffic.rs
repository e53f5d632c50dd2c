//! Seeded conversations between the hosts of port 0 and those of port 1, built by hand.

use crate::support::Records;
use fastrand::Rng;
use ringway::{Interface, MacAddress, NatConfig};
use ringway_core::checksum::checksum;
use std::net::{Ipv4Addr, SocketAddrV4};

pub const ICMP: u8 = 1;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const PUBLIC: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
/// Every port's.
pub const MAC: MacAddress = MacAddress::new([2, 0, 0, 0, 0, 1]);
pub const HOSTS: u8 = 12;

pub fn interfaces() -> [Interface; 2] {
    ["10.0.0.1/24", "192.0.2.2/24"].map(|address| Interface::new(MAC, address.parse().unwrap()))
}

pub fn nat_config() -> NatConfig {
    let [inside, outside] = interfaces();
    NatConfig::new(inside, outside, GATEWAY)
}

pub fn host(number: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, 2 + number % HOSTS)
}

pub fn remote(number: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 51, 100, 1 + number % 5)
}

/// An IPv4 packet. `place` is the flags and the fragment offset.
pub fn ipv4(
    protocol: u8,
    ends: [Ipv4Addr; 2],
    [id, place]: [u16; 2],
    ttl: u8,
    payload: &[u8],
) -> Vec<u8> {
    let words =
        [0x4500, 20 + payload.len() as u16, id, place, u16::from_be_bytes([ttl, protocol]), 0];
    let mut header =
        [words.map(u16::to_be_bytes).concat(), ends.map(|it| it.octets()).concat()].concat();
    let sum = checksum(&header);
    header[10..12].copy_from_slice(&sum.to_be_bytes());
    [&header, payload].concat()
}

/// 24 bytes of TCP, UDP or ping, which end with `number`. `kind` is TCP's flags or ICMP's type.
pub fn segment(protocol: u8, [from, to]: [u16; 2], kind: u8, number: u32) -> Vec<u8> {
    let words = match protocol {
        TCP => [from, to, 0, 0, 0, 0, 0x5000 | u16::from(kind), 9, 9, 0],
        UDP => [from, to, 24, 9, 0, 0, 0, 0, 0, 0],
        _ => [u16::from(kind) << 8, 9, if kind == 8 { from } else { to }, 0, 0, 0, 0, 0, 0, 0],
    };
    [words.map(u16::to_be_bytes).as_flattened(), &number.to_be_bytes()].concat()
}

pub fn ethernet(kind: u16, payload: &[u8]) -> Vec<u8> {
    [&MAC.octets()[..], &[2, 0, 0, 0, 0, 9], &kind.to_be_bytes(), payload].concat()
}

/// What the hosts of port 0 talk to, and how they look from port 1.
#[derive(Clone, Copy, PartialEq)]
pub enum World {
    Plain,
    BehindNat,
    /// They all talk to [`PUBLIC`].
    OneServer,
}

#[derive(Clone, Copy)]
struct Flow {
    protocol: u8,
    /// No two hosts have the same port, so a NAT can keep them all.
    inside: SocketAddrV4,
    /// The same, as the other side sees it.
    seen: SocketAddrV4,
    remote: SocketAddrV4,
}

struct Story {
    random: Rng,
    world: World,
    now: u64,
    number: u32,
    inputs: [Records; 2],
}

/// What arrives at each port. Only frames of one flow share a timestamp.
pub fn story(seed: u64, world: World, events: usize) -> [Records; 2] {
    let mut story = Story {
        random: Rng::with_seed(seed),
        world,
        now: 0,
        number: 0,
        inputs: Default::default(),
    };
    (0..events).for_each(|_| story.event());
    story.inputs
}

impl Story {
    fn event(&mut self) {
        let longest = if self.random.u8(..200) == 0 { 150_000_000_000 } else { 100_000_000 };
        self.now += self.random.u64(1000..longest);
        let Flow { protocol, inside, seen, remote } = self.flow();
        // Two inside hosts can also meet through their outside ports.
        let peer = self.flow();
        let third = Ipv4Addr::new(203, 0, 113, self.random.u8(1..));
        match self.random.u8(..16) {
            0..5 => self.speak(0, protocol, [inside, remote]),
            5..8 => self.speak(1, protocol, [remote, seen]),
            8 => self.complain(1, third, protocol, [seen, remote]),
            9 => self.complain(0, host(self.number as u8), protocol, [remote, inside]),
            10..12 => self.speak(0, protocol, [inside, peer.seen]),
            12 => self.complain(0, *inside.ip(), protocol, [peer.seen, inside]),
            13 => self.speak_ipv6(inside, remote),
            14 => self.arp(0, *inside.ip()),
            _ => {
                let neighbor = Ipv4Addr::new(192, 0, 2, [1, 1, 3, 4][self.random.usize(..4)]);
                self.arp(1, neighbor);
            }
        }
    }

    /// Each inside port talks to two remote ones.
    fn flow(&mut self) -> Flow {
        let (number, other) = (self.random.u8(..18), self.random.u8(..2));
        let inside = SocketAddrV4::new(host(number), 900 + 37 * u16::from(number));
        let seen = if self.world == World::BehindNat { PUBLIC } else { *inside.ip() };
        let server = if self.world == World::OneServer { PUBLIC } else { remote(number + other) };
        Flow {
            protocol: [UDP, UDP, TCP, TCP, UDP, ICMP][usize::from(number) % 6],
            inside,
            seen: SocketAddrV4::new(seen, inside.port()),
            remote: SocketAddrV4::new(server, 80 + u16::from(other)),
        }
    }

    fn put(&mut self, port: usize, kind: u16, payload: &[u8]) {
        self.inputs[port].push((self.now, ethernet(kind, payload)));
    }

    /// A burst of packets, some in fragments whose identifiers collide with other hosts'.
    fn speak(&mut self, port: usize, protocol: u8, ends: [SocketAddrV4; 2]) {
        let ttl = if self.random.u8(..12) == 0 { 1 } else { 64 };
        let count = if self.random.u8(..30) == 0 { 70 } else { self.random.u8(1..4) };
        for _ in 0..count {
            self.number += 1;
            let flags = [0x02, 0x12, 0x10, 0x10, 0x10, 0x10, 0x11, 0x04][self.random.usize(..8)];
            let kind = if protocol == TCP { flags } else { [8, 0][port] };
            let first = segment(protocol, ends.map(|it| it.port()), kind, self.number);
            let places: &[u16] = if self.random.u8(..5) == 0 { &[0x2000, 0x2003, 6] } else { &[0] };
            let id = self.random.u16(..2);
            for &place in places {
                let payload = if place & 7 == 0 { &first[..] } else { &[self.number as u8; 24] };
                let packet = ipv4(protocol, ends.map(|it| *it.ip()), [id, place], ttl, payload);
                self.put(port, 0x0800, &packet);
            }
        }
    }

    /// An ICMP error from `sender` about a packet between `quoted`.
    fn complain(&mut self, port: usize, sender: Ipv4Addr, protocol: u8, quoted: [SocketAddrV4; 2]) {
        let start = segment(protocol, quoted.map(|it| it.port()), [0, 8][port], 0);
        let quote = ipv4(protocol, quoted.map(|it| *it.ip()), [0, 0], 1, &start);
        let mut error = [&[11, 0, 0, 0, 0, 0, 0, 0], &quote[..]].concat();
        let sum = checksum(&error);
        error[2..4].copy_from_slice(&sum.to_be_bytes());
        self.put(port, 0x0800, &ipv4(ICMP, [sender, *quoted[0].ip()], [0, 0], 64, &error));
    }

    /// UDP in either direction, or an error about it from a third host.
    fn speak_ipv6(&mut self, inside: SocketAddrV4, remote: SocketAddrV4) {
        let packet = |protocol, ends: [Ipv4Addr; 2], payload: &[u8]| {
            let ends =
                ends.map(|end| (0x2001_0db8_u128 << 96 | u128::from(end.to_bits())).to_be_bytes());
            [&[0x60, 0, 0, 0, 0, payload.len() as u8, protocol, 64], ends.as_flattened(), payload]
                .concat()
        };
        let udp = |ends: [SocketAddrV4; 2]| {
            packet(UDP, ends.map(|it| *it.ip()), &segment(UDP, ends.map(|it| it.port()), 0, 0))
        };
        let error = [&[3, 0, 0, 0, 0, 0, 0, 0], &udp([inside, remote])[..]].concat();
        match self.random.u8(..3) {
            0 => self.put(0, 0x86dd, &udp([inside, remote])),
            1 => self.put(1, 0x86dd, &udp([remote, inside])),
            _ => self.put(1, 0x86dd, &packet(58, [GATEWAY, *inside.ip()], &error)),
        }
    }

    /// A request or a reply for the port's own address. Senders change their MAC addresses.
    fn arp(&mut self, port: usize, sender: Ipv4Addr) {
        let header = [0, 1, 8, 0, 6, 4, 0, self.random.u8(1..3)];
        let mac = [2, 0, 0, 0, self.random.u8(1..3), sender.octets()[3]];
        let own = interfaces()[port].address.address().octets();
        self.put(port, 0x0806, &[&header[..], &mac, &sender.octets(), &[0; 6], &own].concat());
    }
}
