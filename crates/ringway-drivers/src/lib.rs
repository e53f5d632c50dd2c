//! Ringway's device drivers, a folder each.
//!
//! Internal to Ringway: only what the `ringway` crate exports is stable.

#![no_std]

extern crate alloc;
#[cfg(test)]
extern crate std;

pub mod ahci;
mod e1000;
mod igb;
mod intel;
mod ixgbe;
mod ixgbevf;
mod pci;
mod virtio;

#[cfg(feature = "fuzzing")]
pub use intel::fuzz_rings;
pub use virtio::open_virtio;

use alloc::{boxed::Box, format, sync::Arc};
use ringway_core::{Config, Device, Error, ErrorKind, Platform, Result, check_config, error};

/// A device that one of the drivers knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownDevice {
    /// The part's name, as [`Device::model`] gives it.
    pub name: &'static str,
    /// Whether opening it takes [`Config::allow_untested`], because no model runs its steps.
    pub needs_opt_in: bool,
}

/// What a driver tells this crate of itself.
struct Driver {
    /// Recognises a part by its vendor and device ids.
    find: fn(u16, u16) -> Option<KnownDevice>,
    open: Open,
}

/// Starts a device, given the device id that `find` recognised and a checked configuration.
type Open = fn(Arc<dyn Platform>, u16, &Config) -> Result<Box<dyn Device>>;

const DRIVERS: &[Driver] =
    &[ixgbe::DRIVER, ixgbevf::DRIVER, igb::DRIVER, e1000::DRIVER, virtio::DRIVER];

/// Finds a device by its PCI ids.
pub fn lookup(vendor: u16, device: u16) -> Option<KnownDevice> {
    DRIVERS.iter().find_map(|driver| (driver.find)(vendor, device))
}

/// Resets and starts the device behind `platform`, with the driver that its ids call for.
///
/// A device that is refused has not been written to. The link may still be down on return.
pub fn open(platform: Arc<dyn Platform>, config: &Config) -> Result<Box<dyn Device>> {
    check_config(config)?;
    let (vendor, device) = pci::identify(&*platform)?;
    (accept(vendor, device, config)?.open)(platform, device, config)
}

/// Refuses the ids that [`open`] would, for a platform that resets a device by opening it.
pub fn check_supported(vendor: u16, device: u16, config: &Config) -> Result<()> {
    accept(vendor, device, config).map(drop)
}

fn accept(vendor: u16, device: u16, config: &Config) -> Result<&'static Driver> {
    let found = DRIVERS.iter().find_map(|driver| Some((driver, (driver.find)(vendor, device)?)));
    let (driver, part) = found.ok_or_else(|| unknown(vendor, device))?;
    if part.needs_opt_in && !config.allow_untested {
        return Err(error(
            ErrorKind::Unsupported,
            format!(
                "the steps for the {} ({vendor:04x}:{device:04x}) have never been run, \
                 not even on a model",
                part.name
            ),
            "to try them anyway, pass --allow-untested or set `Config::allow_untested`",
        ));
    }
    Ok(driver)
}

fn unknown(vendor: u16, device: u16) -> Error {
    error(
        ErrorKind::Unsupported,
        format!("no driver knows the device {vendor:04x}:{device:04x}"),
        "choose a device that `ringway devices` lists as supported",
    )
}
