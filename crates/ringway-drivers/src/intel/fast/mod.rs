//! The fast path: the receive and transmit rings. It reads no register and allocates nothing.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod closed_rx;
mod closed_tx;
mod descriptor;
#[cfg(test)]
mod exploration;
#[cfg(any(test, feature = "fuzzing"))]
mod fuzz;
mod limits;
mod packed_tx;
mod rx;
#[cfg(any(test, feature = "fuzzing"))]
mod tails_only;
mod tx;

pub use closed_rx::ClosedRxRing;
pub use closed_tx::ClosedTxRing;
pub use descriptor::{Advanced, Format, Legacy, Virtual};
#[cfg(feature = "fuzzing")]
pub use fuzz::fuzz_rings;
pub use limits::ReceiveLimits;
pub use packed_tx::PackedTxRing;
pub use rx::RxRing;
pub use tx::TxRing;

/// Frames move a burst at a time, then a group at a time, then one by one.
const GROUP: usize = 8;
