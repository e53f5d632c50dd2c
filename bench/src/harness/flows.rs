//! A network function's traffic: IPv4 flows, built and checked with etherparse.

use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail, ensure};
use etherparse::{LinkSlice, NetSlice, PacketBuilder, SlicedPacket, TransportSlice};
use ringway::MacAddress;
use ringway_bench::functions::{Headers, Script};

use crate::queues::queue_of;

/// What arrives at one input.
pub struct Flows {
    /// Shared with the other input, whose frames may answer these.
    script: Arc<Mutex<Box<dyn Script>>>,
    input: usize,
    is_tcp: bool,
    random: fastrand::Rng,
    /// Shuffled anew for each lap, so that no table is read in the order in which it was filled.
    order: Vec<usize>,
    /// The same flows by their queues, once those take turns.
    lines: Vec<Vec<usize>>,
}

/// Which frame a frame is.
#[derive(Clone, Copy)]
pub struct Label {
    pub sequence: u64,
    pub length: usize,
    pub flow: usize,
}

impl Flows {
    /// The traffic of both inputs, which fills nine tenths of a table for `capacity` flows.
    pub fn both_ways(script: Box<dyn Script>, capacity: usize, is_tcp: bool) -> [Self; 2] {
        let is_two_way = script.is_two_way();
        let script = Arc::new(Mutex::new(script));
        [0, 1].map(|input| {
            let is_used = input == 0 || is_two_way;
            let mut order = Vec::from_iter(0..if is_used { capacity * 9 / 10 } else { 0 });
            let mut random = fastrand::Rng::with_seed(2 + input as u64);
            random.shuffle(&mut order);
            Self { script: script.clone(), input, is_tcp, random, order, lines: Vec::new() }
        })
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// From now on, gives each of `queues` a frame in turn.
    pub fn share_out(&mut self, queues: u16) -> Result<()> {
        let mut lines = vec![Vec::new(); queues.into()];
        let spread = self.script().spread();
        for &flow in &self.order {
            let Headers { source, destination, .. } = self.script().arrival(self.input, flow);
            lines[queue_of([source, destination], queues, spread)].push(flow);
        }
        let is_even = self.count() == 0 || lines.iter().all(|line| !line.is_empty());
        ensure!(is_even, "no flow reaches one of the queues; raise --flows");
        self.lines = lines;
        Ok(())
    }

    /// The number in a frame that was built here.
    pub fn sequence_in(&self, frame: &[u8]) -> Option<u64> {
        let payload = frame.get(if self.is_tcp { 54 } else { 42 }..)?;
        Some(u32::from_le_bytes(*payload.first_chunk()?).into())
    }

    /// The flow of the frame that is next, and has this number.
    pub fn flow_of(&self, sequence: u64) -> usize {
        let (line, turn) = match (sequence as usize, self.lines.len()) {
            (number, 0) => (&self.order, number),
            (number, queues) => (&self.lines[number % queues], number / queues),
        };
        line[turn % line.len()]
    }

    /// Notes that so many frames have arrived.
    pub fn reach(&mut self, sequence: u64) {
        if (sequence as usize).is_multiple_of(self.count()) {
            self.random.shuffle(&mut self.order);
            self.lines.iter_mut().for_each(|line| self.random.shuffle(line));
        }
    }

    pub fn arrival(&self, label: Label, frame: &mut Vec<u8>) {
        self.build(&self.script().arrival(self.input, label.flow), label, frame);
    }

    /// Checks that `sent` is what the frame with this label had to become.
    pub fn check(&self, label: Label, sent: &[u8], scratch: &mut Vec<u8>) -> Result<()> {
        let which = || format!("frame {} (flow {})", label.sequence, label.flow);
        let headers = parse(sent).with_context(|| format!("{} left as {sent:02x?}", which()))?;
        let due = self.script().departure(self.input, label.flow, &headers);
        let due = due.with_context(which)?;
        ensure!(headers == due, "{} left with {headers:?}, not {due:?}", which());
        self.build(&due, label, scratch);
        ensure!(sent == scratch, "{} left as {sent:02x?}, not {scratch:02x?}", which());
        Ok(())
    }

    fn script(&self) -> MutexGuard<'_, Box<dyn Script>> {
        self.script.lock().expect("a panic ends the harness")
    }

    fn build(&self, headers: &Headers, label: Label, frame: &mut Vec<u8>) {
        let Headers { source_mac, destination_mac, source, destination, ttl } = *headers;
        let ip = PacketBuilder::ethernet2(source_mac.octets(), destination_mac.octets()).ipv4(
            source.ip().octets(),
            destination.ip().octets(),
            ttl,
        );
        let payload = |headers_len: usize| -> Vec<u8> {
            let numbers = label.sequence.to_le_bytes().into_iter().cycle();
            numbers.take(label.length - headers_len).collect()
        };
        frame.clear();
        let written = if self.is_tcp {
            // The first lap is the handshake. After it, each end repeats its first segment.
            let is_opening = label.sequence < self.count() as u64;
            let tcp = ip.tcp(source.port(), destination.port(), (!is_opening).into(), u16::MAX);
            let tcp = if is_opening { tcp.syn() } else { tcp };
            let tcp = if is_opening && self.input == 0 { tcp } else { tcp.ack(1) };
            let payload = payload(tcp.size(0));
            tcp.write(frame, &payload)
        } else {
            let udp = ip.udp(source.port(), destination.port());
            let payload = payload(udp.size(0));
            udp.write(frame, &payload)
        };
        written.expect("the payload fits a packet");
    }
}

fn parse(frame: &[u8]) -> Result<Headers> {
    let packet = SlicedPacket::from_ethernet(frame)?;
    let (Some(LinkSlice::Ethernet2(ethernet)), Some(NetSlice::Ipv4(ip))) =
        (packet.link, packet.net)
    else {
        bail!("it is not IPv4");
    };
    let (source_port, destination_port) = match packet.transport {
        Some(TransportSlice::Udp(udp)) => (udp.source_port(), udp.destination_port()),
        Some(TransportSlice::Tcp(tcp)) => (tcp.source_port(), tcp.destination_port()),
        _ => bail!("it is neither UDP nor TCP"),
    };
    Ok(Headers {
        source_mac: MacAddress::new(ethernet.source()),
        destination_mac: MacAddress::new(ethernet.destination()),
        source: SocketAddrV4::new(ip.header().source_addr(), source_port),
        destination: SocketAddrV4::new(ip.header().destination_addr(), destination_port),
        ttl: ip.header().ttl(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ringway_bench::functions::Entry;

    fn flows(name: &str, is_tcp: bool) -> Flows {
        let [there, _] = Flows::both_ways((Entry::named(name).unwrap().script)(), 100, is_tcp);
        there
    }

    const LABEL: Label = Label { sequence: 5, length: 60, flow: 7 };

    #[test]
    fn a_change_to_any_byte_fails() {
        for flows in [flows("noop", false), flows("noop", true)] {
            let (mut frame, mut scratch) = (Vec::new(), Vec::new());
            flows.arrival(LABEL, &mut frame);
            flows.check(LABEL, &frame, &mut scratch).unwrap();
            assert!(flows.check(Label { sequence: 6, ..LABEL }, &frame, &mut scratch).is_err());
            for position in 0..LABEL.length {
                frame[position] ^= 1;
                assert!(flows.check(LABEL, &frame, &mut scratch).is_err(), "byte {position}");
                frame[position] ^= 1;
            }
        }
    }

    #[test]
    fn a_function_that_skips_its_work_fails() {
        for flows in [flows("mac-write", false), flows("mac-lookup", false)] {
            let mut frame = Vec::new();
            flows.arrival(LABEL, &mut frame);
            assert!(flows.check(LABEL, &frame, &mut Vec::new()).is_err());
        }
    }

    #[test]
    fn each_lap_has_every_flow_once_in_a_new_order() {
        let mut flows = flows("noop", false);
        let mut laps = [0..90, 90..180].map(|lap| {
            flows.reach(lap.start);
            Vec::from_iter(lap.map(|sequence| flows.flow_of(sequence)))
        });
        assert_ne!(laps[0], laps[1]);
        laps.iter_mut().for_each(|lap| lap.sort());
        assert_eq!(laps, [Vec::from_iter(0..90), Vec::from_iter(0..90)]);
    }
}
