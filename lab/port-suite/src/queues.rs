//! The check of several queues, each on a thread of its own.

use crate::Options;
use crate::station::{PATIENCE, config, frame, until};
use anyhow::{Context as _, Result, bail, ensure};
use ringway::{Batch, Config, Context, ErrorKind, Pool, Port, RxQueue, Spread, TxQueue};
use ringway_core::{checksum::checksum, rss::queue_of_frame};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

const FLOWS: usize = 96;
/// Frames of each flow.
const ROUNDS: usize = 2;

struct Lane {
    rx: RxQueue,
    tx: TxQueue,
    batch: Batch,
    pool: Pool,
}

pub fn several(options: &Options) -> Result<()> {
    // Where the other end chooses, it also decides how many queues there can be.
    if options.queues < 16 && !options.own_spread {
        let too_many = config(|config| config.queues = options.queues + 1);
        let Err(refusal) = options.context()?.open(&options.near, &too_many) else {
            bail!("{} queues were accepted", too_many.queues)
        };
        let is_clear = refusal.kind() == ErrorKind::Unsupported && refusal.fix().contains("queue");
        ensure!(is_clear, "the refusal is unclear: {refusal}");
    }
    if options.queues == 1 {
        return Ok(());
    }
    for (queues, spread) in [(options.queues, Spread::Flows), (3, Spread::Addresses)] {
        let mut config = config(|config| config.interrupts = !options.no_interrupts);
        (config.queues, config.spread, config.ring_size) =
            (queues.min(options.queues), spread, 256);
        let context = options.context()?;
        let (near, far) =
            (context.open(&options.near, &config)?, context.open(&options.far, &config)?);
        let mut senders = lanes(&context, &near)?;
        // The second time, the queues have been stopped and started again.
        for times in 1..=2 {
            let mut receivers = lanes(&context, &far)?;
            near.wait_for_link(PATIENCE).and_then(|_| far.wait_for_link(PATIENCE))?;
            let arrived = carry(&mut senders, &mut receivers, &config)?;
            judge(&arrived, &config, options.own_spread)?;
            let (counters, frames) = (far.counters(), (times * FLOWS * ROUNDS) as u64);
            let is_counted = counters.rx_packets == frames && counters.drops.total() == 0;
            ensure!(is_counted, "{frames} frames came, and the port counts {counters:?}");
        }
    }
    Ok(())
}

fn lanes(context: &Context, port: &Port) -> Result<Vec<Lane>> {
    let lane = |queue| {
        let mut pool = context.pool(512, port.config())?;
        let (rx, tx) = (port.rx_queue(queue, &mut pool)?, port.tx_queue(queue, &mut pool)?);
        Ok(Lane { rx, tx, batch: Batch::new(&pool, 256)?, pool })
    };
    (0..port.config().queues).map(lane).collect()
}

/// A frame of one of the flows, which ends in its two numbers.
fn frame_of(flow: usize, round: usize) -> Vec<u8> {
    let (host, port) = (flow as u8, (40000 + flow as u16 * 7).to_be_bytes());
    let transport = [port[0], port[1], 0, 80, 0, 32, 0, 0, 0, 0, 0, 0, 0x50, 0x10, 1, 0];
    let transport = [&transport[..], &[0; 14], &[host, round as u8]].concat();
    let ipv4 = |protocol| {
        let mut header =
            [0x45, 0, 0, 52, 0, 1, 0, 0, 64, protocol, 0, 0, 10, 0, 0, host, 10, 1, 0, 1];
        let sum = checksum(&header).to_be_bytes();
        header[10..12].copy_from_slice(&sum);
        [&[8, 0][..], &header].concat()
    };
    let ipv6 = |protocol| {
        let address = |last| [&[0xfd][..], &[0; 14], &[last]].concat();
        [vec![0x86, 0xdd, 0x60, 0, 0, 0, 0, 32, protocol, 64], address(host), address(200)].concat()
    };
    let network = match flow % 7 {
        0 => ipv4(6),
        1 => ipv4(17),
        2 => ipv6(6),
        3 => ipv6(17),
        4 => ipv4(253),
        5 => [vec![0x81, 0, 0, 7], ipv4(17)].concat(),
        _ => frame(flow, 32)[12..].to_vec(),
    };
    [&frame(0, 12), &network, &transport].map(Vec::as_slice).concat()
}

/// Sends each flow on one of the queues, and gives the frames of each receive queue.
fn carry(
    senders: &mut [Lane],
    receivers: &mut [Lane],
    config: &Config,
) -> Result<Vec<Vec<Vec<u8>>>> {
    let count = AtomicUsize::new(0);
    let is_over = || count.load(Relaxed) >= FLOWS * ROUNDS;
    let receive = |Lane { rx, batch, pool, .. }: &mut Lane| -> Result<Vec<Vec<u8>>> {
        let start = Instant::now();
        until("all frames", || {
            count.fetch_add(rx.recv(pool, batch)?, Relaxed);
            // Only an idle queue sleeps here, and only its own interrupt wakes it.
            if config.interrupts && batch.is_empty() {
                rx.wait(pool, PATIENCE)?;
            }
            ensure!(start.elapsed() < PATIENCE, "{rx:?} got no frame, or no interrupt");
            Ok(is_over())
        })
        .with_context(|| format!("{count:?} arrived"))?;
        Ok(batch.iter().map(<[u8]>::to_vec).collect())
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(receivers.iter_mut().map(|it| scope.spawn(|| receive(it))));
        std::thread::sleep(PATIENCE / 1000);
        for (queue, Lane { tx, batch, pool, .. }) in senders.iter_mut().enumerate() {
            for flow in (queue..FLOWS).step_by(config.queues.into()) {
                for round in 0..ROUNDS {
                    batch.push(pool, &frame_of(flow, round))?.context("the pool is empty")?;
                }
            }
            until("room", || Ok(tx.send(pool, batch).map(|_| batch.is_empty())?))?;
            tx.flush(pool, PATIENCE)?;
        }
        threads.into_iter().map(|it| it.join().ok().context("a receiver panicked")?).collect()
    })
}

fn judge(arrived: &[Vec<Vec<u8>>], config: &Config, has_own_spread: bool) -> Result<()> {
    for flow in 0..FLOWS {
        let sent = Vec::from_iter((0..ROUNDS).map(|round| frame_of(flow, round)));
        let has_flow = |frames: &Vec<_>| frames.iter().filter(|it| sent.contains(it)).eq(&sent);
        let Some(queue) = arrived.iter().position(has_flow) else {
            bail!("flow {flow} did not reach any one queue whole and in order")
        };
        let promised = usize::from(queue_of_frame(&sent[0], config));
        ensure!(
            has_own_spread || queue == promised,
            "flow {flow} is on queue {queue}, not {promised}"
        );
    }
    ensure!(arrived.iter().all(|frames| !frames.is_empty()), "a queue got no frame");
    Ok(())
}
