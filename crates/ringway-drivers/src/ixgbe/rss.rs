//! Spreading frames over several queues (datasheet 7.1.2.8).

use super::{card::Card, ids::Family};
use crate::intel::rss;
use ringway_core::{Config, Result, rss::TABLE_SIZE};

const MRQC_RSS_ONLY: u32 = 1;
/// Where the X550's table goes on.
const ERETA: u32 = 0x0EE80;
const X550_TABLE_SIZE: usize = 512;

pub(super) fn configure(card: &Card, config: &Config) -> Result<()> {
    if config.queues == 1 {
        return Ok(());
    }
    if matches!(card.part.family, Family::X550 | Family::X552) {
        rss::write_table(card, ERETA, TABLE_SIZE..X550_TABLE_SIZE, config)?;
    }
    rss::enable(card, MRQC_RSS_ONLY, config)
}
