use std::{net::Ipv4Addr, time::Duration};

use clap::Args;
use ringway::{Nat, NatConfig, Result, Spread, Subnet};

use crate::{
    engine::EngineOptions,
    neighbors::{self, Neighbors, interface},
    options::after_help,
    units,
};

const EXAMPLES: &str = "  ringway nat sim:rx=in.pcap,mac=02:00:00:00:00:01 sim:tx=out.pcap --inside 10.0.0.1/24 --outside 192.0.2.2/24 --gateway 192.0.2.1 --neighbor 192.0.2.1=02:00:00:00:00:09";

/// Let the inside's hosts share the outside's IPv4 address
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The port of the private network
    #[arg(value_name = "INSIDE")]
    inside_port: String,

    /// The port that leads to the gateway
    #[arg(value_name = "OUTSIDE")]
    outside_port: String,

    /// The NAT's address on INSIDE, which hosts there use as their gateway
    #[arg(long, value_name = "IP/LEN")]
    inside: Subnet,

    /// The NAT's address on OUTSIDE, which those hosts share
    #[arg(long, value_name = "IP/LEN")]
    outside: Subnet,

    /// The router on OUTSIDE
    #[arg(long, value_name = "IP", value_parser = neighbors::address)]
    gateway: Ipv4Addr,

    /// How many flows to translate at once [default: 65536]
    #[arg(long, value_name = "N")]
    flows: Option<usize>,

    /// Forget any flow that is idle for this long [default: by protocol and TCP state]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    neighbors: Neighbors,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { inside, outside, gateway, flows, timeout, neighbors, engine, .. } = arguments;
    engine.for_a_hop().run(
        &[arguments.inside_port, arguments.outside_port],
        Spread::Addresses,
        |ports, seed, workers| {
            let mut config = NatConfig::new(
                interface(&ports[0], inside),
                interface(&ports[1], outside),
                gateway,
            );
            (config.neighbors, config.seed) = (neighbors.fixed, seed);
            config.flows = flows.unwrap_or(config.flows);
            if let Some(timeout) = timeout {
                config.tcp_established_timeout = timeout;
                config.tcp_transitory_timeout = timeout.min(config.tcp_transitory_timeout);
                (config.udp_timeout, config.icmp_timeout) = (timeout, timeout);
            }
            Nat::for_workers(&config, workers)
        },
    )
}
