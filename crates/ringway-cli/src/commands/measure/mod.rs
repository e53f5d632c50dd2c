//! RFC 2544's throughput and latency tests.

mod frames;
#[cfg(test)]
mod fuzz;
mod outcome;
mod plan;
mod report;
mod rig;
mod search;
mod series;
mod tally;
#[cfg(test)]
mod tests;
mod trial;

use std::{
    hash::{BuildHasher, RandomState},
    net::Ipv4Addr,
    str::FromStr,
    time::{Duration, Instant},
};

use clap::{Args, value_parser};
use ringway::{MacAddress, Port, Result};

use super::generate::traffic::{MAX_FLOWS, Path};
use crate::{
    options::{ETHERNET_HEADER, MAX_MTU, Shared, after_help, wrong_usage},
    report::PortReport,
    run::{self, Findings, Job},
    units::{self, Rate},
};
use plan::Plan;
use rig::Ports;
use series::Series;

const EXAMPLES: &str =
    "  ringway measure sim:cable=x sim:cable=x --size 60 --rate 10kpps --trial 1s
  ringway measure 03:00.0 03:00.1 --loss 0.1% --both-ways --cores 2
  ringway measure 03:00.0 03:00.1 --ip 10.0.0.2,10.0.1.2 --via 02:00:00:00:00:0a,02:00:00:00:00:0b";

/// Find the highest rate that passes from one port to another, and its latency (RFC 2544)
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
#[command(mut_arg("count", |it| it.hide(true)), mut_arg("interrupts", |it| it.hide(true)))]
pub struct Arguments {
    /// The port that sends
    a: String,

    /// The port at which the frames should arrive
    b: String,

    /// Frame lengths without the CRC, so 4 less than RFC 2544's
    #[arg(long, value_name = "BYTES,...", value_delimiter = ',',
          default_value = "60,124,252,508,1020,1276,1514",
          value_parser = value_parser!(u16).range(60..=(MAX_MTU + ETHERNET_HEADER) as i64))]
    size: Vec<u16>,

    /// The share of its frames that a trial may lose, like 0.1%
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = units::share)]
    loss: u64,

    /// The highest rate to try in each direction: 500kpps, 2.5gbit [default: the line rate]
    #[arg(long, value_parser = units::rate)]
    rate: Option<Rate>,

    /// Stop when a rate that passed is this close to one that failed
    #[arg(long, value_name = "PERCENT", default_value = "0.5%", value_parser = units::share)]
    resolution: u64,

    /// How long each trial sends; RFC 2544 asks for 60s
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::duration)]
    trial: Duration,

    /// How long to wait after each trial for its last frames
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = units::duration)]
    settle: Duration,

    /// How long to wait before each trial for a learning frame to get through
    #[arg(long, value_name = "TIME", default_value = "40s", value_parser = units::duration)]
    patience: Duration,

    /// Take turns among this many UDP flows
    #[arg(long, value_name = "N", default_value_t = 1,
          value_parser = value_parser!(u32).range(1..=i64::from(MAX_FLOWS)))]
    flows: u32,

    /// Send from B to A as well, at the same rate
    #[arg(long)]
    both_ways: bool,

    /// The IPv4 addresses of A and B, which answer ARP
    #[arg(long, value_name = "IP,IP", default_value = "198.18.0.1,198.19.0.1",
          value_parser = pair::<Ipv4Addr>)]
    ip: [Ipv4Addr; 2],

    /// The MAC addresses that A and B send to, such as a router's [default: each other's]
    #[arg(long, value_name = "MAC,MAC", value_parser = pair::<MacAddress>)]
    via: Option<[MacAddress; 2]>,

    #[command(flatten)]
    shared: Shared,
}

fn pair<T: FromStr<Err: ToString>>(text: &str) -> std::result::Result<[T; 2], String> {
    let (a, b) = text.split_once(',').ok_or("give two with a comma between, for A and for B")?;
    let parse = |text: &str| text.parse().map_err(|error: T::Err| error.to_string());
    Ok([parse(a)?, parse(b)?])
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { a, b, shared, .. } = &arguments;
    if shared.count.is_some() {
        return Err(wrong_usage("measure takes no --count", "set a trial's length with --trial"));
    }
    if shared.interrupts {
        return Err(wrong_usage("measure has to poll to time frames", "leave out --interrupts"));
    }
    arguments.size.iter().try_for_each(|&size| shared.check_size(size.into()))?;
    let (context, ports) = run::open(shared, &[a.clone(), b.clone()])?;
    run::drive(shared, ports, |ports| {
        let series = Series::new(arguments.plan(&ports)?)?;
        Ok(Measure { series, rig: Ports::new(&context, ports, shared.batch)? })
    })
}

impl Arguments {
    fn plan(&self, ports: &[Port]) -> Result<Plan> {
        let speeds = [ports[0].link()?, ports[1].link()?].map(|link| link.megabits());
        let path = |from: usize| Path {
            source_mac: ports[from].mac().octets(),
            destination_mac: self.via.map_or(ports[1 - from].mac(), |via| via[from]).octets(),
            source: self.ip[from].octets(),
            destination: self.ip[1 - from].octets(),
        };
        Ok(Plan {
            run: RandomState::new().hash_one(()) as u32,
            paths: [path(0), path(1)],
            directions: if self.both_ways { 2 } else { 1 },
            sizes: self.size.iter().map(|&size| size.into()).collect(),
            flows: self.flows,
            megabits: speeds.into_iter().flatten().min(),
            rate: self.rate,
            loss: self.loss,
            resolution: self.resolution,
            trial: self.trial,
            settle: self.settle,
            patience: self.patience,
        })
    }
}

struct Measure {
    series: Series,
    rig: Ports,
}

impl Job for Measure {
    fn work(&mut self, slice: Duration) -> Result<bool> {
        let end = Instant::now() + slice;
        while Instant::now() < end {
            if self.series.poll(&mut self.rig)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn stop(&mut self) -> Result<()> {
        self.rig.close()
    }

    fn ports(&self) -> &[Port] {
        self.rig.ports()
    }

    fn reports(&self) -> Vec<PortReport> {
        let report = |port: &Port| {
            let mut counters = port.counters();
            counters.forwarded = counters.rx_packets;
            PortReport::new(port, counters)
        };
        self.ports().iter().map(report).collect()
    }

    fn is_timing(&self) -> bool {
        self.series.is_sending()
    }

    fn news(&mut self) -> Vec<String> {
        std::mem::take(&mut self.series.news)
    }

    fn findings(&self) -> Option<Findings> {
        Some(report::findings(&self.series.plan, &self.series.sizes))
    }
}
