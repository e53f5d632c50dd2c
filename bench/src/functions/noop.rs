//! The TinyNF paper's no-op, which does not even read a frame.

use anyhow::Result;
use ringway::{Frame, Function, PortId, PortSet, Time, Verdict};

use super::{Headers, Script, Setup};

struct Noop;

impl Function for Noop {
    #[inline]
    fn process(&mut self, input: PortId, _: Frame<'_>, _: Time) -> Verdict {
        Verdict::send(PortId::new(input.index() ^ 1))
    }

    fn outputs(&self, input: PortId) -> PortSet {
        PortId::new(input.index() ^ 1).into()
    }

    #[inline]
    fn needs_time(&self) -> bool {
        false
    }
}

/// The rows `noop` and `dpdk-noop`.
#[derive(Default)]
pub struct Row;

impl Setup for Row {
    fn functions(_: usize, workers: usize) -> Result<Vec<impl Function>> {
        Ok((0..workers).map(|_| Noop).collect())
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
