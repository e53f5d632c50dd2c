//! One driver's process, as the supervisor sees it.

use std::{
    env, io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

use ringway::{Error, ErrorKind, Result};
use ringway_core::error;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    net::{AddressFamily, SendFlags, Shutdown, SocketFlags, SocketType, shutdown, socketpair},
    process::{Pid, PidfdFlags, pidfd_open},
};
use serde_json::Value;
use signal_hook::{consts::SIGKILL, low_level::signal_name};

use super::{lifeline::MARK, message::Message};

/// How long the kernel may take to end a process, which includes resetting its device.
const EXIT_PATIENCE: Duration = Duration::from_secs(60);
const EXIT_LOOK: Duration = Duration::from_millis(100);
const NAP: Duration = Duration::from_millis(1);

pub struct Process {
    child: Child,
    socket: OwnedFd,
    ready_at: Option<Instant>,
    heard_at: Instant,
    silence: Duration,
    /// What the driver said of its own end.
    last_word: Option<Result<()>>,
}

pub enum Heard {
    Message(Message),
    Nothing,
    End,
}

pub struct Ending {
    pub failure: Option<Error>,
    pub was_ready: bool,
    /// Whether somebody else sent it SIGKILL.
    pub was_killed: bool,
    /// From when it was ready until it was last heard.
    pub served: Duration,
}

impl Process {
    pub fn start(setup: &Value, descriptors: &[BorrowedFd<'_>]) -> Result<Self> {
        Self::spawn(setup, descriptors).map_err(|why| {
            let fix = "mount /proc, and raise the limits on processes and files with `ulimit`";
            error(ErrorKind::Host, format!("cannot start the driver's process: {why}"), fix)
        })
    }

    fn spawn(setup: &Value, descriptors: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let (socket, theirs) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        // The socket arrives as standard input, so the real one travels with the descriptors.
        let input = io::stdin();
        let files = [&[input.as_fd()], descriptors].concat();
        Message::Start(setup.clone()).send(&socket, &files, SendFlags::DONTWAIT)?;
        let mut arguments = env::args_os();
        // This path is the running program even after an upgrade has replaced its file.
        let child = Command::new("/proc/self/exe")
            .arg0(arguments.next().unwrap_or_default())
            .args(arguments)
            .env(MARK, std::process::id().to_string())
            .env_remove("NOTIFY_SOCKET")
            .stdin(theirs)
            .spawn()?;
        let (heard_at, silence) = (Instant::now(), Duration::ZERO);
        Ok(Self { child, socket, ready_at: None, heard_at, silence, last_word: None })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_ready(&self) -> bool {
        self.ready_at.is_some()
    }

    /// How long the supervisor has listened in vain. Time for which it was itself held up is left
    /// out, since whatever held it up may have held up the driver too.
    pub fn silence(&self) -> Duration {
        self.silence
    }

    pub fn listen(&mut self, timeout: Duration) -> Heard {
        let started = Instant::now();
        await_input(self.socket.as_fd(), timeout);
        let message = match Message::receive(&self.socket) {
            Ok(Some((message, _))) => message,
            Err(Errno::AGAIN | Errno::INTR) => {
                self.silence += started.elapsed().min(timeout);
                return Heard::Nothing;
            }
            Ok(None) | Err(_) => return Heard::End,
        };
        (self.heard_at, self.silence) = (Instant::now(), Duration::ZERO);
        match &message {
            Message::Ready(_) => self.ready_at = Some(self.heard_at),
            Message::Failed(failure) => self.last_word = Some(Err(failure.clone())),
            Message::Done => self.last_word = Some(Ok(())),
            _ => {}
        }
        Heard::Message(message)
    }

    pub fn dismiss(&self) {
        // It fails only if the driver has gone already.
        let _ = shutdown(&self.socket, Shutdown::Write);
    }

    /// Waits until the process is gone, and with it its hold on the device. A hung one is killed.
    pub fn end(mut self, hung_for: Option<Duration>) -> Result<Ending> {
        let status = self.kill()?;
        let fault = |what: String| {
            let fix = "look for the reason above, and in the kernel's log with `dmesg`";
            Some(error(ErrorKind::DeviceFault, format!("the driver {what}"), fix))
        };
        let was_killed =
            self.last_word.is_none() && hung_for.is_none() && status.signal() == Some(SIGKILL);
        let failure = match (self.last_word.take(), hung_for, status.signal()) {
            (Some(result), ..) => result.err(),
            (_, Some(time), _) => fault(format!("hung: it showed no sign of life for {time:?}")),
            (_, _, Some(signal)) => {
                fault(format!("was killed by {}", signal_name(signal).unwrap_or("a signal")))
            }
            _ => fault(format!("ended with {status}")),
        };
        let served = self.ready_at.map_or(Duration::ZERO, |ready_at| self.heard_at - ready_at);
        Ok(Ending { failure, was_ready: self.is_ready(), was_killed, served })
    }

    /// A process that is exiting already keeps its own status.
    fn kill(&mut self) -> Result<ExitStatus> {
        let exit = pidfd_open(Pid::from_child(&self.child), PidfdFlags::empty());
        let _ = self.child.kill();
        let started = Instant::now();
        while started.elapsed() < EXIT_PATIENCE {
            match (self.child.try_wait(), &exit) {
                (Ok(Some(status)), _) => return Ok(status),
                // Where SIGCHLD is ignored, the kernel keeps no status.
                (Err(_), _) => return Ok(ExitStatus::from_raw(SIGKILL)),
                (_, Ok(exit)) => await_input(exit.as_fd(), EXIT_LOOK),
                (_, Err(_)) => std::thread::sleep(NAP),
            }
        }
        let cause = format!("driver {} was still there {EXIT_PATIENCE:?} after SIGKILL", self.id());
        Err(error(ErrorKind::Timeout, cause, "it is stuck in the kernel: look at `dmesg`"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once it has been waited for, this sends nothing.
        let _ = self.child.kill();
    }
}

fn await_input(file: BorrowedFd<'_>, timeout: Duration) {
    // Waking early is always allowed, so a failure needs no handling.
    let timeout = Timespec::try_from(timeout).unwrap_or_default();
    let _ = poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&timeout));
}
