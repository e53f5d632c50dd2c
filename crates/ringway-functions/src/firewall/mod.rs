//! The transparent stateful firewall.

mod flows;
mod fragments;
mod packet;
mod service;
mod workers;

pub use service::Service;

use crate::headers::protocol::{ICMPV6, TCP, UDP};
use crate::headers::{Ethernet, Icmp, Ipv4, Ipv6, Part, ether_type};
use crate::share::Share;
use crate::tcp::{ESTABLISHED_TIMEOUT, TRANSITORY_TIMEOUT};
use flows::Flows;
use fragments::Fragments;
use packet::Packet;
use ringway_core::{Cause, Frame, Function, PortId, PortSet, Time, Verdict};
use std::{fmt, net::Ipv6Addr, time::Duration};

const INSIDE: PortId = PortId::new(0);
const OUTSIDE: PortId = PortId::new(1);

/// How a [`Firewall`] is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FirewallConfig {
    /// What the outside may start a flow to. The default is nothing.
    pub allow: Vec<Service>,
    /// How many flows it can follow at once. The default is 65,536.
    pub flows: usize,
    /// How long an established TCP connection may be idle. The default is 2 hours and 4 minutes.
    pub tcp_established_timeout: Duration,
    /// The same for one that is opening, closed or reset. The default is 4 minutes.
    pub tcp_transitory_timeout: Duration,
    /// The same for UDP, and for protocols that it knows only by number. The default is 5 minutes.
    pub udp_timeout: Duration,
    /// The same for a ping. The default is 1 minute.
    pub icmp_timeout: Duration,
    /// Fixes the hash's key, which is random by default.
    pub seed: Option<u64>,
}

impl Default for FirewallConfig {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            flows: 65_536,
            tcp_established_timeout: ESTABLISHED_TIMEOUT,
            tcp_transitory_timeout: TRANSITORY_TIMEOUT,
            udp_timeout: Duration::from_secs(300),
            icmp_timeout: Duration::from_secs(60),
            seed: None,
        }
    }
}

/// A stateful IPv4 and IPv6 firewall between the inside, port 0, and the outside, port 1.
///
/// The inside may start any flow, and the outside only those to a [`Service`] that is allowed. It
/// has no address and changes no frame; ARP and neighbour discovery pass.
pub struct Firewall {
    flows: Flows,
    /// Outbound, then inbound, so that the outside cannot fill the inside's table.
    fragments: [Fragments; 2],
    share: Share,
}

impl Firewall {
    /// A firewall that knows no flow yet.
    pub fn new(config: &FirewallConfig) -> ringway_core::Result<Self> {
        let fragments = || Fragments::new(config.flows, config.seed);
        Ok(Self {
            flows: Flows::new(config)?,
            fragments: [fragments()?, fragments()?],
            share: Share::WHOLE,
        })
    }

    /// Inlines the rules for plain TCP and UDP, so that their offsets are constants.
    #[inline(always)]
    fn judge(&mut self, frame: &[u8], is_inbound: bool, now: Time) -> Result<(), Cause> {
        match Ipv4::plain(frame) {
            Some(ip) if ip.payload.protocol == UDP => {
                self.flows.udp(frame, &Packet::from_ipv4(&ip, 0)?, is_inbound, now)
            }
            Some(ip) if ip.payload.protocol == TCP => {
                self.flows.tcp(frame, &Packet::from_ipv4(&ip, 0)?, is_inbound, now)
            }
            _ => self.judge_any(frame, is_inbound, now),
        }
    }

    #[inline(never)]
    fn warm(&self, frame: &[u8]) {
        if let Some(ip) = Ipv4::plain(frame)
            && let Ok(packet) = Packet::from_ipv4(&ip, 0)
        {
            // The frame's port is not known here.
            self.flows.table.warm(&packet.flow(packet.ports(frame), false));
            self.flows.table.warm(&packet.flow(packet.ports(frame), true));
        }
    }

    #[cold]
    #[inline(never)]
    fn judge_any(&mut self, frame: &[u8], is_inbound: bool, now: Time) -> Result<(), Cause> {
        let ethernet = Ethernet::parse(frame)?;
        let (packet, piece) = match ethernet.ether_type {
            ether_type::IPV4 => Packet::ipv4(frame, &ethernet)?,
            ether_type::IPV6 => {
                let ip = Ipv6::parse(frame, ethernet.payload)?;
                let parsed = Packet::ipv6(frame, &ip, ethernet.vlans)?;
                if keeps_the_link_working(frame, &ip) {
                    return Ok(());
                }
                parsed
            }
            ether_type::ARP => return Ok(()),
            _ => return Err(Cause::Unsupported),
        };
        let fragments = &mut self.fragments[usize::from(is_inbound)];
        let mut judge = || self.flows.judge(frame, &packet, is_inbound, now);
        match (piece, packet.payload.part) {
            (None, _) => judge(),
            (Some(piece), Part::Later { offset }) => fragments.later(&piece, offset.into(), now),
            (Some(piece), _) => fragments.first(&piece, now, judge),
        }
    }
}

/// Whether it is neighbour or multicast listener discovery that cannot have crossed a router.
fn keeps_the_link_working(frame: &[u8], ip: &Ipv6) -> bool {
    // RFC 6980 forbids a fragment header here, since it hides messages from switches' filters.
    if ip.payload.protocol != ICMPV6 || ip.fragment_header.is_some() {
        return false;
    }
    let source = Ipv6Addr::from_bits(ip.source);
    match Icmp::parse(frame, &ip.payload) {
        Ok(Icmp::Other(133..=137)) => ip.hop_limit == 255,
        Ok(Icmp::Other(130..=132 | 143)) => {
            ip.hop_limit == 1 && (source.is_unicast_link_local() || source.is_unspecified())
        }
        _ => false,
    }
}

impl Function for Firewall {
    #[inline(always)]
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        let verdict = |judged: Result<(), Cause>, output: PortId| {
            judged.map_or_else(Verdict::drop, |()| Verdict::send(output))
        };
        match input {
            INSIDE => verdict(self.judge(&frame, false, now), OUTSIDE),
            _ => verdict(self.judge(&frame, true, now), INSIDE),
        }
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        if self.flows.table.outgrows_cache() {
            self.warm(frame);
        }
    }

    #[inline]
    fn outputs(&self, input: PortId) -> PortSet {
        if input == INSIDE { OUTSIDE } else { INSIDE }.into()
    }

    #[inline]
    fn tick(&mut self, now: Time) {
        self.flows.table.tick(now);
    }

    #[inline]
    fn workers(&self) -> Option<usize> {
        Some(self.share.workers)
    }

    /// Only a flow's owner follows it, so a known flow needs no question of whose it is.
    #[inline(always)]
    fn process_shared(&mut self, input: PortId, frame: Frame<'_>, _: u32, now: Time) -> Verdict {
        match input {
            INSIDE if self.prolong(&frame, false, now).is_some() => Verdict::send(OUTSIDE),
            OUTSIDE if self.prolong(&frame, true, now).is_some() => Verdict::send(INSIDE),
            _ => self.judge_or_hand_over(&frame, input != INSIDE, now),
        }
    }
}

impl fmt::Debug for Firewall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Firewall").finish_non_exhaustive()
    }
}
