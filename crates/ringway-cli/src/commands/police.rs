use clap::Args;
use ringway::{Police, PoliceConfig, Result, Spread};

use crate::{
    engine::EngineOptions,
    options::after_help,
    units::{self, Rate},
};

const EXAMPLES: &str = "  ringway police sim:gen sim --rate 8mbit --burst 30000 --duration 3s
  ringway police sim:rx=in.pcap sim:tx=out.pcap --rate 64kbit --burst 3000 --json";

/// Limit the rate at which each IP address receives
#[derive(Args)]
#[command(after_help = after_help(EXAMPLES))]
pub struct Arguments {
    /// The port whose frames are limited
    #[arg(value_name = "IN")]
    input: String,

    /// The port that they leave by; the way back is free
    #[arg(value_name = "OUT")]
    output: String,

    /// What each destination may receive: 64kbit, 8mbit, 2.5gbit
    #[arg(long, value_parser = bits_per_second)]
    rate: u64,

    /// What a destination may receive at once; a longer frame never passes
    #[arg(long, value_name = "BYTES")]
    burst: u64,

    /// How many destinations to limit at once
    #[arg(long, value_name = "N", default_value_t = PoliceConfig::new(1, 1).flows)]
    flows: usize,

    #[command(flatten)]
    engine: EngineOptions,
}

fn bits_per_second(text: &str) -> std::result::Result<u64, &'static str> {
    match units::rate(text) {
        Ok(Rate::Bits(thousandths)) if thousandths % 1000 == 0 => Ok(thousandths / 1000),
        _ => Err("give a whole number of bits per second, like 64kbit, 8mbit or 2.5gbit"),
    }
}

pub fn run(Arguments { input, output, rate, burst, flows, engine }: Arguments) -> Result<()> {
    engine.run(&[input, output], Spread::Destination, |_, seed, workers| {
        let mut config = PoliceConfig::new(rate, burst);
        (config.flows, config.seed) = (flows, seed);
        Police::for_workers(&config, workers)
    })
}
