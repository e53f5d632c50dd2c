use std::time::Duration;

use clap::Args;
use ringway::{Firewall, FirewallConfig, Result, Service, Spread};

use crate::{engine::EngineOptions, options::after_help, units};

const EXAMPLES: &str = "  ringway firewall sim:gen sim --duration 3s
  ringway firewall sim:tx=out.pcap sim:rx=in.pcap --allow tcp/22 --allow icmp --json";

/// Let in only what the inside has asked for, or what is allowed
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The port that may start any flow
    inside: String,

    /// The port that may only answer
    outside: String,

    /// Let the outside start flows to this: tcp/22, udp/5000-5010, or icmp for pings
    #[arg(long, value_name = "SERVICE")]
    allow: Vec<Service>,

    /// How many flows to follow at once
    #[arg(long, value_name = "N", default_value_t = FirewallConfig::default().flows)]
    flows: usize,

    /// Forget any flow that is idle for this long [default: by protocol and TCP state]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(Arguments { inside, outside, allow, flows, timeout, engine }: Arguments) -> Result<()> {
    engine.run(&[inside, outside], Spread::Addresses, |_, seed, workers| {
        let mut config = FirewallConfig::default();
        (config.allow, config.flows, config.seed) = (allow, flows, seed);
        if let Some(timeout) = timeout {
            config.tcp_established_timeout = timeout;
            config.tcp_transitory_timeout = timeout.min(config.tcp_transitory_timeout);
            (config.udp_timeout, config.icmp_timeout) = (timeout, timeout);
        }
        Firewall::for_workers(&config, workers)
    })
}
