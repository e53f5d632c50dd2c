//! The link, addresses and interrupts.

use crate::device::{KINDS, LEGACY, OWN_MAC, PACKED, RX, SPLIT};
use crate::rig::{BUFFERS, Bench, Rig, assert_fails, config, frame, frames};
use ringway_core::{ErrorKind::*, MacAddress};
use ringway_sim::virtio::feature::{CTRL_MAC_ADDR, MAC, MTU};
use std::time::Duration;

const NEW_MAC: [u8; 6] = [2, 0, 0, 0, 0, 8];

fn addressed(to: [u8; 6]) -> Vec<u8> {
    [&to[..], &frame(0, 54)].concat()
}

#[test]
fn the_link_is_followed_and_a_wait_for_it_ends() {
    let mut rig = Rig::new(SPLIT);
    assert!(rig.device.wait_for_link(Duration::from_secs(9)).unwrap().is_up());
    assert_eq!(rig.state().nanos, 0);
    rig.state().is_link_down = true;
    assert!(!rig.device.link().unwrap().is_up());
    assert!(!rig.device.wait_for_link(Duration::from_secs(9)).unwrap().is_up());
    assert_eq!(rig.state().nanos, 9_000_000_000);
}

#[test]
fn the_address_is_the_devices_or_a_local_one() {
    for kind in KINDS {
        let mac = Rig::new(kind).device.mac();
        assert_eq!((mac.octets() == OWN_MAC, mac.octets()[0] & 3), (kind & MAC != 0, 2));
    }
}

#[test]
fn without_promiscuous_mode_only_own_and_group_frames_arrive() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let all = [OWN_MAC, NEW_MAC, [0xFF; 6], OWN_MAC, [1, 0, 0x5E, 0, 0, 1]].map(addressed);
        rig.device.set_mac(MacAddress::new(NEW_MAC)).unwrap();
        // What the batch already holds is left alone.
        rig.load(&all[..1]);
        rig.device.set_promiscuous(false).unwrap();
        rig.arrive(&all);
        assert_eq!(rig.drain(), [0, 1, 2, 4].map(|index| all[index].clone()));
        let counters = rig.counters();
        assert_eq!((counters.rx_packets, counters.rx_bytes), (3, 180));
        rig.device.set_promiscuous(true).unwrap();
        rig.arrive(&all);
        assert_eq!(rig.drain(), all);
    }
}

#[test]
fn the_device_is_told_what_to_filter_if_it_can_know_the_address() {
    let choosy = config(|it| (it.promiscuous, it.mac) = (false, Some(MacAddress::new(NEW_MAC))));
    for kind in [SPLIT, PACKED, LEGACY, SPLIT & !CTRL_MAC_ADDR] {
        let mut rig = Rig::start(Bench::new(kind), &choosy, BUFFERS).unwrap();
        let (commands, can_know) = (rig.state().commands.clone(), kind & CTRL_MAC_ADDR != 0);
        assert!(commands.contains(&vec![0, 1, 1]), "all multicast was not asked for");
        assert_eq!(commands.contains(&[&[1, 1], &NEW_MAC[..]].concat()), can_know);
        assert_eq!(commands.last().unwrap(), &[0, 0, u8::from(!can_know)]);
        // Several laps of the control queue.
        (0..40).for_each(|_| rig.device.set_promiscuous(true).unwrap());
        assert_eq!(rig.state().commands[commands.len()..], [[0, 0, 1]; 40]);
    }
}

#[test]
fn a_command_that_is_refused_or_unanswered_is_an_error() {
    let mut rig = Rig::new(PACKED);
    rig.state().answer = Some(1);
    assert_fails(rig.device.set_mac(MacAddress::new(NEW_MAC)), Unsupported, "its MAC address");
    assert_eq!(rig.device.mac().octets(), OWN_MAC);
    rig.state().answer = None;
    assert_fails(rig.device.set_promiscuous(false), Timeout, "within 5s");
    assert_fails(rig.device.set_promiscuous(false), DeviceFault, "earlier command");
}

#[test]
fn a_port_opens_with_a_remark_if_its_host_forbids_promiscuous_mode() {
    let bench = Bench::new(SPLIT);
    assert!(bench.open(&config(|_| ())).unwrap().remarks().is_empty());
    bench.card.state().answer = Some(1);
    let remarks = bench.open(&config(|_| ())).unwrap().remarks();
    assert!(remarks.concat().contains("refused to change its promiscuous mode"), "{remarks:?}");
}

#[test]
fn an_mtu_over_the_devices_is_refused() {
    let bench = Bench::new(SPLIT | MTU);
    bench.card.state().mtu = 1460;
    assert_fails(bench.open(&config(|_| ())), Unsupported, "--mtu 1460");
    assert!(bench.open(&config(|it| it.mtu = 1460)).is_ok());
}

#[test]
fn interrupts_are_asked_for_from_arming_until_frames_come() {
    for kind in [SPLIT, PACKED] {
        let mut rig =
            Rig::start(Bench::new(kind), &config(|it| it.interrupts = true), BUFFERS).unwrap();
        let wanted = |rig: &Rig| {
            let state = rig.state();
            let queues = [0, 1, 2].map(|number| state.queues[number]);
            queues.map(|queue| (queue.vector, queue.ring.wants_interrupt(&state.memory).unwrap()))
        };
        assert_eq!(wanted(&rig), [(Some(0), false), (None, false), (None, false)]);
        rig.device.arm_interrupt(0).unwrap();
        rig.receive().unwrap();
        assert!(wanted(&rig)[RX].1 && !rig.rx.has_work(&mut rig.pool));

        // A burst larger than a batch, then silence.
        rig.batch.set_capacity(8).unwrap();
        rig.arrive(&frames(9));
        assert_eq!(rig.receive().unwrap(), 8);
        assert!(!wanted(&rig)[RX].1 && rig.rx.has_work(&mut rig.pool));
    }
    assert_fails(Rig::new(SPLIT).device.arm_interrupt(0), InvalidArgument, "no interrupts");
    assert_fails(Bench::new(LEGACY).open(&config(|it| it.interrupts = true)), Unsupported, "poll");
}
