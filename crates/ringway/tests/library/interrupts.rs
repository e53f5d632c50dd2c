//! Sleeping on a receive queue.

use crate::support::*;
use ringway::{Config, Context, Engine, EngineConfig, Forward};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::time::Duration;

fn with_interrupts() -> Config {
    let mut config = Config::default();
    config.interrupts = true;
    config
}

/// Moderation may hold an interrupt back, and a card in this process only acts when it is used.
fn becomes_readable(station: &Station, tries: usize) -> bool {
    let descriptor = station.rx.wakeup_fd().unwrap();
    let nap = Timespec::try_from(Duration::from_millis(1)).unwrap();
    (0..tries).any(|_| {
        station.port.link().unwrap();
        poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&nap)).unwrap() == 1
    })
}

#[test]
fn the_descriptor_wakes_an_event_loop_for_every_lone_frame() {
    let (mut near, mut far) = cabled_pair(&Context::new().unwrap(), &with_interrupts());
    assert!(far.rx.arm(&mut far.pool).unwrap());
    assert!(!becomes_readable(&far, 3));
    for number in 0..50 {
        assert!(far.rx.arm(&mut far.pool).unwrap());
        near.send(&frame(number, 60));
        assert!(becomes_readable(&far, 10_000));
        assert_eq!(far.receive_all(), [frame(number, 60)]);
    }
}

#[test]
fn a_queue_refuses_to_sleep_until_a_burst_is_all_taken() {
    let (mut near, mut far) = cabled_pair(&Context::new().unwrap(), &with_interrupts());
    assert!((0..100).all(|number| near.send(&frame(number, 60))));
    let mut received = 0;
    while !far.rx.arm(&mut far.pool).unwrap() {
        received += far.rx.recv(&mut far.pool, &mut far.batch).unwrap();
        far.batch.clear(&mut far.pool).unwrap();
    }
    assert_eq!(received, 100);
}

#[test]
fn a_ring_that_ran_empty_refuses_to_sleep_once_buffers_are_free() {
    let (context, config) = (Context::new().unwrap(), with_interrupts());
    let (mut near, Station { rx, tx, port, .. }) = cabled_pair(&context, &config);
    drop((rx, tx));
    let mut pool = context.pool(8, &config).unwrap();
    let mut rx = port.rx_queue(0, &mut pool).unwrap();
    let mut held = ringway::Batch::new(&pool, 32).unwrap();
    assert!((0..16).all(|number| near.send(&frame(number, 60))));
    assert_eq!(rx.recv(&mut pool, &mut held).unwrap(), 8);
    assert!(rx.arm(&mut pool).unwrap());

    held.clear(&mut pool).unwrap();
    while !rx.arm(&mut pool).unwrap() {
        rx.recv(&mut pool, &mut held).unwrap();
    }
    assert!(held.iter().map(number_of).eq(8..16));
}

#[test]
fn without_interrupts_there_is_no_descriptor_and_no_sleep() {
    let (_near, mut far) = cabled_pair(&Context::new().unwrap(), &Config::default());
    assert!(far.rx.wakeup_fd().is_none() && !far.rx.arm(&mut far.pool).unwrap());
}

#[test]
fn a_sleeping_engine_forwards_each_burst_without_a_later_frame() {
    for kind in KINDS {
        let (context, config) = (Context::new().unwrap(), with_interrupts());
        let names = ["sim:cable=in", "sim:cable=out"];
        let ports = names.iter().map(|name| context.open(name, &config).unwrap()).collect();
        let [mut source, mut sink] = names.map(|name| Station::new(&context, name, &config));
        let mut settings = EngineConfig::default();
        (settings.kind, settings.limit) = (kind, Some(1 + 100 + 1));
        let mut engine = Engine::new(&context, ports, &settings).unwrap();
        let forwarder = std::thread::spawn(move || engine.run(&mut Forward::new(), LONG));

        for burst in [1, 100, 1] {
            std::thread::sleep(Duration::from_millis(5));
            assert!((0..burst).all(|number| source.send(&frame(number, 60))));
            let (mut arrived, start) = (0, std::time::Instant::now());
            while arrived < burst && start.elapsed() < LONG {
                sink.rx.wait(&mut sink.pool, Duration::from_millis(10)).unwrap();
                arrived += sink.receive_all().len();
            }
            assert_eq!(arrived, burst);
        }
        forwarder.join().unwrap().unwrap();
    }
}

#[test]
fn a_replay_refuses_to_sleep_until_its_file_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.pcap");
    write_capture(&path, &[(1, frame(0, 60)), (2, frame(1, 60)), (3, frame(2, 60))]);
    let name = format!("sim:rx={}", path.display());
    let Station { rx, pool, batch, .. } =
        &mut Station::new(&Context::new().unwrap(), &name, &with_interrupts());
    while !rx.arm(pool).unwrap() {
        rx.recv(pool, batch).unwrap();
    }
    assert!(rx.is_finished() && batch.len() == 3);
}
