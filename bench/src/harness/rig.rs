//! Pairs of modelled cards, virtual functions or virtio back ends, with checked traffic on their wires.

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ringway_bench::functions::card_mac;
use ringway_sim::server::{Event, Messages, Options, Server};
use ringway_sim::{Card, CardConfig, FrameQueue, Silence, Sink, Source, Vf, Violation};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::flush::evict;
use crate::programs::Program;
use crate::traffic::Stream;
use crate::vhost::Vhost;

/// Enough for a driver's start-up under callgrind on a crowded machine.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    Hot,
    Cold,
}

/// What stands behind one of a bench program's ports.
pub trait Device {
    fn poll_fds(&self) -> Vec<PollFd<'_>>;
    /// Answers the messages that have come, and fails if the driver broke a rule.
    fn answer(&mut self) -> Result<()>;
    fn messages(&mut self) -> Messages;
    /// How many frames it has put into its receive ring.
    fn delivered(&self) -> u64;
    /// Moves frames for as long as it can, and fails if the driver broke a rule.
    fn run(&mut self, source: &mut dyn Source, sink: &mut dyn Sink, cache: Cache) -> Result<()>;
    /// Moves the frames that it can now. A broken rule may show only at the next answer.
    fn step(&mut self, source: &mut dyn Source, sink: &mut dyn Sink) -> Result<()> {
        self.run(source, sink, Cache::Hot)
    }
}

pub struct Rig {
    /// The names by which the program opens them.
    pub ports: Vec<OsString>,
    servers: Vec<Box<dyn Device>>,
    /// By the card at which they arrive.
    pub streams: Vec<Stream>,
}

impl Rig {
    /// It has a device of the program's kind for each stream.
    pub fn new(
        directory: &Path,
        program: &Program,
        streams: Vec<Stream>,
        polls: bool,
    ) -> Result<Self> {
        let options = Options { doorbells: polls, patience: PATIENCE, trace: false };
        let mut rig = Self { ports: Vec::new(), servers: Vec::new(), streams };
        for port in 0..rig.streams.len() {
            let socket = directory.join(format!("{port}.sock"));
            let (kind, server): (_, Box<dyn Device>) = match program.virtio {
                Some(layout) => ("vhost-user:", Box::new(Vhost::bind(&socket, layout, polls)?)),
                None => {
                    let mut card = CardConfig { mac: card_mac(port), ..CardConfig::default() };
                    if program.vfs.is_some() {
                        (card.part, card.vf) = (Vf::USUAL_PART, Some(Vf::TRUSTED));
                    }
                    let card = Card::new(card);
                    ("vfio-user:", Box::new(Server::bind(&socket, card, options)?))
                }
            };
            rig.ports.push(OsString::from_iter([kind.as_ref(), socket.as_os_str()]));
            rig.servers.push(server);
        }
        Ok(rig)
    }

    /// Answers the driver's messages until `file` is readable or closed. Otherwise it sleeps, so
    /// that the driver has the core to itself.
    pub fn serve_until(&mut self, file: BorrowedFd<'_>) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let left = deadline.checked_duration_since(Instant::now());
            let left = left.with_context(|| format!("it did not answer within {PATIENCE:?}"))?;
            let mut files = vec![PollFd::new(&file, PollFlags::IN)];
            files.extend(self.servers.iter().flat_map(|server| server.poll_fds()));
            let ready = poll(&mut files, Some(&Timespec::try_from(left)?))?;
            let is_readable = !files[0].revents().is_empty();
            if ready > usize::from(is_readable) {
                self.servers.iter_mut().try_for_each(|server| server.answer())?;
            }
            if is_readable {
                return Ok(());
            }
        }
    }

    /// Answers the messages that have come, checks the rules, and says whether `file` is readable
    /// or closed. It does not wait.
    pub fn look(&mut self, file: BorrowedFd<'_>) -> Result<bool> {
        self.servers.iter_mut().try_for_each(|server| server.answer())?;
        Ok(poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&Timespec::default()))? > 0)
    }

    /// Steps one device between other wires than its streams, while the program runs.
    pub fn step(
        &mut self,
        port: usize,
        source: &mut dyn Source,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.servers[port].step(source, sink)
    }

    pub fn messages(&mut self) -> Messages {
        let each = Vec::from_iter(self.servers.iter_mut().map(|server| server.messages()));
        Messages {
            tail_writes: each.iter().map(|messages| messages.tail_writes).sum(),
            others: each.iter().map(|messages| messages.others).sum(),
        }
    }

    /// Puts so many frames into each receive ring.
    pub fn deliver(&mut self, counts: &[usize], cache: Cache) -> Result<()> {
        for (port, (server, stream)) in self.servers.iter_mut().zip(&mut self.streams).enumerate() {
            let (before, count) = (server.delivered(), counts[port]);
            let mut stalled = FrameQueue { limit: Some(0), ..FrameQueue::default() };
            server.run(&mut Arrivals { stream, left: count }, &mut stalled, cache)?;
            let delivered = server.delivered() - before;
            ensure!(
                delivered == count as u64,
                "port {port} took {delivered} of {count} frames; it must be up and promiscuous, \
                 and refill a ring of 512"
            );
        }
        Ok(())
    }

    /// Sends and checks what the transmit rings hold, but for late frames if those are allowed.
    pub fn collect(&mut self, cache: Cache, allows_late: bool) -> Result<()> {
        for (port, server) in self.servers.iter_mut().enumerate() {
            let stream = &mut self.streams[port ^ 1];
            let late = if allows_late { stream.late_frames() } else { 0 };
            let mut departures = Departures { stream, late, verdict: Ok(()) };
            // A broken rule is the likelier cause of whatever went wrong with the frames.
            server.run(&mut Silence, &mut departures, cache)?;
            departures.verdict.with_context(|| format!("on port {port}"))?;
            let missing = stream.under_way().saturating_sub(late);
            ensure!(
                missing == 0,
                "{missing} frames were not handed to the doorbell of port {port}"
            );
        }
        Ok(())
    }
}

impl Device for Server {
    fn poll_fds(&self) -> Vec<PollFd<'_>> {
        Server::poll_fds(self).collect()
    }

    fn answer(&mut self) -> Result<()> {
        Server::answer(self);
        check_rules(self)
    }

    fn messages(&mut self) -> Messages {
        Server::messages(self)
    }

    fn delivered(&self) -> u64 {
        self.card().totals().rx_delivered
    }

    fn run(&mut self, source: &mut dyn Source, sink: &mut dyn Sink, cache: Cache) -> Result<()> {
        self.record_writes(cache == Cache::Cold);
        while Server::step(self, source, sink) {}
        if cache == Cache::Cold {
            evict(self.take_written())?;
        }
        self.record_writes(false);
        check_rules(self)
    }

    fn step(&mut self, source: &mut dyn Source, sink: &mut dyn Sink) -> Result<()> {
        Server::step(self, source, sink);
        Ok(())
    }
}

pub fn check_rules(server: &mut Server) -> Result<()> {
    if let Some(broken) = server.take_violations().into_iter().find(Violation::is_error) {
        return Err(broken.to_error().into());
    }
    for event in server.take_events() {
        if let Event::Complaint(complaint) = event {
            bail!("the model {complaint}");
        }
    }
    Ok(())
}

struct Arrivals<'a> {
    stream: &'a mut Stream,
    left: usize,
}

impl Source for Arrivals<'_> {
    fn peek(&mut self) -> Option<&[u8]> {
        (self.left > 0).then(|| self.stream.next_frame())
    }

    fn advance(&mut self) {
        self.left -= 1;
        self.stream.advance();
    }

    fn waits(&self) -> bool {
        true
    }
}

struct Departures<'a> {
    stream: &'a mut Stream,
    late: usize,
    verdict: Result<()>,
}

impl Sink for Departures<'_> {
    /// With nothing late it stays ready, so that a surplus frame is seen.
    fn is_ready(&mut self) -> bool {
        self.verdict.is_ok() && (self.late == 0 || self.stream.under_way() > self.late)
    }

    fn put(&mut self, frame: &[u8]) {
        self.verdict = self.stream.check(frame);
    }
}
