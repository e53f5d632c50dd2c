pub mod pacer;
mod sender;
mod source;
pub mod traffic;

use std::path::PathBuf;

use clap::{Args, value_parser};
use ringway::Result;
use ringway_capture::Reader;

use crate::{
    options::{ETHERNET_HEADER, MAX_MTU, Shared, after_help},
    run,
    units::{self, Rate},
};
use sender::Sender;
use source::Source;
use traffic::{MAX_FLOWS, Path, Traffic};

const EXAMPLES: &str = "  ringway generate sim --rate 1mpps --duration 3s
  ringway generate sim:tx=out.pcap --size 1514 --flows 100 --count 1000
  ringway generate sim --read in.pcap --rate 100mbit";

/// Send numbered IPv4/UDP frames, or the frames of a capture file
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The port to send on
    port: String,

    /// Each frame's length, without its CRC
    #[arg(long, value_name = "BYTES", default_value_t = 60,
          value_parser = value_parser!(u16).range(60..=(MAX_MTU + ETHERNET_HEADER) as i64))]
    size: u16,

    /// Take turns among this many UDP flows
    #[arg(long, value_name = "N", default_value_t = 1,
          value_parser = value_parser!(u32).range(1..=i64::from(MAX_FLOWS)))]
    flows: u32,

    /// Frames or bits of frames per second: 500kpps, 1mpps, 2.5gbit [default: unlimited]
    #[arg(long, value_parser = units::rate)]
    rate: Option<Rate>,

    /// Send this capture once instead; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["size", "flows"])]
    read: Option<PathBuf>,

    #[command(flatten)]
    shared: Shared,
}

pub fn run(Arguments { port, size, flows, rate, read, shared }: Arguments) -> Result<()> {
    let (size, mtu) = (usize::from(size), shared.mtu);
    let (context, ports) = run::open(&shared, &[port])?;
    let source = match read {
        Some(path) => Source::file(Reader::open(&path)?, mtu),
        None => {
            shared.check_size(size)?;
            let path = Path::from_mac(ports[0].mac().octets());
            Source::Traffic(Traffic::new(&path, size, flows, &[]))
        }
    };
    run::drive(&shared, ports, |mut ports| {
        Sender::new(&context, ports.remove(0), source, rate, &shared)
    })
}
