use clap::Args;
use ringway::{Forward, Result, Spread};

use crate::{
    engine::EngineOptions,
    options::{after_help, wrong_usage},
};

const EXAMPLES: &str = "  ringway forward sim:gen sim:gen --duration 3s
  ringway forward sim:gen sim:gen --cores 0-1 --count 1000000
  ringway forward sim:rx=in.pcap sim:tx=out.pcap --json
  ringway forward sim:rx=in.pcap sim:tx=- --mtu 9000 | tcpdump -nr -";

/// Send what arrives on each port out of the other port of its pair
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The ports, in pairs: A B [C D ...]
    #[arg(value_name = "PORT", required = true)]
    ports: Vec<String>,

    /// Add one to byte 48 of each frame
    #[arg(long)]
    touch: bool,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(Arguments { ports, touch, engine }: Arguments) -> Result<()> {
    if let (_, [single]) = ports.as_chunks::<2>() {
        let cause = format!("ports are forwarded in pairs, and {single:?} has no partner");
        return Err(wrong_usage(cause, "add one; `sim` discards what it is sent"));
    }
    let forward = if touch { Forward::touching() } else { Forward::new() };
    engine.run(&ports, Spread::Flows, |_, _, workers| Ok(vec![forward; workers]))
}
