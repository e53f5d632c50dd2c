//! `sim` ports with several queues.

use crate::support::*;
use ringway::{Batch, Config, Context, ErrorKind, Pool, Port, RxQueue, Spread, TxQueue};
use ringway_core::{checksum, rss::queue_of_frame};
use ringway_sim::{Generator, Source};
use std::{thread, time::Duration, time::Instant};

fn spread_over(queues: u16) -> Config {
    let mut config = small_rings();
    config.queues = queues;
    config
}

/// One queue each way, with a pool of their own.
struct Worker {
    rx: RxQueue,
    tx: TxQueue,
    batch: Batch,
    pool: Pool,
}

fn workers(context: &Context, port: &Port) -> Vec<Worker> {
    port.wait_for_link(LONG).unwrap();
    let worker = |queue| {
        let mut pool = context.pool(256, port.config()).unwrap();
        let (rx, tx) = (port.rx_queue(queue, &mut pool), port.tx_queue(queue, &mut pool));
        Worker { rx: rx.unwrap(), tx: tx.unwrap(), batch: Batch::new(&pool, 32).unwrap(), pool }
    };
    (0..port.config().queues).map(worker).collect()
}

impl Worker {
    /// Sends back all that it receives, until its part of the file ends.
    fn echo(&mut self) -> ringway::Result<()> {
        let start = Instant::now();
        while !self.rx.is_finished() {
            assert!(start.elapsed() < LONG);
            if self.rx.recv(&mut self.pool, &mut self.batch)? == 0 {
                self.rx.wait(&mut self.pool, Duration::from_millis(1))?;
            }
            while !self.batch.is_empty() {
                self.tx.send(&mut self.pool, &mut self.batch)?;
            }
        }
        Ok(())
    }
}

/// Frames of 200 flows. For a long stretch only one is busy, and some timestamps go back.
fn records() -> Records {
    let record = |number: u64| {
        let flow = if (1000..2500).contains(&number) { 7 } else { number * 7 % 200 };
        let mut frame = Generator::of_flow(flow as u8).peek().unwrap().to_vec();
        frame.resize(1400, number as u8);
        (1000 * (number / 3 + number % 5), frame)
    };
    (0..3500).map(record).chain([(0, frame(1, 60))]).collect()
}

#[test]
fn a_replay_on_a_thread_for_each_queue_loses_nothing_and_keeps_each_queues_order_and_times() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.pcap", "out.pcap"].map(|name| folder.path().join(name));
    write_capture(&input, &records());
    let (context, config) = (Context::new().unwrap(), spread_over(5));
    let name = format!("sim:rx={},tx={}", input.display(), output.display());
    let port = context.open(&name, &config).unwrap();
    thread::scope(|scope| {
        for mut worker in workers(&context, &port) {
            scope.spawn(move || worker.echo().unwrap());
        }
    });
    port.close().unwrap();
    let by_queue = |mut records: Records| {
        records.sort_by_key(|(_, frame)| queue_of_frame(frame, &config));
        records
    };
    assert!(by_queue(read_capture(&output)) == by_queue(records()));
    let counters = port.counters();
    assert_eq!((counters.rx_packets, counters.tx_packets, counters.drops.total()), (3501, 3501, 0));
}

#[test]
fn every_queue_gets_its_frames_from_before_a_cut_and_then_the_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut.pcap");
    write_capture(&path, &records()[..101]);
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 9]).unwrap();
    let context = Context::new().unwrap();
    let port = context.open(&format!("sim:rx={}", path.display()), &spread_over(3)).unwrap();
    for mut worker in workers(&context, &port) {
        assert_eq!(worker.echo().unwrap_err().kind(), ErrorKind::BadCapture);
    }
    assert_eq!(port.counters().rx_packets, 100);
}

#[test]
fn a_generator_gives_each_queue_just_what_it_asks_for() {
    let spreads = [Spread::Flows, Spread::Addresses, Spread::Destination];
    for (queues, spread) in (1..=16).flat_map(|queues| spreads.map(|it| (queues, it))) {
        let (context, mut config) = (Context::new().unwrap(), spread_over(queues));
        config.spread = spread;
        let port = context.open("sim:gen", &config).unwrap();
        for (queue, Worker { rx, batch, pool, .. }) in (0..).zip(&mut workers(&context, &port)) {
            assert_eq!(rx.recv(pool, batch).unwrap(), 32, "queue {queue} of {queues}");
            for (number, frame) in (0..).zip(batch.iter()) {
                assert_eq!(queue_of_frame(frame, &config), queue);
                assert_eq!(Generator::sequence_of(frame), Some(number));
                assert_eq!(checksum::checksum(&frame[14..34]), 0);
                assert!(queues > 1 || frame == Generator::frame(number));
            }
        }
        assert_eq!(port.counters().drops.total(), 0);
    }
}

#[test]
fn too_many_or_no_queues_are_refused() {
    for queues in [0, 17] {
        let refusal = Context::new().unwrap().open("sim", &spread_over(queues)).unwrap_err();
        assert_eq!(refusal.fix(), "choose from 1 to 16");
    }
}
