//! How to set up a NAT.

use crate::host::{Interface, check_addresses, invalid};
use crate::tcp::{ESTABLISHED_TIMEOUT, TRANSITORY_TIMEOUT};
use ringway_core::{MacAddress, Result};
use std::{net::Ipv4Addr, time::Duration};

/// How to set up a [`Nat`](crate::Nat). Start from [`NatConfig::new`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NatConfig {
    /// Port 0. The hosts of its network are the ones that are translated.
    pub inside: Interface,
    /// Port 1. All of those hosts share its address.
    pub outside: Interface,
    /// The router in the outside network that leads everywhere else.
    pub gateway: Ipv4Addr,
    /// Neighbours on either side whose MAC addresses are fixed, and never asked for.
    pub neighbors: Vec<(Ipv4Addr, MacAddress)>,
    /// The most flows at a time, from 1 to 16,777,216. The default is 65,536.
    ///
    /// However many there are, at most 65,535 inside ports of each protocol are mapped at a time.
    pub flows: usize,
    /// How long an idle UDP flow lasts. The default is 5 minutes.
    pub udp_timeout: Duration,
    /// How long an idle ICMP query lasts. The default is 1 minute.
    pub icmp_timeout: Duration,
    /// How long an idle, established TCP connection lasts. The default is 2 hours and 4 minutes.
    pub tcp_established_timeout: Duration,
    /// How long an idle TCP connection that is opening or closing lasts. The default is 4 minutes.
    pub tcp_transitory_timeout: Duration,
    /// Fixes the hash keys and the choice of ports, which are otherwise random.
    pub seed: Option<u64>,
}

impl NatConfig {
    /// The defaults, with these addresses.
    pub fn new(inside: Interface, outside: Interface, gateway: Ipv4Addr) -> Self {
        Self {
            inside,
            outside,
            gateway,
            neighbors: Vec::new(),
            flows: 65_536,
            udp_timeout: Duration::from_secs(300),
            icmp_timeout: Duration::from_secs(60),
            tcp_established_timeout: ESTABLISHED_TIMEOUT,
            tcp_transitory_timeout: TRANSITORY_TIMEOUT,
            seed: None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_addresses(&[self.inside, self.outside])?;
        let (inside, outside) = (self.inside.address, self.outside.address);
        if inside.prefix_len() == 32 {
            let cause = format!("the inside network {inside} has no room for hosts");
            return Err(invalid(cause, "give a shorter prefix, like /24"));
        }
        if !outside.is_neighbor(self.gateway) {
            let cause = format!("the gateway {} is no neighbour of {outside}", self.gateway);
            return Err(invalid(cause, "give the address of a router in the outside network"));
        }
        for &(address, _) in &self.neighbors {
            if !inside.is_neighbor(address) && !outside.is_neighbor(address) {
                let cause = format!("{address} is no neighbour of {inside} or {outside}");
                return Err(invalid(cause, "give another host of either network"));
            }
        }
        Ok(())
    }
}
