//! The NAT as a hop and a host, and what it refuses.

use crate::packets::Kind::{Ping, Pong, Tcp, Udp};
use crate::packets::{ACK, Body, Message, Packet, checksum};
use crate::rig::*;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use ringway_core::{Cause, PortId, Verdict};
use ringway_functions::{Nat, NatConfig, fuzz_nat, testing::mend_checksum};
use std::net::{Ipv4Addr, SocketAddrV4};

const CLIENT: SocketAddrV4 = at(HOSTS[0], 5000);
const MAPPED: SocketAddrV4 = at(PUBLIC, 5000);
const SERVER: SocketAddrV4 = at(SERVERS[0], 80);

fn reply(port: usize, cause: Cause) -> Verdict {
    Verdict::reply(PortId::new(port), cause)
}

fn arp(operation: u8, from: Ipv4Addr, to: Ipv4Addr) -> Vec<u8> {
    let (receiver, target) = if operation == 1 { ([0xff; 6], [0; 6]) } else { (mac(to), mac(to)) };
    let format = [8, 6, 0, 1, 8, 0, 6, 4, 0, operation];
    let (sender, from, to) = (mac(from), from.octets(), to.octets());
    [&receiver[..], &sender, &format, &sender, &from, &target, &to, &[0; 18]].concat()
}

#[test]
fn it_answers_arp_and_pings_for_its_addresses() {
    let mut rig = Rig::new(&config());
    for (port, asker, own) in [(INSIDE, HOSTS[0], PRIVATE), (OUTSIDE, GATEWAY, PUBLIC)] {
        let answer = (reply(port, Cause::Local), arp(2, own, asker));
        assert_eq!(rig.run(port, &arp(1, asker, own)), answer);
    }
    for (port, from, own) in
        [(INSIDE, CLIENT, PRIVATE), (INSIDE, CLIENT, PUBLIC), (OUTSIDE, SERVER, PUBLIC)]
    {
        let (verdict, frame) = rig.send(port, Message::new(Ping, from, at(own, 0)));
        assert_eq!(verdict, reply(port, Cause::Local));
        assert_eq!(frame[26..34], [own.octets(), from.ip().octets()].concat());
        assert_eq!(frame[34..], Message::new(Pong, at(own, 0), from).bytes());
    }
}

#[test]
fn it_asks_for_its_neighbours_and_follows_a_gateway_that_moves() {
    let mut config = config();
    config.neighbors.clear();
    let mut rig = Rig::new(&config);
    for (input, message, own, neighbor) in [
        (INSIDE, Message::new(Udp, CLIENT, SERVER), PUBLIC, GATEWAY),
        (OUTSIDE, Message::new(Udp, SERVER, MAPPED), PRIVATE, HOSTS[0]),
    ] {
        let request = (reply(1 - input, Cause::NoNeighbor), arp(1, own, neighbor));
        assert_eq!(rig.send(input, message.clone()), request);
        assert_eq!(rig.run(1 - input, &arp(2, neighbor, own)).0, Verdict::drop(Cause::Local));
        for _ in 0..2 {
            assert_eq!(
                rig.send(input, message.clone()).1[..12],
                [mac(neighbor), mac(own)].concat()
            );
        }
    }
    let mut moved = arp(2, GATEWAY, PUBLIC);
    (moved[11], moved[27]) = (0x77, 0x77);
    assert_eq!(rig.run(OUTSIDE, &moved).0, Verdict::drop(Cause::Local));
    assert_eq!(rig.send(INSIDE, Message::new(Udp, CLIENT, SERVER)).1[..6], moved[6..12]);
}

#[test]
fn its_own_errors_quote_the_packet_as_it_came() {
    let mut config = config();
    (config.inside.mtu, config.outside.mtu) = (1000, 1000);
    let mut rig = Rig::new(&config);
    rig.port(Message::new(Udp, CLIENT, SERVER)).unwrap();
    for (port, from, to, own) in
        [(INSIDE, CLIENT, SERVER, PRIVATE), (OUTSIDE, SERVER, MAPPED, PUBLIC)]
    {
        let message = Message::new(Udp, from, to);
        let old = arriving(port, &Packet { ttl: 1, ..message.clone().into() });
        let mut big = arriving(port, &Message { data: vec![1; 973], ..message }.into());
        assert_eq!(rig.run(port, &big).0, Verdict::drop(Cause::NeedsFragmenting));
        big[20] = 0x40;
        mend_checksum(&mut big);
        for (frame, cause, kind, mtu) in
            [(old, Cause::TtlExpired, [11, 0], 0), (big, Cause::NeedsFragmenting, [3, 4], 1000_u16)]
        {
            let (verdict, error) = rig.run(port, &frame);
            assert_eq!(verdict, reply(port, cause));
            assert_eq!(error[26..34], [own.octets(), from.ip().octets()].concat());
            assert_eq!([&error[34..36], &error[40..42]], [kind, mtu.to_be_bytes()]);
            assert_eq!((&error[42..70], checksum(&error[34..])), (&frame[14..42], [0, 0]));
        }
    }
}

#[test]
fn addresses_that_must_not_cross_are_dropped_by_name() {
    let mut rig = Rig::new(&config());
    rig.port(Message::new(Udp, CLIENT, SERVER)).unwrap();
    for (port, from, to, cause) in [
        (INSIDE, "10.0.1.2", "198.51.100.1", Cause::Reserved),
        (INSIDE, "10.0.0.255", "198.51.100.1", Cause::Reserved),
        (INSIDE, "10.0.0.2", "10.0.0.3", Cause::SamePort),
        (INSIDE, "10.0.0.2", "10.0.0.255", Cause::Reserved),
        (INSIDE, "10.0.0.2", "192.0.2.255", Cause::Reserved),
        (INSIDE, "10.0.0.2", "224.0.0.1", Cause::Reserved),
        (INSIDE, "10.0.0.2", "127.0.0.1", Cause::Reserved),
        (INSIDE, "10.0.0.2", "169.254.0.1", Cause::Reserved),
        (OUTSIDE, "198.51.100.1", "10.0.0.2", Cause::NotForUs),
        (OUTSIDE, "198.51.100.1", "10.0.0.1", Cause::NotForUs),
        (OUTSIDE, "10.0.0.3", "192.0.2.2", Cause::Reserved),
        (OUTSIDE, "192.0.2.2", "192.0.2.2", Cause::Reserved),
    ] {
        let [from, to] = [from, to].map(|address| at(address.parse().unwrap(), 5000));
        assert_eq!(
            rig.send(port, Message::new(Udp, from, to)).0,
            Verdict::drop(cause),
            "{from} {to}"
        );
    }
}

#[test]
fn damaged_and_unknown_packets_of_a_live_flow_are_dropped_by_name() {
    let mut rig = Rig::new(&config());
    let good = arriving(INSIDE, &Message::new(Udp, CLIENT, SERVER).into());
    assert_eq!(rig.run(INSIDE, &good).0.cause(), None);
    for (at, byte, cause) in [
        (5, 0x77, Cause::NotForUs),
        (12, 0x81, Cause::Unsupported),
        (14, 0x44, Cause::Malformed),
        (17, 27, Cause::Malformed),
        (23, 47, Cause::Unsupported),
        (25, !good[25], Cause::BadChecksum),
        (39, 7, Cause::Malformed),
        (39, 30, Cause::Malformed),
    ] {
        let mut frame = good.clone();
        frame[at] = byte;
        if cause != Cause::BadChecksum {
            mend_checksum(&mut frame);
        }
        assert_eq!(rig.run(INSIDE, &frame).0, Verdict::drop(cause), "byte {at}");
    }
    for len in 14..good.len() {
        assert_eq!(rig.run(INSIDE, &good[..len]).0, Verdict::drop(Cause::Malformed), "{len} bytes");
    }
}

#[test]
fn a_bad_configuration_names_the_value() {
    let refusal = |change: fn(&mut NatConfig)| {
        let mut config = config();
        change(&mut config);
        Nat::new(&config).unwrap_err().to_string()
    };
    assert!(refusal(|it| it.gateway = SERVERS[0]).contains("198.51.100.1"));
    assert!(refusal(|it| it.gateway = PUBLIC).contains("gateway 192.0.2.2"));
    assert!(refusal(|it| it.outside = it.inside).contains("overlap"));
    assert!(refusal(|it| it.inside.address = PRIVATE.into()).contains("10.0.0.1/32"));
    assert!(refusal(|it| it.neighbors[0].0 = SERVERS[1]).contains("203.0.113.9"));
    assert!(refusal(|it| it.flows = 0).contains("0 entries"));
    assert!(refusal(|it| it.udp_timeout = Default::default()).contains("zero"));
}

#[test]
fn mutated_conversations_pass_the_fuzz_target() {
    let error = |from, to, quote: Message| Body::Error {
        from,
        to,
        quote: Box::new(quote.into()),
        kept: 30,
    };
    let mut conversation = Vec::new();
    for (kind, answer) in [(Udp, Udp), (Tcp(ACK), Tcp(ACK)), (Ping, Pong)] {
        conversation.extend([
            (INSIDE, Body::Whole(Message::new(kind, CLIENT, SERVER))),
            (INSIDE, Body::Whole(Message::new(kind, at(HOSTS[1], 5000), MAPPED))),
            (OUTSIDE, Body::First(Message::new(answer, SERVER, MAPPED))),
            (OUTSIDE, Body::Later { protocol: kind.protocol(), from: SERVERS[0], to: PUBLIC }),
            (OUTSIDE, error(GATEWAY, PUBLIC, Message::new(kind, MAPPED, SERVER))),
            (INSIDE, error(HOSTS[0], SERVERS[0], Message::new(answer, SERVER, CLIENT))),
        ]);
    }
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut input = Vec::new();
    for (port, body) in conversation.iter().cycle().take(100_000) {
        let mut frame = arriving(*port, &body.clone().into());
        // The target takes small last bytes of an address for a choice among its own.
        for at in [29, 33, 57, 61] {
            let known = [HOSTS[0], HOSTS[1], PUBLIC, SERVERS[0]].map(|address| address.octets());
            if let Some(choice) = known.iter().position(|it| frame.get(at - 3..=at) == Some(it)) {
                frame[at] = choice as u8;
            }
        }
        for _ in 0..random.next_u32() % 3 {
            let at = random.next_u32() as usize % frame.len();
            frame[at] = random.next_u32() as u8 >> (random.next_u32() % 8);
        }
        input.extend([*port as u8, random.next_u32() as u8 % 38, (frame.len() - 14) as u8]);
        input.extend(frame);
    }
    let translated = fuzz_nat(&input);
    assert!(translated.iter().all(|&count| count > 2000), "{translated:?}");
}
