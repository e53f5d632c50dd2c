//! Two cards that run beside a forwarder, and the lanes between them.

use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use ringway_bench::functions::card_mac;
use ringway_conform::{Exit, Process, last_report};
use ringway_linux::vfio_user::wire;
use ringway_sim::server::{Options, Server};
use ringway_sim::{Card, CardConfig};
use tempfile::TempDir;

use super::episode::Episode;
use super::lane::Lane;
use super::ledger::Ledger;
use super::memory;
use crate::rig::check_rules;

const PORTS: [usize; 2] = [0, 1];
const PATIENCE: Duration = Duration::from_secs(30);
/// A forwarder on another core has answered by then. One on this core needs the model to sleep.
const SPIN: Duration = Duration::from_micros(15);
const NAPS: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(1));
/// When nothing has moved for this long, a stall has filled the rings.
const STANDSTILL: Duration = Duration::from_micros(200);

pub struct Bed {
    // Killed before its cards go.
    forwarder: Process,
    servers: [Server; 2],
    /// By the port at which their frames arrive.
    lanes: [Lane; 2],
    _sockets: TempDir,
}

impl Bed {
    pub fn start(mut command: Command, seed: u64) -> Result<Self> {
        let sockets = TempDir::with_prefix("ringway-soak-")?;
        let mut bind = |port: usize| {
            let socket = sockets.path().join(format!("{port}.sock"));
            command.arg(OsString::from_iter(["vfio-user:".as_ref(), socket.as_os_str()]));
            let seed = seed << 1 | port as u64;
            let card = Card::new(CardConfig { mac: card_mac(port), seed, ..CardConfig::default() });
            Server::bind(socket, card, Options { patience: PATIENCE, ..Options::default() })
        };
        let servers = [bind(0)?, bind(1)?];
        let forwarder = Process::start(&mut command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { forwarder, servers, lanes: PORTS.map(Lane::new), _sockets: sockets })
    }

    pub fn ledgers(&self) -> [&Ledger; 2] {
        self.lanes.each_ref().map(|lane| &lane.ledger)
    }

    pub fn forwarded(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.ledger.forwarded).sum()
    }

    /// Of the forwarder and all that it has started.
    pub fn resident_bytes(&self) -> Result<u64> {
        let each = self.forwarder.members().into_iter().filter_map(memory::resident_bytes);
        each.reduce(|sum, bytes| sum + bytes).context("it has ended, or /proc is not mounted")
    }

    pub fn play(&mut self, episode: &Episode) -> Result<()> {
        for ((server, lane), plan) in
            self.servers.iter_mut().zip(&mut self.lanes).zip(&episode.plans)
        {
            plan.faults.iter().for_each(|&fault| server.inject(fault));
            lane.begin(plan);
        }
        let (mut last_move, mut last_work) = (Instant::now(), Instant::now());
        while let Some(port) = self.lanes.iter().position(|lane| !lane.is_done()) {
            let before = self.frames_moved();
            let (is_busy, now) = (self.turn()?, Instant::now());
            if self.frames_moved() > before {
                last_move = now;
            }
            let awaited = || self.lanes[port].awaited();
            ensure!(now - last_move < PATIENCE, "{} at port {port} in {PATIENCE:?}", awaited());
            if now - last_move > STANDSTILL {
                self.lanes.iter_mut().for_each(Lane::end_stall);
            }
            if is_busy {
                last_work = now;
            } else if now - last_work > SPIN
                && let Some(exit) = self.rest((now - last_work) / 8)?
            {
                bail!("it {exit} before its time");
            }
        }
        for (server, plan) in self.servers.iter_mut().zip(&episode.plans) {
            plan.faults.iter().for_each(|&fault| server.heal(fault));
        }
        self.answer().map(drop)
    }

    /// Interrupts the forwarder, and gives the counters that it printed.
    pub fn stop(&mut self) -> Result<serde_json::Value> {
        self.forwarder.interrupt();
        let start = Instant::now();
        let exit = loop {
            // A frame that leaves now is one too many.
            self.turn()?;
            if let Some(exit) = self.rest(NAPS.1)? {
                break exit;
            }
            ensure!(start.elapsed() < PATIENCE, "it still ran {PATIENCE:?} after SIGINT");
        };
        ensure!(exit == Exit::Status(0), "on SIGINT it {exit}");
        let is_running = |server: &Server| server.card().is_running() || server.was_left_running();
        ensure!(!self.servers.iter().any(is_running), "it ended with a card's DMA on");
        last_report(&self.forwarder.stdout.text()).context("it printed no counters for --json")
    }

    /// Adds the end of what the forwarder said.
    pub fn with_last_words(&mut self, error: Error) -> Error {
        self.forwarder.stderr.read();
        match self.forwarder.stderr.last_lines().join("\n  ") {
            words if words.is_empty() => error,
            words => anyhow!("{error:#}\nits last words:\n  {words}"),
        }
    }

    fn frames_moved(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.ledger.offered + lane.ledger.forwarded).sum()
    }

    /// Has each card send and receive, and says whether one had work.
    fn turn(&mut self) -> Result<bool> {
        let mut is_busy = false;
        for port in PORTS {
            let (server, lanes) = (&mut self.servers[port], &mut self.lanes);
            let work = lanes[port ^ 1]
                .collect(server)
                .and_then(|sent| Ok(sent | lanes[port].offer(server)?));
            // A broken rule is the likelier cause of whatever went wrong with the frames.
            is_busy |= work
                .or_else(|wrong| check_rules(server).and(Err(wrong)))
                .with_context(|| format!("on port {port}"))?;
        }
        Ok(is_busy)
    }

    /// Answers the forwarder's messages, and says whether there were any.
    fn answer(&mut self) -> Result<bool> {
        let mut has_answered = false;
        for (port, server) in self.servers.iter_mut().enumerate() {
            has_answered |= server.answer();
            check_rules(server).with_context(|| format!("on port {port}"))?;
        }
        Ok(has_answered)
    }

    /// Lends the core to the forwarder for about `time`, and gives its end if that has come.
    fn rest(&mut self, time: Duration) -> Result<Option<Exit>> {
        // Asked first, so that all that it did before its end is seen below.
        let exit = self.forwarder.exit();
        let has_answered = self.answer()?;
        let Process { stdout, stderr, .. } = &mut self.forwarder;
        let has_read = stdout.read().len() + stderr.read().len() > 0;
        if has_answered || has_read {
            return Ok(None);
        }
        let mut sockets = Vec::from_iter(self.servers.iter().flat_map(Server::poll_fds));
        wire::wait(&mut sockets, time.clamp(NAPS.0, NAPS.1));
        Ok(exit)
    }
}
