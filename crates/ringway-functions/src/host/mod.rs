//! What functions with addresses share: their interfaces, ARP, neighbours and ICMP.
//!
//! A function first has a frame admitted, by [`Host::plain`] or else [`Host::admit`]. It changes
//! the packet only once it has the next hop's address, since an ICMP error quotes the original.

mod arp;
mod forwarding;
mod icmp;
mod limit;
mod neighbors;
mod subnet;

pub use forwarding::decrement_ttl;
pub use icmp::IcmpError;
pub use subnet::Subnet;
pub(crate) use subnet::is_unicast;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use ringway_core::{
    Cause, Error, ErrorKind, Frame, MacAddress, PortId, PortSet, Result, Time, Verdict, error,
};

use crate::headers::{ETHERNET_LEN, Ipv4, array, ether_type, field, get16};
use crate::replica::Replica;
use limit::Limit;
use neighbors::Neighbors;

/// How many neighbours a function learns, unless it is told otherwise.
pub const NEIGHBORS: usize = 65_536;
const ERROR_LIMIT: Limit = Limit::new(1000, 50);
const BROADCAST: [u8; 6] = [0xff; 6];

/// The addresses that a function has on one port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// The Ethernet address, which is usually the port's own.
    pub mac: MacAddress,
    /// The IPv4 address, and the network that is on the port's wire.
    pub address: Subnet,
    /// The longest packet to send, from 68 to 65,535. The default is 1,500.
    pub mtu: usize,
}

impl Interface {
    /// An interface with the default MTU.
    pub const fn new(mac: MacAddress, address: Subnet) -> Self {
        Self { mac, address, mtu: 1500 }
    }
}

/// Refuses addresses that no host can have, and networks that two ports share.
pub fn check_addresses(interfaces: &[Interface]) -> Result<()> {
    for (port, &Interface { address: own, .. }) in interfaces.iter().enumerate() {
        if !is_unicast(own.address()) || own.is_broadcast(own.address()) {
            let cause = format!("{own} is not an address that a host can have");
            return Err(invalid(cause, "give the port's own address, like 192.0.2.1/24"));
        }
        let overlaps =
            |other: &Subnet| own.contains(other.address()) || other.contains(own.address());
        if let Some(other) = interfaces[..port].iter().map(|it| it.address).find(overlaps) {
            let cause = format!("the networks of {other} and {own} overlap");
            return Err(invalid(cause, "give each port a network of its own"));
        }
    }
    Ok(())
}

/// An error in a function's configuration.
pub fn invalid(cause: impl Into<String>, fix: impl Into<String>) -> Error {
    error(ErrorKind::InvalidArgument, cause, fix)
}

/// Refuses a MAC address that frames cannot be sent to or from.
pub fn check_mac(mac: MacAddress) -> Result<()> {
    if mac.is_unicast() {
        return Ok(());
    }
    let cause = format!("{mac} is not the MAC address of one station");
    Err(invalid(cause, "give one that is not zero and whose first byte is even"))
}

/// A neighbour that many packets go to, with a copy of its address that saves the look-up.
#[derive(Clone, Copy, Debug)]
pub struct NextHop {
    pub port: PortId,
    pub address: Ipv4Addr,
    /// The start of a frame for it.
    macs: [u8; 12],
    trusted_until: Time,
    changes: u64,
}

impl NextHop {
    pub fn new(port: PortId, address: Ipv4Addr) -> Self {
        Self { port, address, macs: [0; 12], trusted_until: Time::default(), changes: 0 }
    }
}

/// A function's presence on its ports' networks.
pub struct Host {
    interfaces: Box<[Interface]>,
    /// For each interface, and then the first again.
    receivers: [Receiver; PortSet::CAPACITY],
    neighbors: Neighbors,
    /// One for all workers.
    errors: Arc<Mutex<Limit>>,
}

impl Host {
    /// Interface `n` is on port `n`. It learns up to `capacity` neighbours beside the `fixed` ones.
    ///
    /// A fixed neighbour is on the port whose network holds it, or else on every port.
    pub fn new(
        interfaces: &[Interface],
        fixed: &[(Ipv4Addr, MacAddress)],
        capacity: usize,
        seed: Option<u64>,
    ) -> Result<Self> {
        if !(1..=PortSet::CAPACITY).contains(&interfaces.len()) {
            let cause = format!("a function cannot have {} interfaces", interfaces.len());
            return Err(invalid(cause, format!("give from 1 to {}", PortSet::CAPACITY)));
        }
        for &Interface { mac, mtu, .. } in interfaces {
            check_mac(mac)?;
            if !(68..=65_535).contains(&mtu) {
                return Err(invalid(format!("the MTU {mtu} is out of range"), "give 68 to 65535"));
            }
        }
        let mut entries = Vec::new();
        for &(address, mac) in fixed {
            check_mac(mac)?;
            let holds = |port: &usize| interfaces[*port].address.contains(address);
            let ports = 0..interfaces.len();
            let ports = ports.clone().find(holds).map_or(ports, |port| port..port + 1);
            entries.extend(ports.map(|port| (PortId::new(port), address, mac.octets())));
        }
        let neighbors = Neighbors::new(capacity, &entries, seed)?;
        let receivers = std::array::from_fn(|port| {
            Receiver::new(interfaces.get(port).unwrap_or(&interfaces[0]).mac)
        });
        let errors = Arc::new(Mutex::new(ERROR_LIMIT));
        Ok(Self { interfaces: interfaces.into(), receivers, neighbors, errors })
    }

    /// Makes one station of several workers' hosts. `make` gives one more that is like them.
    pub fn unite<'a>(
        hosts: impl ExactSizeIterator<Item = &'a mut Self>,
        make: impl FnOnce() -> Result<Self>,
    ) -> Result<()> {
        if hosts.len() > 1 {
            let Self { neighbors, errors, .. } = make()?;
            let original = Replica::new(neighbors);
            for host in hosts {
                host.neighbors.follow(&original);
                host.errors = Arc::clone(&errors);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn interfaces(&self) -> &[Interface] {
        &self.interfaces
    }

    /// Whether any interface has `address`.
    pub fn is_own(&self, address: Ipv4Addr) -> bool {
        self.interfaces.iter().any(|interface| interface.address.address() == address)
    }

    /// Admits the usual packet of [`Ipv4::plain`], if [`Self::admit`] would.
    #[inline(always)]
    pub fn plain(&self, input: PortId, frame: &[u8]) -> Option<Ipv4> {
        let ip = Ipv4::plain(frame)?;
        let is_for_us = self.receivers[input.index() % PortSet::CAPACITY].takes(frame);
        (is_for_us && input.index() < self.interfaces.len() && is_unicast(ip.source.into()))
            .then_some(ip)
    }

    /// Admits an untagged, valid IPv4 packet from one host to the port's MAC address.
    ///
    /// Anything else is answered, if it is ARP, or dropped.
    pub fn admit(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        now: Time,
    ) -> std::result::Result<Ipv4, Verdict> {
        let interface = self.interfaces.get(input.index()).ok_or(Verdict::drop(Cause::NotForUs))?;
        let header = *array::<ETHERNET_LEN>(frame, 0).map_err(Verdict::drop)?;
        let (receiver, kind) = (field(&header, 0), get16(&header, 12));
        if receiver != interface.mac.octets() && (receiver, kind) != (BROADCAST, ether_type::ARP) {
            return Err(Verdict::drop(Cause::NotForUs));
        }
        let ip = match kind {
            ether_type::IPV4 => Ipv4::parse(frame, ETHERNET_LEN).map_err(Verdict::drop)?,
            ether_type::ARP => return Err(self.receive_arp(input, frame, now)),
            _ => return Err(Verdict::drop(Cause::Unsupported)),
        };
        if has_one_source(frame, &ip) { Ok(ip) } else { Err(Verdict::drop(Cause::Reserved)) }
    }

    /// The MAC address of `neighbor`, if [`Self::resolve`] would have nothing more to do.
    #[inline(always)]
    pub fn trusted(&self, port: PortId, neighbor: Ipv4Addr, now: Time) -> Option<[u8; 6]> {
        self.neighbors.trusted(port, neighbor, now).map(|(mac, _)| mac)
    }

    /// The first 12 bytes of a frame for `hop`, if its copy is good. [`Self::renew`] makes it so.
    #[inline(always)]
    pub fn copied<'a>(&self, hop: &'a NextHop, now: Time) -> Option<&'a [u8; 12]> {
        (now < hop.trusted_until && hop.changes == self.neighbors.changes()).then_some(&hop.macs)
    }

    /// Copies the neighbour's address into `hop`, if it is trusted.
    pub fn renew(&self, hop: &mut NextHop, now: Time) {
        if let Some((mac, until)) = self.neighbors.trusted(hop.port, hop.address, now) {
            self.address_frame(&mut hop.macs, hop.port, mac);
            (hop.trusted_until, hop.changes) = (until, self.neighbors.changes());
        }
    }

    /// Makes `mac` the copy in `hop`, whatever ARP says.
    pub fn pin(&self, hop: &mut NextHop, mac: [u8; 6]) {
        self.address_frame(&mut hop.macs, hop.port, mac);
        (hop.trusted_until, hop.changes) = (Time::from_nanos(u64::MAX), self.neighbors.changes());
    }

    /// Writes the MAC addresses of a frame that leaves `port` for `receiver`.
    #[inline(always)]
    pub fn address_frame(&self, frame: &mut [u8], port: PortId, receiver: [u8; 6]) {
        frame[..6].copy_from_slice(&receiver);
        frame[6..12].copy_from_slice(&self.interfaces[port.index()].mac.octets());
    }

    #[inline(always)]
    pub fn tick(&mut self, now: Time) {
        self.neighbors.tick(now);
    }

    /// The part of [`Self::tick`] that cannot be left out.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        self.neighbors.catch_up();
    }
}

/// Whether both source addresses name one station, so that it can be answered.
#[inline(always)]
fn has_one_source(frame: &[u8], ip: &Ipv4) -> bool {
    frame[6] & 1 == 0 && is_unicast(Ipv4Addr::from_bits(ip.source))
}

/// A port's MAC address, in the form that is quickest to compare with a frame.
#[derive(Clone, Copy)]
pub struct Receiver(u64);

impl Receiver {
    pub fn new(mac: MacAddress) -> Self {
        let [a, b, c, d, e, f] = mac.octets();
        Self(u64::from_ne_bytes([a, b, c, d, e, f, 0, 0]))
    }

    /// Whether `frame` is for this address, and its source is not a group.
    #[inline(always)]
    pub fn takes(self, frame: &[u8]) -> bool {
        const BITS: u64 = u64::from_ne_bytes([0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1, 0]);
        u64::from_ne_bytes(field(frame, 0)) & BITS == self.0
    }
}
