//! The model as a platform for a driver in the same process.
#![allow(unsafe_code)]

use crate::{Access, Card, CardConfig, DOORBELL_BYTES, Sink, Source};
use core::{
    ptr::NonNull,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
    time::Duration,
};
use ringway_core::{
    Barrier, DmaAllocator, DmaRegion, DmaTarget, ErrorKind, Mapping, Platform, Result, Space, Time,
    Width, error,
};
use rustix::event::{EventfdFlags, eventfd};
use std::{
    os::fd::{AsRawFd, OwnedFd},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

/// How tail writes reach the card.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Doorbells {
    /// By plain stores to memory that the card polls, as fast as on hardware.
    #[default]
    Mapped,
    /// By calls, so that the card sees each one, and the barriers around it (rule R14).
    Withheld,
}

/// What moves the card's time. On neither clock does `sleep` really sleep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    /// Real time, plus all that was slept.
    #[default]
    Real,
    /// Only `sleep` and [`InProcess::advance`].
    Virtual,
}

struct Inner {
    card: Card,
    /// One for each vector that is enabled. Earlier ones stay open, since their numbers are out.
    interrupts: Vec<OwnedFd>,
    enabled_vectors: usize,
}

/// A card behind a mutex. Register it as a [`DmaTarget`] of the allocator that it was given.
pub struct InProcess {
    // Dropped before the mirror that it points to.
    inner: Mutex<Inner>,
    mirror: Option<Vec<AtomicU32>>,
    allocator: Arc<dyn DmaAllocator>,
    started: Option<Instant>,
    skipped_nanos: AtomicU64,
}

impl InProcess {
    /// A card with mapped doorbells, in real time.
    pub fn new(config: CardConfig, allocator: Arc<dyn DmaAllocator>) -> Self {
        Self::with_options(config, allocator, Doorbells::Mapped, Clock::Real)
    }

    /// A card with the given doorbells and clock.
    pub fn with_options(
        config: CardConfig,
        allocator: Arc<dyn DmaAllocator>,
        doorbells: Doorbells,
        clock: Clock,
    ) -> Self {
        let mut card = Card::new(config);
        let mirror: Option<Vec<_>> = (doorbells == Doorbells::Mapped)
            .then(|| (0..DOORBELL_BYTES / 4).map(|_| AtomicU32::new(0)).collect());
        let words = mirror.as_deref().map(|words| NonNull::from(words).cast());
        // SAFETY: the words are atomics of the right size that never move and outlive the card,
        // which `with_card` callers must leave in place.
        unsafe { card.set_doorbell_mirror(words) };
        card.expect_barriers(mirror.is_none());
        Self {
            inner: Mutex::new(Inner { card, interrupts: Vec::new(), enabled_vectors: 0 }),
            mirror,
            allocator,
            started: (clock == Clock::Real).then(Instant::now),
            skipped_nanos: AtomicU64::new(0),
        }
    }

    /// Lets the card transmit and receive, and says whether it did anything.
    pub fn step(&self, source: &mut dyn Source, sink: &mut dyn Sink) -> bool {
        self.with_card(|card| card.step(self.now(), source, sink))
    }

    /// Moves the clock forward.
    pub fn advance(&self, duration: Duration) {
        let later = |nanos| Some((Time::from_nanos(nanos) + duration).as_nanos());
        let _ = self.skipped_nanos.fetch_update(Ordering::Relaxed, Ordering::Relaxed, later);
    }

    /// Runs `action` on the card, which must stay in place, then delivers its interrupts.
    pub fn with_card<T>(&self, action: impl FnOnce(&mut Card) -> T) -> T {
        let mut inner = self.lock();
        let result = action(&mut inner.card);
        let fired = inner.card.take_interrupts();
        for (vector, event) in inner.interrupts[..inner.enabled_vectors].iter().enumerate() {
            if fired >> vector & 1 != 0 {
                // This fails only if the counter is full, and then the reader wakes anyway.
                let _ = rustix::io::write(event, &1u64.to_ne_bytes());
            }
        }
        result
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Platform for InProcess {
    fn read(&self, space: Space, offset: u32, width: Width) -> Result<u32> {
        Ok(self.with_card(|card| card.read(space, offset, width, self.now())))
    }

    fn write(&self, space: Space, offset: u32, width: Width, value: u32) -> Result<()> {
        self.with_card(|card| card.write(space, offset, width, value, self.now()));
        Ok(())
    }

    fn map_doorbell(&self, bar: u8, offset: u32) -> Option<NonNull<u32>> {
        let is_tail = bar == 0 && self.lock().card.is_doorbell(offset);
        let mirror = self.mirror.as_ref().filter(|_| is_tail)?;
        NonNull::new(mirror[offset as usize / 4].as_ptr())
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        self.allocator.allocate(bytes)
    }

    fn enable_interrupts(&self, vectors: u16) -> Result<Vec<i32>> {
        let mut inner = self.lock();
        let most = inner.card.config().msix_vectors();
        if vectors > most {
            let cause = format!("the modelled card has {most} vectors, not {vectors}");
            return Err(error(ErrorKind::InvalidArgument, cause, "ask for fewer interrupts"));
        }
        while inner.interrupts.len() < vectors.into() {
            let event =
                eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map_err(|why| {
                    let cause = format!("cannot make an event descriptor for an interrupt: {why}");
                    error(ErrorKind::Host, cause, "raise the limit on open files (ulimit -n)")
                })?;
            inner.interrupts.push(event);
        }
        inner.enabled_vectors = vectors.into();
        Ok(inner.interrupts[..vectors.into()].iter().map(AsRawFd::as_raw_fd).collect())
    }

    fn now(&self) -> Time {
        let skipped = Time::from_nanos(self.skipped_nanos.load(Ordering::Relaxed));
        self.started.map_or(skipped, |started| skipped + started.elapsed())
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }

    fn observe_barrier(&self, barrier: Barrier) {
        self.lock().card.observe_barrier(barrier);
    }
}

impl DmaTarget for InProcess {
    unsafe fn map(&self, mapping: &Mapping) -> Result<()> {
        let Mapping { start, len, device_address, .. } = *mapping;
        // SAFETY: the caller keeps the memory valid until `unmap` has returned.
        unsafe { self.lock().card.map(device_address, start, len, Access::ReadWrite) };
        Ok(())
    }

    fn unmap(&self, mapping: &Mapping) {
        self.with_card(|card| card.unmap(mapping.device_address, mapping.len as u64, self.now()));
    }
}
