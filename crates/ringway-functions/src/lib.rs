//! Network functions: frames and time in, ports out. They do no I/O.
//!
//! Internal to Ringway: only what the `ringway` crate exports is stable.

#![forbid(unsafe_code)]

mod balance;
mod bridge;
mod firewall;
mod forward;
pub mod fuzz_routing;
pub mod fuzz_transparent;
mod hash;
mod headers;
mod host;
mod nat;
mod police;
mod replica;
mod route;
mod share;
mod table;
mod tcp;
pub mod testing;

use ringway_core::checksum;

pub use balance::{Balancer, BalancerConfig};
pub use bridge::{Bridge, BridgeConfig};
pub use firewall::{Firewall, FirewallConfig, Service};
pub use forward::Forward;
pub use host::{Interface, Subnet};
pub use nat::{Nat, NatConfig, fuzz_nat};
pub use police::{Police, PoliceConfig};
pub use route::{Router, RouterConfig, Routes};
