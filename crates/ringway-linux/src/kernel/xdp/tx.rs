//! A transmit queue, which sends on the interface's queue of the same number.
#![allow(unsafe_code)]

use super::memory::{CHUNK, fault};
use super::socket::Socket;
use crate::kernel::{NAP, wire::emit};
use ringway_core::{Batch, Cause, PoolTie, Result, Stock, Tally, Transmit};
use std::sync::{Arc, Mutex, PoisonError, atomic::Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long a queue that stops waits for its frames to leave.
const DRAIN_PATIENCE: Duration = Duration::from_millis(100);
/// Frames start at one of this many cache lines of their chunks, so that they share fewer cache sets.
const COLOURS: u64 = 8;

/// Which transmit chunks the kernel has. That outlasts a queue, as the socket does.
#[derive(Default)]
pub struct Ledger {
    /// The newest is on top, since it is the likeliest to be cached.
    free: Vec<u32>,
    is_lent: Vec<bool>,
}

/// Where the ledger is while no queue has it.
pub type Shelf = Arc<Mutex<Option<Ledger>>>;

impl Ledger {
    pub fn shelved(chunks: u32) -> Shelf {
        let ledger = Self { free: (0..chunks).collect(), is_lent: vec![false; chunks as usize] };
        Arc::new(Mutex::new(Some(ledger)))
    }

    fn lent(&self) -> usize {
        self.is_lent.len() - self.free.len()
    }
}

pub struct Transmitter {
    sockets: Arc<[Socket]>,
    ledger: Ledger,
    shelf: Shelf,
    tie: PoolTie,
    max_frame: usize,
    /// Frames that this queue has taken. Any others in the ring are an earlier queue's.
    accepted: usize,
    tally: Arc<Tally>,
}

impl Transmitter {
    /// `None` if another queue has the ledger.
    pub fn new(
        sockets: Arc<[Socket]>,
        shelf: Shelf,
        tie: PoolTie,
        max_frame: usize,
    ) -> Option<Self> {
        let ledger = shelf.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        Some(Self { sockets, ledger, shelf, tie, max_frame, accepted: 0, tally: Arc::default() })
    }

    /// Takes back the chunks whose frames have left, in whatever order.
    #[inline(always)]
    fn collect(&mut self) -> Result<()> {
        let socket = &self.sockets[0];
        let first = socket.completions.consumed();
        let count = socket.completions.ready(first)?;
        for n in 0..count {
            let [address] = socket.completions.read(first.wrapping_add(n));
            let chunk = (address / CHUNK as u64).wrapping_sub(socket.rx_chunks.into());
            match self.ledger.is_lent.get_mut(chunk as usize) {
                Some(is_lent @ true) => *is_lent = false,
                _ => return Err(fault(format!("gave back {address:#x}, which it did not have"))),
            }
            self.ledger.free.push(chunk as u32);
        }
        socket.completions.consume_to(first.wrapping_add(count));
        if socket.refused.load(Relaxed) > 0 {
            self.tally.count_drops(Cause::Stopped, socket.refused.swap(0, Relaxed));
        }
        Ok(())
    }

    /// Moves frames on, and returns how many have not left.
    fn advance(&mut self) -> Result<usize> {
        self.sockets[0].push()?;
        self.collect().map(|()| self.ledger.lent())
    }
}

impl Transmit for Transmitter {
    fn send(&mut self, stock: &mut Stock, batch: &mut Batch) -> Result<usize> {
        if self.room() < batch.len() {
            self.collect()?;
        }
        let (socket, ledger) = (&self.sockets[0], &mut self.ledger);
        let first = socket.tx.produced();
        let mut next = first;
        // The ring has an entry for every chunk.
        self.tie.consume(stock, batch, ledger.free.len(), |frame| {
            emit(frame, self.max_frame, &self.tally, |frame| {
                let chunk = ledger.free.pop().expect("no more frames are taken than fit");
                ledger.is_lent[chunk as usize] = true;
                let chunk = u64::from(socket.rx_chunks + chunk);
                let address = chunk * CHUNK as u64 + chunk % COLOURS * 64;
                // SAFETY: the chunk was free in the socket's one ledger.
                unsafe { socket.umem.store(address, frame) };
                socket.tx.write(next, [address, frame.len() as u64]);
                next = next.wrapping_add(1);
            });
        })?;
        socket.tx.produce_to(next);
        let sent = next.wrapping_sub(first) as usize;
        self.accepted += sent;
        self.advance().map(|_| sent)
    }

    fn reclaim(&mut self, _stock: &mut Stock) -> Result<usize> {
        self.advance().map(|unsent| unsent.min(self.accepted))
    }

    fn room(&self) -> usize {
        self.ledger.free.len()
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.tally
    }
}

impl Drop for Transmitter {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.advance().is_ok_and(|unsent| unsent > 0) && start.elapsed() < DRAIN_PATIENCE {
            std::thread::sleep(NAP);
        }
        self.tally.count_drops(Cause::Stopped, self.ledger.lent().min(self.accepted));
        self.sockets[0].is_stuck.store(false, Relaxed);
        let ledger = std::mem::take(&mut self.ledger);
        *self.shelf.lock().unwrap_or_else(PoisonError::into_inner) = Some(ledger);
    }
}
