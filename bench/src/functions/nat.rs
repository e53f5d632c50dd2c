//! The NAT, between 1,024 inside hosts and a gateway.
//!
//! One address has too few ports for more, so flows past the first 58,982 share their inside
//! ports with those, and differ in their servers.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::{Result, ensure};
use ringway::{Function, Interface, Nat, NatConfig, Subnet};

use super::{Headers, NO_TIMEOUT, SEED, Script, Setup, card_mac};

const HOSTS: usize = 1024;
const MOST_CLIENTS: usize = 65_536 * 9 / 10;
const INSIDE: Ipv4Addr = Ipv4Addr::new(10, 0, 255, 254);
const OUTSIDE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
const GATEWAY: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

fn host(flow: usize) -> usize {
    flow % MOST_CLIENTS % HOSTS
}

/// Ports repeat among hosts, so that about half cannot be kept.
fn client(flow: usize) -> SocketAddrV4 {
    let address = *Headers::of_flow(0, host(flow)).source.ip();
    SocketAddrV4::new(address, Headers::of_flow(0, flow % MOST_CLIENTS).source.port())
}

#[derive(Default)]
pub struct Row {
    outside_ports: HashMap<SocketAddrV4, u16>,
    owners: HashMap<u16, SocketAddrV4>,
}

impl Setup for Row {
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>> {
        let inside = Interface::new(card_mac(0), Subnet::new(INSIDE, 16)?);
        let outside = Interface::new(card_mac(1), Subnet::new(OUTSIDE, 24)?);
        let mut config = NatConfig::new(inside, outside, GATEWAY);
        let hosts = (0..HOSTS).map(|host| (*client(host).ip(), Headers::station(0, host)));
        config.neighbors = hosts.chain([(GATEWAY, Headers::station(1, 0))]).collect();
        (config.flows, config.seed) = (capacity, Some(SEED));
        config.udp_timeout = NO_TIMEOUT;
        config.tcp_transitory_timeout = NO_TIMEOUT;
        config.tcp_established_timeout = NO_TIMEOUT;
        Ok(Nat::for_workers(&config, workers)?)
    }
}

impl Script for Row {
    fn arrival(&self, input: usize, flow: usize) -> Headers {
        let usual = Headers { destination_mac: card_mac(input), ..Headers::of_flow(input, flow) };
        if input == 0 {
            Headers { source_mac: Headers::station(0, host(flow)), source: client(flow), ..usual }
        } else {
            let destination = SocketAddrV4::new(OUTSIDE, self.outside_ports[&client(flow)]);
            Headers { source_mac: Headers::station(1, 0), destination, ..usual }
        }
    }

    fn departure(&mut self, input: usize, flow: usize, sent: &Headers) -> Result<Headers> {
        let (arrival, client) = (self.arrival(input, flow), client(flow));
        if input == 1 {
            let routed = arrival.routed(0, Headers::station(0, host(flow)));
            return Ok(Headers { destination: client, ..routed });
        }
        let port = *self.outside_ports.entry(client).or_insert(sent.source.port());
        let owner = *self.owners.entry(port).or_insert(client);
        ensure!(owner == client, "{client} was given port {port}, which is {owner}'s");
        let source = SocketAddrV4::new(OUTSIDE, port);
        Ok(Headers { source, ..arrival.routed(1, Headers::station(1, 0)) })
    }
}
