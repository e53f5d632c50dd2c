//! What every Ringway driver is built from: the platform seam, DMA memory, pools and batches.
//!
//! Internal to Ringway: only what the `ringway` crate exports is stable. That crate exports some
//! of these types whole, so whatever users must not rely on is a free function or lives on a type
//! that it does not export.

#![no_std]

extern crate alloc;

mod buffers;
mod cache;
pub mod checksum;
mod closed_ring;
mod config;
mod counters;
mod descriptors;
mod device;
mod dma;
mod dma_array;
mod doorbell;
mod error;
mod function;
mod mac;
mod platform;
pub mod rss;
mod time;
mod virtio;

pub use buffers::{
    BURST, Batch, BufferRing, DmaHold, Extent, Fate, Frame, Frames, NoRoom, Packet, Pool, PoolTie,
    Sender, Stock, Window, is_pool_of, new_pool, sort_out,
};
pub use buffers::{BufferTable, PREFIX, TableHold, with_foreign_frame};
pub use cache::prefetch;
pub use closed_ring::{ClosedRing, ClosedRx, ClosedTx, SKIP_ALL};
pub use config::{
    Config, MIN_FRAME, Spread, check_config, check_queue, check_queues, max_frame,
    receive_buffer_size,
};
pub use counters::{CAUSES, Cause, Counters, Drops, Tally, count_drops};
pub use descriptors::{Descriptor, Descriptors};
pub use device::{Device, Link, Receive, Transmit, Upcoming, link_up, no_closed_ring};
pub use dma::{DmaAllocator, DmaRegion, DmaTarget, Heap, Mapping};
pub use dma_array::{DmaArray, DmaEntry};
pub use doorbell::{Doorbell, fence, full_fence};
pub use error::{Error, ErrorKind, Result, error, in_context};
pub use function::{Function, PortId, PortSet, Verdict, handed_to, loss};
pub use mac::MacAddress;
pub use platform::{Barrier, Platform, Space, Width};
pub use time::Time;
pub use virtio::{Notifier, QueueAreas, VirtioTransport};
