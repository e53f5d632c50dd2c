use std::time::Duration;

use clap::Args;
use ringway::{Bridge, BridgeConfig, Result, Spread};

use crate::{
    engine::EngineOptions,
    options::{after_help, wrong_usage},
    units,
};

const EXAMPLES: &str = "  ringway bridge sim:gen sim sim --duration 3s
  ringway bridge sim:rx=in.pcap sim:tx=b.pcap sim:tx=c.pcap --timeout 30s --json";

/// Switch frames between ports, learning where each station is
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The ports: A B [C ...]
    #[arg(value_name = "PORT", required = true)]
    ports: Vec<String>,

    /// Forget a station that has been silent for this long
    #[arg(long, value_name = "TIME", default_value = "300s", value_parser = units::duration)]
    timeout: Duration,

    /// How many stations to know at once
    #[arg(long, value_name = "N", default_value_t = BridgeConfig::default().stations)]
    flows: usize,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(Arguments { ports, timeout, flows, engine }: Arguments) -> Result<()> {
    if let [single] = &ports[..] {
        let cause = format!("a bridge needs two ports or more, and {single:?} is alone");
        return Err(wrong_usage(cause, "add one; `sim` discards what it is sent"));
    }
    engine.run(&ports, Spread::Flows, |_, seed, workers| {
        let mut config = BridgeConfig::default();
        (config.stations, config.timeout, config.seed) = (flows, timeout, seed);
        Bridge::for_workers(&config, workers)
    })
}
