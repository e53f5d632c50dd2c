//! Opens a device through VFIO. The IOMMU confines its DMA to the context's memory.

use super::container::{Container, Membership};
use super::{Function, Hold, Registers, ioctl, ioctl::Irq, refused};
use crate::Mmap;
use crate::host::{Device, lack};
use ringway_core::Result;
use std::{fs::File, io::ErrorKind, os::fd::BorrowedFd, sync::Arc};
use vfio_bindings::bindings::vfio::{
    VFIO_PCI_BAR5_REGION_INDEX, VFIO_PCI_CONFIG_REGION_INDEX, VFIO_REGION_INFO_FLAG_MMAP,
    vfio_region_info,
};

/// However the process ends, the kernel closes the file, and then stops and resets the device.
pub(super) struct Handle {
    file: Arc<File>,
    _membership: Membership,
}

impl Handle {
    /// How many MSI-X vectors the device has.
    pub fn vectors(&self) -> u32 {
        ioctl::vectors(&self.file, Irq::Msix).unwrap_or(0)
    }

    pub fn route(&self, events: &[BorrowedFd<'_>]) -> Result<()> {
        // Most kernels cannot add vectors while MSI-X is on. This fails if it is off already.
        let _ = ioctl::route(&self.file, Irq::Msix, &[]);
        if events.is_empty() {
            return Ok(());
        }
        ioctl::route(&self.file, Irq::Msix, events).map_err(|why| refused("turn on MSI-X", why))
    }

    pub fn route_message(&self, event: &[BorrowedFd<'_>]) -> Result<()> {
        ioctl::route(&self.file, Irq::Msi, event).map_err(|why| refused("turn on MSI", why))
    }

    /// The kernel masks the line on each interrupt: at the device if that can be done (PCI 2.3),
    /// so that others may share it, and otherwise at the controller, which needs it alone.
    pub fn route_line(&self, event: &[BorrowedFd<'_>]) -> Result<()> {
        if ioctl::vectors(&self.file, Irq::Line).unwrap_or(0) == 0 {
            let fix = "poll, or see in `sudo dmesg` why the firmware gave it none";
            return Err(lack("the device has no interrupt line".to_owned(), fix));
        }
        ioctl::route(&self.file, Irq::Line, event).map_err(|why| match why.kind() {
            ErrorKind::ResourceBusy => lack(
                "another device has the same interrupt line, and the two cannot share it"
                    .to_owned(),
                "poll, move the card to another slot, or unbind the device that `sudo dmesg` names",
            ),
            _ => refused("turn on INTx", why),
        })
    }

    pub fn unmask_line(&self) -> Result<()> {
        ioctl::unmask_line(&self.file).map_err(|why| refused("unmask INTx", why))
    }

    fn region(&self, index: u32) -> Result<vfio_region_info> {
        ioctl::region(&self.file, index).map_err(|why| refused("ask VFIO about a region", why))
    }

    /// Maps what can be mapped. I/O ports cannot, nor an MSI-X table under an old kernel.
    fn registers(&self, region: &vfio_region_info) -> Registers {
        let map = || Mmap::shared(&self.file, region.offset, region.size as usize).ok();
        match (region.flags & VFIO_REGION_INFO_FLAG_MMAP != 0).then(map).flatten() {
            Some(memory) => Registers::Mapped { memory, start: 0 },
            None => Registers::Called {
                file: self.file.clone(),
                start: region.offset,
                size: region.size,
            },
        }
    }
}

pub(super) fn open(container: &Arc<Container>, device: &Device) -> Result<Function> {
    let (file, _membership) = container.open(device)?;
    let handle = Handle { file: Arc::new(file), _membership };
    let config = handle.registers(&handle.region(VFIO_PCI_CONFIG_REGION_INDEX)?);
    let bars = (0..=VFIO_PCI_BAR5_REGION_INDEX).map(|bar| {
        let region = handle.region(bar)?;
        Ok((region.size > 0).then(|| handle.registers(&region)))
    });
    Ok(Function { bars: bars.collect::<Result<_>>()?, config, hold: Hold::Vfio(handle) })
}
