//! Ids, start-up and teardown.

use crate::rig::*;
use ringway_core::{Config, ErrorKind, Platform, Sender, Space, Width};
use ringway_sim::{CardConfig, Doorbells, Fault, FrameQueue, Part, Rule};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

fn with_id(id: u16) -> Rig {
    Rig::new(CardConfig { device_id: Some(id), ..CardConfig::default() })
}

#[test]
fn every_part_starts_passes_frames_and_stops_twice_without_a_warning() {
    for part in Part::ALL {
        for doorbells in [Doorbells::Mapped, Doorbells::Withheld] {
            let card = CardConfig { part, has_link_firmware: true, ..CardConfig::default() };
            let rig = Rig::with_doorbells(card, doorbells);
            for _ in 0..2 {
                let mut port = rig.start(&Config::default()).unwrap();
                assert_eq!(port.device.link().unwrap().megabits(), Some(10_000), "{part:?}");
                assert_eq!(port.device.mac().octets(), OWN_ADDRESS);
                assert!(port.echo(&traffic(1500)).unwrap() == traffic(1500), "{part:?}");
                port.device.close().unwrap();
                drop(port);
                assert_eq!((rig.live_rings(), rig.is_bus_master()), (0, false));
                rig.check_rules(&[]);
            }
        }
    }
}

#[test]
fn an_x520_is_accepted() {
    let rig = with_id(0x154D);
    let mut port = rig.start(&Config::default()).unwrap();
    assert!(port.device.model().contains("X520"));
    assert!(port.device.link().unwrap().is_up());
}

#[test]
fn unknown_and_untested_ids_and_bad_settings_are_refused_before_any_write() {
    let refusals = [
        (0x1572, 1500, ErrorKind::Unsupported, "8086:1572"),
        (0x15C4, 1500, ErrorKind::Unsupported, "8086:15c4"), // An X553, whose registers moved.
        (0x1558, 1500, ErrorKind::Unsupported, "allow_untested"),
        (0x10FB, 67, ErrorKind::InvalidArgument, "67"),
        (0x10FB, 9001, ErrorKind::InvalidArgument, "9001"),
    ];
    for (id, mtu, kind, words) in refusals {
        let rig = with_id(id);
        let error = rig.open(&config(|c| c.mtu = mtu)).err().unwrap();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(rig.notes().writes, []);
    }
    assert!(with_id(0x1558).open(&config(|c| c.allow_untested = true)).is_ok());
    assert_eq!(ringway_drivers::lookup(0x10EC, 0x10FB), None);
}

#[test]
fn each_id_that_needs_no_opt_in_runs_on_a_modelled_part_and_the_manual_agrees() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ixgbe.md");
    let others = std::fs::read_to_string(manual.replace("ixgbe.md", "igb-e1000.md")).unwrap();
    let others = others
        + &std::fs::read_to_string(manual.replace("ixgbe.md", "virtual-functions.md")).unwrap();
    let manual = std::fs::read_to_string(manual).unwrap();
    for id in 0..=u16::MAX {
        let Some(known) = ringway_drivers::lookup(0x8086, id) else { continue };
        let has_id = |line: &&str| line.starts_with('|') && line.contains(&format!("{id:04x}"));
        let row = manual.lines().chain(others.lines()).find(has_id).unwrap();
        assert_eq!(row.contains("opt-in"), known.needs_opt_in, "{row}");
        if !manual.contains(row) {
            continue;
        }
        let runs_on = |part| {
            let rig = Rig::new(CardConfig { part, device_id: Some(id), ..CardConfig::default() });
            let echoed = rig.start(&Config::default()).and_then(|mut port| port.echo(&traffic(9)));
            echoed.is_ok_and(|frames| frames == traffic(9))
                && rig.model.with_card(|card| card.take_violations()).is_empty()
        };
        assert_eq!(Part::ALL.into_iter().any(runs_on), !known.needs_opt_in, "{}", known.name);
    }
}

#[test]
fn a_card_in_d3_is_woken() {
    let rig = Rig::plain();
    rig.model.write(Space::Config, 0x44, Width::U16, 3).unwrap();
    assert_eq!(rig.start(&Config::default()).unwrap().echo(&traffic(9)).unwrap(), traffic(9));
    rig.check_rules(&[]);
}

#[test]
fn a_card_left_running_may_not_do_dma_until_it_has_been_reset() {
    let rig = Rig::of(Part::I82599Sfp, &[Fault::LeftRunning]);
    assert!(rig.is_bus_master());
    let _device = rig.open(&Config::default()).unwrap();
    let writes = rig.notes().writes.clone();
    let is_reset =
        |&(space, at, value): &_| (space, at) == (Space::Bar(0), 0) && value & 0x400_0008u32 != 0;
    let allows_dma =
        |&(space, at, value): &_| (space, at) == (Space::Config, 4) && value & 4u32 != 0;
    assert_eq!((writes[0].0, writes[0].1), (Space::Config, 4));
    assert!(
        writes.iter().position(allows_dma).unwrap() > writes.iter().rposition(is_reset).unwrap()
    );
}

#[test]
fn a_panic_under_traffic_stops_dma_before_memory_goes() {
    let rig = Rig::plain();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut port = rig.start(&Config::default()).unwrap();
        rig.flood(traffic(100));
        assert_eq!(port.take_batch(), 32);
        resume_unwind(Box::new("on purpose"))
    }));
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on purpose"));
    assert_eq!((rig.live_rings(), rig.is_bus_master()), (0, false));
    rig.flood(traffic(100));
    assert_eq!(rig.model.with_card(|card| card.totals().rx_delivered), 100);
    rig.check_rules(&[]);
}

#[test]
fn rings_and_pools_that_are_dropped_first_stay_mapped_until_their_queues_stop() {
    let rig = Rig::plain();
    let mut device = rig.start(&Config::default()).unwrap().device;
    rig.flood(traffic(100));
    assert_eq!(rig.live_rings(), 2);
    device.close().unwrap();
    assert_eq!(rig.live_rings(), 0);
    assert_eq!(device.link().unwrap_err().reason(), "the port is closed");
    rig.check_rules(&[]);
}

#[test]
fn queues_stop_and_start_again_on_their_own_and_give_their_buffers_back() {
    for doorbells in [Doorbells::Mapped, Doorbells::Withheld] {
        let rig = Rig::with_doorbells(CardConfig::default(), doorbells);
        let mut port = rig.start(&Config::default()).unwrap();
        let available = port.pool.available();
        for (old, new) in [(0, 0), (0, 63), (63, 1), (1, 0)] {
            let other = port.device.start_rx(15, &mut port.pool).unwrap();
            port.device.stop_rx(0).unwrap();
            port.rx = port.device.start_rx(0, &mut port.pool).unwrap();
            port.device.stop_tx(old).unwrap();
            let ring = port.device.start_tx(new, &mut port.pool).unwrap();
            port.tx = Sender::new(ring, &port.pool);
            port.device.stop_rx(15).unwrap();
            drop(other);
            assert_eq!(port.pool.available(), available);
            assert!(port.echo(&traffic(700)).unwrap() == traffic(700));
        }
        drop(port);
        rig.check_rules(&[]);
    }
}

#[test]
fn queues_that_do_not_exist_or_already_run_are_refused() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    let Port { device, pool, .. } = &mut port;
    let errors = [
        (device.start_rx(16, pool).err(), "the card has no receive queue 16"),
        (device.start_tx(64, pool).err(), "the card has no transmit queue 64"),
        (device.start_rx(0, pool).err(), "receive queue 0 is already running"),
        (device.start_tx(0, pool).err(), "transmit queue 0 is already running"),
    ];
    for (error, reason) in errors {
        assert_eq!(error.unwrap().reason(), reason);
    }
    assert_eq!(port.echo(&traffic(9)).unwrap(), traffic(9));
}

#[test]
fn a_transmit_ring_that_cannot_drain_does_not_hold_up_closing() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    port.batch.push(&mut port.pool, &traffic(1)[0]).unwrap();
    assert_eq!(port.tx.send(&mut port.pool, &mut port.batch).unwrap(), 1);
    let (closed, took) = rig.timed(|| port.device.close());
    assert!(closed.is_ok() && took.as_millis() < 200, "{closed:?} after {took:?}");
    drop(port);
    let mut wire = FrameQueue::default();
    rig.model.step(&mut ringway_sim::Silence, &mut wire);
    assert_eq!((wire.frames.len(), rig.live_rings()), (0, 0));
    rig.check_rules(&[Rule::R9]); // Nothing stepped the card, so it could not drain.
}
