//! The fuzz target, and the two halves of the round trip that it shares with the tests.

use super::headers::{TCP_CHECKSUM, find_ip, word};
use super::{Coalescer, Cut, MAX_FRAMES, MAX_PACKET, NOTE_LEN, Note};

/// The frames that `packet` is cut into, or the first `most`.
pub(super) fn cut(packet: &[u8], most: usize) -> Option<Vec<Vec<u8>>> {
    let cut = Cut::of(packet)?;
    let frame = |index| {
        let mut frame = cut.draft(index).to_vec();
        assert!(frame.len() <= cut.draft(0).len());
        cut.finish(index, &mut frame);
        frame
    };
    Some((0..cut.frames().min(most)).map(frame).collect())
}

/// The packets that `frames` are joined into.
pub(super) fn join(frames: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (mut coalescer, frames) = (Coalescer::new(), Vec::from_iter(frames.iter().map(|it| &**it)));
    coalescer.packets(&frames).map(|(_, pieces)| pieces.collect::<Vec<_>>().concat()).collect()
}

/// Panics unless every frame is in exactly one packet, from which it comes back as it was.
pub(super) fn check_round_trip(frames: &[Vec<u8>]) {
    let mut left = frames.to_vec();
    let mut take = |is_it: &dyn Fn(&[u8]) -> bool| {
        left.remove(left.iter().position(|frame| is_it(frame)).expect("a frame has changed"));
    };
    for packet in join(frames) {
        let (note, whole) = packet.split_first_chunk::<NOTE_LEN>().expect("a note");
        assert!(packet.len() <= MAX_PACKET);
        if note == &[0; NOTE_LEN] {
            take(&|frame| frame == whole);
            continue;
        }
        let (network, _) = find_ip(whole).expect("a joined packet has headers");
        // Padding is lost, and a checksum of zero has two spellings.
        let checksums = [network + 10, usize::from(Note::read(note).checksum_start) + TCP_CHECKSUM];
        for back in cut(&packet, MAX_FRAMES).expect("a joined packet can be cut") {
            let is_zero = |frame: &[u8], at: usize| {
                checksums.contains(&(at & !1)) && matches!(word(frame, at & !1), 0 | 0xffff)
            };
            take(&|frame| {
                let is_same =
                    |at| frame[at] == back[at] || is_zero(frame, at) && is_zero(&back, at);
                frame.len() >= back.len() && (0..back.len()).all(is_same)
            });
        }
    }
    assert!(left.is_empty(), "frames were lost");
}

/// Takes `bytes` as changes and a packet. It cuts the packet, changes its frames and joins them.
pub fn fuzz_offloads(bytes: &[u8]) {
    let Some((changes, packet)) = bytes.split_first_chunk::<6>() else { return };
    let mut frames = cut(packet, MAX_FRAMES).unwrap_or_else(|| vec![packet.to_vec(); 2]);
    for &[frame, at, bits] in changes.as_chunks().0 {
        let frame = frames.get_mut(usize::from(frame));
        if let Some(byte) = frame.and_then(|frame| frame.get_mut(usize::from(at))) {
            *byte ^= bits;
        }
    }
    check_round_trip(&frames);
}
