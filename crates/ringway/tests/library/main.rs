//! The public API, as a user's program sees it.

mod buffers;
mod engine;
mod faults;
mod interrupts;
mod ports;
mod queues;
mod rejected;
mod replay;
mod spread;
mod support;
mod workers;
