//! The firewall, on flows that the inside has started.

use anyhow::Result;
use ringway::{Firewall, FirewallConfig, Function};

use super::{Headers, NO_TIMEOUT, SEED, Script, Setup};

#[derive(Default)]
pub struct Row;

impl Setup for Row {
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>> {
        let mut config = FirewallConfig::default();
        (config.flows, config.seed) = (capacity, Some(SEED));
        (config.udp_timeout, config.tcp_transitory_timeout) = (NO_TIMEOUT, NO_TIMEOUT);
        config.tcp_established_timeout = NO_TIMEOUT;
        Ok(Firewall::for_workers(&config, workers)?)
    }
}

impl Script for Row {
    fn arrival(&self, input: usize, flow: usize) -> Headers {
        Headers::of_flow(input, flow)
    }

    fn departure(&mut self, input: usize, flow: usize, _: &Headers) -> Result<Headers> {
        Ok(self.arrival(input, flow))
    }
}
