//! The flows that the inside has opened. They decide what may come in, and keep mappings alive.

use super::mappings::{Mappings, per_port};
use super::{Endpoint, NatConfig, Protocol};
use crate::headers::flags::{ACK, FIN, RST, SYN};
use crate::share::Share;
use crate::table::{Table, Timeout};
use crate::tcp::TcpState;
use ringway_core::{Cause, Error, Time};

/// Names a flow by its ends before translation.
#[derive(Clone, Copy)]
pub struct Ends {
    pub protocol: Protocol,
    pub inside: Endpoint,
    pub remote: Endpoint,
    /// Whether `remote` is one of the NAT's own mappings. No packet from outside matches then.
    pub is_hairpin: bool,
}

impl Ends {
    /// Leaving out the remote port is what makes filtering depend on the address alone.
    #[inline(always)]
    fn key(&self) -> (u64, u64) {
        let remote_port = if self.protocol == Protocol::Tcp { self.remote.port } else { 0 };
        // In the wire's byte order, so that the short path need not swap what it has loaded.
        let [inside, remote] = [self.inside.address.to_be(), self.remote.address.to_be()];
        let ports = u64::from(remote_port.to_be()) << 16 | u64::from(self.inside.port.to_be());
        let kind = (self.protocol as u64) << 32 | u64::from(self.is_hairpin) << 34;
        (u64::from(remote) << 32 | u64::from(inside), ports | kind)
    }
}

#[derive(Clone, Copy, Default)]
struct Flow {
    /// In the wire's byte order.
    outside_port: u16,
    /// Other protocols have no flags, and so never leave the first state.
    tcp: TcpState,
    /// What `tcp` says, which the short path need then not work out.
    is_established: bool,
}

pub struct Flows {
    table: Table<(u64, u64), Flow>,
    /// By protocol.
    mappings: [Mappings; 3],
    /// For each TCP mapping, its connections that were established and were not seen to close.
    established: Box<[u32; 1 << 16]>,
    /// By protocol. TCP's is for a connection that is opening or closing.
    timeouts: [Timeout; 3],
    established_timeout: Timeout,
}

impl Flows {
    pub fn new(config: &NatConfig, share: Share) -> Result<Self, Error> {
        let outside = config.outside.address.address().to_bits();
        let mappings = || Mappings::new(outside, share, config.seed);
        Ok(Self {
            table: Table::new(share.of(config.flows)?, config.seed)?,
            mappings: [mappings()?, mappings()?, mappings()?],
            established: per_port()?,
            timeouts: [
                Timeout::new(config.udp_timeout)?,
                Timeout::new(config.tcp_transitory_timeout)?,
                Timeout::new(config.icmp_timeout)?,
            ],
            established_timeout: Timeout::new(config.tcp_established_timeout)?,
        })
    }

    #[inline(always)]
    pub fn mappings(&self, protocol: Protocol) -> &Mappings {
        &self.mappings[protocol as usize]
    }

    /// The flow that a packet from `remote` to an outside port would belong to.
    ///
    /// If that flow is live, so is the mapping, and the port is still its owner's.
    #[inline(always)]
    pub fn behind(&self, protocol: Protocol, port: u16, remote: Endpoint) -> Ends {
        Ends { protocol, inside: self.mappings(protocol).owner(port), remote, is_hairpin: false }
    }

    /// The outside port of a live flow, which stays as it is.
    pub fn peek(&self, ends: &Ends, now: Time) -> Option<u16> {
        self.table.get(&ends.key(), now).map(|flow| u16::from_be(flow.outside_port))
    }

    /// As [`Self::refresh`] for a packet that leaves its flow's state as it is, or else `None`.
    #[inline(always)]
    pub fn prolong(&mut self, ends: &Ends, flags: u8, now: Time) -> Option<u16> {
        let is_tcp = ends.protocol == Protocol::Tcp;
        if is_tcp && flags & (SYN | FIN | RST | ACK) != ACK {
            return None;
        }
        let mut slot = self.table.find(&ends.key(), now)?;
        let port = u16::from_be(slot.value().outside_port);
        let mappings = &mut self.mappings[ends.protocol as usize];
        if !is_tcp {
            let deadline = self.timeouts[ends.protocol as usize].after(now);
            slot.put_off(deadline);
            mappings.set_deadline(port, deadline);
        } else if slot.value().is_established {
            let deadline = self.established_timeout.after(now);
            slot.put_off(deadline);
            mappings.extend(port, deadline);
        } else {
            return None;
        }
        Some(port)
    }

    /// Notes a packet of a live flow, and returns the flow's outside port.
    pub fn refresh(&mut self, ends: &Ends, flags: u8, is_inbound: bool, now: Time) -> Option<u16> {
        let mut slot = self.table.find(&ends.key(), now)?;
        let flow = slot.value();
        let (port, was_established) = (u16::from_be(flow.outside_port), flow.is_established);
        flow.tcp = flow.tcp.after(flags, is_inbound);
        flow.is_established = flow.tcp.is_established();
        let timeout = self.timeouts[ends.protocol as usize];
        let deadline =
            if flow.is_established { self.established_timeout } else { timeout }.after(now);

        let mappings = &mut self.mappings[ends.protocol as usize];
        let count = &mut self.established[usize::from(port)];
        match (was_established, flow.is_established) {
            (false, true) => *count = count.saturating_add(1),
            (true, false) => {
                *count = count.saturating_sub(1);
                // Otherwise a closed connection would hold its port for two hours.
                if *count == 0 {
                    mappings.cut_short(port, deadline);
                }
            }
            _ => {}
        }
        slot.set_deadline(deadline);
        mappings.extend(port, deadline);
        Some(port)
    }

    /// As [`Self::refresh`] for a packet from inside, which opens its flow if need be.
    pub fn refresh_or_open(&mut self, ends: &Ends, flags: u8, now: Time) -> Result<u16, Cause> {
        if let Some(port) = self.refresh(ends, flags, false, now) {
            return Ok(port);
        }
        if flags & RST != 0 {
            return Err(Cause::NoFlow);
        }
        let mappings = &mut self.mappings[ends.protocol as usize];
        let mapped = mappings.port_of(ends.inside, now);
        let port = mapped.or_else(|| mappings.choose(ends.inside, now)).ok_or(Cause::TableFull)?;
        let tcp = TcpState::default().after(flags, false);
        let flow = Flow { outside_port: port.to_be(), tcp, is_established: false };
        let deadline = self.timeouts[ends.protocol as usize].after(now);
        self.table.insert(ends.key(), flow, deadline, now).ok_or(Cause::TableFull)?;
        if mapped.is_none() {
            mappings.bind(port, ends.inside);
            if ends.protocol == Protocol::Tcp {
                self.established[usize::from(port)] = 0;
            }
        }
        mappings.extend(port, deadline);
        Ok(port)
    }

    #[inline(always)]
    pub fn outgrow_cache(&self) -> bool {
        self.table.outgrows_cache()
    }

    #[inline(always)]
    pub fn warm(&self, ends: &Ends) {
        self.table.warm(&ends.key());
    }

    #[inline(always)]
    pub fn tick(&mut self, now: Time) {
        self.table.tick(now);
    }
}
