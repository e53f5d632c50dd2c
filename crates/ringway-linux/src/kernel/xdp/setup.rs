//! Taking an interface over, and saying why that failed.

use super::memory::CHUNK;
use super::program::{Hook, MAX_QUEUES, Program};
use super::socket::Socket;
use crate::kernel::{NAP, failure, gone, interface::Interface};
use ringway_core::{Config, Error, ErrorKind, Result, error};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

/// The most that fits a page beside the kernel's headroom and its bookkeeping.
const MAX_MTU: usize = 3500;
/// The kernel frees a queue some time after its last socket has closed.
const BUSY_PATIENCE: Duration = Duration::from_secs(3);

pub fn find(name: &str, config: &Config) -> Result<Interface> {
    let interface = Interface::find(name)?.ok_or_else(|| {
        let fix = "choose one that `ip link` lists in this network namespace";
        error(ErrorKind::Host, "there is no such interface", fix)
    })?;
    if !interface.facts.is_ethernet {
        let fix = "choose one that `ip link` lists as link/ether";
        return Err(error(ErrorKind::Unsupported, "this is not an Ethernet interface", fix));
    }
    let too_large = |whose: &str, mtu: usize, fix: String| {
        let cause = format!("{whose} MTU of {mtu} does not fit AF_XDP, which allows {MAX_MTU}");
        Err(error(ErrorKind::Unsupported, cause, fix))
    };
    if config.mtu > MAX_MTU {
        return too_large("an", config.mtu, format!("use `--mtu {MAX_MTU}` or less"));
    }
    if interface.facts.mtu > MAX_MTU {
        let fix = format!("run `ip link set dev {} mtu {}`", interface.word(), config.mtu);
        return too_large("the interface's", interface.facts.mtu, fix);
    }
    interface.check(config).map(|()| interface)
}

/// Attaches `program`. If only the generic hook would take it, also returns why.
pub fn attach(program: &Program, interface: &Interface) -> Result<(OwnedFd, Option<Errno>)> {
    let attach = |hook| patiently(|| program.attach(interface.facts.index, hook));
    let attached = match attach(Hook::Native) {
        Ok(link) => Ok((link, None)),
        Err(why @ (Errno::BUSY | Errno::EXIST | Errno::RANGE | Errno::PERM)) => Err(why),
        Err(why) => attach(Hook::Generic).map(|link| (link, Some(why))),
    };
    attached.map_err(|why| match why {
        Errno::BUSY | Errno::EXIST => error(
            ErrorKind::Host,
            "the interface already has an XDP program",
            format!(
                "name it only once, end its owner, or run `ip link set dev {} xdp off`",
                interface.word()
            ),
        ),
        Errno::RANGE => error(
            ErrorKind::Unsupported,
            "the MTU of the interface, or of a veth's other end, does not fit XDP",
            "lower it with `ip link set dev NAME mtu 1500`",
        ),
        Errno::INVAL => too_old("attach an XDP program", why),
        why => refusal("attach an XDP program", why),
    })
}

/// A socket on each of the interface's queues, dealt out to the port's. Their first ones can send.
pub fn sockets(
    interface: &Interface,
    config: &Config,
    must_copy: bool,
) -> Result<Vec<Vec<Socket>>> {
    let (index, size) = (interface.facts.index, config.ring_size.next_power_of_two() as u32);
    let lanes = u32::from(config.queues);
    let too_few = |count| {
        let cause = format!("the interface has fewer than {lanes} queues: it has {count}");
        let fix = "use fewer queues or cores, or raise its number with `ethtool -L`";
        Err(error(ErrorKind::Unsupported, cause, fix))
    };
    // The kernel would bind a queue that only receives, and then never send on it.
    if let Some(count) = interface.transmit_queues().filter(|&count| count < lanes) {
        return too_few(count);
    }
    let mut sockets = Vec::from_iter((0..lanes).map(|_| Vec::new()));
    // Not every driver tells how many queues it has, but none binds one past the last.
    for queue in 0..=MAX_QUEUES {
        let tx_chunks = if queue < lanes { config.ring_size as u32 } else { 0 };
        let mut socket = Socket::new(size, tx_chunks).map_err(|why| match why {
            Errno::NOBUFS => locked_out(size),
            why => refusal("make an AF_XDP socket", why),
        })?;
        match patiently(|| socket.bind(index, queue, must_copy)) {
            Ok(()) => sockets[(queue % lanes) as usize].push(socket),
            Err(Errno::INVAL) if queue >= lanes => return Ok(sockets),
            Err(Errno::INVAL) if queue > 0 => return too_few(queue),
            Err(Errno::BUSY) => {
                let cause = format!("another AF_XDP socket has queue {queue} of the interface");
                return Err(error(ErrorKind::Host, cause, "end the program that owns it"));
            }
            Err(why) => return Err(refusal("bind an AF_XDP socket", why)),
        }
    }
    let cause = format!("the interface has more than {MAX_QUEUES} queues");
    Err(error(ErrorKind::Unsupported, cause, "lower their number with `ethtool -L`"))
}

fn patiently<T>(mut attempt: impl FnMut() -> rustix::io::Result<T>) -> rustix::io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(Errno::BUSY) if start.elapsed() < BUSY_PATIENCE => std::thread::sleep(NAP),
            outcome => return outcome,
        }
    }
}

/// The error for a failure at `step` that means the same at any step.
pub fn refusal(step: &str, why: Errno) -> Error {
    match why {
        Errno::PERM | Errno::ACCESS => error(
            ErrorKind::Host,
            format!("this process may not {step}"),
            "run as root outside any user namespace, or run \
             `setcap cap_net_admin,cap_net_raw,cap_bpf,cap_ipc_lock+ep` on the program",
        ),
        Errno::NOSYS | Errno::AFNOSUPPORT => too_old(step, why),
        Errno::NODEV => gone(),
        why => failure(step, why),
    }
}

fn too_old(step: &str, why: Errno) -> Error {
    let fix = "use Linux 5.9 or later, built with CONFIG_XDP_SOCKETS";
    error(ErrorKind::Unsupported, format!("cannot {step}: {why}"), fix)
}

fn locked_out(ring_size: u32) -> Error {
    let each = (ring_size as usize * CHUNK) >> 10;
    let limit = getrlimit(Resource::Memlock).current.unwrap_or(u64::MAX) >> 10;
    error(
        ErrorKind::Host,
        format!(
            "each queue and direction locks over {each} KiB, and the limit is {limit} KiB in all"
        ),
        "raise it with `ulimit -l`, give the program cap_ipc_lock, or use a smaller ring size",
    )
}
