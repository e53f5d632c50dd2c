//! The supervised process: one thread between ublk's requests and the disk's interrupt.

use std::{
    cell::RefCell,
    os::fd::{AsFd, AsRawFd},
};

use ringway::{ErrorKind, Result};
use ringway_core::error;
use ringway_drivers::ahci::{Disk, MAX_REQUEST_BYTES, Request};
use ringway_linux::{
    AddressSpace, PciBus,
    host::{Host, PciAddress},
    ublk::{BlockDevice, Control, Event, Geometry, Operation, Server},
};
use serde_json::Value;

use super::{
    label,
    report::{self, Counters},
};
use crate::supervisor::{HEARTBEAT, Lifeline};

/// What goes to the supervisor, from the loop and from within the disk's long waits.
struct Pulse<'a> {
    lifeline: &'a mut Lifeline,
    counters: Counters,
    /// A failing disk gets one line for each heartbeat.
    has_complained: bool,
    /// The supervisor keeps this for the next driver.
    is_cache_suspect: bool,
}

impl Pulse<'_> {
    fn beat(&mut self) {
        self.lifeline.beat(self.is_cache_suspect.into(), self.counters.to_json());
        self.has_complained = false;
    }

    fn beat_if_due(&mut self) {
        if self.lifeline.until_beat().is_zero() {
            self.beat();
        }
    }
}

pub fn drive(
    lifeline: &mut Lifeline,
    address: PciAddress,
    port: Option<u8>,
    setup: &Value,
) -> Result<()> {
    let [is_restart, is_cache_suspect] =
        ["is_restart", "is_cache_suspect"].map(|it| setup[it] == true);
    let counters = Counters::default();
    let pulse = RefCell::new(Pulse { lifeline, counters, has_complained: false, is_cache_suspect });
    let while_waiting = || pulse.borrow_mut().beat_if_due();

    // First, since VFIO lets one process in: the block device is nobody else's after that.
    let platform = PciBus::new(Host::new("/"), AddressSpace::new()).open(address, |_| Ok(()))?;
    let mut control = Control::open()?;
    let mut earlier = label::find(&mut control, address)?;
    if let Some(unstarted) = earlier.take_if(|device| !device.is_visible()) {
        control.remove(&unstarted)?;
    }
    if is_restart && earlier.is_none() {
        return Ok(());
    }
    let port = port.or(earlier.map(|device| label::port(device.label())));
    let mut disk = Disk::open(platform, port, &while_waiting)?;
    if is_cache_suspect {
        disk.suspect_cache();
    }
    let device = match earlier {
        Some(device) => check_same_disk(&device, address, &disk).map(|()| device)?,
        None => control.add(label::of(address, &disk), &geometry(&disk))?,
    };
    let server = Server::start(&mut control, &device, disk.buffers(), HEARTBEAT)?;

    let mut driver = Driver { disk, server, device, pulse: &pulse, phase: Phase::Starting };
    let served = driver.serve().and_then(|()| driver.flush());
    pulse.borrow_mut().is_cache_suspect |= driver.disk.is_cache_suspect();
    pulse.borrow_mut().beat();
    served
}

fn geometry(disk: &Disk<'_>) -> Geometry {
    let identity = disk.identity();
    Geometry {
        bytes: identity.bytes(),
        sector_bytes: identity.sector_bytes,
        physical_sector_bytes: identity.physical_sector_bytes,
        rotates: identity.rotates,
        depth: disk.depth(),
        max_request_bytes: MAX_REQUEST_BYTES,
    }
}

fn check_same_disk(device: &BlockDevice, address: PciAddress, disk: &Disk<'_>) -> Result<()> {
    if device.label() == label::of(address, disk) {
        return Ok(());
    }
    let (path, found, port) = (device.path(), disk.identity(), disk.port());
    let cause = format!("{} belongs to another disk than {found} on port {port}", path.display());
    let fix = format!("put its disk back on port {}", label::port(device.label()));
    Err(error(ErrorKind::DeviceGone, cause, fix))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Serving,
    /// New requests are left to the kernel, which fails them when the device is removed.
    Stopping,
}

struct Driver<'a, 'b> {
    disk: Disk<'a>,
    server: Server,
    device: BlockDevice,
    pulse: &'a RefCell<Pulse<'b>>,
    phase: Phase,
}

impl Driver<'_, '_> {
    /// Returns once it has been dismissed and has answered all that it took.
    fn serve(&mut self) -> Result<()> {
        self.server.watch(self.disk.interrupt())?;
        while self.phase != Phase::Stopping || !self.disk.is_idle() {
            self.turn()?;
            while let Some((tag, request, failure)) = self.disk.take_finished() {
                self.server.answer(tag, failure.is_none())?;
                let pulse = &mut *self.pulse.borrow_mut();
                let Some(failure) = failure else {
                    pulse.counters.count_success(request);
                    continue;
                };
                pulse.counters.errors += 1;
                if !std::mem::replace(&mut pulse.has_complained, true) {
                    pulse.lifeline.note(&format!("{request} failed: {failure}"));
                }
            }
        }
        self.server.send()
    }

    fn flush(&mut self) -> Result<()> {
        self.disk.submit(0, Request::Flush);
        self.disk.issue()?;
        while !self.disk.is_idle() {
            self.turn()?;
        }
        let Some((.., Some(failure))) = self.disk.take_finished() else { return Ok(()) };
        let cause = format!("the last flush failed: {failure}");
        Err(error(ErrorKind::DeviceFault, cause, "check the disk: the last writes may be lost"))
    }

    /// Sleeps once, and acts on all that has happened.
    fn turn(&mut self) -> Result<()> {
        self.server.sleep()?;
        // Only now has the kernel heard of the flush that ended a suspicion.
        self.pulse.borrow_mut().is_cache_suspect = self.disk.is_cache_suspect();
        let (mut has_interrupted, mut has_ticked) = (false, false);
        while let Some(event) = self.server.next_event()? {
            match event {
                Event::Request(..) if self.phase == Phase::Stopping => {}
                Event::Request(tag, operation) => self.disk.submit(tag, request(operation)),
                Event::Readable(it) if it == self.disk.interrupt() => has_interrupted = true,
                Event::Readable(_) | Event::Removed => self.phase = Phase::Stopping,
                Event::Tick => has_ticked = true,
                Event::Started => self.announce()?,
            }
        }
        if has_ticked {
            self.disk.watch()?;
        } else if has_interrupted {
            self.disk.collect()?;
        }
        self.pulse.borrow_mut().counters.faults = self.disk.faults();
        // A start that never ends must count as a hang, unless the disk's deadlines will end it.
        if has_ticked && (self.phase != Phase::Starting || !self.disk.is_idle()) {
            self.pulse.borrow_mut().beat();
        }
        self.disk.issue()
    }

    fn announce(&mut self) -> Result<()> {
        let lifeline = &mut self.pulse.borrow_mut().lifeline;
        lifeline.ready(report::state(&self.device, &self.disk));
        if self.phase == Phase::Starting {
            self.phase = Phase::Serving;
        }
        self.server.watch(lifeline.as_fd().as_raw_fd())
    }
}

fn request(operation: Operation) -> Request {
    match operation {
        Operation::Read { offset, bytes } => Request::Read { offset, bytes },
        Operation::Write { offset, bytes } => Request::Write { offset, bytes },
        Operation::Flush => Request::Flush,
    }
}
