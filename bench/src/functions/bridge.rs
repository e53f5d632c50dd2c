//! The bridge, with half of its stations behind each port.

use anyhow::Result;
use ringway::{Bridge, BridgeConfig, Function};

use super::{Headers, NO_TIMEOUT, SEED, Script, Setup};

#[derive(Default)]
pub struct Row;

impl Setup for Row {
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>> {
        let mut config = BridgeConfig::default();
        (config.stations, config.timeout, config.seed) = (capacity, NO_TIMEOUT, Some(SEED));
        Ok(Bridge::for_workers(&config, workers)?)
    }
}

impl Script for Row {
    fn arrival(&self, input: usize, flow: usize) -> Headers {
        // A flow has a station at each end, so this makes as many stations as flows.
        Headers::of_flow(input, flow / 2)
    }

    fn departure(&mut self, input: usize, flow: usize, _: &Headers) -> Result<Headers> {
        Ok(self.arrival(input, flow))
    }
}
