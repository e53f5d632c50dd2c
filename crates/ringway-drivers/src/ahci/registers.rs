//! The controller's registers (section 3), and waiting for them.

use crate::pci;
use alloc::sync::Arc;
use core::time::Duration;
use ringway_core::{Platform, Result, Space, Width};

pub const BAR: u8 = 5;

pub const CAP: u32 = 0x00;
pub const CAP_64_BITS: u32 = 1 << 31;
pub const CAP_NCQ: u32 = 1 << 30;
pub const GHC: u32 = 0x04;
pub const GHC_AHCI: u32 = 1 << 31;
pub const GHC_INTERRUPTS: u32 = 1 << 1;
pub const GHC_RESET: u32 = 1 << 0;
pub const IS: u32 = 0x08;
pub const PI: u32 = 0x0C;
pub const VS: u32 = 0x10;
pub const CAP2: u32 = 0x24;
pub const CAP2_HAND_OFF: u32 = 1 << 0;
pub const BOHC: u32 = 0x28;
pub const BOHC_BIOS_OWNS: u32 = 1 << 0;
pub const BOHC_OS_OWNS: u32 = 1 << 1;
pub const BOHC_BIOS_BUSY: u32 = 1 << 4;

pub const PX_CLB: u32 = 0x00;
pub const PX_FB: u32 = 0x08;
pub const PX_IS: u32 = 0x10;
pub const PX_IE: u32 = 0x14;
/// A register FIS has ended a command, or a set device bits FIS some queued ones.
pub const IS_COMPLETIONS: u32 = 1 << 0 | 1 << 3;
/// The link has gone or come back, as it does with the disk's power.
pub const IS_LINK_CHANGE: u32 = 1 << 6 | 1 << 22;
pub const IS_TASK_FILE: u32 = 1 << 30;
/// An unknown FIS, a change of the link, an overflow, and fatal errors of the link and the bus.
pub const IS_TRANSPORT: u32 = 1 << 4 | IS_LINK_CHANGE | 1 << 24 | 0b111 << 27;
pub const IS_ERRORS: u32 = IS_TASK_FILE | IS_TRANSPORT;
pub const PX_CMD: u32 = 0x18;
pub const CMD_START: u32 = 1 << 0;
pub const CMD_SPIN_UP: u32 = 1 << 1;
pub const CMD_POWER_ON: u32 = 1 << 2;
pub const CMD_RECEIVE: u32 = 1 << 4;
pub const CMD_RECEIVING: u32 = 1 << 14;
pub const CMD_RUNNING: u32 = 1 << 15;
pub const PX_TFD: u32 = 0x20;
pub const TFD_ERROR: u32 = 1 << 0;
/// BSY and DRQ.
pub const TFD_BUSY: u32 = 1 << 7 | 1 << 3;
/// ICRC, in the disk's error register.
pub const TFD_BAD_CRC: u32 = 1 << 15;
pub const PX_SIG: u32 = 0x24;
pub const SIG_DISK: u32 = 0x0000_0101;
pub const PX_SSTS: u32 = 0x28;
pub const SSTS_DETECTION: u32 = 0xF;
pub const SSTS_LINK_UP: u32 = 3;
pub const PX_SCTL: u32 = 0x2C;
pub const SCTL_RESET: u32 = 1;
pub const SCTL_SPEED_LIMIT: u32 = 0xF0;
pub const SCTL_NO_POWER_SAVING: u32 = 0x300;
pub const PX_SERR: u32 = 0x30;
pub const PX_SACT: u32 = 0x34;
pub const PX_CI: u32 = 0x38;

/// Where a port's register is.
pub fn of_port(port: u8, register: u32) -> u32 {
    0x100 + 0x80 * u32::from(port) + register
}

pub struct Registers<'a> {
    pub platform: Arc<dyn Platform>,
    pub while_waiting: &'a dyn Fn(),
}

impl Registers<'_> {
    /// Reads a register in which all ones are a value like any other.
    pub fn read_bits(&self, offset: u32) -> Result<u32> {
        self.platform.read(Space::Bar(BAR), offset, Width::U32)
    }

    pub fn read(&self, offset: u32) -> Result<u32> {
        match self.read_bits(offset)? {
            u32::MAX => Err(pci::gone()),
            value => Ok(value),
        }
    }

    pub fn write(&self, offset: u32, value: u32) -> Result<()> {
        self.platform.write(Space::Bar(BAR), offset, Width::U32, value)
    }

    pub fn change(&self, offset: u32, clear: u32, set: u32) -> Result<()> {
        self.write(offset, self.read(offset)? & !clear | set)
    }

    /// Whether all of `bits` became clear in time.
    pub fn clears(&self, offset: u32, bits: u32, patience: Duration) -> Result<bool> {
        self.wait(patience, || Ok(self.read(offset)? & bits == 0))
    }

    /// Whether `is_done` came true in time. It is asked once more after the deadline.
    pub fn wait(&self, patience: Duration, is_done: impl Fn() -> Result<bool>) -> Result<bool> {
        let deadline = self.platform.now() + patience;
        let mut pause = Duration::from_micros(50);
        loop {
            let is_late = self.platform.now() > deadline;
            if is_done()? {
                return Ok(true);
            }
            if is_late {
                return Ok(false);
            }
            (self.while_waiting)();
            self.platform.sleep(pause);
            pause = (2 * pause).min(Duration::from_millis(20));
        }
    }
}
