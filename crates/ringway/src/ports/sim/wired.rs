//! A modelled card and what is plugged into it.

use super::sorted::{Next, Sorted};
use crate::queue::NAP;
use crate::{Error, Result, Time};
use ringway_core::Upcoming;
use ringway_sim::{
    CableEnd, Discard, Generator, InProcess, Recording, Replay, Silence, Sink, Source, Totals, Vf,
    Violation,
};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::{thread, time::Duration};

pub struct Wired {
    card: Arc<InProcess>,
    wires: Mutex<Wires>,
    /// The first rule broken. It is kept, since whoever finds it may have no way to report it.
    broken: OnceLock<Error>,
}

pub struct Wires {
    pub input: Input,
    pub output: Output,
    /// The card at the other end of the cable.
    peer: Weak<Wired>,
}

pub enum Input {
    Silence,
    /// One for each queue.
    Generators(Vec<Generator>),
    File(Box<Replay>),
    /// A file for several queues.
    Sorted(Box<Sorted>),
    Cable(CableEnd),
}

pub enum Output {
    Nowhere,
    File(Box<Recording>),
    Cable(CableEnd),
}

impl Input {
    pub fn replay(&self) -> Option<&Replay> {
        match self {
            Self::File(replay) => Some(replay),
            Self::Sorted(sorted) => Some(&sorted.replay),
            _ => None,
        }
    }
}

impl Wired {
    pub fn new(card: Arc<InProcess>, input: Input, output: Output) -> Arc<Self> {
        let wires = Mutex::new(Wires { input, output, peer: Weak::new() });
        Arc::new(Self { card, wires, broken: OnceLock::new() })
    }

    pub fn introduce(one: &Arc<Self>, other: &Arc<Self>) {
        one.wires().peer = Arc::downgrade(other);
        other.wires().peer = Arc::downgrade(one);
    }

    pub fn wires(&self) -> MutexGuard<'_, Wires> {
        self.wires.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the card send what it has, and receive from a cable.
    pub fn step(&self) -> Result<()> {
        self.step_for(0, 0)
    }

    /// The same, and takes up to `wanted` frames for `queue` from a file or a generator.
    ///
    /// Taking no more than the program asks for leaves nothing in the ring when it stops.
    fn step_for(&self, queue: usize, wanted: usize) -> Result<()> {
        if let Some(peer) = self.turn(queue, wanted) {
            // Nobody may be using the other card just now, and frames must cross both ways.
            peer.turn(0, 0);
            self.turn(0, 0);
        }
        self.check()
    }

    /// Lets the card receive for `queue`, and returns the frames' timestamp if they come from a file.
    pub fn fetch(&self, queue: u16, wanted: usize) -> Result<Option<Time>> {
        let (queue, mut timestamp) = (queue.into(), None);
        match &mut self.wires().input {
            Input::File(replay) => {
                let Upcoming::At(time) = replay.upcoming(Duration::ZERO)? else { return Ok(None) };
                timestamp = Some(time);
                replay.only_at = timestamp;
            }
            Input::Sorted(sorted) => {
                sorted.read_ahead(&self.card, queue, wanted)?;
                let Some(time) = sorted.lines[queue].open_next() else { return Ok(None) };
                timestamp = Some(time);
            }
            _ => {}
        }
        self.step_for(queue, wanted).map(|()| timestamp)
    }

    /// Lets the card send what `enqueue` puts on `queue`. That says how many frames they are, and
    /// their timestamp for a recording.
    pub fn transmit(
        &self,
        queue: u16,
        enqueue: impl FnOnce() -> Result<(usize, Option<Time>)>,
    ) -> Result<()> {
        // Under the lock, or another thread's step could record the frames before their time is known.
        let mut wires = self.wires();
        let (frames, timestamp) = enqueue()?;
        if let Output::File(recording) = &mut wires.output {
            recording.stamp(queue, timestamp, frames);
        }
        drop(wires);
        self.step()
    }

    /// Steps the card, and returns whether a receive is due whatever its ring holds.
    pub fn has_news(&self) -> bool {
        let is_endless = matches!(self.wires().input, Input::Generators(_));
        is_endless || self.step().is_err()
    }

    /// What comes next for `queue`, given the timestamp of any replayed frames `waiting` in its ring.
    pub fn upcoming(
        &self,
        queue: u16,
        waiting: Option<Time>,
        patience: Duration,
    ) -> Result<Upcoming> {
        let queue = usize::from(queue);
        let next = match (&mut self.wires().input, waiting) {
            (Input::File(_), Some(timestamp)) => return Ok(Upcoming::At(timestamp)),
            (Input::File(replay), None) => return replay.upcoming(patience),
            (Input::Silence, _) => return Ok(Upcoming::Silent),
            (Input::Generators(_) | Input::Cable(_), _) => return Ok(Upcoming::Live),
            (Input::Sorted(sorted), Some(_)) => {
                Next::Known(Upcoming::At(sorted.lines[queue].clock()))
            }
            (Input::Sorted(sorted), None) => sorted.read_ahead(&self.card, queue, 1)?,
        };
        // Waiting on the pipe itself would keep the other queues from the card.
        if let Next::NotBefore(_) | Next::Known(Upcoming::Pending) = next {
            thread::sleep(NAP.min(patience));
        }
        // With `Pending`, two threads that each merge two files could wait for each other for ever.
        Ok(match next {
            Next::Known(upcoming) => upcoming,
            Next::NotBefore(time) => Upcoming::At(time),
        })
    }

    /// If the card is a virtual function, what its PF allows and what has happened on its wire.
    pub fn vf(&self) -> Option<(Vf, Totals)> {
        self.card.with_card(|card| Some((card.config().vf?, card.totals())))
    }

    /// Flushes the output file, and returns whether a pipe's reader lags.
    pub fn is_held_back(&self) -> Result<bool> {
        self.with_recording(|recording| Ok(!recording.flush()?))
    }

    /// Fails if the driver has ever broken a rule, or if the output file cannot be written.
    pub fn check(&self) -> Result<()> {
        let violations = self.card.with_card(|card| card.take_violations());
        if let Some(violation) = violations.into_iter().find(Violation::is_error) {
            self.broken.get_or_init(|| violation.to_error());
        }
        match self.broken.get() {
            Some(broken) => Err(broken.clone()),
            None => self.with_recording(Recording::tend),
        }
    }

    /// Applies `action` to the output file, if there is one.
    pub fn with_recording<T: Default>(
        &self,
        action: impl FnOnce(&mut Recording) -> Result<T>,
    ) -> Result<T> {
        match &mut self.wires().output {
            Output::File(recording) => action(recording),
            _ => Ok(T::default()),
        }
    }

    /// Steps this card alone, and returns its peer.
    fn turn(&self, queue: usize, wanted: usize) -> Option<Arc<Self>> {
        let Wires { input, output, peer } = &mut *self.wires();
        let source: &mut dyn Source = match input {
            Input::Silence => &mut Silence,
            Input::Generators(generators) => &mut Rationed(&mut generators[queue], wanted),
            Input::Sorted(sorted) => &mut Rationed(&mut sorted.lines[queue], wanted),
            Input::File(replay) => &mut Rationed(&mut **replay, wanted),
            Input::Cable(end) => end,
        };
        let sink: &mut dyn Sink = match output {
            Output::Nowhere => &mut Discard,
            Output::File(recording) => &mut **recording,
            Output::Cable(end) => end,
        };
        self.card.step(source, sink);
        peer.upgrade()
    }
}

/// A source, and how many more of its frames may be taken.
struct Rationed<'a, S>(&'a mut S, usize);

impl<S: Source> Source for Rationed<'_, S> {
    fn peek(&mut self) -> Option<&[u8]> {
        if self.1 == 0 { None } else { self.0.peek() }
    }

    fn advance(&mut self) {
        self.1 = self.1.saturating_sub(1);
        self.0.advance();
    }

    fn waits(&self) -> bool {
        self.0.waits()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use ringway_core::{Platform, Space, Width};
    use ringway_linux::AddressSpace;
    use ringway_sim::CardConfig;

    #[test]
    fn a_broken_rule_is_not_lost_with_the_first_caller_that_hears_of_it() {
        let card = Arc::new(InProcess::new(CardConfig::default(), AddressSpace::new()));
        let wired = Wired::new(card.clone(), Input::Silence, Output::Nowhere);
        card.write(Space::Config, 4, Width::U16, 1 << 1).unwrap(); // Memory space on.
        wired.step().unwrap();
        card.write(Space::Bar(0), 0x6018, Width::U16, 1).unwrap(); // Half of a register.
        for _ in 0..2 {
            assert_eq!(wired.step().unwrap_err().kind(), ErrorKind::RuleBroken);
        }
    }
}
