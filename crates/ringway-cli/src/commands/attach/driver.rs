//! The driver's process: it opens the port, keeps it in step with the interface, and runs the pump.

use std::{
    os::fd::AsFd,
    time::{Duration, Instant},
};

use ringway::{Cause, Context, ErrorKind, Link, MacAddress, Port, Result};
use ringway_core::error;
use ringway_linux::kernel::TapEnd;
use serde_json::{Value, json};

use super::{Arguments, pump::Pump, totals};
use crate::{
    report::live,
    supervisor::{Handover, Lifeline},
};

/// How long a restart hides from the kernel that the link is down. A real one can take nine seconds.
const LINK_GRACE: Duration = Duration::from_secs(10);
const LINK_LOOK: Duration = Duration::from_millis(50);
/// How long a port that has a link may take no frame.
const STALL_PATIENCE: Duration = Duration::from_secs(10);

struct Driver<'a> {
    port: &'a Port,
    lifeline: &'a mut Lifeline,
    pump: Pump,
    link: Link,
    /// The interface's address when it was last looked at.
    mac: MacAddress,
    /// Since when the port has taken no frame, and how many it had taken by then.
    stall: Option<(Instant, u64)>,
    has_told_of_mtu: bool,
}

pub fn run(arguments: &Arguments, lifeline: &mut Lifeline, handover: Handover) -> Result<()> {
    let Handover { setup, mut descriptors } = handover;
    let config = arguments.config(setup["mtu"].as_u64().map(|mtu| mtu as usize));
    let no_tap = || error(ErrorKind::Host, "the driver got no TAP", "raise `ulimit -n`");
    let tap = TapEnd::new(descriptors.pop().ok_or_else(no_tap)?, &config)?;
    let context = if arguments.sysfs { Context::with_sysfs() } else { Context::new() }?;
    let port = context.open(&arguments.port, &config)?;
    if setup["is_first"] == true {
        tap.set_mac(port.mac())?;
        let remarks = ringway::unstable::remarks(&port)
            .into_iter()
            .map(|it| format!("port 0 ({}): {it}", port.name()));
        remarks.chain(tap.remark()).for_each(|remark| lifeline.note(&remark));
    }
    let pump = Pump::new(&context, &port, tap)?;

    // Meanwhile the kernel keeps its carrier, its neighbours and the frames that it wants to send.
    let (had_link, started) = (setup["has_link"] == true, Instant::now());
    let mut link = port.link()?;
    while had_link && !link.is_up() && started.elapsed() < LINK_GRACE && !lifeline.is_dismissed() {
        link = port.wait_for_link(LINK_LOOK).or_else(|_| port.link())?;
    }
    let mac = port.mac();
    let mut driver =
        Driver { port: &port, lifeline, pump, link, mac, stall: None, has_told_of_mtu: false };
    driver.follow_address()?;
    // The first link is always worth a line.
    driver.set_link(link, link.is_up() != had_link || setup["is_first"] == true)?;
    driver.lifeline.ready(state(link));

    let served = driver.serve();
    let Driver { pump, link, .. } = driver;
    let counters = pump.stop(&port);
    lifeline.beat(state(link), totals::encode(counters));
    served.and(port.close())
}

fn state(link: Link) -> Value {
    json!({ "has_link": link.is_up() })
}

impl Driver<'_> {
    fn serve(&mut self) -> Result<()> {
        loop {
            let deadline = Instant::now() + self.lifeline.until_beat();
            if self.pump.run(deadline, self.lifeline.as_fd())? || self.lifeline.is_dismissed() {
                return Ok(());
            }
            let link = self.port.link()?;
            if link != self.link {
                self.set_link(link, true)?;
            }
            self.follow_address()?;
            let counters @ [port, tap] = &self.pump.counters(self.port);
            if tap.drops.get(Cause::TooLong) > 0 && !self.has_told_of_mtu {
                self.has_told_of_mtu = true;
                let mtu = self.port.config().mtu;
                self.lifeline.note(&format!(
                    "the interface sends frames too long for the port's MTU of {mtu}; lower its \
                     own again, or run this command anew"
                ));
            }
            self.watch_for_stall(port.tx_packets)?;
            self.lifeline.beat(state(link), totals::encode(counters.clone()));
        }
    }

    fn set_link(&mut self, link: Link, is_news: bool) -> Result<()> {
        self.link = link;
        self.pump.tap.set_carrier(link.is_up())?;
        if is_news {
            self.lifeline.note(&live::link(0, self.port.name(), link));
        }
        Ok(())
    }

    /// A port that refuses the address may still get its frames, by being promiscuous.
    fn follow_address(&mut self) -> Result<()> {
        let mac = self.pump.tap.mac()?;
        if std::mem::replace(&mut self.mac, mac) != mac
            && let Err(refusal) = self.port.set_mac(mac)
        {
            self.lifeline.note(&format!("the port keeps its address: {}", refusal.reason()));
        }
        Ok(())
    }

    /// A card that has stopped sending needs the reset that a restart brings.
    fn watch_for_stall(&mut self, sent: u64) -> Result<()> {
        let is_waiting = self.link.is_up() && self.pump.is_blocked();
        let so_far = self.stall.filter(|&(_, before)| before == sent);
        self.stall = is_waiting.then(|| so_far.unwrap_or((Instant::now(), sent)));
        if self.stall.is_none_or(|(since, _)| since.elapsed() < STALL_PATIENCE) {
            return Ok(());
        }
        let cause = format!("{}: it has taken no frame for {STALL_PATIENCE:?}", self.port.name());
        Err(error(
            ErrorKind::Timeout,
            cause,
            "check that whatever is at the other end takes frames",
        ))
    }
}
