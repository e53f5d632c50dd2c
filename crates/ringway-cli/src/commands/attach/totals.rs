//! The counters of the port and of the interface, on their way from the driver to the supervisor.

use ringway::Counters;
use ringway_core::{CAUSES, count_drops};
use serde_json::{Map, Value, json};

type Field = fn(&mut Counters) -> &mut u64;

const FIELDS: [(&str, Field); 6] = [
    ("rx_packets", |it| &mut it.rx_packets),
    ("rx_bytes", |it| &mut it.rx_bytes),
    ("tx_packets", |it| &mut it.tx_packets),
    ("tx_bytes", |it| &mut it.tx_bytes),
    ("tx_unsent", |it| &mut it.tx_unsent),
    ("forwarded", |it| &mut it.forwarded),
];

pub fn encode(both: [Counters; 2]) -> Value {
    let [port, tap] = both.map(|mut counters| {
        let fields = FIELDS.map(|(name, field)| (name, *field(&mut counters)));
        let drops = counters.drops.iter().map(|(cause, count)| (cause.name(), count));
        let all = fields.into_iter().chain(drops).map(|(name, count)| (name.into(), count.into()));
        Value::Object(all.collect::<Map<_, _>>())
    });
    json!({ "port": port, "tap": tap })
}

pub fn decode(totals: &Value) -> [Counters; 2] {
    ["port", "tap"].map(|side| {
        let count = |name: &str| totals[side][name].as_u64().unwrap_or(0);
        let mut counters = Counters::default();
        for (name, field) in FIELDS {
            *field(&mut counters) = count(name);
        }
        for &cause in CAUSES {
            count_drops(&mut counters.drops, cause, count(cause.name()));
        }
        counters
    })
}
