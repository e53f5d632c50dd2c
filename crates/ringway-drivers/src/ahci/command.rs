//! ATA commands, and the memory in which the controller finds them (section 4.2).

use alloc::sync::Arc;
use ringway_core::{DmaArray, DmaRegion};

pub const MEMORY_BYTES: usize = 16384;
const RECEIVED_FIS: usize = 1024;
/// For the 512 bytes that answer the driver's own commands.
const REPLY: usize = 2048;
const TABLES: usize = 4096;
const TABLE_BYTES: usize = 256;
const FIRST_REGION: usize = 0x80;

const HEADER_BYTES: usize = 32;
const HEADER_WRITE: u32 = 1 << 6;
const FIS_WORDS: u32 = 5;
/// A register FIS from host to device that holds a command.
const FIS_COMMAND: u32 = 0x8027;
const DEVICE_LBA: u32 = 1 << 30;

#[derive(Clone, Copy, Default)]
pub struct Command {
    opcode: u8,
    features: u16,
    count: u16,
    sector: u64,
    is_write: bool,
    /// The device address of the data.
    address: u64,
    bytes: u32,
}

impl Command {
    /// READ or WRITE, as DMA EXT or, with a tag, as FPDMA QUEUED.
    pub fn transfer(is_write: bool, sector: u64, sectors: u16, tag: Option<u8>) -> Self {
        let (opcode, features, count) = match tag {
            Some(tag) => (if is_write { 0x61 } else { 0x60 }, sectors, u16::from(tag) << 3),
            None => (if is_write { 0x35 } else { 0x25 }, 0, sectors),
        };
        Self { opcode, features, count, sector, is_write, ..Self::default() }
    }

    pub fn flush_cache() -> Self {
        Self { opcode: 0xEA, ..Self::default() }
    }

    pub fn identify() -> Self {
        Self { opcode: 0xEC, ..Self::default() }
    }

    /// READ LOG EXT of the page on the queued command that failed.
    pub fn read_queue_log() -> Self {
        Self { opcode: 0x2F, count: 1, sector: 0x10, ..Self::default() }
    }

    /// SET FEATURES, for a disk that powers up in standby.
    pub fn spin_up() -> Self {
        Self { opcode: 0xEF, features: 0x07, ..Self::default() }
    }

    /// SET FEATURES, for a transfer mode of Ultra DMA.
    pub fn select_mode(mode: u8) -> Self {
        Self { opcode: 0xEF, features: 0x03, count: 0x40 | u16::from(mode), ..Self::default() }
    }

    pub fn with_data(self, address: u64, bytes: u32) -> Self {
        Self { address, bytes, ..self }
    }
}

/// The command list, a table for each of its slots, and room for what the disk sends back.
pub struct CommandMemory {
    words: DmaArray<u32>,
    address: u64,
}

impl CommandMemory {
    pub fn new(region: &Arc<DmaRegion>) -> Self {
        let words = DmaArray::new(region, 0, MEMORY_BYTES / 4);
        Self { words, address: region.mapping().device_address }
    }

    pub fn list_address(&self) -> u64 {
        self.address
    }

    pub fn received_fis_address(&self) -> u64 {
        self.address + RECEIVED_FIS as u64
    }

    /// Writes all of a slot anew, since the controller could have changed any of it.
    pub fn put(&self, slot: u8, command: Command) {
        let Command { opcode, features, count, sector, is_write, address, bytes } = command;
        let table = TABLES + usize::from(slot) * TABLE_BYTES;
        let features = u32::from(features);
        let fis = [
            FIS_COMMAND | u32::from(opcode) << 16 | features << 24,
            sector as u32 & 0xFF_FFFF | DEVICE_LBA,
            (sector >> 24) as u32 & 0xFF_FFFF | features >> 8 << 24,
            count.into(),
            0,
        ];
        self.store(table, &fis);
        let region = [address as u32, (address >> 32) as u32, 0, bytes.saturating_sub(1)];
        self.store(table + FIRST_REGION, &region);

        let regions = u32::from(bytes > 0);
        let flags = FIS_WORDS | if is_write { HEADER_WRITE } else { 0 } | regions << 16;
        let table = self.address + table as u64;
        self.store(
            usize::from(slot) * HEADER_BYTES,
            &[flags, 0, table as u32, (table >> 32) as u32],
        );
    }

    /// How many bytes the slot's command has moved. Not kept for queued commands.
    pub fn bytes_moved(&self, slot: u8) -> u32 {
        self.words.get(usize::from(slot) * HEADER_BYTES / 4 + 1, 0)
    }

    /// Has the answer to `command` go where [`Self::reply`] finds it.
    pub fn expect_reply(&self, command: Command) -> Command {
        self.store(REPLY, &[0; 128]);
        command.with_data(self.address + REPLY as u64, 512)
    }

    pub fn reply(&self) -> [u16; 256] {
        core::array::from_fn(|i| (self.words.get(REPLY / 4 + i / 2, 0) >> (i % 2 * 16)) as u16)
    }

    fn store(&self, offset: usize, words: &[u32]) {
        for (i, &word) in words.iter().enumerate() {
            self.words.set(offset / 4 + i, 0, word);
        }
    }
}
