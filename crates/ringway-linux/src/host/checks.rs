//! What a machine needs before a card can be opened. Opening a port and `ringway doctor` ask the
//! same questions, so they give the same advice.

use super::{Device, Host, UserDriver, names, text};
use ringway_core::{Error, ErrorKind, Result, error};
use rustix::fs::{Access, AtFlags, CWD, accessat};
use std::path::Path;

/// Room for the pools and rings of a few ports at their default sizes.
const LOCKED_BYTES_ADVISED: u64 = 64 << 20;

const ENABLE_IOMMU: &str = "turn on VT-d or AMD-Vi in the firmware, add `intel_iommu=on iommu=pt` \
     to GRUB_CMDLINE_LINUX in /etc/default/grub, then run `sudo update-grub && sudo reboot`";

const RESERVE_HUGE_PAGES: &str =
    "echo 128 | sudo tee /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages";

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Nothing to do.
    Ok,
    /// Ports open, but could be faster.
    Warning,
    /// Ports will not open.
    Failed,
}

/// One line of the doctor's report.
#[derive(Clone, Debug)]
pub struct Check {
    /// What was checked.
    pub name: &'static str,
    /// How it came out.
    pub status: Status,
    /// What was found.
    pub detail: String,
    /// What mends it, unless all is well.
    pub fix: Option<String>,
}

impl Check {
    /// A check that failed if `outcome` is an error.
    pub fn new(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self { name, status: Status::Ok, detail, fix: None },
            Err(error) => {
                let (detail, fix) = (error.reason().to_owned(), Some(error.fix().to_owned()));
                Self { name, status: Status::Failed, detail, fix }
            }
        }
    }
}

impl Host {
    /// What `driver` needs of the machine, whichever card is used.
    pub fn check_machine(&self, driver: UserDriver) -> Vec<Check> {
        let module = Check::new("module", self.module(driver));
        let mut huge_pages = Check::new("huge-pages", self.huge_pages());
        if driver == UserDriver::Uio {
            return vec![module, Check::new("root", self.root_user()), huge_pages];
        }
        if huge_pages.status == Status::Failed {
            huge_pages.status = Status::Warning;
            huge_pages.detail += "; VFIO works without them, but may be slower";
        }
        let locked = Check::new("locked-memory", self.locked_memory(LOCKED_BYTES_ADVISED));
        vec![Check::new("iommu", self.iommu()), module, locked, huge_pages]
    }

    /// What `driver` needs of one card, in the order in which to mend it.
    pub fn check_device(&self, device: &Device, driver: UserDriver) -> Vec<Check> {
        let mut checks = vec![Check::new("driver", bound_to(device, driver))];
        if driver == UserDriver::Uio {
            checks.push(Check::new("translation", self.untranslated(device)));
            return checks;
        }
        checks.push(Check::new("group", self.group_is_free(device)));
        // The group's file appears with the binding.
        if checks[0].status == Status::Ok && device.iommu_group.is_some() {
            checks.push(Check::new("permissions", self.permissions(device)));
        }
        checks
    }

    /// What serving a disk needs besides.
    pub fn check_disk(&self, driver: UserDriver) -> Vec<Check> {
        if driver == UserDriver::Uio {
            let lack = lack("a disk needs interrupts, which sysfs mode lacks", ENABLE_IOMMU);
            return vec![Check::new("iommu", Err(lack))];
        }
        vec![Check::new("ublk", self.ublk()), Check::new("root", self.ublk_user())]
    }

    /// Fails with the first thing that keeps a block device from being served.
    pub fn ready_for_ublk(&self) -> Result<()> {
        self.ublk().and_then(|_| self.ublk_user()).map(drop)
    }

    fn ublk(&self) -> Result<String> {
        if self.path("dev/ublk-control").exists() {
            return Ok("ublk_drv is loaded".to_owned());
        }
        Err(lack("ublk_drv is not loaded", "sudo modprobe ublk_drv"))
    }

    fn ublk_user(&self) -> Result<String> {
        let cause = "Linux keeps a block device across its driver's restart only for root";
        self.root_user().map_err(|_| lack(cause, "run the command with sudo"))
    }

    /// Fails with the first thing that keeps `device` from being opened.
    pub(crate) fn ready(&self, device: &Device, driver: UserDriver) -> Result<()> {
        if driver == UserDriver::Uio {
            self.root_user()?;
            self.untranslated(device)?;
            bound_to(device, driver)?;
        } else {
            group_of(device)?;
            bound_to(device, driver)?;
            self.group_is_free(device)?;
            self.permissions(device)?;
        }
        Ok(())
    }

    fn iommu(&self) -> Result<String> {
        match names(self.path("sys/kernel/iommu_groups")).len() {
            0 => Err(no_iommu("no IOMMU is active")),
            groups => Ok(format!("an IOMMU is active, with {groups} groups")),
        }
    }

    pub(super) fn module(&self, driver: UserDriver) -> Result<String> {
        let name = driver.name();
        if self.path("sys/bus/pci/drivers").join(name).is_dir() {
            return Ok(format!("{name} is loaded"));
        }
        Err(lack(format!("{name} is not loaded"), format!("sudo modprobe {name}")))
    }

    /// Whether this process may lock `needed` bytes, as VFIO does with all DMA memory.
    pub(crate) fn locked_memory(&self, needed: u64) -> Result<String> {
        const CAP_IPC_LOCK: u32 = 14;
        let limit = self.field("proc/self/limits", "Max locked memory");
        match limit.and_then(|bytes| bytes.parse::<u64>().ok()) {
            Some(allowed) if !self.has_capability(CAP_IPC_LOCK) => {
                if needed <= allowed {
                    return Ok(format!("{allowed} bytes may be locked"));
                }
                Err(lack(
                    format!("VFIO must lock at least {needed} bytes, and {allowed} are allowed"),
                    "sudo prlimit --pid $$ --memlock=unlimited # for this shell; for good, put \
                     `USER - memlock unlimited` in /etc/security/limits.conf",
                ))
            }
            _ => Ok("locked memory is not limited".to_owned()),
        }
    }

    fn huge_pages(&self) -> Result<String> {
        let free = text(self.path("sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages"));
        match free.parse().unwrap_or(0u64) {
            0 => Err(no_huge_pages("no 2 MB huge page is free".to_owned())),
            free => Ok(format!("{free} huge pages of 2 MB are free")),
        }
    }

    fn root_user(&self) -> Result<String> {
        const CAP_SYS_ADMIN: u32 = 21;
        if self.has_capability(CAP_SYS_ADMIN) {
            Ok("running as root".to_owned())
        } else {
            Err(not_root())
        }
    }

    fn has_capability(&self, bit: u32) -> bool {
        let set = self.field("proc/self/status", "CapEff:");
        set.and_then(|hex| u64::from_str_radix(&hex, 16).ok())
            .is_some_and(|set| set >> bit & 1 == 1)
    }

    /// An IOMMU cannot tell a group's devices apart, so the kernel hands over all or none.
    fn group_is_free(&self, device: &Device) -> Result<String> {
        let group = group_of(device)?;
        let mut others = self.devices_in(&format!("sys/kernel/iommu_groups/{group}/devices"));
        others.retain(|other| other.address != device.address && blocks_its_group(other));
        if others.is_empty() {
            return Ok(format!("no other device of IOMMU group {group} has a kernel driver"));
        }
        let named = others.iter().map(|other| {
            format!("{} (driver {})", other.address, other.driver.as_deref().unwrap_or_default())
        });
        let named = named.collect::<Vec<_>>().join(", ");
        let cause = format!("{} shares IOMMU group {group} with {named}", device.address);
        let elsewhere = "move the card to a slot that has a group of its own";
        if others.iter().any(Device::is_bridge) {
            return Err(lack(cause, elsewhere));
        }
        let binds = others.iter().map(|other| format!("sudo ringway bind {}", other.address));
        Err(lack(cause, format!("{} # or {elsewhere}", binds.collect::<Vec<_>>().join(" && "))))
    }

    fn permissions(&self, device: &Device) -> Result<String> {
        let open_to_us = |path: &Path, fix: String| {
            accessat(CWD, path, Access::READ_OK | Access::WRITE_OK, AtFlags::EACCESS)
                .map_err(|why| lack(format!("cannot open {}: {why}", path.display()), fix))
        };
        let container = self.path("dev/vfio/vfio");
        open_to_us(&container, "sudo modprobe vfio && sudo chmod 666 /dev/vfio/vfio".to_owned())?;
        let group = self.group_path(group_of(device)?);
        open_to_us(&group, UserDriver::Vfio.bind_command(device.address))?;
        Ok(format!("{} may be opened", group.display()))
    }

    /// Physical addresses are of no use behind an IOMMU that translates them.
    fn untranslated(&self, device: &Device) -> Result<String> {
        let mode = text(self.device_path(device.address).join("iommu_group/type"));
        if device.iommu_group.is_none() || mode == "identity" {
            return Ok("no IOMMU translates the card's addresses".to_owned());
        }
        let address = device.address;
        Err(lack(
            format!("an IOMMU translates the addresses of {address}, so sysfs mode cannot work"),
            format!("use VFIO: run `sudo ringway bind {address}` and leave out --sysfs"),
        ))
    }
}

/// These drivers do no DMA of their own, and the kernel lets them stay in a group.
fn blocks_its_group(device: &Device) -> bool {
    let harmless = |name: &str| name.contains("vfio") || ["pci-stub", "pcieport"].contains(&name);
    device.driver.as_deref().is_some_and(|name| !harmless(name))
}

fn bound_to(device: &Device, driver: UserDriver) -> Result<String> {
    let (address, wanted) = (device.address, driver.name());
    let cause = match device.driver.as_deref() {
        Some(name) if name == wanted => return Ok(format!("{address} is bound to {wanted}")),
        Some(name) => format!("{address} is bound to {name}, not {wanted}"),
        None => format!("{address} is not bound to {wanted}"),
    };
    Err(lack(cause, driver.bind_command(address)))
}

pub(crate) fn group_of(device: &Device) -> Result<u32> {
    device
        .iommu_group
        .ok_or_else(|| no_iommu(&format!("{} is not behind an IOMMU", device.address)))
}

fn no_iommu(cause: &str) -> Error {
    lack(cause, format!("{ENABLE_IOMMU}; on a machine that has none, use --sysfs as root"))
}

pub(crate) fn no_huge_pages(cause: String) -> Error {
    lack(cause, RESERVE_HUGE_PAGES)
}

pub(crate) fn not_root() -> Error {
    lack(
        "sysfs mode needs physical addresses, which only root may see",
        "run the command with sudo",
    )
}

/// The error for something that the machine lacks.
pub(crate) fn lack(cause: impl Into<String>, fix: impl Into<String>) -> Error {
    error(ErrorKind::Host, cause, fix)
}
