//! The descriptor formats, and the portable code that reads and writes runs of them.

use core::iter::zip;
use ringway_core::{BURST, Descriptor, Extent, MIN_FRAME};

/// Word 0 of either kind is the buffer's address; word 1 is everything else.
const ADDRESS: usize = 0;
const FIELDS: usize = 1;

pub const RX_DONE: u64 = 1 << 0;
pub const RX_END_OF_PACKET: u64 = 1 << 1;
const RX_LENGTH_SHIFT: u32 = 32;

const TX_TYPE_CONTEXT: u64 = 0b10 << 20;
const TX_TYPE_DATA: u64 = 0b11 << 20;
const TX_END_OF_PACKET: u64 = 1 << 24;
const TX_INSERT_CRC: u64 = 1 << 25;
const TX_REPORT_STATUS: u64 = 1 << 27;
const TX_ADVANCED: u64 = 1 << 29;
const TX_DONE: u64 = 1 << 32;
const TX_CHECK_CONTEXT: u64 = 1 << 39;
pub const TX_PAYLOAD_LENGTH_SHIFT: u32 = 46;

/// A layout of descriptors.
pub trait Format: Send + 'static {
    /// Legacy descriptors have their receive length and status swapped, and no payload length.
    const IS_LEGACY: bool;
    /// The bits for a whole frame in one descriptor. Padding needs the CRC inserted (rule T8).
    const WHOLE_FRAME: u64;
    /// Whether a transmit ring must start with [`describe_context`].
    const NEEDS_CONTEXT: bool = false;
}

pub struct Legacy;

impl Format for Legacy {
    const WHOLE_FRAME: u64 = TX_END_OF_PACKET | TX_INSERT_CRC;
    const IS_LEGACY: bool = true;
}

pub struct Advanced;

impl Format for Advanced {
    const WHOLE_FRAME: u64 = Legacy::WHOLE_FRAME | TX_TYPE_DATA | TX_ADVANCED;
    const IS_LEGACY: bool = false;
}

/// Advanced descriptors on a virtual function, where each frame names a context (rule N7).
pub struct Virtual;

impl Format for Virtual {
    const WHOLE_FRAME: u64 = Advanced::WHOLE_FRAME | TX_CHECK_CONTEXT;
    const IS_LEGACY: bool = false;
    const NEEDS_CONTEXT: bool = true;
}

/// Less than an Ethernet header is no frame.
pub const MIN_RECEIVED: u16 = 14;

/// What the device wrote back to a receive descriptor, read once so that it cannot change.
#[derive(Clone, Copy)]
pub struct WriteBack(u64);

impl WriteBack {
    #[inline(always)]
    pub fn of<F: Format>(descriptor: &Descriptor) -> Self {
        Self(descriptor.get(FIELDS).rotate_left(if F::IS_LEGACY { 32 } else { 0 }))
    }

    #[inline(always)]
    pub fn is_done(self) -> bool {
        self.0 & RX_DONE != 0
    }

    #[inline(always)]
    pub fn ends_frame(self) -> bool {
        self.0 & RX_END_OF_PACKET != 0
    }

    #[inline(always)]
    pub fn length(self) -> u16 {
        (self.0 >> RX_LENGTH_SHIFT) as u16
    }

    /// Whether it announces a whole frame of a possible length.
    #[inline(always)]
    pub fn is_frame(self, max_frame: u16) -> bool {
        self.is_done()
            && self.ends_frame()
            && self.length() >= MIN_RECEIVED
            && self.length() <= max_frame
    }
}

/// Writes a legacy transmit descriptor that sends nothing (rule N1).
#[inline(always)]
pub fn describe_null(descriptor: &Descriptor, address: u64) {
    descriptor.set(ADDRESS, address);
    descriptor.set(FIELDS, Legacy::WHOLE_FRAME);
}

/// Writes a context that says only how long an Ethernet header is. The queue keeps it for good.
pub fn describe_context(descriptor: &Descriptor) {
    const HEADER_LENGTH: u64 = 14 << 9;
    const NO_TRANSPORT: u64 = 0b11 << 11;
    descriptor.set(0, HEADER_LENGTH);
    descriptor.set(FIELDS, TX_ADVANCED | TX_TYPE_CONTEXT | NO_TRANSPORT);
}

pub fn is_null(descriptor: &Descriptor) -> bool {
    descriptor.get(FIELDS) as u16 == 0
}

/// Asks the device to mark this transmit descriptor when it and all before it are done.
#[inline(always)]
pub fn request_report(descriptor: &Descriptor) {
    descriptor.set(FIELDS, descriptor.get(FIELDS) | TX_REPORT_STATUS);
}

#[inline(always)]
pub fn is_sent(descriptor: &Descriptor) -> bool {
    descriptor.get(FIELDS) & TX_DONE != 0
}

/// A way to handle runs of descriptors.
pub trait Codec: Copy + Send + 'static {
    /// Calls `work` in a function of its own, compiled for the instructions that this codec needs.
    #[inline(never)]
    fn enter<A, B, C, T>(
        a: A,
        b: B,
        c: C,
        codec: Self,
        work: impl FnOnce(A, B, C, Self) -> T,
    ) -> T {
        work(a, b, c, codec)
    }

    /// Gives each descriptor its buffer, and all of them the same second word.
    fn fill<const N: usize>(self, descriptors: &[Descriptor; N], buffers: &[u64; N], fields: u64);

    /// Hands `buffers` to receive descriptors. Write-back overwrote both words (rule R12).
    #[inline(always)]
    fn post<const N: usize>(self, descriptors: &[Descriptor; N], buffers: &[u64; N]) {
        self.fill(descriptors, buffers, 0);
    }

    /// Writes a [null descriptor](describe_null) for each address.
    #[inline(always)]
    fn describe_nulls(self, descriptors: &[Descriptor], addresses: &[u64]) {
        if let (Some(descriptors), Some(addresses)) = (descriptors.as_array(), addresses.as_array())
        {
            return self.fill::<BURST>(descriptors, addresses, Legacy::WHOLE_FRAME);
        }
        zip(descriptors, addresses).for_each(|(slot, &address)| describe_null(slot, address));
    }

    /// Reads the lengths and returns their sum, if each descriptor announces a whole frame of at
    /// most `max_frame` bytes.
    fn harvest<F: Format, const N: usize>(
        self,
        descriptors: &[Descriptor; N],
        lengths: &mut [Extent; N],
        max_frame: u16,
    ) -> Option<usize>;

    /// Writes transmit descriptors and returns the sum of the lengths, unless a frame is too short
    /// or too long: then it writes none.
    fn describe<F: Format, const N: usize>(
        self,
        descriptors: &[Descriptor; N],
        addresses: &[u64; N],
        extents: &[Extent; N],
        max_frame: u16,
    ) -> Option<usize>;
}

/// One descriptor at a time, on any processor. It defines what the vector code must do.
#[derive(Clone, Copy)]
pub struct Portable;

impl Codec for Portable {
    #[inline(always)]
    fn fill<const N: usize>(self, descriptors: &[Descriptor; N], buffers: &[u64; N], fields: u64) {
        for (descriptor, &buffer) in zip(descriptors, buffers) {
            descriptor.set(ADDRESS, buffer);
            descriptor.set(FIELDS, fields);
        }
    }

    #[inline(always)]
    fn harvest<F: Format, const N: usize>(
        self,
        descriptors: &[Descriptor; N],
        lengths: &mut [Extent; N],
        max_frame: u16,
    ) -> Option<usize> {
        let mut bytes = 0;
        for (descriptor, length) in zip(descriptors, lengths) {
            let written =
                Some(WriteBack::of::<F>(descriptor)).filter(|it| it.is_frame(max_frame))?;
            *length = Extent::new(written.length());
            bytes += length.frame_len();
        }
        Some(bytes)
    }

    #[inline(always)]
    fn describe<F: Format, const N: usize>(
        self,
        descriptors: &[Descriptor; N],
        addresses: &[u64; N],
        extents: &[Extent; N],
        max_frame: u16,
    ) -> Option<usize> {
        let lengths = extents.iter().map(|extent| extent.frame_len());
        if lengths.clone().any(|length| length < MIN_FRAME || length > max_frame.into()) {
            return None;
        }
        for (descriptor, (&address, length)) in zip(descriptors, zip(addresses, lengths.clone())) {
            let length = length as u64;
            descriptor.set(ADDRESS, address);
            let payload = if F::IS_LEGACY { 0 } else { length << TX_PAYLOAD_LENGTH_SHIFT };
            descriptor.set(FIELDS, F::WHOLE_FRAME | length | payload);
        }
        Some(lengths.sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes_nulls(codec: impl Codec) {
        let addresses: [u64; BURST + 1] = core::array::from_fn(|slot| 0x1000 * (slot as u64 + 1));
        for count in 0..=BURST + 1 {
            let descriptors: [Descriptor; BURST + 2] = core::array::from_fn(|_| Default::default());
            codec.describe_nulls(&descriptors[..count], &addresses[..count]);
            for (slot, descriptor) in descriptors.iter().enumerate() {
                let due =
                    if slot < count { (addresses[slot], Legacy::WHOLE_FRAME) } else { (0, 0) };
                let written = (descriptor.get(ADDRESS), descriptor.get(FIELDS));
                assert_eq!(written, due, "slot {slot} of {count}");
            }
        }
    }

    #[test]
    fn each_codec_writes_null_descriptors_and_nothing_after_them() {
        writes_nulls(Portable);
        #[cfg(target_arch = "x86_64")]
        super::super::avx2::Avx2::detect().into_iter().for_each(writes_nulls);
    }
}
