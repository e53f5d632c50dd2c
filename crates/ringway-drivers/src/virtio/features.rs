//! Feature bits (5.1.3 and 6), and what follows from them. None is required.

const MTU: u64 = 1 << 3;
pub const MAC: u64 = 1 << 5;
const MERGEABLE: u64 = 1 << 15;
pub const STATUS: u64 = 1 << 16;
pub const CONTROL_QUEUE: u64 = 1 << 17;
pub const CONTROL_RX: u64 = 1 << 18;
pub const MULTIQUEUE: u64 = 1 << 22;
pub const CONTROL_MAC: u64 = 1 << 23;
const ANY_LAYOUT: u64 = 1 << 27;
pub const VERSION_1: u64 = 1 << 32;
pub const ACCESS_PLATFORM: u64 = 1 << 33;
const PACKED: u64 = 1 << 34;
const ORDER_PLATFORM: u64 = 1 << 36;
pub const RING_RESET: u64 = 1 << 40;
pub const RSS: u64 = 1 << 60;

/// The features in use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Features(pub u64);

/// How a queue's descriptors are arranged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Split,
    /// A frame takes two descriptors, as the header must have its own (5.1.6.6).
    SplitHeader,
    Packed,
}

impl Features {
    pub fn choose(offered: u64, pairs: u16) -> Self {
        let mut wanted = MAC | STATUS;
        if offered & CONTROL_QUEUE != 0 && offered & CONTROL_RX != 0 {
            wanted |= CONTROL_QUEUE | CONTROL_RX | CONTROL_MAC;
        }
        if pairs > 1 && offered & MULTIQUEUE != 0 {
            wanted |= MULTIQUEUE | CONTROL_QUEUE | RSS;
        }
        // A frame never spans buffers. But a device that may merge them shows the driver a frame
        // that is too long, which it would otherwise drop unseen.
        if offered & VERSION_1 != 0 {
            wanted |=
                VERSION_1 | ACCESS_PLATFORM | ORDER_PLATFORM | PACKED | RING_RESET | MERGEABLE;
        } else if offered & ANY_LAYOUT != 0 {
            wanted |= ANY_LAYOUT | MERGEABLE;
        }
        Self(offered & wanted)
    }

    /// Whether the device states its largest MTU. The feature is never accepted, since that
    /// would promise buffers of that size (5.1.4.2).
    pub fn states_mtu(offered: u64) -> bool {
        offered & MTU != 0
    }

    /// Whether any of `bits` is in use.
    pub fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    pub fn merges_buffers(self) -> bool {
        self.has(MERGEABLE)
    }

    /// The bytes before each frame. Only a legacy device ever lacks the count of buffers (5.1.6.1).
    pub fn header_len(self) -> u16 {
        if self.has(VERSION_1 | MERGEABLE) { 12 } else { 10 }
    }

    pub fn layout(self) -> Layout {
        match self.has(PACKED) {
            true => Layout::Packed,
            false if self.has(VERSION_1 | ANY_LAYOUT) => Layout::Split,
            false => Layout::SplitHeader,
        }
    }
}
