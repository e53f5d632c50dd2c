//! The router as a search of a list, and the property that the real one equals it.

use crate::frames::*;
use crate::host_specification::{Arrival, Host, Network, fault, is_host};
use crate::route::{config, own};
use crate::{Outcome, dropped, run, seeded, sent};
use proptest::{prelude::*, sample::select};
use ringway_core::{Cause, Function, MacAddress, Time};
use ringway_functions::Router;
use std::net::Ipv4Addr;

const MTUS: [usize; 3] = [1500, 1500, 100];

#[derive(Clone, Copy, Debug)]
enum Action {
    Via(usize, u8),
    Device(usize),
    /// Its name, and its ICMP code.
    Refuse(&'static str, Option<u8>),
}

#[derive(Clone, Copy, Debug)]
struct Route {
    prefix: Network,
    metric: u8,
    action: Action,
}

fn host(port: usize, number: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, port as u8, number)
}

fn route(host: &mut Host, routes: &[Route], port: usize, frame: &[u8]) -> Result<Outcome, Outcome> {
    let packet = host.admit(port, frame)?;
    let arrival = Arrival { port, frame: frame.to_vec(), packet: packet.clone() };
    let (destination, header) = (packet.destination(), &packet.header);
    if !is_host(destination)
        || host.networks[port].is_broadcast(packet.source())
        || host.networks.iter().any(|network| network.is_broadcast(destination))
    {
        return Err(dropped(Cause::Reserved));
    }
    if host.networks.iter().any(|network| network.0 == destination) {
        return Err(host.deliver(&arrival));
    }
    let connected = host.networks.iter().enumerate();
    let connected =
        connected.map(|(port, &prefix)| Route { prefix, metric: 0, action: Action::Device(port) });
    let matches = connected.chain(routes.iter().copied()).filter(|it| it.prefix.holds(destination));
    let best = matches.min_by_key(|route| (32 - route.prefix.1, route.metric));
    let (output, neighbor) = match best.map_or(Action::Refuse("", Some(0)), |route| route.action) {
        Action::Via(port, number) => (port, self::host(port, number)),
        Action::Device(port) => (port, destination),
        Action::Refuse(_, Some(code)) => {
            return Err(host.error(&arrival, (3, code, 0), Cause::NoRoute));
        }
        Action::Refuse(_, None) => return Err(dropped(Cause::NoRoute)),
    };
    let (mtu, len) = (MTUS[output], usize::from(header.total_len));
    match fault(&header.options, 20) {
        Some((error, cause)) => Err(host.error(&arrival, error, cause)),
        _ if header.time_to_live < 2 => Err(host.error(&arrival, (11, 0, 0), Cause::TtlExpired)),
        _ if len <= mtu => Ok(()),
        _ if header.dont_fragment => {
            Err(host.error(&arrival, (3, 4, mtu as u32), Cause::NeedsFragmenting))
        }
        _ => Err(dropped(Cause::NeedsFragmenting)),
    }?;
    let mac = host.resolve(&arrival, (output, neighbor))?;
    let trailer = if frame.len() > 14 + mtu { &[] } else { &frame[14 + len..] };
    let bytes = packet.clone().ttl(header.time_to_live - 1).bytes();
    Ok(sent(output, [&mac, &port_mac(output), &[8, 0][..], &bytes, trailer].concat()))
}

/// Addresses that share long prefixes, so that routes nest at every level of the match.
fn any_remote() -> impl Strategy<Value = Ipv4Addr> {
    let last = select(vec![0, 1, 2, 15, 16, 17, 128, 255]);
    (select(vec![10, 11]), 0..2_u8, 0..4_u8, last).prop_map(|octets| <[u8; 4]>::from(octets).into())
}

fn any_route() -> impl Strategy<Value = Route> {
    let refusals = [("blackhole", None), ("unreachable", Some(1)), ("prohibit", Some(13))];
    let action = prop_oneof![
        6 => (0..3_usize, 2..4_u8).prop_map(|(port, number)| Action::Via(port, number)),
        1 => (0..3_usize).prop_map(Action::Device),
        1 => select(refusals.to_vec()).prop_map(|(name, code)| Action::Refuse(name, code)),
    ];
    let len = prop_oneof![1 => Just(0), 6 => 7..=32_u8, 6 => 23..=32_u8];
    (any_remote(), len, 0..2_u8, action).prop_map(|(address, len, metric, action)| {
        let network = address.to_bits() & !u32::MAX.unbounded_shr(len.into());
        Route { prefix: Network(network.into(), len), metric, action }
    })
}

fn any_frame(port: usize) -> impl Strategy<Value = (usize, Vec<u8>)> {
    let odd = ["0.0.0.0", "127.0.0.1", "224.0.0.1", "255.255.255.255", "10.0.1.255"].map(ip);
    let local = (0..3_usize, 1..5_u8).prop_map(|(port, number)| host(port, number));
    let address = prop_oneof![12 => any_remote(), 8 => local, 1 => select(odd.to_vec())];
    let payload = prop_oneof![
        select(vec![0, 1, 72, 73, 700]).prop_map(|len| (UDP, udp(1, 2, len))),
        Just((TCP, tcp(1, 2, 2))),
        select(vec![0, 3, 8, 8, 11]).prop_map(|kind| (ICMP, icmp(kind, 0, 7, b"odd"))),
    ];
    let packets = (address.clone(), address, payload)
        .prop_map(|(from, to, (protocol, payload))| Packet::new(from, to, protocol, payload));
    let neighbors = [1, 1, 2, 3, 4, 255].map(|number| host(port, number));
    let arp = any_arp(port, [&neighbors[..], &[ip("0.0.0.0"), ip("11.0.0.1")]].concat());
    (Just(port), prop_oneof![3 => any_arrival(port, packets), 1 => arp])
}

/// Traffic through one gateway and its ARP, often enough to take that neighbour through its life.
fn any_busy_frame() -> impl Strategy<Value = (usize, Vec<u8>)> {
    let packet = (0, crate::route::to("11.0.0.1").arriving(0));
    let reply = |number| (2, arp(station(number), host(2, 3), Some(port_mac(2)), own(2)));
    prop_oneof![6 => Just(packet), 1 => select(vec![reply(1), reply(2)])]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_router_equals_its_specification(
        mut routes in prop::collection::vec(any_route(), 0..30),
        capacity in select(vec![1, 2, 100]),
        frames in prop::collection::vec((any_pause(), prop_oneof![any_frame(0), any_frame(1), any_frame(2), any_busy_frame()], 1..6), 0..150),
    ) {
        routes.push(Route { prefix: Network(ip("11.0.0.1"), 32), metric: 0, action: Action::Via(2, 3) });
        let text = routes.iter().map(|Route { prefix: Network(address, len), metric, action }| match *action {
            Action::Via(port, number) => format!("{address}/{len} via {} metric {metric}\n", host(port, number)),
            Action::Device(port) => format!("{address}/{len} dev {port} metric {metric}\n"),
            Action::Refuse(name, _) => format!("{name} {address}/{len} metric {metric}\n"),
        });
        let mut config = config(text.collect::<String>()).unwrap();
        config.interfaces.iter_mut().zip(MTUS).for_each(|(interface, mtu)| interface.mtu = mtu);
        (config.neighbors, config.max_neighbors) = (vec![(host(1, 2), MacAddress::new(station(7)))], capacity);
        let mut router = Router::new(&config).unwrap();
        let mut model = Host::new((0..3).map(|port| Network(own(port), 24)).collect(), MTUS.into(), capacity);
        model.fixed.insert((1, host(1, 2)), station(7));
        for (pause, (port, frame), repeats) in frames {
            for _ in 0..repeats {
                model.wait(pause);
                router.tick(Time::from_nanos(model.now));
                let due = route(&mut model, &routes, port, &frame).unwrap_or_else(|outcome| outcome);
                prop_assert_eq!(run(&mut router, port, &frame, model.now), due, "{:02x?}", frame);
            }
        }
    }
}
