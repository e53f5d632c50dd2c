//! The 64 bits that the kernel keeps with a block device. They say whose it is, so a new driver
//! needs no file and no living supervisor to find its device and its disk again.

use ringway::Result;
use ringway_drivers::ahci::{Disk, Identity};
use ringway_linux::{
    host::PciAddress,
    ublk::{BlockDevice, Control},
};

/// From the top: 27 bits for the controller, 5 for the port, and 32 for the disk.
const CONTROLLER_SHIFT: u32 = 37;
const PORT_SHIFT: u32 = 32;

pub fn of(address: PciAddress, disk: &Disk<'_>) -> u64 {
    let (Identity { model, serial, sectors, sector_bytes, .. }, depth) =
        (disk.identity(), disk.depth());
    let disk_hash = hash(&format!("{model}\n{serial}\n{sectors} {sector_bytes} {depth}"));
    controller(address) << CONTROLLER_SHIFT
        | u64::from(disk.port()) << PORT_SHIFT
        | u64::from(disk_hash)
}

pub fn port(label: u64) -> u8 {
    (label >> PORT_SHIFT) as u8 % 32
}

/// The controller's block device.
pub fn find(control: &mut Control, address: PciAddress) -> Result<Option<BlockDevice>> {
    control.find(|label| label >> CONTROLLER_SHIFT == controller(address))
}

/// Its top bit is set, which keeps it apart from the small numbers of other servers.
fn controller(address: PciAddress) -> u64 {
    u64::from(hash(&format!("ringway {address}")) >> 5 | 1 << 26)
}

/// FNV-1a, since a later version of the command must get the same number.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
