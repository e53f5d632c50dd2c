//! The frames of a batch or a window, as an engine goes through them.

use super::batch::Batch;
use super::frame::{Extent, Frame};
use super::pool::Arena;
use super::ring::BURST;
use crate::MIN_FRAME;
use core::{hint::assert_unchecked, iter::zip};

/// An exclusive borrow of some frames, in order.
pub struct Frames<'a> {
    arena: &'a Arena,
    addresses: &'a mut [u64],
    /// One for each address.
    extents: &'a mut [Extent],
}

impl<'a> Frames<'a> {
    /// The frames of `batch`.
    #[inline(always)]
    pub fn of(batch: &'a mut Batch) -> Self {
        // SAFETY: `held` lies within the arrays, and each held slot has a frame of this arena.
        unsafe {
            let addresses = batch.addresses.get_unchecked_mut(batch.held.clone());
            Self::new(&batch.arena, addresses, batch.extents.get_unchecked_mut(batch.held.clone()))
        }
    }

    /// Borrows the frames in some slots.
    ///
    /// # Safety
    ///
    /// The slices are equally long, and each slot holds a frame of `arena`.
    #[inline(always)]
    pub(super) unsafe fn new(
        arena: &'a Arena,
        addresses: &'a mut [u64],
        extents: &'a mut [Extent],
    ) -> Self {
        Self { arena, addresses, extents }
    }

    /// Each frame in turn.
    #[inline(always)]
    pub fn each(self) -> impl ExactSizeIterator<Item = Frame<'a>> {
        let Self { arena, addresses, extents } = self;
        let origin = arena.origin;
        // SAFETY: `new` demands it.
        unsafe { assert_unchecked(addresses.len() == extents.len()) };
        // SAFETY: `new` was given such slots.
        zip(addresses, extents)
            .map(move |(address, extent)| unsafe { Frame::new(arena, origin, address, extent) })
    }

    /// Each frame in turn, if there are exactly [`BURST`] and none is under [`MIN_FRAME`].
    ///
    /// The compiler then knows both. It can unroll a short loop over them, and leave out the bounds
    /// checks of whatever reads their headers.
    #[inline(always)]
    pub fn as_burst(&mut self) -> Option<impl Iterator<Item = Frame<'_>>> {
        if self.extents.as_array().is_none_or(may_have_runt) {
            return None;
        }
        let burst = Frames { arena: self.arena, addresses: self.addresses, extents: self.extents };
        // SAFETY: each length was checked above, and only this one frame can change it.
        Some(burst.each().inspect(|frame| unsafe { assert_unchecked(frame.len() >= MIN_FRAME) }))
    }
}

/// False only if every frame has at least [`MIN_FRAME`] bytes.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn may_have_runt(extents: &[Extent; BURST]) -> bool {
    use core::arch::x86_64::*;
    // Only an aligned vector can be an operand. A batch that was partly sent may not have those.
    let vectors = extents.as_ptr().cast::<[__m128i; BURST / 4]>();
    if !vectors.is_aligned() {
        return true;
    }
    // SAFETY: the pointer is aligned, four extents are 16 bytes, and all of x86-64 has SSE2.
    unsafe {
        let [first, rest @ ..] = *vectors;
        let least = rest.iter().fold(first, |least, &four| _mm_min_epi16(least, four));
        // An extent's high half is its shift, which is never less than that of this limit.
        let limit = _mm_set1_epi32(i32::MIN | MIN_FRAME as i32);
        _mm_movemask_epi8(_mm_cmplt_epi16(least, limit)) != 0
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn may_have_runt(extents: &[Extent; BURST]) -> bool {
    extents.iter().fold(false, |any, extent| any | (extent.frame_len() < MIN_FRAME))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runt_is_found_in_any_slot() {
        #[repr(align(16))]
        struct Aligned([Extent; BURST]);
        for slot in 0..BURST {
            for len in [0, 14, 59, 60, 61, 256, 1514, 9018] {
                let mut extents = Aligned([Extent::new(60); BURST]);
                extents.0[slot] = Extent::new(len);
                assert_eq!(may_have_runt(&extents.0), len < 60, "{len} bytes in slot {slot}");
            }
        }
    }
}
