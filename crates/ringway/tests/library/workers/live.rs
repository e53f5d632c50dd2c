//! Workers on threads that really race, between two stations on cables.

use super::traffic::*;
use super::*;
use ringway::{Bridge, BridgeConfig, Firewall, FirewallConfig, Nat};
use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Instant;

const CABLES: [&str; 2] = ["sim:cable=in", "sim:cable=out"];
/// A round fits the smallest ring, so that none of it can be missed.
const ROUND: u32 = 48;
const ROUNDS: u32 = 8;

/// The ends of a UDP frame, and its number.
type Datagram = ([SocketAddrV4; 2], u32);

fn write((ends, number): Datagram) -> Vec<u8> {
    let udp = segment(UDP, ends.map(|end| end.port()), 0, number);
    ethernet(0x0800, &ipv4(UDP, ends.map(|end| *end.ip()), [0, 0], 64, &udp))
}

fn read(frame: &[u8]) -> Datagram {
    let word = |at: usize| u32::from_be_bytes(frame[at..at + 4].try_into().unwrap());
    let end = |address, shift: u32| {
        SocketAddrV4::new(Ipv4Addr::from_bits(word(address)), (word(34) >> shift) as u16)
    };
    ([end(26, 16), end(30, 0)], word(54))
}

/// Twelve hosts use two ports, each for two remote hosts. A round has 24 flows, twice each.
fn request(number: u32) -> Datagram {
    let (flow, other) = (number as u8 % 24, (number / ROUND) as u8 % 2);
    let inside = SocketAddrV4::new(host(flow), 5000 + 2 * u16::from(flow / HOSTS));
    ([inside, SocketAddrV4::new(remote(flow + other), 53)], number)
}

/// Sends `frames` from one station, and gives as many that reach the other.
fn cross(from: &mut Station, frames: &[Vec<u8>], to: &mut Station) -> Vec<Vec<u8>> {
    assert!(frames.iter().all(|frame| from.send(frame)));
    let (mut arrived, start) = (Vec::new(), Instant::now());
    while arrived.len() < frames.len() {
        assert!(start.elapsed() < LONG, "{} of {} frames came", arrived.len(), frames.len());
        std::thread::yield_now();
        arrived.extend(to.receive_all());
    }
    arrived
}

fn assert_flows_keep_order(datagrams: &[Datagram]) {
    let mut last = HashMap::new();
    for &(ends, number) in datagrams {
        assert!(last.insert(ends, number) < Some(number), "{ends:?} is out of order");
    }
}

/// Has the outside answer every request, and gives each inside port's outside one.
fn converse<F: Function + Send + 'static>(
    plan: Plan,
    functions: Vec<F>,
) -> HashMap<SocketAddrV4, SocketAddrV4> {
    let (context, total) = (Context::new().unwrap(), u64::from(ROUND * ROUNDS));
    let workers = Plan { limit: Some(2 * total), ..plan }.start(&context, &CABLES, functions);
    let [mut inside, mut outside] = CABLES.map(|name| Station::new(&context, name, &small_rings()));
    // The last frames may be handed over after the threads have ended, and then `run` sends them.
    let watcher = std::thread::spawn(move || finish(workers));
    let mut mappings = HashMap::new();
    for round in 0..ROUNDS {
        let requests = Vec::from_iter((round * ROUND..(round + 1) * ROUND).map(request).map(write));
        let seen =
            Vec::from_iter(cross(&mut inside, &requests, &mut outside).iter().map(|it| read(it)));
        assert_flows_keep_order(&seen);
        for &([mapped, _], number) in &seen {
            assert_eq!(*mappings.entry(request(number).0[0]).or_insert(mapped), mapped);
        }
        let replies = Vec::from_iter(seen.iter().map(|&([a, b], number)| write(([b, a], number))));
        let back =
            Vec::from_iter(cross(&mut outside, &replies, &mut inside).iter().map(|it| read(it)));
        assert_flows_keep_order(&back);
        back.iter().for_each(|&([a, b], number)| assert_eq!(([b, a], number), request(number)));
    }
    let counters = watcher.join().unwrap();
    assert!(counters.iter().all(|port| port.forwarded == total && port.drops.total() == 0));
    mappings
}

fn plans() -> impl Iterator<Item = (usize, Plan)> {
    let [pool, ring] = KINDS.map(Plan::of);
    let sleepy = |plan| Plan { interrupts: true, ..plan };
    [(2, pool), (3, sleepy(pool)), (3, ring), (6, sleepy(ring))].into_iter()
}

#[test]
fn colliding_ports_get_mappings_of_their_own_that_replies_find() {
    let mut config = nat_config();
    config.neighbors = (0..HOSTS).map(host).chain([GATEWAY]).map(|it| (it, MAC)).collect();
    for (workers, plan) in plans() {
        let mappings = converse(plan, Nat::for_workers(&config, workers).unwrap());
        assert_eq!(HashSet::<_>::from_iter(mappings.values()).len(), 24);
        assert!(mappings.values().all(|mapped| *mapped.ip() == PUBLIC && mapped.port() % 2 == 0));
    }
}

#[test]
fn the_firewall_lets_replies_in_however_the_ports_spread() {
    for (workers, plan) in plans() {
        let spread = if workers == 3 { Spread::Flows } else { Spread::Addresses };
        let firewalls = Firewall::for_workers(&FirewallConfig::default(), workers).unwrap();
        assert_eq!(converse(Plan { spread, ..plan }, firewalls).len(), 24);
    }
}

#[test]
fn a_station_that_one_worker_has_learnt_is_not_flooded_by_another() {
    let (context, plan) = (Context::new().unwrap(), Plan::of(EngineKind::Pool));
    let bridges = Bridge::for_workers(&BridgeConfig::default(), 4).unwrap();
    let mut workers = plan.start(&context, &[CABLES[0], CABLES[1], "sim"], bridges);
    let [mut near, mut far] = CABLES.map(|name| Station::new(&context, name, &small_rings()));
    let addressed = |number, from, to| {
        let mut frame = write(request(number));
        (frame[4], frame[10]) = (to, from);
        (frame[5], frame[11]) = (0, 0);
        frame
    };
    for station in 1..=20 {
        cross(&mut near, &[addressed(station.into(), station, 99)], &mut far);
        let replies = Vec::from_iter((0..24).map(|flow| addressed(flow, 77, station)));
        cross(&mut far, &replies, &mut near);
    }
    workers.stop().unwrap();
    assert_eq!(workers.counters()[2].tx_packets, 20);
}
