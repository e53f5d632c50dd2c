//! Real PCI devices, through VFIO or sysfs.

mod container;
mod ioctl;
mod registers;
mod sysfs;
mod vfio;

use crate::host::{Device, Host, PciAddress, UserDriver, lack};
use crate::{AddressSpace, interrupts::Interrupts};
use container::Container;
use registers::Registers;
use ringway_core::{DmaRegion, Error, ErrorKind, Platform, Result, Space, Time, Width, error};
use std::fs::{File, OpenOptions};
use std::{path::Path, ptr::NonNull, sync::Arc, time::Duration};

/// Opens the PCI devices of one context: through sysfs if its memory has physical addresses,
/// and otherwise through one VFIO container.
pub struct PciBus {
    host: Host,
    space: Arc<AddressSpace>,
    container: Arc<Container>,
}

impl PciBus {
    /// Touches nothing until a device is opened.
    pub fn new(host: Host, space: Arc<AddressSpace>) -> Self {
        let container = Arc::new(Container::new(host.clone(), space.clone()));
        Self { host, space, container }
    }

    /// Opens a device that is already bound to the right driver; this never binds or unbinds.
    ///
    /// Opening resets a device, so `accept` first gets the chance to refuse it by its ids.
    pub fn open(
        &self,
        address: PciAddress,
        accept: impl FnOnce(&Device) -> Result<()>,
    ) -> Result<Arc<dyn Platform>> {
        let device = self.host.device(address)?;
        accept(&device)?;
        let driver = if self.space.is_physical() { UserDriver::Uio } else { UserDriver::Vfio };
        self.host.ready(&device, driver)?;
        // Before VFIO pins the pages where they are.
        device.numa_node.inspect(|&node| self.space.prefer_node(node));
        let function = match driver {
            UserDriver::Uio => sysfs::open(&self.host, address)?,
            UserDriver::Vfio => vfio::open(&self.container, &device)?,
        };
        let (space, node) = (self.space.clone(), device.numa_node);
        Ok(Arc::new(PciDevice { function, interrupts: Interrupts::default(), space, node }))
    }
}

/// A device whose first BAR is a page of an ordinary file, for the check of register accesses.
pub fn bar_in_file(path: &Path) -> Result<Arc<dyn Platform>> {
    let file = open_file(path)?;
    let map = || crate::Mmap::shared(&file, 0, 4096).map_err(|why| refused("map the file", why));
    let [bar, config] = [map()?, map()?].map(|memory| Registers::Mapped { memory, start: 0 });
    let function = Function { bars: vec![Some(bar)], config, hold: Hold::Uio { _file: file } };
    let (interrupts, space) = (Interrupts::default(), AddressSpace::new());
    Ok(Arc::new(PciDevice { function, interrupts, space, node: None }))
}

/// An open PCI function.
struct Function {
    bars: Vec<Option<Registers>>,
    config: Registers,
    /// Dropped last: a mapped BAR keeps its device open.
    hold: Hold,
}

/// What makes the function this process's own. Letting go of it stops the function's DMA.
enum Hold {
    Vfio(vfio::Handle),
    Uio { _file: File },
}

struct PciDevice {
    function: Function,
    interrupts: Interrupts,
    space: Arc<AddressSpace>,
    node: Option<u32>,
}

impl PciDevice {
    fn interrupt_source(&self) -> Result<&vfio::Handle> {
        let Hold::Vfio(handle) = &self.function.hold else {
            let cause = "sysfs mode has no MSI-X or INTx interrupts";
            return Err(error(ErrorKind::Unsupported, cause, "poll, or use VFIO"));
        };
        Ok(handle)
    }

    fn registers(&self, space: Space) -> Result<&Registers> {
        let Space::Bar(bar) = space else { return Ok(&self.function.config) };
        self.function.bars.get(usize::from(bar)).and_then(Option::as_ref).ok_or_else(|| {
            let fix = "see in `sudo dmesg` whether the kernel could assign it";
            error(ErrorKind::DeviceFault, format!("the device has no BAR {bar}"), fix)
        })
    }
}

impl Platform for PciDevice {
    fn read(&self, space: Space, offset: u32, width: Width) -> Result<u32> {
        self.registers(space)?.read(offset, width)
    }

    fn write(&self, space: Space, offset: u32, width: Width, value: u32) -> Result<()> {
        self.registers(space)?.write(offset, width, value)
    }

    fn map_doorbell(&self, bar: u8, offset: u32) -> Option<NonNull<u32>> {
        self.registers(Space::Bar(bar)).ok()?.pointer(offset)
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        self.space.allocate_near(bytes, self.node)
    }

    fn has_physical_addresses(&self) -> bool {
        self.space.is_physical()
    }

    fn prefer_low_addresses(&self) {
        self.space.prefer_low_addresses();
    }

    fn enable_interrupts(&self, vectors: u16) -> Result<Vec<i32>> {
        let handle = self.interrupt_source()?;
        self.interrupts.enable(vectors, handle.vectors(), |events| handle.route(events))
    }

    fn enable_message(&self) -> Option<i32> {
        let handle = self.interrupt_source().ok()?;
        Some(self.interrupts.enable(1, 1, |event| handle.route_message(event)).ok()?[0])
    }

    fn enable_line(&self) -> Result<i32> {
        let handle = self.interrupt_source()?;
        Ok(self.interrupts.enable(1, 1, |event| handle.route_line(event))?[0])
    }

    fn unmask_line(&self) -> Result<()> {
        self.interrupt_source()?.unmask_line()
    }

    fn now(&self) -> Time {
        crate::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

fn open_file(path: &Path) -> Result<File> {
    OpenOptions::new().read(true).write(true).open(path).map_err(|why| match why.kind() {
        std::io::ErrorKind::ResourceBusy => in_use(&path.display().to_string()),
        _ => lack(format!("cannot open {}: {why}", path.display()), "run `ringway doctor`"),
    })
}

fn in_use(what: &str) -> Error {
    lack(format!("{what} is already in use"), "close the port or end the process that has it")
}

/// The error for a step that the kernel refused although all checks had passed.
fn refused(step: &str, why: std::io::Error) -> Error {
    lack(format!("cannot {step}: {why}"), "see why in `sudo dmesg`")
}
