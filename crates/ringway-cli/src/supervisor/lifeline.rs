//! The driver's side: what it is handed, and how it shows that it lives.
//!
//! A driver pays no heed to Ctrl-C or SIGTERM, which reach it together with its supervisor. It
//! stops when it is dismissed, so that the supervisor decides the order.

use std::{
    env, io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::{Duration, Instant},
};

use ringway::{ErrorKind, Result};
use ringway_core::error;
use rustix::{
    io::Errno,
    net::{
        RecvFlags, SendFlags, recv,
        sockopt::{Timeout, set_socket_timeout},
    },
    process::{Signal, getppid, set_parent_process_death_signal},
};
use serde_json::Value;

use super::{HEARTBEAT, message::Message};

/// The variable that holds the supervisor's process id.
pub const MARK: &str = "RINGWAY_SUPERVISOR";
/// How long a message that matters waits for a supervisor that does not read.
const SEND_PATIENCE: Duration = Duration::from_secs(10);

/// What the supervisor gave to [`start`](super::Supervisor::start).
pub struct Handover {
    pub setup: Value,
    pub descriptors: Vec<OwnedFd>,
}

/// The socket to the supervisor. It becomes readable when the driver is dismissed.
pub struct Lifeline {
    socket: OwnedFd,
    next_beat: Instant,
}

/// Whether a supervisor has started this process.
pub fn is_driver() -> bool {
    env::var_os(MARK).is_some()
}

/// Runs `drive`, and leaves it to the supervisor to report how that ended.
pub fn serve(drive: impl FnOnce(&mut Lifeline, Handover) -> Result<()>) -> Result<()> {
    let (mut lifeline, handover) = connect().map_err(|why| {
        let fix = format!("do not set {MARK}, which is for the command's own use");
        error(ErrorKind::Host, format!("cannot reach the driver's supervisor: {why}"), fix)
    })?;
    let ended = drive(&mut lifeline, handover);
    lifeline.say(&ended.map_or_else(Message::Failed, |()| Message::Done));
    Ok(())
}

fn connect() -> io::Result<(Lifeline, Handover)> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // The supervisor may have died before that took effect.
    if env::var(MARK).ok() != getppid().map(|pid| pid.as_raw_pid().to_string()) {
        return Err(Errno::SRCH.into());
    }
    rustix::thread::set_name(c"ringway-driver")?;
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    set_socket_timeout(&socket, Timeout::Send, Some(SEND_PATIENCE))?;
    let Some((Message::Start(setup), files)) = Message::receive(&socket)? else {
        return Err(Errno::PROTO.into());
    };
    let mut files = files.into_iter();
    rustix::stdio::dup2_stdin(files.next().ok_or(Errno::MFILE)?)?;
    // Only the process's exit closes this copy. So the supervisor hears the end no sooner, and its
    // SIGKILL does not take the place of a panic's status.
    std::mem::forget(socket.try_clone()?);
    let handover = Handover { setup, descriptors: files.collect() };
    Ok((Lifeline { socket, next_beat: Instant::now() }, handover))
}

impl Lifeline {
    /// Says that the device is being served. From now on, silence counts as a hang.
    pub fn ready(&mut self, state: Value) {
        self.say(&Message::Ready(state));
        self.next_beat = Instant::now() + HEARTBEAT;
    }

    /// How long it is until the next heartbeat is due.
    pub fn until_beat(&self) -> Duration {
        self.next_beat - Instant::now()
    }

    /// Sends a heartbeat, without waiting. Call it from the loop that does the work, and once more
    /// at the end. `counters` are whole numbers in objects, counted from this process's start.
    pub fn beat(&mut self, state: Value, counters: Value) {
        // A supervisor with a full socket has heartbeats enough to read.
        let _ = Message::Beat { state, counters }.send(&self.socket, &[], SendFlags::DONTWAIT);
        self.next_beat = Instant::now() + HEARTBEAT;
    }

    /// Has the supervisor print a line.
    pub fn note(&self, line: &str) {
        let _ = Message::Note(line.into()).send(&self.socket, &[], SendFlags::DONTWAIT);
    }

    /// Whether the driver should stop. It costs a system call.
    pub fn is_dismissed(&self) -> bool {
        !matches!(recv(&self.socket, &mut [0], RecvFlags::DONTWAIT), Err(Errno::AGAIN))
    }

    fn say(&self, message: &Message) {
        // A supervisor that misses it takes this driver for hung or crashed.
        let _ = message.send(&self.socket, &[], SendFlags::empty());
    }
}

impl AsFd for Lifeline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
