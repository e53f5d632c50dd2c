//! The control queue (5.1.6.5): one command at a time, and a wait for its answer.

use super::features::{CONTROL_MAC, CONTROL_RX, Layout, MULTIQUEUE, RSS};
use super::ring::{Memory, Packed, Part, Ring, Split, WRITE};
use super::{fault, wait};
use alloc::format;
use ringway_core::{DmaArray, ErrorKind, Notifier, Result, VirtioTransport, error};

/// A class, a command of that class, the feature that it needs, and what it asks for.
pub struct Command(u8, u8, pub u64, &'static str);

pub const PROMISCUOUS: Command = Command(0, 0, CONTROL_RX, "change its promiscuous mode");
pub const ALL_MULTICAST: Command = Command(0, 1, CONTROL_RX, "receive all multicast");
pub const SET_MAC: Command = Command(1, 1, CONTROL_MAC, "change its MAC address");
pub const SET_PAIRS: Command = Command(4, 0, MULTIQUEUE, "use several queues");
pub const SET_RSS: Command = Command(4, 1, RSS, "take an RSS key");

// Where a command's parts are in the queue's spare bytes.
const ANSWER: usize = 8;
const DATA: usize = 16;

const OK: u8 = 0;
const NO_ANSWER: u8 = 0xFF;

enum AnyRing {
    Split(Split<false>),
    Packed(Packed),
}

pub struct Control {
    ring: AnyRing,
    bytes: DmaArray<u8>,
    address: u64,
    notify: Notifier,
    /// The device still has the last command, so its memory cannot be used for another.
    is_stuck: bool,
}

impl Control {
    pub fn new(memory: &Memory, notify: Notifier) -> Self {
        let ring = match memory.layout {
            Layout::Packed => AnyRing::Packed(Packed::new(memory)),
            _ => AnyRing::Split(Split::new(memory)),
        };
        let (bytes, address) = memory.spare();
        Self { ring, bytes, address, notify, is_stuck: false }
    }

    pub fn run(
        &mut self,
        device: &dyn VirtioTransport,
        command: Command,
        data: &[u8],
    ) -> Result<()> {
        let Command(class, number, _, action) = command;
        if self.is_stuck {
            return Err(fault("the device has left an earlier command unanswered"));
        }
        let written = [(0, &[class, number][..]), (DATA, data), (ANSWER, &[NO_ANSWER])];
        // A descriptor for each part, which a legacy device needs (5.1.6.6).
        let parts = written.map(|(offset, bytes)| {
            (offset..).zip(bytes).for_each(|(at, &byte)| self.bytes.set(at, 0, byte));
            let flags = if offset == ANSWER { WRITE } else { 0 };
            Part { address: self.address + offset as u64, len: bytes.len() as u32, flags }
        });
        self.is_stuck = true;
        match &mut self.ring {
            AnyRing::Split(ring) => exchange(ring, &parts, &self.notify, device, action),
            AnyRing::Packed(ring) => exchange(ring, &parts, &self.notify, device, action),
        }?;
        self.is_stuck = false;
        if self.bytes.get(ANSWER, 0) == OK {
            return Ok(());
        }
        let cause = format!("the device refused to {action}");
        Err(error(ErrorKind::Unsupported, cause, "allow that on its host, or do without"))
    }
}

fn exchange(
    ring: &mut impl Ring,
    parts: &[Part; 3],
    notify: &Notifier,
    device: &dyn VirtioTransport,
    action: &str,
) -> Result<()> {
    ring.offer_command(parts);
    if ring.publish() {
        notify()?;
    }
    wait(device, action, || device.check().map(|()| ring.oldest_used().is_some()))?;
    ring.advance_command();
    Ok(())
}
