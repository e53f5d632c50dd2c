use std::{fs::File, io::Read, net::Ipv4Addr, path::Path, path::PathBuf};

use clap::Args;
use ringway::{ErrorKind, Result, Router, RouterConfig, Routes, Spread, Subnet};
use ringway_core::error;

use crate::{
    engine::EngineOptions,
    neighbors::{self, Neighbors},
    options::{after_help, wrong_usage},
};

const EXAMPLES: &str =
    "  ringway route 03:00.0 03:00.1 --address 0=10.0.0.1/24 --address 1=192.0.2.1/24 \\
      --route default=192.0.2.254
  ip -4 route > routes.txt
  ringway route sim:rx=in.pcap,mac=02:00:00:00:00:01 sim:tx=out.pcap --routes routes.txt \\
      --address 0=10.0.0.1/24 --address 1=192.0.2.1/24 --neighbor 192.0.2.254=02:00:00:00:00:fe";

const MAX_FILE_MIB: u64 = 512;

/// Route IPv4 between the ports' networks
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The ports: A B [C ...]
    #[arg(value_name = "PORT", required = true, num_args = 2..)]
    ports: Vec<String>,

    /// The address of the port at this position, from 0; one for each port
    #[arg(long, value_name = "PORT=IP/LEN", required = true, value_parser = address)]
    address: Vec<(usize, Subnet)>,

    /// Send a prefix, or `default`, to a gateway; may be repeated
    #[arg(long, value_name = "PREFIX=IP", value_parser = route)]
    route: Vec<(Subnet, Ipv4Addr)>,

    /// Read more routes, in lines as `ip route` prints them
    #[arg(long, value_name = "FILE")]
    routes: Option<PathBuf>,

    #[command(flatten)]
    neighbors: Neighbors,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(
    Arguments { ports, address, route, routes, neighbors, engine }: Arguments,
) -> Result<()> {
    let addresses = one_for_each(ports.len(), &address)?;
    let mut table = Routes::new();
    route.into_iter().try_for_each(|(prefix, gateway)| table.add(prefix, gateway))?;
    if let Some(path) = routes {
        table.add_lines(read(&path)?)?;
    }
    engine.for_a_hop().run(&ports, Spread::Flows, |ports, seed, workers| {
        let interfaces = ports.iter().zip(addresses);
        let mut config =
            RouterConfig::new(interfaces.map(|(port, it)| neighbors::interface(port, it)));
        (config.routes, config.neighbors, config.seed) = (table, neighbors.fixed, seed);
        Router::for_workers(&config, workers)
    })
}

fn one_for_each(ports: usize, addresses: &[(usize, Subnet)]) -> Result<Vec<Subnet>> {
    if let Some((port, address)) = addresses.iter().find(|(port, _)| *port >= ports) {
        let cause = format!("there is no port {port} to give {address} to");
        return Err(wrong_usage(cause, format!("give a position from 0 to {}", ports - 1)));
    }
    let address_of = |port| {
        let mut given = addresses.iter().filter(|(position, _)| *position == port);
        let cause = match (given.next(), given.next()) {
            (Some(&(_, address)), None) => return Ok(address),
            (None, _) => format!("port {port} has no address"),
            _ => format!("port {port} has more than one address"),
        };
        Err(wrong_usage(cause, format!("give exactly one --address {port}=IP/LEN")))
    };
    (0..ports).map(address_of).collect()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut text, limit) = (Vec::new(), MAX_FILE_MIB << 20);
    match File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut text)) {
        Ok(len) if len as u64 <= limit => Ok(text),
        Ok(_) => Err(wrong_usage(
            format!("the routes in {path:?} are longer than {MAX_FILE_MIB} MiB"),
            "check that it is the right file",
        )),
        Err(why) => {
            let cause = format!("cannot read the routes in {path:?}: {why}");
            Err(error(ErrorKind::Io, cause, "check the path and its permissions"))
        }
    }
}

fn address(text: &str) -> Result<(usize, Subnet)> {
    match text.split_once('=').map(|(port, address)| (port.parse(), address)) {
        Some((Ok(port), address)) => Ok((port, address.parse()?)),
        _ => Err(wrong_usage(
            "it does not start with a port's position",
            "write it like 0=192.0.2.1/24",
        )),
    }
}

fn route(text: &str) -> Result<(Subnet, Ipv4Addr)> {
    let fix = "write it like 10.1.0.0/16=192.0.2.254";
    let (prefix, gateway) =
        text.split_once('=').ok_or_else(|| wrong_usage("it has no gateway", fix))?;
    let prefix = match prefix {
        "default" => Subnet::new(Ipv4Addr::UNSPECIFIED, 0),
        _ => prefix.parse::<Ipv4Addr>().map(Subnet::from).or_else(|_| prefix.parse()),
    };
    let not_an_address = |_| wrong_usage(format!("{gateway:?} is not an IPv4 address"), fix);
    Ok((prefix?, gateway.parse().map_err(not_an_address)?))
}
