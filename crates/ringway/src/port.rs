//! An open port: control, counters and the starting of queues.

use crate::port_state::Shared;
use crate::queue::NAP;
use crate::{Config, Counters, ErrorKind, Link, MacAddress, Pool, Result, RxQueue, TxQueue};
use ringway_core::{Sender, error};
use std::time::{Duration, Instant};
use std::{fmt, sync::Arc, thread};

/// How long a wait for the link keeps other threads from the device at a time.
const LINK_TURN: Duration = Duration::from_millis(20);

/// A network port of any kind. Its methods are the slow path, and any thread may call them.
///
/// The device stops when the port and all its queues have been dropped. Call [`Port::close`] to
/// learn whether that went well, which for a port that writes a file includes the last write.
pub struct Port(Arc<Shared>);

impl Port {
    pub(crate) fn new(shared: Shared) -> Self {
        Self(Arc::new(shared))
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0
    }

    /// The name that it was opened by.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The settings that it was opened with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Starts receive queue `index` and fills it from `pool`, the only pool that it will use.
    ///
    /// Frames arrive on the first [`Config::queues`] queues.
    pub fn rx_queue(&self, index: u16, pool: &mut Pool) -> Result<RxQueue> {
        let (running, ring) = self.0.start_rx(index, pool)?;
        RxQueue::new(running, ring)
    }

    /// Starts transmit queue `index`. Frames of `pool` are sent without a copy.
    pub fn tx_queue(&self, index: u16, pool: &mut Pool) -> Result<TxQueue> {
        let (running, ring) = self.0.start_tx(index, pool)?;
        Ok(TxQueue::new(running, Sender::new(ring, pool)))
    }

    /// The link's state now. It fails if the device has gone, which a queue alone cannot notice.
    pub fn link(&self) -> Result<Link> {
        self.0.with_device(|device| device.link())
    }

    /// Returns as soon as the link is up, and fails if it is not by `timeout`.
    ///
    /// A real link can take nine seconds. Other threads can use the port meanwhile.
    pub fn wait_for_link(&self, timeout: Duration) -> Result<Link> {
        let start = Instant::now();
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            let link = self.0.with_device(|device| device.wait_for_link(left.min(LINK_TURN)))?;
            if link.is_up() {
                return Ok(link);
            }
            if left.is_zero() {
                let cause = format!("the link was still down after {timeout:?}");
                let fix = "check the cable, the module and the port at the other end";
                return Err(self.0.blame(error(ErrorKind::Timeout, cause, fix)));
            }
            thread::sleep(NAP); // The lock is not fair, so another thread needs time to take it.
        }
    }

    /// The port's address.
    pub fn mac(&self) -> MacAddress {
        self.0.mac()
    }

    /// Changes the port's address until it is closed.
    pub fn set_mac(&self, mac: MacAddress) -> Result<()> {
        self.0.set_mac(mac)
    }

    /// Chooses whether frames for other stations are received.
    pub fn set_promiscuous(&self, promiscuous: bool) -> Result<()> {
        self.0.with_device(|device| device.set_promiscuous(promiscuous))
    }

    /// The totals since the port was opened, also after it has closed or failed.
    ///
    /// A card's own drop counters fill up after 288 s of dropping at line rate, so call this more
    /// often than that for them to stay exact. An [`Engine`](crate::Engine) does.
    pub fn counters(&self) -> Counters {
        self.0.counters()
    }

    /// Stops the device, and reports any failure to stop it or its queues. Drop the queues first.
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Port").field(&self.name()).finish()
    }
}
