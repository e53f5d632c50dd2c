//! The points of RFC 1812, one by one.

use crate::frames::*;
use crate::{MILLISECOND, Outcome, dropped, replied, run, sent};
use ringway_core::{Cause, MacAddress, Result};
use ringway_functions::{Interface, Router, RouterConfig, Subnet};
use std::net::Ipv4Addr;

pub const CLIENT: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 99);

pub fn own(port: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, port as u8, 1)
}

/// Three ports. On each, hosts 2 and 3 are known, as stations 2 and 3.
pub fn config(routes: impl AsRef<[u8]>) -> Result<RouterConfig> {
    let mut config = RouterConfig::new([]);
    for port in 0..3 {
        let mac = MacAddress::new(port_mac(port));
        config.interfaces.push(Interface::new(mac, Subnet::new(own(port), 24)?));
        let known = |n| (Ipv4Addr::new(10, 0, port as u8, n), MacAddress::new(station(n)));
        config.neighbors.extend([2, 3].map(known));
    }
    config.seed = Some(1);
    config.routes.add_lines(routes).map(|()| config)
}

pub fn router(routes: impl AsRef<[u8]>) -> Router {
    Router::new(&config(routes).unwrap()).unwrap()
}

pub fn to(destination: &str) -> Packet {
    Packet::new(CLIENT, ip(destination), UDP, udp(1000, 33_434, 20))
}

/// The ICMP error about `packet` that goes back to its sender on port 0.
pub fn error(
    packet: &Packet,
    from: Ipv4Addr,
    (kind, code, rest): (u8, u8, u32),
    cause: Cause,
) -> Outcome {
    let quote: Vec<u8> = packet.bytes().into_iter().take(548).collect();
    let error = Packet::new(from, packet.source(), ICMP, icmp(kind, code, rest, &quote));
    let error = error.with(|header| header.dscp = 48.try_into().unwrap());
    replied(0, cause, error.frame(station(99), port_mac(0)))
}

#[test]
fn every_checksum_is_updated_as_a_fresh_sum_would_be() {
    let mut router = router("default via 10.0.1.2");
    for id in 0..=u16::MAX {
        let packet = to("8.8.8.8").with(|header| header.identification = id);
        let due = sent(1, packet.clone().ttl(63).frame(station(2), port_mac(1)));
        assert_eq!(run(&mut router, 0, &packet.arriving(0), 0), due);
    }
}

#[test]
fn a_traceroute_sees_the_router_on_its_way_and_at_its_end() {
    let mut router = router("");
    for ttl in [0, 1] {
        let (through, at) = (to("10.0.1.2").ttl(ttl), to("10.0.1.1").ttl(ttl));
        let exceeded = error(&through, own(0), (11, 0, 0), Cause::TtlExpired);
        assert_eq!(run(&mut router, 0, &through.arriving(0), 0), exceeded);
        let unreachable = error(&at, own(1), (3, 3, 0), Cause::Local);
        assert_eq!(run(&mut router, 0, &at.arriving(0), 0), unreachable);
    }
}

#[test]
fn a_ping_of_any_own_address_is_answered_in_full_without_options() {
    let data = [0x5a; 1401];
    let request = Packet::new(CLIENT, own(2), ICMP, icmp(8, 0, 0x1234_0001, &data));
    let reply = Packet::new(own(2), CLIENT, ICMP, icmp(0, 0, 0x1234_0001, &data));
    let due = replied(0, Cause::Local, reply.frame(station(99), port_mac(0)));
    assert_eq!(run(&mut router(""), 0, &request.options(&[1; 8]).ttl(1).arriving(0), 0), due);
}

#[test]
fn a_packet_over_the_mtu_is_quoted_up_to_576_bytes() {
    let mut router = router("default via 10.0.1.2 mtu lock 1400");
    let long = |len: usize| Packet { payload: udp(1, 2, len - 28), ..to("8.8.8.8") };
    assert_eq!(run(&mut router, 0, &long(1400).arriving(0), 0).0.cause(), None);
    let due = error(&long(1401), own(0), (3, 4, 1400), Cause::NeedsFragmenting);
    assert_eq!((run(&mut router, 0, &long(1401).arriving(0), 0), due.1.len()), (due, 14 + 576));
    let divisible = long(1401).with(|header| header.dont_fragment = false);
    assert_eq!(run(&mut router, 0, &divisible.arriving(0), 0), dropped(Cause::NeedsFragmenting));
}

#[test]
fn no_error_answers_an_error_a_later_fragment_or_a_broadcast() {
    let mut router = router("");
    let error = Packet::new(CLIENT, ip("8.8.8.8"), ICMP, icmp(3, 1, 0, &to("8.8.4.4").bytes()));
    let from_many = to("8.8.8.8").with(|header| header.source = [10, 0, 1, 255]);
    for packet in [error, to("8.8.8.8").fragment(1, 8, false), from_many] {
        assert_eq!(run(&mut router, 0, &packet.arriving(0), 0), dropped(Cause::NoRoute));
    }
    let frame = to("8.8.8.8").frame(BROADCAST, station(99));
    assert_eq!(run(&mut router, 0, &frame, 0), dropped(Cause::NotForUs));
}

#[test]
fn errors_are_limited_to_a_burst_of_50_and_1000_a_second() {
    let (mut router, frame) = (router(""), to("8.8.8.8").arriving(0));
    let mut is_answered = |nanos: &u64| !run(&mut router, 0, &frame, *nanos).1.is_empty();
    assert_eq!([0; 200].into_iter().filter(&mut is_answered).count(), 50);
    assert_eq!((1..=10_000).map(|n| n * MILLISECOND / 10).filter(is_answered).count(), 1000);
}

#[test]
fn impossible_addresses_are_not_forwarded_even_by_a_default_route() {
    let mut router = router("default via 10.0.1.2");
    for address in
        ["0.1.2.3", "127.0.0.1", "224.0.0.5", "240.0.0.1", "255.255.255.255", "10.0.0.255"]
    {
        for packet in
            [to(address), to("8.8.8.8").with(|header| header.source = ip(address).octets())]
        {
            assert_eq!(run(&mut router, 0, &packet.arriving(0), 0), dropped(Cause::Reserved));
        }
    }
}

#[test]
fn options_and_fragments_pass_but_source_routes_do_not() {
    let (mut router, packet) = (router(""), to("10.0.1.2"));
    let recording = packet.clone().options(&[7, 7, 4, 0, 0, 0, 0, 0]);
    for packet in
        [recording, packet.clone().fragment(1, 0, true), packet.clone().fragment(1, 8, false)]
    {
        let due = sent(1, packet.clone().ttl(63).frame(station(2), port_mac(1)));
        assert_eq!(run(&mut router, 0, &packet.arriving(0), 0), due);
    }
    let steered = packet.options(&[131, 7, 4, 10, 0, 2, 2, 0]);
    let due = error(&steered, own(0), (3, 5, 0), Cause::Unsupported);
    assert_eq!(run(&mut router, 0, &steered.arriving(0), 0), due);
}

#[test]
fn a_ping_that_is_source_routed_through_the_router_is_not_taken_for_its_own() {
    let ping = Packet::new(CLIENT, own(0), ICMP, icmp(8, 0, 1, &[]));
    let steered = ping.options(&[131, 7, 4, 10, 0, 2, 2, 0]);
    let due = error(&steered, own(0), (3, 5, 0), Cause::Unsupported);
    assert_eq!(run(&mut router(""), 0, &steered.arriving(0), 0), due);
}

#[test]
fn addresses_that_cannot_work_are_refused() {
    for (address, words) in
        [("10.0.0.9/16", "overlap"), ("10.9.0.0/24", "a host"), ("224.0.0.1/8", "a host")]
    {
        let mut config = config("").unwrap();
        config.interfaces[2].address = address.parse().unwrap();
        assert!(Router::new(&config).unwrap_err().reason().contains(words), "{address}");
    }
}
