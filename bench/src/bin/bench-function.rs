//! The bench program of the network functions. It uses the public API alone.

use anyhow::{Context as _, Result};
use clap::Parser;
use ringway::{Context, EngineConfig, EngineKind};
use ringway_bench::functions::{Entry, Kind};
use ringway_bench::{Arguments, CountingAllocator};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[derive(Parser)]
struct Options {
    name: String,
    engine: Kind,
    flows: usize,
    #[command(flatten)]
    arguments: Arguments,
}

fn main() -> Result<()> {
    let Options { name, engine, flows, arguments } = Options::parse();
    let entry = Entry::named(&name).with_context(|| format!("no function is named {name:?}"))?;
    let context = Context::new()?;
    let mut config = EngineConfig::default();
    config.batch = arguments.batch;
    config.kind = match engine {
        Kind::Pool => EngineKind::Pool,
        Kind::Ring => EngineKind::Ring,
    };
    let ports = arguments.open(&context, (entry.script)().spread())?;
    (entry.serve)(&context, ports, &config, flows)
}
