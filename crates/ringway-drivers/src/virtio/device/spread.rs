//! Several pairs of queues (5.1.6.5.5), and how the device chooses among them (5.1.6.5.7).

use super::VirtioNet;
use crate::virtio::control::{SET_PAIRS, SET_RSS};
use crate::virtio::fault;
use crate::virtio::features::{MULTIQUEUE, RSS};
use alloc::{format, vec::Vec};
use ringway_core::{Config, ErrorKind, Result, Spread, Width, error, rss};

// The device's configuration (5.1.4).
const CONFIG_LONGEST_KEY: u32 = 17;
const CONFIG_LONGEST_TABLE: u32 = 18;
const CONFIG_HASH_TYPES: u32 = 20;

/// IPv4 and IPv6.
const HASH_ADDRESSES: u32 = 1 << 0 | 1 << 3;
/// TCP and UDP over each.
const HASH_PORTS: u32 = 1 << 1 | 1 << 2 | 1 << 4 | 1 << 5;

impl VirtioNet {
    /// Refuses a device with too few pairs, and gives the number of the virtqueue after its last.
    pub(super) fn count_pairs(&mut self) -> Result<u16> {
        let wanted = self.config.queues;
        let pairs =
            if self.features.has(MULTIQUEUE) { self.transport.queue_pairs(wanted)? } else { 1 };
        if (1..wanted).contains(&pairs) {
            let plural = if pairs == 1 { "" } else { "s" };
            let cause = format!("the device has {pairs} queue{plural} each way, not {wanted}");
            let fix = "use fewer queues or cores, or give it more on its host (QEMU: `mq=on` on \
                       the device and `queues=N` on its netdev)";
            return Err(error(ErrorKind::Unsupported, cause, fix));
        }
        let after_last = pairs.checked_mul(2).filter(|_| pairs > 0);
        after_last.ok_or_else(|| fault(format!("the device claims {pairs} pairs of queues")))
    }

    /// Turns the pairs on, with Ringway's key and table if the device takes them.
    pub(super) fn spread(&mut self) -> Result<()> {
        self.has_rss = self.can_hash()?
            && match self.command(SET_RSS, &rss_settings(&self.config)) {
                Err(refusal) if refusal.kind() == ErrorKind::Unsupported => false,
                outcome => outcome.map(|()| true)?,
            };
        if self.has_rss {
            Ok(())
        } else {
            self.command(SET_PAIRS, &self.config.queues.to_le_bytes())
        }
    }

    fn can_hash(&self) -> Result<bool> {
        let read = |offset, width| self.transport.read_config(offset, width);
        Ok(self.features.has(RSS)
            && read(CONFIG_LONGEST_KEY, Width::U8)? as usize >= rss::KEY.len()
            && read(CONFIG_LONGEST_TABLE, Width::U16)? as usize >= rss::TABLE_SIZE
            && hash_types(&self.config) & !read(CONFIG_HASH_TYPES, Width::U32)? == 0)
    }
}

fn hash_types(config: &Config) -> u32 {
    HASH_ADDRESSES | if config.spread == Spread::Flows { HASH_PORTS } else { 0 }
}

fn rss_settings(config: &Config) -> Vec<u8> {
    let (mask, unhashed_queue, transmit_queues) = (rss::TABLE_SIZE as u16 - 1, 0, config.queues);
    let table = (0..rss::TABLE_SIZE).map(|index| rss::table_entry(index, config));
    let numbers = [mask, unhashed_queue].into_iter().chain(table).chain([transmit_queues]);
    let mut settings = Vec::from(hash_types(config).to_le_bytes());
    settings.extend(numbers.flat_map(u16::to_le_bytes));
    settings.push(rss::KEY.len() as u8);
    settings.extend(rss::key(config));
    settings
}
