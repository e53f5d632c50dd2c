//! What is needed to start the queues of an engine, or of one worker after another.

use super::scheduler::Scheduler;
use super::verdicts::Verdicts;
use super::{EngineConfig, EngineKind, Running, pool, ring};
use crate::{Batch, Config, Context, ErrorKind, Pool, Port, PortId, PortSet, Result};
use ringway_core::{Upcoming, error};
use std::iter::zip;

pub struct Setup<'a> {
    pub context: &'a Context,
    pub all_ports: &'a [Port],
    /// The settings of the port with the largest MTU.
    pub widest: Config,
    pub batch: usize,
    /// Whether frames can pass between workers.
    pub hands_over: bool,
    /// Whether files may be replayed beside live ports.
    pub may_mix: bool,
    kind: EngineKind,
    /// The ports that each input's frames may go to.
    allowed: Vec<PortSet>,
    /// How many transmit queues each port has given out.
    tx_queues: Vec<u16>,
}

impl<'a> Setup<'a> {
    /// For `workers` that each take one receive queue of every port.
    pub fn new(
        context: &'a Context,
        ports: &'a [Port],
        config: &EngineConfig,
        workers: usize,
        outputs: &dyn Fn(PortId) -> PortSet,
    ) -> Result<Self> {
        check_count("an engine's number of ports", ports.len(), PortSet::CAPACITY)?;
        check_count("a batch size", config.batch, Batch::MAX_CAPACITY)?;
        if let Some(port) = ports.iter().find(|port| usize::from(port.config().queues) != workers) {
            let (name, queues) = (port.name(), port.config().queues);
            let cause =
                format!("{name}: the number of queues is {queues}, and of workers {workers}");
            let fix = "open it with one queue for an engine, or with one for each worker";
            return Err(error(ErrorKind::InvalidArgument, cause, fix));
        }
        let widest = ports.iter().map(Port::config).max_by_key(|config| config.mtu);
        let existing: PortSet = (0..ports.len()).map(PortId::new).collect();
        Ok(Self {
            context,
            all_ports: ports,
            widest: widest.cloned().unwrap_or_default(),
            batch: config.batch,
            hands_over: false,
            may_mix: true,
            kind: config.kind,
            allowed: existing.iter().map(|input| outputs(input).intersection(existing)).collect(),
            tx_queues: vec![0; ports.len()],
        })
    }

    /// Starts receive queue `queue` of every port, and the transmit queues that those need.
    pub(super) fn start(&mut self, queue: u16, limit: Option<u64>) -> Result<Running> {
        Ok(match self.kind {
            EngineKind::Pool => {
                let (lanes, exits) = pool::lanes(self, queue)?;
                Running::Pool(Scheduler::new(lanes, exits, limit))
            }
            EngineKind::Ring => {
                let (lanes, exits) = ring::lanes(self, queue)?;
                Running::Ring(Scheduler::new(lanes, exits, limit))
            }
        })
    }

    pub fn ports(&self) -> impl Iterator<Item = (PortId, &'a Port)> + use<'a> {
        zip((0..).map(PortId::new), self.all_ports)
    }

    pub fn verdicts(&self, input: PortId) -> Verdicts {
        Verdicts::new(input, self.allowed[input.index()])
    }

    /// A pool that cannot run short with so many `rings` on each port, and all batches full.
    pub fn pool(&self, rings: usize) -> Result<Pool> {
        let batches = (1 + usize::from(self.hands_over)) * self.batch;
        let of_port = |port: &Port| rings * port.config().ring_size + batches;
        let buffers: usize = self.all_ports.iter().map(of_port).sum();
        self.context.pool(buffers + self.batch, &self.widest)
    }

    /// Looks at what comes next from each input, before any output file is emptied.
    pub fn check_inputs(&self, inputs: impl Iterator<Item = Result<Upcoming>>) -> Result<()> {
        let (mut is_live, mut is_replay) = (false, false);
        for input in inputs.take_while(|_| !self.may_mix) {
            is_live |= matches!(input, Ok(Upcoming::Live));
            is_replay |= !matches!(input, Ok(Upcoming::Live | Upcoming::Silent));
        }
        if is_live && is_replay {
            let cause = "workers cannot keep a replay's order beside a live port";
            let fix = "use one core, or take all input from files";
            return Err(error(ErrorKind::InvalidArgument, cause, fix));
        }
        Ok(())
    }

    pub fn next_tx_queue(&mut self, port: PortId) -> u16 {
        self.tx_queues[port.index()] += 1;
        self.tx_queues[port.index()] - 1
    }
}

pub fn check_count(what: &str, count: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&count) {
        return Ok(());
    }
    let (cause, fix) = (format!("{what} cannot be {count}"), format!("choose from 1 to {most}"));
    Err(error(ErrorKind::InvalidArgument, cause, fix))
}
