//! Receive-side scaling, whose registers are in the same places on the 82599 and the 82576.

use super::Registers;
use core::{array, ops::Range};
use ringway_core::{Config, Result, Spread, rss};

const RXCSUM: u32 = 0x5000;
/// Descriptors carry the hash in place of a fragment's checksum. An igb spreads nothing without it.
const RXCSUM_REPORT_HASH: u32 = 1 << 13;
const MRQC: u32 = 0x5818;
/// IPv4 and IPv6.
const MRQC_ADDRESSES: u32 = 1 << 17 | 1 << 20;
/// TCP and UDP over each.
const MRQC_PORTS: u32 = 1 << 16 | 1 << 21 | 1 << 22 | 1 << 23;
const RETA: u32 = 0x5C00;
const RSSRK: u32 = 0x5C80;

/// Fills the registers from `first` on with these entries of the indirection table (Q1).
pub fn write_table(
    card: &Registers,
    first: u32,
    entries: Range<usize>,
    config: &Config,
) -> Result<()> {
    (first..).step_by(4).zip(entries.step_by(4)).try_for_each(|(register, entry)| {
        let queues = array::from_fn(|byte| rss::table_entry(entry + byte, config) as u8);
        card.write(register, u32::from_le_bytes(queues))
    })
}

/// Spreads frames over the queues. Receive must be off (Q2). `mode` is the family's part of MRQC.
pub fn enable(card: &Registers, mode: u32, config: &Config) -> Result<()> {
    for (register, word) in (RSSRK..).step_by(4).zip(rss::key(config).as_chunks().0) {
        card.write(register, u32::from_le_bytes(*word))?;
    }
    write_table(card, RETA, 0..rss::TABLE_SIZE, config)?;
    card.set(RXCSUM, RXCSUM_REPORT_HASH)?;
    let ports = if config.spread == Spread::Flows { MRQC_PORTS } else { 0 };
    card.write(MRQC, mode | MRQC_ADDRESSES | ports)
}
