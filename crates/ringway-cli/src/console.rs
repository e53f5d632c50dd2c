//! Standard output and error, which may be closed, or a pipe that nobody reads.

use std::{
    io::{self, IsTerminal},
    os::fd::{AsFd, BorrowedFd},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

use crate::{notify, signals::is_interrupted};

/// What a pipe that polls as writable is sure to take without blocking.
const PIPE_BUF: usize = 4096;
const NO_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const SIGNAL_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

fn has_room(stream: BorrowedFd<'_>, timeout: &Timespec) -> bool {
    let polled = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], Some(timeout));
    !matches!(polled, Ok(0) | Err(Errno::INTR))
}

/// Writes all of `text`, unless the stream is blocked and a signal has asked to stop.
fn write(stream: BorrowedFd<'_>, text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        if has_room(stream, &SIGNAL_CHECK) {
            match rustix::io::write(stream, &rest[..rest.len().min(PIPE_BUF)]) {
                Ok(count) => rest = &rest[count..],
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(errno) => return Err(errno.into()),
            }
        } else if is_interrupted() {
            break;
        }
    }
    Ok(())
}

/// Prints a result on standard output.
pub fn print(text: &str) -> io::Result<()> {
    write(io::stdout().as_fd(), text)
}

/// Prints on standard error, where a failure has nowhere to be reported.
pub fn tell(text: &str) {
    let _ = write(io::stderr().as_fd(), text);
}

/// Lines on standard error that a terminal shows in place of the ones before.
///
/// They are skipped when the stream is backed up, so that frames never wait for them. A service
/// shows them in `systemctl status`, not in its log.
pub struct Status {
    is_service: bool,
    redraws: bool,
    shown: usize,
}

impl Status {
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let redraws = io::stderr().is_terminal() && !is_dumb;
        Self { is_service: notify::logs_to_journal(), redraws, shown: 0 }
    }

    pub fn show(&mut self, lines: &[String]) {
        let text = lines.join("\n") + "\n";
        if self.is_service {
            notify::status(lines);
        } else if self.redraws {
            // Wrapping is off meanwhile, so that each line takes exactly one row.
            self.replace(&format!("\x1b[?7l{text}\x1b[?7h"), lines.len());
        } else {
            self.replace(&text, 0);
        }
    }

    /// Prints a line that stays.
    pub fn note(&mut self, line: &str) {
        self.replace(&format!("{line}\n"), 0);
    }

    pub fn clear(&mut self) {
        self.replace("", 0);
    }

    fn replace(&mut self, text: &str, rows: usize) {
        if has_room(io::stderr().as_fd(), &NO_WAIT) {
            match std::mem::replace(&mut self.shown, rows) {
                0 => tell(text),
                shown => tell(&format!("\x1b[{shown}F\x1b[J{text}")),
            }
        }
    }
}
