//! Requests on their way to the disk and back.

use super::command::Command;
use super::controller::Controller;
use super::recovery::{Fault, History};
use super::registers::*;
use super::{Failure, Identity, Request};
use alloc::{collections::VecDeque, sync::Arc};
use core::time::Duration;
use ringway_core::{DmaRegion, Doorbell, Platform, Result, Time};

/// The longest read or write, and the size of each tag's buffer.
pub const MAX_REQUEST_BYTES: u32 = 256 << 10;

const TRANSFER_TIME: Duration = Duration::from_secs(30);
const FLUSH_TIME: Duration = Duration::from_secs(60);

/// A request that has not finished. Its tag names its buffer, its slot and its place in the queue.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub request: Request,
    /// How often a fault has ended it. From the first on, it runs alone.
    pub setbacks: u8,
    /// Set by the first [`Disk::watch`] that sees it running, so that issuing reads no clock.
    pub deadline: Option<Time>,
}

/// One disk. An error from any method is final: drop it, and open it again.
pub struct Disk<'a> {
    pub(super) controller: Controller<'a>,
    pub(super) identity: Identity,
    pub(super) jobs: [Option<Job>; 32],
    pub(super) waiting: VecDeque<u8>,
    /// A bit for each tag that the controller has.
    pub(super) running: u32,
    /// Whether those are queued commands. If not, there is only one.
    pub(super) is_queueing: bool,
    /// Whether a queued command has succeeded. Until then each runs alone: QEMU's controller adds
    /// the tags that a reset cut off to its first completion, which would end new commands early.
    has_used_queue: bool,
    pub(super) history: History,
    finished: VecDeque<(u8, Request, Option<Failure>)>,
    buffers: Arc<DmaRegion>,
    doorbell: Doorbell,
    interrupt: i32,
    depth: u8,
}

impl<'a> Disk<'a> {
    /// Resets the controller, and starts the disk on `port`, or else the only disk.
    ///
    /// A disk can take half a minute over a reset, here or after a fault. Meanwhile
    /// `while_waiting` is called many times a second.
    pub fn open(
        platform: Arc<dyn Platform>,
        port: Option<u8>,
        while_waiting: &'a dyn Fn(),
    ) -> Result<Self> {
        let mut controller =
            Controller::open(Registers { platform: platform.clone(), while_waiting })?;
        let port = port.map_or_else(|| controller.find_only_disk(), Ok)?;
        controller.select(port)?;
        let identity = controller.connect()?;
        // Without a queue, a second request can still be made ready while the first runs.
        let depth = identity.queue_depth.filter(|_| controller.can_queue()).unwrap_or(2);
        let depth = depth.min(controller.slots());
        Ok(Self {
            buffers: controller.allocate(usize::from(depth) * MAX_REQUEST_BYTES as usize)?,
            interrupt: controller.enable_interrupt()?,
            doorbell: Doorbell::new(platform, BAR, controller.at(PX_CI)),
            controller,
            identity,
            jobs: [None; 32],
            waiting: VecDeque::with_capacity(32),
            running: 0,
            is_queueing: false,
            has_used_queue: false,
            history: History::new(),
            finished: VecDeque::with_capacity(32),
            depth,
        })
    }

    /// What the disk says of itself.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The controller's port that it is on.
    pub fn port(&self) -> u8 {
        self.controller.port
    }

    /// How many tags there are.
    pub fn depth(&self) -> u8 {
        self.depth
    }

    /// Each tag's [`MAX_REQUEST_BYTES`] in turn. They are the disk's while its request is.
    pub fn buffers(&self) -> &Arc<DmaRegion> {
        &self.buffers
    }

    /// The event descriptor that asks for [`Disk::collect`]. The platform owns it.
    pub fn interrupt(&self) -> i32 {
        self.interrupt
    }

    /// Takes a request for the next [`Disk::issue`]. The tag must be free, and under the depth.
    pub fn submit(&mut self, tag: u8, request: Request) {
        assert!(tag < self.depth && self.jobs[usize::from(tag)].is_none(), "tag {tag} is not free");
        self.jobs[usize::from(tag)] = Some(Job { request, setbacks: 0, deadline: None });
        if self.fits(request) {
            self.waiting.push_back(tag);
        } else {
            self.finish(tag, Some(Failure::Invalid));
        }
    }

    /// Gives the disk as many waiting requests as it can take now, in their order.
    pub fn issue(&mut self) -> Result<()> {
        let has_queue = self.controller.can_queue() && self.identity.queue_depth.is_some();
        let mut issued = 0;
        while let Some(&tag) = self.waiting.front() {
            let job = self.job(tag);
            let is_queued = has_queue && job.request != Request::Flush && job.setbacks == 0;
            // A disk aborts everything if queued commands meet one of any other kind.
            if self.running != 0 && !(is_queued && self.is_queueing && self.has_used_queue) {
                break;
            }
            self.controller.commands.put(tag, self.command(tag, job.request, is_queued));
            self.waiting.pop_front();
            self.is_queueing = is_queued;
            self.running |= 1 << tag;
            issued |= 1 << tag;
        }
        if issued == 0 {
            return Ok(());
        }
        if self.is_queueing {
            self.controller.registers.write(self.controller.at(PX_SACT), issued)?;
        }
        self.doorbell.ring(issued)
    }

    /// Answers an interrupt: finds what has finished, and recovers from a fault.
    pub fn collect(&mut self) -> Result<()> {
        let (controller, registers) = (&self.controller, &self.controller.registers);
        // In this order, a later completion interrupts again, and an earlier error is seen.
        controller.acknowledge(IS_COMPLETIONS)?;
        let busy =
            registers.read_bits(controller.at(if self.is_queueing { PX_SACT } else { PX_CI }))?;
        let errors = registers.read(controller.at(PX_IS))? & IS_ERRORS;
        self.doorbell.acquire();

        let ended = self.running & !busy;
        let fault = match errors {
            0 => self.is_short(ended).then_some(Fault::Transport { has_lost_link: false }),
            IS_TASK_FILE => Some(Fault::Disk),
            _ => Some(Fault::Transport { has_lost_link: errors & IS_LINK_CHANGE != 0 }),
        };
        match fault {
            // Whatever ended beside a fault is done again, which is harmless.
            Some(fault) => self.recover(fault)?,
            None => tags(ended).for_each(|tag| self.succeed(tag)),
        }
        self.controller.rearm()
    }

    /// Keeps the deadlines, and makes up for a lost interrupt. Call it about once a second.
    pub fn watch(&mut self) -> Result<()> {
        let now = self.controller.registers.platform.now();
        self.collect()?;
        let mut is_late = false;
        for tag in tags(self.running) {
            let Some(job) = &mut self.jobs[usize::from(tag)] else { continue };
            let patience = if job.request == Request::Flush { FLUSH_TIME } else { TRANSFER_TIME };
            is_late |= now > *job.deadline.get_or_insert(now + patience);
        }
        if is_late { self.recover(Fault::Late) } else { Ok(()) }
    }

    /// A request that has finished, with its tag and its failure, if any.
    pub fn take_finished(&mut self) -> Option<(u8, Request, Option<Failure>)> {
        self.finished.pop_front()
    }

    /// How often it has recovered from an error or a time-out.
    pub fn faults(&self) -> u64 {
        self.history.faults
    }

    /// Whether no request waits or runs.
    pub fn is_idle(&self) -> bool {
        self.running == 0 && self.waiting.is_empty()
    }

    pub(super) fn job(&self, tag: u8) -> Job {
        self.jobs[usize::from(tag)].expect("a tag that waits or runs has a job")
    }

    pub(super) fn finish(&mut self, tag: u8, failure: Option<Failure>) {
        self.finished.push_back((tag, self.job(tag).request, failure));
        self.jobs[usize::from(tag)] = None;
        self.running &= !(1 << tag);
    }

    fn succeed(&mut self, tag: u8) {
        self.has_used_queue |= self.is_queueing;
        let failure = self.history.note_success(self.job(tag).request);
        self.finish(tag, failure);
    }

    /// Whether a read has ended with part of its buffer still holding an earlier request's data.
    fn is_short(&self, ended: u32) -> bool {
        let is_short = |tag| match self.job(tag).request {
            Request::Read { bytes, .. } => self.controller.commands.bytes_moved(tag) != bytes,
            _ => false,
        };
        !self.is_queueing && tags(ended).any(is_short)
    }

    fn fits(&self, request: Request) -> bool {
        let (Request::Read { offset, bytes } | Request::Write { offset, bytes }) = request else {
            return true;
        };
        (1..=MAX_REQUEST_BYTES).contains(&bytes)
            && (offset | u64::from(bytes)).is_multiple_of(self.identity.sector_bytes.into())
            && offset.checked_add(bytes.into()).is_some_and(|end| end <= self.identity.bytes())
    }

    fn command(&self, tag: u8, request: Request, is_queued: bool) -> Command {
        let (Request::Read { offset, bytes } | Request::Write { offset, bytes }) = request else {
            return Command::flush_cache();
        };
        let is_write = matches!(request, Request::Write { .. });
        let shift = self.identity.sector_bytes.trailing_zeros();
        let buffer = u64::from(tag) * u64::from(MAX_REQUEST_BYTES);
        Command::transfer(
            is_write,
            offset >> shift,
            (bytes >> shift) as u16,
            is_queued.then_some(tag),
        )
        .with_data(self.buffers.mapping().device_address + buffer, bytes)
    }
}

/// The numbers of the bits that are set.
pub(super) fn tags(mut bits: u32) -> impl Iterator<Item = u8> {
    core::iter::from_fn(move || {
        let tag = (bits != 0).then(|| bits.trailing_zeros() as u8)?;
        bits &= bits - 1;
        Some(tag)
    })
}
