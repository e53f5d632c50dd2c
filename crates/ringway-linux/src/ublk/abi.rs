//! The part of ublk's interface that is in use.

use io_uring::{opcode::UringCmd80, squeue::Entry128, types::Fd};
use std::{fs::File, os::fd::AsRawFd};

/// Commands for /dev/ublk-control, numbered like ioctls with an argument of 32 bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Order {
    GetInfo = 0x8020_7502,
    Add = 0xC020_7504,
    Delete = 0xC020_7505,
    Start = 0xC020_7506,
    Stop = 0xC020_7507,
    SetParameters = 0xC020_7508,
    BeginRecovery = 0xC020_7510,
    EndRecovery = 0xC020_7511,
}

/// Commands for /dev/ublkcN. Each ends when the kernel has a request for its tag.
pub const FETCH: u32 = 0xC010_7520;
pub const COMMIT_AND_FETCH: u32 = 0xC010_7521;

pub const ANY_ID: u32 = u32::MAX;
/// Keep the device when its server dies, and issue that one's requests again.
pub const RECOVERY_WITH_REISSUE: u64 = 1 << 3 | 1 << 4;
pub const STATE_DEAD: u16 = 0;
pub const STATE_LIVE: u16 = 1;

pub const PARAMETERS_BASIC: u32 = 1 << 0;
pub const ROTATIONAL: u32 = 1 << 1;
pub const VOLATILE_CACHE: u32 = 1 << 2;

pub const READ: u8 = 0;
pub const WRITE: u8 = 1;
pub const FLUSH: u8 = 2;
/// Sizes and positions count these, whatever the device's sectors are.
pub const UNIT: u32 = 512;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Info {
    pub queues: u16,
    pub depth: u16,
    pub state: u16,
    pub _padding: u16,
    pub max_request_bytes: u32,
    pub id: u32,
    pub _server: [u32; 2],
    pub flags: u64,
    /// Kept for the server, and never looked at.
    pub label: u64,
    pub _rest: [u64; 3],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Parameters {
    pub len: u32,
    pub kinds: u32,
    pub attributes: u32,
    /// Logical and physical sectors, and the best and least sizes of I/O, as powers of two.
    pub shifts: [u8; 4],
    pub max_units: u32,
    pub _chunk_units: u32,
    pub units: u64,
    pub _boundary_mask: u64,
}

/// A request, in the array that /dev/ublkcN maps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor {
    pub operation_and_flags: u32,
    pub units: u32,
    pub first_unit: u64,
    pub _address: u64,
}

const _: () = assert!(size_of::<Info>() == 64 && size_of::<Parameters>() == 40);

/// An order for device `id`, with the address and length of its buffer, and one number.
pub fn order(control: &File, order: Order, id: u32, buffer: (u64, u16), data: u64) -> Entry128 {
    const NO_QUEUE: u16 = u16::MAX;
    let mut bytes = [0; 80];
    bytes[..4].copy_from_slice(&id.to_ne_bytes());
    bytes[4..6].copy_from_slice(&NO_QUEUE.to_ne_bytes());
    bytes[6..8].copy_from_slice(&buffer.1.to_ne_bytes());
    bytes[8..16].copy_from_slice(&buffer.0.to_ne_bytes());
    bytes[16..24].copy_from_slice(&data.to_ne_bytes());
    UringCmd80::new(Fd(control.as_raw_fd()), order as u32).cmd(bytes).build()
}

/// A command for a tag of queue 0, with the last request's result and the tag's buffer.
pub fn fetch(device: &File, command: u32, tag: u8, result: i32, buffer: u64) -> Entry128 {
    let mut bytes = [0; 80];
    bytes[2..4].copy_from_slice(&u16::from(tag).to_ne_bytes());
    bytes[4..8].copy_from_slice(&result.to_ne_bytes());
    bytes[8..16].copy_from_slice(&buffer.to_ne_bytes());
    UringCmd80::new(Fd(device.as_raw_fd()), command).cmd(bytes).build()
}
