//! The seam between the virtio driver and what carries its device: PCI, or a vhost-user socket.

use crate::{DmaRegion, Result, Time, Width};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::time::Duration;

/// Tells a device that one of its queues has new buffers.
pub type Notifier = Box<dyn Fn() -> Result<()> + Send>;

/// An empty virtqueue, by the device addresses of its three parts (VIRTIO 1.2, 2.6).
#[derive(Clone, Copy, Debug)]
pub struct QueueAreas {
    /// How many descriptors it has.
    pub size: u16,
    /// The descriptors. The other parts follow them, where a legacy device expects them.
    pub descriptors: u64,
    /// What only the driver writes.
    pub driver: u64,
    /// What only the device writes.
    pub device: u64,
}

/// One virtio device, as its driver sees it. Everything here is the slow path.
pub trait VirtioTransport: Send {
    /// The name of the device on this transport, with that layout of rings.
    fn model(&self, is_packed: bool) -> &'static str;

    /// Stops every queue. After `Ok` the device has let go of all memory.
    fn reset(&mut self) -> Result<()>;

    /// Greets a device that has been reset, and gives its features that this transport can carry.
    fn offered_features(&mut self) -> Result<u64>;

    /// Settles the features in use.
    fn accept_features(&mut self, features: u64) -> Result<()>;

    /// How many pairs of queues a device that was told to have several has, of which the driver
    /// will use `wanted`.
    fn queue_pairs(&mut self, wanted: u16) -> Result<u16>;

    /// The size that `queue` will have: `wanted`, unless the device cannot have that.
    fn queue_size(&mut self, queue: u16, wanted: u16) -> Result<u16>;

    /// Says which memory the queues use from now on, where the device cannot reach it all anyway.
    fn share(&mut self, _regions: &[Arc<DmaRegion>]) -> Result<()> {
        Ok(())
    }

    /// Makes `count` interrupts, and gives their event descriptors, which the transport owns.
    fn enable_interrupts(&mut self, count: u16) -> Result<Vec<i32>>;

    /// Hands a queue to the device, with the interrupt that it raises.
    fn add_queue(&mut self, queue: u16, at: QueueAreas, interrupt: Option<u16>)
    -> Result<Notifier>;

    /// Lets the device use its queues.
    fn start(&mut self) -> Result<()>;

    /// Stops one queue, so that it can be added anew. False if only [`Self::reset`] can do that.
    fn stop_queue(&mut self, queue: u16) -> Result<bool>;

    /// Fails if the device has gone or given up.
    fn check(&self) -> Result<()>;

    /// Reads the device's own configuration.
    fn read_config(&self, offset: u32, width: Width) -> Result<u32>;

    /// Cuts the device off from memory for good, as far as that is possible.
    fn disconnect(&mut self) -> Result<()>;

    /// At least `bytes` of zeroed memory, page-aligned and contiguous for the device.
    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>>;

    /// A clock that never goes back.
    fn now(&self) -> Time;

    /// Lets at least `duration` pass on that clock.
    fn sleep(&self, duration: Duration);
}
