//! A strict software 82599, X540, X550 and X552, at the level of registers, descriptors and DMA.
//!
//! A [`Card`] has no threads, no I/O and no clock. A transport such as [`InProcess`] hands it
//! register accesses, memory and the time, and steps it between a [`Source`] and a [`Sink`]. What
//! a driver does wrong comes back as a [`Violation`].
//!
//! Nothing here comes from Ringway's drivers, not even a register offset, so that one mistake
//! cannot pass on both sides.
//!
//! Internal to Ringway: only what the `ringway` crate exports is stable.

mod card;
mod config;
mod delay;
mod fault;
mod in_process;
mod memory;
mod registers;
mod rules;
pub mod server;
mod violation;
pub mod virtio;
mod wires;

pub use card::{CONFIG_BYTES, Card, MSIX_BAR_BYTES, RingView, Totals};
pub use config::{CardConfig, Module, Part, Vf};
pub use fault::Fault;
pub use in_process::{Clock, Doorbells, InProcess};
pub use memory::{Access, DOORBELL_BYTES, Written};
pub use registers::{REGISTER_BYTES, is_doorbell};
pub use rules::{Finding, Grade, Rule};
pub use violation::Violation;
pub use wires::{
    CableEnd, Discard, FrameQueue, Generator, Recording, Replay, Silence, Sink, Source, cable,
};
