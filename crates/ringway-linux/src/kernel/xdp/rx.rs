//! A receive queue, which takes frames from the sockets of its share of the interface's queues in turn.
#![allow(unsafe_code)]

use super::memory::CHUNK;
use super::socket::Socket;
use crate::kernel::wire::Intake;
use ringway_core::{Batch, Cause, Pool, Receive, Result, Tally};
use std::sync::{Arc, atomic::Ordering::Relaxed};

pub struct Receiver {
    sockets: Arc<[Socket]>,
    intake: Intake,
    /// The socket that is asked first, so that a busy one cannot starve the others.
    turn: usize,
    /// The device starts no other receive queue while this is held.
    _claim: Arc<()>,
}

impl Receiver {
    pub fn new(sockets: Arc<[Socket]>, intake: Intake, claim: Arc<()>) -> Self {
        Self { sockets, intake, turn: 0, _claim: claim }
    }

    /// Shows `take` up to `limit` frames, until it returns false. The others go back to the kernel.
    #[inline(always)]
    fn drain(
        &self,
        socket: &Socket,
        limit: usize,
        mut take: impl FnMut(&[u8]) -> bool,
    ) -> Result<()> {
        let first = socket.rx.consumed();
        let count = socket.rx.ready(first)?.min(limit as u32);
        if count == 0 {
            socket.wake_receiver();
            return Ok(());
        }
        let entry = |n| socket.rx.read(first.wrapping_add(n));
        (0..count).for_each(|n| socket.umem.prefetch(entry(n)[0]));
        let (mut taken, mut filled) = (0, socket.fill.produced());
        while taken < count {
            // The high half of `len` has flags. We asked for none, so any makes it too long.
            let [address, len] = entry(taken);
            let chunk = address / CHUNK as u64;
            if chunk < socket.rx_chunks.into() {
                // SAFETY: the kernel has handed the chunk over until it is in the fill ring again,
                // and this program writes no receive chunk.
                match unsafe { socket.umem.frame(address, len as usize) } {
                    Some(frame) if take(frame) => {}
                    Some(_) => break,
                    None => self.intake.tally.count_drops(Cause::DeviceFault, 1),
                }
                socket.fill.write(filled, [chunk * CHUNK as u64]);
                filled = filled.wrapping_add(1);
            } else {
                self.intake.tally.count_drops(Cause::DeviceFault, 1);
            }
            taken += 1;
        }
        // In copy mode the kernel must always have a chunk, and in zero-copy mode a free entry.
        if socket.is_zero_copy {
            socket.rx.consume_to(first.wrapping_add(taken));
            socket.fill.produce_to(filled);
        } else {
            socket.fill.produce_to(filled);
            socket.rx.consume_to(first.wrapping_add(taken));
        }
        Ok(())
    }

    /// Tries again to send frames that the kernel would not take, as no further send may come.
    #[inline(always)]
    fn push_stuck_frames(&self) -> bool {
        let sender = &self.sockets[0];
        // A failure is the transmit queue's to report.
        sender.is_stuck.load(Relaxed) && sender.push().unwrap_or(false)
    }
}

impl Receive for Receiver {
    fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        let before = batch.len();
        let mut room = self.intake.room(pool, batch)?;
        self.push_stuck_frames();
        for _ in 0..self.sockets.len() {
            if room == 0 {
                break;
            }
            let socket = &self.sockets[self.turn];
            // What a card has written itself came over a wire, with its checksums finished.
            let admit = |frame: &[u8]| self.intake.admit(frame, !socket.is_zero_copy, pool, batch);
            match self.drain(socket, room, admit) {
                // Frames come first. The failure will be there on the next call too.
                Err(_) if batch.len() > before => break,
                drained => drained?,
            }
            room = batch.capacity() - batch.len();
            self.turn = if self.turn + 1 == self.sockets.len() { 0 } else { self.turn + 1 };
        }
        Ok(batch.len() - before)
    }

    fn has_work(&mut self, _pool: &mut Pool) -> bool {
        self.sockets.iter().for_each(Socket::wake_receiver);
        self.push_stuck_frames()
            || self.sockets.iter().any(|it| it.rx.produced() != it.rx.consumed())
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.intake.tally
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        for socket in self.sockets.iter() {
            let _ = self.drain(socket, socket.rx_chunks as usize, |_| {
                self.intake.tally.count_drops(Cause::Stopped, 1);
                true
            });
        }
    }
}
