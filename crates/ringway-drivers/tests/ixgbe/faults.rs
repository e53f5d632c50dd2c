//! A card that misbehaves: the driver recovers or reports, and never frees memory under DMA.

use crate::rig::*;
use ringway_core::{Config, ErrorKind, Result};
use ringway_sim::{CardConfig, Doorbells, Fault, Part, Rule};
use std::time::Duration;

pub const FRAMES: usize = 1200;

/// A port's whole life. Returns the frames that it echoed.
pub fn live(rig: &Rig) -> Result<Vec<Vec<u8>>> {
    let mut port = rig.start(&config(|c| c.ring_size = 64))?;
    let echoed = port.echo(&traffic(FRAMES))?;
    port.device.link()?;
    port.device.close()?;
    Ok(echoed)
}

pub fn is_in_order_and_intact(echoed: &[Vec<u8>]) -> bool {
    let mut sent = traffic(FRAMES).into_iter();
    echoed.iter().all(|frame| sent.any(|original| original == *frame))
}

#[test]
fn every_fault_on_every_part_ends_in_a_recovery_or_an_error() {
    let faults = Fault::ALL.iter().filter(|fault| !fault.is_of_a_pf());
    for (&fault, seed) in faults.flat_map(|fault| (0..4).map(move |seed| (fault, seed))) {
        for part in Part::ALL {
            let doorbells = [Doorbells::Mapped, Doorbells::Withheld][seed as usize % 2];
            let card = CardConfig { part, faults: vec![fault], seed, ..CardConfig::default() };
            let rig = Rig::with_doorbells(card, doorbells);
            let outcome = live(&rig);
            let case = format!("{fault} on {part:?} with seed {seed}");
            assert!(outcome.as_deref().map_or(true, is_in_order_and_intact), "{case}");
            let spoiled = rig.model.with_card(|card| card.totals().rx_damaged) as usize;
            let outcome = outcome.map(|frames| frames.len()).map_err(|error| error.kind());
            match fault {
                Fault::Removal => assert_eq!(outcome, Err(ErrorKind::DeviceGone), "{case}"),
                Fault::StuckEnable => assert_eq!(outcome, Err(ErrorKind::Timeout), "{case}"),
                Fault::NoLink => assert_eq!(outcome, Ok(0), "{case}"),
                Fault::FalseLink if crate::link::CAGED.contains(&part) => {
                    assert_eq!(outcome, Ok(0), "{case}");
                }
                Fault::LinkDrop => assert!(matches!(outcome, Ok(1..FRAMES)), "{case}: {outcome:?}"),
                _ => assert_eq!(outcome, Ok(FRAMES - spoiled), "{case}"),
            }
            assert_eq!(rig.live_rings(), if fault == Fault::Removal { 2 } else { 0 }, "{case}");
            // A ring cannot be drained without a link, or once its memory has gone with its driver.
            let cannot_drain = matches!(fault, Fault::LinkDrop | Fault::LeftRunning);
            rig.check_rules(if cannot_drain { &[Rule::R9] } else { &[] });
        }
    }
}

#[test]
fn a_killed_driver_leaves_a_card_that_the_next_one_can_use() {
    for part in Part::ALL {
        let rig = Rig::of(part, &[Fault::LeftRunning, Fault::HeldSemaphore, Fault::StuckMaster]);
        assert_eq!(live(&rig).unwrap().len(), FRAMES, "{part:?}");
        rig.check_rules(&[Rule::R9]);
    }
}

#[test]
fn a_removed_card_is_reported_at_once_and_its_memory_is_leaked() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    rig.inject(Fault::Removal);
    let Port { device, pool, .. } = &mut port;
    let (errors, took) = rig.timed(|| {
        [
            device.wait_for_link(LINK_TIME).err(),
            device.drops().err(),
            device.set_promiscuous(false).err(),
            device.set_mac("02:00:00:00:00:07".parse().unwrap()).err(),
            device.start_tx(1, pool).err(),
            device.stop_rx(0).err(),
            device.close().err(),
            rig.open(&Config::default()).err(),
        ]
    });
    assert_eq!(errors.map(|error| error.map(|e| e.kind())), [Some(ErrorKind::DeviceGone); 8]);
    assert_eq!(took, Duration::ZERO);
    drop(port);
    assert_eq!(rig.live_rings(), 2);
}

#[test]
fn a_queue_that_will_not_stop_costs_a_reset_but_no_memory() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    rig.inject(Fault::StuckEnable);
    let error = port.device.stop_rx(0).unwrap_err();
    assert!(error.reason().contains("receive queue 0 did not stop"), "{error}");
    assert!(port.device.stop_tx(0).is_ok(), "the reset stopped that one too");
    drop(port);
    assert_eq!((rig.live_rings(), rig.is_bus_master()), (0, false));
    rig.check_rules(&[]);
}

#[test]
fn memory_is_leaked_if_not_even_a_reset_is_confirmed() {
    let rig = Rig::plain();
    let mut port = rig.start(&Config::default()).unwrap();
    rig.inject(Fault::StuckEnable);
    rig.notes().stuck_bits = Some((0x00000, 0, 1 << 3)); // CTRL.LRST
    assert_eq!(port.device.close().unwrap_err().kind(), ErrorKind::Timeout);
    drop(port);
    assert_eq!((rig.live_rings(), rig.is_bus_master()), (2, false));
}

#[test]
fn a_status_bit_that_never_comes_is_named_and_leaves_dma_off() {
    let steps = [
        (0x10010, 1 << 9, "load its NVM"),
        (0x10010, 1 << 8, "NVM is missing"),
        (0x02F00, 1 << 3, "prepare its DMA engine"),
        (0x10014, 1 << 1, "read its EEPROM"),
        (0x10140, 1 << 1, "grant its firmware semaphore"),
        (0x042B0, 0xF << 16, "restart its link"),
        (0x08D04, 1 << 0, "empty its receive path"),
    ];
    for (register, bits, words) in steps {
        let rig = Rig::plain();
        rig.notes().stuck_bits = Some((register, bits, 0));
        let (error, took) = rig.timed(|| rig.start(&Config::default()).err().unwrap());
        assert!(error.reason().contains(words) && took.as_secs() < 2, "{error} after {took:?}");
        assert_eq!((rig.live_rings(), rig.is_bus_master()), (0, false));
    }
}
