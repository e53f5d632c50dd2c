//! The engine: it runs a [`Function`] over a set of ports and accounts for every frame.

mod clock;
mod dispatch;
mod lane;
mod output;
mod pool;
mod post;
mod replay;
mod ring;
mod scheduler;
mod setup;
mod stall;
mod verdicts;
mod workers;

pub use workers::Workers;

use crate::{Cause, Context, Counters, ErrorKind, Function, Port, PortId, PortSet, Result};
use ringway_core::{count_drops, error};
use scheduler::Scheduler;
use setup::Setup;
use std::time::{Duration, Instant};
use std::{fmt, iter::zip, mem};

/// How often [`Engine::run`] looks whether the devices are still there.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// With interrupts, how long [`Engine::run`] keeps polling after the last frame before it sleeps.
const LINGER: Duration = Duration::from_micros(50);
/// Polls between looks at the clock while frames keep coming.
const POLLS_PER_LOOK: usize = 16;

/// How an [`Engine`] moves frames. Both kinds give the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineKind {
    /// Buffers come from a pool, as in DPDK. It runs on every port.
    #[default]
    Pool,
    /// TinyNF's closed ring: each buffer is fixed to a descriptor of an input and of its outputs.
    ///
    /// It costs less, but one stalled output stops every input that can send there, and a drop is
    /// a null descriptor, which has not been confirmed on a card.
    Ring,
}

/// How to set up an [`Engine`]. Start from the default and change fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EngineConfig {
    /// How frames are moved.
    pub kind: EngineKind,
    /// The most frames taken from a port at once, from 1 to 256. The default is 32.
    pub batch: usize,
    /// Finish after receiving this many frames on all ports together.
    pub limit: Option<u64>,
}

impl Default for EngineConfig {
    fn default() -> Self {
        Self { kind: EngineKind::Pool, batch: 32, limit: None }
    }
}

/// Runs a [`Function`] on every frame that arrives at its ports, on the calling thread.
///
/// ```
/// use ringway::{Config, Context, Engine, EngineConfig, Forward};
/// use std::time::Duration;
///
/// let (context, config) = (Context::new()?, Config::default());
/// let ports = vec![context.open("sim:gen", &config)?, context.open("sim", &config)?];
/// let mut settings = EngineConfig::default();
/// settings.limit = Some(1000);
///
/// let mut engine = Engine::new(&context, ports, &settings)?;
/// engine.run(&mut Forward::new(), Duration::from_secs(60))?;
/// engine.stop()?;
/// assert_eq!(engine.counters()[0].forwarded, 1000);
/// # Ok::<(), ringway::Error>(())
/// ```
///
/// # Full outputs
///
/// Frames for a full output wait in order, and their input is not read meanwhile. In the pool
/// engine, an output that takes nothing for 100 ms stops holding up an input's other outputs: its
/// frames are dropped as [`TxFull`](crate::Cause::TxFull) until it moves again.
///
/// # Panics in the function
///
/// A panic goes on to the caller, and leaves the engine [stopped](Engine::stop). The frames that
/// had no verdict yet count as [`Cause::Stopped`].
///
/// # Replay
///
/// Ports that replay files are merged by timestamp, ties going to the first port, and lose nothing
/// to a full output: one that takes nothing for 10 s is an error, unless it is a pipe. The
/// function's clock is the captures' and never goes back, and frames leave with the timestamp that
/// they came with. If a file is cut off, the others are replayed to their end before the error.
pub struct Engine {
    /// `None` once stopped. It comes first so that the queues stop before their ports.
    running: Option<Running>,
    ports: Vec<Port>,
    /// What the function did with each port's frames, once stopped.
    outcomes: Vec<Counters>,
    last_check: Instant,
    last_frame: Instant,
}

enum Running {
    Pool(Scheduler<pool::PoolLane>),
    Ring(Scheduler<ring::RingLane>),
}

/// Evaluates `$action` with the scheduler of either kind.
macro_rules! either {
    ($running:expr, $scheduler:ident => $action:expr) => {
        match $running {
            $crate::engine::Running::Pool($scheduler) => $action,
            $crate::engine::Running::Ring($scheduler) => $action,
        }
    };
}
use either;

impl Engine {
    /// Starts the queues of `ports`, for any function. A port's [`PortId`] is its position.
    pub fn new(context: &Context, ports: Vec<Port>, config: &EngineConfig) -> Result<Self> {
        Self::start(context, ports, config, &|_| PortSet::ALL)
    }

    /// The same for one function, whose frames need only reach its [outputs](Function::outputs).
    pub fn for_function(
        context: &Context,
        ports: Vec<Port>,
        config: &EngineConfig,
        function: &(impl Function + ?Sized),
    ) -> Result<Self> {
        check_workers(function, 1)?;
        Self::start(context, ports, config, &|input| function.outputs(input))
    }

    fn start(
        context: &Context,
        ports: Vec<Port>,
        config: &EngineConfig,
        outputs: &dyn Fn(PortId) -> PortSet,
    ) -> Result<Self> {
        let running =
            Some(Setup::new(context, &ports, config, 1, outputs)?.start(0, config.limit)?);
        let now = Instant::now();
        Ok(Self { running, ports, outcomes: Vec::new(), last_check: now, last_frame: now })
    }

    /// Takes at most one batch from each port through `function`, and returns how many frames came.
    ///
    /// On a card it never waits, allocates or reads a register. To notice a vanished device, a
    /// program that does not use [`Engine::run`] should call [`Port::link`] now and then.
    #[inline]
    pub fn poll(&mut self, function: &mut (impl Function + ?Sized)) -> Result<usize> {
        let unwinding = StopOnDrop(self);
        let received = match &mut unwinding.0.running {
            Some(running) => either!(running, scheduler => scheduler.poll(function)),
            None => Ok(0),
        };
        mem::forget(unwinding);
        received
    }

    /// Polls for `duration`, or until [finished](Engine::is_finished). It can be called again.
    ///
    /// If all live ports have [interrupts](crate::Config::interrupts), it sleeps while idle.
    pub fn run(
        &mut self,
        function: &mut (impl Function + ?Sized),
        duration: Duration,
    ) -> Result<()> {
        check_workers(function, 1)?;
        let start = Instant::now();
        while !self.is_finished() {
            let mut busy_polls = 0;
            while busy_polls < POLLS_PER_LOOK && self.poll(function)? > 0 {
                busy_polls += 1;
            }
            let now = Instant::now();
            let left = duration.saturating_sub(now - start);
            if busy_polls > 0 {
                self.last_frame = now;
            } else if now - self.last_frame >= LINGER
                && !left.is_zero()
                && let Some(running) = &mut self.running
            {
                either!(running, scheduler => scheduler.wait(left.min(CHECK_INTERVAL), None))?;
            }
            if now - self.last_check >= CHECK_INTERVAL {
                self.last_check = now;
                check_devices(&self.ports)?;
            }
            if left.is_zero() {
                break;
            }
        }
        Ok(())
    }

    /// Whether the limit was reached or all replays have ended, and everything has been sent.
    ///
    /// Without a limit, an engine that has a live port or no replay never finishes by itself.
    pub fn is_finished(&self) -> bool {
        self.running.as_ref().is_none_or(|running| either!(running, it => it.is_finished()))
    }

    /// The ports, in order.
    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// Each port's counters, including what became of the frames that arrived there.
    pub fn counters(&self) -> Vec<Counters> {
        let outcomes =
            self.running.as_ref().map_or_else(|| self.outcomes.clone(), Running::outcomes);
        let combine = |(port, outcome): (&Port, Counters)| {
            let mut counters = port.counters();
            add_outcome(&mut counters, &outcome);
            counters
        };
        self.ports.iter().zip(outcomes).map(combine).collect()
    }

    /// Sends what it holds, giving up on outputs after a second, and closes the ports.
    ///
    /// Afterwards every frame that arrived is either forwarded or dropped in the
    /// [counters](Engine::counters), even if this fails.
    pub fn stop(&mut self) -> Result<()> {
        let Some(mut running) = self.running.take() else { return Ok(()) };
        let drained = either!(&mut running, scheduler => scheduler.drain());
        self.outcomes = running.outcomes();
        drop(running);
        self.ports.iter().map(Port::close).fold(drained, Result::and)
    }
}

/// Stops an engine whose poll was cut short: its rings are in the middle of a batch.
struct StopOnDrop<'a>(&'a mut Engine);

impl Drop for StopOnDrop<'_> {
    #[cold]
    fn drop(&mut self) {
        let Engine { running, ports, outcomes, .. } = &mut *self.0;
        if let Some(mut running) = running.take() {
            // The panic is the failure that the caller hears of.
            let _ = either!(&mut running, scheduler => scheduler.abandon());
            *outcomes = running.outcomes();
        }
        count_undecided(ports, outcomes);
        ports.iter().for_each(|port| drop(port.close()));
    }
}

impl Running {
    fn outcomes(&self) -> Vec<Counters> {
        either!(self, scheduler => scheduler.outcomes())
    }
}

fn check_devices(ports: &[Port]) -> Result<()> {
    for port in ports {
        port.link()?;
        port.counters(); // Empties the card's own counters long before they fill up.
    }
    Ok(())
}

/// Adds what became of some frames to a port's counters.
fn add_outcome(counters: &mut Counters, outcome: &Counters) {
    counters.forwarded += outcome.forwarded;
    counters.generated += outcome.generated;
    for (cause, frames) in outcome.drops.iter() {
        count_drops(&mut counters.drops, cause, frames);
    }
}

/// Counts the batch that a function had when it panicked, which never got its verdicts.
fn count_undecided(ports: &[Port], outcomes: &mut [Counters]) {
    for (port, outcome) in zip(ports, outcomes) {
        let counted = outcome.forwarded + outcome.drops.total();
        let rest = port.counters().rx_packets.saturating_sub(counted);
        count_drops(&mut outcome.drops, Cause::Stopped, rest);
    }
}

/// Refuses a function whose state is divided among another number of workers.
fn check_workers(function: &(impl Function + ?Sized), workers: usize) -> Result<()> {
    let Some(own) = function.workers().filter(|&own| own != workers) else { return Ok(()) };
    let cause = format!("the function's number of workers is {own}, and cannot be {workers}");
    let fix = "make it with `for_workers`, and give all of those to `Workers`";
    Err(error(ErrorKind::InvalidArgument, cause, fix))
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("ports", &self.ports).finish_non_exhaustive()
    }
}
