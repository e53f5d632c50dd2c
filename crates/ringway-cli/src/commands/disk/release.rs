//! The first step of a clean stop: waiting until the block device is free, and emptying the
//! kernel's cache of it. Removing a mounted device would lose data.

use std::{
    io,
    path::{Path, PathBuf},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use ringway::{ErrorKind, Result};
use ringway_core::error;
use ringway_linux::ublk::BlockDevice;
use rustix::{
    fs::{Mode, OFlags, fsync, open},
    io::Errno,
};

use crate::console::Status;

/// Enough for a free device with little to write.
const GLANCE: Duration = Duration::from_millis(50);

pub struct Release {
    path: PathBuf,
    attempt: Option<Receiver<rustix::io::Result<()>>>,
    has_told: bool,
}

impl Release {
    pub fn of(device: &BlockDevice) -> Self {
        Self { path: device.path(), attempt: None, has_told: false }
    }

    /// Tries once more. The work is another thread's, since it may need the driver restarted.
    pub fn is_done(&mut self, status: &mut Status) -> Result<bool> {
        let attempt = self.attempt.get_or_insert_with(|| {
            let (path, (sender, receiver)) = (self.path.clone(), channel());
            thread::spawn(move || sender.send(write_back(&path)));
            receiver
        });
        let Ok(outcome) = attempt.recv_timeout(GLANCE) else { return Ok(false) };
        self.attempt = None;
        let path = self.path.display();
        match outcome {
            Ok(()) => Ok(true),
            Err(Errno::BUSY) => {
                if !std::mem::replace(&mut self.has_told, true) {
                    status.note(&format!("{path} is in use, and is served until it is unmounted"));
                }
                Ok(false)
            }
            Err(why) => {
                let cause = format!("cannot flush {path}: {}", io::Error::from(why));
                Err(error(ErrorKind::Io, cause, "check the disk: the last writes may be lost"))
            }
        }
    }
}

/// It is busy while it or a partition is mounted, or is part of swap, RAID or LVM.
fn write_back(path: &Path) -> rustix::io::Result<()> {
    fsync(open(path, OFlags::RDONLY | OFlags::EXCL | OFlags::CLOEXEC, Mode::empty())?)
}
