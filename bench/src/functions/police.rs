//! The policer, with a destination for each flow.

use anyhow::Result;
use ringway::{Function, Police, PoliceConfig, Spread};

use super::{Headers, SEED, Script, Setup};

/// The rows `police` and `dpdk-police`.
#[derive(Default)]
pub struct Row;

impl Setup for Row {
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>> {
        // No bucket runs empty in a run, and no entry times out: filling one takes a day.
        let mut config = PoliceConfig::new(100_000, 1 << 30);
        (config.flows, config.seed) = (capacity, Some(SEED));
        Ok(Police::for_workers(&config, workers)?)
    }
}

impl Script for Row {
    fn is_two_way(&self) -> bool {
        false
    }

    fn spread(&self) -> Spread {
        Spread::Destination
    }

    fn arrival(&self, input: usize, flow: usize) -> Headers {
        Headers::of_flow(input, flow)
    }

    fn departure(&mut self, input: usize, flow: usize, _: &Headers) -> Result<Headers> {
        Ok(self.arrival(input, flow))
    }
}
