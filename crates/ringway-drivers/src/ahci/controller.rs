//! The controller as a whole: taking it over, its memory, its interrupt, and letting go of it.

use super::command::{CommandMemory, MEMORY_BYTES};
use super::registers::*;
use crate::pci;
use alloc::{format, sync::Arc, vec::Vec};
use core::time::Duration;
use ringway_core::{DmaRegion, ErrorKind, Result, Space, Width, error};

const CLASS_REGISTER: u32 = 0x08;
const CLASS_AHCI: u32 = 0x01_0601;
const VERSION_1_2: u32 = 0x0001_0200;

pub struct Controller<'a> {
    pub registers: Registers<'a>,
    pub commands: CommandMemory,
    capabilities: u32,
    /// A bit for each port that exists.
    pub ports: u32,
    /// The one port that may be running.
    pub port: u8,
    uses_line: bool,
    /// All that the controller may reach.
    regions: Vec<Arc<DmaRegion>>,
}

impl<'a> Controller<'a> {
    /// Leaves every port idle. A device of another class has not been written to.
    pub fn open(registers: Registers<'a>) -> Result<Self> {
        let platform = &*registers.platform;
        let (vendor, device) = pci::identify(platform)?;
        if platform.read(Space::Config, CLASS_REGISTER, Width::U32)? >> 8 != CLASS_AHCI {
            let cause = format!("the device {vendor:04x}:{device:04x} is not an AHCI controller");
            let fix = "if it is a SATA controller, set its mode to AHCI in the firmware";
            return Err(error(ErrorKind::Unsupported, cause, fix));
        }
        pci::wake(platform)?;
        registers.change(GHC, GHC_RESET, GHC_AHCI)?;
        take_from_bios(&registers)?;
        let (capabilities, ports) = reset(&registers)?;

        if capabilities & CAP_64_BITS == 0 {
            platform.prefer_low_addresses();
        }
        let region = allocate(&registers, capabilities, MEMORY_BYTES)?;
        let (commands, regions) = (CommandMemory::new(&region), alloc::vec![region]);
        let port = ports.trailing_zeros() as u8;
        let this =
            Self { registers, commands, capabilities, ports, port, uses_line: false, regions };
        pci::set_bus_master(&*this.registers.platform, true)?;
        Ok(this)
    }

    pub fn slots(&self) -> u8 {
        (self.capabilities >> 8) as u8 % 32 + 1
    }

    pub fn can_queue(&self) -> bool {
        self.capabilities & CAP_NCQ != 0
    }

    /// Memory that stays until the controller has stopped.
    pub fn allocate(&mut self, bytes: usize) -> Result<Arc<DmaRegion>> {
        let region = allocate(&self.registers, self.capabilities, bytes)?;
        self.regions.push(region.clone());
        Ok(region)
    }

    /// Turns on MSI, or else INTx, and returns the event descriptor.
    pub fn enable_interrupt(&mut self) -> Result<i32> {
        let platform = &*self.registers.platform;
        let message = platform.enable_message();
        self.uses_line = message.is_none();
        let event = message.map_or_else(|| pci::enable_line(platform), Ok)?;
        self.registers.write(GHC, GHC_AHCI | GHC_INTERRUPTS).map(|()| event)
    }

    /// Clears the port's `causes` before the controller's bit for the port (10.7.2).
    pub fn acknowledge(&self, causes: u32) -> Result<()> {
        self.registers.write(self.at(PX_IS), causes)?;
        self.registers.write(IS, 1 << self.port)
    }

    /// Lets the next interrupt through, once the last has been acknowledged.
    pub fn rearm(&self) -> Result<()> {
        if self.uses_line { self.registers.platform.unmask_line() } else { Ok(()) }
    }

    /// Where a register of the port is.
    pub fn at(&self, register: u32) -> u32 {
        of_port(self.port, register)
    }
}

impl Drop for Controller<'_> {
    fn drop(&mut self) {
        let _ = self.registers.write(GHC, GHC_AHCI);
        let is_idle = self.shut_port().is_ok();
        let is_cut_off = pci::set_bus_master(&*self.registers.platform, false).is_ok();
        if !(is_idle && is_cut_off) {
            core::mem::forget(core::mem::take(&mut self.regions));
        }
    }
}

/// Section 10.6.3. A BIOS that never lets go loses the controller to the reset.
fn take_from_bios(registers: &Registers) -> Result<()> {
    if registers.read(VS)? < VERSION_1_2 || registers.read(CAP2)? & CAP2_HAND_OFF == 0 {
        return Ok(());
    }
    registers.change(BOHC, 0, BOHC_OS_OWNS)?;
    let bios = BOHC_BIOS_OWNS | BOHC_BIOS_BUSY;
    if !registers.clears(BOHC, bios, Duration::from_millis(25))? {
        registers.clears(BOHC, bios, Duration::from_secs(2))?;
    }
    Ok(())
}

/// Section 10.4.3. Returns the capabilities and the ports.
fn reset(registers: &Registers) -> Result<(u32, u32)> {
    let fault = |cause| error(ErrorKind::DeviceFault, cause, "power the machine off and on");
    let capabilities = registers.read(CAP)?;
    let ports = match registers.read_bits(PI)? {
        // The firmware has not said, so all that the silicon has are taken to exist.
        0 => u32::MAX >> (31 - capabilities % 32),
        ports => ports,
    };
    registers.write(GHC, GHC_AHCI | GHC_RESET)?;
    if !registers.clears(GHC, GHC_RESET, Duration::from_secs(1))? {
        return Err(fault("the controller's reset does not end"));
    }
    registers.write(GHC, GHC_AHCI)?;
    if registers.read(GHC)? & GHC_AHCI == 0 {
        return Err(fault("the controller does not enter AHCI mode"));
    }
    // The firmware writes these once, and some controllers forget them in a reset.
    registers.write(CAP, capabilities)?;
    registers.write(PI, ports)?;
    Ok((capabilities, ports))
}

fn allocate(registers: &Registers, capabilities: u32, bytes: usize) -> Result<Arc<DmaRegion>> {
    let region = registers.platform.allocate(bytes)?;
    let end = region.mapping().device_address + bytes as u64;
    if capabilities & CAP_64_BITS == 0 && end > 1 << 32 {
        let cause = "the controller has only 32-bit addresses, and its memory lies above 4 GiB";
        return Err(error(ErrorKind::Unsupported, cause, "put it behind an IOMMU"));
    }
    Ok(region)
}
