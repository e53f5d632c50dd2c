//! A port's life: starting and stopping queues, teardown, and who holds DMA memory in between.

use super::fast::{ClosedRxRing, ClosedTxRing, PackedTxRing, RxRing, TxRing};
use super::{Chip, PATIENCE, Queue};
use crate::pci;
use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec::Vec};
use core::{mem, time::Duration};
use ringway_core::{
    BURST, ClosedRx, ClosedTx, Config, Descriptors, Device, DmaHold, Drops, Error, ErrorKind, Link,
    MacAddress, Pool, Receive, Result, Transmit, Window, check_config, check_queues, error,
    link_up, no_closed_ring,
};

pub struct Port<C: Chip> {
    chip: C,
    /// Its `promiscuous` follows the port's.
    config: Config,
    mac: MacAddress,
    drops: Drops,
    events: Vec<i32>,
    /// The memory of each queue that the card may be using. Dropping a hold leaks it.
    running: BTreeMap<Queue, DmaHold>,
    is_closed: bool,
}

impl<C: Chip> Port<C> {
    /// Starts up a chip that has just been reset. It does not wait for the link.
    pub fn open(chip: C, config: &Config) -> Result<Box<dyn Device>> {
        check_queues(config, chip.model(), chip.spread_queues())?;
        let mut port = Self {
            mac: config.mac.map_or_else(|| chip.factory_address(), Ok)?,
            chip,
            config: config.clone(),
            drops: Drops::default(),
            events: Vec::new(),
            running: BTreeMap::new(),
            is_closed: false,
        };
        port.configure()?;
        port.chip.collect_drops(&mut Drops::default())?; // Not all of them clear on reset.
        // Only now can no ring of an earlier driver come back to life (I1).
        pci::set_bus_master(&*port.chip.registers().platform, true)?;
        if config.interrupts {
            port.events = port.chip.enable_interrupts()?;
        }
        Ok(Box::new(port))
    }

    fn configure(&mut self) -> Result<()> {
        self.chip.configure(&self.config)?;
        self.chip.set_address(self.mac)?;
        match self.chip.set_promiscuous(self.config.promiscuous) {
            Err(refusal) if refusal.kind() == ErrorKind::Unsupported => Ok(()),
            outcome => outcome,
        }
    }

    fn chip(&mut self) -> Result<&mut C> {
        if self.is_closed {
            return Err(error(ErrorKind::InvalidArgument, "the port is closed", "open it again"));
        }
        Ok(&mut self.chip)
    }

    /// Refuses a queue that the card does not have.
    fn check(&self, queue: Queue) -> Result<()> {
        let (index, count) = match (queue, self.chip.queues()) {
            (Queue::Rx(index), (count, _)) | (Queue::Tx(index), (_, count)) => (index, count),
        };
        let fix = match count {
            _ if index < count => return Ok(()),
            1 => "use queue 0, its only one".into(),
            _ => format!("choose one from 0 to {}", count - 1),
        };
        Err(error(ErrorKind::InvalidArgument, format!("the card has no {queue}"), fix))
    }

    /// Makes a ring for a queue that is not running, and tells the card where it is.
    fn new_ring(&mut self, queue: Queue, size: usize) -> Result<Descriptors> {
        self.check(queue)?;
        if self.running.contains_key(&queue) {
            let cause = format!("{queue} is already running");
            return Err(error(ErrorKind::InvalidArgument, cause, "stop it, or choose another"));
        }
        if self.chip()?.needs_reset_for(queue) {
            self.reset_for(queue)?;
        }
        let platform = &*self.chip.registers().platform;
        let ring = match self.chip.receive_limits(&self.config).boundary {
            None => Descriptors::new(platform, size)?,
            Some(boundary) => Descriptors::within(platform, size, boundary)?,
        };
        self.chip.block(queue).place(&ring)?;
        Ok(ring)
    }

    fn reset_for(&mut self, queue: Queue) -> Result<()> {
        if let Some(other) = self.running.keys().next() {
            return Err(error(
                ErrorKind::Unsupported,
                format!("the {} needs a reset to start {queue} again", self.model()),
                format!("stop {other} too, then start both"),
            ));
        }
        self.chip.collect_drops(&mut self.drops)?;
        let restarted = self.chip.shut_down(true).and_then(|()| self.configure());
        if restarted.is_err() {
            let _ = self.close(); // Nobody may use a card that is half set up.
        }
        restarted
    }

    fn check_closed_ring(&self) -> Result<()> {
        if C::HAS_CLOSED_RING { Ok(()) } else { Err(no_closed_ring(self.model())) }
    }

    /// Starts an output of a closed ring that reports by done bits.
    fn start_packed_tx(&mut self, index: u16, window: &Window) -> Result<Box<dyn ClosedTx>> {
        let queue = Queue::Tx(index);
        let descriptors = self.new_ring(queue, PackedTxRing::<C::Format>::size_for(window)?)?;
        self.chip.prepare_tx(index, None)?;
        let tail = self.chip.block(queue).doorbell();
        let (ring, hold) =
            PackedTxRing::<C::Format>::new(descriptors, tail, window, &self.config, BURST)?;
        self.enable(queue, hold)?;
        Ok(ring.start())
    }

    fn enable(&mut self, queue: Queue, hold: DmaHold) -> Result<()> {
        self.running.insert(queue, hold);
        let enabled = self.chip.enable(queue);
        self.or_stop(queue, enabled)
    }

    /// Passes on how one step of starting `queue` went, having stopped the queue if it failed.
    fn or_stop<T>(&mut self, queue: Queue, step: Result<T>) -> Result<T> {
        if step.is_err() {
            let _ = self.stop(queue); // The first error says more.
        }
        step
    }

    fn stop(&mut self, queue: Queue) -> Result<()> {
        if self.try_stop(queue)? {
            return Ok(());
        }
        self.close()?;
        let cause = format!(
            "{queue} did not stop within {PATIENCE:?}, so the whole port was reset and closed"
        );
        Err(error(ErrorKind::Timeout, cause, "open the port again"))
    }

    /// Releases a queue's memory if the card confirms that the queue has stopped.
    fn try_stop(&mut self, queue: Queue) -> Result<bool> {
        let is_stopped = !self.running.contains_key(&queue) || self.chip()?.disable(queue)?;
        if is_stopped && let Some(hold) = self.running.remove(&queue) {
            hold.release();
        }
        Ok(is_stopped)
    }

    /// Stops each queue, then all DMA, and resets the card if it fails to confirm either.
    fn shut_down(&mut self) -> Result<()> {
        for queue in Vec::from_iter(self.running.keys().copied()) {
            self.try_stop(queue)?;
        }
        self.chip.collect_drops(&mut self.drops)?;
        self.chip.shut_down(!self.running.is_empty())
    }
}

impl<C: Chip> Device for Port<C> {
    fn model(&self) -> &'static str {
        self.chip.model()
    }

    fn mac(&self) -> MacAddress {
        self.mac
    }

    fn set_mac(&mut self, mac: MacAddress) -> Result<()> {
        let mut config = self.config.clone();
        config.mac = Some(mac);
        check_config(&config)?;
        self.chip()?.set_address(mac)?;
        self.mac = mac;
        Ok(())
    }

    fn set_promiscuous(&mut self, promiscuous: bool) -> Result<()> {
        self.chip()?.set_promiscuous(promiscuous)?;
        self.config.promiscuous = promiscuous;
        Ok(())
    }

    fn link(&mut self) -> Result<Link> {
        self.wait_for_link(Duration::ZERO)
    }

    fn wait_for_link(&mut self, timeout: Duration) -> Result<Link> {
        let registers = self.chip()?.registers().clone();
        let mut speed = None;
        registers.poll(timeout, || {
            speed = self.chip.speed()?;
            Ok(speed.is_some())
        })?;
        Ok(speed.map_or(Link::DOWN, link_up))
    }

    fn drops(&mut self) -> Result<Drops> {
        if !self.is_closed {
            self.chip.collect_drops(&mut self.drops)?;
        }
        Ok(self.drops.clone())
    }

    fn follows_spread(&self) -> bool {
        true
    }

    fn start_rx(&mut self, index: u16, pool: &mut Pool) -> Result<Box<dyn Receive>> {
        let queue = Queue::Rx(index);
        let descriptors = self.new_ring(queue, self.config.ring_size)?;
        self.chip.prepare_rx(index, &self.config)?;
        let (tail, limits) =
            (self.chip.block(queue).doorbell(), self.chip.receive_limits(&self.config));
        let (ring, hold) = RxRing::<C::Format>::new(descriptors, tail, pool, &self.config, limits)?;
        self.enable(queue, hold)?;
        let ring = self.or_stop(queue, ring.start(pool))?;
        self.or_stop(queue, self.chip.start_receiving())?;
        Ok(ring)
    }

    fn start_tx(&mut self, index: u16, pool: &mut Pool) -> Result<Box<dyn Transmit>> {
        let queue = Queue::Tx(index);
        let descriptors = self.new_ring(queue, self.config.ring_size)?;
        self.chip.prepare_tx(index, None)?;
        let (ring, hold) = TxRing::<C::Format>::new(
            descriptors,
            self.chip.block(queue).doorbell(),
            pool,
            &self.config,
        )?;
        self.enable(queue, hold)?;
        Ok(ring.start())
    }

    fn start_closed_rx(&mut self, index: u16, window: &Window) -> Result<Box<dyn ClosedRx>> {
        self.check_closed_ring()?;
        let queue = Queue::Rx(index);
        let descriptors = self.new_ring(queue, window.buffers().len())?;
        self.chip.prepare_rx(index, &self.config)?;
        let (tail, limits) =
            (self.chip.block(queue).doorbell(), self.chip.receive_limits(&self.config));
        let (ring, hold) = ClosedRxRing::new(descriptors, tail, window, &self.config, limits)?;
        self.enable(queue, hold)?;
        let ring = self.or_stop(queue, ring.start())?;
        self.or_stop(queue, self.chip.start_receiving())?;
        Ok(ring)
    }

    fn start_closed_tx(&mut self, index: u16, window: &Window) -> Result<Box<dyn ClosedTx>> {
        self.check_closed_ring()?;
        let (_, count) = self.chip.queues();
        if index >= count {
            return Err(too_many_inputs(self.model(), count));
        }
        if !C::HAS_HEAD_WRITE_BACK {
            return self.start_packed_tx(index, window);
        }
        let queue = Queue::Tx(index);
        let memory = [
            self.new_ring(queue, window.buffers().len())?,
            Descriptors::new(&*self.chip.registers().platform, 1)?,
        ];
        self.chip.prepare_tx(index, Some(&memory[1]))?;
        let (ring, hold) = ClosedTxRing::new(
            memory,
            self.chip.block(queue).doorbell(),
            window,
            &self.config,
            BURST,
        )?;
        self.enable(queue, hold)?;
        Ok(ring.start())
    }

    fn stop_rx(&mut self, index: u16) -> Result<()> {
        self.stop(Queue::Rx(index))
    }

    fn stop_tx(&mut self, index: u16) -> Result<()> {
        self.stop(Queue::Tx(index))
    }

    fn interrupt(&self, index: u16) -> Option<i32> {
        self.events.get(usize::from(index)).copied()
    }

    fn arm_interrupt(&mut self, index: u16) -> Result<()> {
        self.check(Queue::Rx(index))?;
        if self.events.is_empty() {
            let fix = "set `interrupts` in its configuration";
            return Err(error(ErrorKind::InvalidArgument, "the port has no interrupts", fix));
        }
        self.chip()?.arm(index)
    }

    fn remarks(&self) -> Vec<String> {
        self.chip.remarks()
    }

    fn close(&mut self) -> Result<()> {
        if self.is_closed {
            return Ok(());
        }
        let stopped = self.shut_down();
        let disconnected = pci::set_bus_master(&*self.chip.registers().platform, false);
        self.is_closed = true;
        let holds = mem::take(&mut self.running);
        stopped?; // Leaks what the card may still be using.
        holds.into_values().for_each(DmaHold::release);
        disconnected
    }
}

fn too_many_inputs(model: &str, queues: u16) -> Error {
    let cause = format!(
        "the ring engine needs a transmit queue for each input that can send here, \
         and the {model} has only {queues}"
    );
    error(ErrorKind::Unsupported, cause, "use the pool engine")
}

impl<C: Chip> Drop for Port<C> {
    fn drop(&mut self) {
        let _ = self.close(); // Whoever wants to know calls `close` first.
    }
}
