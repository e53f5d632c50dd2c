//! `xdp:INTERFACE` and `tap:NAME`: ports that the kernel serves.

use super::Opened;
use crate::{Config, Result};
use ringway_linux::kernel::{Tap, Xdp};

pub fn open_xdp(interface: &str, config: &Config) -> Result<Opened> {
    Ok(Opened { device: Box::new(Xdp::open(interface, config)?), _memory: None })
}

pub fn open_tap(name: &str, config: &Config) -> Result<Opened> {
    Ok(Opened { device: Box::new(Tap::open(name, config)?), _memory: None })
}
