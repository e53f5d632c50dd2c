//! The firewall on several workers: each follows the flows between some pairs of hosts.

use super::packet::Packet;
use super::{Firewall, FirewallConfig, INSIDE, OUTSIDE};
use crate::headers::{Ethernet, Icmp, Ipv4, Ipv6, Part, ether_type};
use crate::share::Share;
use ringway_core::{Result, Time, Verdict};

impl Firewall {
    /// One firewall for each of `workers`. They divide the flows.
    ///
    /// Their ports should spread by [addresses](ringway_core::Spread::Addresses), or else most
    /// frames have to be handed over.
    pub fn for_workers(config: &FirewallConfig, workers: usize) -> Result<Vec<Self>> {
        Share::each(workers, |share| {
            let config = FirewallConfig { flows: share.of(config.flows)?, ..config.clone() };
            Ok(Self { share, ..Self::new(&config)? })
        })
    }

    #[inline(always)]
    pub(super) fn prolong(&mut self, frame: &[u8], is_inbound: bool, now: Time) -> Option<()> {
        let packet = Packet::from_ipv4(&Ipv4::plain(frame)?, 0).ok()?;
        self.flows.prolong(frame, &packet, is_inbound, now)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn judge_or_hand_over(
        &mut self,
        frame: &[u8],
        is_inbound: bool,
        now: Time,
    ) -> Verdict {
        match subject(frame, is_inbound).map(|packet| self.share.owner_of_pair(packet.ends())) {
            Some(owner) if owner != self.share.worker => Verdict::hand_over(owner, 0),
            _ => match self.judge_any(frame, is_inbound, now) {
                Ok(()) => Verdict::send(if is_inbound { INSIDE } else { OUTSIDE }),
                Err(cause) => Verdict::drop(cause),
            },
        }
    }
}

/// The packet whose flow decides: the frame's own, or the one that an inbound error quotes.
fn subject(frame: &[u8], is_inbound: bool) -> Option<Packet> {
    let Ethernet { ether_type, payload, vlans } = Ethernet::parse(frame).ok()?;
    let packet = match ether_type {
        ether_type::IPV4 => Packet::from_ipv4(&Ipv4::parse(frame, payload).ok()?, vlans).ok()?,
        ether_type::IPV6 => Packet::from_ipv6(&Ipv6::parse(frame, payload).ok()?, vlans).ok()?,
        _ => return None,
    };
    // A first fragment must stay where the later ones go.
    let is_error = packet.is_icmp()
        && packet.payload.part == Part::Whole
        && Icmp::parse(frame, &packet.payload) == Ok(Icmp::Error);
    if is_error && is_inbound { packet.quoted(frame).ok() } else { Some(packet) }
}
