//! Frames are built by `etherparse`, which shares no code with what is tested.

use super::fuzz::{check_round_trip, cut, fuzz_offloads, join};
use super::*;
use etherparse::{Ipv4Header, Ipv6Header, TcpHeader, TcpOptionElement, UdpHeader};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
struct Flow {
    is_ipv6: bool,
    is_udp: bool,
    tags: usize,
    port: u16,
    /// The first sequence number and id, which are about to wrap.
    start: u32,
    segment_len: usize,
    payload: Vec<u8>,
}

fn flows() -> impl Strategy<Value = Flow> {
    let sizes = (1..1500_usize, 2..=16_usize, any::<u16>(), any::<u8>());
    (any::<(bool, bool, u16)>(), 0..=2_usize, u32::MAX - 9000.., sizes).prop_map(
        |((is_ipv6, is_udp, port), tags, start, (segment_len, count, rest, seed))| {
            let len = segment_len * count - usize::from(rest) % segment_len;
            let payload = (0..len).map(|at| (at * at / 7) as u8 ^ seed).collect();
            Flow { is_ipv6, is_udp, tags, port, start, segment_len, payload }
        },
    )
}

impl Flow {
    fn frame(&self, index: usize, payload: &[u8], flag: impl Fn(&mut TcpHeader)) -> Vec<u8> {
        let protocol = if self.is_udp { 17 } else { 6 }.into();
        let len = payload.len() as u16 + if self.is_udp { 8 } else { 32 };
        let mut ipv4 = Ipv4Header::new(len, 64, protocol, [10, 0, 0, 1], [10, 0, 0, 2]).unwrap();
        ipv4.identification = (self.start as u16 | 0xfff8).wrapping_add(index as u16);
        ipv4.header_checksum = ipv4.calc_header_checksum();
        let (source, destination) = ([0xfd; 16], [0xfc; 16]);
        let mut ipv6 = Ipv6Header { source, destination, hop_limit: 64, ..Default::default() };
        (ipv6.payload_length, ipv6.next_header) = (len, protocol);

        let sequence = self.start.wrapping_add((index * self.segment_len) as u32);
        let mut tcp = TcpHeader::new(self.port, 80, sequence, 512);
        tcp.set_options(&[TcpOptionElement::Timestamp(1, 2)]).unwrap();
        tcp.ack = true;
        flag(&mut tcp);
        let mut udp =
            UdpHeader { source_port: self.port, destination_port: 7, length: len, checksum: 0 };
        let ip = if self.is_ipv6 {
            tcp.checksum = tcp.calc_checksum_ipv6(&ipv6, payload).unwrap();
            udp.checksum = udp.calc_checksum_ipv6(&ipv6, payload).unwrap();
            [&[0x86, 0xdd][..], &ipv6.to_bytes()].concat()
        } else {
            tcp.checksum = tcp.calc_checksum_ipv4(&ipv4, payload).unwrap();
            udp.checksum = udp.calc_checksum_ipv4(&ipv4, payload).unwrap();
            [&[8, 0][..], &ipv4.to_bytes()].concat()
        };
        let transport = if self.is_udp { udp.to_bytes().to_vec() } else { tcp.to_bytes().to_vec() };
        [&[2; 12][..], &[0x81, 0, 0, 5].repeat(self.tags), &ip, &transport, payload].concat()
    }

    /// Its frames, with TCP's `flag` for the first and the last set by the caller.
    fn frames_with(&self, flag: impl Fn(&mut TcpHeader, bool, bool)) -> Vec<Vec<u8>> {
        let last = (self.payload.len() - 1) / self.segment_len;
        let frame =
            |(index, payload)| self.frame(index, payload, |it| flag(it, index == 0, index == last));
        self.payload.chunks(self.segment_len).enumerate().map(frame).collect()
    }

    fn frames(&self) -> Vec<Vec<u8>> {
        self.frames_with(|tcp, _, is_last| tcp.psh = is_last)
    }

    /// The one packet that Linux would make of it.
    fn packet(&self, flag: impl Fn(&mut TcpHeader)) -> Vec<u8> {
        let mut whole = self.frame(0, &self.payload, flag);
        let start = 14 + 4 * self.tags + if self.is_ipv6 { 40 } else { 20 };
        let (kind, offset, protocol, header) = match (self.is_udp, self.is_ipv6) {
            (true, _) => (5, 6, 17_u8, 8),
            (false, is_ipv6) => (if is_ipv6 { 4 } else { 1 }, 16, 6, 32),
        };
        let addresses = &whole[start - if self.is_ipv6 { 32 } else { 8 }..start];
        let sum = Sum::of(addresses).plus(protocol).plus((whole.len() - start) as u32);
        whole[start + offset..][..2].copy_from_slice(&(!sum.checksum()).to_be_bytes());
        let words = [start + header, self.segment_len, start, offset];
        [&[1, kind][..], words.map(|it| (it as u16).to_ne_bytes()).as_flattened(), &whole].concat()
    }
}

fn alone(frame: &[u8]) -> Vec<u8> {
    [&[0; NOTE_LEN], frame].concat()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_fast_sum_is_the_plain_one(
        bytes in prop::collection::vec(prop_oneof![9 => Just(0xff), 1 => any::<u8>()], 1..300),
    ) {
        prop_assert_eq!(sum_of(&bytes).checksum(), Sum::of(&bytes).checksum());
    }

    #[test]
    fn a_packet_is_cut_into_the_frames_of_its_flow(flow in flows()) {
        let packet = flow.packet(|tcp| (tcp.cwr, tcp.psh, tcp.fin) = (true, true, true));
        let frames =
            flow.frames_with(|tcp, first, last| (tcp.cwr, tcp.psh, tcp.fin) = (first, last, last));
        prop_assert_eq!(cut(&packet, usize::MAX), Some(frames));
    }

    #[test]
    fn a_single_frame_gets_its_checksum(flow in flows()) {
        let mut packet = flow.packet(|_| {});
        packet[1] = GSO_NONE;
        prop_assert_eq!(cut(&packet, 9), Some(vec![flow.frame(0, &flow.payload, |_| {})]));
    }

    #[test]
    fn mingled_and_padded_flows_become_a_packet_each(mut flows in [flows(), flows(), flows()]) {
        flows.iter_mut().zip(1..).for_each(|(flow, port)| (flow.port, flow.is_udp) = (port, false));
        let each = flows.each_ref().map(Flow::frames);
        let mingled = (0..16).flat_map(|at| each.iter().filter_map(move |frames| frames.get(at)));
        let padded: Vec<_> = mingled.map(|frame| [frame, &[0xee; 3][..]].concat()).collect();
        prop_assert_eq!(join(&padded), flows.map(|flow| flow.packet(|tcp| tcp.psh = true)));
    }

    #[test]
    fn a_damaged_frame_goes_alone(
        flow in flows(), victim: usize, at in prop_oneof![0..90_usize, any::<usize>()], bit in 0..8,
    ) {
        let mut frames = Flow { is_udp: false, ..flow }.frames();
        let victim = victim % frames.len();
        let at = at % frames[victim].len();
        frames[victim][at] ^= 1_u8 << bit;
        prop_assert!(join(&frames).contains(&alone(&frames[victim])));
        check_round_trip(&frames);
    }

    #[test]
    fn lost_repeated_and_swapped_frames_keep_their_order(
        flow in flows(), picks in prop::collection::vec((0..16_usize, 1..6_usize), 1..12),
    ) {
        let all = flow.frames();
        let stretch = |(start, len)| all.iter().cycle().skip(start).take(len).cloned();
        let frames: Vec<_> = picks.into_iter().flat_map(stretch).collect();
        let back: Vec<_> = join(&frames).iter().flat_map(|it| cut(it, 99).unwrap()).collect();
        prop_assert_eq!(back, frames);
    }

    #[test]
    fn no_changed_byte_or_cut_upsets_either(
        flow in flows(), changes: [u8; 6], edits in any::<[(u8, u8); 2]>(), len in 0..400_usize,
    ) {
        let mut bytes = [&changes.map(|it| it % 80), &flow.packet(|_| {})[..]].concat();
        fuzz_offloads(&bytes);
        for (at, byte) in edits {
            let at = usize::from(at % 100) % bytes.len();
            bytes[at] = byte;
            fuzz_offloads(&bytes);
        }
        fuzz_offloads(&bytes[..len.min(bytes.len())]);
    }
}

fn tcp_flow(segment_len: usize, count: usize) -> Flow {
    let payload = vec![7; segment_len * count];
    Flow { is_ipv6: false, is_udp: false, tags: 0, port: 1, start: 0, segment_len, payload }
}

#[test]
fn a_packet_ends_before_its_length_would_overflow() {
    let frames = tcp_flow(8000, 20).frames();
    let counts: Vec<_> = join(&frames).iter().map(|it| Cut::of(it).unwrap().frames()).collect();
    assert_eq!(counts, [8, 8, 4]);
}

#[test]
fn datagrams_stay_apart() {
    let frames = Flow { is_udp: true, ..tcp_flow(100, 3) }.frames();
    assert_eq!(join(&frames), frames.iter().map(|it| alone(it)).collect::<Vec<_>>());
}

#[test]
fn flags_gaps_and_frames_of_no_known_flow_end_a_run() {
    let flow = tcp_flow(100, 3);
    let oddities: [fn(&mut TcpHeader); 8] = [
        |tcp| tcp.syn = true,
        |tcp| tcp.rst = true,
        |tcp| tcp.urg = true,
        |tcp| tcp.cwr = true,
        |tcp| tcp.ece = true,
        |tcp| tcp.window_size += 1,
        |tcp| tcp.sequence_number += 1,
        |tcp| tcp.acknowledgment_number += 1,
    ];
    let mut frames = flow.frames();
    let mut odd_ones = oddities.map(|flag| flow.frame(1, &[7; 100], flag)).to_vec();
    odd_ones.push(flow.frame(1, &[], |_| {}));
    for odd in odd_ones {
        let frames = [frames[0].clone(), odd, frames[1].clone()];
        assert_eq!(join(&frames), frames.map(|frame| alone(&frame)));
    }
    frames.insert(1, vec![0xff; 60]);
    assert_eq!(join(&frames[..3]), frames[..3].iter().map(|it| alone(it)).collect::<Vec<_>>());
}
