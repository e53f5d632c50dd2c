//! The steps on a device that behaves.

use crate::script::{Event::*, *};
use ringway_core::{Cause, Config, ErrorKind, Link, MacAddress, Space, link_up};
use std::time::Duration;

const BAR: Space = Space::Bar(0);

fn restarts(script: &Script) -> usize {
    let is_restart =
        |it: &&Event| matches!(it, Write(_, MDIC, value) if value & 0x041F_0200 == 0x0400_0200);
    script.state().log.iter().filter(is_restart).count()
}

#[test]
fn a_card_that_was_left_running_gets_no_dma_until_it_is_reset() {
    for id in ALL {
        let script = Script::new(id);
        script.state().config.insert(4, 0b110);
        script.state().registers.extend([(RCTL, 2), (TCTL, 2)]);
        let device = script.open(|_| ()).unwrap();
        assert_eq!(device.mac().octets(), MAC);
        let log = script.state().log.clone();
        let find = |event| log.iter().position(|it| *it == event).unwrap();
        let reset = find(Reset(0));
        assert_eq!(log[0], Write(Space::Config, 4, 0b010));
        assert!(find(Write(BAR, RCTL, 0)) < reset);
        assert!(matches!(log[reset + 1], Sleep(time) if time.as_millis() >= 5), "{id:x}");
        let is_master = |it: &Event| matches!(it, Write(Space::Config, 4, value) if value & 4 != 0);
        assert_eq!(log.iter().position(is_master), Some(log.len() - 1));
        if script.is_igb() {
            assert!(find(Write(BAR, CTRL, 1 << 2)) < reset, "master disable comes first");
            let state = script.state();
            assert_eq!((state.get(0xC028), state.get(0xE028), state.get(SW_FW_SYNC)), (0, 0, 0));
        }
    }
}

#[test]
fn each_part_is_reset_by_the_way_that_is_safe_for_it() {
    let ways =
        [(I82576, BAR, 0), (I82540, IO_PORTS, 4), (I82545EM, IO_PORTS, 4), (I82545GM, BAR, 4)];
    for (id, space, offset) in ways {
        let script = Script::new(id);
        let _device = script.open(|_| ()).unwrap();
        let log = script.state().log.clone();
        let write = log.windows(2).find(|pair| pair[1] == Reset(0)).unwrap()[0];
        assert!(matches!(write, Write(a, b, _) if (a, b) == (space, offset)), "{id:x}: {write:?}");
    }
}

#[test]
fn parts_that_qemu_lacks_are_refused_before_any_write() {
    for id in [I350, I210, 0x1539, I82545GM] {
        let script = Script::new(id);
        let refusal = script.open(|config| *config = Config::default()).err().unwrap();
        assert!(refusal.fix().contains("--allow-untested"), "{refusal}");
        assert_eq!(script.state().log, []);
    }
}

#[test]
fn the_phy_is_powered_and_negotiates_unless_its_link_is_up_already() {
    for id in ALL {
        let script = Script::new(id);
        drop(script.open(|_| ()).unwrap());
        let phy = script.state().phy;
        assert_eq!((phy[0], phy[4], phy[9], restarts(&script)), (0x1140, 0x1E0, 0x200, 1));
        script.state().phy[1] = 1 << 2;
        drop(script.open(|_| ()).unwrap());
        assert_eq!(restarts(&script), 1, "{id:x} lost a good link");
    }
}

#[test]
fn an_igb_leaves_the_phy_to_firmware_that_asks_for_it_and_refuses_serdes() {
    let script = Script::new(I350);
    script.stick(0x5820, 1 << 18, 1 << 18);
    drop(script.open(|_| ()).unwrap());
    assert!(!script.state().log.iter().any(|it| matches!(it, Write(_, MDIC, _))));
    script.stick(0x18, 0b11 << 22, 0b11 << 22);
    assert!(script.open(|_| ()).err().unwrap().reason().contains("SerDes"));
}

#[test]
fn a_wait_for_the_link_ends_on_time_and_gives_its_speed() {
    for id in ALL {
        let script = Script::new(id);
        let mut device = script.open(|_| ()).unwrap();
        let start = script.state().now;
        assert_eq!(device.wait_for_link(Duration::from_secs(8)).unwrap(), Link::DOWN);
        for (bits, megabits) in [(0, 10), (1, 100), (2, 1000), (3, 1000)] {
            script.state().registers.insert(STATUS, bits << 6 | 2);
            assert_eq!(device.wait_for_link(Duration::from_secs(8)).unwrap(), link_up(megabits));
        }
        assert_eq!(script.state().now - start, Duration::from_secs(8));
    }
}

#[test]
fn the_address_and_promiscuous_mode_can_change() {
    for id in ALL {
        let script = Script::new(id);
        let mut device = script.open(|_| ()).unwrap();
        let promiscuous = script.state().get(RCTL);
        device.set_mac(MacAddress::new([2, 1, 2, 3, 4, 5])).unwrap();
        device.set_promiscuous(false).unwrap();
        let state = script.state();
        assert_eq!((state.get(0x5400), state.get(0x5404)), (0x0302_0102, 0x8000_0504));
        assert_eq!(promiscuous - state.get(RCTL), 1 << 3);
    }
}

#[test]
fn drops_are_counted_by_cause_past_32_bits() {
    let registers = [0x4010, 0x40AC, 0x4000, 0x4004, 0x400C, 0x40A4, 0x40A8, 0x40B0];
    for id in [I82576, I82540] {
        let script = Script::new(id);
        let mut device = script.open(|_| ()).unwrap();
        for _ in 0..3 {
            script.state().registers.extend(registers.map(|register| (register, u32::MAX)));
            device.drops().unwrap();
        }
        let (drops, each) = (device.drops().unwrap(), 3 * u64::from(u32::MAX));
        let found = [Cause::Missed, Cause::TooLong, Cause::Damaged].map(|cause| drops.get(cause));
        assert_eq!(found, [each, each, 6 * each]);
    }
}

#[test]
fn a_count_of_missed_frames_that_never_clears_starts_at_zero_and_adds_up_once() {
    let script = Script::new(I82540);
    script.state().keeps_counts = true;
    script.stick(0x4010, u32::MAX, 70);
    let mut device = script.open(|_| ()).unwrap();
    for (register, missed) in [(70, 0), (75, 5), (75, 5), (200, 130)] {
        script.stick(0x4010, u32::MAX, register);
        assert_eq!(device.drops().unwrap().get(Cause::Missed), missed);
    }
}

#[test]
fn each_igb_queue_has_its_own_vector() {
    for (id, ivars) in
        [(I82576, [0x80, 0x81]), (I350, [0x81_0080, 0x83_0082]), (I210, [0x81_0080, 0x83_0082])]
    {
        let script = Script::new(id);
        let mut device = script.open(|config| config.interrupts = true).unwrap();
        assert_eq!([0x1700, 0x1704].map(|register| script.state().get(register)), ivars);
        assert_eq!(device.interrupt(3), Some(103));
        device.arm_interrupt(3).unwrap();
        assert_eq!(script.state().log.last(), Some(&Write(BAR, 0x1524, 1 << 3)));
        assert_eq!(device.arm_interrupt(8).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}

#[test]
fn an_igb_keeps_the_reserved_bits_of_its_transmit_control() {
    let script = Script::new(I82576);
    let _device = script.open(|_| {}).unwrap();
    assert_eq!(script.state().get(TCTL), 0xA504_00FA);
}
