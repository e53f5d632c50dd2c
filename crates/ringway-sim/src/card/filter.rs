//! Which frames the card takes: by address, by VLAN and by length.

use super::{CRC_BYTES, Card, bits::RAH_AV};
use crate::registers::{Reg::*, Slot};

pub(super) const FCTRL_ALL_MULTICAST: u32 = 1 << 8;
pub(super) const FCTRL_ALL_UNICAST: u32 = 1 << 9;
pub(super) const FCTRL_BROADCAST: u32 = 1 << 10;
pub(super) const MCSTCTRL_FILTER: u32 = 1 << 2;
pub(super) const VLNCTRL_FILTER: u32 = 1 << 30;
pub(super) const HLREG0_JUMBOEN: u32 = 1 << 2;
pub(super) const STANDARD_FRAME: usize = 1518;
pub(super) const VLAN_TAG_BYTES: usize = 4;

/// Whom a frame is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    One,
    Group,
    All,
}

impl Audience {
    #[inline(always)]
    pub fn of(frame: &[u8]) -> Self {
        match frame {
            [0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, ..] => Self::All,
            [first, ..] if first & 1 != 0 => Self::Group,
            _ => Self::One,
        }
    }
}

// Frames have been padded to 60 bytes by now.
impl Card {
    /// The frame's VLAN tag, if it has one.
    #[inline(always)]
    pub(super) fn vlan_of(&self, frame: &[u8]) -> Option<u16> {
        let is_tagged =
            u16::from_be_bytes([frame[12], frame[13]]) == self.registers[VLNCTRL] as u16;
        is_tagged.then(|| u16::from_be_bytes([frame[14], frame[15]]))
    }

    #[inline(always)]
    pub(super) fn accepts(&self, frame: &[u8]) -> bool {
        let mode = |bits| self.registers.has(FCTRL, bits);
        let is_addressed = match Audience::of(frame) {
            Audience::One => mode(FCTRL_ALL_UNICAST),
            Audience::Group => mode(FCTRL_ALL_MULTICAST) || self.is_in_multicast_table(frame),
            Audience::All => mode(FCTRL_BROADCAST | FCTRL_ALL_MULTICAST),
        };
        (is_addressed || self.is_own_address(frame)) && self.accepts_vlan(frame)
    }

    /// Whether the bytes start with an address of the card's.
    pub(super) fn is_own_address(&self, frame: &[u8]) -> bool {
        let low = u32::from_le_bytes([frame[0], frame[1], frame[2], frame[3]]);
        let high = u32::from_le_bytes([frame[4], frame[5], 0, 0]) | RAH_AV;
        RAL.slots().any(|slot| {
            self.registers[slot] == low
                && self.registers[Slot(RAH, slot.1)] & (RAH_AV | 0xFFFF) == high
        })
    }

    fn is_in_multicast_table(&self, frame: &[u8]) -> bool {
        let shift = [4, 3, 2, 0][self.registers[MCSTCTRL] as usize & 3];
        let hash = usize::from(u16::from_le_bytes([frame[4], frame[5]])) >> shift & 0xFFF;
        self.registers.has(MCSTCTRL, MCSTCTRL_FILTER)
            && self.registers.has(Slot(MTA, hash / 32), 1 << (hash % 32))
    }

    #[inline(always)]
    fn accepts_vlan(&self, frame: &[u8]) -> bool {
        !self.registers.has(VLNCTRL, VLNCTRL_FILTER)
            || self.vlan_of(frame).is_none_or(|tag| {
                let id = usize::from(tag & 0xFFF);
                self.registers.has(Slot(VFTA, id / 32), 1 << (id % 32))
            })
    }

    /// The longest untagged frame that is taken, with its CRC.
    #[inline(always)]
    pub(super) fn longest_frame(&self) -> usize {
        if self.registers.has(HLREG0, HLREG0_JUMBOEN) {
            self.registers[MAXFRS] as usize >> 16
        } else {
            STANDARD_FRAME
        }
    }

    #[inline(always)]
    pub(super) fn is_too_long(&self, frame: &[u8]) -> bool {
        let excess = (frame.len() + CRC_BYTES).saturating_sub(self.longest_frame());
        excess > 0 && (excess > VLAN_TAG_BYTES || self.vlan_of(frame).is_none())
    }
}
