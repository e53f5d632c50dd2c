//! A device's queue of requests, and everything else that its one thread sleeps on.
#![allow(unsafe_code)]

use super::abi::{self, Descriptor, Order};
use super::{BlockDevice, Control, new_ring, refused};
use crate::Mmap;
use io_uring::types::{Fd, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue::Entry128};
use ringway_core::{DmaRegion, Result};
use std::time::{Duration, Instant};
use std::{fs::File, io, sync::Arc};

/// What a completion stands for, unless it is a tag.
const STARTED: u64 = 32;
const TICK: u64 = 33;
/// Plus the descriptor.
const READABLE: u64 = 64;

/// How long a server that is dropped goes on failing the requests of its device's start.
const START_PATIENCE: Duration = Duration::from_secs(5);

/// What the kernel asks for. Offsets and lengths are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    Read {
        offset: u64,
        bytes: u32,
    },
    /// The data is in the tag's buffer already.
    Write {
        offset: u64,
        bytes: u32,
    },
    Flush,
}

/// Why [`Server::sleep`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The tag and its buffer are the caller's until [`Server::answer`].
    Request(u8, Operation),
    /// The block device is in service. Requests come before this too, for its partition table.
    Started,
    /// A descriptor given to [`Server::watch`] has been woken.
    Readable(i32),
    /// The interval has passed again.
    Tick,
    /// Somebody has removed the device.
    Removed,
}

/// The serving side of a device. It belongs to one thread, and is the last that its process has:
/// the kernel hands a device on only when that thread has ended.
pub struct Server {
    ring: IoUring<Entry128>,
    file: File,
    descriptors: Option<Mmap>,
    /// The address of tag 0's buffer, and the distance to the next.
    buffers: (u64, u64),
    interval: &'static Timespec,
    /// A bit for each tag that awaits its answer.
    owed: u32,
    is_reading_partitions: bool,
}

impl Server {
    /// Starts a new device, or takes over one whose server has died.
    ///
    /// The kernel copies each tag's data straight to and from its share of `buffers`. It may do so
    /// for as long as the process lives, so they are never freed.
    pub fn start(
        control: &mut Control,
        device: &BlockDevice,
        buffers: &Arc<DmaRegion>,
        interval: Duration,
    ) -> Result<Self> {
        let (depth, stride) = (device.0.depth, u64::from(device.0.max_request_bytes));
        assert!(depth <= 32 && u64::from(depth) * stride <= buffers.mapping().len as u64);
        std::mem::forget(buffers.clone());
        let ring = new_ring(64)?;
        if device.is_visible() {
            control.begin_recovery(device)?;
        }
        let mut server = Self {
            ring,
            file: device.claim()?,
            descriptors: None,
            buffers: (buffers.mapping().start.expose_provenance().get() as u64, stride),
            interval: Box::leak(Box::new(interval.into())),
            owed: 0,
            is_reading_partitions: false,
        };
        for tag in 0..depth as u8 {
            server.fetch(abi::FETCH, tag, 0)?;
        }
        // Before the mapping: if this process died with that alone, no other could take over.
        server.send()?;
        let descriptors = Mmap::read_only(&server.file, rustix::param::page_size());
        server.descriptors = Some(descriptors.map_err(|why| refused("map ublk's requests", why))?);

        let order = if device.is_visible() { Order::EndRecovery } else { Order::Start };
        let start =
            abi::order(&control.file, order, device.0.id, (0, 0), std::process::id().into());
        server.push(start.user_data(STARTED))?;
        server.await_tick()?;
        server.send()?;
        server.is_reading_partitions = order == Order::Start;
        Ok(server)
    }

    /// Reports each wake-up of `descriptor`, so an event descriptor need never be read.
    pub fn watch(&mut self, descriptor: i32) -> Result<()> {
        let poll = opcode::PollAdd::new(Fd(descriptor), libc::POLLIN as u32).multi(true);
        self.push(poll.build().user_data(READABLE + descriptor as u64).into())
    }

    /// Sends the answers and waits for an event or a signal, in one system call.
    pub fn sleep(&mut self) -> Result<()> {
        self.enter(1)
    }

    /// Sends the answers.
    pub fn send(&mut self) -> Result<()> {
        self.enter(0)
    }

    /// The next of the events so far.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        loop {
            let Some(entry) = self.ring.completion().next() else { return Ok(None) };
            let checked = |step| match entry.result() {
                0.. => Ok(()),
                failure => Err(refused(step, io::Error::from_raw_os_error(-failure))),
            };
            return Ok(Some(match entry.user_data() {
                STARTED => {
                    self.is_reading_partitions = false;
                    checked("start the block device").map(|()| Event::Started)?
                }
                TICK => self.await_tick().map(|()| Event::Tick)?,
                data @ READABLE.. => {
                    checked("wait for an interrupt")?;
                    let descriptor = (data - READABLE) as i32;
                    if !cqueue::more(entry.flags()) {
                        self.watch(descriptor)?;
                    }
                    Event::Readable(descriptor)
                }
                _ if entry.result() == -libc::ENODEV => Event::Removed,
                tag => {
                    checked("fetch a request")?;
                    let tag = tag as u8;
                    self.owed |= 1 << tag;
                    let Some(operation) = self.operation(tag) else {
                        self.commit(tag, -libc::EOPNOTSUPP)?;
                        continue;
                    };
                    Event::Request(tag, operation)
                }
            }));
        }
    }

    /// Ends a tag's request as done in full, or with an I/O error.
    pub fn answer(&mut self, tag: u8, is_done: bool) -> Result<()> {
        let bytes = self.descriptor(tag).units * abi::UNIT;
        self.commit(tag, if is_done { bytes as i32 } else { -libc::EIO })
    }

    fn operation(&self, tag: u8) -> Option<Operation> {
        let Descriptor { operation_and_flags, units, first_unit, .. } = self.descriptor(tag);
        // A flush is at no position, which reads as all ones.
        let (offset, bytes) = (first_unit.saturating_mul(abi::UNIT.into()), units * abi::UNIT);
        match operation_and_flags as u8 {
            abi::READ => Some(Operation::Read { offset, bytes }),
            abi::WRITE => Some(Operation::Write { offset, bytes }),
            abi::FLUSH => Some(Operation::Flush),
            _ => None,
        }
    }

    fn descriptor(&self, tag: u8) -> Descriptor {
        const LEN: usize = size_of::<Descriptor>();
        let place = self.descriptors.as_ref().and_then(|all| all.at(usize::from(tag) * LEN, LEN));
        // SAFETY: it is within the mapping and aligned, and any bits are a descriptor.
        unsafe { place.expect("a page holds 32 descriptors").cast().read_volatile() }
    }

    fn commit(&mut self, tag: u8, result: i32) -> Result<()> {
        assert!(self.owed >> tag & 1 == 1, "tag {tag} has no request");
        self.owed &= !(1 << tag);
        self.fetch(abi::COMMIT_AND_FETCH, tag, result)
    }

    fn fetch(&mut self, command: u32, tag: u8, result: i32) -> Result<()> {
        let buffer = self.buffers.0 + u64::from(tag) * self.buffers.1;
        self.push(abi::fetch(&self.file, command, tag, result, buffer).user_data(tag.into()))
    }

    fn await_tick(&mut self) -> Result<()> {
        self.push(opcode::Timeout::new(self.interval).build().user_data(TICK).into())
    }

    fn push(&mut self, entry: Entry128) -> Result<()> {
        // SAFETY: entries point only to the interval and into the buffers, which are never freed.
        let pushed = unsafe { self.ring.submission().push(&entry) };
        pushed.map_err(|full| refused("queue a command for ublk", io::Error::other(full)))
    }

    fn enter(&mut self, events: usize) -> Result<()> {
        match self.ring.submit_and_wait(events) {
            Err(why) if why.kind() != io::ErrorKind::Interrupted => Err(refused("reach ublk", why)),
            _ => Ok(()),
        }
    }

    fn fail_until_started(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_PATIENCE;
        while self.is_reading_partitions && Instant::now() < deadline {
            while self.owed != 0 {
                self.answer(self.owed.trailing_zeros() as u8, false)?;
            }
            self.sleep()?;
            while self.next_event()?.is_some() {}
        }
        Ok(())
    }
}

impl Drop for Server {
    /// The kernel reads the partition table under a lock that recovery and removal need too.
    fn drop(&mut self) {
        let _ = self.fail_until_started();
    }
}
