//! What the `ringway` command needs beyond the API. Any release may change it.
//!
//! These are free functions, so that no method of a public type is less than a promise.

use crate::{Pool, Port, Result, TxQueue};

/// The bytes read so far and the bytes in all, if `port` replays a file of known size.
pub fn replay_progress(port: &Port) -> Option<(u64, u64)> {
    port.shared().with_device(|device| Ok(device.replay_progress())).ok()?
}

/// What a user should know about how `port` runs, a line each.
pub fn remarks(port: &Port) -> Vec<String> {
    port.shared().with_device(|device| Ok(device.remarks())).unwrap_or_default()
}

/// Whether frames wait for the slow reader of a pipe, which is no fault of the device.
pub fn is_held_back(queue: &mut TxQueue, pool: &mut Pool) -> Result<bool> {
    queue.is_held_back(pool)
}
