//! A program that cheats as $CHEAT says, for the tests of the harness's checks.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::Parser;
use ringway::{Batch, Context, Port};
use ringway_bench::{Arguments, CountingAllocator, TOUCHED_BYTE, serve};
use serde_json::{Map, Value, json};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// It cheats once: on the last batch of the second round, unless $CHEAT_AT_FRAME names another.
const CHEAT_AT_FRAME: usize = 4 * 224;
const LEAKED_BYTES_PER_FRAME: usize = 16;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    arguments: Arguments,
    /// Be a forwarder for the soak, not a bench program
    #[arg(long, requires = "touch")]
    json: bool,
    #[arg(long)]
    touch: bool,
}

fn main() -> anyhow::Result<()> {
    let Options { arguments, json, .. } = Options::parse();
    let cheat = std::env::var("CHEAT")?;
    let moment = std::env::var("CHEAT_AT_FRAME").map_or(Ok(CHEAT_AT_FRAME), |text| text.parse())?;
    let context = Context::new()?;
    let ports = arguments.open(&context, ringway::Spread::Addresses)?;
    let mut pool = context.pool(4096, ports[0].config())?;
    let mut directions = Vec::new();
    for (from, to) in [(&ports[0], &ports[1]), (&ports[1], &ports[0])] {
        let batch = Batch::new(&pool, arguments.batch)?;
        directions.push((from.rx_queue(0, &mut pool)?, batch, to.tx_queue(0, &mut pool)?));
    }

    let mut total = 0;
    let mut poll = || {
        let before = total;
        for (rx, batch, tx) in &mut directions {
            let earlier = total;
            // Otherwise its frames wait for room, and have been touched.
            if batch.is_empty() {
                total += rx.recv(&mut pool, batch)?;
                for mut frame in batch.frames() {
                    frame[TOUCHED_BYTE] = frame[TOUCHED_BYTE].wrapping_add(1);
                }
            }
            if cheat == "leak" {
                black_box(vec![1_u8; LEAKED_BYTES_PER_FRAME * (total - earlier)].leak());
            }
            match if earlier < moment && moment <= total { cheat.as_str() } else { "" } {
                "drop" => {
                    let mut is_first = true;
                    batch.retain(&mut pool, |_| !std::mem::take(&mut is_first))?;
                }
                "reorder" => {
                    let mut frames = batch.frames();
                    if let (Some(mut first), Some(mut second)) = (frames.next(), frames.next()) {
                        first.swap_with_slice(&mut second);
                    }
                }
                "untouched" => batch.frames().take(1).for_each(|mut frame| {
                    frame[TOUCHED_BYTE] = frame[TOUCHED_BYTE].wrapping_sub(1);
                }),
                "hold" => continue,
                "read" => drop(ports[0].link()?),
                "allocate" => drop(black_box(Box::new(0))),
                "stall" => std::thread::sleep(std::time::Duration::from_millis(250)),
                "exit" => std::process::exit(3),
                _ => {}
            }
            tx.send(&mut pool, batch)?;
        }
        Ok(total - before)
    };
    if !json {
        return serve(poll);
    }
    let is_interrupted = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGINT, is_interrupted.clone())?;
    while !is_interrupted.load(Relaxed) {
        poll()?;
    }
    let ports = Vec::from_iter(ports.iter().map(|port| counters(port, cheat == "miscount")));
    println!("{}", json!({ "ports": ports }));
    Ok(())
}

/// If it `miscounts`, the sum is right, but the card's faults go under another cause.
fn counters(port: &Port, miscounts: bool) -> Value {
    let counters = port.counters();
    let drops = counters.drops.iter().map(|(cause, count)| match cause.name() {
        "device_fault" if miscounts => ("damaged".into(), count.into()),
        name => (name.into(), count.into()),
    });
    json!({
        "rx_packets": counters.rx_packets,
        "rx_bytes": counters.rx_bytes,
        "tx_packets": counters.tx_packets,
        "tx_bytes": counters.tx_bytes,
        "forwarded": counters.rx_packets,
        "drops": Map::from_iter(drops),
    })
}
