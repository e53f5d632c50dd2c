//! What a driver offers: a device for control, and rings for frames.

use crate::{
    Batch, ClosedRx, ClosedTx, Drops, Error, ErrorKind, MacAddress, Pool, Result, Stock, Tally,
    Time, Window, error,
};
use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::time::Duration;

/// The state of a port's link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    megabits: Option<u32>,
}

/// A link at `megabits` per second, or at an unknown speed if that is 0.
pub const fn link_up(megabits: u32) -> Link {
    Link { megabits: Some(megabits) }
}

impl Link {
    /// No link.
    pub const DOWN: Self = Self { megabits: None };

    /// Whether frames can pass.
    pub const fn is_up(self) -> bool {
        self.megabits.is_some()
    }

    /// The speed in megabits per second, if the link is up and has one.
    pub fn megabits(self) -> Option<u32> {
        self.megabits.filter(|&speed| speed > 0)
    }
}

/// A network device's slow path. Dropping it does what [`Device::close`] does.
pub trait Device: Send {
    /// The part's name, such as "82599 SFP+".
    fn model(&self) -> &'static str;

    /// The address in use.
    fn mac(&self) -> MacAddress;

    /// Changes the address in use to a unicast one.
    fn set_mac(&mut self, mac: MacAddress) -> Result<()>;

    /// Chooses whether frames for other stations are received.
    fn set_promiscuous(&mut self, promiscuous: bool) -> Result<()>;

    /// The link's state now. This is also how a vanished device is noticed.
    fn link(&mut self) -> Result<Link>;

    /// Returns as soon as the link is up, or with [`Link::DOWN`] after `timeout`.
    fn wait_for_link(&mut self, timeout: Duration) -> Result<Link>;

    /// The frames that the hardware has dropped since it was opened. Rings count their own.
    fn drops(&mut self) -> Result<Drops>;

    /// Whether each frame reaches the queue that [`rss::queue_of_frame`](crate::rss) names.
    ///
    /// If not, whatever stands behind the device chooses among several queues by its own rule.
    fn follows_spread(&self) -> bool {
        false
    }

    /// Starts a receive queue that is not running, and fills it from `pool`.
    fn start_rx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Receive>>;

    /// Starts a transmit queue that is not running, for frames of `pool`.
    fn start_tx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Transmit>>;

    /// Starts a receive queue as the input of a closed ring, if the device can be one.
    fn start_closed_rx(&mut self, _queue: u16, _window: &Window) -> Result<Box<dyn ClosedRx>> {
        Err(no_closed_ring(self.model()))
    }

    /// Starts a transmit queue as an output of a closed ring, if the device can be one.
    fn start_closed_tx(&mut self, _queue: u16, _window: &Window) -> Result<Box<dyn ClosedTx>> {
        Err(no_closed_ring(self.model()))
    }

    /// Stops a receive queue's DMA. If the device does not confirm that, its memory is leaked.
    fn stop_rx(&mut self, queue: u16) -> Result<()>;

    /// Lets a transmit queue drain for a moment, then stops it like [`Device::stop_rx`].
    fn stop_tx(&mut self, queue: u16) -> Result<()>;

    /// The event descriptor that a receive queue's interrupt makes readable, if interrupts are on.
    fn interrupt(&self, queue: u16) -> Option<i32>;

    /// Allows one interrupt for a receive queue.
    ///
    /// Any frame that is not yet visible in the ring when this returns will raise it.
    fn arm_interrupt(&mut self, queue: u16) -> Result<()>;

    /// The bytes read and the bytes in all, if the device replays a file whose size is known.
    fn replay_progress(&self) -> Option<(u64, u64)> {
        None
    }

    /// What a user should know about how the device runs, a line each.
    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }

    /// Stops every queue and all DMA. A second call does nothing.
    fn close(&mut self) -> Result<()>;
}

/// The error of a device that cannot be part of a closed ring.
pub fn no_closed_ring(model: &str) -> Error {
    let cause = alloc::format!("the {model} cannot run the ring engine");
    error(ErrorKind::Unsupported, cause, "use the pool engine")
}

/// What a receive ring knows of the frames to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upcoming {
    /// Frames may arrive at any moment.
    Live,
    /// Nothing is connected, so none will.
    Silent,
    /// The next frame of a replayed capture has this timestamp.
    ///
    /// One of several queues gives the latest timestamp up to that frame in the whole capture. While
    /// it waits for another queue, this is only the earliest that can be, and no frame comes.
    At(Time),
    /// A capture's next frame has not come through its pipe yet.
    Pending,
    /// A capture has been replayed to its end.
    Ended,
}

/// A receive ring's fast path. Stop its queue before dropping it, or its buffers are lost.
pub trait Receive: Send {
    /// Appends the frames that have arrived to `batch`, and returns how many.
    fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize>;

    /// Whether [`Receive::receive`] has work to do, so that the thread must not sleep.
    fn has_work(&mut self, pool: &mut Pool) -> bool;

    /// The ring's counts.
    fn tally(&self) -> &Arc<Tally>;

    /// What comes next, after waiting up to `patience` if that is [`Upcoming::Pending`].
    fn upcoming(&mut self, _patience: Duration) -> Result<Upcoming> {
        Ok(Upcoming::Live)
    }
}

/// A transmit ring's fast path. Stop its queue before dropping it, or its buffers are lost.
pub trait Transmit: Send {
    /// Takes as many frames from the front of `batch` as fit, and returns how many will be sent.
    fn send(&mut self, stock: &mut Stock, batch: &mut Batch) -> Result<usize>;

    /// Gives back the buffer of every frame that has left, and returns how many have not.
    fn reclaim(&mut self, stock: &mut Stock) -> Result<usize>;

    /// How many more frames fit, as of the last [`Transmit::reclaim`].
    fn room(&self) -> usize;

    /// The ring's counts.
    fn tally(&self) -> &Arc<Tally>;

    /// Hands on what is buffered behind the ring, and returns whether a pipe's reader lags.
    fn is_held_back(&mut self) -> Result<bool> {
        Ok(false)
    }
}
