//! The drops that the card counts.

use crate::rig::*;
use ringway_core::{Batch, Cause, Config, Counters, Pool};
use ringway_sim::{Fault, Part};
use std::iter::from_fn;

#[test]
fn drops_on_queue_1_alone_are_in_the_total() {
    let rig = Rig::plain();
    let mut port = rig.start(&config(|c| (c.ring_size, c.queues) = (64, 2))).unwrap();
    let _second = port.device.start_rx(1, &mut port.pool).unwrap();
    rig.steer_to(1);
    rig.flood(traffic(100));
    assert_eq!(port.take_batch(), 0);
    assert_eq!(Vec::from_iter(port.device.drops().unwrap().iter()), [(Cause::Missed, 100 - 63)]);
    rig.check_rules(&[]);
}

#[test]
fn both_directions_agree_and_each_opening_starts_at_zero() {
    let rig = Rig::of(Part::I82599Sfp, &[Fault::LeftRunning]);
    let bytes: u64 = traffic(300).iter().map(|frame| frame.len() as u64).sum();
    for opening in 1..=2 {
        let mut port = rig.start(&Config::default()).unwrap();
        assert_eq!(port.device.drops().unwrap().total(), 0);
        port.echo(&traffic(300)).unwrap();
        let mut counted = Counters::default();
        port.rx.tally().add_as_received(&mut counted);
        let sent = port.tx.with_ring(&mut port.pool, |ring, _| Ok(ring.tally().clone()));
        sent.unwrap().add_as_sent(&mut counted);
        assert_eq!((counted.rx_packets, counted.rx_bytes), (300, bytes));
        assert_eq!((counted.tx_packets, counted.tx_bytes), (300, bytes));

        rig.flood(traffic(1000));
        port.device.close().unwrap();
        let dropped = rig.model.with_card(|card| card.totals().rx_no_descriptor);
        let missed = port.device.drops().unwrap().get(Cause::Missed);
        assert!(missed > 0 && dropped == opening * missed, "closing keeps the last drops");
    }
}

#[test]
fn counts_go_beyond_32_bits_and_a_full_register_is_not_a_removed_card() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    let full = u64::from(u32::MAX);
    for round in 1..=3 {
        for register in [0x03FA0, 0x01430, 0x040AC] {
            assert!(rig.model.with_card(|card| card.add_to_counter(register, full)));
        }
        let drops = port.device.drops().unwrap();
        assert_eq!(drops.get(Cause::Missed), 2 * round * full);
        assert_eq!(drops.get(Cause::TooLong), round * full);
    }
}

#[test]
fn crc_errors_count_as_damaged() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    rig.notes().stuck_bits = Some((0x04000, 0, 7)); // The model's wire damages nothing.
    assert_eq!(Vec::from_iter(port.device.drops().unwrap().iter()), [(Cause::Damaged, 7)]);
}

#[test]
fn frames_are_missed_while_the_program_holds_every_buffer_and_flow_again_afterwards() {
    for buffers in [16, 40, 64, 100] {
        let (rig, config) = (Rig::plain(), config(|c| c.ring_size = 64));
        let (mut device, mut pool) = (rig.open(&config).unwrap(), rig.pool_of(buffers, &config));
        let mut rx = device.start_rx(0, &mut pool).unwrap();
        device.wait_for_link(LINK_TIME).unwrap();
        let mut held = Batch::new(&pool, Batch::MAX_CAPACITY).unwrap();
        let mut take_all = |pool: &mut Pool, held: &mut Batch| -> usize {
            from_fn(|| Some(rx.receive(pool, held).unwrap()).filter(|&count| count > 0)).sum()
        };
        let mut missed = 0;
        for _ in 0..3 {
            for _ in 0..4 {
                rig.flood(traffic(100));
                missed += 100 - take_all(&mut pool, &mut held) as u64;
            }
            // One buffer may wait in the ring, where the card cannot reach it (rule R5).
            assert!(held.len() >= buffers - 1, "{} of {buffers}", held.len());
            rig.flood(traffic(1));
            assert_eq!(take_all(&mut pool, &mut held), 0);
            missed += 1;
            assert_eq!(Vec::from_iter(device.drops().unwrap().iter()), [(Cause::Missed, missed)]);

            held.clear(&mut pool).unwrap();
            assert_eq!(take_all(&mut pool, &mut held), 0);
            rig.flood(traffic(10));
            take_all(&mut pool, &mut held);
            assert!(held.iter().eq(traffic(10).iter().map(Vec::as_slice)), "{buffers}");
        }
        rig.check_rules(&[]);
    }
}
