//! Links that are late, absent or lost, and modules that come and go.

use crate::rig::*;
use ringway_core::{Config, Link, link_up};
use ringway_sim::{CardConfig, Fault, Module, Part};
use std::time::Duration;

pub const CAGED: [Part; 2] = [Part::I82599Sfp, Part::X552Sfp];
const MODULES: [(Module, u32); 3] =
    [(Module::ShortReach, 10_000), (Module::Gigabit, 1_000), (Module::DirectAttach, 10_000)];

#[test]
fn a_late_link_is_seen_promptly_and_opening_does_not_wait_for_it() {
    let rig = Rig::of(Part::I82599Sfp, &[Fault::LateLink]);
    let (device, opening) = rig.timed(|| rig.open(&Config::default()));
    let (link, waiting) = rig.timed(|| device.unwrap().wait_for_link(Duration::MAX));
    assert_eq!(link.unwrap(), link_up(10_000));
    assert!(opening.as_millis() < 200, "{opening:?}");
    assert!((7_900..8_050).contains(&waiting.as_millis()), "{waiting:?}");
}

#[test]
fn the_wait_for_an_absent_link_ends_at_its_deadline() {
    for part in Part::ALL {
        let rig = Rig::of(part, &[Fault::NoLink]);
        let mut device = rig.open(&Config::default()).unwrap();
        let (link, took) = rig.timed(|| device.wait_for_link(Duration::from_secs(3)));
        assert_eq!(link.unwrap(), Link::DOWN);
        assert!((3_000..3_020).contains(&took.as_millis()), "{part:?}: {took:?}");
    }
}

#[test]
fn a_lost_link_is_reported_by_the_next_read_and_can_come_back() {
    for part in Part::ALL {
        let rig = Rig::of(part, &[]);
        let mut port = rig.start(&Config::default()).unwrap();
        rig.inject(Fault::LinkDrop);
        assert_eq!(port.device.link().unwrap(), Link::DOWN, "{part:?}");
        rig.model.with_card(|card| card.heal(Fault::LinkDrop));
        assert!(port.device.wait_for_link(LINK_TIME).unwrap().is_up(), "{part:?}");
        assert_eq!(port.echo(&traffic(9)).unwrap(), traffic(9));
        rig.check_rules(&[]);
    }
}

#[test]
fn each_kind_of_module_links_at_its_speed() {
    for part in CAGED {
        for (module, speed) in MODULES {
            let rig = Rig::new(CardConfig { part, module, ..CardConfig::default() });
            let mut port = rig.start(&Config::default()).unwrap();
            assert_eq!(port.device.link().unwrap(), link_up(speed), "{module:?} in {part:?}");
            assert_eq!(port.echo(&traffic(9)).unwrap(), traffic(9));
            rig.check_rules(&[]);
        }
    }
}

#[test]
fn an_empty_cage_is_down_whatever_the_mac_says_and_later_modules_are_set_up() {
    for part in CAGED {
        let faults = vec![Fault::FalseLink];
        let rig =
            Rig::new(CardConfig { part, module: Module::None, faults, ..CardConfig::default() });
        let mut port = rig.start(&Config::default()).unwrap();
        assert_eq!(port.device.link().unwrap(), Link::DOWN, "{part:?}");
        // The driver never sees the cage empty between these.
        for (module, speed) in MODULES {
            rig.model.with_card(|card| card.plug(module));
            let link = port.device.wait_for_link(LINK_TIME).unwrap();
            assert_eq!(link, link_up(speed), "{module:?} in {part:?}");
            assert_eq!(port.echo(&traffic(9)).unwrap(), traffic(9));
        }
        rig.check_rules(&[]);
    }
}

#[test]
fn a_link_that_firmware_reserves_is_not_restarted() {
    let rig = Rig::plain();
    rig.notes().stuck_bits = Some((0x042D0, 0, 1)); // MMNGC.MNG_VETO
    assert!(rig.open(&Config::default()).unwrap().link().unwrap().is_up());
    assert!(rig.notes().writes.iter().all(|&(_, register, _)| register != 0x042A0), "AUTOC");
}

#[test]
fn only_the_x550_has_the_speeds_between_1g_and_10g() {
    let speeds = [
        (Part::X550, 0b111, 2_500),
        (Part::X550, 0b011, 5_000),
        (Part::X550, 0b010, 100),
        (Part::X540, 0b111, 10_000),
    ];
    for (part, bits, speed) in speeds {
        let rig = Rig::of(part, &[]);
        let mut port = rig.start(&Config::default()).unwrap();
        rig.notes().stuck_bits = Some((0x042A4, 0b111 << 27, bits << 27)); // LINKS
        assert_eq!(port.device.link().unwrap(), link_up(speed));
    }
}
