//! Receives a frame and sends it back, with the mistake that `bench/safety` names. To try one that
//! stands in comments, it removes their marks.

use ringway::{Batch, Config, Context};
use std::time::Duration;

fn main() -> ringway::Result<()> {
    let argument = |position| std::env::args().nth(position).expect("usage: PORT MISTAKE");
    let (context, config, mistake) = (Context::new()?, Config::default(), argument(2));
    let port = context.open(&argument(1), &config)?;
    let mut pool = context.pool(2048, &config)?;
    port.wait_for_link(Duration::from_secs(15))?;
    let (mut rx, mut tx) = (port.rx_queue(0, &mut pool)?, port.tx_queue(0, &mut pool)?);
    let mut batch = Batch::new(&pool, 1)?;
    while batch.is_empty() {
        rx.recv(&mut pool, &mut batch)?;
    }
    let mut frame = batch.frames().next().expect("the batch is not empty");

    let offset = if mistake == "out-of-bounds" { frame.len() } else { frame.len() - 1 };
    frame[offset] = 0xEE;
    println!("byte {}", frame[offset]);
    if mistake == "overflow" {
        println!("sum {} {}", usize::MAX, usize::MAX + frame.len());
    }
    tx.send(&mut pool, &mut batch)?;
    // use-after-send: frame[0] = 0xEE;
    // use-after-send: println!("stale {}", frame[0]);
    drop((rx, tx));
    port.close()
}
