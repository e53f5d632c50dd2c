//! Network address and port translation (RFC 3022, 4787, 5382 and 5508).
//!
//! This file has the short path of a plain packet in a known flow; `general` has all the rest.

mod config;
mod flows;
mod fragments;
mod fuzz;
mod general;
mod hops;
mod mappings;
mod packet;
mod rewrite;
mod workers;

pub use config::NatConfig;
pub use fuzz::fuzz_nat;

use crate::headers::{ETHERNET_LEN, Ipv4, get16, get32, protocol};
use crate::host::{Host, NEIGHBORS, NextHop, Receiver, Subnet};
use crate::share::Share;
use flows::{Ends, Flows};
use fragments::{Fragments, Recent};
use hops::Hops;
use packet::Message;
use rewrite::{End, pass_plain};
use ringway_core::{Frame, Function, MIN_FRAME, PortId, Result, Time, Verdict};
use std::sync::{Arc, Mutex};
use std::{fmt, net::Ipv4Addr};
use workers::Route;

const INSIDE: PortId = PortId::new(0);
const OUTSIDE: PortId = PortId::new(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Udp,
    Tcp,
    Icmp,
}

/// An address, and a port or an ICMP query's identifier.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Endpoint {
    address: u32,
    port: u16,
}

/// Lets the hosts on port 0 share the IPv4 address of port 1, for TCP, UDP and ICMP.
///
/// An inside port has the same outside port whomever it talks to. UDP and ICMP may come in from
/// any address that it has sent to, and TCP only on its own connections. The NAT answers ARP and
/// pings, translates ICMP errors, and is a hop to traceroute.
pub struct Nat {
    host: Host,
    inside: Subnet,
    outside: Subnet,
    /// By port.
    macs: [Receiver; 2],
    gateway: NextHop,
    /// By port.
    hops: [Hops; 2],
    /// The longest frame that fits both ports.
    longest: usize,
    flows: Flows,
    /// One for all workers, whose datagrams must leave with different identifiers.
    fragments: Arc<Mutex<Fragments>>,
    share: Share,
    /// With several workers, where the first fragments that arrived here were handed.
    routes: Option<Recent<Route>>,
}

impl Nat {
    /// Checks the configuration and allocates the tables.
    pub fn new(config: &NatConfig) -> Result<Self> {
        Self::part(config, Share::WHOLE)
    }

    fn part(config: &NatConfig, share: Share) -> Result<Self> {
        config.check()?;
        let NatConfig { inside, outside, seed, .. } = *config;
        let hops = [Hops::new(INSIDE, inside.address)?, Hops::new(OUTSIDE, outside.address)?];
        let macs = [inside.mac, outside.mac].map(Receiver::new);
        Ok(Self {
            host: Self::host(config, hops.iter().map(Hops::capacity).sum())?,
            inside: inside.address,
            outside: outside.address,
            macs,
            hops,
            gateway: NextHop::new(OUTSIDE, config.gateway),
            longest: ETHERNET_LEN + inside.mtu.min(outside.mtu),
            flows: Flows::new(config, share)?,
            fragments: Arc::new(Mutex::new(Fragments::new(seed)?)),
            share,
            routes: (share.workers > 1).then(|| Recent::new(seed)).transpose()?,
        })
    }

    fn host(config: &NatConfig, addresses: usize) -> Result<Host> {
        let interfaces = [config.inside, config.outside];
        Host::new(&interfaces, &config.neighbors, NEIGHBORS.min(addresses), config.seed)
    }

    #[inline(always)]
    fn mapped(&self, port: u16) -> Endpoint {
        Endpoint { address: self.outside.address().to_bits(), port }
    }

    /// Translates a plain packet of a live flow, or changes nothing.
    ///
    /// Its IP addresses need no check, as they had one when the flow was opened.
    #[inline(always)]
    fn process_known(&mut self, input: PortId, frame: &mut [u8], now: Time) -> Option<()> {
        let ip = Ipv4::plain(frame)?;
        if !self.macs.get(input.index())?.takes(frame)
            || frame[ip.start + Ipv4::TTL] <= 1
            || frame.len() > self.longest
        {
            return None;
        }
        match ip.payload.protocol {
            protocol::UDP => self.pass(input, frame, &ip, Message::udp(frame, &ip).ok()?, now),
            protocol::TCP => self.pass(input, frame, &ip, Message::tcp(frame, &ip).ok()?, now),
            _ => None,
        }
    }

    #[inline(always)]
    fn pass(
        &mut self,
        input: PortId,
        frame: &mut [u8],
        ip: &Ipv4,
        Message { protocol, source, destination, flags, .. }: Message,
        now: Time,
    ) -> Option<()> {
        let address = Ipv4Addr::from_bits(destination.address);
        if input == INSIDE {
            let macs = if self.outside.contains(address) {
                self.hops[OUTSIDE.index()].macs(&self.host, address, now)?
            } else {
                self.host.copied(&self.gateway, now)?
            };
            let ends = Ends { protocol, inside: source, remote: destination, is_hairpin: false };
            let port = self.flows.prolong(&ends, flags, now)?;
            let loss = self.flows.mappings(protocol).loss(port);
            frame[..macs.len()].copy_from_slice(macs);
            pass_plain(frame, ip, protocol, End::Source, self.mapped(port), loss);
        } else {
            (address == self.outside.address()).then_some(())?;
            let ends = self.flows.behind(protocol, destination.port, source);
            let receiver = Ipv4Addr::from_bits(ends.inside.address);
            let macs = self.hops[INSIDE.index()].macs(&self.host, receiver, now)?;
            let port = self.flows.prolong(&ends, flags, now)?;
            let loss = self.flows.mappings(protocol).loss(port).reversed();
            frame[..macs.len()].copy_from_slice(macs);
            pass_plain(frame, ip, protocol, End::Destination, ends.inside, loss);
        }
        Some(())
    }
}

impl Function for Nat {
    #[inline(always)]
    fn process(&mut self, input: PortId, mut frame: Frame<'_>, now: Time) -> Verdict {
        if self.process_known(input, &mut frame, now).is_none() {
            return self.process_other((input, frame), now);
        }
        Verdict::send(PortId::new(input.index() ^ 1))
    }

    /// It takes the frame for a plain one: a wrong guess only warms the wrong entry.
    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        if self.flows.outgrow_cache()
            && let Some(head) = frame.first_chunk::<MIN_FRAME>()
        {
            let packet = &head[ETHERNET_LEN..];
            let is_tcp = packet[Ipv4::PROTOCOL] == protocol::TCP;
            let protocol = if is_tcp { Protocol::Tcp } else { Protocol::Udp };
            let end = |end: End| Endpoint {
                address: get32(packet, end.address()),
                port: get16(packet, Ipv4::LEN + end.port(protocol)),
            };
            let (source, destination) = (end(End::Source), end(End::Destination));
            self.flows.warm(&if destination == self.mapped(destination.port) {
                self.flows.behind(protocol, destination.port, source)
            } else {
                Ends { protocol, inside: source, remote: destination, is_hairpin: false }
            });
        }
    }

    /// Neighbours come seldom enough for each insertion to find its own room.
    #[inline]
    fn tick(&mut self, now: Time) {
        self.flows.tick(now);
        self.host.catch_up();
    }

    #[inline]
    fn workers(&self) -> Option<usize> {
        Some(self.share.workers)
    }

    #[inline(always)]
    fn process_shared(&mut self, input: PortId, frame: Frame<'_>, note: u32, now: Time) -> Verdict {
        self.steer(input, frame, note, now)
    }
}

impl fmt::Debug for Nat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut nat = f.debug_struct("Nat");
        nat.field("inside", &self.inside).field("outside", &self.outside).finish_non_exhaustive()
    }
}
