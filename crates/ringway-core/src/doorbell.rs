//! Tail registers and the barriers that go with them.
#![allow(unsafe_code)]

use crate::{Barrier, Platform, Result, Space, Width};
use alloc::sync::Arc;
use core::ptr::NonNull;

/// One tail register: the only register that a fast path touches.
pub struct Doorbell {
    mapped: Option<NonNull<u32>>,
    platform: Arc<dyn Platform>,
    bar: u8,
    offset: u32,
}

// SAFETY: the pointer is into a mapping that `platform` keeps alive for any thread.
unsafe impl Send for Doorbell {}

impl Doorbell {
    /// The tail register at `offset`, mapped if the platform allows that.
    pub fn new(platform: Arc<dyn Platform>, bar: u8, offset: u32) -> Self {
        let mapped = platform.map_doorbell(bar, offset);
        Self { mapped, platform, bar, offset }
    }

    /// Publishes all earlier writes to the device, then moves the tail (rule R14).
    #[inline(always)]
    pub fn ring(&self, tail: u32) -> Result<()> {
        fence(Barrier::Write);
        let Some(register) = self.mapped else {
            return self.ring_by_call(tail);
        };
        // SAFETY: `map_doorbell` gives an aligned pointer that lives as long as `self.platform`.
        unsafe { register.write_volatile(tail.to_le()) };
        Ok(())
    }

    /// The same, returning `count`. A caller that returns this has nothing to save for a call.
    #[inline(always)]
    pub fn ring_for(&self, tail: u32, count: usize) -> Result<usize> {
        #[cold]
        #[inline(never)]
        fn by_call(doorbell: &Doorbell, tail: u32, count: usize) -> Result<usize> {
            doorbell.ring(tail).map(|()| count)
        }
        fence(Barrier::Write);
        let Some(register) = self.mapped else { return by_call(self, tail, count) };
        // SAFETY: as in `ring`.
        unsafe { register.write_volatile(tail.to_le()) };
        Ok(count)
    }

    /// Keeps later accesses behind the read that saw a done bit (rule R14).
    #[inline(always)]
    pub fn acquire(&self) {
        fence(Barrier::Read);
        if self.mapped.is_none() {
            self.report(Barrier::Read);
        }
    }

    /// As [`Self::acquire`] if that needs no call, for which a short path would have to save registers.
    #[inline(always)]
    #[must_use]
    pub fn try_acquire(&self) -> bool {
        fence(Barrier::Read);
        self.mapped.is_some()
    }

    #[cold]
    #[inline(never)]
    fn ring_by_call(&self, tail: u32) -> Result<()> {
        self.report(Barrier::Write);
        self.platform.write(Space::Bar(self.bar), self.offset, Width::U32, tail)
    }

    #[cold]
    #[inline(never)]
    fn report(&self, barrier: Barrier) {
        self.platform.observe_barrier(barrier);
    }
}

/// x86 keeps these orders by itself, so only the compiler needs holding back.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn fence(_: Barrier) {
    core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
}

/// A device is outside the inner shareable domain that atomic fences cover.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn fence(barrier: Barrier) {
    // SAFETY: a barrier instruction changes neither registers nor memory.
    unsafe {
        match barrier {
            Barrier::Read => core::arch::asm!("dmb oshld", options(nostack, preserves_flags)),
            Barrier::Write => core::arch::asm!("dmb oshst", options(nostack, preserves_flags)),
        }
    }
}

/// Keeps later reads behind earlier writes, for asking a device whether it has gone to sleep.
#[inline(always)]
pub fn full_fence() {
    #[cfg(target_arch = "x86_64")]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier instruction changes neither registers nor memory.
    unsafe {
        core::arch::asm!("dmb osh", options(nostack, preserves_flags));
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("Ringway knows the DMA barriers of x86-64 and arm64 only");
