//! Workers: an engine for each core, each on its own queues of the same ports.

mod budget;
mod mail;
mod threads;
mod turns;
mod worker;

use super::post::{self, Bell};
use super::setup::{Setup, check_count};
use super::{CHECK_INTERVAL, EngineConfig, LINGER, add_outcome, check_devices, check_workers};
use super::{clock::Clock, count_undecided, either};
use crate::{Context, Counters, Error, ErrorKind, Function, Port, PortSet, Result};
use budget::Budget;
use mail::Mail;
use ringway_core::{error, max_frame};
use ringway_linux::cores::check_core;
use std::time::{Duration, Instant};
use std::{fmt, iter::zip, sync::Arc};
use threads::{Threads, guarded};
use turns::{Replay, Turns};
use worker::{FromTheWire, Worker};

/// As many as a port has queues.
const MAX_WORKERS: usize = 16;

/// Runs a [`Function`] on several cores. It is to them what an [`Engine`](crate::Engine) is to one.
///
/// Each worker has a function, a pool, and a queue of its own on every port, so open the ports with
/// as many [queues](crate::Config::queues) as there are workers.
///
/// ```
/// use ringway::{Config, Context, EngineConfig, Firewall, FirewallConfig, Spread, Workers};
/// use std::time::Duration;
///
/// let (context, mut config) = (Context::new()?, Config::default());
/// (config.queues, config.spread) = (2, Spread::Addresses);
/// let ports = vec![context.open("sim:gen", &config)?, context.open("sim", &config)?];
/// let firewalls = Firewall::for_workers(&FirewallConfig::default(), 2)?;
/// let mut settings = EngineConfig::default();
/// settings.limit = Some(1000);
///
/// let mut workers = Workers::new(&context, ports, &settings, firewalls)?;
/// # let cores = [ringway_linux::cores::allowed()?[0]; 2];
/// # #[cfg(any())]
/// let cores = [2, 3];
/// workers.start(&cores)?;
/// workers.run(Duration::from_secs(60))?;
/// workers.stop()?;
/// assert_eq!(workers.counters()[0].forwarded, 1000);
/// # Ok::<(), ringway::Error>(())
/// ```
///
/// A failure or a panic in one worker stops all, and the next `run`, `poll` or `stop` returns it.
///
/// # Replay
///
/// A frame may depend on any earlier one, so in a replay the workers get no threads. They take
/// turns on the caller's, in the order of the timestamps, and lose nothing. Files cannot be
/// replayed beside a live port.
pub struct Workers<F> {
    // These two come first, so that the queues stop before their ports.
    threads: Option<Threads<F>>,
    turns: Turns<F>,
    ports: Vec<Port>,
    /// What became of each port's frames, once stopped.
    outcomes: Option<Vec<Counters>>,
    health: Health,
    last_check: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Good,
    Failed,
    /// No function may be called again.
    Panicked,
}

impl<F: Function> Workers<F> {
    /// Starts the queues of `ports` for one worker for each of `functions`, from 1 to 16.
    pub fn new(
        context: &Context,
        ports: Vec<Port>,
        config: &EngineConfig,
        functions: Vec<F>,
    ) -> Result<Self> {
        let count = functions.len();
        check_count("the number of workers", count, MAX_WORKERS)?;
        functions.iter().try_for_each(|function| check_workers(function, count))?;
        let outputs =
            |input| functions.iter().fold(PortSet::EMPTY, |all, it| all.union(it.outputs(input)));
        let mut setup = Setup::new(context, &ports, config, count, &outputs)?;
        setup.may_mix = false;
        setup.hands_over = count > 1 && functions.iter().any(|it| it.workers().is_some());

        let (clock, budget) = (Clock::new(true), config.limit.map(|it| Arc::new(Budget::new(it))));
        let (mut workers, mut replay) = (Vec::new(), None);
        for (queue, function) in zip(0.., functions) {
            let mut running = setup.start(queue, None)?;
            let files = either!(&mut running, scheduler => {
                scheduler.clock = clock.clone();
                scheduler.take_replays()
            });
            replay = files.map(Replay::new);
            workers.push(Worker {
                running,
                mail: None,
                function: FromTheWire(function),
                bell: Arc::new(Bell::new()?),
                budget: budget.clone(),
                ration: Default::default(),
            });
        }
        if setup.hands_over {
            connect(&setup, &mut workers, replay.is_none())?;
        }
        let turns = Turns { workers, replay, is_ending: false, is_finished: false };
        let last_check = Instant::now();
        Ok(Self { threads: None, turns, ports, outcomes: None, health: Health::Good, last_check })
    }

    /// Gives each worker a thread that is pinned to its one of `cores`. Frames move from now on.
    ///
    /// A core may be named twice, which is slow but lets a small machine test many workers.
    pub fn start(&mut self, cores: &[usize]) -> Result<()>
    where
        F: Send + 'static,
    {
        let refuse = |cause: String, fix| Err(error(ErrorKind::InvalidArgument, cause, fix));
        let (workers, given) = (self.turns.workers.len(), cores.len());
        if workers == 0 || self.turns.is_ending || self.health != Health::Good {
            return refuse("the workers have started or ended already".into(), "start them once");
        }
        if given != workers {
            let cause = format!("the number of workers is {workers}, and of cores {given}");
            return refuse(cause, "name one core for each worker");
        }
        cores.iter().try_for_each(|&core| check_core(core))?;
        if self.turns.replay.is_none() {
            self.threads = Some(Threads::start(&mut self.turns.workers, cores)?);
        }
        Ok(())
    }

    /// Has each worker in turn do what [`Engine::poll`](crate::Engine::poll) does, and returns how
    /// many frames came. While the workers have threads, it only looks whether those have ended.
    #[inline]
    pub fn poll(&mut self) -> Result<usize> {
        if self.turns.workers.is_empty() || self.health != Health::Good {
            return self.join_if_ending().map(|()| 0);
        }
        guarded(|| self.turns.poll()).inspect_err(|failure| self.note(failure))
    }

    /// Watches the workers and the devices for `duration`, or until [finished](Self::is_finished).
    ///
    /// If the workers have no threads, it polls them meanwhile. It can be called again.
    pub fn run(&mut self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        let mut last_frame = start;
        while !self.is_finished() {
            let left = duration.saturating_sub(start.elapsed());
            if let Some(threads) = &self.threads {
                threads.wait(left.min(CHECK_INTERVAL));
                self.join_if_ending()?;
            } else if self.poll()? > 0 {
                last_frame = Instant::now();
            } else if last_frame.elapsed() >= LINGER && !self.is_finished() {
                self.turns.wait(left.min(CHECK_INTERVAL));
            }
            if self.last_check.elapsed() >= CHECK_INTERVAL {
                self.last_check = Instant::now();
                check_devices(&self.ports)?;
            }
            if left.is_zero() {
                break;
            }
        }
        Ok(())
    }

    /// Whether a worker has failed, or everything up to the limit or the replay's end has been sent.
    ///
    /// It takes calls of [`run`](Self::run) or [`poll`](Self::poll) to get there, also with threads.
    pub fn is_finished(&self) -> bool {
        self.turns.is_finished || self.health != Health::Good || self.outcomes.is_some()
    }

    /// The ports, in order.
    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// Each port's counters, over all workers. While threads run, verdicts show up to 10 ms late.
    pub fn counters(&self) -> Vec<Counters> {
        let outcomes = self.outcomes.clone().unwrap_or_else(|| self.sum_outcomes());
        let mut counters: Vec<_> = self.ports.iter().map(Port::counters).collect();
        zip(&mut counters, &outcomes).for_each(|(port, outcome)| add_outcome(port, outcome));
        counters
    }

    /// Ends the threads, and then does what [`Engine::stop`](crate::Engine::stop) does.
    pub fn stop(&mut self) -> Result<()> {
        if self.outcomes.is_some() {
            return Ok(());
        }
        let mut result = self.join();
        if self.health != Health::Panicked {
            let drained = guarded(|| self.turns.drain());
            result = result.and(drained.inspect_err(|failure| self.note(failure)));
        }
        result = self.turns.workers.iter_mut().map(Worker::abandon).fold(result, Result::and);
        let mut outcomes = self.sum_outcomes();
        self.turns.workers.clear();
        if self.health == Health::Panicked {
            count_undecided(&self.ports, &mut outcomes);
        }
        self.outcomes = Some(outcomes);
        self.ports.iter().map(Port::close).fold(self.turns.take_failure().and(result), Result::and)
    }

    #[cold]
    fn join_if_ending(&mut self) -> Result<()> {
        if self.threads.as_ref().is_some_and(Threads::are_ending) { self.join() } else { Ok(()) }
    }

    /// Takes the workers back from their threads, to finish in turns.
    fn join(&mut self) -> Result<()> {
        let Some((workers, result)) = self.threads.take().map(Threads::join) else { return Ok(()) };
        (self.turns.workers, self.turns.is_ending) = (workers, true);
        result.inspect_err(|failure| self.note(failure))
    }

    #[cold]
    fn note(&mut self, failure: &Error) {
        let is_panic = failure.kind() == ErrorKind::Panicked;
        self.health = if is_panic { Health::Panicked } else { Health::Failed };
    }

    fn sum_outcomes(&self) -> Vec<Counters> {
        let of_threads = self.threads.iter().flat_map(Threads::outcomes);
        let mut sums = vec![Counters::default(); self.ports.len()];
        for outcomes in of_threads.chain(self.turns.workers.iter().map(Worker::outcomes)) {
            zip(&mut sums, &outcomes).for_each(|(sum, outcome)| add_outcome(sum, outcome));
        }
        sums
    }
}

/// Lets `workers` hand frames to one another.
fn connect<F>(setup: &Setup<'_>, workers: &mut [Worker<F>], is_live: bool) -> Result<()> {
    let bell = |worker: &Worker<F>| {
        either!(&worker.running, it => it.can_sleep()).then(|| Arc::clone(&worker.bell))
    };
    let bells: Vec<_> = workers.iter().map(bell).collect();
    let ends = post::connect(&bells, setup.batch, max_frame(&setup.widest));
    for (worker, (outbox, inbox)) in zip(workers, ends) {
        if let Some(exits) = either!(&mut worker.running, scheduler => scheduler.exits()) {
            worker.mail = Some(Mail::new(setup, inbox, &exits.pool, is_live)?);
            exits.outbox = Some(outbox);
        }
    }
    Ok(())
}

impl<F> fmt::Debug for Workers<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("ports", &self.ports).finish_non_exhaustive()
    }
}
