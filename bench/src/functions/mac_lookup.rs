//! The TinyNF paper's MAC lookup: the destination comes from a table, by the source.

use anyhow::Result;
use ringway::{Cause, Frame, Function, MacAddress, PortId, PortSet, Time, Verdict};

use super::{Headers, Script, Setup};

/// Indexed by the last four bytes of the source.
struct MacLookup(Box<[[u8; 6]]>);

impl Function for MacLookup {
    #[inline]
    fn process(&mut self, input: PortId, mut frame: Frame<'_>, _: Time) -> Verdict {
        if let Some(addresses @ &mut [.., a, b, c, d]) = frame.first_chunk_mut::<12>()
            && let Some(destination) = self.0.get(u32::from_be_bytes([a, b, c, d]) as usize)
        {
            addresses[..6].copy_from_slice(destination);
            return Verdict::send(PortId::new(input.index() ^ 1));
        }
        Verdict::drop(Cause::Filtered)
    }

    fn outputs(&self, input: PortId) -> PortSet {
        PortId::new(input.index() ^ 1).into()
    }

    #[inline]
    fn needs_time(&self) -> bool {
        false
    }
}

fn destination_for(station: usize) -> MacAddress {
    Headers::station(2, station.wrapping_mul(7919))
}

/// The rows `mac-lookup` and `dpdk-mac-lookup`.
#[derive(Default)]
pub struct Row;

impl Setup for Row {
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>> {
        Ok((0..workers)
            .map(|_| {
                MacLookup((0..capacity).map(|station| destination_for(station).octets()).collect())
            })
            .collect())
    }
}

impl Script for Row {
    fn arrival(&self, input: usize, flow: usize) -> Headers {
        Headers::of_flow(input, flow)
    }

    fn departure(&mut self, input: usize, flow: usize, _: &Headers) -> Result<Headers> {
        Ok(Headers { destination_mac: destination_for(flow), ..self.arrival(input, flow) })
    }
}
