//! virtio over PCI (4.1). The two interfaces have the same steps, in different registers.

mod legacy;
mod modern;

use super::features::{ACCESS_PLATFORM, CONTROL_QUEUE, MULTIQUEUE, RING_RESET};
use super::{fault, wait};
use crate::pci;
use alloc::{boxed::Box, format, sync::Arc, vec::Vec};
use core::time::Duration;
use legacy::Legacy;
use modern::Modern;
use ringway_core::{
    DmaRegion, Error, ErrorKind, Notifier, Platform, QueueAreas, Result, Space, Time,
    VirtioTransport, Width, error,
};

const VENDOR: u16 = 0x1AF4;
/// It has the legacy interface, and usually the modern one too.
const TRANSITIONAL: u16 = 0x1000;
const MODERN_ONLY: u16 = 0x1041;

// The device's status (2.1).
const ACKNOWLEDGE: u32 = 1;
const DRIVER: u32 = 2;
const DRIVER_OK: u32 = 4;
const FEATURES_OK: u32 = 8;
const NEEDS_RESET: u32 = 64;

/// In the device's configuration (5.1.4).
const CONFIG_PAIRS: u32 = 8;

pub(super) fn is_network_device(vendor: u16, device: u16) -> bool {
    vendor == VENDOR && matches!(device, TRANSITIONAL | MODERN_ONLY)
}

/// Finds the interface of the device with that id. One that it refuses has not been written to.
pub(super) fn transport(platform: Arc<dyn Platform>, id: u16) -> Result<Box<dyn VirtioTransport>> {
    let interface: Box<dyn Interface> = match Modern::find(&platform)? {
        Some(modern) => Box::new(modern),
        None if id != TRANSITIONAL => return Err(fault("the device lists no virtio registers")),
        None if platform.has_physical_addresses() => Box::new(Legacy::new(&platform)),
        None => {
            let cause = "this is a legacy virtio device, which cannot work behind an IOMMU";
            return Err(bypasses_iommu(
                cause,
                "disable-legacy=on,disable-modern=off,iommu_platform=on",
            ));
        }
    };
    pci::wake(&*platform)?;
    pci::enable_io_ports(&*platform)?;
    Ok(Box::new(Pci { platform, interface, features: 0 }))
}

fn bypasses_iommu(cause: &str, options: &str) -> Error {
    let fix = format!(
        "give the device `{options}` in QEMU; or take it with `ringway bind --sysfs`, and pass \
         --sysfs or use `Context::with_sysfs`"
    );
    error(ErrorKind::Unsupported, cause, fix)
}

/// A structure of registers in a BAR.
#[derive(Clone)]
struct Registers {
    platform: Arc<dyn Platform>,
    bar: u8,
    start: u32,
    len: u32,
}

/// A register's offset in its structure, and its size.
type Register = (u32, Width);

impl Registers {
    fn read(&self, register: Register) -> Result<u32> {
        self.platform.read(Space::Bar(self.bar), self.locate(register)?, register.1)
    }

    fn write(&self, register: Register, value: u32) -> Result<()> {
        self.platform.write(Space::Bar(self.bar), self.locate(register)?, register.1, value)
    }

    fn locate(&self, (offset, width): Register) -> Result<u32> {
        let is_inside = offset.checked_add(width as u32).is_some_and(|end| end <= self.len);
        self.start.checked_add(offset).filter(|_| is_inside).ok_or_else(|| {
            fault(format!("the device has no register at {offset} in a structure of {}", self.len))
        })
    }

    /// Writes the queue's number to the register at `offset`.
    fn notifier(&self, offset: u32, queue: u16) -> Result<Notifier> {
        let (registers, register) = (self.clone(), (offset, Width::U16));
        self.locate(register)?;
        Ok(Box::new(move || registers.write(register, queue.into())))
    }
}

/// What differs between the modern and the legacy registers.
trait Interface: Send {
    fn is_legacy(&self) -> bool;
    fn status(&self) -> (&Registers, Register);
    fn config(&self) -> Option<&Registers>;
    fn offered_features(&self) -> Result<u64>;
    fn accept_features(&self, features: u64) -> Result<()>;
    fn queue_size(&self, queue: u16, wanted: u16) -> Result<u16>;
    fn add_queue(&self, queue: u16, at: QueueAreas, vector: Option<u16>) -> Result<Notifier>;
    /// Needs [`RING_RESET`].
    fn reset_queue(&self, _queue: u16, _clock: &dyn VirtioTransport) -> Result<bool> {
        Ok(false)
    }
}

struct Pci {
    platform: Arc<dyn Platform>,
    interface: Box<dyn Interface>,
    features: u64,
}

impl Pci {
    fn status(&self) -> Result<u32> {
        let (registers, status) = self.interface.status();
        match registers.read(status)? {
            0xFF => Err(pci::gone()),
            status => Ok(status),
        }
    }

    fn set_status(&self, value: u32) -> Result<()> {
        let (registers, status) = self.interface.status();
        registers.write(status, value)
    }

    fn add_status(&self, bit: u32) -> Result<()> {
        self.set_status(self.status()? | bit)
    }
}

impl VirtioTransport for Pci {
    fn model(&self, is_packed: bool) -> &'static str {
        match is_packed {
            true => "virtio-net (packed rings)",
            false if self.interface.is_legacy() => "virtio-net (legacy)",
            false => "virtio-net (split rings)",
        }
    }

    fn reset(&mut self) -> Result<()> {
        self.set_status(0)?;
        wait(self, "reset", || Ok(self.status()? == 0))
    }

    fn offered_features(&mut self) -> Result<u64> {
        // Only after the reset can no ring of an earlier driver come back to life.
        pci::set_bus_master(&*self.platform, true)?;
        self.add_status(ACKNOWLEDGE)?;
        self.add_status(DRIVER)?;
        let offered = self.interface.offered_features()?;
        if offered & ACCESS_PLATFORM == 0 && !self.platform.has_physical_addresses() {
            let cause = "this virtio device bypasses the IOMMU (it lacks ACCESS_PLATFORM), so it \
                         would take VFIO's addresses for physical ones";
            return Err(bypasses_iommu(cause, "disable-legacy=on,iommu_platform=on"));
        }
        // Only a command can turn further queues on.
        Ok(if offered & CONTROL_QUEUE == 0 { offered & !MULTIQUEUE } else { offered })
    }

    fn accept_features(&mut self, features: u64) -> Result<()> {
        self.features = features;
        self.interface.accept_features(features)?;
        if self.interface.is_legacy() {
            return Ok(()); // It has no way to object (3.1.2).
        }
        self.add_status(FEATURES_OK)?;
        if self.status()? & FEATURES_OK == 0 {
            return Err(fault(format!("the device refused the features {features:#x}")));
        }
        Ok(())
    }

    fn queue_pairs(&mut self, _: u16) -> Result<u16> {
        self.read_config(CONFIG_PAIRS, Width::U16).map(|pairs| pairs as u16)
    }

    fn queue_size(&mut self, queue: u16, wanted: u16) -> Result<u16> {
        self.interface.queue_size(queue, wanted)
    }

    fn enable_interrupts(&mut self, count: u16) -> Result<Vec<i32>> {
        if self.interface.is_legacy() {
            let cause = "a legacy virtio device runs only in sysfs mode, which has no MSI-X";
            return Err(error(
                ErrorKind::Unsupported,
                cause,
                "poll, or use a modern one with VFIO",
            ));
        }
        self.platform.enable_interrupts(count)
    }

    fn add_queue(&mut self, queue: u16, at: QueueAreas, vector: Option<u16>) -> Result<Notifier> {
        self.interface.add_queue(queue, at, vector)
    }

    fn start(&mut self) -> Result<()> {
        self.add_status(DRIVER_OK)?;
        self.check()
    }

    fn stop_queue(&mut self, queue: u16) -> Result<bool> {
        Ok(self.features & RING_RESET != 0 && self.interface.reset_queue(queue, self)?)
    }

    fn check(&self) -> Result<()> {
        if self.status()? & (DRIVER_OK | NEEDS_RESET) != DRIVER_OK {
            return Err(fault("the device has stopped, and needs a reset"));
        }
        Ok(())
    }

    fn read_config(&self, offset: u32, width: Width) -> Result<u32> {
        let config = self.interface.config();
        config.ok_or_else(|| fault("the device lists no configuration"))?.read((offset, width))
    }

    fn disconnect(&mut self) -> Result<()> {
        pci::set_bus_master(&*self.platform, false)
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        self.platform.allocate(bytes)
    }

    fn now(&self) -> Time {
        self.platform.now()
    }

    fn sleep(&self, duration: Duration) {
        self.platform.sleep(duration);
    }
}
