//! The real ring on plain memory, put into any saved state and taken one step further.

use super::super::packed_tx::{PackedTxRing, Progress};
use super::super::{ClosedRxRing, ClosedTxRing, ReceiveLimits, tails_only::TailsOnly};
use super::device::{self, Output, Queue, Verdict, length_in, require};
use super::packed::{self, Watched};
use alloc::{
    boxed::Box, collections::VecDeque, string::String, string::ToString, sync::Arc, vec, vec::Vec,
};
use core::iter;
use ringway_core::{ClosedRing, Config, Descriptors, DmaHold, Doorbell, Extent, Window, new_pool};
use std::sync::Mutex;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub size: usize,
    pub interval: usize,
    pub outputs: usize,
    /// Whether the outputs are virtual functions, with done bits and no null descriptors.
    pub is_packed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    /// TinyNF's own: the receive tail moves only while a frame is processed.
    RecyclesOnlyWithFrames,
    /// Recycling follows the first output's head alone.
    IgnoresLastOutput,
    NeverAsksForTheHead,
    /// Every frame goes to every output.
    SkipsNothing,
    /// A packed ring has no descriptor to spare for its context.
    ForgetsTheContext,
    /// A packed ring takes its frames for sent as soon as it has described them.
    TrustsStaleDoneBits,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    position: [usize; 3],
    /// The words of the receive ring, then of each transmit ring and its head.
    memory: Vec<u64>,
    rx: Queue,
    outputs: Vec<Output>,
    /// What each packed ring remembers.
    progress: Vec<Progress>,
    /// The slots of the frames that have arrived and that the function has not seen, in order.
    unseen: VecDeque<usize>,
    size: usize,
}

impl State {
    /// Whether everything that came has left, and the receiver has all the room that it can have.
    pub fn is_at_rest(&self) -> bool {
        self.unseen.is_empty()
            && self.outputs.iter().all(|output| output.due.is_empty())
            && self.rx.owned(self.size).count() == self.size - 1
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Arrive,
    /// The device completes a receive descriptor with an impossible length.
    ArriveDamaged,
    Transmit(usize),
    /// A write-back that was asked for. It comes at any time, with the head as it is by then (N4).
    WriteHead(usize),
    /// The oldest done bit that was asked for, however late.
    WriteDone(usize),
    /// The engine takes up to `most` frames. Each bit of `verdicts` is one frame on one output.
    Poll {
        most: usize,
        verdicts: u32,
    },
}

impl Step {
    /// Whether a fair device or a running program takes it sooner or later. Frames need not come.
    pub fn is_owed(self) -> bool {
        !matches!(self, Self::Arrive | Self::ArriveDamaged)
    }
}

pub struct World {
    shape: Shape,
    bug: Option<Bug>,
    ring: ClosedRing,
    packed: Vec<Watched>,
    /// The descriptors of each transmit ring.
    tx_size: usize,
    buffers: Vec<u64>,
    /// In the order of `State::memory`.
    memory: Vec<Descriptors>,
    /// Tail writes as queue and value, the receive queue being number 0.
    tails: Arc<Mutex<Vec<(usize, usize)>>>,
    holds: Vec<DmaHold>,
}

impl World {
    pub fn new(shape: Shape, bug: Option<Bug>) -> (Self, State) {
        let (space, tails) = (ringway_linux::AddressSpace::new(), Arc::<Mutex<Vec<_>>>::default());
        let written = Arc::clone(&tails);
        let note = move |queue, tail| written.lock().unwrap().push((queue as usize, tail as usize));
        let platform = Arc::new(TailsOnly(space.clone(), note));
        let config = Config::default();
        let window = Window::new(new_pool(&*space, shape.size, &config).unwrap());
        let allocate = |count| Descriptors::new(&*platform, count).unwrap();
        let doorbell = |queue: usize| Doorbell::new(platform.clone(), 0, queue as u32);

        let mut memory = vec![allocate(shape.size)];
        let (rx, hold) = ClosedRxRing::new(
            memory[0].clone(),
            doorbell(0),
            &window,
            &config,
            ReceiveLimits::exact(&config),
        )
        .unwrap();
        let (mut holds, mut outputs, mut packed) = (vec![hold], Vec::new(), Vec::new());
        let has_spare = shape.is_packed && bug != Some(Bug::ForgetsTheContext);
        let tx_size = shape.size + usize::from(has_spare);
        for output in 0..shape.outputs {
            let own = [allocate(tx_size), allocate(1)];
            let mut seen = own.clone();
            if bug == Some(Bug::IgnoresLastOutput) && output > 0 {
                seen[1] = memory[2].clone();
            }
            let tail = doorbell(1 + output);
            if shape.is_packed {
                let [ring, _] = seen;
                (0..tx_size).for_each(|index| packed::mark_done(&ring, index));
                let (tx, hold) =
                    PackedTxRing::new(ring, tail, &window, &config, shape.interval).unwrap();
                packed.push(Watched::new(tx));
                holds.push(hold);
                outputs.push(Box::new(packed[output].clone()) as _);
            } else {
                let (tx, hold) =
                    ClosedTxRing::new(seen, tail, &window, &config, shape.interval).unwrap();
                holds.push(hold);
                outputs.push(tx.start());
            }
            memory.extend(own);
        }
        let buffers = window.buffers().to_vec();
        let ring = ClosedRing::new(window, rx.start().unwrap(), outputs);

        let mut state = State {
            position: [0; 3],
            memory: Vec::new(),
            rx: Queue::default(),
            outputs: vec![Output::default(); shape.outputs],
            progress: Vec::new(),
            unseen: VecDeque::new(),
            size: shape.size,
        };
        let world = Self { shape, bug, ring, packed, tx_size, buffers, memory, tails, holds };
        world.apply_tails(&mut state).unwrap();
        world.save(&mut state);
        (world, state)
    }

    /// Everything that can happen next.
    pub fn steps(&self, state: &State) -> Vec<Step> {
        let mut steps = Vec::new();
        if state.rx.head != state.rx.tail {
            steps.extend([Step::Arrive, Step::ArriveDamaged]);
        }
        for (index, output) in state.outputs.iter().enumerate() {
            steps.extend((output.queue.head != output.queue.tail).then_some(Step::Transmit(index)));
            steps.extend(output.owes_head.then_some(Step::WriteHead(index)));
            steps.extend(output.owes_done.front().map(|_| Step::WriteDone(index)));
        }
        // One more than there are, so that the ring has to find their end by itself.
        for most in 1..=state.unseen.len() + 1 {
            let bits = most.min(state.unseen.len()) * self.shape.outputs;
            steps.extend((0..1 << bits).map(|verdicts| Step::Poll { most, verdicts }));
        }
        steps
    }

    pub fn take(&mut self, before: &State, step: Step) -> Result<State, String> {
        let mut state = before.clone();
        self.restore(&state);
        match step {
            Step::Arrive | Step::ArriveDamaged => {
                let is_frame = matches!(step, Step::Arrive);
                state.unseen.extend(is_frame.then_some(state.rx.head));
                device::receive(&mut state.rx, &self.memory[0], &self.buffers, is_frame)?;
            }
            Step::Transmit(index) => {
                let ring = &self.memory[1 + 2 * index];
                let output = &mut state.outputs[index];
                let transmit =
                    if self.shape.is_packed { packed::transmit } else { device::transmit };
                transmit(output, ring, &self.buffers, self.shape.interval)?;
                output.owes_head &= self.bug != Some(Bug::NeverAsksForTheHead);
            }
            Step::WriteHead(index) => {
                self.memory[2 + 2 * index][0].set(0, state.outputs[index].queue.head as u64);
                state.outputs[index].owes_head = false;
            }
            Step::WriteDone(index) => {
                let done = state.outputs[index].owes_done.pop_front().unwrap();
                packed::mark_done(&self.memory[1 + 2 * index], done);
            }
            Step::Poll { most, verdicts } => self.poll(&mut state, most, verdicts)?,
        }
        self.save(&mut state);
        if let Step::Poll { .. } = step {
            self.check_untouched(before, &state)?;
        }
        device::check_owners(state.rx, &self.sending(&state), &state.unseen, state.size)?;
        Ok(state)
    }

    /// The slots whose buffers an output may still read.
    fn sending(&self, state: &State) -> Vec<usize> {
        let outputs = state.outputs.iter();
        match self.shape.is_packed {
            true => outputs.flat_map(|output| output.due.clone()).collect(),
            false => outputs.flat_map(|output| output.queue.owned(state.size)).collect(),
        }
    }

    /// The calls that the ring engine makes in one poll.
    fn poll(&mut self, state: &mut State, most: usize, verdicts: u32) -> Verdict {
        let failed = |error: ringway_core::Error| error.to_string();
        if self.bug == Some(Bug::TrustsStaleDoneBits) {
            self.recycle_on_stale_bits();
        }
        let frames = match self.bug {
            Some(Bug::RecyclesOnlyWithFrames) => self.ring.harvest(most),
            _ => self.ring.receive(most),
        };
        let frames = frames.map_err(failed)?;
        if frames > 0 {
            let slots: Vec<_> = (self.ring.window.first()..).take(frames).collect();
            let owned: Vec<_> = state.rx.owned(state.size).chain(self.sending(state)).collect();
            for (frame, &slot) in self.ring.window.frames().each().zip(&slots) {
                let is_next =
                    state.unseen.pop_front() == Some(slot) && frame.len() == length_in(slot);
                require(is_next, "the function saw a frame out of turn")?;
                require(!owned.contains(&slot), "a buffer has two owners")?;
            }
            for (index, output) in state.outputs.iter_mut().enumerate() {
                let goes = |frame: usize| verdicts >> (frame * self.shape.outputs + index) & 1 == 1;
                output
                    .due
                    .extend((0..frames).filter(|&frame| goes(frame)).map(|frame| slots[frame]));
                let length = |frame| if goes(frame) { length_in(slots[frame]) as u16 } else { 0 };
                let chosen: Vec<_> = (0..frames).map(length).map(Extent::new).collect();
                let takes_all = (0..frames).all(goes) || self.bug == Some(Bug::SkipsNothing);
                let chosen =
                    if (0..frames).any(goes) { &chosen[..] } else { &ringway_core::SKIP_ALL };
                let taken = self.ring.send(index, Some(chosen).filter(|_| !takes_all));
                require(taken.map_err(failed)? == frames, "an output refused the window")?;
            }
            self.ring.advance().map_err(failed)?;
        }
        self.apply_tails(state)
    }

    /// Lets the ring see done bits that the device has not written.
    fn recycle_on_stale_bits(&mut self) {
        let descriptors = || self.memory[1..].iter().flat_map(|ring| ring.iter());
        let words: Vec<_> = descriptors().map(|it| it.get(1)).collect();
        descriptors().for_each(|it| it.set(1, u64::MAX));
        self.ring.recycle().unwrap();
        descriptors().zip(words).for_each(|(it, word)| it.set(1, word));
    }

    fn apply_tails(&self, state: &mut State) -> Verdict {
        for (queue, tail) in self.tails.lock().unwrap().drain(..) {
            match queue {
                0 => state.rx.move_tail(tail, state.size)?,
                _ => state.outputs[queue - 1].queue.move_tail(tail, self.tx_size)?,
            }
        }
        Ok(())
    }

    /// The driver must leave alone the descriptors that the device owns (rule R7).
    fn check_untouched(&self, before: &State, after: &State) -> Verdict {
        let (size, tx_size) = (self.shape.size, self.tx_size);
        let outputs = (0..).map(|output| (size + output * (tx_size + 1), tx_size));
        let rings = iter::once((0, size)).chain(outputs);
        let queues = iter::once(before.rx).chain(before.outputs.iter().map(|it| it.queue));
        let mut owned = queues
            .zip(rings)
            .flat_map(|(queue, (at, size))| queue.owned(size).map(move |slot| 2 * (at + slot)));
        let is_same = |word: usize| before.memory[word..word + 2] == after.memory[word..word + 2];
        require(owned.all(is_same), "a descriptor was changed under the device")
    }

    fn save(&self, state: &mut State) {
        state.position = self.ring.position();
        state.progress = self.packed.iter().map(Watched::progress).collect();
        let descriptors = self.memory.iter().flat_map(|ring| ring.iter());
        state.memory = descriptors.flat_map(|it| [it.get(0), it.get(1)]).collect();
    }

    fn restore(&mut self, state: &State) {
        self.ring.set_position(state.position);
        self.packed.iter().zip(&state.progress).for_each(|(ring, it)| ring.restore(it));
        let descriptors = self.memory.iter().flat_map(|ring| ring.iter());
        for (descriptor, words) in descriptors.zip(state.memory.chunks(2)) {
            descriptor.set(0, words[0]);
            descriptor.set(1, words[1]);
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.holds.drain(..).for_each(DmaHold::release);
    }
}
