//! What a disk is asked to do, and how that can fail.

use core::fmt;

/// One piece of work. Offsets and lengths are in bytes, and must be whole sectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Request {
    /// Fills the start of the tag's buffer.
    Read { offset: u64, bytes: u32 },
    /// Stores the start of the tag's buffer, perhaps only in the disk's volatile cache.
    Write { offset: u64, bytes: u32 },
    /// Makes every write that has finished durable, also those of an earlier driver.
    Flush,
}

/// Why one request failed. The disk serves on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It is empty, too long, not whole sectors, or past the end.
    Invalid,
    /// The disk answered with this error register.
    Refused(u8),
    /// The disk did not answer, also after a reset.
    TimedOut,
    /// The link or the controller failed at every try.
    Transport,
    /// The link dropped with writes in the cache. So may the power have, and no flush can tell.
    CacheLost,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { offset, bytes } => write!(f, "a read of {bytes} bytes at {offset}"),
            Self::Write { offset, bytes } => write!(f, "a write of {bytes} bytes at {offset}"),
            Self::Flush => write!(f, "a flush"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid => write!(f, "it does not fit the disk"),
            Self::Refused(error) => write!(f, "the disk reports error {error:#04x}"),
            Self::TimedOut => write!(f, "the disk does not answer"),
            Self::Transport => write!(f, "the link keeps failing"),
            Self::CacheLost => write!(f, "the link dropped, so cached writes may be lost"),
        }
    }
}
