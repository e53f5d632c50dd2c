//! How a port is set up, and the frame sizes that follow from it.

use crate::{BURST, ErrorKind, MacAddress, Result, error};
use alloc::{format, string::String};
use core::ops::RangeInclusive;

/// The shortest frame on an Ethernet wire, without its CRC.
pub const MIN_FRAME: usize = 60;

const ETHERNET_HEADER_WITH_TAG: usize = 18;
const MTUS: RangeInclusive<usize> = 68..=9000;
const RING_SIZES: RangeInclusive<usize> = 64..=8192;
const QUEUES: RangeInclusive<u16> = 1..=16;

/// What decides a frame's receive queue.
///
/// Frames that are not IP reach queue 0. All ports with the same settings agree on a frame's queue.
///
/// That holds for cards, `sim` and virtio devices with RSS. On any other port, the kernel or the
/// device's host chooses the queue by a rule of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spread {
    /// The IP addresses and the TCP or UDP ports. Fragments and other protocols go by addresses.
    /// Both directions of a flow reach the same queue.
    #[default]
    Flows,
    /// The IP addresses alone, so that all frames between two hosts reach one queue.
    Addresses,
    /// The IPv4 destination alone. IPv6 goes by both addresses, and its directions may part.
    Destination,
}

/// How to set up a port. Start from the default and change fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The largest payload, from 68 to 9,000 bytes. The default is 1,500.
    ///
    /// A frame may be 14 bytes longer, or 18 with a VLAN tag.
    pub mtu: usize,
    /// Descriptors in each ring: a multiple of 32 from 64 to 8,192. The default is 512.
    pub ring_size: usize,
    /// How many receive queues frames are spread over, from 1 to 16. The default is 1.
    ///
    /// Start them all, since frames for any other are lost. There are as many transmit queues.
    pub queues: u16,
    /// What decides a frame's queue, if there are several.
    pub spread: Spread,
    /// Whether to receive frames for other stations too. On by default.
    pub promiscuous: bool,
    /// An address to use in place of the card's own.
    pub mac: Option<MacAddress>,
    /// Whether receive queues can wake a sleeping thread. Off by default.
    pub interrupts: bool,
    /// Whether to drive a known part whose steps have never been run, not even on a model.
    pub allow_untested: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mtu: 1500,
            ring_size: 512,
            queues: 1,
            spread: Spread::Flows,
            promiscuous: true,
            mac: None,
            interrupts: false,
            allow_untested: false,
        }
    }
}

/// Refuses settings that no port supports.
pub fn check_config(config: &Config) -> Result<()> {
    let refuse = |cause, fix| Err(error(ErrorKind::InvalidArgument, cause, fix));
    let Config { mtu, ring_size, queues, .. } = config;
    if !MTUS.contains(mtu) {
        return refuse(format!("an MTU of {mtu} is out of range"), "choose one from 68 to 9000");
    }
    if !RING_SIZES.contains(ring_size) || ring_size % BURST != 0 {
        return refuse(
            format!("a ring cannot have {ring_size} descriptors"),
            "choose a multiple of 32 from 64 to 8192",
        );
    }
    if !QUEUES.contains(queues) {
        return refuse(format!("a port cannot have {queues} queues"), "choose from 1 to 16");
    }
    match config.mac {
        Some(mac) if !mac.is_unicast() => refuse(
            format!("{mac} cannot be a port's address, as it is a group address or zero"),
            "choose one whose first byte is even, like 02:00:00:00:00:01",
        ),
        _ => Ok(()),
    }
}

/// Refuses more queues than the `most` that a `model` of device can spread frames over.
pub fn check_queues(config: &Config, model: &str, most: u16) -> Result<()> {
    let (has, fix): (String, String) = match most {
        _ if config.queues <= most => return Ok(()),
        1 => ("one queue".into(), "use one queue, which is one core".into()),
        _ => (format!("{most} queues"), format!("use at most {most} queues, or cores")),
    };
    let cause = format!("the {model} can receive on {has}, not on {}", config.queues);
    Err(error(ErrorKind::Unsupported, cause, fix))
}

/// Refuses a queue on a port that has only those that it was opened with.
pub fn check_queue(queue: u16, config: &Config) -> Result<()> {
    let choice = match config.queues {
        count if queue < count => return Ok(()),
        1 => "use queue 0".into(),
        count => format!("choose one from 0 to {}", count - 1),
    };
    let fix = format!("{choice}, or open the port with more `queues`");
    Err(error(ErrorKind::InvalidArgument, format!("it has no queue {queue}"), fix))
}

/// The longest frame that a port passes: one with a VLAN tag, without its CRC.
pub fn max_frame(config: &Config) -> usize {
    config.mtu + ETHERNET_HEADER_WITH_TAG
}

/// How many bytes a device may write into one buffer.
///
/// Cards count this in KiB and may use all of it (rule R10). Some write the CRC too.
pub fn receive_buffer_size(config: &Config) -> usize {
    (max_frame(config) + 4).next_multiple_of(1024).max(2048)
}
