//! The flags that several commands share.

use std::time::Duration;

use clap::{Args, builder::RangedU64ValueParser};
use ringway::{Batch, Config, Error, ErrorKind};

use crate::{
    cores::{self, Cores},
    metrics::MetricsOption,
    units,
};

pub const ETHERNET_HEADER: usize = 14;
pub const MAX_MTU: usize = 9000;

pub const PORTS: &str = "\
Ports:
  03:00.0           a card that `ringway bind` has taken from the kernel
  vfio-user:SOCKET  a card served by another process, such as `ringway sim`
  vhost-user:SOCKET a virtio back end; add ,ring=split or ,ring=packed to choose
  xdp:INTERFACE     an Ethernet interface of Linux, through AF_XDP
  tap:NAME          a TAP device, which is made if there is none
  sim               the ixgbe driver on a modelled 82599
  sim:OPTION,...    the same, with any of these:
    gen               60-byte frames arrive without end
    rx=FILE           the frames of a capture arrive; - is standard input
    tx=FILE           frames that leave go to a capture; - is standard output
    mac=ADDRESS       the card's own address
    cable=NAME        wired to the other port that names this cable
    vf, vf=untrusted  the ixgbevf driver on a modelled virtual function
    part=NAME         the part that the model plays
    fault=NAME        a way in which the card misbehaves; seed=N decides when";

/// What follows the flags in the help of a command that takes ports.
pub fn after_help(examples: &str) -> String {
    format!("{PORTS}\n\nExamples:\n{examples}")
}

/// An error that ends the command with the status for wrong usage.
pub fn wrong_usage(cause: impl Into<String>, fix: impl Into<String>) -> Error {
    ringway_core::error(ErrorKind::InvalidArgument, cause, fix)
}

/// The flags of every command that moves frames.
#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// Stop after this many frames
    #[arg(long, value_name = "N")]
    pub count: Option<u64>,

    /// Stop after this long: 500ms, 3s, 2m, 1h
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub duration: Option<Duration>,

    /// Print the totals as one JSON object on standard output at the end
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub metrics: MetricsOption,

    /// Frames handled at a time, from 1 to 256
    #[arg(long, value_name = "N", default_value_t = 32,
          value_parser = RangedU64ValueParser::<usize>::new().range(1..=Batch::MAX_CAPACITY as u64))]
    pub batch: usize,

    /// Descriptors in each ring: a multiple of 32 from 64 to 8192
    #[arg(long, value_name = "N", default_value_t = Config::default().ring_size)]
    ring_size: usize,

    /// The largest payload, up to 9000; a frame is 14 bytes longer, or 18 with a VLAN tag
    #[arg(long, value_name = "N", default_value_t = Config::default().mtu)]
    pub mtu: usize,

    /// Run one worker on each of these cores, like 0,2,4-7 [default: one worker, on any core]
    #[arg(long, value_name = "LIST", value_parser = cores::parse)]
    cores: Option<Cores>,

    /// Sleep while no frames arrive, and poll only under load
    #[arg(long)]
    pub interrupts: bool,

    /// Drive a known card whose steps have never been run, not even on a model
    #[arg(long)]
    allow_untested: bool,

    /// Reach cards without an IOMMU, as root; nothing then confines their DMA
    #[arg(long)]
    pub sysfs: bool,
}

impl Shared {
    /// The cores that were named, if any.
    pub fn cores(&self) -> &[usize] {
        self.cores.as_ref().map_or(&[], |cores| &cores.0)
    }

    /// Refuses a `--size` that the MTU does not allow.
    pub fn check_size(&self, size: usize) -> Result<(), Error> {
        let (mtu, needed) = (self.mtu, size - ETHERNET_HEADER);
        if needed <= mtu {
            return Ok(());
        }
        let cause = format!("--size {size} is too long for an MTU of {mtu}");
        Err(wrong_usage(cause, format!("add --mtu {needed}")))
    }

    pub fn config(&self) -> Config {
        let mut config = Config::default();
        config.mtu = self.mtu;
        config.ring_size = self.ring_size;
        config.interrupts = self.interrupts;
        config.allow_untested = self.allow_untested;
        config
    }
}
