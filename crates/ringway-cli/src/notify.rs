//! What systemd is told. Under any other parent this does nothing.

use std::{
    env, io,
    os::{
        fd::AsFd,
        linux::net::SocketAddrExt,
        unix::{
            ffi::OsStrExt,
            net::{SocketAddr, UnixDatagram},
        },
    },
    time::{Duration, Instant},
};

/// Any watchdog of two seconds or more is fed in time.
const FEEDING_INTERVAL: Duration = Duration::from_millis(500);

/// A service that has started. Dropping it says that it is stopping.
pub struct Service {
    last_fed: Option<Instant>,
}

impl Service {
    /// Says that the command now does its job, so that units which wait for it may start.
    pub fn ready() -> Self {
        send("READY=1");
        Self { last_fed: env::var_os("WATCHDOG_USEC").map(|_| Instant::now()) }
    }

    /// Tells the watchdog that the main loop still turns. Call it at least once a second.
    pub fn is_alive(&mut self) {
        if let Some(last) = self.last_fed.as_mut().filter(|it| it.elapsed() >= FEEDING_INTERVAL) {
            *last = Instant::now();
            send("WATCHDOG=1");
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        send("STOPPING=1");
    }
}

/// Sets the line that `systemctl status` shows.
pub fn status(lines: &[String]) {
    let words: Vec<_> =
        lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    // systemd ignores a message of more than 4 KiB.
    send(&format!("STATUS={:.1000}", words.join("; ")));
}

/// Whether standard error goes to the journal, which a line each second would flood.
pub fn logs_to_journal() -> bool {
    let (Ok(journal), Ok(ours)) =
        (env::var("JOURNAL_STREAM"), rustix::fs::fstat(io::stderr().as_fd()))
    else {
        return false;
    };
    journal == format!("{}:{}", ours.st_dev, ours.st_ino)
}

/// Never waits: the caller may be moving frames.
fn send(message: &str) {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return };
    let address = match name.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(name),
    };
    let _ = address.and_then(|address| {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(message.as_bytes(), &address)
    });
}
