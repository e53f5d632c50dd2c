//! What a run tells its user: rates while it lasts, then a summary and JSON.

pub mod live;
pub mod summary;

use std::time::Duration;

use ringway::{Counters, Port, unstable::replay_progress};
use serde_json::{Map, Value, json};

/// One port at one moment.
#[derive(Clone, Default)]
pub struct PortReport {
    pub name: String,
    pub counters: Counters,
    /// The bytes read and the bytes in all, of a file that is being replayed.
    pub progress: Option<(u64, u64)>,
}

impl PortReport {
    pub fn new(port: &Port, counters: Counters) -> Self {
        Self { name: port.name().into(), counters, progress: replay_progress(port) }
    }
}

/// The object that `--json` prints. Its fields are a promise.
pub fn to_json(elapsed: Duration, ports: &[PortReport]) -> Value {
    let port = |PortReport { name, counters, .. }: &PortReport| {
        let drops = counters.drops.iter().map(|(cause, count)| (cause.name().into(), count.into()));
        json!({
            "name": name,
            "rx_packets": counters.rx_packets,
            "rx_bytes": counters.rx_bytes,
            "tx_packets": counters.tx_packets,
            "tx_bytes": counters.tx_bytes,
            "tx_unsent": counters.tx_unsent,
            "forwarded": counters.forwarded,
            "generated": counters.generated,
            "drops": drops.collect::<Map<_, _>>(),
        })
    };
    json!({ "seconds": elapsed.as_secs_f64(), "ports": ports.iter().map(port).collect::<Value>() })
}
