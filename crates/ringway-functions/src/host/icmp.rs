//! Echo replies and ICMP errors, made in place (RFC 792, and RFC 1812, 4.3).

use std::net::Ipv4Addr;

use ringway_core::{Cause, Frame, MIN_FRAME, PortId, Time, Verdict};

use super::{Host, forwarding::fault, is_unicast};
use crate::checksum::{Sum, checksum};
use crate::headers::{
    ETHERNET_LEN, Icmp, Ipv4, Part, Segment, field, get16, protocol, set16, set32,
};
use crate::share::lock;

/// Where the message starts in a frame that is made here.
const MESSAGE: usize = ETHERNET_LEN + Ipv4::LEN;
/// An error quotes as much as keeps it to this length (4.3.2.3).
const MAX_ERROR: usize = 576;
/// The precedence of internetwork control (4.3.2.5).
const CONTROL: u8 = 0xc0;
const ECN: u8 = 0x03;
const TTL: u8 = 64;
pub const DONT_FRAGMENT: u16 = 0x4000;

/// Why a packet could not be delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IcmpError {
    NetUnreachable,
    HostUnreachable,
    ProtocolUnreachable,
    PortUnreachable,
    FragmentationNeeded { mtu: u16 },
    SourceRouteFailed,
    Prohibited,
    TimeExceeded,
    ParameterProblem { pointer: u8 },
}

impl IcmpError {
    fn header(self) -> [u8; Icmp::LEN] {
        let (kind, code, rest) = match self {
            Self::NetUnreachable => (3, 0, 0),
            Self::HostUnreachable => (3, 1, 0),
            Self::ProtocolUnreachable => (3, 2, 0),
            Self::PortUnreachable => (3, 3, 0),
            Self::FragmentationNeeded { mtu } => (3, 4, mtu.into()),
            Self::SourceRouteFailed => (3, 5, 0),
            Self::Prohibited => (3, 13, 0),
            Self::TimeExceeded => (11, 0, 0),
            Self::ParameterProblem { pointer } => (12, 0, u32::from(pointer) << 24),
        };
        let [a, b, c, d] = rest.to_be_bytes();
        [kind, code, 0, 0, a, b, c, d]
    }
}

impl Host {
    /// Takes an admitted packet that is for one of the function's own addresses.
    ///
    /// It answers a ping, and says that it has no other service, which ends a traceroute.
    #[cold]
    pub fn deliver(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        ip: &Ipv4,
        now: Time,
    ) -> Verdict {
        // A source route puts its next router in the destination field, so this may not be its end.
        if let Some((error, cause)) = fault(&frame[ip.start..ip.payload.start]) {
            return self.refuse(input, frame, error, cause, now);
        }
        let error = match ip.payload.protocol {
            _ if ip.payload.part != Part::Whole => Err(Cause::Fragment),
            protocol::ICMP => return self.echo(input, frame, ip).unwrap_or_else(Verdict::drop),
            protocol::UDP => check_udp(frame, ip).map(|()| IcmpError::PortUnreachable),
            _ => Ok(IcmpError::ProtocolUnreachable),
        };
        error
            .map_or_else(Verdict::drop, |error| self.refuse(input, frame, error, Cause::Local, now))
    }

    /// Drops an admitted packet that is still unchanged, and tells its sender if that is allowed.
    #[cold]
    pub fn refuse(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        error: IcmpError,
        cause: Cause,
        now: Time,
    ) -> Verdict {
        let Ok(ip) = Ipv4::parse(frame, ETHERNET_LEN) else { return Verdict::drop(cause) };
        let interface = self.interfaces[input.index()];
        let room = MAX_ERROR.min(interface.mtu) - Ipv4::LEN - Icmp::LEN;
        let quote = ETHERNET_LEN..ip.payload.end.min(ETHERNET_LEN + room);
        let end = MESSAGE + Icmp::LEN + quote.len();
        let is_allowed = self.may_tell(frame, &ip) && lock(&self.errors).allows(now);
        if !(is_allowed && frame.resize(end).is_ok()) {
            return Verdict::drop(cause);
        }
        frame.copy_within(quote, MESSAGE + Icmp::LEN);
        frame[MESSAGE..][..Icmp::LEN].copy_from_slice(&error.header());
        let destination = Ipv4Addr::from_bits(ip.destination);
        let own = if self.is_own(destination) { destination } else { interface.address.address() };
        self.send_back(input, frame, CONTROL, [own.to_bits(), ip.source], cause)
    }

    /// No error may answer another, a later fragment, or what is from or for many (4.3.2.7).
    fn may_tell(&self, frame: &[u8], ip: &Ipv4) -> bool {
        let is_one_host = |address: Ipv4Addr| {
            is_unicast(address)
                && !self.interfaces.iter().any(|it| it.address.is_broadcast(address))
        };
        let is_query = || {
            let kind = ip.payload.header::<1>(frame);
            matches!(kind, Ok([0 | 8..=10 | 13..=18 | 42 | 43]))
        };
        !matches!(ip.payload.part, Part::Later { .. })
            && (ip.payload.protocol != protocol::ICMP || is_query())
            && [ip.source, ip.destination].map(Ipv4Addr::from_bits).into_iter().all(is_one_host)
    }

    fn echo(&self, input: PortId, frame: &mut Frame<'_>, ip: &Ipv4) -> Result<Verdict, Cause> {
        let is_request = matches!(Icmp::parse(frame, &ip.payload)?, Icmp::Request(_));
        let message = ip.payload.start..ip.payload.end;
        if checksum(&frame[message.clone()]) != 0 {
            return Err(Cause::BadChecksum);
        }
        if !is_request {
            return Err(Cause::Local);
        }
        frame.copy_within(message.clone(), MESSAGE);
        frame.resize(MESSAGE + message.len()).map_err(|_| Cause::Local)?;
        set16(frame, MESSAGE, 0);
        let service = frame[ETHERNET_LEN + 1] & !ECN;
        Ok(self.send_back(input, frame, service, [ip.destination, ip.source], Cause::Local))
    }

    /// Puts headers before the message that ends the frame, for the station that sent the frame.
    fn send_back(
        &self,
        port: PortId,
        frame: &mut Frame<'_>,
        service: u8,
        [source, destination]: [u32; 2],
        cause: Cause,
    ) -> Verdict {
        let (len, sender) = (frame.len(), field(frame, 6));
        self.address_frame(frame, port, sender);
        let (header, message) = frame[ETHERNET_LEN..].split_at_mut(Ipv4::LEN);
        set16(message, Icmp::CHECKSUM, 0);
        set16(message, Icmp::CHECKSUM, checksum(message));
        header.fill(0);
        [header[0], header[1]] = [0x45, service];
        [header[Ipv4::TTL], header[Ipv4::PROTOCOL]] = [TTL, protocol::ICMP];
        set16(header, Ipv4::TOTAL_LEN, (len - ETHERNET_LEN) as u16);
        // What cannot be fragmented needs no identification (RFC 6864).
        set16(header, Ipv4::FLAGS, DONT_FRAGMENT);
        set32(header, Ipv4::SOURCE, source);
        set32(header, Ipv4::DESTINATION, destination);
        set16(header, Ipv4::CHECKSUM, checksum(header));
        match frame.resize(len.max(MIN_FRAME)) {
            Ok(()) => Verdict::reply(port, cause),
            Err(_) => Verdict::drop(cause),
        }
    }
}

fn check_udp(frame: &[u8], ip: &Ipv4) -> Result<(), Cause> {
    Segment::udp(frame, &ip.payload)?;
    let len = get16(frame, ip.payload.start + 4);
    let datagram = &frame[ip.payload.start..][..len.into()];
    let sum = Sum::of(datagram).plus(ip.source).plus(ip.destination).plus(protocol::UDP).plus(len);
    let is_intact = get16(datagram, Segment::UDP_CHECKSUM) == 0 || sum.checksum() == 0;
    if is_intact { Ok(()) } else { Err(Cause::BadChecksum) }
}
