//! What a port has received, sent and dropped.

use core::fmt;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! causes {
    ($($(#[$doc:meta])+ $variant:ident = $name:literal,)+) => {
        /// Why a frame was dropped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Cause {
            $($(#[$doc])+ $variant,)+
        }

        /// Every cause.
        pub const CAUSES: &[Cause] = &[$(Cause::$variant),+];

        impl Cause {
            /// The cause's stable name, as `--json` prints it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

// Add new causes at the end, since a program can see a cause's number.
causes! {
    /// It arrived while the receive ring or the card's own memory was full.
    Missed = "missed",
    /// It was longer than the MTU allows.
    TooLong = "too_long",
    /// It was damaged on the wire: a bad CRC, a wrong length field or a runt.
    Damaged = "damaged",
    /// The capture file holds only its start.
    Truncated = "truncated",
    /// The device reported an impossible length, or a frame without an end.
    DeviceFault = "device_fault",
    /// Its output stayed full for too long.
    TxFull = "tx_full",
    /// The function sent it to no port that exists.
    NoOutput = "no_output",
    /// The function chose to drop it.
    Filtered = "filtered",
    /// It was still waiting to be processed or queued when the port stopped.
    Stopped = "stopped",
    /// A header is cut off, or its lengths or fields are impossible.
    Malformed = "malformed",
    /// A checksum that the function checks is wrong.
    BadChecksum = "bad_checksum",
    /// The function does not handle its protocol, tags or options.
    Unsupported = "unsupported",
    /// It is a fragment that the function could handle only by holding or joining it.
    Fragment = "fragment",
    /// It belongs to no known flow, and may not start one.
    NoFlow = "no_flow",
    /// It needed a new entry in a table that is full.
    TableFull = "table_full",
    /// It went over a rate limit.
    OverRate = "over_rate",
    /// Its destination is on the port that it came from.
    SamePort = "same_port",
    /// It has an address that must not be forwarded.
    Reserved = "reserved",
    /// It was for the function itself, such as ARP or a ping.
    Local = "local",
    /// It was addressed to another station, or to a group.
    NotForUs = "not_for_us",
    /// Its next hop's MAC address is not known. It may have become the ARP request.
    NoNeighbor = "no_neighbor",
    /// No route or backend leads to its destination.
    NoRoute = "no_route",
    /// Its TTL ran out.
    TtlExpired = "ttl_expired",
    /// It would have to be fragmented to fit its next hop's MTU.
    NeedsFragmenting = "needs_fragmenting",
    /// It had to go to another worker, whose queue was full.
    WorkerBusy = "worker_busy",
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Dropped frames, by cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Drops([u64; CAUSES.len()]);

impl Default for Drops {
    fn default() -> Self {
        Self([0; CAUSES.len()])
    }
}

impl Drops {
    /// How many frames were dropped for `cause`.
    pub fn get(&self, cause: Cause) -> u64 {
        self.0[cause as usize]
    }

    /// How many frames were dropped in all.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Each cause that occurred, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (Cause, u64)> + '_ {
        let counts = CAUSES.iter().map(|&cause| (cause, self.get(cause)));
        counts.filter(|&(_, count)| count > 0)
    }
}

impl fmt::Debug for Drops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Adds `frames` to the count for `cause`.
#[inline]
pub fn count_drops(drops: &mut Drops, cause: Cause, frames: u64) {
    drops.0[cause as usize] += frames;
}

/// A port's totals since it was opened. Bytes include padding and exclude the CRC.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Frames handed to the program.
    pub rx_packets: u64,
    /// The bytes in them.
    pub rx_bytes: u64,
    /// Frames handed to the device.
    pub tx_packets: u64,
    /// The bytes in them.
    pub tx_bytes: u64,
    /// Frames that the port would not send because they were longer than its MTU allows.
    pub tx_too_long: u64,
    /// Frames of `tx_packets` that the device had not sent when their queue stopped, or that
    /// the kernel threw away, as it does without a link.
    pub tx_unsent: u64,
    /// Frames that arrived here and that an engine sent on, each counted once even if flooded.
    ///
    /// Only an engine's counters have this, `generated`, and the drops that a function chose.
    pub forwarded: u64,
    /// Replies that an engine's function sent in place of frames that arrived here.
    pub generated: u64,
    /// Frames that arrived here and were dropped.
    pub drops: Drops,
}

/// One queue's counts. Only the queue writes them, so an update needs no locked instruction.
#[derive(Debug, Default)]
#[repr(align(64))] // Queues on different cores must not share a cache line.
pub struct Tally {
    packets: AtomicU64,
    bytes: AtomicU64,
    drops: [AtomicU64; CAUSES.len()],
}

impl Tally {
    /// Counts frames that passed.
    #[inline(always)]
    pub fn count(&self, packets: usize, bytes: usize) {
        add(&self.packets, packets);
        add(&self.bytes, bytes);
    }

    /// Counts frames that were dropped.
    pub fn count_drops(&self, cause: Cause, frames: usize) {
        add(&self.drops[cause as usize], frames);
    }

    /// Adds a receive queue's counts to its port's.
    pub fn add_as_received(&self, port: &mut Counters) {
        port.rx_packets += self.packets.load(Relaxed);
        port.rx_bytes += self.bytes.load(Relaxed);
        for (total, count) in port.drops.0.iter_mut().zip(&self.drops) {
            *total += count.load(Relaxed);
        }
    }

    /// Adds a transmit queue's counts to its port's.
    pub fn add_as_sent(&self, port: &mut Counters) {
        port.tx_packets += self.packets.load(Relaxed);
        port.tx_bytes += self.bytes.load(Relaxed);
        port.tx_too_long += self.drops[Cause::TooLong as usize].load(Relaxed);
        port.tx_unsent += self.drops[Cause::Stopped as usize].load(Relaxed);
    }
}

#[inline(always)]
fn add(counter: &AtomicU64, amount: usize) {
    counter.store(counter.load(Relaxed).wrapping_add(amount as u64), Relaxed);
}
