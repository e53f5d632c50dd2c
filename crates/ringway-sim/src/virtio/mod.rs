//! The device's side of virtio-net, for the driver's tests and the benchmark. It does what it is
//! told when it is told, and reports a driver's mistake as a [`Complaint`].

mod memory;
mod queue;
mod vhost;

pub use memory::SharedMemory;
pub use queue::{Buffer, Virtqueue};
pub use vhost::Backend;

/// What a driver did wrong.
pub type Complaint = String;

/// Feature bits.
#[allow(missing_docs)]
pub mod feature {
    pub const MTU: u64 = 1 << 3;
    pub const MAC: u64 = 1 << 5;
    pub const MRG_RXBUF: u64 = 1 << 15;
    pub const STATUS: u64 = 1 << 16;
    pub const CTRL_VQ: u64 = 1 << 17;
    pub const CTRL_RX: u64 = 1 << 18;
    pub const MQ: u64 = 1 << 22;
    pub const CTRL_MAC_ADDR: u64 = 1 << 23;
    pub const ANY_LAYOUT: u64 = 1 << 27;
    pub const VERSION_1: u64 = 1 << 32;
    pub const ACCESS_PLATFORM: u64 = 1 << 33;
    pub const RING_PACKED: u64 = 1 << 34;
    pub const IN_ORDER: u64 = 1 << 35;
    pub const RING_RESET: u64 = 1 << 40;
    pub const RSS: u64 = 1 << 60;
}
