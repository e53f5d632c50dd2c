//! Runs a driver in a process of its own, and starts another when that one crashes or hangs.
//!
//! The driver is this very command, run again with the same arguments:
//!
//! ```text
//! if supervisor::is_driver() {
//!     return supervisor::serve(|lifeline, handover| ...); // ready(), then beat() until dismissed
//! }
//! let mut supervisor = Supervisor::new(&options);
//! while !is_interrupted() {
//!     match supervisor.wait(timeout)? {
//!         Event::Vacant => supervisor.start(&setup, &descriptors)?,
//!         Event::Ready | Event::Beat => ..., // look at state() and totals()
//!         Event::Finished => break,
//!         Event::Lost | Event::Quiet => {}
//!     }
//! }
//! supervisor.stop()
//! ```

mod lifeline;
mod message;
mod policy;
mod process;

pub use lifeline::{Handover, Lifeline, is_driver, serve};

use std::{
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use clap::Args;
use ringway::{ErrorKind, Result};
use ringway_core::error;
use serde_json::Value;

use crate::{console::Status, signals::is_interrupted, units};
use message::Message;
use policy::Streak;
use process::{Ending, Heard, Process};

/// How often a driver must call [`Lifeline::beat`].
pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// The longest single wait, and so the most that one stall of the supervisor counts as silence.
const LOOK: Duration = Duration::from_millis(400);
const MIN_PATIENCE: Duration = Duration::from_secs(1);
/// How long a driver that is not ready yet may be silent. A disk may have to spin up.
const START_PATIENCE: Duration = Duration::from_secs(60);
/// How long a driver has to stop by itself.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Options {
    /// Restart the driver when it has shown no sign of life for this long; at least 1s
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = patience)]
    patience: Duration,
}

fn patience(text: &str) -> std::result::Result<Duration, String> {
    let time = units::duration(text)?;
    if time < MIN_PATIENCE {
        return Err(format!("a healthy driver is silent for {HEARTBEAT:?}; give at least 1s"));
    }
    Ok(time)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// No driver runs, and it is time to [`Supervisor::start`] one.
    Vacant,
    /// A driver has come up, and has sent its first state.
    Ready,
    /// The driver has sent its state and counters.
    Beat,
    /// The driver has died or was killed, and its process is gone. Another will be due.
    Lost,
    /// The driver has ended without an error, so there is no more to do.
    Finished,
    /// Nothing has happened.
    Quiet,
}

/// Dropping it kills the driver.
pub struct Supervisor {
    /// Shows the supervisor's notes and the driver's. The command's own lines go here too.
    pub status: Status,
    patience: Duration,
    driver: Option<Process>,
    state: Value,
    /// The counters of the drivers that have gone, and of the one that runs.
    counters: [Value; 2],
    has_been_ready: bool,
    restarts: u64,
    streak: Streak,
    next_start: Instant,
    lost_at: Option<Instant>,
}

impl Supervisor {
    pub fn new(options: &Options) -> Self {
        Self {
            status: Status::new(),
            patience: options.patience,
            driver: None,
            state: Value::Null,
            counters: Default::default(),
            has_been_ready: false,
            restarts: 0,
            streak: Streak::default(),
            next_start: Instant::now(),
            lost_at: None,
        }
    }

    /// Starts a driver, which gets `setup` and copies of `descriptors` as its [`Handover`].
    ///
    /// Call it on the main thread, since the driver dies with the thread that started it.
    pub fn start(&mut self, setup: &Value, descriptors: &[BorrowedFd<'_>]) -> Result<()> {
        self.driver = Some(Process::start(setup, descriptors)?);
        Ok(())
    }

    /// Waits for the next event, for `timeout` at most. A signal ends the wait.
    ///
    /// It fails with the driver's own error if the first one never comes up, and when too many
    /// in a row have failed.
    pub fn wait(&mut self, timeout: Duration) -> Result<Event> {
        let timeout = timeout.min(LOOK);
        let Some(driver) = &mut self.driver else {
            std::thread::sleep(timeout.min(self.next_start - Instant::now()));
            let is_due = Instant::now() >= self.next_start;
            return Ok(if is_due { Event::Vacant } else { Event::Quiet });
        };
        let patience =
            if driver.is_ready() { self.patience } else { self.patience.max(START_PATIENCE) };
        match driver.listen(timeout) {
            Heard::Message(message) => Ok(self.hear(message)),
            Heard::Nothing if driver.silence() < patience => Ok(Event::Quiet),
            Heard::Nothing => self.replace(Some(patience)),
            Heard::End => self.replace(None),
        }
    }

    /// Asks the driver to stop, takes its last counters, and reports its failure to stop.
    pub fn stop(&mut self) -> Result<()> {
        let patience = self.patience.max(STOP_PATIENCE);
        while let Some(driver) = &mut self.driver {
            driver.dismiss();
            let hung_for = match driver.listen(LOOK) {
                Heard::Message(message) => {
                    self.hear(message);
                    continue;
                }
                Heard::Nothing if driver.silence() < patience => continue,
                Heard::Nothing => Some(patience),
                Heard::End => None,
            };
            match self.bury(hung_for)? {
                Some(Ending { failure: Some(failure), was_ready: true, .. }) => {
                    return Err(failure);
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// What the driver last said of itself.
    pub fn state(&self) -> &Value {
        &self.state
    }

    /// The sum of all drivers' counters, number by number. Of a driver that died, it has what
    /// came with the last heartbeat.
    pub fn totals(&self) -> Value {
        let [mut totals, latest] = self.counters.clone();
        message::add(&mut totals, &latest);
        totals
    }

    /// How many drivers have come up in place of another.
    pub fn restarts(&self) -> u64 {
        self.restarts
    }

    /// The process id of the driver, while there is one.
    pub fn pid(&self) -> Option<u32> {
        self.driver.as_ref().map(Process::id)
    }

    fn hear(&mut self, message: Message) -> Event {
        match message {
            Message::Ready(state) => {
                (self.state, self.has_been_ready) = (state, true);
                let mut line = format!("driver {} is running", self.pid().unwrap_or(0));
                if let Some(lost_at) = self.lost_at.take() {
                    self.restarts += 1;
                    let milliseconds = lost_at.elapsed().as_secs_f64() * 1e3;
                    line += &format!(": restart {} took {milliseconds:.1} ms", self.restarts);
                }
                self.status.note(&line);
                Event::Ready
            }
            Message::Beat { state, counters } => {
                (self.state, self.counters[1]) = (state, counters);
                Event::Beat
            }
            Message::Note(line) => {
                self.status.note(&line);
                Event::Quiet
            }
            Message::Start(_) | Message::Failed(_) | Message::Done => Event::Quiet,
        }
    }

    fn bury(&mut self, hung_for: Option<Duration>) -> Result<Option<Ending>> {
        self.counters = [self.totals(), Value::Null];
        self.driver.take().map(|driver| driver.end(hung_for)).transpose()
    }

    fn replace(&mut self, hung_for: Option<Duration>) -> Result<Event> {
        self.lost_at.get_or_insert_with(Instant::now);
        let pid = self.pid().unwrap_or(0);
        let Some(ending) = self.bury(hung_for)? else { return Ok(Event::Quiet) };
        // Ctrl-C also reaches a driver that is too young to ignore it.
        let Some(failure) = ending.failure.filter(|_| self.has_been_ready || !is_interrupted())
        else {
            return Ok(Event::Finished);
        };
        if !self.has_been_ready {
            return Err(failure);
        }
        let Some(delay) = self.streak.count(ending.served, ending.was_killed && ending.was_ready)
        else {
            let cause = format!(
                "{} drivers in a row failed; the last: {}",
                policy::LIMIT,
                failure.reason()
            );
            return Err(error(ErrorKind::DeviceFault, cause, failure.fix()));
        };
        self.next_start = Instant::now() + delay;
        let when = if delay.is_zero() { String::new() } else { format!(" in {delay:?}") };
        self.status.note(&format!("driver {pid} is lost, restarting{when}: {}", failure.reason()));
        Ok(Event::Lost)
    }
}
