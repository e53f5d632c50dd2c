//! The driver for virtio-net. Numbers such as 2.7.13 are sections of the VIRTIO 1.2 specification.
//!
//! Start at `device`, which gives the order of every step.

mod control;
mod device;
mod features;
mod filter;
mod pci;
mod ring;
mod rx;
mod tx;

use crate::{Driver, KnownDevice};
use alloc::{boxed::Box, format, string::String};
use core::time::Duration;
use ringway_core::{
    Config, Device, Error, ErrorKind, Result, VirtioTransport, check_config, error,
};

pub(crate) const DRIVER: Driver = Driver {
    find: |vendor, device| {
        pci::is_network_device(vendor, device)
            .then_some(KnownDevice { name: "virtio-net device", needs_opt_in: false })
    },
    open: |platform, id, config| open_virtio(pci::transport(platform, id)?, config),
};

/// Resets and starts the virtio-net device behind `transport`.
pub fn open_virtio(
    transport: Box<dyn VirtioTransport>,
    config: &Config,
) -> Result<Box<dyn Device>> {
    check_config(config)?;
    Ok(Box::new(device::VirtioNet::open(transport, config)?))
}

/// How long a device may take over a reset or a command. It is often a thread on a busy host.
const PATIENCE: Duration = Duration::from_secs(5);

const REOPEN: &str = "look for the reason in the log of whatever provides the device, then open \
                      the port again";

#[cold]
fn fault(cause: impl Into<String>) -> Error {
    error(ErrorKind::DeviceFault, cause, REOPEN)
}

/// Whether `done` comes true within `limit`.
fn poll(
    clock: &dyn VirtioTransport,
    limit: Duration,
    mut done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let start = clock.now();
    loop {
        // The clock comes first, so a thread that was descheduled still gets a last look.
        let waited = clock.now().since(start);
        if done()? {
            return Ok(true);
        }
        if waited >= limit {
            return Ok(false);
        }
        let pause = (waited / 4).clamp(Duration::from_micros(10), Duration::from_millis(20));
        clock.sleep(pause.min(limit - waited));
    }
}

/// As [`poll`], but it is an error if the device does not `action` in time.
fn wait(
    clock: &dyn VirtioTransport,
    action: &str,
    done: impl FnMut() -> Result<bool>,
) -> Result<()> {
    if poll(clock, PATIENCE, done)? {
        return Ok(());
    }
    Err(error(
        ErrorKind::Timeout,
        format!("the device did not {action} within {PATIENCE:?}"),
        REOPEN,
    ))
}
