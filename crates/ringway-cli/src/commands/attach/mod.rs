//! `ringway attach`: the supervisor keeps the interface, and its driver moves the frames.

mod driver;
mod keeper;
mod pump;
mod totals;

use std::time::Duration;

use clap::Args;
use ringway::{Config, Result};

use crate::{
    metrics::MetricsOption,
    options::{after_help, wrong_usage},
    supervisor, units,
};

const EXAMPLES: &str = "  ringway attach 03:00.0 --tap card0
  sudo ringway attach vfio-user:nic.sock --tap card0 --mtu 9000 --metrics 9100";

/// Make a port an ordinary Linux interface, whose driver is restarted when it crashes or hangs
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The port to drive
    #[arg(value_name = "PORT")]
    port: String,

    /// The interface: a TAP of yours, or the name of one to make, which takes CAP_NET_ADMIN
    #[arg(long, value_name = "NAME")]
    tap: String,

    /// The largest payload, up to 9000 [default: the interface's MTU, or 1500 for a new one]
    #[arg(long, value_name = "N")]
    mtu: Option<usize>,

    #[command(flatten)]
    supervision: supervisor::Options,

    /// Stop after this long: 500ms, 3s, 2m, 1h
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,

    /// Print the totals as one JSON object on standard output at the end
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    metrics: MetricsOption,

    /// Descriptors in each ring: a multiple of 32 from 64 to 8192
    #[arg(long, value_name = "N", default_value_t = Config::default().ring_size)]
    ring_size: usize,

    /// Drive a known card whose steps have never been run, not even on a model
    #[arg(long)]
    allow_untested: bool,

    /// Reach the card without an IOMMU, as root; nothing then confines its DMA, and it is polled
    #[arg(long)]
    sysfs: bool,
}

impl Arguments {
    fn config(&self, mtu: Option<usize>) -> Config {
        let mut config = Config::default();
        config.mtu = mtu.unwrap_or(config.mtu);
        config.ring_size = self.ring_size;
        config.interrupts = !self.sysfs;
        config.allow_untested = self.allow_untested;
        config
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    if supervisor::is_driver() {
        return supervisor::serve(|lifeline, handover| driver::run(&arguments, lifeline, handover));
    }
    ringway_core::check_config(&arguments.config(arguments.mtu))?;
    if arguments
        .port
        .split_once(':')
        .is_some_and(|port| matches!(port, ("tap" | "xdp", name) if name == arguments.tap))
    {
        let cause = format!("{} cannot be attached to itself", arguments.tap);
        return Err(wrong_usage(cause, "give --tap another name"));
    }
    if arguments.json && arguments.port.split([':', ',']).any(|option| option == "tx=-") {
        let cause = "--json and a capture cannot both go to standard output";
        return Err(wrong_usage(cause, "write the capture to a file, or leave out --json"));
    }
    keeper::run(&arguments)
}
