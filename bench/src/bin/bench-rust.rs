//! Rust's bench programs. They use the public API alone.

use anyhow::Result;
use clap::Parser;
use ringway::{Batch, Context, EngineConfig, EngineKind, Forward, Port};
use ringway_bench::{Arguments, CountingAllocator, TOUCHED_BYTE, serve, serve_functions};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[derive(Parser)]
struct Options {
    style: Style,
    #[command(flatten)]
    arguments: Arguments,
}

#[derive(Clone, clap::ValueEnum)]
enum Style {
    Pool,
    Ring,
    Queues,
}

fn main() -> Result<()> {
    let Options { style, arguments } = Options::parse();
    let context = Context::new()?;
    let ports = arguments.open(&context, ringway::Spread::Addresses)?;
    match style {
        Style::Pool => with_engine(&context, ports, EngineKind::Pool, arguments.batch),
        Style::Ring => with_engine(&context, ports, EngineKind::Ring, arguments.batch),
        Style::Queues => with_queues(&context, &ports, arguments.batch),
    }
}

fn with_engine(context: &Context, ports: Vec<Port>, kind: EngineKind, batch: usize) -> Result<()> {
    let mut config = EngineConfig::default();
    (config.kind, config.batch) = (kind, batch);
    let forwarders = vec![Forward::touching(); ports[0].config().queues.into()];
    serve_functions(context, ports, &config, forwarders)
}

fn with_queues(context: &Context, ports: &[Port], batch: usize) -> Result<()> {
    let mut pool = context.pool(4096, ports[0].config())?;
    let mut batch = Batch::new(&pool, batch)?;
    let mut directions = [
        (ports[0].rx_queue(0, &mut pool)?, ports[1].tx_queue(0, &mut pool)?),
        (ports[1].rx_queue(0, &mut pool)?, ports[0].tx_queue(0, &mut pool)?),
    ];
    serve(|| {
        let mut received = 0;
        for (rx, tx) in &mut directions {
            received += rx.recv(&mut pool, &mut batch)?;
            for mut frame in batch.frames() {
                if let Some(byte) = frame.get_mut(TOUCHED_BYTE) {
                    *byte = byte.wrapping_add(1);
                }
            }
            tx.send(&mut pool, &mut batch)?;
            if !batch.is_empty() {
                batch.clear(&mut pool)?;
            }
        }
        Ok(received)
    })
}
