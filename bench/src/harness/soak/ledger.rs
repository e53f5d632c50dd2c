//! What crossed the wires, held against the counters that the forwarder prints.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Frames by the cause of their loss, for each cause that occurred.
pub type Drops = BTreeMap<String, u64>;

/// The frames that arrived at one port.
#[derive(Default)]
pub struct Ledger {
    pub offered: u64,
    pub forwarded: u64,
    pub forwarded_bytes: u64,
    drops: BTreeMap<&'static str, u64>,
}

impl Ledger {
    pub fn count_drop(&mut self, cause: &'static str) {
        *self.drops.entry(cause).or_default() += 1;
    }
}

pub fn all_drops<'a>(ledgers: impl IntoIterator<Item = &'a Ledger>) -> Drops {
    let mut all = Drops::new();
    for (&cause, count) in ledgers.into_iter().flat_map(|ledger| &ledger.drops) {
        *all.entry(cause.into()).or_default() += count;
    }
    all
}

/// A port of `--json`.
#[derive(Debug, PartialEq, Deserialize)]
struct Counters {
    rx_packets: u64,
    rx_bytes: u64,
    tx_packets: u64,
    tx_bytes: u64,
    forwarded: u64,
    drops: Drops,
}

pub fn check_counters(report: &serde_json::Value, ledgers: [&Ledger; 2]) -> Result<()> {
    for port in [0, 1] {
        let mut printed = Counters::deserialize(&report["ports"][port])
            .with_context(|| format!("its counters of port {port} are not those of --json"))?;
        printed.drops.retain(|_, count| *count > 0);
        let (inward, outward) = (ledgers[port], ledgers[port ^ 1]);
        let seen = Counters {
            rx_packets: inward.forwarded,
            rx_bytes: inward.forwarded_bytes,
            tx_packets: outward.forwarded,
            tx_bytes: outward.forwarded_bytes,
            forwarded: inward.forwarded,
            drops: all_drops([inward]),
        };
        ensure!(
            printed == seen,
            "its counters of port {port} are wrong:\n  it printed    {printed:?}\n  the model saw {seen:?}"
        );
    }
    Ok(())
}
