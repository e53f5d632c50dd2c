//! Eight descriptors at a time, on processors with AVX2.
#![allow(unsafe_code)]

use super::GROUP;
use super::descriptor::{
    Codec, Format, MIN_RECEIVED, RX_DONE, RX_END_OF_PACKET, TX_PAYLOAD_LENGTH_SHIFT,
};
use core::{arch::x86_64::*, iter::zip};
use ringway_core::{Descriptor, Extent, MIN_FRAME};

/// Proof that this processor has AVX2.
#[derive(Clone, Copy)]
pub struct Avx2(());

cpufeatures::new!(avx2_support, "avx2");

impl Avx2 {
    pub fn detect() -> Option<Self> {
        avx2_support::get().then_some(Self(()))
    }
}

impl Codec for Avx2 {
    #[inline(always)]
    fn enter<A, B, C, T>(
        a: A,
        b: B,
        c: C,
        codec: Self,
        work: impl FnOnce(A, B, C, Self) -> T,
    ) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx2")]
        fn with_avx2<A, B, C, T>(
            a: A,
            b: B,
            c: C,
            codec: Avx2,
            work: impl FnOnce(A, B, C, Avx2) -> T,
        ) -> T {
            work(a, b, c, codec)
        }
        // SAFETY: `codec` proves that the processor has AVX2.
        unsafe { with_avx2(a, b, c, codec, work) }
    }

    #[inline(always)]
    fn fill<const N: usize>(self, descriptors: &[Descriptor; N], buffers: &[u64; N], fields: u64) {
        for (group, buffers) in zip(groups(descriptors), groups(buffers)) {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe { write_group(group, buffers, [_mm256_set1_epi64x(fields as i64); 2]) };
        }
    }

    #[inline(always)]
    fn harvest<F: Format, const N: usize>(
        self,
        descriptors: &[Descriptor; N],
        lengths: &mut [Extent; N],
        max_frame: u16,
    ) -> Option<usize> {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe {
            let (mut common_status, mut seen) = (_mm256_set1_epi32(-1), Lengths::new(0));
            for (group, extents) in zip(groups(descriptors), lengths.as_chunks_mut().0) {
                let (status, length) = read_group::<F>(group, extents);
                common_status = _mm256_and_si256(common_status, status);
                seen.note(length);
            }
            let whole_frame = _mm256_set1_epi32((RX_DONE | RX_END_OF_PACKET) as i32);
            if _mm256_testc_si256(common_status, whole_frame) == 0 {
                return None;
            }
            seen.sum_if_within(self, MIN_RECEIVED, max_frame)
        }
    }

    #[inline(always)]
    fn describe<F: Format, const N: usize>(
        self,
        descriptors: &[Descriptor; N],
        addresses: &[u64; N],
        extents: &[Extent; N],
        max_frame: u16,
    ) -> Option<usize> {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe {
            let mut seen = Lengths::new(F::WHOLE_FRAME as u32);
            for extents in groups(extents) {
                seen.note(commands::<F>(extents));
            }
            let bytes = seen.sum_if_within(self, MIN_FRAME as u16, max_frame)?;
            let order = evens_then_odds();
            for (group, (addresses, extents)) in
                zip(groups(descriptors), zip(groups(addresses), groups(extents)))
            {
                let commands = _mm256_permutevar8x32_epi32(commands::<F>(extents), order);
                write_group(group, addresses, transmit_fields::<F>(commands));
            }
            Some(bytes)
        }
    }
}

#[inline(always)]
fn groups<T, const N: usize>(items: &[T; N]) -> &[[T; GROUP]] {
    const { assert!(N.is_multiple_of(GROUP)) };
    items.as_chunks().0
}

/// Reads eight lengths into `extents`. Returns the statuses and the lengths, in another order.
#[inline]
#[target_feature(enable = "avx2")]
fn read_group<F: Format>(
    group: &[Descriptor; GROUP],
    extents: &mut [Extent; GROUP],
) -> (__m256i, __m256i) {
    // A status and its length share an aligned word, so one load gets a matching pair.
    let fields = |first| {
        let pairs = (read_pair(group, first), read_pair(group, first + 2));
        _mm256_castsi256_ps(_mm256_unpackhi_epi64(pairs.0, pairs.1))
    };
    let (low, high) = (fields(0), fields(4));
    // Both are in the order 0 2 4 6 1 3 5 7.
    let first = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(low, high));
    let second = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(low, high));
    let (status, length) = if F::IS_LEGACY { (second, first) } else { (first, second) };
    let length = with_high_halves(length, 0);
    let in_order = _mm256_permutevar8x32_epi32(length, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    // SAFETY: eight extents are 32 bytes, and a 32-bit length is an extent with no shift.
    unsafe { _mm256_storeu_si256(extents.as_mut_ptr().cast(), in_order) };
    (status, length)
}

/// The low halves of eight transmit descriptors' second words: a length and the command above it.
#[inline]
#[target_feature(enable = "avx2")]
fn commands<F: Format>(extents: &[Extent; GROUP]) -> __m256i {
    // SAFETY: eight extents are 32 bytes.
    let extents = unsafe { _mm256_loadu_si256(extents.as_ptr().cast()) };
    with_high_halves(extents, F::WHOLE_FRAME as u32)
}

/// Whole second words for [`write_group`], from `commands` in the order 0 2 4 6 1 3 5 7.
#[inline]
#[target_feature(enable = "avx2")]
fn transmit_fields<F: Format>(commands: __m256i) -> [__m256i; 2] {
    const SHIFT: i32 = TX_PAYLOAD_LENGTH_SHIFT as i32 - 32;
    // Shifting the length into the payload's place must push the command out.
    const { assert!((F::WHOLE_FRAME as u32) << SHIFT == 0) };
    let payload =
        if F::IS_LEGACY { _mm256_setzero_si256() } else { _mm256_slli_epi32::<SHIFT>(commands) };
    let payload = _mm256_or_si256(payload, _mm256_set1_epi32((F::WHOLE_FRAME >> 32) as i32));
    [_mm256_unpacklo_epi32(commands, payload), _mm256_unpackhi_epi32(commands, payload)]
}

/// Writes eight descriptors. Each half of `fields` has four second words, in the order 0 2 1 3.
#[inline]
#[target_feature(enable = "avx2")]
fn write_group(group: &[Descriptor; GROUP], addresses: &[u64; GROUP], fields: [__m256i; 2]) {
    let to = group.as_ptr().cast::<__m256i>().cast_mut();
    for (half, fields) in fields.into_iter().enumerate() {
        // SAFETY: the arrays have two and four vectors. Descriptors are atomics, so they may be
        // written through a shared reference, and the device does not own these yet.
        unsafe {
            let addresses = _mm256_loadu_si256(addresses.as_ptr().cast::<__m256i>().add(half));
            let addresses = _mm256_permute4x64_epi64::<0b11_01_10_00>(addresses);
            _mm256_storeu_si256(to.add(2 * half), _mm256_unpacklo_epi64(addresses, fields));
            _mm256_storeu_si256(to.add(2 * half + 1), _mm256_unpackhi_epi64(addresses, fields));
        }
    }
}

/// Reads two descriptors exactly once: the device could change them between a check and a use.
#[inline]
#[target_feature(enable = "avx2")]
fn read_pair(group: &[Descriptor; GROUP], first: usize) -> __m256i {
    #[repr(C, packed(16))]
    struct Pair(__m256i);
    // SAFETY: the slice has the pair's size and alignment.
    unsafe { group[first..first + 2].as_ptr().cast::<Pair>().read_volatile().0 }
}

/// Gives each word the high half of `tag`.
#[inline]
#[target_feature(enable = "avx2")]
fn with_high_halves(words: __m256i, tag: u32) -> __m256i {
    _mm256_blend_epi16::<0b0101_0101>(_mm256_set1_epi32(tag as i32), words)
}

/// A permutation, hidden from the compiler, which would make several shuffles out of one.
#[inline]
#[target_feature(enable = "avx2")]
fn evens_then_odds() -> __m256i {
    #[repr(align(32))]
    struct Order([u32; GROUP]);
    let order: &'static Order = &Order([0, 2, 4, 6, 1, 3, 5, 7]);
    // SAFETY: it has a vector's size and alignment.
    unsafe { order.0.as_ptr().cast::<__m256i>().read_volatile() }
}

/// The least, the greatest and the sum of the lengths seen so far, in each of eight lanes.
struct Lengths {
    /// What the high half of every word holds.
    tag: u32,
    least: __m256i,
    greatest: __m256i,
    sum: __m256i,
    count: u32,
}

impl Lengths {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(tag: u32) -> Self {
        let zero = _mm256_setzero_si256();
        Self { tag, least: _mm256_set1_epi32(-1), greatest: zero, sum: zero, count: 0 }
    }

    /// Takes in the lengths in the low halves of `words`.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn note(&mut self, words: __m256i) {
        self.least = _mm256_min_epu32(self.least, words);
        self.greatest = _mm256_max_epu32(self.greatest, words);
        self.sum = _mm256_add_epi32(self.sum, words);
        self.count += GROUP as u32;
    }

    /// It has no `target_feature`, because then it could not be made to inline.
    #[inline(always)]
    fn sum_if_within(&self, _: Avx2, least: u16, most: u16) -> Option<usize> {
        // SAFETY: the caller has proved that the processor has AVX2.
        let sum = unsafe {
            let under = _mm256_subs_epu16(_mm256_set1_epi32(least.into()), self.least);
            let over = _mm256_subs_epu16(self.greatest, _mm256_set1_epi16(most as i16));
            if _mm256_testz_si256(_mm256_or_si256(under, over), _mm256_set1_epi32(0xffff)) == 0 {
                return None;
            }
            let four = _mm_add_epi32(
                _mm256_castsi256_si128(self.sum),
                _mm256_extracti128_si256::<1>(self.sum),
            );
            let two = _mm_add_epi32(four, _mm_shuffle_epi32::<0b11_10>(four));
            _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32::<0b01>(two))) as u32
        };
        Some(sum.wrapping_sub(self.tag.wrapping_mul(self.count)) as usize)
    }
}
