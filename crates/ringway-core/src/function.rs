//! Network functions: frames and time in, verdicts out.

use crate::{Cause, Frame, Time};
use alloc::boxed::Box;

/// What an engine does with each frame.
///
/// Only [`process`](Self::process) must be written. Any method that is added will have a default.
pub trait Function {
    /// Decides where `frame` goes, and may change it.
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict;

    /// Sees each frame of a batch before any is processed, to start loading what it will need.
    fn prefetch(&self, _frame: &Frame<'_>) {}

    /// Runs regularly between batches, for work such as expiry. It must be short.
    ///
    /// Live ports bring a tick with every poll, also an idle one. A replay ticks only before frames.
    fn tick(&mut self, _now: Time) {}

    /// The ports that frames from `input` can go to, replies included.
    ///
    /// [`Engine::for_function`] and `Workers` ask once, and then send to no others; a set with no
    /// port of theirs stands for `input` alone. The ring engine spends a transmit queue on each.
    ///
    /// [`Engine::for_function`]: ../ringway/struct.Engine.html#method.for_function
    fn outputs(&self, _input: PortId) -> PortSet {
        PortSet::ALL
    }

    /// Whether it looks at `now`. If not, an engine may save reading the clock and pass any time.
    fn needs_time(&self) -> bool {
        true
    }

    /// How many workers divide its state, itself included. `None` means that any number of copies
    /// can run side by side, since no frame depends on what another worker has seen.
    ///
    /// Only a function that names several workers can [hand frames over](Verdict::hand_over).
    fn workers(&self) -> Option<usize> {
        None
    }

    /// What a worker calls in place of [`process`](Self::process).
    ///
    /// `note` came with a frame that was [handed over](Verdict::hand_over), and is otherwise 0.
    #[inline(always)]
    fn process_shared(&mut self, input: PortId, frame: Frame<'_>, note: u32, now: Time) -> Verdict {
        let _ = note;
        self.process(input, frame, now)
    }
}

impl<F: Function + ?Sized> Function for Box<F> {
    #[inline]
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        F::process(self, input, frame, now)
    }

    #[inline]
    fn prefetch(&self, frame: &Frame<'_>) {
        F::prefetch(self, frame);
    }

    fn tick(&mut self, now: Time) {
        F::tick(self, now);
    }

    fn outputs(&self, input: PortId) -> PortSet {
        F::outputs(self, input)
    }

    fn needs_time(&self) -> bool {
        F::needs_time(self)
    }

    fn workers(&self) -> Option<usize> {
        F::workers(self)
    }

    #[inline]
    fn process_shared(&mut self, input: PortId, frame: Frame<'_>, note: u32, now: Time) -> Verdict {
        F::process_shared(self, input, frame, note, now)
    }
}

/// A port's position among an engine's ports, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId(usize);

impl PortId {
    /// The port at position `index`.
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(index)
    }

    /// The port's position.
    #[inline]
    pub const fn index(self) -> usize {
        self.0
    }
}

/// A set of ports. It holds positions below [`PortSet::CAPACITY`] and ignores any others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PortSet(u64);

impl PortSet {
    /// How many ports a set, and so an engine, can have: 64 or more.
    pub const CAPACITY: usize = u64::BITS as usize;
    /// No port.
    pub const EMPTY: Self = Self(0);
    /// Every port that the engine has.
    pub const ALL: Self = Self(u64::MAX);

    /// This set and `port`.
    #[inline]
    #[must_use]
    pub const fn with(self, port: PortId) -> Self {
        Self(self.0 | Self::bit(port))
    }

    /// This set but for `port`.
    #[inline]
    #[must_use]
    pub const fn without(self, port: PortId) -> Self {
        Self(self.0 & !Self::bit(port))
    }

    /// The ports that are in either set.
    #[inline]
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The ports that are in both sets.
    #[inline]
    #[must_use]
    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Whether `port` is in the set.
    #[inline]
    pub const fn contains(self, port: PortId) -> bool {
        self.0 & Self::bit(port) != 0
    }

    /// Whether the set has no port.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The ports, lowest first.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = PortId> {
        let mut left = self.0;
        core::iter::from_fn(move || {
            let lowest = (left != 0).then(|| PortId(left.trailing_zeros() as usize));
            left &= left.wrapping_sub(1);
            lowest
        })
    }

    #[inline]
    const fn bit(port: PortId) -> u64 {
        if port.0 < Self::CAPACITY { 1 << port.0 } else { 0 }
    }
}

impl From<PortId> for PortSet {
    #[inline]
    fn from(port: PortId) -> Self {
        Self::EMPTY.with(port)
    }
}

impl FromIterator<PortId> for PortSet {
    fn from_iter<I: IntoIterator<Item = PortId>>(ports: I) -> Self {
        ports.into_iter().fold(Self::EMPTY, Self::with)
    }
}

/// What becomes of one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Verdict {
    /// A hand-over keeps its worker and note here, so that a verdict fits two registers.
    ports: PortSet,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Send,
    Replace(Cause),
    HandOver,
}

/// The worker and the note of a verdict that hands its frame over.
#[inline(always)]
pub fn handed_to(verdict: Verdict) -> Option<(usize, u32)> {
    let Verdict { ports: PortSet(bits), kind } = verdict;
    (kind == Kind::HandOver).then_some(((bits >> 32) as usize, bits as u32))
}

/// The cause under which an engine counts a frame that it neither forwards nor can hand over.
#[inline(always)]
pub fn loss(verdict: Verdict) -> Option<Cause> {
    match verdict.kind {
        Kind::Send => None,
        Kind::Replace(cause) => Some(cause),
        Kind::HandOver => Some(Cause::NoOutput),
    }
}

impl Verdict {
    /// Send the frame on these ports.
    #[inline]
    pub fn send(ports: impl Into<PortSet>) -> Self {
        Self { ports: ports.into(), kind: Kind::Send }
    }

    /// Drop the frame, and count it under `cause`.
    #[inline]
    pub const fn drop(cause: Cause) -> Self {
        Self { ports: PortSet::EMPTY, kind: Kind::Replace(cause) }
    }

    /// The frame was overwritten with a reply for these ports. The original counts under `cause`.
    #[inline]
    pub fn reply(ports: impl Into<PortSet>, cause: Cause) -> Self {
        Self { ports: ports.into(), kind: Kind::Replace(cause) }
    }

    /// Have the [`process_shared`](Function::process_shared) of another worker decide, with `note`.
    ///
    /// Frames from one worker to another keep their order. Workers count from 0, and a frame for
    /// one that does not exist, or for this one, is dropped as [`Cause::NoOutput`].
    #[inline]
    pub fn hand_over(worker: usize, note: u32) -> Self {
        let worker = u32::try_from(worker).unwrap_or(u32::MAX);
        Self { ports: PortSet(u64::from(worker) << 32 | u64::from(note)), kind: Kind::HandOver }
    }

    /// Where the frame or the reply goes.
    #[inline]
    pub const fn ports(self) -> PortSet {
        if matches!(self.kind, Kind::HandOver) { PortSet::EMPTY } else { self.ports }
    }

    /// The cause that was given to [`drop`](Self::drop) or [`reply`](Self::reply).
    #[inline]
    pub const fn cause(self) -> Option<Cause> {
        if let Kind::Replace(cause) = self.kind { Some(cause) } else { None }
    }

    /// The worker that was given to [`hand_over`](Self::hand_over).
    #[inline]
    pub fn worker(self) -> Option<usize> {
        handed_to(self).map(|(worker, _)| worker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec::Vec;

    #[test]
    fn a_set_lists_its_ports_in_order_and_ignores_those_past_its_capacity() {
        let set: PortSet = [63, 0, 5, 64, usize::MAX].into_iter().map(PortId::new).collect();
        assert_eq!(set.iter().map(PortId::index).collect::<Vec<_>>(), [0, 5, 63]);
        assert!(!PortSet::ALL.contains(PortId::new(64)));
        assert!(!set.without(PortId::new(5)).contains(PortId::new(5)));
    }

    #[test]
    fn a_hand_over_is_told_from_a_drop() {
        let (handed, dropped) = (Verdict::hand_over(3, 7), Verdict::drop(Cause::NoOutput));
        assert_eq!((handed.cause(), handed.worker()), (None, Some(3)));
        assert_eq!((dropped.cause(), dropped.worker()), (Some(Cause::NoOutput), None));
    }
}
