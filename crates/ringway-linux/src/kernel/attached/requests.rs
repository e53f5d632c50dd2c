//! The ioctls of a TAP's own descriptor. They need no privilege, and reach into any namespace.
#![allow(unsafe_code)]

use crate::kernel::{offload::NOTE_LEN, requests::checked};
use ringway_core::MacAddress;
use rustix::io::Result;
use std::os::fd::{AsFd, AsRawFd};

const TCP_OFFLOADS: u32 =
    libc::TUN_F_CSUM | libc::TUN_F_TSO4 | libc::TUN_F_TSO6 | libc::TUN_F_TSO_ECN;
const UDP_OFFLOADS: u32 = libc::TUN_F_USO4 | libc::TUN_F_USO6;

/// Undoes what an earlier user may have set, and takes the carrier away on kernels before 6.1.
pub fn prepare(file: impl AsFd) -> Result<()> {
    set_number(&file, libc::TUNSETVNETHDRSZ, NOTE_LEN as i32)?;
    set_carrier(&file, false)
}

pub fn set_carrier(file: impl AsFd, is_on: bool) -> Result<()> {
    set_number(file, libc::TUNSETCARRIER, is_on.into())
}

fn set_number(file: impl AsFd, request: libc::Ioctl, number: i32) -> Result<()> {
    // SAFETY: both requests that come here read one `int`.
    checked(unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request, &raw const number) }).map(drop)
}

pub fn set_offloads(file: impl AsFd, offloads: u32) -> Result<()> {
    let file = file.as_fd().as_raw_fd();
    // SAFETY: this request takes a number.
    checked(unsafe { libc::ioctl(file, libc::TUNSETOFFLOAD, offloads as usize) }).map(drop)
}

/// Offers checksums and segmentation, which Linux has for UDP since 6.2.
pub fn offer_offloads(file: impl AsFd) -> Result<()> {
    set_offloads(&file, TCP_OFFLOADS | UDP_OFFLOADS).or_else(|_| set_offloads(&file, TCP_OFFLOADS))
}

pub fn address(file: impl AsFd) -> Result<MacAddress> {
    exchange_address(file, libc::SIOCGIFHWADDR as _, MacAddress::new([0; 6]))
}

pub fn set_address(file: impl AsFd, mac: MacAddress) -> Result<()> {
    exchange_address(file, libc::SIOCSIFHWADDR as _, mac).map(drop)
}

fn exchange_address(file: impl AsFd, request: libc::Ioctl, mac: MacAddress) -> Result<MacAddress> {
    // A `struct ifreq`: a name, which is ignored, then the address behind its family.
    const ADDRESS: usize = libc::IFNAMSIZ + 2;
    let mut bytes = [0; size_of::<libc::ifreq>()];
    bytes[libc::IFNAMSIZ..ADDRESS].copy_from_slice(&libc::ARPHRD_ETHER.to_ne_bytes());
    bytes[ADDRESS..][..6].copy_from_slice(&mac.octets());
    // SAFETY: for both requests that come here, the kernel stays within one `struct ifreq`.
    checked(unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request, bytes.as_mut_ptr()) })?;
    Ok(MacAddress::new(std::array::from_fn(|index| bytes[ADDRESS + index])))
}
