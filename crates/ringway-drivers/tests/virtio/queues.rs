//! Several pairs of queues on a PCI device.

use crate::device::{LEGACY, PACKED, PAIRS, SPLIT};
use crate::rig::{Bench, assert_fails, config, frame};
use ringway_core::{Batch, ErrorKind::*, Sender, Spread, new_pool, rss};
use ringway_sim::virtio::feature::{CTRL_RX, CTRL_VQ, MQ, RSS};

/// The data of the commands that the device got of the class for several queues, after their number.
fn queue_commands(bench: &Bench) -> Vec<Vec<u8>> {
    let commands = bench.card.state().commands.clone();
    commands.iter().filter_map(|it| Some(it.strip_prefix(&[4])?.to_vec())).collect()
}

#[test]
fn each_pair_carries_its_own_frames_with_its_own_vector() {
    for kind in [SPLIT, PACKED, LEGACY, SPLIT & !CTRL_RX] {
        let bench = Bench::new(kind | MQ);
        let config = config(|it| (it.queues, it.interrupts) = (3, kind != LEGACY));
        let mut device = bench.open(&config).unwrap();
        assert_eq!((queue_commands(&bench), device.follows_spread()), (vec![vec![0, 3, 0]], false));
        let mut pool = new_pool(&*bench.space, 300, &config).unwrap();
        let mut batch = Batch::new(&pool, 8).unwrap();
        let mut rings = Vec::new();
        for (pair, number) in (0..3).zip((0..).step_by(2)) {
            let mut rx = device.start_rx(pair, &mut pool).unwrap();
            let mut tx = Sender::new(device.start_tx(pair, &mut pool).unwrap(), &pool);
            let sent = frame(number, 60);
            let arrive = |(ring, memory): (&mut ringway_sim::virtio::Virtqueue, _)| {
                ring.receive(memory, &sent)
            };
            assert_eq!(bench.card.state().running(number).map(arrive), Some(Ok(true)));
            rx.receive(&mut pool, &mut batch).and_then(|_| tx.send(&mut pool, &mut batch)).unwrap();
            let mut state = bench.card.state();
            assert_eq!(state.queues[number].vector, config.interrupts.then_some(pair.into()));
            let (ring, memory) = state.running(number + 1).unwrap();
            assert_eq!(ring.take_frame(memory).unwrap().unwrap().1, sent);
            rings.push((rx, tx));
        }
        assert_fails(device.start_rx(3, &mut pool), InvalidArgument, "from 0 to 2");
        device.close().unwrap();
    }
}

#[test]
fn a_device_with_rss_gets_the_key_and_the_table_if_it_can_hash_what_is_asked() {
    for (spread, types) in [(Spread::Flows, 0x3F), (Spread::Addresses, 0x09)] {
        let (bench, config) =
            (Bench::new(SPLIT | MQ | RSS), config(|it| (it.queues, it.spread) = (2, spread)));
        bench.card.state().hash_types = types;
        assert!(bench.open(&config).unwrap().follows_spread());
        let table = [0, 0, 1, 0].repeat(64);
        let expected =
            [&[1, types, 0, 0, 0, 127, 0, 0, 0][..], &table, &[2, 0, 40], &rss::KEY].concat();
        assert_eq!(queue_commands(&bench), [expected]);

        bench.card.state().hash_types = types - 1;
        assert!(!bench.open(&config).unwrap().follows_spread());
        assert_eq!(queue_commands(&bench)[1..], [[0, 2, 0]]);
    }
}

#[test]
fn one_queue_needs_no_feature_and_too_many_are_refused() {
    let bench = Bench::new(SPLIT | MQ | RSS);
    let device = bench.open(&config(|_| ())).unwrap();
    assert_eq!((bench.card.state().accepted & (MQ | RSS), device.follows_spread()), (0, true));
    drop(device);
    let too_many = config(|it| it.queues = PAIRS as u16 + 1);
    assert_fails(bench.open(&too_many), Unsupported, "has 4 queues each way, not 5");
    bench.card.state().answer = Some(1);
    assert_fails(bench.open(&config(|it| it.queues = 2)), Unsupported, "use several queues");
    for kind in [SPLIT, SPLIT & !CTRL_VQ | MQ] {
        assert_fails(Bench::new(kind).open(&too_many), Unsupported, "mq=on");
    }
}
