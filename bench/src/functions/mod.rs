//! The rows of network functions. Each has a file with its set-up, its traffic and its check.

mod balance;
mod bridge;
mod firewall;
mod headers;
mod mac_lookup;
mod mac_write;
mod nat;
mod noop;
mod police;
mod route;

use std::{fmt, time::Duration};

use anyhow::Result;
use ringway::{Context, EngineConfig, Function, MacAddress, Port, Spread};

pub use headers::Headers;
pub use {
    mac_lookup::Row as MacLookup, mac_write::Row as MacWrite, noop::Row as Noop,
    police::Row as Police,
};

use crate::{allocations, serve_functions};

/// Every function that has a row.
pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<noop::Row>("noop"),
    Entry::of::<mac_write::Row>("mac-write"),
    Entry::of::<mac_lookup::Row>("mac-lookup"),
    Entry::of::<bridge::Row>("bridge"),
    Entry::of::<police::Row>("police"),
    Entry::of::<firewall::Row>("firewall"),
    Entry::of::<nat::Row>("nat"),
    Entry::of::<balance::Row>("balance"),
    Entry::of::<route::Row>("route"),
];

/// The key of every function's hash, so that counts repeat.
pub const SEED: u64 = 1;
/// A time-out that no run reaches, even under callgrind.
pub const NO_TIMEOUT: Duration = Duration::from_secs(86_400);

/// The address of the card at `port`.
pub const fn card_mac(port: usize) -> MacAddress {
    MacAddress::new([2, 0, 0, 0, 1, port as u8])
}

/// An engine, as the command line names it.
#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Kind {
    Pool,
    Ring,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, formatter)
    }
}

/// How a function is set up for its row.
pub trait Setup: Script + Default + 'static {
    /// A function for each of `workers`, with tables for `capacity` flows in all. Traffic has nine tenths of that.
    fn functions(capacity: usize, workers: usize) -> Result<Vec<impl Function>>;
}

/// A function's traffic, and what must become of it. It runs in the harness, and knows nothing of
/// the function's code.
pub trait Script: Send {
    /// Whether port 1 has traffic too. Each flow has then been seen on port 0 before.
    fn is_two_way(&self) -> bool {
        true
    }

    /// How its ports spread frames over several queues.
    fn spread(&self) -> Spread {
        Spread::Addresses
    }

    /// The headers with which a frame of `flow` arrives at `input`.
    fn arrival(&self, input: usize, flow: usize) -> Headers;

    /// The headers with which that frame must leave the other port. The harness compares every
    /// byte, checksums too.
    ///
    /// `sent` is what did leave, for the fields that the function may choose: check and note those.
    fn departure(&mut self, input: usize, flow: usize, sent: &Headers) -> Result<Headers>;
}

/// One function's row.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Its name on the command line.
    pub name: &'static str,
    /// Makes its script.
    pub script: fn() -> Box<dyn Script>,
    /// Answers the harness with the function for so many flows.
    pub serve: fn(&Context, Vec<Port>, &EngineConfig, usize) -> Result<()>,
    /// How many bytes the function takes for so many flows and workers, if allocations are counted.
    pub memory: fn(usize, usize) -> Result<usize>,
}

impl Entry {
    /// The row called `name`.
    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|entry| entry.name == name).copied()
    }

    const fn of<S: Setup>(name: &'static str) -> Self {
        Self {
            name,
            script: || Box::new(S::default()),
            serve: |context, ports, config, capacity| {
                let functions = S::functions(capacity, ports[0].config().queues.into())?;
                serve_functions(context, ports, config, functions)
            },
            memory: |capacity, workers| {
                let before = allocations::bytes_held();
                let _functions = std::hint::black_box(S::functions(capacity, workers)?);
                Ok(allocations::bytes_held() - before)
            },
        }
    }
}
