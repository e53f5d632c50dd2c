//! PCI configuration space and the MSI-X table.

use super::Card;
use crate::{CardConfig, Part};
use ringway_core::Width;

/// The size of configuration space.
pub const CONFIG_BYTES: u32 = 4096;
/// The size of the BAR that holds the MSI-X table and its pending bits.
pub const MSIX_BAR_BYTES: u32 = 0x4000;
/// The number of MSI-X vectors of a whole port.
pub const MSIX_VECTORS: u16 = 64;

const COMMAND: usize = 0x04;
const COMMAND_MEMORY: u8 = 1 << 1;
const COMMAND_MASTER: u8 = 1 << 2;
const POWER_STATE: usize = 0x44;
const DEVICE_CONTROL_HIGH: usize = 0xA9;
const START_FUNCTION_RESET: u8 = 1 << 7;
const DEVICE_STATUS: usize = 0xAA;
const MEMORY_BAR_64: u32 = 0b100;

pub(super) struct Function {
    bytes: [u8; 256],
    writable: [u8; 256],
    /// Only storage: masking a vector here is the business of whoever delivers it.
    msix: Vec<u32>,
}

impl Function {
    pub fn new(config: &CardConfig) -> Self {
        // A real VF has all ones for its ids, and whoever passes it on puts these in their place.
        let usual = if config.vf.is_some() { Part::vf_device_id } else { Part::device_id };
        let device = u32::from(config.device_id.unwrap_or(usual(config.part)));
        let (msix_bar, vectors) = (config.msix_bar(), config.msix_vectors());
        let msix_base = 0x10 + 4 * usize::from(msix_bar);
        // Offset, value, and the bits that software can change.
        let words = [
            (0x00, device << 16 | 0x8086, 0),
            (0x04, 0x0010_0000, 0x0546), // has capabilities
            (0x08, 0x0200_0001, 0),      // Ethernet, revision 1
            (0x0C, 0, 0xFF),
            (0x10, MEMORY_BAR_64, !(config.register_bytes() - 1)),
            (0x14, 0, u32::MAX),
            (msix_base, MEMORY_BAR_64, !(MSIX_BAR_BYTES - 1)),
            (msix_base + 4, 0, u32::MAX),
            (0x2C, 0x0000_8086, 0),
            (0x34, 0x40, 0),
            (0x3C, 0, 0xFF),
            // Power management. Leaving D3 does not reset the function.
            (0x40, 0x0003_7001, 0),
            (0x44, 0x0008, 0x0103),
            // MSI-X: the table at 0 and the pending bits at 0x2000.
            (0x70, u32::from(vectors - 1) << 16 | 0xA011, 0xC000_0000),
            (0x74, u32::from(msix_bar), 0),
            (0x78, 0x2000 | u32::from(msix_bar), 0),
            // A PCI Express 2 endpoint with function-level reset, on eight lanes at 5 GT/s.
            (0xA0, 0x0002_0010, 0),
            (0xA4, 0x1000_8CC2, 0),
            (0xA8, 0x2810, 0xFFFF),
            (0xAC, 0x0082, 0),
            (0xB0, 0x0082_0000, 0xCB),
            (0xC4, 0x1F, 0),
            (0xC8, 0, 0x1F),
        ];
        let (mut bytes, mut writable) = ([0; 256], [0; 256]);
        for (offset, value, mask) in words {
            bytes[offset..offset + 4].copy_from_slice(&u32::to_le_bytes(value));
            writable[offset..offset + 4].copy_from_slice(&u32::to_le_bytes(mask));
        }
        let mut msix = vec![0; MSIX_BAR_BYTES as usize / 4];
        msix.chunks_mut(4).take(vectors.into()).for_each(|entry| entry[3] = 1);
        Self { bytes, writable, msix }
    }

    #[inline]
    fn is_on(&self, command_bit: u8) -> bool {
        self.bytes[COMMAND] & command_bit != 0 && self.bytes[POWER_STATE] & 3 == 0
    }

    pub fn decodes_memory(&self) -> bool {
        self.is_on(COMMAND_MEMORY)
    }

    #[inline]
    pub fn is_bus_master(&self) -> bool {
        self.is_on(COMMAND_MASTER)
    }

    pub fn switch_on(&mut self) {
        self.bytes[COMMAND] |= COMMAND_MEMORY | COMMAND_MASTER;
    }

    pub fn stop_mastering(&mut self) {
        self.bytes[COMMAND] &= !COMMAND_MASTER;
    }

    pub fn msix_word(&mut self, offset: u32) -> Option<&mut u32> {
        self.msix.get_mut(offset as usize / 4)
    }
}

impl Card {
    pub(super) fn read_config(&mut self, offset: u32, width: Width) -> Option<u32> {
        let bytes = offset as usize..offset as usize + width as usize;
        self.progress.has_read_pending |= bytes.contains(&DEVICE_STATUS);
        // There are no extended capabilities.
        let byte = |at: usize| u32::from(self.pci.bytes.get(at).copied().unwrap_or(0));
        (offset < CONFIG_BYTES).then(|| bytes.rev().fold(0, |value, at| value << 8 | byte(at)))
    }

    pub(super) fn write_config(&mut self, offset: u32, width: Width, value: u32) {
        let Function { bytes, writable, .. } = &mut self.pci;
        for (at, new) in (offset as usize..bytes.len()).zip(&value.to_le_bytes()[..width as usize])
        {
            bytes[at] = bytes[at] & !writable[at] | new & writable[at];
        }
        if bytes[DEVICE_CONTROL_HIGH] & START_FUNCTION_RESET != 0 {
            self.reset_function();
        }
    }

    /// Resets the function from outside, as a function-level or bus reset does. Memory stays mapped.
    pub fn reset_function(&mut self) {
        self.pci = Function::new(&self.config);
        self.reset_mac();
    }
}
