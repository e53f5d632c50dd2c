//! Who owns each packet buffer.
//!
//! Every buffer is in exactly one place: its pool, a batch, a ring or a detached packet. Buffers
//! are plain device addresses inside this module and never leave it except to be written into a
//! descriptor, so that rule is all that makes a [`Frame`]'s bytes exclusive. Each place also holds
//! the pool's [`Arena`](pool::Arena), which keeps the memory alive.
#![allow(unsafe_code)]

mod batch;
mod foreign;
mod frame;
mod frames;
mod packet;
mod pool;
mod ring;
mod sender;
mod table;
mod tie;
mod window;

pub use batch::{Batch, Fate, sort_out};
pub use foreign::with_foreign_frame;
pub use frame::{Extent, Frame, NoRoom};
pub use frames::Frames;
pub use packet::Packet;
pub use pool::{Pool, Stock, is_pool_of, new_pool};
pub use ring::{BURST, BufferRing, DmaHold};
pub use sender::Sender;
pub use table::{BufferTable, PREFIX, TableHold};
pub use tie::PoolTie;
pub use window::Window;

/// The `N` items from `first` on.
///
/// # Safety
///
/// `items` has them.
#[inline(always)]
unsafe fn run<T, const N: usize>(items: &[T], first: usize) -> &[T; N] {
    debug_assert!(first + N <= items.len());
    // SAFETY: the caller vouches for the range.
    unsafe { &*items.as_ptr().add(first).cast() }
}

/// As [`run`].
///
/// # Safety
///
/// As for [`run`].
#[inline(always)]
unsafe fn run_mut<T, const N: usize>(items: &mut [T], first: usize) -> &mut [T; N] {
    debug_assert!(first + N <= items.len());
    // SAFETY: the caller vouches for the range.
    unsafe { &mut *items.as_mut_ptr().add(first).cast() }
}
