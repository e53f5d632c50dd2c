//! Making, finding and removing devices.
#![allow(unsafe_code)]

use super::abi::{self, Info, Order, Parameters};
use super::{new_ring, refused};
use crate::host::lack;
use io_uring::types::{SubmitArgs, Timespec};
use io_uring::{IoUring, squeue::Entry128};
use ringway_core::Result;
use std::fs::{self, File};
use std::time::{Duration, Instant};
use std::{io, path::PathBuf, thread};

/// The kernel may need its request time-out, 30 s by default, to notice a dead server.
const PATIENCE: Duration = Duration::from_secs(45);
/// For what ends in a moment unless another process is in the way.
const MOMENT: Duration = Duration::from_secs(2);

/// What the kernel is told of a disk.
pub struct Geometry {
    /// The capacity.
    pub bytes: u64,
    /// The logical sector: a power of two.
    pub sector_bytes: u32,
    /// The physical sector: a power of two.
    pub physical_sector_bytes: u32,
    /// Whether seeks are slow.
    pub rotates: bool,
    /// How many requests the server takes at once, 32 at most.
    pub depth: u8,
    /// The longest read or write, in whole pages.
    pub max_request_bytes: u32,
}

/// A device, as it was when it was made or found.
#[derive(Clone, Copy)]
pub struct BlockDevice(pub(super) Info);

impl BlockDevice {
    /// Such as /dev/ublkb0.
    pub fn path(&self) -> PathBuf {
        format!("/dev/ublkb{}", self.0.id).into()
    }

    /// What [`Control::add`] was given.
    pub fn label(&self) -> u64 {
        self.0.label
    }

    /// Whether it has been started, and not stopped, so that it may have users.
    pub fn is_visible(&self) -> bool {
        self.0.state != abi::STATE_DEAD
    }

    /// Whether the kernel knows that its server has died.
    pub fn is_abandoned(&self) -> bool {
        self.is_visible() && self.0.state != abi::STATE_LIVE
    }

    /// Before Linux 6.15, a server that dies with every tag in its hands is missed until a request
    /// times out. A time-out does nothing else, so this makes it short.
    ///
    /// It waits for requests in flight, so the server must not call it.
    pub fn shorten_time_out(&self) -> io::Result<()> {
        fs::write(format!("/sys/block/ublkb{}/queue/io_timeout", self.0.id), "250")
    }

    /// Opens the server's side, which one process can have at a time.
    pub(super) fn claim(&self) -> Result<File> {
        let path = format!("/dev/ublkc{}", self.0.id);
        let open = || File::options().read(true).write(true).open(&path);
        while_busy(MOMENT, open).map_err(|why| match why.kind() {
            io::ErrorKind::ResourceBusy => {
                lack(format!("{} has a driver", self.path().display()), "stop that first")
            }
            _ => lack(format!("cannot open {path}: {why}"), "mount devtmpfs on /dev"),
        })
    }
}

/// /dev/ublk-control.
pub struct Control {
    pub(super) file: File,
    ring: IoUring<Entry128>,
    orders: u64,
}

impl Control {
    /// Only root may.
    pub fn open() -> Result<Self> {
        let file = File::options().read(true).write(true).open("/dev/ublk-control");
        let file = file.map_err(|why| {
            let fix = "run `sudo modprobe ublk_drv`, and then the command with sudo";
            lack(format!("cannot open /dev/ublk-control: {why}"), fix)
        })?;
        Ok(Self { file, ring: new_ring(4)?, orders: 0 })
    }

    /// The first device whose label `is_wanted`.
    pub fn find(&mut self, is_wanted: impl Fn(u64) -> bool) -> Result<Option<BlockDevice>> {
        let entries = fs::read_dir("/sys/class/ublk-char");
        let entries = entries.map_err(|why| refused("list the ublk devices", why))?.flatten();
        let ids =
            entries.filter_map(|it| it.file_name().to_str()?.strip_prefix("ublkc")?.parse().ok());
        // Another program's device may vanish meanwhile, or refuse the question.
        let devices =
            ids.filter_map(|id| self.ask(Order::GetInfo, id, Info::default(), PATIENCE).ok());
        Ok(devices.map(BlockDevice).find(|device| is_wanted(device.label())))
    }

    /// Makes a device, which appears when a [`Server`](super::Server) starts it.
    pub fn add(&mut self, label: u64, geometry: &Geometry) -> Result<BlockDevice> {
        let info = Info {
            queues: 1,
            depth: geometry.depth.into(),
            max_request_bytes: geometry.max_request_bytes,
            id: abi::ANY_ID,
            flags: abi::RECOVERY_WITH_REISSUE,
            label,
            ..Info::default()
        };
        let info = self.ask(Order::Add, abi::ANY_ID, info, PATIENCE);
        let info = info.map_err(|why| refused("make a ublk device", why))?;
        let [logical, physical] =
            [geometry.sector_bytes, geometry.physical_sector_bytes].map(|it| it.ilog2() as u8);
        let parameters = Parameters {
            len: size_of::<Parameters>() as u32,
            kinds: abi::PARAMETERS_BASIC,
            // Without FUA on offer, the kernel follows such a write with a flush.
            attributes: abi::VOLATILE_CACHE | if geometry.rotates { abi::ROTATIONAL } else { 0 },
            shifts: [logical, physical, physical, physical],
            max_units: geometry.max_request_bytes / abi::UNIT,
            units: geometry.bytes / u64::from(abi::UNIT),
            ..Parameters::default()
        };
        let described = self.ask(Order::SetParameters, info.id, parameters, PATIENCE);
        described
            .map(|_| BlockDevice(info))
            .map_err(|why| refused("describe the disk to ublk", why))
    }

    /// Removes a device that has no server. Its requests fail, now and from now on.
    pub fn remove(&mut self, device: &BlockDevice) -> Result<()> {
        drop(device.claim()?);
        let failed = |why| refused(&format!("remove {}", device.path().display()), why);
        self.ask(Order::Stop, device.0.id, (), PATIENCE).map_err(failed)?;
        // It deletes at once, and then waits for the device's last user to close it.
        match self.ask(Order::Delete, device.0.id, (), MOMENT) {
            Err(why) if why.kind() != io::ErrorKind::TimedOut => Err(failed(why)),
            _ => Ok(()),
        }
    }

    /// Waits until the kernel has taken the last server's requests back.
    pub(super) fn begin_recovery(&mut self, device: &BlockDevice) -> Result<()> {
        match while_busy(PATIENCE, || self.ask(Order::BeginRecovery, device.0.id, (), PATIENCE)) {
            // The last server got this far and no further.
            Err(why) if why.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            begun => begun.map_err(|why| refused("take over the block device", why)),
        }
    }

    /// `T` is the structure of plain numbers that `order` reads or fills.
    fn ask<T>(&mut self, order: Order, id: u32, argument: T, patience: Duration) -> io::Result<T> {
        // It is leaked unless the kernel answers, which might otherwise write to it later.
        let argument = Box::into_raw(Box::new(argument));
        let buffer = match size_of::<T>() {
            0 => (0, 0),
            len => (argument.expose_provenance() as u64, len as u16),
        };
        self.orders += 1;
        let entry = abi::order(&self.file, order, id, buffer, 0).user_data(self.orders);
        // SAFETY: the buffer has the length that the entry states, and lives until the answer.
        unsafe { self.ring.submission().push(&entry) }.map_err(io::Error::other)?;
        let result = self.await_answer(Instant::now() + patience)?;
        // SAFETY: the box is from above, and the kernel has finished with it.
        let argument = unsafe { Box::from_raw(argument) };
        if result < 0 { Err(io::Error::from_raw_os_error(-result)) } else { Ok(*argument) }
    }

    fn await_answer(&mut self, deadline: Instant) -> io::Result<i32> {
        loop {
            let left = Timespec::from(deadline - Instant::now());
            match self.ring.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&left)) {
                Err(why) if !matches!(why.raw_os_error(), Some(libc::EINTR | libc::ETIME)) => {
                    return Err(why);
                }
                _ => {}
            }
            if let Some(answer) = self.ring.completion().find(|it| it.user_data() == self.orders) {
                return Ok(answer.result());
            }
            if Instant::now() >= deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }
}

fn while_busy<T>(patience: Duration, mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let deadline = Instant::now() + patience;
    loop {
        match step() {
            Err(why) if why.kind() == io::ErrorKind::ResourceBusy && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
