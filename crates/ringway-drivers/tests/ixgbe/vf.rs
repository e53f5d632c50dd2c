//! The ixgbevf driver on a modelled VF.

use crate::faults::{FRAMES, is_in_order_and_intact, live};
use crate::interrupts::{fired, idle};
use crate::rig::*;
use ringway_core::{Config, ErrorKind, MacAddress, Platform, Space, Width};
use ringway_sim::{CardConfig, Doorbells, Fault, Part, Rule, Vf};

const PARTS: [Part; 4] = [Part::I82599Sfp, Part::X540, Part::X550, Part::X552Backplane];
const STRANGER: [u8; 6] = [2, 0, 0, 0, 0, 7];
const GROUP: [u8; 6] = [1, 0, 0x5E, 0, 0, 1];

fn card(part: Part, vf: Vf) -> CardConfig {
    CardConfig { part, vf: Some(vf), ..CardConfig::default() }
}

fn trusted() -> Rig {
    Rig::new(card(Part::X550, Vf::TRUSTED))
}

/// Which of a frame for the port, a broadcast, a multicast and one for a stranger it receives.
fn hears(rig: &Rig, port: &mut Port) -> [bool; 4] {
    [port.device.mac().octets(), [0xFF; 6], GROUP, STRANGER].map(|to| {
        rig.flood([frame(to, 60, 0)]);
        port.take_batch() == 1
    })
}

#[test]
fn every_part_echoes_and_closes_without_breaking_a_rule() {
    for part in PARTS {
        let rig = Rig::new(card(part, Vf::TRUSTED));
        // The second driver meets the heads and tails that the first one left.
        for _ in 0..2 {
            assert_eq!(live(&rig).unwrap(), traffic(FRAMES), "{part:?}");
            assert_eq!((rig.live_rings(), rig.is_bus_master()), (0, false));
        }
        rig.check_rules(&[]);
    }
}

#[test]
fn every_fault_ends_in_a_recovery_or_an_error_that_names_it() {
    for (&fault, seed) in Fault::ALL.iter().flat_map(|fault| (0..4).map(move |seed| (fault, seed)))
    {
        let doorbells = [Doorbells::Mapped, Doorbells::Withheld][seed as usize % 2];
        let card =
            CardConfig { faults: vec![fault], seed, ..card(PARTS[seed as usize], Vf::TRUSTED) };
        let rig = Rig::with_doorbells(card, doorbells);
        let (outcome, took) = rig.timed(|| live(&rig));
        let case = format!("{fault} with seed {seed}: {:?}", outcome.as_ref().map(Vec::len));
        assert!(outcome.as_deref().map_or(true, is_in_order_and_intact), "{case}");
        let spoiled = rig.model.with_card(|card| card.totals().rx_damaged) as usize;
        let fails = |kind, words| {
            let error = outcome.as_ref().err();
            error.is_some_and(|it| it.kind() == kind && it.reason().contains(words))
                && took.as_secs() < 2
        };
        let count = outcome.as_ref().map(Vec::len).ok();
        let is_expected = match fault {
            Fault::Removal => fails(ErrorKind::DeviceGone, "all ones"),
            Fault::StuckEnable => fails(ErrorKind::Timeout, "start receive queue 0"),
            Fault::PfDown => fails(ErrorKind::Timeout, "PF is down"),
            Fault::PfSilent => fails(ErrorKind::Timeout, "PF did not answer"),
            Fault::PfRefuses => fails(ErrorKind::Host, "PF refuses"),
            Fault::PfNonsense => fails(ErrorKind::DeviceFault, "the VF's PF"),
            Fault::PfReset => fails(ErrorKind::DeviceGone, "PF was reset"),
            Fault::NoLink => count == Some(0),
            Fault::FalseLink if seed == 0 => count == Some(0),
            Fault::LinkDrop => matches!(count, Some(1..FRAMES)),
            _ => count == Some(FRAMES - spoiled),
        };
        assert!(is_expected, "{case}");
        assert_eq!(rig.live_rings(), if fault == Fault::Removal { 2 } else { 0 }, "{case}");
        rig.check_rules(if fault == Fault::LinkDrop { &[Rule::R9] } else { &[] });
    }
}

#[test]
fn after_a_reset_of_the_pf_every_call_says_so_and_the_port_opens_again() {
    let rig = trusted();
    let mut port = rig.start(&Config::default()).unwrap();
    rig.inject(Fault::PfReset);
    let Port { device, pool, .. } = &mut port;
    let errors = [
        device.set_promiscuous(false).err(),
        device.link().err(),
        device.start_tx(1, pool).err(),
        device.link().err(),
    ];
    assert_eq!(errors.map(|error| error.map(|e| e.kind())), [Some(ErrorKind::DeviceGone); 4]);
    device.close().unwrap();
    drop(port);
    assert_eq!(rig.live_rings(), 0);
    let mut port = rig.start(&Config::default()).unwrap();
    assert_eq!(hears(&rig, &mut port), [true; 4]);
    drop(port);
    assert_eq!(live(&rig).unwrap().len(), FRAMES);
    rig.check_rules(&[]);
}

#[test]
fn a_notice_without_clear_to_send_counts_as_a_reset() {
    for (cleared, expected) in [(0, Ok(false)), (1 << 29, Err(ErrorKind::DeviceGone))] {
        let rig = trusted();
        let mut port = rig.start(&Config::default()).unwrap();
        rig.notes().stuck_bits = Some((0x200, cleared, 0));
        rig.inject(Fault::LinkDrop);
        let link = port.device.link();
        assert_eq!(link.map(|link| link.is_up()).map_err(|error| error.kind()), expected);
    }
}

#[test]
fn it_hears_as_much_as_its_pf_allows_and_says_what_it_lacks() {
    for (part, vf, heard, words) in [
        (Part::X550, Vf::TRUSTED, [true; 4], &["spoofchk off"][..]),
        (Part::I82599Sfp, Vf::TRUSTED, [true, true, true, false], &["82599's VF", "spoofchk"]),
        (
            Part::X540,
            Vf::UNTRUSTED,
            [true, true, false, false],
            &["promisc on", "multicast", "off"],
        ),
    ] {
        let rig = Rig::new(card(part, vf));
        let mut port = rig.start(&Config::default()).unwrap();
        assert_eq!(hears(&rig, &mut port), heard, "{part:?}");
        let remarks = port.device.remarks();
        let is_told = remarks.iter().zip(words).all(|(remark, words)| remark.contains(words));
        assert!(is_told && remarks.len() == words.len(), "{remarks:?}");
        port.device.set_promiscuous(false).unwrap();
        assert_eq!(hears(&rig, &mut port), [true, true, heard[2], false]);
        assert_eq!(port.device.set_promiscuous(true).is_ok(), heard[3]);
        rig.check_rules(&[]);
    }
}

#[test]
fn only_a_trusted_vf_changes_the_address_that_it_was_given() {
    let other = MacAddress::new(STRANGER);
    let rig = trusted();
    let mut port = rig.start(&config(|c| c.promiscuous = false)).unwrap();
    assert_eq!(port.device.mac().octets(), OWN_ADDRESS);
    port.device.set_mac(other).unwrap();
    assert_eq!(hears(&rig, &mut port), [true; 4]);

    let mut device = Rig::new(card(Part::X550, Vf::UNTRUSTED)).open(&Config::default()).unwrap();
    assert!(device.set_mac(other).unwrap_err().fix().contains("trust on"));
    assert_eq!(device.mac().octets(), OWN_ADDRESS);
}

#[test]
fn a_vf_without_an_address_needs_one_from_its_user() {
    let rig =
        Rig::new(CardConfig { mac: MacAddress::new([0; 6]), ..card(Part::X540, Vf::UNTRUSTED) });
    assert!(rig.open(&Config::default()).err().unwrap().fix().contains("vf N mac"));
    let mut port = rig.start(&config(|c| c.mac = Some(MacAddress::new(STRANGER)))).unwrap();
    assert_eq!(hears(&rig, &mut port), [true, true, false, true]);
}

#[test]
fn an_82599s_vf_has_jumbo_frames_only_if_its_pf_has() {
    let jumbo = config(|c| c.mtu = 9000);
    let refusal = Rig::new(card(Part::I82599Sfp, Vf::UNTRUSTED)).open(&jumbo).err().unwrap();
    assert!(refusal.fix().contains("mtu 9000"), "{refusal}");
    let frames = [frame(OWN_ADDRESS, 9014, 0)];
    let rig = Rig::new(card(Part::I82599Sfp, Vf::TRUSTED));
    assert!(rig.start(&jumbo).unwrap().echo(&frames).unwrap() == frames);
}

#[test]
fn head_write_back_that_the_last_driver_left_on_is_turned_off() {
    let rig = trusted();
    rig.model.write(Space::Config, 4, Width::U16, 2).unwrap();
    rig.model.write(Space::Bar(0), 0x2038, Width::U32, 0x1001).unwrap();
    assert_eq!(live(&rig).unwrap().len(), FRAMES);
    rig.check_rules(&[]);
}

#[test]
fn a_ring_that_fills_before_its_context_is_read_loses_nothing() {
    let rig = trusted();
    let mut port = rig.start(&config(|c| c.ring_size = 64)).unwrap();
    let (frames, mut sent) = (traffic(64), 0);
    for frame in &frames {
        port.batch.push(&mut port.pool, frame).unwrap();
        sent += port.tx.send(&mut port.pool, &mut port.batch).unwrap();
    }
    assert_eq!(sent, 62);
    assert_eq!(port.echo(&[]).unwrap(), frames);
    rig.check_rules(&[]);
}

#[test]
fn memory_is_leaked_if_not_even_a_reset_stops_a_queue() {
    let rig = trusted();
    let mut port = rig.start(&Config::default()).unwrap();
    rig.notes().stuck_bits = Some((0x1028, 0, 1 << 25));
    assert_eq!(port.device.close().unwrap_err().kind(), ErrorKind::Timeout);
    drop(port);
    assert_eq!((rig.live_rings(), rig.is_bus_master()), (1, false));
}

#[test]
fn the_vector_fires_once_each_time_it_is_armed() {
    let rig = trusted();
    let mut port = rig.start(&config(|c| c.interrupts = true)).unwrap();
    for _ in 0..2 {
        port.device.arm_interrupt(0).unwrap();
        let mut counts = [0; 2];
        for count in &mut counts {
            rig.flood(traffic(3));
            idle(&rig, 100);
            *count = fired(&port, 0);
        }
        assert_eq!(counts, [1, 0]);
    }
    rig.check_rules(&[]);
}
