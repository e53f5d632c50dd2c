//! Ports that the kernel serves: AF_XDP sockets on any interface, and TAP devices.

mod attached;
mod checksum;
mod interface;
mod netlink;
mod offload;
mod requests;
mod tap;
mod wire;
mod xdp;

pub use attached::{AttachedTap, TapEnd};
pub use checksum::fuzz_checksum;
pub use offload::fuzz_offloads;
pub use tap::Tap;
pub use xdp::Xdp;

use ringway_core::{Error, ErrorKind, Link, Result, error};
use rustix::event::epoll;
use rustix::io::Errno;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// How long a wait sleeps between looks.
const NAP: Duration = Duration::from_millis(2);

/// The MTU of the interface called `name`, if there is one.
pub fn mtu_of(name: &str) -> Option<usize> {
    Some(interface::Interface::find(name).ok()??.facts.mtu)
}

/// The error for a system call that failed at `step` for a reason that has no fix of its own.
fn failure(step: &str, why: Errno) -> Error {
    let fix = match why {
        Errno::MFILE | Errno::NFILE => "raise the limit on open files with `ulimit -n`",
        Errno::NOMEM => "free some memory, or use a smaller ring size",
        _ => "look for the reason in the kernel's log, with `dmesg`",
    };
    error(ErrorKind::Host, format!("cannot {step}: {why}"), fix)
}

fn gone() -> Error {
    let cause = "the interface has been deleted, or has left this network namespace";
    error(ErrorKind::DeviceGone, cause, "bring it back, and open the port again")
}

fn wait_for_link(timeout: Duration, mut look: impl FnMut() -> Result<Link>) -> Result<Link> {
    let start = Instant::now();
    loop {
        let (link, left) = (look()?, timeout.saturating_sub(start.elapsed()));
        if link.is_up() || left.is_zero() {
            return Ok(link);
        }
        std::thread::sleep(NAP.min(left));
    }
}

/// One descriptor that is readable while any of `sources` is, and from which a read takes nothing.
fn watch<'a>(sources: impl IntoIterator<Item = BorrowedFd<'a>>) -> Result<OwnedFd> {
    let watcher = epoll::create(epoll::CreateFlags::CLOEXEC).and_then(|watcher| {
        for source in sources {
            epoll::add(&watcher, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        Ok(watcher)
    });
    watcher.map_err(|why| failure("make a descriptor to sleep on", why))
}
