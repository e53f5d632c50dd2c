//! A TAP that stands for a port: the kernel's interface for a card that is driven from here.
//!
//! An [`AttachedTap`] keeps the interface in being. A [`TapEnd`], in any process that has a copy of
//! its descriptor, moves frames through it.

mod end;
mod io;
mod requests;

pub use end::TapEnd;

use super::interface::Interface;
use super::{failure, gone, requests::has_tap, tap};
use ringway_core::{Config, ErrorKind, Result, error};
use rustix::io::Errno;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// An open TAP without a carrier. One that was made here goes with the last copy of its descriptor.
pub struct AttachedTap {
    file: OwnedFd,
    interface: Interface,
    mtu: usize,
    remark: Option<String>,
    missed: u64,
}

impl AttachedTap {
    /// Opens or makes the TAP called `name`, gives it `mtu` if there is one, and brings it up.
    pub fn open(name: &str, mtu: Option<usize>) -> Result<Self> {
        let existing = Interface::find(name)?;
        if existing.as_ref().is_some_and(|it| it.facts.has_tap_queues) {
            return Err(tap::in_use());
        }
        let file =
            tap::attach(name, existing.is_some(), libc::IFF_VNET_HDR | libc::IFF_NO_CARRIER)?;
        let interface = Interface::find(name)?.ok_or_else(gone)?;
        requests::prepare(&file).map_err(|why| failure("set the TAP up", why))?;

        let (facts, word) = (&interface.facts, interface.word());
        let mtu = mtu.unwrap_or(facts.mtu);
        let mut config = Config::default();
        config.mtu = mtu;
        ringway_core::check_config(&config)?;
        let remark = match interface.netlink.bring_up(facts.index, mtu) {
            Ok(()) => None,
            Err(Errno::PERM) if mtu != facts.mtu => {
                let cause = format!("changing the MTU from {} takes CAP_NET_ADMIN", facts.mtu);
                let fix = format!("have root run `ip link set dev {word} mtu {mtu}`");
                return Err(error(ErrorKind::Host, cause, fix));
            }
            Err(Errno::PERM) => (!facts.is_enabled()).then(|| {
                format!("{name} is down, and stays so until root runs `ip link set dev {word} up`")
            }),
            Err(why) => return Err(failure("bring the TAP up", why)),
        };
        Ok(Self { file, interface, mtu, remark, missed: 0 })
    }

    /// Its MTU when it was opened.
    pub fn mtu(&self) -> usize {
        self.mtu
    }

    /// What could not be done for lack of privilege.
    pub fn remark(&self) -> Option<&str> {
        self.remark.as_deref()
    }

    /// Fails if the interface has been deleted.
    pub fn check(&self) -> Result<()> {
        let fix = "make it again, and start anew";
        let deleted = || error(ErrorKind::DeviceGone, "the interface has been deleted", fix);
        has_tap(&self.file).then_some(()).ok_or_else(deleted)
    }

    /// Packets that found its queue full, as far as this network namespace can see.
    pub fn missed(&mut self) -> u64 {
        self.missed = self.interface.losses().map_or(self.missed, |losses| losses.tx_dropped);
        self.missed
    }
}

impl AsFd for AttachedTap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for AttachedTap {
    fn drop(&mut self) {
        // A TAP that stays would hand its next user packets that no wire takes.
        let _ = requests::set_offloads(&self.file, 0);
    }
}
