//! The driver's process: how it starts, and how it ends.
#![allow(unsafe_code)]

use crate::family::{Family, reap};
use crate::output::Stream;
use rustix::process::{self, Pid, Signal, WaitStatus};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{fmt, io};

/// How the driver ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Status(i32),
    /// The signal with this number killed it.
    Signal(i32),
}

impl Exit {
    /// Whether SIGINT ended it uncaught. Shells and the JVM turn that into a status.
    pub fn is_by_sigint(self) -> bool {
        let number = Signal::INT.as_raw();
        self == Self::Signal(number) || self == Self::Status(128 + number)
    }

    fn of(status: WaitStatus) -> Self {
        let signal = || Self::Signal(status.terminating_signal().unwrap_or(0));
        status.exit_status().map_or_else(signal, Self::Status)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = match *self {
            Self::Status(status) => return write!(out, "exited with status {status}"),
            Self::Signal(number) => number,
        };
        let name = match Signal::from_named_raw(number) {
            Some(Signal::INT) => "SIGINT",
            Some(Signal::ILL) => "SIGILL",
            Some(Signal::ABORT) => "SIGABRT",
            Some(Signal::BUS) => "SIGBUS",
            Some(Signal::KILL) => "SIGKILL",
            Some(Signal::SEGV) => "SIGSEGV",
            Some(Signal::PIPE) => "SIGPIPE",
            _ => return write!(out, "was killed by signal {number}"),
        };
        write!(out, "was killed by {name}")
    }
}

/// A command in a process group of its own. Dropping it kills whatever it has started.
pub struct Process {
    /// The end of its standard output. Whoever waits for the command must read both streams.
    pub stdout: Stream,
    /// The end of its standard error.
    pub stderr: Stream,
    leader: Pid,
    /// `None` once killed.
    family: Option<Family>,
    exit: Option<Exit>,
    /// The processes below the command when SIGINT was sent, until they have ended.
    wrapped: Option<Vec<Pid>>,
    worst_wrapped_status: i32,
}

impl Process {
    /// Starts it with no standard input. It is killed if this thread ends.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let die_with_us = || Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        let (family, mut child) = Family::found(unsafe { command.pre_exec(die_with_us) })?;
        Ok(Self {
            stdout: Stream::new(child.stdout.take().map(Into::into))?,
            stderr: Stream::new(child.stderr.take().map(Into::into))?,
            leader: Pid::from_child(&child),
            family: Some(family),
            exit: None,
            wrapped: None,
            worst_wrapped_status: 0,
        })
    }

    /// The command and all below it.
    pub fn members(&self) -> Vec<Pid> {
        self.family.iter().flat_map(Family::living).collect()
    }

    /// Sends SIGINT to the command and all below it, as Ctrl-C does.
    pub fn interrupt(&mut self) {
        let mut all = self.family.as_mut().map_or(Vec::new(), |family| family.signal(Signal::INT));
        all.retain(|&pid| pid != self.leader);
        self.wrapped = Some(all).filter(|all| !all.is_empty());
    }

    /// How it ended, if it has.
    ///
    /// A wrapper script may die of SIGINT at once. Then what it had started speaks for it.
    pub fn exit(&mut self) -> Option<Exit> {
        self.exit = self.exit.or_else(|| reap(self.leader).map(Exit::of));
        let exit = self.exit?;
        let Some(wrapped) = self.wrapped.as_mut().filter(|_| exit.is_by_sigint()) else {
            return Some(exit);
        };
        wrapped.retain(|&pid| {
            let status = match reap(pid).map(Exit::of) {
                None => return process::test_kill_process(pid).is_ok(),
                Some(exit) if exit.is_by_sigint() => 0,
                Some(Exit::Status(status)) => status,
                Some(Exit::Signal(number)) => 128 + number,
            };
            self.worst_wrapped_status = self.worst_wrapped_status.max(status);
            false
        });
        wrapped.is_empty().then_some(Exit::Status(self.worst_wrapped_status))
    }

    /// Kills the command and all that it has started.
    pub fn kill(&mut self) {
        self.family = None;
    }
}
