//! From the kernel's packets to frames: segmentation, and finishing checksums.

use super::headers::{
    CWR, FIN, IPV4_ID, Layout, PSH, TCP_FLAGS, TCP_SEQUENCE, UDP_CHECKSUM, find_ip, long, set_word,
    word,
};
use super::{
    GSO_ECN, GSO_NONE, GSO_TCP4, GSO_TCP6, GSO_UDP, NEEDS_CHECKSUM, NOTE_LEN, Note, sum_of,
};
use ringway_core::checksum::Sum;

const ETHERNET_HEADER: usize = 14;

/// A packet, and how it is cut into frames.
///
/// Each frame is made by copying its [draft](Self::draft), and [finishing](Self::finish) the copy.
pub struct Cut<'a> {
    /// The packet without its note.
    whole: &'a [u8],
    /// Where an unfinished checksum starts counting, and its offset from there.
    checksum: Option<(usize, usize)>,
    /// The headers that are repeated, and the payload that goes behind each copy.
    segments: Option<(Layout, usize)>,
}

impl<'a> Cut<'a> {
    /// Gives `None` for a packet that does not fit its note.
    pub fn of(packet: &'a [u8]) -> Option<Self> {
        let (note, whole) = packet.split_first_chunk::<NOTE_LEN>()?;
        let note = Note::read(note);
        let (start, offset) = (note.checksum_start.into(), note.checksum_offset.into());
        let checksum = (note.flags & NEEDS_CHECKSUM != 0).then_some((start, offset));
        if whole.len() < checksum.map_or(0, |_| start + offset + 2).max(ETHERNET_HEADER) {
            return None;
        }
        let is_udp = match note.kind & !GSO_ECN {
            GSO_NONE => return Some(Self { whole, checksum, segments: None }),
            GSO_TCP4 | GSO_TCP6 => false,
            GSO_UDP => true,
            _ => return None,
        };
        let layout = Layout::new(whole, find_ip(whole)?, checksum?.0, is_udp)?;
        let is_sound = offset == layout.checksum_offset()
            && note.segment_len > 0
            && whole.len() - layout.ip_length().1 <= 0xffff;
        let segments = Some((layout, note.segment_len.into()));
        is_sound.then_some(Self { whole, checksum, segments })
    }

    /// How many frames it makes. None is longer than the first.
    pub fn frames(&self) -> usize {
        let count = |(layout, len): (Layout, _)| (self.whole.len() - layout.payload).div_ceil(len);
        self.segments.map_or(1, count).max(1)
    }

    /// As many bytes as frame `index` has, with its payload in place.
    pub fn draft(&self, index: usize) -> &'a [u8] {
        let Some((layout, len)) = self.segments else { return self.whole };
        &self.whole[index * len..self.whole.len().min(layout.payload + (index + 1) * len)]
    }

    /// Makes frame `index` out of a copy of its draft.
    pub fn finish(&self, index: usize, frame: &mut [u8]) {
        if let Some((layout, len)) = self.segments {
            self.put_headers(layout, index, index * len, frame);
        }
        if let Some((start, offset)) = self.checksum {
            // The field's present value stands in for the pseudo-header.
            let checksum = match sum_of(&frame[start..]).checksum() {
                0 if offset == UDP_CHECKSUM => 0xffff, // Zero would mean that there is none.
                checksum => checksum,
            };
            set_word(frame, start + offset, checksum);
        }
    }

    fn put_headers(&self, layout: Layout, index: usize, bytes_before: usize, frame: &mut [u8]) {
        let Layout { network, transport, payload, .. } = layout;
        frame[..payload].copy_from_slice(&self.whole[..payload]);
        if !layout.is_ipv6 {
            let id = word(frame, network + IPV4_ID).wrapping_add(index as u16);
            set_word(frame, network + IPV4_ID, id);
        }
        layout.set_end(frame, frame.len());

        // Only the length is changed in the kernel's sum, which has allowed for any routing header.
        let field = transport + layout.checksum_offset();
        let [old, new] = [self.whole.len(), frame.len()].map(|end| (end - transport) as u32);
        let pseudo_header = Sum::default().plus(word(frame, field)).replace(old, new);
        set_word(frame, field, !pseudo_header.checksum());

        if !layout.is_udp {
            let tcp = &mut frame[transport..];
            let sequence = long(tcp, TCP_SEQUENCE).wrapping_add(bytes_before as u32);
            tcp[TCP_SEQUENCE..][..4].copy_from_slice(&sequence.to_be_bytes());
            if index > 0 {
                tcp[TCP_FLAGS] &= !CWR;
            }
            if index + 1 < self.frames() {
                tcp[TCP_FLAGS] &= !(FIN | PSH);
            }
        }
    }
}
