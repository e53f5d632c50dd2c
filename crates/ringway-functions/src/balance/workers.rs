//! The balancer on several workers: each tracks the flows of some clients.

use std::net::Ipv4Addr;

use ringway_core::{Frame, PortId, Result, Time, Verdict};

use super::{BACKENDS, Balancer, BalancerConfig, CLIENTS};
use crate::headers::{ETHERNET_LEN, Icmp, Ipv4, Part, protocol};
use crate::host::{Host, NEIGHBORS};
use crate::share::Share;

impl Balancer {
    /// One balancer for each of `workers`. They divide the flows, and have their neighbours in common.
    ///
    /// Their ports should spread by [addresses](ringway_core::Spread::Addresses), or else most
    /// frames have to be handed over.
    pub fn for_workers(config: &BalancerConfig, workers: usize) -> Result<Vec<Self>> {
        let mut balancers = Share::each(workers, |share| Self::part(config, share))?;
        let interfaces = balancers[0].host.interfaces().to_vec();
        let make = || Host::new(&interfaces, &[], NEIGHBORS, config.seed);
        Host::unite(balancers.iter_mut().map(|balancer| &mut balancer.host), make)?;
        Ok(balancers)
    }

    #[inline(never)]
    pub(super) fn pass_or_hand_over(
        &mut self,
        input: PortId,
        frame: Frame<'_>,
        now: Time,
    ) -> Verdict {
        let client = client_of(&frame).filter(|_| input == CLIENTS);
        match client.map(|client| self.share.owner_of_pair([client.into(), self.vip.into()])) {
            Some(owner) if owner != self.share.worker => Verdict::hand_over(owner, 0),
            _ => self.pass_any(input, frame, now).err().unwrap_or(Verdict::send(BACKENDS)),
        }
    }
}

/// The client that a packet is from, or that an ICMP error is about.
fn client_of(frame: &[u8]) -> Option<Ipv4Addr> {
    let ip = Ipv4::parse(frame, ETHERNET_LEN).ok()?;
    let is_error = (ip.payload.protocol, ip.payload.part) == (protocol::ICMP, Part::Whole)
        && Icmp::parse(frame, &ip.payload) == Ok(Icmp::Error);
    let client =
        if is_error { Ipv4::quoted(frame, &ip.payload).ok()?.destination } else { ip.source };
    Some(client.into())
}
