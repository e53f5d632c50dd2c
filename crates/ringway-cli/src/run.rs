//! The life of every command that moves frames: open, await the links, run, stop, report.

use std::time::{Duration, Instant};

use ringway::{Config, Context, ErrorKind, Link, Port, Result, unstable::remarks};
use ringway_capture::Writer;
use ringway_core::error;
use ringway_linux::cores::pin_to;

use crate::{
    console::{self, Status},
    metrics::Metrics,
    notify::Service,
    options::{Shared, wrong_usage},
    report::{PortReport, live, summary, to_json},
    signals::is_interrupted,
};

/// How long a job may go on between looks at signals and at the clock.
const SLICE: Duration = Duration::from_millis(20);
/// The same with interrupts, where each look costs an idle command a wake-up.
const SLEEPY_SLICE: Duration = Duration::from_millis(125);
const LINK_INTERVAL: Duration = Duration::from_millis(250);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// A real link can take nine seconds.
const LINK_PATIENCE: Duration = Duration::from_secs(15);
/// How long stopping waits for an output.
pub const STOP_PATIENCE: Duration = Duration::from_secs(1);

/// A command's result, for people and for `--json`.
pub struct Findings {
    pub text: String,
    pub fields: Vec<(&'static str, serde_json::Value)>,
}

/// What a command does with its ports.
pub trait Job {
    /// Moves frames for about `slice`, and returns whether all is done and sent.
    fn work(&mut self, slice: Duration) -> Result<bool>;

    /// Sends what it holds if that goes soon, and closes its ports and files.
    fn stop(&mut self) -> Result<()>;

    fn ports(&self) -> &[Port];

    fn reports(&self) -> Vec<PortReport>;

    /// Whether a pause would spoil its result, so that links and rates have to wait.
    fn is_timing(&self) -> bool {
        false
    }

    /// Lines for standard error that have come up since the last call.
    fn news(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// What it has found out beyond the ports' totals.
    fn findings(&self) -> Option<Findings> {
        None
    }
}

/// Opens the ports of a command that has one thread, which changes no file yet.
pub fn open(shared: &Shared, names: &[String]) -> Result<(Context, Vec<Port>)> {
    if let [first, _, ..] = shared.cores() {
        let cause = "this command moves one stream of frames in order, and so runs on one core";
        return Err(wrong_usage(cause, format!("give one, like --cores {first}")));
    }
    open_each(shared, names, |_| shared.config())
}

/// The same with a configuration for each name.
pub fn open_each(
    shared: &Shared,
    names: &[String],
    config: impl Fn(&str) -> Config,
) -> Result<(Context, Vec<Port>)> {
    let context = if shared.sysfs { Context::with_sysfs() } else { Context::new() }?;
    let ports =
        names.iter().map(|name| context.open(name, &config(name))).collect::<Result<_>>()?;
    Ok((context, ports))
}

/// Waits for the links, then has `start` make the job, which may empty its outputs, and runs it.
pub fn drive<J: Job>(
    shared: &Shared,
    ports: Vec<Port>,
    start: impl FnOnce(Vec<Port>) -> Result<J>,
) -> Result<()> {
    if shared.json && Writer::has_standard_output() {
        let cause = "--json and a capture cannot both go to standard output";
        return Err(wrong_usage(cause, "write the capture to a file, or leave out --json"));
    }
    let (metrics, mut status) = (shared.metrics.serve()?, Status::new());
    let links = await_links(&ports, &mut status)?;
    if let &[core] = shared.cores() {
        pin_to(core)?;
    }
    let mut job = start(ports)?;

    let started = Instant::now();
    let worked = work(&mut job, shared, links, &metrics, &mut status);
    let elapsed = started.elapsed();
    let stopped = job.stop();

    status.clear();
    let reports = job.reports();
    console::tell(&summary::text(elapsed, shared.mtu, &reports));
    let printed = print_result(shared, to_json(elapsed, &reports), job.findings());
    [worked, stopped]
        .into_iter()
        .try_for_each(|result| result.or_else(excuse_after_signal))
        .and(printed)
}

fn print_result(
    shared: &Shared,
    mut totals: serde_json::Value,
    findings: Option<Findings>,
) -> Result<()> {
    if let Some(Findings { text, fields }) = findings {
        if !shared.json {
            return print(&text);
        }
        console::tell(&text);
        fields.into_iter().for_each(|(name, value)| totals[name] = value);
    }
    if shared.json { print_json(&totals) } else { Ok(()) }
}

/// Ctrl-C reaches a whole pipeline, so an output that stops being read then is no failure.
fn excuse_after_signal(failure: ringway::Error) -> Result<()> {
    let is_unread = matches!(failure.kind(), ErrorKind::Timeout | ErrorKind::PipeClosed);
    if !(is_unread && is_interrupted()) {
        return Err(failure);
    }
    console::tell(&format!("warning: {}\n", failure.reason()));
    Ok(())
}

fn await_links(ports: &[Port], status: &mut Status) -> Result<Vec<Link>> {
    let started = Instant::now();
    let mut links = Vec::new();
    for (index, port) in ports.iter().enumerate() {
        for remark in remarks(port) {
            status.note(&format!("port {index} ({}): {remark}", port.name()));
        }
        let mut link = port.link()?;
        let mut has_told = false;
        while !link.is_up() && !is_interrupted() {
            link = match port.wait_for_link(SLICE) {
                Err(late) if late.kind() == ErrorKind::Timeout => Link::DOWN,
                other => other?,
            };
            if !link.is_up() && started.elapsed() >= LINK_PATIENCE {
                let cause =
                    format!("{}: the link was still down after {LINK_PATIENCE:?}", port.name());
                let fix = "check the cable, the module and the port at the other end";
                return Err(error(ErrorKind::Timeout, cause, fix));
            }
            if !link.is_up() && !std::mem::replace(&mut has_told, true) {
                status.note(&format!("port {index} ({}): waiting for the link", port.name()));
            }
        }
        if has_told && link.is_up() {
            status.note(&live::link(index, port.name(), link));
        }
        links.push(link);
    }
    Ok(links)
}

fn work(
    job: &mut impl Job,
    shared: &Shared,
    mut links: Vec<Link>,
    metrics: &Metrics,
    status: &mut Status,
) -> Result<()> {
    let started = Instant::now();
    let slice = if shared.interrupts { SLEEPY_SLICE } else { SLICE };
    let mut last_link_check = Duration::ZERO;
    let mut last_report = (Duration::ZERO, job.reports());
    let mut service = Service::ready();
    loop {
        let elapsed = started.elapsed();
        let left = shared.duration.map_or(slice, |duration| duration.saturating_sub(elapsed));
        if is_interrupted() || left.is_zero() {
            return Ok(());
        }
        if elapsed - last_link_check >= LINK_INTERVAL && !job.is_timing() {
            last_link_check = elapsed;
            for (index, (port, known)) in job.ports().iter().zip(&mut links).enumerate() {
                let link = port.link()?;
                if std::mem::replace(known, link) != link {
                    status.note(&live::link(index, port.name(), link));
                }
            }
        }
        if elapsed - last_report.0 >= REPORT_INTERVAL && !job.is_timing() {
            let reports = job.reports();
            status.show(&live::lines(elapsed, elapsed - last_report.0, &last_report.1, &reports));
            last_report = (elapsed, reports);
        }
        service.is_alive();
        metrics.offer(|page| {
            for (index, (report, link)) in job.reports().iter().zip(&links).enumerate() {
                page.port(index, report, link.is_up());
            }
        });
        let is_done = job.work(left.min(slice));
        job.news().iter().for_each(|line| status.note(line));
        if is_done? {
            return Ok(());
        }
    }
}

pub fn print_json(totals: &serde_json::Value) -> Result<()> {
    print(&format!("{totals}\n"))
}

fn print(text: &str) -> Result<()> {
    console::print(text).map_err(|failure| {
        let cause = format!("cannot write to standard output: {failure}");
        error(
            ErrorKind::Io,
            cause,
            "send it to a file on a disk with room, or to a running program",
        )
    })
}
