//! The load balancer, with 100 backends. They answer the clients directly, so traffic goes one way.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use ringway::{Balancer, BalancerConfig, Function, MacAddress};

use super::{Headers, NO_TIMEOUT, SEED, Script, Setup, card_mac};

const VIP: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 80);

fn backends() -> impl Iterator<Item = (Ipv4Addr, MacAddress)> {
    (1..=100).map(|number| (Ipv4Addr::new(198, 18, 0, number), Headers::station(1, number.into())))
}

/// The backend that each flow has gone to.
#[derive(Default)]
pub struct Row(HashMap<usize, MacAddress>);

impl Setup for Row {
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>> {
        let mut config = BalancerConfig::new([0, 1].map(card_mac), VIP);
        config.backends = backends().map(|(address, mac)| (address, Some(mac))).collect();
        (config.flows, config.timeout, config.seed) = (capacity, NO_TIMEOUT, Some(SEED));
        Ok(Balancer::for_workers(&config, workers)?)
    }
}

impl Script for Row {
    fn is_two_way(&self) -> bool {
        false
    }

    fn arrival(&self, input: usize, flow: usize) -> Headers {
        let mut headers = Headers::of_flow(input, flow);
        headers.destination_mac = card_mac(input);
        headers.destination.set_ip(VIP);
        headers
    }

    fn departure(&mut self, input: usize, flow: usize, sent: &Headers) -> Result<Headers> {
        let destination_mac = *self.0.entry(flow).or_insert(sent.destination_mac);
        ensure!(backends().any(|(_, mac)| mac == destination_mac), "it went to no backend");
        Ok(Headers { source_mac: card_mac(1), destination_mac, ..self.arrival(input, flow) })
    }
}
