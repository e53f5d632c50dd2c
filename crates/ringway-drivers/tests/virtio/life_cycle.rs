//! Opening, refusing, stopping and closing.

use crate::device::{BUS_MASTER, KINDS, LEGACY, PACKED, RX, SPLIT};
use crate::rig::{BUFFERS, Bench, RING, Rig, assert_fails, config, frames};
use ringway_core::{Cause, ErrorKind::*, Window, new_pool};
use ringway_sim::virtio::feature::{ACCESS_PLATFORM, IN_ORDER, MTU, RING_RESET};

#[test]
fn only_the_network_device_is_known() {
    let known = [0x1000, 0x1041, 0x1001, 0x1042].map(|id| ringway_drivers::lookup(0x1AF4, id));
    assert_eq!(
        known.map(|it| it.map(|it| it.needs_opt_in)),
        [Some(false), Some(false), None, None]
    );
}

#[test]
fn no_feature_is_accepted_that_the_driver_does_not_serve() {
    let offloads_and_event_index = 0x7F83 | 1 << 29;
    let bench = Bench::new(PACKED | IN_ORDER | MTU | offloads_and_event_index);
    bench.card.state().mtu = 9000;
    let device = bench.open(&config(|_| ())).unwrap();
    assert_eq!(
        (bench.card.state().accepted, device.model()),
        (PACKED, "virtio-net (packed rings)")
    );
    drop(device);
    bench.card.state().refuses_features = true;
    assert_fails(bench.open(&config(|_| ())), DeviceFault, "refused the features");
}

#[test]
fn a_device_that_bypasses_the_iommu_runs_only_on_physical_addresses() {
    for kind in [SPLIT & !ACCESS_PLATFORM, LEGACY] {
        let bench = Bench::new(kind);
        bench.card.state().is_physical = false;
        for fix in ["iommu_platform=on", "--sysfs"] {
            assert_fails(bench.open(&config(|_| ())), Unsupported, fix);
        }
        let state = bench.card.state();
        assert_eq!(
            (state.status, state.command & BUS_MASTER, state.writes == 0),
            (0, 0, kind == LEGACY)
        );
        drop(state);
        bench.card.state().is_physical = true;
        assert!(bench.open(&config(|_| ())).is_ok());
    }
}

#[test]
fn the_ring_engine_and_further_queues_are_refused() {
    let mut rig = Rig::new(SPLIT);
    let window = Window::new(new_pool(&*rig.bench.space, RING, &config(|_| ())).unwrap());
    assert_fails(rig.device.start_closed_rx(0, &window), Unsupported, "use the pool engine");
    assert_fails(rig.device.start_closed_tx(0, &window), Unsupported, "use the pool engine");
    assert_fails(rig.device.start_rx(1, &mut rig.pool), InvalidArgument, "use queue 0");
    assert_fails(rig.device.start_tx(0, &mut rig.pool), InvalidArgument, "already running");
}

#[test]
fn a_ring_never_holds_more_buffers_than_was_asked_for_or_than_fit() {
    for (kind, largest, asked, held) in
        [(SPLIT, 1024, 96, 96), (LEGACY, 256, 64, 64), (PACKED, 100, 512, 64), (SPLIT, 4, 64, 4)]
    {
        let bench = Bench::new(kind);
        bench.card.state().largest_queue = largest;
        let mut rig = Rig::start(bench, &config(|it| it.ring_size = asked), BUFFERS).unwrap();
        for _ in 0..3 {
            assert_eq!(rig.arrive(&frames(200)), held);
            assert_eq!(rig.drain(), frames(held));
        }
    }
}

/// The device also complains if a ring's memory goes while its queue is enabled.
#[test]
fn closing_under_traffic_resets_the_device_and_counts_what_was_left() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        rig.arrive(&frames(7));
        for count in [2, 5] {
            rig.depart();
            rig.load(&frames(count));
            rig.send().unwrap();
        }
        let card = rig.bench.card.clone();
        let (closed, counters, free) = rig.finish();
        assert_eq!(card.state().status, 0);
        assert_eq!(card.state().command & BUS_MASTER, 0);
        assert_eq!((counters.drops.get(Cause::Stopped), counters.tx_unsent), (7, 5));
        assert_eq!((closed.is_ok(), free), (true, BUFFERS));
    }
}

#[test]
fn memory_is_leaked_if_the_device_does_not_stop() {
    for stops_queue in [false, true] {
        let mut rig = Rig::new(SPLIT);
        rig.state().ignores_reset = true;
        let (card, regions) = (rig.bench.card.clone(), rig.state().memory.regions());
        let stopped = if stops_queue { rig.device.stop_rx(0) } else { rig.device.close() };
        assert_fails(stopped, Timeout, "within 5s");
        assert_eq!(card.state().memory.regions(), regions);
        assert_eq!(card.state().command & BUS_MASTER, 0);
        assert_eq!(rig.finish().2, BUFFERS - RING);
    }
}

#[test]
fn a_queue_stops_and_starts_again_beside_the_other_if_the_device_can_reset_it() {
    for kind in [SPLIT, PACKED] {
        let mut rig = Rig::new(kind);
        for _ in 0..3 {
            rig.device.stop_rx(0).unwrap();
            assert_eq!(rig.arrive(&frames(1)), 0);
            rig.load(&frames(3));
            rig.send().unwrap();
            rig.rx = rig.device.start_rx(0, &mut rig.pool).unwrap();
            rig.arrive(&frames(3));
            assert_eq!((rig.depart(), rig.drain()), (frames(3), frames(3)));
            assert_eq!(rig.pool.available(), BUFFERS - RING + 3);
        }
    }
}

#[test]
fn otherwise_its_buffers_stay_with_the_device_until_the_other_stops() {
    for kind in [SPLIT & !RING_RESET, LEGACY] {
        let mut rig = Rig::new(kind);
        rig.device.stop_rx(0).unwrap();
        assert_fails(rig.device.start_rx(0, &mut rig.pool), Unsupported, "other queues first");
        drop(rig.rx);
        assert_eq!(rig.pool.available(), BUFFERS - RING);
        assert!(rig.bench.card.state().running(RX).is_some());
        rig.device.stop_tx(0).unwrap();
        assert_eq!(rig.pool.available(), BUFFERS);
        rig.rx = rig.device.start_rx(0, &mut rig.pool).unwrap();
        rig.arrive(&frames(3));
        assert_eq!((rig.drain(), rig.counters().rx_packets), (frames(3), 3));
    }
}

#[test]
fn stopping_a_transmit_queue_waits_a_moment_only_if_frames_are_left() {
    for kind in KINDS {
        for is_sent in [true, false] {
            let mut rig = Rig::new(kind);
            rig.load(&frames(3));
            rig.send().unwrap();
            is_sent.then(|| rig.depart());
            rig.device.stop_tx(0).unwrap();
            assert_eq!(rig.state().nanos, if is_sent { 0 } else { 100_000_000 });
        }
    }
}
