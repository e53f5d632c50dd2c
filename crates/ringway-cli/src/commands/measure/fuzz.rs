//! Feeds hostile frames to the reader and the tally. `fuzz/` includes this file.

use super::{
    frames::{Arrival, Tag, answer_arp, read},
    tally::{Counts, Tally},
};
use crate::commands::generate::traffic::{Path, Traffic};

const TAG: Tag = Tag { run: 0x1234_5678, trial: 7, direction: 0, is_learning: false };
const SENT: u64 = 1 << 40;

/// Takes `bytes` as one frame, and then as changes to frames of a trial.
pub fn check(bytes: &[u8]) {
    let path = Path::from_mac([2; 6]);
    if let Some(answer) = answer_arp(bytes, &path) {
        assert_eq!((answer.len(), &answer[..6]), (42, &bytes[22..28]));
        assert_eq!(
            answer_arp(&answer, &path),
            None,
            "two testers would answer each other for ever"
        );
    }
    let Some((&extra, changes)) = bytes.split_first() else { return };
    let size = 60 + usize::from(extra);
    if let Arrival::Numbered(_) = read(bytes, TAG, size) {
        assert!(bytes.windows(9).any(|window| window == &TAG.bytes()[..9]));
    }

    let (mut traffic, mut tally) = (Traffic::new(&path, size, 3, &TAG.bytes()), Tally::new());
    tally.counts.sent = SENT;
    let changes = changes.as_chunks().0;
    for (number, &[at, bits, length, shift]) in (0..).zip(changes) {
        let mut frame = traffic.template().to_vec();
        traffic.stamp(&mut frame);
        let at = usize::from(at) % size;
        frame[at] ^= bits;
        if shift & 0x80 != 0 {
            frame.splice(12..12, [0x81, 0, 0, 5]);
        }
        let whole = frame.len();
        frame.resize(whole.saturating_add_signed(isize::from(length as i8) / 64), 0);
        // A device may change the MAC addresses, and may clear the UDP checksum.
        let is_intact = frame.len() == whole && (bits == 0 || at < 12);
        match read(&frame, TAG, size) {
            Arrival::Numbered(found) => {
                assert!(found == number && frame.len() == whole);
                assert!(is_intact || (40..42).contains(&at));
            }
            other => assert!(!is_intact && matches!(other, Arrival::Corrupted | Arrival::Foreign)),
        }
        tally.arrive(u64::from(bits) << (shift % 64), u64::from(length) << (shift % 64));
    }
    let Counts { received, duplicated, late, corrupted, .. } = tally.counts;
    assert_eq!(received + duplicated + late + corrupted, changes.len() as u64);
    assert_eq!(tally.latency.len(), received);
}
