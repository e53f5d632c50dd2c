//! The firewall's rules for a packet that shows its transport header.

use super::packet::{FlowKey, Packet};
use super::{FirewallConfig, Service};
use crate::headers::flags::{ACK, RST, SYN};
use crate::headers::protocol::{ICMP, ICMPV6, TCP, UDP};
use crate::headers::{Icmp, Segment};
use crate::table::{Table, Timeout};
use crate::tcp::TcpState;
use ringway_core::{Cause, Time};

pub struct Flows {
    /// The state means something only for TCP.
    pub table: Table<FlowKey, TcpState>,
    allowed: Box<[Service]>,
    established: Timeout,
    transitory: Timeout,
    udp: Timeout,
    icmp: Timeout,
}

impl Flows {
    pub fn new(config: &FirewallConfig) -> ringway_core::Result<Self> {
        Ok(Self {
            established: Timeout::new(config.tcp_established_timeout)?,
            transitory: Timeout::new(config.tcp_transitory_timeout)?,
            udp: Timeout::new(config.udp_timeout)?,
            icmp: Timeout::new(config.icmp_timeout)?,
            allowed: config.allow.as_slice().into(),
            table: Table::new(config.flows, config.seed)?,
        })
    }

    /// Whether the packet may pass. Only one that does starts or prolongs a flow.
    pub fn judge(
        &mut self,
        frame: &[u8],
        packet: &Packet,
        is_inbound: bool,
        now: Time,
    ) -> Result<(), Cause> {
        match packet.payload.protocol {
            TCP => self.tcp(frame, packet, is_inbound, now),
            UDP => self.udp(frame, packet, is_inbound, now),
            _ if packet.is_icmp() => self.icmp(frame, packet, is_inbound, now),
            ICMP | ICMPV6 => Err(Cause::Unsupported),
            _ => self.touch(packet.flow(0, is_inbound), self.udp, now, |_| !is_inbound),
        }
    }

    #[inline(always)]
    pub fn tcp(
        &mut self,
        frame: &[u8],
        packet: &Packet,
        is_inbound: bool,
        now: Time,
    ) -> Result<(), Cause> {
        let Segment { destination, flags, .. } = Segment::tcp(frame, &packet.payload)?;
        let key = packet.flow(packet.ports(frame), is_inbound);
        let may_start = || !is_inbound || allows(&self.allowed, TCP, destination);
        let deadline = |state: TcpState| {
            if state.is_established() { self.established } else { self.transitory }.after(now)
        };
        if let Some(mut flow) = self.table.find(&key, now) {
            if flow.value().is_steady(flags) {
                flow.set_deadline(self.established.after(now));
                return Ok(());
            }
            std::hint::cold_path();
            // What is left of an old connection must not let the outside open a new one.
            if flags & (SYN | ACK) == SYN && flow.value().is_closed() && !may_start() {
                return Err(Cause::NoFlow);
            }
            let state = flow.value().after(flags, is_inbound);
            *flow.value() = state;
            flow.set_deadline(deadline(state));
            return Ok(());
        }
        std::hint::cold_path();
        if !may_start() {
            return Err(Cause::NoFlow);
        }
        // Nothing answers a reset, so it needs no flow.
        if flags & RST == 0 {
            let state = TcpState::default().after(flags, is_inbound);
            self.table.insert(key, state, deadline(state), now).ok_or(Cause::TableFull)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn udp(
        &mut self,
        frame: &[u8],
        packet: &Packet,
        is_inbound: bool,
        now: Time,
    ) -> Result<(), Cause> {
        let Segment { destination, .. } = Segment::udp(frame, &packet.payload)?;
        let key = packet.flow(packet.ports(frame), is_inbound);
        self.touch(key, self.udp, now, |allowed| !is_inbound || allows(allowed, UDP, destination))
    }

    /// Passes TCP or UDP of a live flow if that changes only its deadline, or else does nothing.
    #[inline(always)]
    pub fn prolong(
        &mut self,
        frame: &[u8],
        packet: &Packet,
        is_inbound: bool,
        now: Time,
    ) -> Option<()> {
        let key = || packet.flow(packet.ports(frame), is_inbound);
        match packet.payload.protocol {
            UDP => {
                Segment::udp(frame, &packet.payload).ok()?;
                self.table.find(&key(), now)?.set_deadline(self.udp.after(now));
            }
            TCP => {
                let flags = Segment::tcp(frame, &packet.payload).ok()?.flags;
                let mut flow = self.table.find(&key(), now)?;
                flow.value().is_steady(flags).then_some(())?;
                flow.set_deadline(self.established.after(now));
            }
            _ => return None,
        }
        Some(())
    }

    fn icmp(
        &mut self,
        frame: &[u8],
        packet: &Packet,
        is_inbound: bool,
        now: Time,
    ) -> Result<(), Cause> {
        let passes = match (Icmp::parse(frame, &packet.payload)?, is_inbound) {
            (Icmp::Request(id), false) | (Icmp::Reply(id), true) => {
                let key = packet.flow(as_ports(id), is_inbound);
                return self.touch(key, self.icmp, now, |_| !is_inbound);
            }
            (_, false) => true,
            (Icmp::Request(_), true) => self.allowed.contains(&Service::PING),
            (Icmp::Error, true) => self.is_related(frame, packet, now)?,
            (Icmp::Other(_), true) => false,
        };
        if passes { Ok(()) } else { Err(Cause::NoFlow) }
    }

    /// Whether an inbound error is about a packet of a live flow, and goes to that packet's sender.
    fn is_related(&self, frame: &[u8], error: &Packet, now: Time) -> Result<bool, Cause> {
        let quoted = error.quoted(frame)?;
        if quoted.source != error.destination {
            return Ok(false);
        }
        let ports = match quoted.payload.protocol {
            TCP | UDP => Segment::quoted(frame, &quoted.payload).map(|_| quoted.ports(frame))?,
            _ if quoted.is_icmp() => match Icmp::parse(frame, &quoted.payload)? {
                Icmp::Request(id) => as_ports(id),
                Icmp::Reply(_) => return Ok(self.allowed.contains(&Service::PING)),
                _ => return Ok(false),
            },
            _ => 0,
        };
        Ok(self.table.get(&quoted.flow(ports, false), now).is_some())
    }

    /// Prolongs a flow that has no states, or starts it.
    #[inline(always)]
    fn touch(
        &mut self,
        key: FlowKey,
        timeout: Timeout,
        now: Time,
        may_start: impl FnOnce(&[Service]) -> bool,
    ) -> Result<(), Cause> {
        let deadline = timeout.after(now);
        if let Some(mut flow) = self.table.find(&key, now) {
            flow.set_deadline(deadline);
            return Ok(());
        }
        std::hint::cold_path();
        if !may_start(&self.allowed) {
            return Err(Cause::NoFlow);
        }
        let flow = self.table.insert(key, TcpState::default(), deadline, now);
        flow.map(drop).ok_or(Cause::TableFull)
    }
}

#[inline(never)]
fn allows(allowed: &[Service], protocol: u8, port: u16) -> bool {
    allowed.iter().any(|service| service.covers(protocol, port))
}

/// A ping's identifier stands for both ports.
fn as_ports(id: u16) -> u32 {
    u32::from(id) << 16 | u32::from(id)
}
