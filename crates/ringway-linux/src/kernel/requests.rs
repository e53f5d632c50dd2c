//! The ioctls and socket options of interfaces that rustix lacks.
#![allow(unsafe_code)]

use ringway_core::MacAddress;
use rustix::io::{Errno, Result};
use std::os::fd::{AsFd, AsRawFd};
use std::{io, mem, ptr};

/// The result of a C library call that has just returned.
pub fn checked(returned: impl Into<i64>) -> Result<i64> {
    match returned.into() {
        ..0 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

fn request_for(name: &str) -> libc::ifreq {
    // SAFETY: all of its fields are numbers or raw pointers.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    let letters = request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut();
    letters.zip(name.bytes()).for_each(|(letter, byte)| *letter = byte as libc::c_char);
    request
}

/// The answer to an ethtool `command` that only reads, and fills at most 11 words.
fn ethtool(socket: impl AsFd, name: &str, command: u32) -> Result<[u32; 11]> {
    let (mut request, mut words) = (request_for(name), [0; 11]);
    words[0] = command;
    request.ifr_ifru.ifru_data = words.as_mut_ptr().cast();
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel writes within `request` and `words`.
    checked(unsafe { libc::ioctl(socket, libc::SIOCETHTOOL as _, &raw mut request) })?;
    Ok(words)
}

/// An interface's speed in megabits per second, if it knows one.
pub fn speed(socket: impl AsFd, name: &str) -> Option<u32> {
    const ETHTOOL_GSET: u32 = 0x01;
    let settings = ethtool(socket, name, ETHTOOL_GSET).ok()?;
    Some(settings[3] & 0xffff | settings[7] << 16).filter(|&speed| speed != u32::MAX)
}

/// How many queues an interface can send on, if it tells.
pub fn transmit_queues(socket: impl AsFd, name: &str) -> Option<u32> {
    const ETHTOOL_GCHANNELS: u32 = 0x3c;
    let [.., transmit, _, combined, _, _] = ethtool(socket, name, ETHTOOL_GCHANNELS).ok()?;
    Some(transmit.saturating_add(combined)).filter(|&count| count > 0)
}

/// Whether an interface takes VLAN tags out of the frames that it receives.
pub fn strips_tags(socket: impl AsFd, name: &str) -> bool {
    const ETHTOOL_GFLAGS: u32 = 0x25;
    const ETH_FLAG_RXVLAN: u32 = 1 << 8;
    ethtool(socket, name, ETHTOOL_GFLAGS).is_ok_and(|answer| answer[1] & ETH_FLAG_RXVLAN != 0)
}

/// Frames that a packet socket can have an interface accept, for as long as the socket is open.
#[derive(Clone, Copy, PartialEq)]
pub enum Membership {
    Everything,
    Groups,
    Station(MacAddress),
}

pub fn set_membership(socket: impl AsFd, index: u32, what: Membership, joins: bool) -> Result<()> {
    let (kind, address) = match what {
        Membership::Everything => (libc::PACKET_MR_PROMISC, &[][..]),
        Membership::Groups => (libc::PACKET_MR_ALLMULTI, &[][..]),
        Membership::Station(mac) => (libc::PACKET_MR_UNICAST, &mac.octets()[..]),
    };
    let mut request = libc::packet_mreq {
        mr_ifindex: index as i32,
        mr_type: kind as u16,
        mr_alen: address.len() as u16,
        mr_address: [0; 8],
    };
    request.mr_address[..address.len()].copy_from_slice(address);
    let option = if joins { libc::PACKET_ADD_MEMBERSHIP } else { libc::PACKET_DROP_MEMBERSHIP };
    let (value, len) = (ptr::from_ref(&request).cast(), size_of_val(&request) as u32);
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel reads `len` bytes of `request`.
    checked(unsafe { libc::setsockopt(socket, libc::SOL_PACKET, option, value, len) }).map(drop)
}

/// Ties `/dev/net/tun` to the TAP called `name`, which is made if there is none.
pub fn attach_tap(file: impl AsFd, name: &str, more_flags: i32) -> Result<()> {
    let (file, mut request) = (file.as_fd().as_raw_fd(), request_for(name));
    request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI | more_flags) as i16;
    // SAFETY: the kernel reads and writes within `request`.
    checked(unsafe { libc::ioctl(file, libc::TUNSETIFF, &raw mut request) })?;
    // An earlier user may have asked for unfinished checksums and large segments.
    // SAFETY: this request takes a number.
    checked(unsafe { libc::ioctl(file, libc::TUNSETOFFLOAD, 0_usize) }).map(drop)
}

/// Whether the TAP behind `file` still exists, in whichever namespace.
pub fn has_tap(file: impl AsFd) -> bool {
    let (file, mut request) = (file.as_fd().as_raw_fd(), request_for(""));
    // SAFETY: the kernel writes within `request`.
    checked(unsafe { libc::ioctl(file, libc::TUNGETIFF, &raw mut request) }).is_ok()
}
