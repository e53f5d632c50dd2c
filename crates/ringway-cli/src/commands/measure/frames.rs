//! The tag on each frame that is sent, and the reading of frames that arrive, at fixed offsets.

use ringway_core::MIN_FRAME;

use crate::commands::generate::traffic::{
    IP, PROTOCOL_UDP, Path, SEQUENCE, UDP, UDP_CHECKSUM, checksum, sum,
};

const ETHER_TYPE: usize = 12;
const VLAN_TAG: usize = 4;
const ARP_FOR_IPV4: [u8; 9] = [0x08, 0x06, 0, 1, 0x08, 0x00, 6, 4, 0];
const ARP_REQUEST: u8 = 1;
const ARP_REPLY: u8 = 2;

/// What follows a frame's number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tag {
    pub run: u32,
    pub trial: u32,
    pub direction: u8,
    pub is_learning: bool,
}

impl Tag {
    pub fn bytes(self) -> [u8; 10] {
        let ([a, b, c, d], [e, f, g, h]) = (self.run.to_be_bytes(), self.trial.to_be_bytes());
        [a, b, c, d, e, f, g, h, self.direction, self.is_learning.into()]
    }
}

#[derive(Debug, PartialEq)]
pub enum Arrival {
    /// A frame of the trial, with its number.
    Numbered(u64),
    /// One of the trial's learning frames.
    Learning,
    /// A frame of an earlier trial.
    Late,
    Corrupted,
    Foreign,
}

/// Reads a frame that arrived where those of `size` bytes with `tag` should.
///
/// A device may change the addresses, ports and TTL, and add a VLAN tag.
#[inline]
pub fn read(frame: &[u8], tag: Tag, size: usize) -> Arrival {
    let has_vlan = frame.get(ETHER_TYPE..IP) == Some(&[0x81, 0x00]);
    let frame = if has_vlan { &frame[VLAN_TAG..] } else { frame };
    let Some((head, padding)) = frame.split_first_chunk::<MIN_FRAME>() else {
        return Arrival::Foreign;
    };
    let (found, wanted) = (&head[SEQUENCE.end..], tag.bytes());
    if head[ETHER_TYPE..=IP] != [0x08, 0x00, 0x45] || found[..4] != wanted[..4] {
        return Arrival::Foreign;
    }
    // The padding is zeros, which add nothing to a sum.
    let udp_sum = u64::from(PROTOCOL_UDP) + sum(&head[UDP + 4..UDP + 6]) + sum(&head[IP + 12..]);
    let is_intact = checksum(sum(&head[IP..UDP])) == 0
        && (checksum(udp_sum) == 0 || head[UDP_CHECKSUM..SEQUENCE.start] == [0, 0])
        && padding.iter().fold(0, |bits, byte| bits | byte) == 0;
    match (found[4..8] == wanted[4..8], found[9] != 0) {
        _ if !is_intact => Arrival::Corrupted,
        _ if found[8] != tag.direction => Arrival::Foreign,
        (false, _) => Arrival::Late,
        _ if frame.len() != size => Arrival::Corrupted,
        (true, true) => Arrival::Learning,
        (true, false) => {
            Arrival::Numbered(u64::from_be_bytes(std::array::from_fn(|at| head[SEQUENCE][at])))
        }
    }
}

/// The answer, if `frame` asks by ARP for the source of `own`.
pub fn answer_arp(frame: &[u8], own: &Path) -> Option<Vec<u8>> {
    let frame = frame.first_chunk::<42>()?;
    let (asker, target) = (&frame[22..32], &frame[38..]);
    let is_request = frame[ETHER_TYPE..21] == ARP_FOR_IPV4 && frame[21] == ARP_REQUEST;
    (is_request && target == own.source).then(|| {
        let mac = &own.source_mac;
        [&asker[..6], mac, &ARP_FOR_IPV4, &[ARP_REPLY], mac, target, asker].concat()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::generate::traffic::Traffic;

    const TAG: Tag = Tag { run: 0x1234_5678, trial: 7, direction: 0, is_learning: false };

    fn frame(tag: Tag, size: usize) -> Vec<u8> {
        let mut traffic = Traffic::new(&Path::from_mac([2; 6]), size, 1, &tag.bytes());
        let mut frame = traffic.template().to_vec();
        (0..=300).for_each(|_| traffic.stamp(&mut frame));
        frame
    }

    #[test]
    fn frames_are_told_apart() {
        let mut in_vlan = frame(TAG, 99);
        in_vlan.splice(12..12, [0x81, 0, 0, 5]);
        for (frame, arrival) in [
            (frame(TAG, 99), Arrival::Numbered(300)),
            (in_vlan, Arrival::Numbered(300)),
            (frame(TAG, 99)[..98].to_vec(), Arrival::Corrupted),
            (frame(Tag { is_learning: true, ..TAG }, 99), Arrival::Learning),
            (frame(Tag { trial: 6, ..TAG }, 60), Arrival::Late),
            (frame(Tag { direction: 1, ..TAG }, 99), Arrival::Foreign),
            (frame(Tag { run: 1, ..TAG }, 99), Arrival::Foreign),
        ] {
            assert_eq!(read(&frame, TAG, 99), arrival);
        }
    }

    #[test]
    fn no_flipped_bit_or_cut_goes_unnoticed() {
        let whole = frame(TAG, 99);
        for bit in 8 * ETHER_TYPE..8 * whole.len() {
            let mut frame = whole.clone();
            frame[bit / 8] ^= 1 << (bit % 8);
            assert!(matches!(read(&frame, TAG, 99), Arrival::Corrupted | Arrival::Foreign));
        }
        let mut in_vlan = whole.clone();
        in_vlan.splice(12..12, [0x81, 0, 0, 5]);
        for cut in (0..99).flat_map(|length| [&whole[..length], &in_vlan[..length]]) {
            assert!(matches!(read(cut, TAG, 99), Arrival::Corrupted | Arrival::Foreign));
            assert_eq!(answer_arp(cut, &Path::from_mac([2; 6])), None);
        }
    }
}
