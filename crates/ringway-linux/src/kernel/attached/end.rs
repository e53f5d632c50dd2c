//! The driver's end of an attached TAP: batches of frames in and out, its address and its carrier.

use super::{io::Batched, requests};
use crate::kernel::offload::{Coalescer, Cut, MAX_FRAMES, MAX_PACKET};
use crate::kernel::{failure, gone};
use ringway_core::{
    Batch, Cause, Config, Counters, Drops, Error, MacAddress, Pool, Result, count_drops, max_frame,
};
use rustix::io::Errno;
use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// An odd number of cache lines, and more than any packet, since a read cuts one to fit.
const SLOT: usize = (MAX_PACKET + 1).next_multiple_of(64) | 64;

/// Moves frames through a TAP, and counts them as a port would: it receives what the kernel sends.
pub struct TapEnd {
    io: Batched,
    coalescer: Coalescer,
    max_frame: usize,
    slots: Box<[u8]>,
    /// The packets in `slots` that wait for room, and how many frames of the first have gone.
    unread: VecDeque<Range<usize>>,
    frames_gone: usize,
    /// How many reads to try next. One that finds nothing costs nearly as much as one that does.
    reads: usize,
    counters: Counters,
    refused: Drops,
}

impl TapEnd {
    /// The most frames in a batch for [`Self::send`].
    pub const BATCH: usize = MAX_FRAMES;

    /// Takes a copy of an [`AttachedTap`](super::AttachedTap)'s descriptor, for a port of `config`.
    pub fn new(file: OwnedFd, config: &Config) -> Result<Self> {
        requests::offer_offloads(&file).map_err(blame("offer offloads"))?;
        Ok(Self {
            io: Batched::new(file),
            coalescer: Coalescer::new(),
            max_frame: max_frame(config),
            slots: vec![0; MAX_FRAMES * SLOT].into(),
            unread: VecDeque::with_capacity(MAX_FRAMES),
            frames_gone: 0,
            reads: 1,
            counters: Counters::default(),
            refused: Drops::default(),
        })
    }

    /// What a user should know about how it runs.
    pub fn remark(&self) -> Option<String> {
        let remark = |why| format!("each packet costs a system call, since io_uring said: {why}");
        self.io.obstacle().map(remark)
    }

    /// The interface's address.
    pub fn mac(&self) -> Result<MacAddress> {
        requests::address(self).map_err(blame("read the TAP's address"))
    }

    /// Changes the interface's address. If that is a change, the kernel forgets its neighbours.
    pub fn set_mac(&self, mac: MacAddress) -> Result<()> {
        if self.mac()? == mac {
            return Ok(());
        }
        requests::set_address(self, mac).map_err(blame("set the TAP's address"))
    }

    /// Tells the kernel whether there is a link.
    pub fn set_carrier(&self, is_on: bool) -> Result<()> {
        requests::set_carrier(self, is_on).map_err(blame("set the TAP's carrier"))
    }

    /// Hands every frame of `batch` to the kernel, which deals with it at once.
    pub fn send(&mut self, batch: &Batch) -> Result<()> {
        let mut frames = [&[][..]; MAX_FRAMES];
        frames.iter_mut().zip(batch.iter()).for_each(|(place, frame)| *place = frame);
        let frames = &frames[..batch.len()];

        let mut pieces = [IoSlice::new(&[]); 2 * MAX_FRAMES];
        // Each packet's pieces start where those of the one before end.
        let (mut starts, mut packets) = ([0; MAX_FRAMES + 1], 0);
        for (count, parts) in self.coalescer.packets(frames) {
            let places = pieces[starts[packets]..].iter_mut();
            parts.zip(places).for_each(|(part, place)| *place = IoSlice::new(part));
            starts[packets + 1] = starts[packets] + 1 + count;
            packets += 1;
        }
        let spans = || starts[..=packets].windows(2).map(|pair| pair[0]..pair[1]);
        let outcomes = self.io.write(spans().map(|span| &pieces[span]));

        self.counters.tx_packets += frames.len() as u64;
        self.counters.tx_bytes += frames.iter().map(|frame| frame.len() as u64).sum::<u64>();
        for (outcome, span) in outcomes.iter().zip(spans()) {
            let cause = match *outcome {
                Ok(_) => continue,
                Err(Errno::BADFD) => return Err(gone()),
                Err(Errno::IO) => Cause::NoOutput, // The interface is down.
                Err(Errno::INVAL) => Cause::Malformed,
                Err(_) => Cause::TxFull,
            };
            count_drops(&mut self.refused, cause, span.len() as u64 - 1);
        }
        Ok(())
    }

    /// Appends the kernel's frames to `batch`, and returns whether more may be waiting.
    pub fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<bool> {
        let may_have_more = self.is_holding() || self.read()?;
        while let Some(packet) = self.unread.front() {
            match Cut::of(&self.slots[packet.clone()]).filter(|_| packet.len() <= MAX_PACKET) {
                None => count_drops(&mut self.counters.drops, Cause::Malformed, 1),
                Some(cut) if cut.draft(0).len() > self.max_frame => {
                    count_drops(&mut self.counters.drops, Cause::TooLong, cut.frames() as u64);
                }
                Some(cut) => {
                    for index in self.frames_gone..cut.frames() {
                        let Some(mut frame) = batch.push(pool, cut.draft(index))? else {
                            self.frames_gone = index;
                            return Ok(true);
                        };
                        cut.finish(index, &mut frame);
                        self.counters.rx_packets += 1;
                        self.counters.rx_bytes += frame.len() as u64;
                    }
                }
            }
            self.unread.pop_front();
            self.frames_gone = 0;
        }
        Ok(may_have_more)
    }

    /// Whether frames have left the kernel and wait for room in a batch.
    pub fn is_holding(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Throws those frames away, and counts them.
    pub fn abandon(&mut self) {
        for packet in self.unread.drain(..) {
            let frames = Cut::of(&self.slots[packet]).map_or(1, |cut| cut.frames());
            let left = frames - std::mem::take(&mut self.frames_gone);
            count_drops(&mut self.counters.drops, Cause::Stopped, left as u64);
        }
    }

    /// Its counts so far.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The frames that were sent and that the kernel would not take.
    pub fn refused(&self) -> &Drops {
        &self.refused
    }

    /// Fills the slots as far as seems worth trying, and returns whether every read found a packet.
    fn read(&mut self) -> Result<bool> {
        let outcomes = self.io.read(self.slots.chunks_exact_mut(SLOT).take(self.reads));
        for (outcome, start) in outcomes.iter().zip((0..).step_by(SLOT)) {
            match *outcome {
                Ok(len) => self.unread.push_back(start..start + len.min(SLOT)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                // The kernel has dropped a packet that no virtio-net header describes.
                Err(Errno::INVAL) => count_drops(&mut self.counters.drops, Cause::Malformed, 1),
                Err(why) => return Err(blame("read from the TAP")(why)),
            }
        }
        let (found, is_full) = (self.unread.len(), self.unread.len() == self.reads);
        self.reads =
            if is_full { 2 * found } else { (found + 1).max(self.reads / 2) }.min(MAX_FRAMES);
        Ok(is_full)
    }
}

impl AsFd for TapEnd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.io.file.as_fd()
    }
}

fn blame(step: &str) -> impl Fn(Errno) -> Error {
    move |why| match why {
        Errno::BADFD | Errno::FAULT => gone(),
        why => failure(step, why),
    }
}
