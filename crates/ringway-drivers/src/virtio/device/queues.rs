//! Starting and stopping queues.
//!
//! A device wants all its queues before it starts, so each is handed over empty, and gets buffers
//! when the program starts it. A queue that has been stopped is replaced by a new empty one.

use super::VirtioNet;
use crate::virtio::ring::{Memory, Ring};
use crate::virtio::{fault, features::Layout, rx::RxRing, tx::TxRing};
use alloc::{boxed::Box, format, sync::Arc, vec::Vec};
use core::mem;
use ringway_core::{
    BufferTable, Device, ErrorKind, Notifier, Pool, Receive, Result, TableHold, Transmit,
    check_queue, error, max_frame, receive_buffer_size,
};

/// Pair `n` receives on virtqueue `2n` and transmits on `2n + 1`.
pub(super) const RX: u16 = 0;
pub(super) const TX: u16 = 1;
const CONTROL_SIZE: u16 = 16;
/// A command has three descriptors.
const MIN_SIZE: u16 = 4;

pub(super) struct Queue {
    number: u16,
    pub memory: Memory,
    /// Until a ring takes it.
    pub notify: Option<Notifier>,
    /// The buffers that the device may be using. Dropping it leaks them.
    pub hold: Option<TableHold>,
    /// False beside a hold if the queue has been given up, but only a reset can stop it.
    is_running: bool,
}

impl VirtioNet {
    pub(super) fn new_queue(&mut self, number: u16) -> Result<Queue> {
        let layout = self.features.layout();
        let frames = self.config.ring_size.next_power_of_two() as u16;
        let wanted = match layout {
            _ if number == self.control_number => CONTROL_SIZE,
            Layout::SplitHeader => 2 * frames,
            _ => frames,
        };
        let size = self.transport.queue_size(number, wanted)?;
        if size < MIN_SIZE || !size.is_power_of_two() {
            return Err(fault(format!("the device's queue {number} has {size} descriptors")));
        }
        let memory = Memory::new(&*self.transport, layout, size)?;
        memory.interrupt_switch().off();
        Ok(Queue { number, memory, notify: None, hold: None, is_running: false })
    }

    pub(super) fn hand_over(&mut self, index: usize) -> Result<()> {
        let queue = &mut self.queues[index];
        let (number, pair) = (queue.number, queue.number / 2);
        let interrupt = (number % 2 == RX && usize::from(pair) < self.events.len()).then_some(pair);
        queue.notify = Some(self.transport.add_queue(number, queue.memory.areas(), interrupt)?);
        Ok(())
    }

    /// Shows the device its rings and their pools, and no other memory.
    pub(super) fn share(&mut self) -> Result<()> {
        let mut regions = Vec::new();
        for Queue { memory, hold, .. } in &self.queues {
            regions.push(Arc::clone(&memory.region));
            regions.extend(hold.iter().flat_map(TableHold::regions).cloned());
        }
        self.transport.share(&regions)
    }

    /// The number of the virtqueue for direction [`RX`] or [`TX`] of a pair.
    pub(super) fn number(&self, pair: u16, direction: u16) -> Result<usize> {
        self.check_open()?;
        check_queue(pair, &self.config)?;
        Ok((2 * pair + direction).into())
    }

    /// Ties an idle queue to a pool, of whose buffers the device will use `buffer_size` bytes.
    fn claim<R>(
        &mut self,
        number: usize,
        ring: fn(&Memory) -> R,
        pool: &Pool,
        buffer_size: usize,
    ) -> Result<(R, BufferTable, Notifier)> {
        let queue = &mut self.queues[number];
        let ids = queue.memory.frames().min(self.config.ring_size) as u16;
        let (buffers, hold) = BufferTable::new(ids, pool, buffer_size)?;
        let Some(notify) = queue.notify.take() else {
            hold.release();
            return Err(if queue.is_running {
                let fix = "stop it, or choose another";
                error(ErrorKind::InvalidArgument, "that queue is already running", fix)
            } else {
                let cause = "this device cannot restart one queue while another is running";
                error(ErrorKind::Unsupported, cause, "stop the port's other queues first")
            });
        };
        (queue.hold, queue.is_running) = (Some(hold), true);
        let ring = ring(&queue.memory);
        let shared = self.share();
        self.or_close(shared).map(|()| (ring, buffers, notify))
    }

    pub(super) fn start_rx_on<R: Ring>(
        &mut self,
        number: usize,
        ring: fn(&Memory) -> R,
        pool: &mut Pool,
    ) -> Result<Box<dyn Receive>> {
        let parts = self.claim(number, ring, pool, receive_buffer_size(&self.config))?;
        let interrupt =
            self.config.interrupts.then(|| self.queues[number].memory.interrupt_switch());
        let mut ring =
            RxRing::new(parts, Arc::clone(&self.filter), interrupt, self.features, &self.config);
        let filled = ring.refill(pool);
        self.or_close(filled)?;
        Ok(Box::new(ring))
    }

    pub(super) fn start_tx_on<R: Ring>(
        &mut self,
        number: usize,
        ring: fn(&Memory) -> R,
        pool: &Pool,
    ) -> Result<Box<dyn Transmit>> {
        let parts = self.claim(number, ring, pool, max_frame(&self.config))?;
        Ok(Box::new(TxRing::new(parts, self.features, &self.config)))
    }

    pub(super) fn stop(&mut self, number: usize) -> Result<()> {
        if !mem::take(&mut self.queues[number].is_running) {
            return Ok(());
        }
        let replaced = self.replace(number);
        self.or_close(replaced)
    }

    /// Takes a queue's buffers from the device, now or when the last queue stops.
    fn replace(&mut self, number: usize) -> Result<()> {
        if self.transport.stop_queue(number as u16)? {
            let fresh = self.new_queue(number as u16)?;
            let stopped = mem::replace(&mut self.queues[number], fresh);
            stopped.hold.into_iter().for_each(TableHold::release);
            self.share()?;
            self.hand_over(number)
        } else if self.queues.iter().any(|queue| queue.is_running) {
            Ok(())
        } else {
            self.reset()?;
            self.negotiate()?;
            self.start()
        }
    }

    /// Passes on how a step went, having closed the port if it failed halfway.
    fn or_close(&mut self, step: Result<()>) -> Result<()> {
        if step.is_err() {
            let _ = self.close(); // The first error says more.
        }
        step
    }
}
