//! The settings of one queue (datasheet 4.6.7, 4.6.8).

use crate::intel::{Block, DCTL};
use ringway_core::{Descriptors, Result};

/// As many as RSS can spread frames over.
pub(super) const RX_QUEUES: u16 = 16;
/// As many as there are without DCB or virtualisation.
pub(super) const TX_QUEUES: u16 = 64;

/// DCA_RXCTRL or DCA_TXCTRL.
const DCA_CTRL: u32 = 0x0C;
const SRRCTL: u32 = 0x14;
const SRRCTL_ADVANCED_ONE_BUFFER: u32 = 1 << 25;
const SRRCTL_DROP_WHEN_FULL: u32 = 1 << 28;
const DCA_RXCTRL_MUST_BE_ZERO: u32 = 1 << 12;
const DCA_RXCTRL_RELAXED_WRITES: u32 = 1 << 13 | 1 << 15;
const DCA_TXCTRL_RELAXED_WRITE_BACK: u32 = 1 << 11;
/// Fetch descriptors when fewer than 32 are on the chip (T5) and one is ready. The write-back
/// threshold is 0 (T3).
const TXDCTL_THRESHOLDS: u32 = 32 | 1 << 8;

pub(crate) fn prepare_rx(queue: Block, buffer_bytes: usize) -> Result<()> {
    // Without dropping, one full ring would block the others (R11).
    let layout = SRRCTL_ADVANCED_ONE_BUFFER | SRRCTL_DROP_WHEN_FULL;
    queue.write(SRRCTL, layout | (buffer_bytes / 1024) as u32)?; // R10
    queue.clear(DCA_CTRL, DCA_RXCTRL_MUST_BE_ZERO | DCA_RXCTRL_RELAXED_WRITES) // I11
}

pub(crate) fn prepare_tx(queue: Block, head: Option<&Descriptors>) -> Result<()> {
    queue.report_to(head)?;
    // The ring takes one done bit to cover all descriptors before it (R16).
    queue.clear(DCA_CTRL, DCA_TXCTRL_RELAXED_WRITE_BACK)?;
    queue.write(DCTL, TXDCTL_THRESHOLDS)
}
