//! The router, on a million prefixes with 16 gateways behind each port.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use ringway::{Function, Interface, Router, RouterConfig, Subnet};

use super::{Headers, SEED, Script, Setup, card_mac};

/// How many prefixes have each length: roughly the Internet's mix, with 2% longer than /24 as a
/// provider's own routes are.
#[rustfmt::skip]
const LENGTHS: [(u8, usize); 22] = [
    (8, 16), (9, 14), (10, 40), (11, 100), (12, 300), (13, 600), (14, 1200), (15, 2200),
    (16, 13_500), (17, 8500), (18, 14_000), (19, 25_000), (20, 45_000), (21, 52_000),
    (22, 112_000), (23, 100_000), (24, 605_530),
    (26, 2000), (28, 3000), (29, 3000), (30, 4000), (32, 8000),
];
const GATEWAYS: u8 = 16;

/// The lower half of all addresses is behind port 0, and the upper half behind port 1.
fn port_of(address: u32) -> usize {
    (address >> 31) as usize
}

fn network(address: u32, len: u8) -> u32 {
    address & !u32::MAX.unbounded_shr(len.into())
}

/// Host 1 is the router, and the gateways follow.
fn host(port: usize, number: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, port as u8, number)
}

/// An address in each prefix, the prefix's length and its gateway's host number.
fn prefixes() -> Vec<(u32, u8, u8)> {
    let (mut random, mut prefixes) = (fastrand::Rng::with_seed(SEED), Vec::new());
    for (len, count) in LENGTHS {
        let (goal, bits) = (prefixes.len() + count, len.min(24));
        let mut is_taken = vec![false; 1 << bits];
        while prefixes.len() < goal {
            let address = random.u32(1 << 24..224 << 24);
            if !matches!(address >> 24, 127 | 198)
                && !std::mem::replace(&mut is_taken[(address >> (32 - bits)) as usize], true)
            {
                prefixes.push((address, len, 2 + random.u8(..GATEWAYS)));
            }
        }
    }
    prefixes
}

pub struct Row {
    /// The gateway's host number for each prefix.
    routes: HashMap<(u32, u8), u8>,
    /// For each port, one address in each prefix behind it, in random order.
    addresses: [Vec<u32>; 2],
}

impl Default for Row {
    fn default() -> Self {
        let mut row = Self { routes: HashMap::new(), addresses: Default::default() };
        for (address, len, gateway) in prefixes() {
            row.routes.insert((network(address, len), len), gateway);
            row.addresses[port_of(address)].push(address);
        }
        let mut random = fastrand::Rng::with_seed(SEED);
        row.addresses.iter_mut().for_each(|addresses| random.shuffle(addresses));
        row
    }
}

impl Row {
    fn address(&self, port: usize, flow: usize) -> Ipv4Addr {
        self.addresses[port][flow % self.addresses[port].len()].into()
    }
}

impl Setup for Row {
    fn functions(_: usize, workers: usize) -> Result<Vec<impl Function>> {
        let mut config = RouterConfig::new([]);
        for port in 0..2 {
            config.interfaces.push(Interface::new(card_mac(port), Subnet::new(host(port, 1), 24)?));
            let gateway = |number| (host(port, number), Headers::station(port, number.into()));
            config.neighbors.extend((2..2 + GATEWAYS).map(gateway));
        }
        for (address, len, gateway) in prefixes() {
            config.routes.add(
                Subnet::new(network(address, len).into(), len)?,
                host(port_of(address), gateway),
            )?;
        }
        config.seed = Some(SEED);
        Ok(Router::for_workers(&config, workers)?)
    }
}

impl Script for Row {
    fn arrival(&self, input: usize, flow: usize) -> Headers {
        let mut headers = Headers::of_flow(input, flow);
        headers.destination_mac = card_mac(input);
        headers.source.set_ip(self.address(input, flow));
        headers.destination.set_ip(self.address(1 - input, flow));
        headers
    }

    fn departure(&mut self, input: usize, flow: usize, _: &Headers) -> Result<Headers> {
        let (arrival, output) = (self.arrival(input, flow), 1 - input);
        let address = arrival.destination.ip().to_bits();
        let longest = (0..=32).rev().find_map(|len| self.routes.get(&(network(address, len), len)));
        let gateway = *longest.context("no prefix holds the destination")?;
        Ok(arrival.routed(output, Headers::station(output, gateway.into())))
    }
}
