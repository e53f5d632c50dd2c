//! Grades a forwarder in any language on two modelled cards. See docs/conformance.md.
//!
//! It adopts orphans and kills every new child of this process, so start nothing else meanwhile.
//!
//! Internal to Ringway: only what the `ringway` crate exports is stable.

mod counters;
mod ending;
mod family;
mod frames;
mod lane;
mod output;
mod process;
mod rig;
mod scenarios;
mod traffic;
mod verdict;

pub use counters::last_report;
pub use process::{Exit, Process};
pub use scenarios::{SCENARIOS, Scenario};
pub use verdict::{Failure, Outcome, Report, Requirement};

use ringway_core::Result;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{ffi::OsString, panic::resume_unwind, thread, time::Duration};

/// The driver, and how to treat it.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// A program and its arguments, to which the two ports are appended.
    pub command: &'a [OsString],
    /// How long the driver may keep the suite waiting for its next step.
    pub patience: Duration,
    /// Hears of every register access, descriptor and piece of the driver's output.
    pub trace: Option<fn(&str)>,
    /// Whether the command must never run twice at once.
    pub is_serial: bool,
    /// Whether the user wants to stop.
    pub is_interrupted: &'a (dyn Fn() -> bool + Sync),
}

/// Runs scenarios until they are done or interrupted, and tells `hear` of each, in order.
///
/// Those that mostly wait run beside the others. No process is left behind.
pub fn run(
    scenarios: &[&'static Scenario],
    settings: &Settings,
    mut hear: impl FnMut(&'static Scenario, Report) -> Result<()>,
) -> Result<()> {
    let is_over = AtomicBool::new(false);
    let is_interrupted = || is_over.load(Relaxed) || (settings.is_interrupted)();
    let settings = &Settings { is_interrupted: &is_interrupted, ..*settings };
    thread::scope(|scope| {
        let begin = |&scenario: &&'static Scenario| {
            let is_beside = scenario.mostly_waits && !settings.is_serial;
            (scenario, is_beside.then(|| scope.spawn(|| scenario.run(settings))))
        };
        let begun: Vec<_> = scenarios.iter().map(begin).collect();
        let outcome = begun.into_iter().try_for_each(|(scenario, thread)| {
            let report = match thread {
                Some(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                None if is_interrupted() => Ok(None),
                None => scenario.run(settings),
            };
            report?.map_or(Ok(()), |report| hear(scenario, report))
        });
        is_over.store(true, Relaxed);
        outcome
    })
}
