//! The supervisor's side. It holds the TAP open, so the interface outlives every driver.

use std::{
    os::fd::AsFd,
    time::{Duration, Instant},
};

use ringway::{Cause, Result};
use ringway_core::{count_drops, in_context};
use ringway_linux::kernel::AttachedTap;
use serde_json::json;

use super::{Arguments, totals};
use crate::{
    console,
    metrics::Metrics,
    notify::Service,
    report::{PortReport, live, summary, to_json},
    run::print_json,
    signals::is_interrupted,
    supervisor::{Event, Supervisor},
};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);

struct Keeper<'a> {
    arguments: &'a Arguments,
    tap: AttachedTap,
    supervisor: Supervisor,
    /// When the first driver came up.
    started: Option<Instant>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let metrics = arguments.metrics.serve()?;
    let tap = AttachedTap::open(&arguments.tap, arguments.mtu);
    let tap = tap.map_err(|failure| in_context(&arguments.tap, failure))?;
    let mut supervisor = Supervisor::new(&arguments.supervision);
    tap.remark().inspect(|remark| supervisor.status.note(remark));
    let mut keeper = Keeper { arguments, tap, supervisor, started: None };

    let kept = keeper.keep(&metrics);
    let elapsed = keeper.started.map(|started| started.elapsed());
    let stopped = keeper.supervisor.stop();
    keeper.supervisor.status.clear();
    let printed = elapsed.map_or(Ok(()), |elapsed| keeper.print_totals(elapsed));
    kept.and(stopped).and(printed)
}

impl Keeper<'_> {
    fn keep(&mut self, metrics: &Metrics) -> Result<()> {
        let mut service = None;
        let mut last_report = (Duration::ZERO, self.reports());
        while !is_interrupted() {
            let elapsed = self.started.map_or(Duration::ZERO, |started| started.elapsed());
            let left = self.arguments.duration.unwrap_or(Duration::MAX).saturating_sub(elapsed);
            if left.is_zero() {
                break;
            }
            match self.supervisor.wait(left)? {
                Event::Vacant => self.start_driver()?,
                Event::Ready => {
                    self.started.get_or_insert_with(Instant::now);
                    service.get_or_insert_with(Service::ready);
                }
                Event::Beat if elapsed - last_report.0 >= REPORT_INTERVAL => {
                    let (interval, reports) = (elapsed - last_report.0, self.reports());
                    let lines = live::lines(elapsed, interval, &last_report.1, &reports);
                    self.supervisor.status.show(&lines);
                    last_report = (elapsed, reports);
                }
                Event::Finished => break,
                Event::Beat | Event::Lost | Event::Quiet => {}
            }
            service.iter_mut().for_each(Service::is_alive);
            metrics.offer(|page| {
                for (index, report) in self.reports().iter().enumerate() {
                    page.port(index, report, self.has_link());
                }
                let help = "Drivers that came up in place of another.";
                page.counter("restarts", help, &[], self.supervisor.restarts());
            });
        }
        Ok(())
    }

    fn start_driver(&mut self) -> Result<()> {
        self.tap.check().map_err(|failure| in_context(&self.arguments.tap, failure))?;
        let setup = json!({
            "mtu": self.tap.mtu(),
            "is_first": self.started.is_none(),
            "has_link": self.has_link(),
        });
        self.supervisor.start(&setup, &[self.tap.as_fd()])
    }

    fn has_link(&self) -> bool {
        self.supervisor.state()["has_link"] == true
    }

    /// The port, and the interface as if it were a `tap:` port.
    fn reports(&mut self) -> [PortReport; 2] {
        let [port, mut tap] = totals::decode(&self.supervisor.totals());
        count_drops(&mut tap.drops, Cause::Missed, self.tap.missed());
        [(self.arguments.port.clone(), port), (format!("tap:{}", self.arguments.tap), tap)]
            .map(|(name, counters)| PortReport { name, counters, ..PortReport::default() })
    }

    fn print_totals(&mut self, elapsed: Duration) -> Result<()> {
        let (reports, restarts) = (self.reports(), self.supervisor.restarts());
        console::tell(&summary::text(elapsed, self.tap.mtu(), &reports));
        console::tell(&format!("restarts of the driver: {restarts}\n"));
        let mut totals = to_json(elapsed, &reports);
        totals["restarts"] = restarts.into();
        if self.arguments.json { print_json(&totals) } else { Ok(()) }
    }
}
