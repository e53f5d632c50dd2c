//! Spreading frames over several queues, and counting what their full rings drop.

use super::device::rx_block;
use super::ids::{Family, Part};
use crate::intel::{Registers, rss};
use ringway_core::{Cause, Config, Drops, Result, Spread, count_drops};

const MRQC_RSS_ONLY: u32 = 2;
/// TCP over IPv6 with extension headers. QEMU's 82576 hashes no TCP over IPv6 without this bit.
const MRQC_TCP_IPV6_EX: u32 = 1 << 18;
/// In a queue's block. It has only 12 bits on the 82576.
const RQDPC: u32 = 0x30;

pub(super) fn configure(card: &Registers, config: &Config) -> Result<()> {
    let more_ports = if config.spread == Spread::Flows { MRQC_TCP_IPV6_EX } else { 0 };
    if config.queues == 1 { Ok(()) } else { rss::enable(card, MRQC_RSS_ONLY | more_ports, config) }
}

/// Adds the frames that found one of several `queues` full since the last call.
pub(super) fn collect_drops(
    card: &Registers,
    part: &Part,
    queues: u16,
    drops: &mut Drops,
) -> Result<()> {
    for register in (0..queues).filter(|_| queues > 1).map(|queue| rx_block(queue) + RQDPC) {
        let dropped = card.read(register)?;
        // A read clears it, except on the I210.
        if dropped > 0 && part.family == Family::I210 {
            card.write(register, 0)?;
        }
        count_drops(drops, Cause::Missed, dropped.into());
    }
    Ok(())
}
