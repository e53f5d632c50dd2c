//! Several queues: the model, which shares no code with `rss`, must choose as that says.

use crate::rig::*;
use fastrand::Rng;
use ringway_core::{Cause, Receive, Spread, rss::queue_of_frame};
use ringway_sim::Part;

/// TCP, UDP or ICMP of either family between random ends. Some are tagged, damaged or fragments.
fn random_frame(random: &mut Rng) -> Vec<u8> {
    let protocol = [6, 17, 1][random.usize(..3)];
    let mut frame = [OWN_ADDRESS, [2; 6]].concat();
    frame.extend(if random.u8(..4) == 0 { &[0x81, 0, 0, 9][..] } else { &[] });
    let (header, addresses, options): (&[u8], _, &[u8]) = match random.u8(..5) {
        0 => (&[0x86, 0xdd, 0x60, 0, 0, 0, 0, 20, protocol, 64], 32, &[]),
        1 => (&[0x86, 0xdd, 0x60, 0, 0, 0, 0, 28, 0, 64], 32, &[protocol, 0, 1, 4, 0, 0, 0, 0]),
        2 => (&[8, 0, 0x46, 0, 0, 44, 0, 0, 0, 0, 64, protocol, 0, 0], 8, &[1; 4]),
        _ => (&[8, 0, 0x45, 0, 0, 40, 0, 0, 0, 0, 64, protocol, 0, 0], 8, &[]),
    };
    frame.extend(header);
    frame.extend((0..addresses).map(|_| random.u8(..)));
    frame.extend(options);
    frame.extend((0..26).map(|_| random.u8(..)));
    if random.bool() {
        frame[random.usize(12..28)] ^= 1 << random.u8(..8);
    }
    frame
}

fn take_all(ring: &mut dyn Receive, port: &mut Port) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    while ring.receive(&mut port.pool, &mut port.batch).unwrap() > 0 {
        frames.extend(port.batch.iter().map(<[u8]>::to_vec));
        port.batch.clear(&mut port.pool).unwrap();
    }
    frames
}

#[test]
fn every_frame_reaches_the_queue_that_was_promised_on_every_part() {
    let mut random = Rng::with_seed(9);
    let settings =
        [(16, Spread::Flows), (3, Spread::Flows), (5, Spread::Addresses), (4, Spread::Destination)];
    for (part, (queues, spread)) in Part::ALL.into_iter().flat_map(|it| settings.map(|s| (it, s))) {
        let (rig, config) =
            (Rig::of(part, &[]), config(|c| (c.queues, c.spread) = (queues, spread)));
        let mut device = rig.open(&config).unwrap();
        let mut pool = rig.pool_of(17 * config.ring_size, &config);
        let start = |queue| device.start_rx(queue, &mut pool).unwrap();
        let mut rings = Vec::from_iter((0..queues).map(start));
        assert!(device.wait_for_link(LINK_TIME).unwrap().is_up() && device.follows_spread());
        let frames = Vec::from_iter((0..500).map(|_| random_frame(&mut random)));
        rig.flood(frames.clone());
        let mut batch = ringway_core::Batch::new(&pool, 32).unwrap();
        for (queue, ring) in (0..).zip(&mut rings) {
            let mut promised = frames.iter().filter(|it| queue_of_frame(it, &config) == queue);
            assert!(promised.clone().count() > 5);
            while ring.receive(&mut pool, &mut batch).unwrap() > 0 {
                batch.iter().for_each(|frame| assert_eq!(frame, promised.next().unwrap()));
                batch.clear(&mut pool).unwrap();
            }
            assert_eq!(promised.next(), None, "{part:?}, queue {queue} of {queues}");
        }
        device.close().unwrap();
        rig.check_rules(&[]);
    }
}

#[test]
fn a_full_queue_and_one_that_never_started_hold_up_no_other_and_their_drops_are_counted() {
    let (rig, config) = (Rig::plain(), config(|c| (c.queues, c.ring_size) = (3, 64)));
    let mut port = rig.start(&config).unwrap();
    let mut second = port.device.start_rx(1, &mut port.pool).unwrap();
    let mut random = Rng::with_seed(3);
    let mut frames_for = |queue, count| {
        let frames = std::iter::repeat_with(|| random_frame(&mut random));
        Vec::from_iter(frames.filter(|it| queue_of_frame(it, &config) == queue).take(count))
    };
    let last = frames_for(1, 10);
    rig.flood([frames_for(0, 100), frames_for(2, 5), last.clone()].concat());
    assert_eq!(take_all(&mut *second, &mut port), last);
    let drops = Vec::from_iter(port.device.drops().unwrap().iter());
    assert_eq!(drops, [(Cause::Missed, 100 - 63 + 5)]);
    rig.check_rules(&[]);
}

#[test]
fn damaged_and_cut_frames_reach_the_promised_queue_too() {
    let (judge, mut random) = (crate::rss_agreement::Judge::new(), Rng::with_seed(5));
    for _ in 0..20_000 {
        let mut frame = random_frame(&mut random);
        frame[random.usize(12..60)] = random.u8(..);
        frame.truncate(random.usize(..150));
        judge.check(&frame);
    }
}
