//! The NAT on several workers: each owns some port numbers, inside and outside alike.
//!
//! So a packet's own port names its worker, in either direction, and a port that is free can still
//! be kept. A hairpin joins two mappings, and its packets visit the workers of both.

use super::flows::Ends;
use super::fragments::Datagram;
use super::hops::Hops;
use super::mappings::owner_of_port;
use super::packet::Packet;
use super::{INSIDE, Nat, NatConfig, OUTSIDE};
use crate::headers::{ETHERNET_LEN, Ipv4, Part, field, get16, get32, protocol};
use crate::host::Host;
use crate::share::Share;
use ringway_core::{Cause, Frame, Function, MIN_FRAME, PortId, Result, Time, Verdict};
use std::sync::Arc;

/// The workers that a packet must visit. All of a flow's packets visit the same, and so keep order.
#[derive(Clone, Copy, Default)]
pub struct Route {
    /// The one that sends it.
    owner: u8,
    /// For a hairpin, the owner of the sender's mapping.
    sender: Option<u8>,
}

/// What is left to do for a frame. It travels as the note of a hand-over.
#[derive(Clone, Copy)]
enum Leg {
    Arrived,
    AtOwner,
    /// The receiver's worker drops what cannot pass, before that can open the sender's flow.
    Check {
        sender: u8,
    },
    /// The sender's worker opens or prolongs its flow.
    Open {
        owner: u8,
    },
    /// The receiver's worker translates both ends.
    Finish {
        mapped: u16,
    },
}

impl Leg {
    #[inline(always)]
    fn note(self) -> u32 {
        match self {
            Self::Arrived => 0,
            Self::AtOwner => 1,
            Self::Check { sender } => 2 | u32::from(sender) << 8,
            Self::Open { owner } => 3 | u32::from(owner) << 8,
            Self::Finish { mapped } => 4 | u32::from(mapped) << 8,
        }
    }

    fn of(note: u32) -> Self {
        match (note as u8, note >> 8) {
            (1, _) => Self::AtOwner,
            (2, sender) => Self::Check { sender: sender as u8 },
            (3, owner) => Self::Open { owner: owner as u8 },
            (4, mapped) => Self::Finish { mapped: mapped as u16 },
            _ => Self::Arrived,
        }
    }
}

/// The worker that is next and what it has to do, or else the verdict.
type Next = std::result::Result<(u8, Leg), Verdict>;

impl Nat {
    /// One NAT for each of `workers`. They divide the flows and the ports, and have their
    /// neighbours in common.
    ///
    /// Their ports should spread by [addresses](ringway_core::Spread::Addresses), so that a flow's
    /// fragments keep their place among its other packets.
    pub fn for_workers(config: &NatConfig, workers: usize) -> Result<Vec<Self>> {
        let mut nats = Share::each(workers, |share| Self::part(config, share))?;
        let fragments = Arc::clone(&nats[0].fragments);
        nats.iter_mut().for_each(|nat| nat.fragments = Arc::clone(&fragments));
        let addresses = nats[0].hops.iter().map(Hops::capacity).sum();
        Host::unite(nats.iter_mut().map(|nat| &mut nat.host), || Self::host(config, addresses))?;
        Ok(nats)
    }

    #[inline(always)]
    pub(super) fn steer(
        &mut self,
        input: PortId,
        frame: Frame<'_>,
        note: u32,
        now: Time,
    ) -> Verdict {
        if note != Leg::AtOwner.note() {
            let Some(port) = self.plain_port(input, &frame) else {
                return self.travel((input, frame), Leg::of(note), now);
            };
            let owner = owner_of_port(port, self.share);
            if owner != self.share.worker {
                return Verdict::hand_over(owner, Leg::AtOwner.note());
            }
        }
        self.process(input, frame, now)
    }

    /// The port that names the owner of plain TCP or UDP that is no hairpin. The owner checks more.
    #[inline(always)]
    fn plain_port(&self, input: PortId, frame: &[u8]) -> Option<u16> {
        let head = frame.first_chunk::<MIN_FRAME>()?;
        let packet = &head[ETHERNET_LEN..];
        let comes_in = get32(packet, Ipv4::DESTINATION) == self.outside.address().to_bits();
        let is_plain = field(head, 12) == [0x08, 0x00, 0x45]
            && get16(packet, Ipv4::FLAGS) & 0x3fff == 0
            && matches!(packet[Ipv4::PROTOCOL], protocol::TCP | protocol::UDP)
            && comes_in != (input == INSIDE);
        is_plain.then(|| get16(packet, Ipv4::LEN + if comes_in { 2 } else { 0 }))
    }

    /// Takes any frame as far as this worker can.
    #[cold]
    #[inline(never)]
    fn travel(
        &mut self,
        (input, mut frame): (PortId, Frame<'_>),
        mut leg: Leg,
        now: Time,
    ) -> Verdict {
        loop {
            match self.advance(input, &mut frame, leg, now) {
                Ok((worker, next)) if usize::from(worker) == self.share.worker => leg = next,
                Ok((worker, next)) => return Verdict::hand_over(worker.into(), next.note()),
                Err(verdict) => return verdict,
            }
        }
    }

    fn advance(&mut self, input: PortId, frame: &mut Frame<'_>, leg: Leg, now: Time) -> Next {
        let here = self.share.worker as u8;
        match leg {
            Leg::Arrived => Ok(match self.route(frame, input == OUTSIDE, now) {
                Some(Route { owner, sender: Some(sender) }) => (owner, Leg::Check { sender }),
                Some(Route { owner, sender: None }) => (owner, Leg::AtOwner),
                None => (here, Leg::AtOwner),
            }),
            Leg::AtOwner => Err(self.translate(input, frame, None, now)?),
            Leg::Check { sender } => {
                let ip = self.admit(input, frame, now)?;
                if let Ok(Packet::Message(_)) = Packet::parse(frame, &ip) {
                    self.prepare(input, frame, &ip, None, now)?;
                }
                Ok((sender, Leg::Open { owner: here }))
            }
            Leg::Open { owner } => match self.senders_port(frame, now) {
                Ok(mapped) => Ok((owner, Leg::Finish { mapped })),
                Err(cause) => Err(self.give_up(input, frame, cause, now)),
            },
            Leg::Finish { mapped } => Err(self.translate(input, frame, Some(mapped), now)?),
        }
    }

    /// `None` if no flow matters to the frame, so that any worker will do.
    fn route(&mut self, frame: &[u8], is_inbound: bool, now: Time) -> Option<Route> {
        let ip = Ipv4::parse(frame, ETHERNET_LEN).ok()?;
        let datagram = Datagram::of(frame, &ip).arriving(ip.payload.protocol, is_inbound);
        // An error quotes a packet that went the other way.
        let [from, to] = match Packet::parse(frame, &ip).ok()? {
            Packet::Message(message) => [message.source, message.destination],
            Packet::Error(_, quoted) => [quoted.destination, quoted.source],
            Packet::LaterFragment => return self.routes.as_ref()?.get(datagram, now),
        }
        .map(|end| owner_of_port(end.port, self.share) as u8);
        let route = match ip.destination == self.outside.address().to_bits() {
            true => Route { owner: to, sender: (!is_inbound).then_some(from) },
            false => Route { owner: from, sender: None },
        };
        if ip.payload.part == Part::First {
            self.routes.as_mut()?.insert(datagram, route, now);
        }
        Some(route)
    }

    /// Takes a hairpin's packet into its sender's flows, and returns the sender's outside port.
    fn senders_port(&mut self, frame: &[u8], now: Time) -> std::result::Result<u16, Cause> {
        match Packet::parse(frame, &Ipv4::parse(frame, ETHERNET_LEN)?)? {
            Packet::Message(it) => {
                let (protocol, inside, remote) = (it.protocol, it.source, it.destination);
                let ends = Ends { protocol, inside, remote, is_hairpin: true };
                self.flows.refresh_or_open(&ends, it.flags, now)
            }
            Packet::Error(_, quoted) => {
                let mappings = self.flows.mappings(quoted.protocol);
                mappings.port_of(quoted.destination, now).ok_or(Cause::NoFlow)
            }
            // It has no port, and comes by only to stay behind its first.
            Packet::LaterFragment => Ok(0),
        }
    }
}
