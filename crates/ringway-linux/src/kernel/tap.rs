//! A TAP device: the port is the far end of a cable, and the kernel has the near end.

use super::interface::{Interface, shell_word};
use super::wire::{Filter, Intake, emit};
use super::{failure, gone, requests, wait_for_link, watch};
use ringway_core::{
    Batch, Cause, Config, Device, Drops, Error, ErrorKind, Link, MacAddress, Pool, PoolTie,
    Receive, Result, Stock, Tally, Transmit, check_queue, count_drops, error, link_up, max_frame,
};
use rustix::fs::{Mode, OFlags};
use rustix::io::{self, Errno};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::{sync::Arc, time::Duration};

/// The most frames that are thrown away when a queue starts or stops, as more may keep coming.
const MAX_BACKLOG: usize = 1 << 16;

/// A TAP device. One that was made here goes when this and its queues do.
pub struct Tap {
    /// One for each queue. The kernel spreads flows over them.
    files: Vec<Arc<OwnedFd>>,
    interface: Interface,
    filter: Filter,
    config: Config,
    /// One for each file, if the port has interrupts.
    watchers: Vec<OwnedFd>,
    /// Frames that were waiting in the kernel when a receive queue stopped.
    abandoned: u64,
    /// The kernel's last count of frames that found the TAP full.
    missed: u64,
}

impl Tap {
    /// Opens the TAP called `name`, or makes one and brings it up.
    pub fn open(name: &str, config: &Config) -> Result<Self> {
        let existing = Interface::find(name)?;
        // The kernel would let us join, take a share of the frames and turn the offloads off.
        if existing.as_ref().is_some_and(|it| it.facts.has_tap_queues) {
            return Err(in_use());
        }
        let mode = if config.queues > 1 { libc::IFF_MULTI_QUEUE } else { 0 };
        let files =
            (0..config.queues).map(|_| attach(name, existing.is_some(), mode).map(Arc::new));
        let files = files.collect::<Result<Vec<_>>>()?;
        let watched = files.iter().filter(|_| config.interrupts);
        let interface = match existing {
            Some(interface) => interface.check(config).map(|()| interface)?,
            None => {
                let made = Interface::find(name)?.ok_or_else(gone)?;
                let is_up = made.netlink.bring_up(made.facts.index, config.mtu);
                is_up.map(|()| made).map_err(|why| failure("bring the TAP up", why))?
            }
        };
        Ok(Self {
            watchers: watched.map(|file| watch([file.as_fd()])).collect::<Result<_>>()?,
            files,
            filter: Filter::new(far_end_of(interface.facts.mac), config),
            interface,
            config: config.clone(),
            abandoned: 0,
            missed: 0,
        })
    }

    fn file(&self, queue: u16) -> Result<&Arc<OwnedFd>> {
        check_queue(queue, &self.config).map(|()| &self.files[usize::from(queue)])
    }
}

/// Throws away the frames that wait in the kernel, and returns how many.
fn discard_backlog(file: &OwnedFd) -> u64 {
    (0..MAX_BACKLOG).take_while(|_| io::read(file, &mut [0; 1]).is_ok()).count() as u64
}

pub(super) fn attach(name: &str, exists: bool, mode: i32) -> Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = rustix::fs::open("/dev/net/tun", flags, Mode::empty()).map_err(|why| {
        let fix = "run `modprobe tun` and let this user open it; give a container that device";
        error(ErrorKind::Host, format!("cannot open /dev/net/tun: {why}"), fix)
    })?;
    let attached = match requests::attach_tap(&file, name, mode) {
        Err(Errno::INVAL) if exists => {
            requests::attach_tap(&file, name, mode | libc::IFF_MULTI_QUEUE)
        }
        attached => attached,
    };
    let word = shell_word(name);
    attached.map(|()| file).map_err(|why| match why {
        Errno::PERM => error(
            ErrorKind::Host,
            "this user may not make or open that TAP",
            format!("run as root, or have root run `ip tuntap add dev {word} mode tap user $USER`"),
        ),
        Errno::BUSY => in_use(),
        Errno::INVAL if exists && mode & libc::IFF_MULTI_QUEUE != 0 => error(
            ErrorKind::Unsupported,
            "this interface exists, and is not a TAP with several queues",
            format!("use one queue, or make it anew with `ip tuntap add dev {word} mode tap multi_queue`"),
        ),
        Errno::INVAL if exists => error(
            ErrorKind::Host,
            "this interface exists, and is not a TAP",
            format!("choose another name, or use xdp:{word}"),
        ),
        why => failure("attach to the TAP", why),
    })
}

pub(super) fn in_use() -> Error {
    error(ErrorKind::Host, "the TAP is in use", "end its user, or choose another name")
}

/// An address for our end that is not the kernel's, and is the same for as long as that is.
fn far_end_of(near: MacAddress) -> MacAddress {
    let [a, b, c, d, e, f] = near.octets();
    MacAddress::new([a | 2, b ^ 0x80, c, d, e, f])
}

impl Device for Tap {
    fn model(&self) -> &'static str {
        "TAP device"
    }

    fn mac(&self) -> MacAddress {
        self.filter.mac
    }

    fn set_mac(&mut self, mac: MacAddress) -> Result<()> {
        self.filter.set(mac, self.filter.is_promiscuous);
        Ok(())
    }

    fn set_promiscuous(&mut self, promiscuous: bool) -> Result<()> {
        self.filter.set(self.filter.mac, promiscuous);
        Ok(())
    }

    fn link(&mut self) -> Result<Link> {
        match self.interface.link() {
            // It was moved to another namespace, where it goes on working out of our sight.
            Err(lost)
                if lost.kind() == ErrorKind::DeviceGone && requests::has_tap(&self.files[0]) =>
            {
                Ok(link_up(0))
            }
            link => link,
        }
    }

    fn wait_for_link(&mut self, timeout: Duration) -> Result<Link> {
        wait_for_link(timeout, || self.link())
    }

    fn drops(&mut self) -> Result<Drops> {
        self.missed = self.interface.losses().map_or(self.missed, |losses| losses.tx_dropped);
        let mut drops = Drops::default();
        count_drops(&mut drops, Cause::Missed, self.missed);
        count_drops(&mut drops, Cause::Stopped, self.abandoned);
        Ok(drops)
    }

    fn start_rx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Receive>> {
        let file = Arc::clone(self.file(queue)?);
        let intake = Intake::new(&self.filter, pool, &self.config)?;
        discard_backlog(&file); // As on a card, what came before the queue ran is not received.
        // A read cuts a frame to fit, so one more byte tells those that are too long.
        let frame = vec![0; max_frame(&self.config) + 1].into();
        Ok(Box::new(Reader { file, intake, frame, held: None }))
    }

    fn start_tx(&mut self, queue: u16, pool: &mut Pool) -> Result<Box<dyn Transmit>> {
        let (file, max_frame) = (Arc::clone(self.file(queue)?), max_frame(&self.config));
        let tie = PoolTie::new(pool, max_frame)?;
        Ok(Box::new(Writer { file, tie, max_frame, tally: Arc::default() }))
    }

    fn stop_rx(&mut self, queue: u16) -> Result<()> {
        self.abandoned += discard_backlog(self.file(queue)?);
        Ok(())
    }

    fn stop_tx(&mut self, _queue: u16) -> Result<()> {
        Ok(())
    }

    fn interrupt(&self, queue: u16) -> Option<i32> {
        self.watchers.get(usize::from(queue)).map(AsRawFd::as_raw_fd)
    }

    fn arm_interrupt(&mut self, _queue: u16) -> Result<()> {
        Ok(()) // The descriptor is readable whenever a frame waits.
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

struct Reader {
    file: Arc<OwnedFd>,
    intake: Intake,
    frame: Box<[u8]>,
    /// The length of a frame that has been read and waits for a buffer.
    held: Option<usize>,
}

impl Reader {
    /// The length of the next frame, which stays held until it is taken.
    fn peek(&mut self) -> Result<Option<usize>> {
        if self.held.is_none() {
            self.held = match io::read(&self.file, &mut self.frame[..]) {
                Ok(len) => Some(len.min(self.frame.len())),
                Err(Errno::AGAIN | Errno::INTR) => None,
                Err(Errno::BADFD | Errno::FAULT) => return Err(gone()),
                Err(why) => return Err(failure("read from the TAP", why)),
            };
        }
        Ok(self.held)
    }
}

impl Receive for Reader {
    fn receive(&mut self, pool: &mut Pool, batch: &mut Batch) -> Result<usize> {
        let before = batch.len();
        for _ in 0..self.intake.room(pool, batch)? {
            match self.peek() {
                Ok(Some(len)) if self.intake.admit(&self.frame[..len], false, pool, batch) => {
                    self.held = None;
                }
                // Frames come first. The failure will be there on the next call too.
                Err(failure) if batch.len() == before => return Err(failure),
                _ => break,
            }
        }
        Ok(batch.len() - before)
    }

    fn has_work(&mut self, _pool: &mut Pool) -> bool {
        !matches!(self.peek(), Ok(None))
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.intake.tally
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.intake.tally.count_drops(Cause::Stopped, self.held.iter().len());
    }
}

/// The kernel deals with a frame within the write, so nothing ever waits here.
struct Writer {
    file: Arc<OwnedFd>,
    tie: PoolTie,
    max_frame: usize,
    tally: Arc<Tally>,
}

impl Transmit for Writer {
    fn send(&mut self, stock: &mut Stock, batch: &mut Batch) -> Result<usize> {
        let (mut sent, mut is_gone) = (0, false);
        let mut write = |frame: &[u8]| {
            if let Err(why) = io::write(&self.file, frame) {
                is_gone |= why == Errno::BADFD;
                self.tally.count_drops(Cause::Stopped, 1);
            }
        };
        self.tie.consume(stock, batch, Batch::MAX_CAPACITY, |frame| {
            sent += usize::from(emit(frame, self.max_frame, &self.tally, &mut write));
        })?;
        if is_gone { Err(gone()) } else { Ok(sent) }
    }

    fn reclaim(&mut self, _stock: &mut Stock) -> Result<usize> {
        Ok(0)
    }

    fn room(&self) -> usize {
        Batch::MAX_CAPACITY
    }

    fn tally(&self) -> &Arc<Tally> {
        &self.tally
    }
}
