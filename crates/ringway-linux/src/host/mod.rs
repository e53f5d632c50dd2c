//! What /sys, /proc and /dev say about a machine, and the moving of cards between drivers.

mod address;
mod bind;
mod checks;
mod usage;

pub use address::PciAddress;
pub use bind::UserDriver;
pub use checks::{Check, Status};
pub(crate) use checks::{group_of, lack, no_huge_pages, not_root};

use ringway_core::{ErrorKind, Result, error};
use std::fs;
use std::path::{Path, PathBuf};

/// A machine, seen through the directory that holds its `sys`, `proc` and `dev`.
#[derive(Clone, Debug)]
pub struct Host {
    root: PathBuf,
}

/// A PCI function as the kernel describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// Where it is.
    pub address: PciAddress,
    /// Its maker's id.
    pub vendor_id: u16,
    /// Its own id.
    pub device_id: u16,
    /// Its base class and subclass, such as 0x0200 for Ethernet.
    pub class: u16,
    /// The kernel driver that has it.
    pub driver: Option<String>,
    /// Absent without an IOMMU.
    pub iommu_group: Option<u32>,
    /// Absent where the firmware does not say.
    pub numa_node: Option<u32>,
}

impl Device {
    /// Whether it is a SATA controller, which in practice means AHCI.
    pub fn is_sata(&self) -> bool {
        self.class == 0x0106
    }

    fn is_bridge(&self) -> bool {
        self.class >> 8 == 0x06
    }
}

impl Host {
    /// The machine under `root`: `/` for this one, or a made-up tree.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Describes one function. Like all inspection, this reads only what the kernel has cached.
    pub fn device(&self, address: PciAddress) -> Result<Device> {
        let directory = self.device_path(address);
        let hex =
            |name| u32::from_str_radix(text(directory.join(name)).strip_prefix("0x")?, 16).ok();
        let (Some(vendor), Some(device), Some(class)) =
            (hex("vendor"), hex("device"), hex("class"))
        else {
            let cause = format!("there is no PCI device {address}");
            return Err(error(ErrorKind::Host, cause, "`ringway devices` lists the cards"));
        };
        Ok(Device {
            address,
            vendor_id: vendor as u16,
            device_id: device as u16,
            class: (class >> 8) as u16,
            driver: link_name(directory.join("driver")),
            iommu_group: link_name(directory.join("iommu_group"))
                .and_then(|name| name.parse().ok()),
            numa_node: text(directory.join("numa_node")).parse().ok(),
        })
    }

    /// Every network controller and every SATA controller, by address.
    pub fn controllers(&self) -> Vec<Device> {
        let mut devices = self.devices_in("sys/bus/pci/devices");
        devices.retain(|device| device.class >> 8 == 0x02 || device.is_sata());
        devices
    }

    /// The network interfaces, or the disks, that the device's kernel driver has made.
    pub fn interfaces(&self, device: &Device) -> Vec<String> {
        let Ok(card) = self.device_path(device.address).canonicalize() else { return Vec::new() };
        let class = self.path(if device.is_sata() { "sys/class/block" } else { "sys/class/net" });
        let mut interfaces = names(&class);
        interfaces.retain(|name| {
            let node = class.join(name).canonicalize();
            node.is_ok_and(|node| node.starts_with(&card) && !node.join("partition").exists())
        });
        interfaces
    }

    /// The device's name in the `pci.ids` list, if the machine has that.
    pub fn product_name(&self, device: &Device) -> Option<String> {
        let list = ["usr/share/misc/pci.ids", "usr/share/hwdata/pci.ids"]
            .iter()
            .find_map(|path| fs::read_to_string(self.path(path)).ok())?;
        let vendor = format!("{:04x}  ", device.vendor_id);
        let product = format!("\t{:04x}  ", device.device_id);
        let lines = list.lines().skip_while(|line| !line.starts_with(&vendor)).skip(1);
        let mut products = lines.take_while(|line| line.starts_with(['\t', '#']));
        products.find_map(|line| line.strip_prefix(&product)).map(str::to_owned)
    }

    /// The device file of the device's UIO driver, such as `dev/uio0`.
    pub(crate) fn uio_path(&self, address: PciAddress) -> Option<PathBuf> {
        Some(self.path("dev").join(names(self.device_path(address).join("uio")).first()?))
    }

    pub(crate) fn group_path(&self, group: u32) -> PathBuf {
        self.path(format!("dev/vfio/{group}"))
    }

    pub(crate) fn device_path(&self, address: PciAddress) -> PathBuf {
        self.path(format!("sys/bus/pci/devices/{address}"))
    }

    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    fn devices_in(&self, directory: &str) -> Vec<Device> {
        let addresses =
            names(self.path(directory)).into_iter().filter_map(|name| name.parse().ok());
        addresses.filter_map(|address| self.device(address).ok()).collect()
    }

    /// The first word after `label` in a file of labelled lines.
    fn field(&self, file: &str, label: &str) -> Option<String> {
        let lines = text(self.path(file));
        let rest = lines.lines().find_map(|line| line.strip_prefix(label))?;
        rest.split_whitespace().next().map(str::to_owned)
    }
}

/// A file's text without the white space around it, or nothing if it cannot be read.
pub(crate) fn text(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).trim().to_owned()
}

/// What a directory holds, sorted, or nothing if it cannot be read.
fn names(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The last part of a link's target.
fn link_name(link: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_link(link).ok()?.file_name()?.to_str()?.to_owned())
}
