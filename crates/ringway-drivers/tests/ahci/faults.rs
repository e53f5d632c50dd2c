//! A disk, a link and a controller that fail.

use crate::controller::{Controller, IS, NCQ};
use crate::drive::Drive;
use crate::rig::{Rig, read, write};
use ringway_core::{ErrorKind, Platform};
use ringway_drivers::ahci::{Failure, Request};
use std::time::Duration;

const LINK_CHANGE: u32 = 1 << 22;
const BUS_ERROR: u32 = 1 << 29;

fn writes() -> Vec<Request> {
    (0..32).map(write).collect()
}

fn only(guilty: usize, failure: Failure) -> Vec<Option<Failure>> {
    (0..32).map(|tag| (tag == guilty).then_some(failure)).collect()
}

#[test]
fn a_bad_sector_fails_its_request_alone_and_needs_a_reset_only_without_the_log() {
    for has_log in [true, false] {
        let mut rig = Rig::new();
        let controller = rig.controller.clone();
        controller.state().ports[2].resets = 0;
        controller.state().drive().has_log = has_log;
        controller.state().drive().bad_sector = Some(20);
        assert_eq!(rig.run(&writes()).unwrap(), only(20, Failure::Refused(0x40)));
        assert_eq!(controller.state().drive().cache.len(), 31);
        assert_eq!(controller.state().ports[2].resets, u32::from(!has_log));
        assert_eq!(rig.run(&[read(3), Request::Flush]).unwrap(), [None; 2]);
    }
}

#[test]
fn a_failed_flush_is_reported_and_not_repeated() {
    let mut rig = Rig::new();
    rig.controller.state().drive().bad_flushes = 1;
    let outcomes = rig.run(&[write(1), Request::Flush, write(2), Request::Flush]).unwrap();
    assert_eq!(outcomes, [None, Some(Failure::Refused(0x04)), None, None]);
}

#[test]
fn a_noisy_link_is_tried_again_but_not_for_ever() {
    let mut rig = Rig::new();
    rig.controller.state().drive().bad_crcs = 3;
    assert_eq!((rig.run(&[write(1)]).unwrap(), rig.disk.faults()), (vec![None], 3));
    rig.controller.state().drive().bad_crcs = 4;
    assert_eq!(rig.run(&[write(1)]).unwrap(), [Some(Failure::Transport)]);
}

#[test]
fn a_read_that_ends_without_its_data_is_not_believed() {
    let controller = Controller::new();
    controller.state().capabilities &= !NCQ;
    let mut rig = Rig::on(&controller).unwrap();
    controller.state().store(rig.buffer(0), &[0xAA; 512]);
    controller.state().short_reads = 1;
    assert_eq!(rig.run(&[read(5)]).unwrap(), [None]);
    assert_eq!(controller.state().load(rig.buffer(0), 512), [0; 512]);
}

#[test]
fn a_command_that_ends_beside_a_bus_error_is_done_again() {
    let mut rig = Rig::new();
    rig.controller.state().drive().seen.clear();
    rig.controller.state().ports[2].registers[IS] |= BUS_ERROR;
    assert_eq!(rig.run(&[write(5), Request::Flush]).unwrap(), [None; 2]);
    assert_eq!(rig.controller.state().drive().seen, [0x61, 0xEC, 0x35, 0xEA]);
}

#[test]
fn a_stalled_request_times_out_alone() {
    let mut rig = Rig::new();
    rig.controller.state().drive().stalls_at = 7..8;
    assert_eq!(rig.run(&writes()).unwrap(), only(7, Failure::TimedOut));
}

#[test]
fn a_disk_that_stalls_on_everything_fails_a_full_queue_within_100_seconds_and_serves_on() {
    let mut rig = Rig::new();
    let start = rig.controller.now();
    rig.controller.state().drive().stalls_at = 0..u64::MAX;
    assert_eq!(rig.run(&writes()).unwrap(), [Some(Failure::TimedOut); 32]);
    assert!(rig.controller.now().since(start) < Duration::from_secs(100));
    rig.controller.state().drive().stalls_at = 0..0;
    assert_eq!(rig.run(&writes()).unwrap(), [None; 32]);
}

#[test]
fn a_link_that_drops_with_writes_in_the_cache_fails_the_next_flush() {
    let mut rig = Rig::new();
    for (last, failure) in [(write(1), Some(Failure::CacheLost)), (Request::Flush, None)] {
        rig.run(&[last]).unwrap();
        rig.controller.state().ports[2].registers[IS] |= LINK_CHANGE;
        let outcomes = rig.run(&[read(1), Request::Flush, Request::Flush]).unwrap();
        assert_eq!(outcomes, [None, failure, None]);
    }
}

#[test]
fn a_disk_that_stays_away_leaves_a_suspicion_that_fails_the_next_drivers_flush() {
    let mut rig = Rig::new();
    rig.run(&[write(1)]).unwrap();
    rig.controller.state().ports[2].drive = None;
    rig.controller.state().ports[2].registers[IS] |= LINK_CHANGE;
    assert!(rig.disk.collect().is_err() && rig.disk.is_cache_suspect());

    let mut next = Rig::new();
    next.disk.suspect_cache();
    assert_eq!(next.run(&[Request::Flush; 2]).unwrap(), [Some(Failure::CacheLost), None]);
}

#[test]
fn a_bad_patch_does_not_fail_requests_that_were_never_tried() {
    let mut rig = Rig::new();
    rig.controller.state().drive().stalls_at = 7..10;
    // The flush waits for the queue, and the write behind it.
    let outcomes = rig.run(&[read(7), read(8), read(9), Request::Flush, write(1)]).unwrap();
    let late = Some(Failure::TimedOut);
    assert_eq!(outcomes, [late, late, late, None, None]);
}

#[test]
fn a_disk_that_is_pulled_or_swapped_ends_the_driver() {
    let mut smaller = Drive::new("A1");
    smaller.words[102] = 0;
    for other in [None, Some(Drive::new("B2")), Some(smaller)] {
        let mut rig = Rig::new();
        rig.controller.state().ports[2].drive = other;
        rig.controller.state().ports[2].registers[IS] |= LINK_CHANGE;
        assert_eq!(rig.disk.collect().unwrap_err().kind(), ErrorKind::DeviceGone);
        assert!(rig.controller.state().ports[2].drive.iter().all(|it| it.seen == [0xEC]));
    }
}

#[test]
fn a_controller_that_vanishes_or_cannot_stop_ends_the_driver_and_finishes_nothing() {
    for (is_gone, kind) in [(true, ErrorKind::DeviceGone), (false, ErrorKind::DeviceFault)] {
        let mut rig = Rig::new();
        rig.controller.state().drive().stalls_at = 0..1;
        rig.controller.state().is_gone = is_gone;
        rig.controller.state().never_stops = true;
        assert_eq!(rig.run(&[write(0)]).unwrap_err().kind(), kind);
        assert_eq!(rig.disk.take_finished(), None);
    }
}
