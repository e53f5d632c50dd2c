use std::net::Ipv4Addr;

use clap::Args;
use ringway::{Balancer, BalancerConfig, MacAddress, Result, Spread, Subnet};

use crate::{
    engine::EngineOptions,
    neighbors::{self, Neighbors},
    options::after_help,
};

const EXAMPLES: &str = "  ringway balance 03:00.0 03:00.1 --vip 192.0.2.80 --address 10.0.0.1/24 \\
      --backend 10.0.0.11 --backend 10.0.0.12
  ringway balance sim:rx=in.pcap,mac=02:00:00:00:00:01 sim:tx=out.pcap --vip 192.0.2.80 \\
      --backend 10.0.0.11=02:00:00:00:00:11 --backend 10.0.0.12=02:00:00:00:00:12";

/// Share the flows to one address among backends, which answer the clients directly
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The port that faces the clients
    clients: String,

    /// The port that faces the backends
    backends: String,

    /// The address that clients send to; each backend has it on its loopback interface
    #[arg(long, value_name = "IP", value_parser = neighbors::address)]
    vip: Ipv4Addr,

    /// A backend's own address, and its MAC address if that is not to be asked for; may be repeated
    #[arg(long, value_name = "IP[=MAC]", required = true, value_parser = backend)]
    backend: Vec<(Ipv4Addr, Option<MacAddress>)>,

    /// The balancer's own address among the backends, from which it asks for MAC addresses
    #[arg(long, value_name = "IP/LEN")]
    address: Option<Subnet>,

    /// How many flows to track [default: 65536]
    #[arg(long, value_name = "N")]
    flows: Option<usize>,

    #[command(flatten)]
    neighbors: Neighbors,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { clients, backends, vip, backend, address, flows, neighbors, engine } =
        arguments;
    let fixed = |backend| neighbors.fixed.iter().rfind(|it| it.0 == backend).map(|it| it.1);
    engine.run(&[clients, backends], Spread::Addresses, |ports, seed, workers| {
        let mut config = BalancerConfig::new([ports[0].mac(), ports[1].mac()], vip);
        config.backends = backend.into_iter().map(|(ip, mac)| (ip, mac.or(fixed(ip)))).collect();
        (config.address, config.flows, config.seed) =
            (address, flows.unwrap_or(config.flows), seed);
        Balancer::for_workers(&config, workers)
    })
}

fn backend(text: &str) -> std::result::Result<(Ipv4Addr, Option<MacAddress>), String> {
    if text.contains('=') {
        neighbors::neighbor(text).map(|(address, mac)| (address, Some(mac)))
    } else {
        neighbors::address(text).map(|address| (address, None))
    }
}
