//! The path that takes any frame: it plans a change, finds the next hop, and only then acts.
//!
//! So a packet that is dropped refreshes no flow, and an ICMP error quotes it as it came.

use super::flows::Ends;
use super::fragments::Datagram;
use super::packet::{Message, Packet, is_ping};
use super::rewrite::{End, set_address, set_endpoint, set_id};
use super::{Endpoint, INSIDE, Nat, OUTSIDE};
use crate::checksum::checksum;
use crate::headers::{Icmp, Ipv4, Part, set16};
use crate::host::{IcmpError, decrement_ttl, is_unicast};
use crate::share::lock;
use ringway_core::{Cause, Frame, PortId, Time, Verdict};
use std::net::Ipv4Addr;

/// What is to be done to a packet. One that is hairpinned has both of its ends changed.
pub(super) struct Plan {
    /// The inside host's endpoint, if the packet goes to one.
    receiver: Option<Endpoint>,
    work: Work,
}

/// The port that a plan's packet leaves by, and the MAC address that it goes to.
type Exit = (PortId, [u8; 6]);

enum Work {
    Message(Message),
    /// `sender` is what the quote's destination becomes, if the error comes from inside.
    Error {
        quote: Ipv4,
        quoted: Message,
        sender: Option<Endpoint>,
    },
    LaterFragment(Datagram),
}

impl Nat {
    /// The frame comes in a tuple, or else the short path would store it for every packet.
    #[cold]
    #[inline(never)]
    pub(super) fn process_other(
        &mut self,
        (input, mut frame): (PortId, Frame<'_>),
        now: Time,
    ) -> Verdict {
        self.translate(input, &mut frame, None, now).unwrap_or_else(|verdict| verdict)
    }

    /// `mapped` is the sender's outside port, if another worker has it and has noted the packet.
    pub(super) fn translate(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        mapped: Option<u16>,
        now: Time,
    ) -> Result<Verdict, Verdict> {
        let ip = self.admit(input, frame, now)?;
        let (plan, (output, mac)) = self.prepare(input, frame, &ip, mapped, now)?;
        self.carry_out(plan, frame, &ip, input == OUTSIDE, mapped, now)
            .map_err(|cause| self.give_up(input, frame, cause, now))?;
        decrement_ttl(frame);
        self.host.address_frame(frame, output, mac);
        Ok(Verdict::send(output))
    }

    /// Lets in a packet that is to pass through, and answers or drops any other.
    pub(super) fn admit(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        now: Time,
    ) -> Result<Ipv4, Verdict> {
        let ip = self.host.admit(input, frame, now)?;
        self.check_addresses(&ip, input == OUTSIDE).map_err(Verdict::drop)?;
        let destination = Ipv4Addr::from_bits(ip.destination);
        if destination == self.inside.address()
            || (destination == self.outside.address() && is_ping(frame, &ip))
        {
            return Err(self.host.deliver(input, frame, &ip, now));
        }
        Ok(ip)
    }

    /// Does all that leaves the packet and the flows as they are.
    pub(super) fn prepare(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        ip: &Ipv4,
        mapped: Option<u16>,
        now: Time,
    ) -> Result<(Plan, Exit), Verdict> {
        let plan = self.plan(frame, ip, input == OUTSIDE, mapped, now).map_err(Verdict::drop)?;
        let destination = Ipv4Addr::from_bits(ip.destination);
        let (output, neighbor) = match plan.receiver {
            Some(receiver) => (INSIDE, Ipv4Addr::from_bits(receiver.address)),
            None if self.outside.contains(destination) => (OUTSIDE, destination),
            None => (OUTSIDE, self.gateway.address),
        };
        let mtu = self.host.interfaces()[output.index()].mtu;
        self.host.check_transit(input, frame, ip, mtu, now)?;
        let mac = self.host.resolve(input, frame, output, neighbor, now)?;
        self.hops[output.index()].renew(&self.host, neighbor, now);
        if neighbor == self.gateway.address {
            self.host.renew(&mut self.gateway, now);
        }
        Ok((plan, (output, mac)))
    }

    /// The verdict on a packet that could not be taken into the flows.
    pub(super) fn give_up(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        cause: Cause,
        now: Time,
    ) -> Verdict {
        match cause {
            // RFC 5508, REQ-8. The frame is still unchanged.
            Cause::TableFull => self.host.refuse(input, frame, IcmpError::Prohibited, cause, now),
            _ => Verdict::drop(cause),
        }
    }

    fn check_addresses(&self, ip: &Ipv4, is_inbound: bool) -> Result<(), Cause> {
        let [source, destination] = [ip.source, ip.destination].map(Ipv4Addr::from_bits);
        let (inside, outside) = (self.inside, self.outside);
        let is_forged = match is_inbound {
            true => inside.contains(source) || source == outside.address(),
            false => !inside.is_neighbor(source),
        };
        if is_inbound && destination != outside.address() {
            Err(Cause::NotForUs)
        } else if inside.is_neighbor(destination) {
            Err(Cause::SamePort)
        } else if is_forged
            || !is_unicast(destination)
            || [inside, outside].iter().any(|network| network.is_broadcast(destination))
            || (destination.is_link_local() && !self.host.is_own(destination))
        {
            Err(Cause::Reserved)
        } else {
            Ok(())
        }
    }

    fn plan(
        &self,
        frame: &[u8],
        ip: &Ipv4,
        is_inbound: bool,
        mapped: Option<u16>,
        now: Time,
    ) -> Result<Plan, Cause> {
        let comes_in = ip.destination == self.outside.address().to_bits();
        match Packet::parse(frame, ip)? {
            Packet::Message(message) => {
                let Message { protocol, source, destination, .. } = message;
                let ends = self.flows.behind(protocol, destination.port, source);
                let is_welcome = match (is_inbound, comes_in) {
                    (true, _) => self.flows.peek(&ends, now).is_some(),
                    (false, true) => {
                        message.may_go(true)
                            && self.flows.mappings(protocol).is_live(destination.port, now)
                    }
                    (false, false) => true,
                };
                let receiver = comes_in.then_some(ends.inside);
                let plan = Plan { receiver, work: Work::Message(message) };
                (is_welcome && message.may_go(is_inbound)).then_some(plan).ok_or(Cause::NoFlow)
            }
            // An error goes to the sender of what it quotes, which went the other way.
            Packet::Error(quote, quoted) => (quote.source == ip.destination
                && quoted.may_go(!is_inbound))
            .then(|| self.plan_error(quote, quoted, is_inbound, mapped, now))
            .flatten()
            .ok_or(Cause::NoFlow),
            Packet::LaterFragment => {
                let old = Datagram::of(frame, ip);
                let new = lock(&self.fragments).find(old, ip.payload.protocol, is_inbound, now);
                let new = new.ok_or(Cause::Fragment)?;
                let receiver = comes_in.then_some(Endpoint { address: new.destination, port: 0 });
                Ok(Plan { receiver, work: Work::LaterFragment(new) })
            }
        }
    }

    /// RFC 5508, REQ-4 to REQ-7. It neither refreshes nor ends the flow.
    fn plan_error(
        &self,
        quote: Ipv4,
        quoted: Message,
        is_inbound: bool,
        mapped: Option<u16>,
        now: Time,
    ) -> Option<Plan> {
        let Message { protocol, source, destination, .. } = quoted;
        let (sender, receiver) = if source.address != self.outside.address().to_bits() {
            let ends = Ends { protocol, inside: destination, remote: source, is_hairpin: false };
            (Some(self.mapped(self.flows.peek(&ends, now)?)), None)
        } else {
            let sender = match is_inbound {
                true => None,
                false => {
                    let own = || self.flows.mappings(protocol).port_of(destination, now);
                    Some(self.mapped(mapped.or_else(own)?))
                }
            };
            let ends = self.flows.behind(protocol, source.port, sender.unwrap_or(destination));
            self.flows.peek(&Ends { is_hairpin: !is_inbound, ..ends }, now)?;
            (sender, Some(ends.inside))
        };
        Some(Plan { receiver, work: Work::Error { quote, quoted, sender } })
    }

    fn carry_out(
        &mut self,
        Plan { receiver, work }: Plan,
        frame: &mut [u8],
        ip: &Ipv4,
        is_inbound: bool,
        mapped: Option<u16>,
        now: Time,
    ) -> Result<(), Cause> {
        match work {
            Work::Message(message) => {
                let old = Datagram::of(frame, ip);
                let sender = self.note(&message, receiver, is_inbound, mapped, now)?;
                for (end, new) in [(End::Source, sender), (End::Destination, receiver)] {
                    new.inspect(|&new| set_endpoint(frame, ip, message.protocol, end, new));
                }
                if ip.payload.part == Part::First {
                    let source = sender.map_or(old.source, |new| new.address);
                    let destination = receiver.map_or(old.destination, |new| new.address);
                    let new = Datagram { source, destination, ..old };
                    let id =
                        lock(&self.fragments).note(old, new, ip.payload.protocol, is_inbound, now);
                    set_id(frame, ip, id.ok_or(Cause::Fragment)?);
                }
            }
            Work::Error { quote, quoted, sender } => {
                for (outer, inner, new) in [
                    (End::Source, End::Destination, sender),
                    (End::Destination, End::Source, receiver),
                ] {
                    let Some(new) = new else { continue };
                    set_address(frame, ip, outer, new.address);
                    set_endpoint(frame, &quote, quoted.protocol, inner, new);
                }
                let error = &mut frame[ip.payload.start..ip.payload.end];
                set16(error, Icmp::CHECKSUM, 0);
                set16(error, Icmp::CHECKSUM, checksum(error));
            }
            Work::LaterFragment(new) => {
                set_address(frame, ip, End::Source, new.source);
                set_address(frame, ip, End::Destination, new.destination);
                set_id(frame, ip, new.id);
            }
        }
        Ok(())
    }

    /// Takes `message` into its flows, and returns its new source if it comes from inside.
    fn note(
        &mut self,
        message: &Message,
        receiver: Option<Endpoint>,
        is_inbound: bool,
        mapped: Option<u16>,
        now: Time,
    ) -> Result<Option<Endpoint>, Cause> {
        let &Message { protocol, source, destination, flags, .. } = message;
        let is_hairpin = !is_inbound && receiver.is_some();
        let mut sender = None;
        if !is_inbound {
            let ends = Ends { protocol, inside: source, remote: destination, is_hairpin };
            let port = mapped.map_or_else(|| self.flows.refresh_or_open(&ends, flags, now), Ok)?;
            sender = Some(self.mapped(port));
        }
        if let Some(inside) = receiver {
            let ends = Ends { protocol, inside, remote: sender.unwrap_or(source), is_hairpin };
            self.flows.refresh(&ends, flags, true, now);
        }
        Ok(sender)
    }
}
