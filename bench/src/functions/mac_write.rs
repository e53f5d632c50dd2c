//! The TinyNF paper's MAC write: a constant becomes the destination.

use anyhow::Result;
use ringway::{Cause, Frame, Function, MacAddress, PortId, PortSet, Time, Verdict};

use super::{Headers, Script, Setup};

const DESTINATION: MacAddress = MacAddress::new([2, 1, 2, 3, 4, 5]);

struct MacWrite;

impl Function for MacWrite {
    #[inline]
    fn process(&mut self, input: PortId, mut frame: Frame<'_>, _: Time) -> Verdict {
        let Some(destination) = frame.first_chunk_mut() else {
            return Verdict::drop(Cause::Filtered);
        };
        *destination = DESTINATION.octets();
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

/// The rows `mac-write` and `dpdk-mac-write`.
#[derive(Default)]
pub struct Row;

impl Setup for Row {
    fn functions(_: usize, workers: usize) -> Result<Vec<impl Function>> {
        Ok((0..workers).map(|_| MacWrite).collect())
    }
}

impl Script for Row {
    fn arrival(&self, input: usize, flow: usize) -> Headers {
        Headers::of_flow(input, flow)
    }

    fn departure(&mut self, input: usize, flow: usize, _: &Headers) -> Result<Headers> {
        Ok(Headers { destination_mac: DESTINATION, ..self.arrival(input, flow) })
    }
}
