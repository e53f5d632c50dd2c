//! Any Ethernet interface of Linux, through an AF_XDP socket on each of its queues.
//!
//! The sockets have memory of their own, and frames are copied between that and a pool. A pool's
//! buffers cross pages, which a card in zero-copy mode cannot follow, and the kernel never says
//! when a card has let go of a closed socket's buffers.
//!
//! Every change to the interface hangs on a descriptor, so it ends with the process.

mod memory;
mod program;
mod rx;
mod setup;
mod socket;
#[cfg(test)]
mod tests;
mod tx;

use super::interface::Interface;
use super::netlink::Losses;
use super::requests::{self, Membership};
use super::wire::{Filter, Intake};
use super::{wait_for_link, watch};
use program::Program;
use ringway_core::{
    Cause, Config, Device, Drops, Error, ErrorKind, Link, MacAddress, Pool, PoolTie, Receive,
    Result, Transmit, check_queue, count_drops, error, max_frame,
};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use setup::refusal;
use socket::Socket;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::{sync::Arc, time::Duration};

/// An interface that is ours for as long as this lives.
pub struct Xdp {
    interface: Interface,
    config: Config,
    filter: Filter,
    /// A packet socket that receives nothing, and holds `memberships`.
    member: OwnedFd,
    memberships: Vec<Membership>,
    /// One for each of the port's queues.
    lanes: Vec<Lane>,
    program: Program,
    _attachment: OwnedFd,
    /// Why the driver would not run the program itself, if it would not.
    why_generic: Option<Errno>,
    /// The interface's last counts, which outlast it.
    losses: Losses,
}

/// One of the port's queues, each way.
struct Lane {
    /// With `n` lanes, the sockets of every `n`th queue of the interface. The first one sends.
    sockets: Arc<[Socket]>,
    watcher: Option<OwnedFd>,
    rx_claim: Arc<()>,
    tx_ledger: tx::Shelf,
}

impl Lane {
    fn new(sockets: Vec<Socket>, config: &Config) -> Result<Self> {
        let watcher = config.interrupts.then(|| watch(sockets.iter().map(AsFd::as_fd)));
        Ok(Self {
            watcher: watcher.transpose()?,
            sockets: sockets.into(),
            rx_claim: Arc::default(),
            tx_ledger: tx::Ledger::shelved(config.ring_size as u32),
        })
    }
}

impl Xdp {
    /// Prepares the interface called `name`. Its frames are the kernel's until a queue receives.
    pub fn open(name: &str, config: &Config) -> Result<Self> {
        let interface = setup::find(name, config)?;
        let member =
            socket_with(AddressFamily::PACKET, SocketType::RAW, SocketFlags::CLOEXEC, None)
                .map_err(|why| refusal("make a packet socket", why))?;
        let program = Program::load().map_err(|why| refusal("load an XDP program", why))?;
        let (attachment, why_generic) = setup::attach(&program, &interface)?;
        let sockets = setup::sockets(&interface, config, why_generic.is_some())?;
        let lanes = sockets.into_iter().map(|sockets| Lane::new(sockets, config));
        let mut port = Self {
            filter: Filter::new(interface.facts.mac, config),
            interface,
            config: config.clone(),
            member,
            memberships: Vec::new(),
            lanes: lanes.collect::<Result<_>>()?,
            program,
            _attachment: attachment,
            why_generic,
            losses: Losses::default(),
        };
        port.accept(port.filter.mac, config.promiscuous).map(|()| port)
    }

    /// Has the interface let in what the port wants, without changing its own address.
    fn accept(&mut self, mac: MacAddress, is_promiscuous: bool) -> Result<()> {
        let mut wanted =
            vec![if is_promiscuous { Membership::Everything } else { Membership::Groups }];
        wanted.extend((mac != self.interface.facts.mac).then_some(Membership::Station(mac)));
        let set = |what, joins| {
            requests::set_membership(&self.member, self.interface.facts.index, what, joins)
                .map_err(|why| refusal("change which frames the interface accepts", why))
        };
        // The kernel counts memberships, so joining first leaves no gap.
        wanted.iter().try_for_each(|&what| set(what, true))?;
        let earlier = std::mem::replace(&mut self.memberships, wanted);
        self.filter.set(mac, is_promiscuous);
        earlier.into_iter().try_for_each(|what| set(what, false))
    }

    fn lane(&mut self, queue: u16) -> Result<&mut Lane> {
        check_queue(queue, &self.config).map(|()| &mut self.lanes[usize::from(queue)])
    }

    fn sockets(&self) -> impl Iterator<Item = &Socket> {
        self.lanes.iter().flat_map(|lane| lane.sockets.iter())
    }

    fn steer(&mut self, lane: u16, to_sockets: bool) -> Result<()> {
        let sockets = Arc::clone(&self.lane(lane)?.sockets);
        let steer = |(queue, socket): (u32, &Socket)| {
            self.program.steer(queue, to_sockets.then(|| socket.as_fd()))
        };
        let steered =
            (lane.into()..).step_by(self.lanes.len()).zip(sockets.iter()).try_for_each(steer);
        steered.map_err(|why| refusal("steer the interface's frames", why))
    }
}

fn still_stopping() -> Error {
    let fix = "wait until the thread that drops it is done";
    error(ErrorKind::InvalidArgument, "that queue is still stopping", fix)
}

impl Device for Xdp {
    fn model(&self) -> &'static str {
        "AF_XDP port"
    }

    fn mac(&self) -> MacAddress {
        self.filter.mac
    }

    fn set_mac(&mut self, mac: MacAddress) -> Result<()> {
        self.accept(mac, self.filter.is_promiscuous)
    }

    fn set_promiscuous(&mut self, promiscuous: bool) -> Result<()> {
        self.accept(self.filter.mac, promiscuous)
    }

    fn link(&mut self) -> Result<Link> {
        self.interface.link()
    }

    fn wait_for_link(&mut self, timeout: Duration) -> Result<Link> {
        wait_for_link(timeout, || self.link())
    }

    fn drops(&mut self) -> Result<Drops> {
        self.losses = self.interface.losses().unwrap_or(self.losses);
        let mut drops = Drops::default();
        count_drops(&mut drops, Cause::Missed, self.losses.rx_missed);
        count_drops(&mut drops, Cause::Damaged, self.losses.rx_crc_errors);
        self.sockets().try_for_each(|socket| socket.add_drops(&mut drops)).map(|()| drops)
    }

    fn start_rx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Receive>> {
        let intake = Intake::new(&self.filter, pool, &self.config)?;
        Arc::get_mut(&mut self.lane(queue)?.rx_claim).ok_or_else(still_stopping)?;
        self.steer(queue, true).inspect_err(|_| _ = self.steer(queue, false))?;
        let Lane { sockets, rx_claim, .. } = self.lane(queue)?;
        Ok(Box::new(rx::Receiver::new(Arc::clone(sockets), intake, Arc::clone(rx_claim))))
    }

    fn start_tx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Transmit>> {
        let Lane { sockets, tx_ledger, .. } = self.lane(queue)?;
        let (sockets, shelf) = (Arc::clone(sockets), Arc::clone(tx_ledger));
        let max_frame = max_frame(&self.config);
        let ring = tx::Transmitter::new(sockets, shelf, PoolTie::new(pool, max_frame)?, max_frame);
        Ok(Box::new(ring.ok_or_else(still_stopping)?))
    }

    fn stop_rx(&mut self, queue: u16) -> Result<()> {
        self.steer(queue, false)
    }

    fn stop_tx(&mut self, _queue: u16) -> Result<()> {
        Ok(()) // The kernel has no buffer of the pool, and the ring drains as it is dropped.
    }

    fn interrupt(&self, queue: u16) -> Option<i32> {
        self.lanes.get(usize::from(queue))?.watcher.as_ref().map(AsRawFd::as_raw_fd)
    }

    fn arm_interrupt(&mut self, _queue: u16) -> Result<()> {
        Ok(()) // The descriptor is readable whenever a frame waits.
    }

    fn remarks(&self) -> Vec<String> {
        let queues = self.sockets().count();
        let mode = match (self.why_generic, self.sockets().filter(|it| it.is_zero_copy).count()) {
            (Some(Errno::OPNOTSUPP), _) => "generic mode".to_owned(),
            (Some(why), _) => format!("generic mode, as the driver said \"{why}\","),
            (None, 0) => "copy mode".to_owned(),
            (None, all) if all == queues => "zero-copy mode".to_owned(),
            (None, some) => format!("copy mode, but for {some} in zero-copy mode,"),
        };
        let plural = if queues == 1 { "" } else { "s" };
        let mut remarks = vec![format!("{mode} on {queues} queue{plural}")];
        let Interface { netlink, facts } = &self.interface;
        match facts.kind.as_str() {
            // A veth claims to strip tags, but that is up to its other end.
            "veth" | "tun" => {}
            "" if !requests::strips_tags(netlink, &facts.name) => {}
            "" => remarks.push(format!(
                "the interface strips VLAN tags; `ethtool -K {} rxvlan off` keeps them",
                self.interface.word()
            )),
            kind => remarks.push(format!("VLAN tags may be lost on their way through a {kind}")),
        }
        remarks
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
