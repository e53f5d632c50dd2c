//! Taking the controller over, finding the disk, and letting go.

use crate::controller::{Controller, WIDE};
use crate::drive::Drive;
use crate::rig::{Rig, read, write};
use ringway_core::{ErrorKind, Platform, Time};
use ringway_drivers::ahci::{Disk, Identity, Request};
use std::{cell::Cell, time::Duration};

fn identity(changes: &[(usize, u16)]) -> ringway_core::Result<Identity> {
    let controller = Controller::new();
    changes.iter().for_each(|&(word, value)| controller.state().drive().words[word] = value);
    Rig::on(&controller).map(|rig| rig.disk.identity().clone())
}

#[test]
fn the_disk_is_described_as_it_says() {
    let plain = Identity {
        model: "Scripted disk".into(),
        serial: "A1".into(),
        sectors: Drive::SECTORS,
        sector_bytes: 512,
        physical_sector_bytes: 512,
        queue_depth: Some(32),
        has_write_cache: true,
        rotates: true,
    };
    assert_eq!(identity(&[]).unwrap(), plain);
    let solid = identity(&[(106, 0x6003), (217, 1), (85, 0), (76, 0xFFFF), (10, 0x1B41)]).unwrap();
    let expected = Identity {
        serial: "A".into(),
        physical_sector_bytes: 4096,
        queue_depth: None,
        has_write_cache: false,
        rotates: false,
        ..plain.clone()
    };
    assert_eq!(solid, expected);
    // A word that is not marked as valid says nothing, and a wild hint is ignored.
    assert_eq!(identity(&[(106, 0xFFFF), (117, 7)]).unwrap(), plain);
    assert_eq!(identity(&[(106, 0x600F)]).unwrap(), plain);
}

#[test]
fn a_description_that_makes_no_sense_is_refused() {
    let cases: [(&[(usize, u16)], &str); 7] = [
        (&[(255, 0x00A5)], "checksum"),
        (&[(83, 0x7000)], "48-bit"),
        (&[(100, 0), (101, 0), (102, 0)], "0 sectors"),
        (&[(103, 1)], " sectors"),
        (&[(106, 0x5000), (117, 260)], "520 bytes"),
        (&[(106, 0x5000)], "0 bytes"),
        (&[(128, 0x0007)], "locked"),
    ];
    for (changes, words) in cases {
        let failure = identity(changes).unwrap_err();
        assert!(failure.reason().contains(words), "{failure}");
    }
    let bytes = Drive::new("A1").words.map(u16::to_le_bytes);
    let sum = bytes.as_flattened().iter().fold(0xA5_u8, |sum, &byte| sum.wrapping_add(byte));
    identity(&[(255, u16::from_le_bytes([0xA5, sum.wrapping_neg()]))]).unwrap();
}

#[test]
fn another_kind_of_controller_is_not_written_to() {
    let controller = Controller::new();
    controller.state().class = 0x01_0400;
    assert_eq!(Rig::on(&controller).err().unwrap().kind(), ErrorKind::Unsupported);
    assert_eq!(controller.state().writes, 0);
}

#[test]
fn it_waits_for_the_bios_and_for_a_slow_disk_and_shows_signs_of_life() {
    let controller = Controller::new();
    controller.state().bios_lets_go_at = Some(Time::from_nanos(1_500_000_000));
    controller.state().spin_up_time = Duration::from_secs(20);
    controller.state().drive().words[2] = 0x37C8;
    controller.state().drive().words[88] = 0x003F;
    let last_sign = Cell::new(Time::default());
    let sign = || {
        let silence = controller.now().since(last_sign.replace(controller.now()));
        assert!(silence < Duration::from_millis(100));
    };
    drop(Disk::open(controller.clone(), Some(2), &sign).unwrap());
    assert!(last_sign.get() > Time::from_nanos(21_000_000_000));
    let words = controller.state().drive().words;
    assert_eq!((words[2], words[88]), (0xC837, 0x203F));

    controller.state().spin_up_time = Duration::from_secs(40);
    assert_eq!(Rig::on(&controller).err().unwrap().kind(), ErrorKind::Timeout);
}

#[test]
fn a_port_must_be_chosen_only_among_several_disks() {
    let controller = Controller::new();
    let open = |port| Disk::open(controller.clone(), port, &|| {});
    controller.state().ports[0].drive = Some(Drive { signature: 0xEB14_0101, ..Drive::new("DVD") });
    assert_eq!(open(None).unwrap().port(), 2);
    controller.state().ports[3].drive = Some(Drive::new("B2"));
    let listed = open(None).err().unwrap();
    assert!(listed.reason().contains("port 3: Scripted disk (serial B2,"), "{listed}");
    assert_eq!(open(Some(3)).unwrap().identity().serial, "B2");
    for (port, words) in [(0, "no ATA disk"), (1, "no ATA disk"), (4, "no port"), (200, "no port")]
    {
        assert!(open(Some(port)).err().unwrap().reason().contains(words));
    }
    assert!(!controller.state().is_running());
}

#[test]
fn a_32_bit_controller_gets_low_memory_or_is_refused() {
    let controller = Controller::new();
    controller.state().capabilities &= !WIDE;
    assert!(Rig::on(&controller).err().unwrap().reason().contains("32-bit"));
    controller.state().has_low_memory = true;
    assert_eq!(Rig::on(&controller).unwrap().run(&[write(1), read(2)]).unwrap(), [None; 2]);
}

#[test]
fn memory_is_freed_only_once_the_port_has_stopped() {
    for never_stops in [false, true] {
        let Rig { controller, mut disk } = Rig::new();
        disk.submit(0, read(0));
        disk.issue().unwrap();
        controller.state().never_stops = never_stops;
        drop(disk);
        let state = controller.state();
        assert!(state.regions.iter().all(|region| region.upgrade().is_some() == never_stops));
        assert_eq!((state.command & 4, state.is_running()), (0, never_stops));
    }
}

#[test]
fn completions_left_from_the_last_driver_end_no_new_request() {
    let controller = Controller::new();
    controller.state().ports[2].stale_completions = u32::MAX;
    let requests = [write(1), write(2), write(3)];
    assert_eq!(Rig::on(&controller).unwrap().run(&requests).unwrap(), [None; 3]);
    assert_eq!(controller.state().drive().cache.len(), 3);
}

#[test]
fn a_new_drivers_first_flush_covers_the_last_drivers_writes() {
    let mut first = Rig::new();
    let controller = first.controller.clone();
    first.run(&[write(9)]).unwrap();
    std::mem::forget(first);
    let mut second = Rig::on(&controller).unwrap();
    assert!(controller.state().drive().medium.is_empty());
    assert_eq!(second.run(&[Request::Flush]).unwrap(), [None]);
    assert!(controller.state().drive().medium.contains_key(&9));
}
