//! Checksums, segmentation and VLAN tags, against frames from an independent library.

use crate::driver::*;
use core::net::{IpAddr, SocketAddr};
use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder, PacketBuilderStep};
use ringway_sim::{Generator, Part};

const CONTEXT: u64 = 1 << 29 | 2 << 20;
const IPV4: u64 = 1 << 10;
const TCP: u64 = 1 << 11;
const IP_CHECKSUM: u64 = 1 << 40;
const L4_CHECKSUM: u64 = 1 << 41;
pub const V4: [&str; 2] = ["66.9.149.187:2794", "161.142.100.80:1766"];
pub const V6: [&str; 2] = ["[3ffe:2501:200:1fff::7]:2794", "[3ffe:2501:200:3::1]:1766"];

fn ip(ends: [&str; 2], id: u16) -> (PacketBuilderStep<IpHeaders>, u16, u16) {
    let [from, to] = ends.map(|end| end.parse::<SocketAddr>().unwrap());
    let ethernet = PacketBuilder::ethernet2([2, 0, 0, 0, 0, 2], [2, 0, 0, 0, 0, 1]);
    let builder = match (from.ip(), to.ip()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => {
            let header = Ipv4Header::new(0, 64, IpNumber::TCP, from.octets(), to.octets()).unwrap();
            ethernet.ip(IpHeaders::Ipv4(
                Ipv4Header { identification: id, ..header },
                Default::default(),
            ))
        }
        (IpAddr::V6(from), IpAddr::V6(to)) => ethernet.ipv6(from.octets(), to.octets(), 64),
        _ => panic!("mixed families"),
    };
    (builder, from.port(), to.port())
}

pub fn tcp(ends: [&str; 2], id: u16, sequence: u32, is_last: bool, payload: &[u8]) -> Vec<u8> {
    let ((builder, from, to), mut bytes) = (ip(ends, id), Vec::new());
    let builder = builder.tcp(from, to, sequence, 1000).ack(1);
    if is_last { builder.psh().fin() } else { builder }.write(&mut bytes, payload).unwrap();
    bytes
}

pub fn udp(ends: [&str; 2], payload: &[u8]) -> Vec<u8> {
    let ((builder, from, to), mut bytes) = (ip(ends, 0), Vec::new());
    builder.udp(from, to).write(&mut bytes, payload).unwrap();
    bytes
}

/// Leaves the checksums as a driver does, and gives the context's and the command's bits.
fn unfinish(packet: &mut [u8], is_tcp: bool, counts_length: bool) -> ([u64; 2], u64) {
    let is_ipv4 = packet[12] == 8;
    let (addresses, start) = if is_ipv4 { (26..34, 34) } else { (22..54, 54) };
    let words =
        packet[addresses].chunks(2).map(|pair| usize::from(pair[0]) << 8 | usize::from(pair[1]));
    let length = if counts_length { packet.len() - start } else { 0 };
    let (protocol, field) = if is_tcp { (6, start + 16) } else { (17, start + 6) };
    let seed = (words.sum::<usize>() + protocol + length) % 0xFFFF;
    packet[field..field + 2].copy_from_slice(&(seed as u16).to_be_bytes());
    if is_ipv4 {
        packet[24..26].fill(0);
    }
    let kind = (u64::from(is_ipv4) * IPV4) | (u64::from(is_tcp) * TCP);
    (
        [14 << 9 | (start as u64 - 14), CONTEXT | kind],
        L4_CHECKSUM | (u64::from(is_ipv4) * IP_CHECKSUM),
    )
}

fn samples() -> impl Iterator<Item = (Vec<u8>, bool)> {
    let both = |ends| [(tcp(ends, 0, 1, true, &frame(33)), true), (udp(ends, &frame(33)), false)];
    [V4, V6].into_iter().flat_map(both)
}

#[test]
fn transmit_checksums_are_finished() {
    let mut driver = Driver::running();
    for (expected, is_tcp) in samples() {
        let mut packet = expected.clone();
        let (context, command) = unfinish(&mut packet, is_tcp, true);
        driver.push(context);
        driver.queue(&packet, whole(packet.len()) | command);
        driver.flush();
        assert_eq!(driver.outgoing.frames.pop_front(), Some(expected));
    }
    driver.assert_clean();
}

#[test]
fn segmentation_gives_the_segments_of_a_software_stack_even_on_a_slow_wire() {
    for ends in [V4, V6] {
        let (mut driver, payload) = (Driver::running(), frame(20_001));
        let mut packet = tcp(ends, 0xFFFE, u32::MAX - 5, true, &payload);
        let ([lengths, context], command) = unfinish(&mut packet, true, false);
        driver.push([lengths, context | 20 << 40 | 1448 << 48]);
        driver.queue(
            &packet,
            ADVANCED | EOP | IFCS | 1 << 31 | command | packet.len() as u64 | 20_001 << 46,
        );
        driver.outgoing.limit = Some(1);
        driver.flush();
        for (number, piece) in (0u16..).zip(payload.chunks(1448)) {
            let sequence = (1448 * u32::from(number)).wrapping_sub(6);
            let expected = tcp(ends, number.wrapping_sub(2), sequence, number == 13, piece);
            assert_eq!(driver.outgoing.frames.pop_front(), Some(expected), "segment {number}");
            assert_eq!(driver.step(), number < 13);
        }
        driver.assert_clean();
    }
}

#[test]
fn receive_checksums_are_judged() {
    let mut driver = Driver::running();
    let mut errors = |packet: &[u8]| {
        let status = driver.receive(packet).unwrap().0[1] as u32;
        assert!(status & 1 << 5 != 0);
        status >> 30
    };
    for (mut packet, _) in samples() {
        assert_eq!(errors(&packet), 0);
        packet[60] ^= 1;
        assert_eq!(errors(&packet), 1);
    }
    let mut aged = udp(V4, &frame(33));
    aged[22] -= 1;
    assert_eq!(errors(&aged), 2);
}

#[test]
fn only_an_82599_flags_a_udp_checksum_of_zero() {
    for (part, error) in [(Part::I82599Xaui, 1), (Part::X552Backplane, 0)] {
        let (words, _) = Driver::of(part).started().receive(&Generator::frame(0)).unwrap();
        assert_eq!((words[0], words[1] >> 30 & 3), (0x210, error));
    }
}

#[test]
fn vlan_tags_are_inserted_filtered_and_stripped() {
    let mut driver = Driver::running();
    driver.push([0x2005 << 16, CONTEXT]);
    driver.queue(&frame(80), whole(80) | 1 << 30);
    driver.queue(&frame(80), 80 | EOP | IFCS | 1 << 30 | 0x2005 << 48);
    driver.flush();
    let tagged = [&frame(80)[..12], &[0x81, 0, 0x20, 5], &frame(80)[12..]].concat();
    assert_eq!(driver.outgoing.frames, [tagged.clone(), tagged.clone()]);
    driver.or(RXDCTL, 1 << 30);
    driver.or(0x5088, 1 << 30);
    assert!(driver.receive(&tagged).is_none());
    driver.set(0xA000, 1 << 5);
    assert_eq!(driver.receive(&tagged), Some(([0, 0x2005 << 48 | 80 << 32 | 0xB], frame(80))));
    driver.assert_clean();
}
