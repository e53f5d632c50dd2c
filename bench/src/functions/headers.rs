//! The fields of a frame that a script sets and checks.

use std::net::{Ipv4Addr, SocketAddrV4};

use ringway::MacAddress;

use super::card_mac;

/// The headers of an IPv4 packet with UDP or TCP. The harness adds the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headers {
    /// Ethernet's source.
    pub source_mac: MacAddress,
    /// Ethernet's destination.
    pub destination_mac: MacAddress,
    /// The sender's address and port.
    pub source: SocketAddrV4,
    /// The receiver's address and port.
    pub destination: SocketAddrV4,
    /// The time to live.
    pub ttl: u8,
}

impl Headers {
    /// A frame of `flow` between a client in 10.0.0.0/8 behind port 0 and a server in
    /// 100.0.0.0/8 behind port 1. Each flow has its own client and server.
    pub fn of_flow(input: usize, flow: usize) -> Self {
        let host =
            |network: u32, number: u32| Ipv4Addr::from_bits(network << 24 | number & 0xff_ffff);
        // Two addresses that count up together would cancel out in a symmetric hash.
        let (client, server) = (flow as u32 + 1, (flow as u32 + 1).wrapping_mul(0x9e_3779));
        let ends = [
            SocketAddrV4::new(host(10, client), 32_768 + (flow % 28_000) as u16),
            SocketAddrV4::new(host(100, server), 443),
        ];
        Self {
            source_mac: Self::station(input, flow),
            destination_mac: Self::station(1 - input, flow),
            source: ends[input],
            destination: ends[1 - input],
            ttl: 64,
        }
    }

    /// The address of station number `index` behind `port`.
    pub fn station(port: usize, index: usize) -> MacAddress {
        let [a, b, c, d] = (index as u32).to_be_bytes();
        MacAddress::new([6, port as u8, a, b, c, d])
    }

    /// These headers after a router has passed the packet out of `output` to `next_hop`.
    pub fn routed(self, output: usize, next_hop: MacAddress) -> Self {
        Self { source_mac: card_mac(output), destination_mac: next_hop, ttl: self.ttl - 1, ..self }
    }
}
