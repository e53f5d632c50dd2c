//! Sleeping until a queue's interrupt.
#![allow(unsafe_code)]

use ringway_core::{Device, ErrorKind, Result, error};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

/// The event descriptor that a receive queue's interrupt makes readable.
pub struct Wakeup(OwnedFd);

impl Wakeup {
    /// The wakeup of a device's receive queue, if it has interrupts.
    pub fn of(device: &dyn Device, queue: u16) -> Result<Option<Self>> {
        let Some(descriptor) = device.interrupt(queue) else { return Ok(None) };
        // SAFETY: the device's platform keeps the descriptor open, and the device is borrowed.
        let own = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        let own = own.and_then(|own| Ok(rustix::io::ioctl_fionbio(&own, true).map(|()| own)?));
        own.map(|own| Some(Self(own))).map_err(|failure| {
            let cause = format!("cannot open the descriptor for an interrupt: {failure}");
            error(ErrorKind::Host, cause, "raise the limit on open files with `ulimit -n`")
        })
    }

    /// A wakeup that only [`Self::fire`] makes readable.
    pub fn manual() -> Result<Self> {
        eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map(Self).map_err(|failure| {
            let cause = format!("cannot make an event descriptor: {failure}");
            error(ErrorKind::Host, cause, "raise the limit on open files with `ulimit -n`")
        })
    }

    /// Ends a sleep, now or when it starts.
    pub fn fire(&self) {
        // It fails only if it has been fired more often than it can count.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Forgets the interrupts so far.
    pub fn clear(&self) {
        // It fails only if there were none.
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }

    /// Sleeps until one of `wakeups` fires, a signal arrives or `timeout` passes.
    pub fn sleep<'a>(wakeups: impl IntoIterator<Item = &'a Self>, timeout: Duration) {
        let watch = |wakeup: &'a Self| PollFd::new(&wakeup.0, PollFlags::IN);
        let mut watched: Vec<_> = wakeups.into_iter().map(watch).collect();
        // Waking early is always allowed, so a failure needs no handling.
        let _ = poll(&mut watched, Timespec::try_from(timeout).ok().as_ref());
    }
}

impl AsFd for Wakeup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
