//! Memory-safe user-space network drivers.
//!
//! A [`Context`] opens [`Port`]s by name and makes [`Pool`]s of buffers. Queues move frames between
//! a port and a [`Batch`]. The batch owns its buffers and a [`Frame`] borrows one, so the compiler
//! rejects any use of a frame after it was sent.
//!
//! ```
//! use ringway::{Batch, Config, Context};
//!
//! let (context, config) = (Context::new()?, Config::default());
//! let port = context.open("sim:gen", &config)?; // the real driver on a modelled 82599
//! let mut pool = context.pool(2048, &config)?;
//! let mut rx = port.rx_queue(0, &mut pool)?;
//! let mut tx = port.tx_queue(0, &mut pool)?;
//! let mut batch = Batch::new(&pool, 32)?;
//!
//! rx.recv(&mut pool, &mut batch)?;
//! for mut frame in batch.frames() {
//!     frame[..6].fill(0xff);
//! }
//! tx.send(&mut pool, &mut batch)?;
//! assert_eq!(port.counters().tx_packets, 32);
//! # Ok::<(), ringway::Error>(())
//! ```
//!
//! To leave the loop, back-pressure and accounting to the library, write a [`Function`] and give
//! it to an [`Engine`], or to [`Workers`] on several cores.
//!
//! # Stability
//!
//! A program that uses only what this reference shows keeps working with every later release.
//! Limits may rise, and the wording of errors and of `Debug` output may change.
//!
//! # Features
//!
//! `sim`, on by default, is the modelled card behind `sim` ports. A deployed program can turn it
//! off with `default-features = false`.

mod context;
mod engine;
mod port;
mod port_state;
mod ports;
mod queue;
#[doc(hidden)]
pub mod unstable;

pub use context::Context;
pub use engine::{Engine, EngineConfig, EngineKind, Workers};
pub use port::Port;
pub use queue::{RxQueue, TxQueue};
#[doc(inline)]
pub use ringway_core::{
    Batch, Cause, Config, Counters, Drops, Error, ErrorKind, Frame, Function, Link, MacAddress,
    NoRoom, Packet, Pool, PortId, PortSet, Result, Spread, Time, Verdict,
};
#[doc(inline)]
pub use ringway_functions::{
    Balancer, BalancerConfig, Bridge, BridgeConfig, Firewall, FirewallConfig, Forward, Interface,
    Nat, NatConfig, Police, PoliceConfig, Router, RouterConfig, Routes, Service, Subnet,
};
