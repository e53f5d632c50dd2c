//! An IPv4 router (RFC 1812).

mod lpm;
mod routes;
mod syntax;
mod targets;

pub use routes::Routes;

use std::{fmt, net::Ipv4Addr};

use ringway_core::{Cause, Frame, Function, MacAddress, PortId, PortSet, Result, Time, Verdict};

use crate::hash::Secret;
use crate::headers::{ETHERNET_LEN, Ipv4, get32};
use crate::host::{Host, Interface, NEIGHBORS, check_addresses, decrement_ttl, is_unicast};
use crate::share::Share;
use lpm::{CACHED_PREFIXES, Lpm};
use targets::Target;

/// The settings of a [`Router`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RouterConfig {
    /// One for each port, in the ports' order. Their networks must not overlap.
    pub interfaces: Vec<Interface>,
    /// The routes beyond those networks. There are none by default.
    pub routes: Routes,
    /// Neighbours whose MAC addresses are never asked for or changed.
    pub neighbors: Vec<(Ipv4Addr, MacAddress)>,
    /// How many more it can learn. The default is 65,536.
    pub max_neighbors: usize,
    /// Fixes the hash key, and so the choice among a route's next hops. Without it that is random.
    pub seed: Option<u64>,
}

impl RouterConfig {
    /// A router between the networks of `interfaces`.
    pub fn new(interfaces: impl IntoIterator<Item = Interface>) -> Self {
        Self {
            interfaces: interfaces.into_iter().collect(),
            routes: Routes::new(),
            neighbors: Vec::new(),
            max_neighbors: NEIGHBORS,
            seed: None,
        }
    }

    fn host(&self) -> Result<Host> {
        Host::new(&self.interfaces, &self.neighbors, self.max_neighbors, self.seed)
    }
}

/// Routes IPv4 by the longest matching prefix, answers ARP and ping, and sends ICMP errors.
pub struct Router {
    host: Host,
    lpm: Lpm,
    targets: Box<[Target]>,
    secret: Secret,
    outgrows_cache: bool,
    share: Share,
}

impl Router {
    /// Fails if an address cannot be used, or if a route leads to no port.
    pub fn new(config: &RouterConfig) -> Result<Self> {
        Self::part(config, Share::WHOLE, Secret::new(config.seed))
    }

    /// One router for each of `workers`. They have their neighbours in common.
    pub fn for_workers(config: &RouterConfig, workers: usize) -> Result<Vec<Self>> {
        // With one key, all choose the same next hop for a pair of hosts.
        let secret = Secret::new(config.seed);
        let mut routers = Share::each(workers, |share| Self::part(config, share, secret))?;
        Host::unite(routers.iter_mut().map(|router| &mut router.host), || config.host())?;
        Ok(routers)
    }

    fn part(config: &RouterConfig, share: Share, secret: Secret) -> Result<Self> {
        let RouterConfig { interfaces, routes, .. } = config;
        let host = config.host()?;
        check_addresses(interfaces)?;
        let (lpm, targets) = targets::compile(interfaces, routes)?;
        let outgrows_cache = routes.entries.len() > CACHED_PREFIXES;
        Ok(Self { host, lpm, targets: targets.into(), secret, outgrows_cache, share })
    }

    /// Forwards the usual packet to a known neighbour, and leaves any other unchanged.
    #[inline(always)]
    fn forward_plain(&self, input: PortId, frame: &mut [u8], now: Time) -> Option<PortSet> {
        let ip = self.host.plain(input, frame)?;
        if frame[ETHERNET_LEN + Ipv4::TTL] <= 1 || !self.is_routable(input, &ip) {
            return None;
        }
        let len = frame.len() - ETHERNET_LEN;
        let ports = match *self.target_of(&ip).1 {
            Target::Gateway { ref hop, ports, mtu } if len <= mtu.into() => {
                frame[..12].copy_from_slice(self.host.copied(hop, now)?);
                ports
            }
            Target::Direct { port, mtu } if len <= mtu.into() => {
                let mac = self.host.trusted(port, ip.destination.into(), now)?;
                self.host.address_frame(frame, port, mac);
                port.into()
            }
            _ => return None,
        };
        decrement_ttl(frame);
        Some(ports)
    }

    /// Handles any frame. An error is the verdict on one that is not forwarded.
    #[inline(never)]
    fn forward_any(
        &mut self,
        input: PortId,
        mut frame: Frame<'_>,
        now: Time,
    ) -> std::result::Result<PortId, Verdict> {
        let frame = &mut frame;
        let ip = self.host.admit(input, frame, now)?;
        if !self.is_routable(input, &ip) {
            return Err(Verdict::drop(Cause::Reserved));
        }
        let (target, host) = (self.target_of(&ip).0, &mut self.host);
        let (port, neighbor, mtu) = match self.targets[target] {
            Target::Gateway { ref mut hop, mtu, .. } => {
                host.renew(hop, now);
                (hop.port, hop.address, mtu)
            }
            Target::Direct { port, mtu } => (port, ip.destination.into(), mtu),
            Target::Local => return Err(host.deliver(input, frame, &ip, now)),
            Target::Broadcast => return Err(Verdict::drop(Cause::Reserved)),
            Target::Refuse(Some(error)) => {
                return Err(host.refuse(input, frame, error, Cause::NoRoute, now));
            }
            Target::Refuse(None) | Target::Multipath(_) => {
                return Err(Verdict::drop(Cause::NoRoute));
            }
        };
        host.check_transit(input, frame, &ip, mtu.into(), now)?;
        let mac = host.resolve(input, frame, port, neighbor, now)?;
        host.address_frame(frame, port, mac);
        decrement_ttl(frame);
        Ok(port)
    }

    /// Whether an admitted packet is from one host and for one host (5.3.7).
    #[inline(always)]
    fn is_routable(&self, input: PortId, ip: &Ipv4) -> bool {
        let network = self.host.interfaces()[input.index()].address;
        is_unicast(ip.destination.into()) && !network.is_broadcast(ip.source.into())
    }

    /// A target that is not `Multipath`, and its index.
    #[inline(always)]
    fn target_of(&self, ip: &Ipv4) -> (usize, &Target) {
        let index = self.lpm.get(ip.destination.into()) as usize;
        match &self.targets[index] {
            Target::Multipath(shares) => {
                let index = self.choose(shares, ip.source, ip.destination);
                (index, &self.targets[index])
            }
            target => (index, target),
        }
    }

    /// By addresses alone, so that a flow's fragments take the same path as the rest of it.
    #[cold]
    fn choose(&self, shares: &[(u32, u32)], source: u32, destination: u32) -> usize {
        let hash = self.secret.mix(source.into(), destination.into());
        let point = hash % u64::from(shares[shares.len() - 1].0);
        shares[shares.partition_point(|&(sum, _)| u64::from(sum) <= point)].1 as usize
    }
}

impl Function for Router {
    #[inline(always)]
    fn process(&mut self, input: PortId, mut frame: Frame<'_>, now: Time) -> Verdict {
        if let Some(ports) = self.forward_plain(input, &mut frame, now) {
            return Verdict::send(ports);
        }
        std::hint::cold_path();
        self.forward_any(input, frame.reborrow(), now).map_or_else(|verdict| verdict, Verdict::send)
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        if self.outgrows_cache && frame.len() >= ETHERNET_LEN + Ipv4::LEN {
            self.lpm.warm(get32(frame, ETHERNET_LEN + Ipv4::DESTINATION).into());
        }
    }

    #[inline]
    fn tick(&mut self, now: Time) {
        self.host.tick(now);
    }

    #[inline]
    fn workers(&self) -> Option<usize> {
        Some(self.share.workers)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Router")
            .field("interfaces", &self.host.interfaces())
            .finish_non_exhaustive()
    }
}
