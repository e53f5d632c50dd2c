//! Frames in another driver's buffers, so that the benchmark can run a function on DPDK.

use super::{Extent, Frame, Pool};

/// Lends `work` the `len` bytes at `start` as a frame. A new start or length is not told back.
///
/// # Safety
///
/// `start` lies in a buffer with as much room before and after it as a fresh frame of `like` has.
/// The frame fits that room, and nothing else uses the buffer meanwhile.
#[inline(always)]
pub unsafe fn with_foreign_frame<T>(
    like: &Pool,
    start: *mut u8,
    len: u16,
    work: impl FnOnce(Frame<'_>) -> T,
) -> T {
    let (mut address, mut extent) = (0, Extent::new(len));
    // SAFETY: a frame reaches its bytes only from the origin that it is given, and takes from the
    // arena only how far it may grow. The caller vouches for that much.
    work(unsafe { Frame::new(&like.stock.arena, start, &mut address, &mut extent) })
}
