//! From frames to the kernel's packets: joining the consecutive segments of each TCP flow.
//!
//! Frames are joined only if cutting the packet would give the very same frames again. The kernel
//! does not check a joined packet's checksum, so each frame's is checked here. Any other frame goes
//! as it is, for the kernel to judge. A flow's frames keep their order.
//!
//! UDP is left alone, as Linux leaves it: filters and packet sockets would see one datagram.

use super::headers::{
    ACK, IPV4_ID, Layout, PSH, TCP, TCP_CHECKSUM, TCP_FLAGS, TCP_SEQUENCE, find_ip, long, set_word,
    word,
};
use super::{GSO_TCP4, GSO_TCP6, NEEDS_CHECKSUM, NOTE_LEN, Note, sum_of};
use ringway_core::checksum::{Sum, checksum};
use std::iter::{once, successors};
use std::ops::Range;

/// The most frames at a time.
pub const MAX_FRAMES: usize = 64;
/// Ethernet with two tags, IPv6, and TCP with all options.
const MAX_HEADERS: usize = 22 + 40 + 60;

/// A TCP frame with no IP options or extension headers, and no fragment.
#[derive(Clone, Copy)]
struct Segment<'a> {
    layout: Layout,
    /// Without any padding.
    bytes: &'a [u8],
}

impl<'a> Segment<'a> {
    fn of(frame: &'a [u8]) -> Option<Self> {
        let ip @ (network, is_ipv6) = find_ip(frame)?;
        let header = frame.get(network..network + if is_ipv6 { 40 } else { 20 })?;
        let is_fragment = !is_ipv6 && word(header, 6) & 0x3fff != 0;
        if header[if is_ipv6 { 6 } else { 9 }] != TCP || is_fragment {
            return None;
        }
        let layout = Layout::new(frame, ip, network + header.len(), false)?;
        let (field, origin) = layout.ip_length();
        let bytes = frame.get(..origin + usize::from(word(frame, field)))?;
        (layout.payload <= bytes.len().min(MAX_HEADERS)).then_some(Self { layout, bytes })
    }

    fn addresses(self) -> &'a [u8] {
        let Layout { transport, is_ipv6, .. } = self.layout;
        &self.bytes[transport - if is_ipv6 { 32 } else { 8 }..transport]
    }

    fn tcp(self) -> &'a [u8] {
        &self.bytes[self.layout.transport..]
    }

    fn len(self) -> usize {
        self.bytes.len() - self.layout.payload
    }

    fn is_of_flow(self, other: Self) -> bool {
        long(self.tcp(), 0) == long(other.tcp(), 0) && self.addresses() == other.addresses()
    }

    /// Whether it carries data, and no flag that must be seen by itself.
    fn is_plain(self) -> bool {
        self.tcp()[TCP_FLAGS] & !PSH == ACK && self.len() > 0
    }

    fn is_pushed(self) -> bool {
        self.tcp()[TCP_FLAGS] & PSH != 0
    }

    /// The pseudo-header's sum, for `len` bytes of TCP.
    fn pseudo_header(self, len: usize) -> u16 {
        !Sum::of(self.addresses()).plus(TCP).plus(len as u32).checksum()
    }

    fn is_intact(self) -> bool {
        let Layout { network, transport, is_ipv6, .. } = self.layout;
        (is_ipv6 || checksum(&self.bytes[network..transport]) == 0)
            && sum_of(self.tcp()).plus(self.pseudo_header(self.tcp().len())).checksum() == 0
    }

    /// Whether its headers are those of the frame behind `run`, which starts with `first`.
    fn follows(self, first: Self, run: &Run) -> bool {
        let Layout { network: ip, transport: tcp, payload, is_ipv6, .. } = self.layout;
        let same = |range: Range<usize>| self.bytes[range.clone()] == first.bytes[range];
        let (id, sequence) = (ip + IPV4_ID, tcp + TCP_SEQUENCE);
        // The gaps are the lengths, the checksums, the flags and the two numbers that count up.
        let is_ip_next = || match is_ipv6 {
            true => same(0..ip + 4) && same(ip + 6..tcp),
            false => {
                [0..ip + 2, ip + 6..ip + 10].into_iter().all(same)
                    && word(self.bytes, id) == word(first.bytes, id).wrapping_add(run.frames as u16)
            }
        };
        let tcp_parts = [tcp + 8..tcp + 13, tcp + 14..tcp + 16, tcp + 18..payload];
        self.layout == first.layout
            && long(self.bytes, sequence)
                == long(first.bytes, sequence).wrapping_add(run.len as u32)
            && is_ip_next()
            && tcp_parts.into_iter().all(same)
    }

    /// Writes the note and headers of its run's packet, as Linux would for one of its own.
    fn write_head(self, run: &Run, head: &mut [u8]) {
        let layout @ Layout { transport, payload, .. } = self.layout;
        let note = Note {
            flags: NEEDS_CHECKSUM,
            kind: if layout.is_ipv6 { GSO_TCP6 } else { GSO_TCP4 },
            header_len: payload as u16,
            segment_len: self.len() as u16,
            checksum_start: transport as u16,
            checksum_offset: TCP_CHECKSUM as u16,
        };
        head[..NOTE_LEN].copy_from_slice(&note.bytes());
        let (headers, end) = (&mut head[NOTE_LEN..][..payload], payload + run.len);
        headers.copy_from_slice(&self.bytes[..payload]);
        layout.set_end(headers, end);
        set_word(headers, transport + TCP_CHECKSUM, self.pseudo_header(end - transport));
        headers[transport + TCP_FLAGS] |= if run.is_pushed { PSH } else { 0 };
    }
}

/// Frames that become one packet.
#[derive(Default)]
struct Run {
    first: usize,
    last: usize,
    frames: usize,
    /// The length of the headers, and of all the payload.
    headers: usize,
    len: usize,
    is_pushed: bool,
    is_open: bool,
}

/// Plans the packets for one batch of frames after another, and copies no payload.
pub struct Coalescer {
    runs: Vec<Run>,
    /// For each frame, where its payload ends, and the next frame of its run.
    links: [(usize, Option<usize>); MAX_FRAMES],
    /// For each run of several frames, the note and the headers of its packet.
    heads: Box<[[u8; NOTE_LEN + MAX_HEADERS]; MAX_FRAMES]>,
}

impl Coalescer {
    pub fn new() -> Self {
        let runs = Vec::with_capacity(MAX_FRAMES);
        Self { runs, links: [(0, None); _], heads: Box::new([[0; _]; _]) }
    }

    /// The packets for up to [`MAX_FRAMES`] frames: for each, how many frames it has, and the
    /// pieces of its bytes, which are one more.
    pub fn packets<'a>(
        &'a mut self,
        frames: &'a [&'a [u8]],
    ) -> impl Iterator<Item = (usize, impl Iterator<Item = &'a [u8]>)> {
        self.plan(frames);
        let Self { runs, links, heads } = &*self;
        runs.iter().zip(heads.iter()).map(move |(run, head)| {
            let is_joined = run.frames > 1;
            let head = if is_joined { &head[..NOTE_LEN + run.headers] } else { &[0; NOTE_LEN] };
            let body = move |index: usize| match is_joined {
                true => &frames[index][run.headers..links[index].0],
                false => frames[index],
            };
            let indices = successors(Some(run.first), |&index| links[index].1);
            (run.frames, once(head).chain(indices.map(body)))
        })
    }

    fn plan(&mut self, frames: &[&[u8]]) {
        self.runs.clear();
        // The first segment of each run since a frame of no known flow, which nothing may overtake.
        let mut leaders: Vec<(usize, Segment<'_>)> = Vec::new();
        for (index, frame) in frames.iter().enumerate() {
            let segment = Segment::of(frame);
            self.links[index] = (segment.map_or(0, |it| it.bytes.len()), None);
            let mut run = Run { first: index, last: index, frames: 1, ..Run::default() };
            if let Some(segment) = segment {
                let latest = leaders.iter().rfind(|(_, first)| first.is_of_flow(segment));
                if latest.is_some_and(|&(run, first)| self.append(run, first, index, segment)) {
                    continue;
                }
                (run.headers, run.len) = (segment.layout.payload, segment.len());
                run.is_open = segment.is_plain() && !segment.is_pushed();
                leaders.push((self.runs.len(), segment));
            } else {
                leaders.clear();
            }
            self.runs.push(run);
        }
        for (run, head) in self.runs.iter().zip(self.heads.iter_mut()) {
            if run.frames > 1
                && let Some(first) = Segment::of(frames[run.first])
            {
                first.write_head(run, head);
            }
        }
    }

    /// Adds frame `index` to a run of its flow, if it goes on where that ends.
    fn append(&mut self, run: usize, first: Segment<'_>, index: usize, next: Segment<'_>) -> bool {
        let run = &mut self.runs[run];
        let fits = run.is_open
            && next.is_plain()
            && next.len() <= first.len()
            && next.bytes.len() + run.len - next.layout.network <= 0xffff
            && next.follows(first, run)
            && (run.frames > 1 || first.is_intact())
            && next.is_intact();
        if fits {
            self.links[run.last].1 = Some(index);
            (run.last, run.frames, run.len) = (index, run.frames + 1, run.len + next.len());
            run.is_pushed = next.is_pushed();
            run.is_open = next.len() == first.len() && !run.is_pushed;
        }
        fits
    }
}
