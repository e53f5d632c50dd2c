//! Reads, writes and flushes on a disk that works.

use crate::controller::{Controller, NCQ, State};
use crate::drive::Drive;
use crate::rig::{Rig, read, write};
use ringway_drivers::ahci::{Failure, MAX_REQUEST_BYTES, Request};

#[test]
fn data_reaches_its_sectors_and_comes_back_on_every_kind_of_disk() {
    type Change = fn(&mut State);
    let kinds: [(Change, u8, usize); 6] = [
        (|_| {}, 32, 32),
        (|it| it.has_msi = false, 32, 32),
        (|it| it.drive().words[75] = 6, 7, 7),
        (|it| it.capabilities &= !(0b11100 << 8), 4, 4),
        (|it| it.capabilities &= !NCQ, 2, 1),
        (
            |it| {
                (it.drive().words[106], it.drive().words[117], it.drive().sector_bytes) =
                    (0x5000, 2048, 4096)
            },
            32,
            32,
        ),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (change, depth, most_queued) in kinds {
        let controller = Controller::new();
        change(&mut controller.state());
        let mut rig = Rig::on(&controller).unwrap();
        let opened_at = controller.state().now;
        let size = controller.state().drive().sector_bytes;
        let pieces = (0..depth).map(|tag| {
            let len = if tag == 0 { MAX_REQUEST_BYTES as usize } else { size * random.usize(1..4) };
            let data: Vec<u8> = (0..len).map(|_| random.u8(..)).collect();
            controller.state().store(rig.buffer(tag), &data);
            (random.u64(..Drive::SECTORS - 512) * size as u64, data)
        });
        let mut pieces: Vec<_> = pieces.collect();
        let writes = pieces
            .iter()
            .map(|&(offset, ref data)| Request::Write { offset, bytes: data.len() as u32 });
        assert_eq!(rig.run(&writes.collect::<Vec<_>>()).unwrap(), vec![None; depth.into()]);
        for (offset, data) in &pieces {
            assert_eq!(controller.state().drive().cache[&(offset / size as u64)], data[..size]);
        }
        pieces.rotate_left(1);
        let reads = pieces
            .iter()
            .map(|&(offset, ref data)| Request::Read { offset, bytes: data.len() as u32 });
        assert_eq!(rig.run(&reads.collect::<Vec<_>>()).unwrap(), vec![None; depth.into()]);
        let state = controller.state();
        for ((_, data), tag) in pieces.iter().zip(0..) {
            assert!(state.load(rig.buffer(tag), data.len()) == *data);
        }
        assert_eq!((rig.disk.depth(), state.most_queued), (depth, most_queued));
        assert_eq!(state.now, opened_at, "a request had to wait for the clock");
    }
}

#[test]
fn a_flush_runs_alone_and_in_its_turn() {
    let mut rig = Rig::new();
    rig.controller.state().drive().seen.clear();
    let requests = [write(1), write(2), Request::Flush, write(3), read(1), Request::Flush];
    assert_eq!(rig.run(&requests).unwrap(), [None; 6]);
    let mut state = rig.controller.state();
    assert_eq!(state.drive().seen, [0x61, 0x61, 0xEA, 0x60, 0x61, 0xEA]);
    assert_eq!(state.drive().medium.len(), 3);
}

#[test]
fn a_request_that_does_not_fit_never_reaches_the_disk() {
    let mut rig = Rig::new();
    rig.controller.state().drive().seen.clear();
    let end = Drive::SECTORS * 512;
    let wrong =
        [(0, 0), (0, 100), (100, 512), (0, MAX_REQUEST_BYTES + 512), (end, 512), (!511, 512)];
    let requests = wrong.map(|(offset, bytes)| Request::Write { offset, bytes });
    assert_eq!(rig.run(&requests).unwrap(), [Some(Failure::Invalid); 6]);
    assert_eq!(rig.controller.state().drive().seen, []);
    assert_eq!(rig.run(&[write(Drive::SECTORS - 1)]).unwrap(), [None]);
}
