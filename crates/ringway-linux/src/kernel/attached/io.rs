//! Many reads or writes of a TAP in one system call, or one in each where io_uring is not to be had.
#![allow(unsafe_code)]

use crate::kernel::offload::MAX_FRAMES;
use io_uring::{IoUring, opcode, squeue::Entry, types::Fd};
use rustix::io::{self, Errno};
use std::io::IoSlice;
use std::os::fd::{AsRawFd, OwnedFd};

/// What became of one read or write.
pub type Outcome = io::Result<usize>;

/// A TAP's descriptor, which must not block.
pub struct Batched {
    pub file: OwnedFd,
    /// Or why there is none.
    ring: Result<IoUring, Errno>,
    outcomes: Vec<Outcome>,
}

impl Batched {
    pub fn new(file: OwnedFd) -> Self {
        let ring = IoUring::new(MAX_FRAMES as u32).map_err(|why| errno_of(&why));
        let mut batched = Self { file, ring, outcomes: Vec::with_capacity(MAX_FRAMES) };
        // An empty read takes no packet. Before Linux 6.4 a TAP refuses RWF_NOWAIT.
        if batched.ring.is_ok() {
            let entry = read_entry(&batched.file, &mut []);
            // SAFETY: the entry points at no bytes.
            unsafe { batched.run([entry].into_iter()) };
            if let [Err(why)] = batched.outcomes[..] {
                batched.ring = Err(why);
            }
        }
        batched
    }

    /// Why each packet costs a system call, if it does.
    pub fn obstacle(&self) -> Option<Errno> {
        self.ring.as_ref().err().copied()
    }

    /// Reads a packet into each of up to [`MAX_FRAMES`] buffers. It may stop at a failure.
    pub fn read<'a>(&mut self, buffers: impl ExactSizeIterator<Item = &'a mut [u8]>) -> &[Outcome] {
        self.outcomes.clear();
        if self.ring.is_ok() && buffers.len() > 1 {
            let file = self.file.as_raw_fd();
            // SAFETY: the buffers are borrowed for longer than this call.
            unsafe { self.run(buffers.map(|buffer| read_entry(&file, buffer))) };
        } else {
            for buffer in buffers {
                self.outcomes.push(io::read(&self.file, buffer));
                if self.outcomes.last().is_some_and(Result::is_err) {
                    break;
                }
            }
        }
        &self.outcomes
    }

    /// Writes up to [`MAX_FRAMES`] packets in order, each from its pieces.
    pub fn write<'a>(
        &mut self,
        packets: impl ExactSizeIterator<Item = &'a [IoSlice<'a>]>,
    ) -> &[Outcome] {
        self.outcomes.clear();
        if self.ring.is_ok() && packets.len() > 1 {
            let file = Fd(self.file.as_raw_fd());
            let entry = |pieces: &[IoSlice<'_>]| {
                // An `IoSlice` is an `iovec`.
                let write = opcode::Writev::new(file, pieces.as_ptr().cast(), pieces.len() as u32);
                write.rw_flags(libc::RWF_NOWAIT).build()
            };
            // SAFETY: the pieces and their bytes are borrowed for longer than this call.
            unsafe { self.run(packets.map(entry)) };
        } else {
            self.outcomes.extend(packets.map(|pieces| io::writev(&self.file, pieces)));
        }
        &self.outcomes
    }

    /// Runs `entries`, and notes their outcomes. With RWF_NOWAIT each ends within the system call
    /// that submits it, so they keep their order, and none is left to use its memory later.
    ///
    /// # Safety
    ///
    /// What the entries point at is valid during this call, and each has RWF_NOWAIT.
    unsafe fn run(&mut self, entries: impl Iterator<Item = Entry>) {
        let Ok(ring) = &mut self.ring else { return };
        let mut queue = ring.submission();
        for (entry, index) in entries.zip(0..MAX_FRAMES as u64) {
            // SAFETY: the caller vouches for the entry. The queue was empty, so there is room.
            let _ = unsafe { queue.push(&entry.user_data(index)) };
            self.outcomes.push(Err(Errno::AGAIN));
        }
        drop(queue);
        let mut left = self.outcomes.len();
        while left > 0 {
            let submitted = ring.submit_and_wait(left).map_err(|why| errno_of(&why));
            for completion in ring.completion() {
                self.outcomes[completion.user_data() as usize] =
                    usize::try_from(completion.result())
                        .map_err(|_| Errno::from_raw_os_error(-completion.result()));
                left -= 1;
            }
            match submitted {
                Ok(_) | Err(Errno::INTR) => {}
                // What was not submitted goes with the ring.
                Err(why) => return self.ring = Err(why),
            }
        }
    }
}

fn read_entry(file: &impl AsRawFd, buffer: &mut [u8]) -> Entry {
    let read = opcode::Read::new(Fd(file.as_raw_fd()), buffer.as_mut_ptr(), buffer.len() as u32);
    read.rw_flags(libc::RWF_NOWAIT).build()
}

fn errno_of(why: &std::io::Error) -> Errno {
    Errno::from_io_error(why).unwrap_or(Errno::IO)
}
