//! A bench program that cheats as $CHEAT says, for the tests of the harness's checks.

use clap::Parser;
use ringway::{Batch, Context};
use ringway_bench::{Arguments, CountingAllocator, TOUCHED_BYTE, serve};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// It cheats once: on the last batch of the second round, unless $CHEAT_AT_FRAME names another.
const CHEAT_AT_FRAME: usize = 4 * 224;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    arguments: Arguments,
}

fn main() -> anyhow::Result<()> {
    let Options { arguments } = Options::parse();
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
    serve(|| {
        let before = total;
        for (rx, batch, tx) in &mut directions {
            let earlier = total;
            total += rx.recv(&mut pool, batch)?;
            for mut frame in batch.frames() {
                frame[TOUCHED_BYTE] = frame[TOUCHED_BYTE].wrapping_add(1);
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
                "allocate" => drop(std::hint::black_box(Box::new(0))),
                "stall" => std::thread::sleep(std::time::Duration::from_millis(250)),
                "exit" => std::process::exit(3),
                _ => {}
            }
            tx.send(&mut pool, batch)?;
        }
        Ok(total - before)
    })
}
