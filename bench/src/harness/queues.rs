//! Traffic for several queues: each gets an equal part, and only a flow keeps its order.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::{Context, Result, ensure};
use ringway_bench::port_config;
use ringway_core::{Spread, rss};

use crate::flows::Label;

/// The queue that the frames between `ends` reach.
pub fn queue_of(ends: [SocketAddrV4; 2], queues: u16, spread: Spread) -> usize {
    let (addresses, ports) = (ends.map(|end| (*end.ip()).into()), ends.map(|end| end.port()));
    rss::queue_of_flow(addresses, Some(ports), &port_config(queues, spread)).into()
}

/// For each queue, a frame of a flow that reaches it, up to the end of its IPv4 header.
pub fn headers(queues: u16) -> Vec<Vec<u8>> {
    const EXPERIMENT: etherparse::IpNumber = etherparse::IpNumber(253);
    let header = |queue| {
        let ends = |last| [[10, 0, 0, last], [100, 0, 0, 1]];
        let sockets = |last| ends(last).map(|end| SocketAddrV4::new(Ipv4Addr::from(end), 0));
        let last =
            (0..=u8::MAX).find(|&last| queue_of(sockets(last), queues, Spread::Addresses) == queue);
        let [source, destination] = ends(last.expect("256 addresses reach every queue"));
        let ip = etherparse::Ipv4Header::new(26, 64, EXPERIMENT, source, destination);
        let mut frame = vec![2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x08, 0x00];
        ip.expect("it is short").write(&mut frame).expect("a vector grows");
        frame
    };
    (0..queues.into()).map(header).collect()
}

/// The frames that arrived and have not left yet.
#[derive(Default)]
pub struct UnderWay {
    labels: BTreeMap<u64, Label>,
    /// The number of each flow's last frame that left.
    last: HashMap<usize, u64>,
}

impl UnderWay {
    pub fn count(&self) -> usize {
        self.labels.len()
    }

    pub fn add(&mut self, label: Label) {
        self.labels.insert(label.sequence, label);
    }

    pub fn take_oldest(&mut self) -> Result<Label> {
        Ok(self.labels.pop_first().context("a frame left that never arrived")?.1)
    }

    /// Takes the frame with this number, which may have overtaken those of other flows.
    pub fn take(&mut self, sequence: u64) -> Result<Label> {
        let label = self.labels.remove(&sequence);
        let label =
            label.with_context(|| format!("frame {sequence} left, but was not under way"))?;
        let before = self.last.insert(label.flow, sequence).unwrap_or(0);
        ensure!(before <= sequence, "frame {sequence} left after frame {before} of its flow");
        Ok(label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_may_overtake_only_those_of_other_flows() {
        let mut under_way = UnderWay::default();
        for (sequence, flow) in [(0, 0), (1, 1), (2, 1)] {
            under_way.add(Label { sequence, length: 60, flow });
        }
        assert_eq!([2, 0, 1, 2].map(|it| under_way.take(it).is_ok()), [true, true, false, false]);
    }
}
