//! A queue's name, and its block of registers, which all Intel cards lay out alike.

use super::{Registers, micros, millis};
use alloc::{format, sync::Arc};
use core::{fmt, time::Duration};
use ringway_core::{Descriptors, Doorbell, Result};

/// RDBAL or TDBAL.
const BASE_LOW: u32 = 0x00;
/// RDBAH or TDBAH.
const BASE_HIGH: u32 = 0x04;
/// RDLEN or TDLEN.
const LENGTH: u32 = 0x08;
/// RDH or TDH.
const HEAD: u32 = 0x10;
/// RDT or TDT.
const TAIL: u32 = 0x18;
/// RXDCTL or TXDCTL.
pub const DCTL: u32 = 0x28;
const DCTL_ENABLE: u32 = 1 << 25;
/// TDWBAL and TDWBAH, in transmit blocks only.
const HEAD_ADDRESS_LOW: u32 = 0x38;
const HEAD_ADDRESS_HIGH: u32 = 0x3C;
const HEAD_ADDRESS_ENABLE: u64 = 1 << 0;

/// How long a queue may take to start, to drain or to stop.
pub const PATIENCE: Duration = millis(100);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Rx(u16),
    Tx(u16),
}

/// The registers of one queue. The 8254x has neither an enable bit nor head write-back.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub card: &'a Registers,
    pub queue: Queue,
    pub start: u32,
}

impl Block<'_> {
    pub fn write(self, offset: u32, value: u32) -> Result<()> {
        self.card.write(self.start + offset, value)
    }

    pub fn clear(self, offset: u32, bits: u32) -> Result<()> {
        self.card.clear(self.start + offset, bits)
    }

    pub fn doorbell(self) -> Doorbell {
        Doorbell::new(Arc::clone(&self.card.platform), 0, self.start + TAIL)
    }

    /// Tells a disabled queue where its ring is (R3).
    pub fn place(self, ring: &Descriptors) -> Result<()> {
        self.write(BASE_LOW, ring.device_address() as u32)?;
        self.write(BASE_HIGH, (ring.device_address() >> 32) as u32)?;
        self.write(LENGTH, size_of_val(&**ring) as u32)?;
        self.write(HEAD, 0)?;
        self.write(TAIL, 0)
    }

    /// With `head`, the card reports by writing its head there instead of done bits (N3, N4).
    pub fn report_to(self, head: Option<&Descriptors>) -> Result<()> {
        let address = head.map_or(0, |head| head.device_address() | HEAD_ADDRESS_ENABLE);
        self.write(HEAD_ADDRESS_HIGH, (address >> 32) as u32)?;
        self.write(HEAD_ADDRESS_LOW, address as u32)
    }

    /// Returns once the tail may move (R4).
    pub fn enable(self) -> Result<()> {
        self.card.set(self.start + DCTL, DCTL_ENABLE)?;
        self.card.wait(&format!("start {}", self.queue), PATIENCE, || self.is_enabled())
    }

    /// Whether a transmit ring empties in time (R9). Without a link it never does.
    pub fn drain(self) -> Result<bool> {
        let read = |offset| self.card.read(self.start + offset);
        self.card.poll(PATIENCE, || Ok(read(HEAD)? == read(TAIL)?))
    }

    /// Tells whether the card confirms that it has let go of the queue's memory.
    pub fn disable(self) -> Result<bool> {
        if let Queue::Tx(_) = self.queue {
            self.drain()?; // What is left in it is lost.
        }
        self.clear(DCTL, DCTL_ENABLE)?;
        let is_confirmed = self.card.poll(PATIENCE, || Ok(!self.is_enabled()?))?;
        self.card.pause(micros(200))?; // R8: DMA goes on for about 100 us more.
        Ok(is_confirmed)
    }

    pub fn is_enabled(self) -> Result<bool> {
        self.card.is_set(self.start + DCTL, DCTL_ENABLE)
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rx(index) => write!(f, "receive queue {index}"),
            Self::Tx(index) => write!(f, "transmit queue {index}"),
        }
    }
}
