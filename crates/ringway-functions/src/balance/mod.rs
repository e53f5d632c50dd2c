//! A load balancer after Maglev, with connection tracking and direct server return.

mod backends;
mod flows;
mod maglev;
mod workers;

use std::{fmt, net::Ipv4Addr, result, time::Duration};

use ringway_core::{Cause, Frame, Function, MacAddress, PortId, Result, Time, Verdict};

use crate::checksum::checksum;
use crate::headers::{Icmp, Ipv4, Part, field, get16, protocol};
use crate::host::{Host, Interface, NEIGHBORS, Receiver, Subnet, check_addresses, invalid};
use crate::share::Share;
use crate::table::{Table, Timeout};
use crate::tcp::is_opening;
use backends::{Backends, Handle};
use flows::{CHANGING_FLAGS, Flow, FlowKey, Timeouts};

const CLIENTS: PortId = PortId::new(0);
const BACKENDS: PortId = PortId::new(1);
const CLOSING_TIMEOUT: Duration = Duration::from_secs(60);
/// How long after a datagram's first fragment the others follow it.
const FRAGMENT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_FRAGMENTED: usize = 65_536;

/// The settings of a [`Balancer`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BalancerConfig {
    /// The MAC addresses of port 0, which faces the clients, and port 1, which faces the backends.
    pub macs: [MacAddress; 2],
    /// The address that clients send to, and that each backend has on its loopback interface.
    pub vip: Ipv4Addr,
    /// The balancer's own address on port 1, from which it asks for MAC addresses.
    pub address: Option<Subnet>,
    /// Each backend's own address, and its MAC address if that is not to be asked for.
    pub backends: Vec<(Ipv4Addr, Option<MacAddress>)>,
    /// How many flows it tracks. The default is 65,536.
    pub flows: usize,
    /// How long it tracks an idle flow. The default is 15 minutes.
    pub timeout: Duration,
    /// The size of Maglev's table: a prime, best over 100 times the number of backends, and the
    /// same on all machines that share the VIP. The default is 65,537.
    pub table_size: usize,
    /// Fixes the flow table's hash key, which is otherwise random. No backend depends on it.
    pub seed: Option<u64>,
}

impl BalancerConfig {
    /// A balancer for `vip` that has no backends yet.
    pub fn new(macs: [MacAddress; 2], vip: Ipv4Addr) -> Self {
        Self {
            macs,
            vip,
            address: None,
            backends: Vec::new(),
            flows: 65_536,
            timeout: Duration::from_secs(900),
            table_size: 65_537,
            seed: None,
        }
    }
}

/// Shares the flows that reach a virtual address on port 0 among backends on port 1.
///
/// It changes only a frame's MAC addresses, and the backends answer the clients directly. Balancers
/// with the same set of backends choose the same one for a flow.
///
/// Each change of the backends rebuilds Maglev's table, which takes milliseconds.
pub struct Balancer {
    host: Host,
    /// The addresses of port 0.
    mac: Receiver,
    vip: Ipv4Addr,
    backends: Backends,
    flows: Table<FlowKey, Flow>,
    /// The backend of each datagram whose first fragment has passed.
    fragmented: Table<u64, Handle>,
    timeouts: Timeouts,
    share: Share,
}

impl Balancer {
    /// Fails if an address or a size cannot be used, or if a backend cannot be reached.
    pub fn new(config: &BalancerConfig) -> Result<Self> {
        Self::part(config, Share::WHOLE)
    }

    fn part(config: &BalancerConfig, share: Share) -> Result<Self> {
        let &BalancerConfig { macs, vip, address, timeout, seed, .. } = config;
        let flows = share.of(config.flows)?;
        let interfaces = [
            Interface::new(macs[0], vip.into()),
            Interface::new(macs[1], address.unwrap_or(Ipv4Addr::UNSPECIFIED.into())),
        ];
        // One at a time, since the VIP may be in the backends' network.
        let mut numbered = interfaces.chunks(1).take(1 + usize::from(address.is_some()));
        numbered.try_for_each(check_addresses)?;
        if interfaces[1].address.address() == vip {
            let cause = format!("{vip} is both the VIP and the balancer's own address");
            return Err(invalid(cause, "give it another: the backends have the VIP too"));
        }
        let mut backends = Backends::new(config.table_size, vip, address)?;
        config.backends.iter().try_for_each(|&(address, mac)| backends.add(address, mac))?;
        backends.rebuild();
        let (open, closing) = (Timeout::new(timeout)?, Timeout::new(timeout.min(CLOSING_TIMEOUT))?);
        Ok(Self {
            host: Host::new(&interfaces, &[], NEIGHBORS, seed)?,
            mac: Receiver::new(macs[0]),
            vip,
            backends,
            flows: Table::new(flows, seed)?,
            fragmented: Table::new(flows.min(MAX_FRAGMENTED), seed)?,
            timeouts: Timeouts { open, closing },
            share,
        })
    }

    /// Gives a backend its share of new flows. Tracked flows stay where they are.
    ///
    /// A backend that is already there keeps its flows, takes `mac`, and stops draining.
    pub fn add_backend(&mut self, address: Ipv4Addr, mac: Option<MacAddress>) -> Result<()> {
        self.backends.add(address, mac).map(|()| self.backends.rebuild())
    }

    /// Gives a backend no new flows, but leaves it those it has. Returns whether it is there.
    pub fn drain_backend(&mut self, address: Ipv4Addr) -> bool {
        self.backends.drain(address).then(|| self.backends.rebuild()).is_some()
    }

    /// Moves a backend's flows to the others, whose own stay. Returns whether it was there.
    pub fn remove_backend(&mut self, address: Ipv4Addr) -> bool {
        self.backends.remove(address).then(|| self.backends.rebuild()).is_some()
    }

    /// Passes on the usual packet of a tracked flow, and leaves any other unchanged.
    #[inline(always)]
    fn pass_plain(&mut self, input: PortId, frame: &mut [u8], now: Time) -> Option<()> {
        if input != CLIENTS {
            return None;
        }
        // The source's IP address was checked when its flow began.
        let ip = Ipv4::plain(frame)?;
        let destination = field(frame, ip.start + Ipv4::DESTINATION);
        if !self.mac.takes(frame) || destination != self.vip.octets() {
            return None;
        }
        let (key, flags) = FlowKey::with_ports(frame, &ip)?.ok()?;
        if flags & CHANGING_FLAGS != 0 {
            return None;
        }
        let mut flow = self.flows.find(&key, now)?;
        let backend = self.backends.get(flow.value().backend)?;
        frame[..12].copy_from_slice(self.host.copied(&backend.hop, now)?);
        let deadline = flow.value().see(flags, &self.timeouts, now);
        flow.set_deadline(deadline);
        Some(())
    }

    /// Handles any frame. An error is the verdict on one that is not passed on.
    #[inline(never)]
    fn pass_any(
        &mut self,
        input: PortId,
        mut frame: Frame<'_>,
        now: Time,
    ) -> result::Result<(), Verdict> {
        let frame = &mut frame;
        let ip = self.host.admit(input, frame, now)?;
        let own = self.host.interfaces()[input.index()].address.address();
        if ip.destination != own.to_bits() || own.is_unspecified() {
            return Err(Verdict::drop(Cause::NotForUs));
        }
        if input == BACKENDS {
            return Err(self.host.deliver(input, frame, &ip, now));
        }
        let handle = self.backend_of_packet(frame, &ip, now).map_err(Verdict::drop)?;
        let backend = self.backends.get(handle).ok_or(Verdict::drop(Cause::NoRoute))?;
        let mac = if let Some(mac) = backend.fixed_mac {
            self.host.pin(&mut backend.hop, mac.octets());
            mac.octets()
        } else {
            self.host.renew(&mut backend.hop, now);
            self.host.resolve(input, frame, BACKENDS, backend.hop.address, now)?
        };
        self.host.address_frame(frame, BACKENDS, mac);
        Ok(())
    }

    /// Only a datagram's first fragment has ports, so the others follow that.
    fn backend_of_packet(&mut self, frame: &[u8], ip: &Ipv4, now: Time) -> Steering {
        let id = u64::from(get16(frame, ip.start + Ipv4::ID));
        let datagram = u64::from(ip.source) << 32 | id << 8 | u64::from(ip.payload.protocol);
        if let Part::Later { .. } = ip.payload.part {
            return self.fragmented.get(&datagram, now).copied().ok_or(Cause::Fragment);
        }
        let handle = self.backend_of_header(frame, ip, now)?;
        if ip.payload.part == Part::First {
            let deadline = now + FRAGMENT_TIMEOUT;
            self.fragmented.insert(datagram, handle, deadline, now).ok_or(Cause::TableFull)?;
        }
        Ok(handle)
    }

    fn backend_of_header(&mut self, frame: &[u8], ip: &Ipv4, now: Time) -> Steering {
        if ip.payload.protocol == protocol::ICMP {
            match Icmp::parse(frame, &ip.payload)? {
                Icmp::Request(_) => {}
                Icmp::Error => return self.backend_of_error(frame, ip, now),
                Icmp::Reply(_) | Icmp::Other(_) => return Err(Cause::Unsupported),
            }
        }
        let (key, flags) = FlowKey::of(frame, ip)?;
        let mut flow = self.flow(key, flags, now)?;
        let deadline = flow.see(flags, &self.timeouts, now);
        // If the table is full, Maglev's table alone keeps the flow on its backend.
        self.flows.insert(key, flow, deadline, now);
        Ok(flow.backend)
    }

    /// An error may come from any router. It neither starts a flow nor keeps one alive.
    fn backend_of_error(&mut self, frame: &[u8], ip: &Ipv4, now: Time) -> Steering {
        let message = &frame[ip.payload.start..ip.payload.end];
        if ip.payload.part == Part::Whole && checksum(message) != 0 {
            return Err(Cause::BadChecksum);
        }
        Ok(self.flow(FlowKey::quoted(frame, ip)?, 0, now)?.backend)
    }

    /// The tracked flow if its backend is still there, or else a new one.
    ///
    /// A SYN on a closed flow is a new one, or clients that reuse ports would never let a backend drain.
    fn flow(&mut self, key: FlowKey, flags: u8, now: Time) -> result::Result<Flow, Cause> {
        match self.flows.get(&key, now).filter(|flow| !(flow.is_closing && is_opening(flags))) {
            Some(flow) if self.backends.get(flow.backend).is_some() => Ok(*flow),
            _ => Ok(Flow { backend: key.choose(&self.backends)?, is_closing: false }),
        }
    }
}

type Steering = result::Result<Handle, Cause>;

impl Function for Balancer {
    #[inline(always)]
    fn process(&mut self, input: PortId, mut frame: Frame<'_>, now: Time) -> Verdict {
        if self.pass_plain(input, &mut frame, now).is_none() {
            std::hint::cold_path();
            if let Err(verdict) = self.pass_any(input, frame.reborrow(), now) {
                return verdict;
            }
        }
        Verdict::send(BACKENDS)
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        if self.flows.outgrows_cache()
            && let Some(key) = FlowKey::guess(frame)
        {
            self.flows.warm(&key);
        }
    }

    #[inline]
    fn tick(&mut self, now: Time) {
        self.flows.tick(now);
        self.host.catch_up();
    }

    #[inline]
    fn workers(&self) -> Option<usize> {
        Some(self.share.workers)
    }

    /// Only a flow's owner tracks it, so a known flow needs no question of whose it is.
    #[inline(always)]
    fn process_shared(
        &mut self,
        input: PortId,
        mut frame: Frame<'_>,
        _: u32,
        now: Time,
    ) -> Verdict {
        if self.pass_plain(input, &mut frame, now).is_none() {
            std::hint::cold_path();
            return self.pass_or_hand_over(input, frame.reborrow(), now);
        }
        Verdict::send(BACKENDS)
    }
}

impl fmt::Debug for Balancer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Balancer").field("vip", &self.vip).finish_non_exhaustive()
    }
}
