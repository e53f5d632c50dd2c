//! The ring engine's lane: one closed ring from an input to all its outputs.

use super::stall::{LOSSLESS_PATIENCE, Stall};
use super::verdicts::{Job, Verdicts};
use super::{dispatch::Exits, lane::Lane, post::Outbox, setup::Setup};
use crate::port_state::Running;
use crate::{Cause, Counters, Function, Port, PortId, Result, Time};
use ringway_core::{
    ClosedRing, ClosedRx, Extent, MIN_FRAME, SKIP_ALL, Upcoming, Window, handed_to, max_frame,
};
use ringway_linux::Wakeup;
use std::{iter::zip, time::Duration};

#[repr(align(64))] // Workers must not share a cache line.
pub struct RingLane {
    // The queues come first, so that DMA stops before the ring is dropped.
    input: Running,
    /// In the order of the ring's outputs.
    outputs: Vec<Output>,
    ring: ClosedRing,
    wakeup: Option<Wakeup>,
    batch: usize,
    /// The batch's size while nothing limits it.
    full_batch: usize,
    verdicts: Verdicts,
    /// The position in `outputs` of the usual port.
    usual: usize,
    jobs: Vec<Job>,
    outcome: Counters,
    stall: Stall,
}

struct Output {
    queue: Running,
    port: PortId,
    max_frame: usize,
}

/// A lane whose outputs have not been started yet.
struct Input {
    queue: Running,
    rx: Box<dyn ClosedRx>,
    window: Window,
}

/// Makes a lane for each port on receive queue `queue`, with a transmit queue on each output.
///
/// A frame from another worker is in no ring's buffer, so those get a pool and queues of their own.
pub fn lanes(setup: &mut Setup<'_>, queue: u16) -> Result<(Vec<RingLane>, Option<Exits>)> {
    let start_input = |(id, port): (PortId, &Port)| {
        let window = Window::new(setup.context.pool(port.config().ring_size, &setup.widest)?);
        let (queue, rx) = port.shared().start_closed_rx(queue, &window)?;
        Ok((Input { queue, rx, window }, setup.verdicts(id)))
    };
    // All inputs first, because starting an output empties its file.
    let mut inputs = setup.ports().map(start_input).collect::<Result<Vec<_>>>()?;
    setup.check_inputs(inputs.iter_mut().map(|(input, _)| input.rx.upcoming(Duration::ZERO)))?;
    let lanes = inputs.into_iter().map(|(input, verdicts)| RingLane::new(input, verdicts, setup));
    let lanes = lanes.collect::<Result<_>>()?;
    let exits = setup.hands_over.then(|| Exits::new(setup, setup.pool(1)?));
    Ok((lanes, exits.transpose()?))
}

impl RingLane {
    fn new(input: Input, verdicts: Verdicts, setup: &mut Setup<'_>) -> Result<Self> {
        let (mut rings, mut outputs, batch) = (Vec::new(), Vec::new(), setup.batch);
        for port in verdicts.allowed.iter() {
            let shared = setup.all_ports[port.index()].shared();
            let (queue, ring) = shared.start_closed_tx(setup.next_tx_queue(port), &input.window)?;
            outputs.push(Output { queue, port, max_frame: max_frame(&shared.config) });
            rings.push(ring);
        }
        let mut lane = Self {
            wakeup: input.queue.wakeup()?,
            input: input.queue,
            outputs,
            ring: ClosedRing::new(input.window, input.rx, rings),
            batch,
            full_batch: batch,
            verdicts,
            usual: 0,
            jobs: Vec::with_capacity(batch),
            outcome: Counters::default(),
            stall: Stall::default(),
        };
        lane.find_usual();
        Ok(lane)
    }

    fn find_usual(&mut self) {
        let usual = self.verdicts.usual();
        self.usual = self.outputs.iter().position(|output| output.port == usual).unwrap_or(0);
    }

    /// Gives the whole window to the usual output, unless a frame's length needs attention.
    #[inline(always)]
    fn send_usual(&mut self) -> Result<bool> {
        let taken = self.send(self.usual, None).map_err(|error| self.move_on_after(error))?;
        self.outcome.forwarded += taken as u64;
        Ok(taken > 0)
    }

    /// Finishes a window whose usual output failed, which by then had its slots.
    #[cold]
    fn move_on_after(&mut self, error: crate::Error) -> crate::Error {
        self.outcome.forwarded += self.ring.window.count() as u64;
        if self.send_the_rest(true, 0, &mut None).is_ok() {
            self.ring.advance().ok();
        }
        error
    }

    /// Has the other outputs skip a window that `is_sent` the usual way, or else sorts it.
    ///
    /// A failure spares no output and moves the window on, so that the rings stay in step.
    #[inline(never)]
    fn send_the_rest(
        &mut self,
        is_sent: bool,
        exceptions: usize,
        exits: &mut Option<Exits>,
    ) -> Result<()> {
        let usual = self.usual;
        let others = (0..self.outputs.len()).filter(|&output| output != usual);
        let sent = match is_sent {
            true => {
                others.map(|it| self.send(it, Some(&SKIP_ALL)).map(drop)).fold(Ok(()), Result::and)
            }
            false => self.send_sorted(exceptions, exits.as_mut().and_then(|it| it.outbox.as_mut())),
        };
        sent.inspect_err(|_| drop(self.ring.advance()))
    }

    /// Gives each output the frames that are meant for it, and has it skip the others.
    fn send_sorted(&mut self, exceptions: usize, outbox: Option<&mut Outbox>) -> Result<()> {
        self.verdicts.plan(self.ring.window.count(), exceptions, &mut self.jobs);
        self.find_usual();
        if let Some(outbox) = outbox {
            self.hand_over(exceptions, outbox);
        }
        for mut frame in self.ring.window.frames().each().filter(|frame| frame.len() < MIN_FRAME) {
            frame.resize(MIN_FRAME).ok();
        }
        let (mut chosen, mut sent) = (SKIP_ALL, Ok(0));
        for index in 0..self.outputs.len() {
            let Output { port, max_frame, .. } = self.outputs[index];
            let extents = self.ring.window.slots().1;
            for ((job, &extent), chosen) in zip(zip(&mut self.jobs, extents), &mut chosen) {
                let (is_wanted, fits) =
                    (job.waiting.contains(port), extent.frame_len() <= max_frame);
                *chosen = if is_wanted && fits { extent } else { Extent::new(0) };
                if is_wanted {
                    job.finish(port, if fits { Ok(()) } else { Err(Cause::TooLong) });
                }
            }
            sent = sent.and(self.send(index, Some(&chosen)));
        }
        self.jobs.drain(..).for_each(|job| job.settle(&mut self.outcome));
        sent.map(drop)
    }

    /// Copies out the frames that are for other workers. Every output then skips their slots.
    fn hand_over(&mut self, exceptions: usize, outbox: &mut Outbox) {
        let (input, timestamp) = (self.verdicts.input, self.ring.window.timestamp);
        let mut frames = self.ring.window.frames().each().enumerate();
        for &(position, verdict) in self.verdicts.exceptions(exceptions).iter() {
            if let Some(address) = handed_to(verdict)
                && let Some((_, frame)) = frames.find(|(at, _)| *at == position)
            {
                self.jobs[position].hand_over(outbox.put(address, input, timestamp, &frame));
            }
        }
        outbox.send();
    }

    #[inline(always)]
    fn send(&mut self, output: usize, chosen: Option<&[Extent]>) -> Result<usize> {
        self.ring.send(output, chosen).map_err(|error| self.outputs[output].queue.port.blame(error))
    }

    /// Puts the name of the port that is likeliest to be at fault into an error.
    #[cold]
    fn blame(&mut self, error: crate::Error) -> crate::Error {
        let output = self.ring.lagging_output().map(|output| &self.outputs[output].queue);
        let is_input = error.kind() == crate::ErrorKind::BadCapture;
        output.filter(|_| !is_input).unwrap_or(&self.input).port.blame(error)
    }
}

impl Lane for RingLane {
    type Shared = Option<Exits>;

    #[inline(always)]
    fn exits(exits: &mut Self::Shared) -> Option<&mut Exits> {
        exits.as_mut()
    }

    fn id(&self) -> PortId {
        self.verdicts.input
    }

    fn outcome(&self) -> &Counters {
        &self.outcome
    }

    #[inline(always)]
    fn serve(
        &mut self,
        exits: &mut Self::Shared,
        function: &mut (impl Function + ?Sized),
        now: Time,
    ) -> Result<usize> {
        let received = self.ring.receive(self.batch).map_err(|error| self.blame(error))?;
        if received == 0 {
            return Ok(0);
        }
        self.ring.window.frames().each().for_each(|frame| function.prefetch(&frame));
        let exceptions = self.verdicts.decide(function, self.ring.window.frames(), now);
        let is_sent = exceptions == 0 && self.send_usual()?;
        if !is_sent || self.outputs.len() > 1 {
            self.send_the_rest(is_sent, exceptions, exits)?;
        }
        self.ring.advance().map(|()| received).map_err(|error| self.blame(error))
    }

    fn limit_batch(&mut self, frames: u64) -> Result<()> {
        self.batch = frames.min(self.full_batch as u64) as usize;
        Ok(())
    }

    fn is_blocked(&self) -> bool {
        self.ring.unsent() > 0
    }

    fn unblock(&mut self, _: &mut Self::Shared, insists: bool) -> Result<()> {
        self.ring.recycle().map_err(|error| self.blame(error))?;
        let position = self.ring.window.first() + self.ring.window.buffers().len();
        let stuck_for = self.stall.observe(position as u64, self.ring.unsent());
        if insists && stuck_for >= LOSSLESS_PATIENCE && !self.ring.is_held_back()? {
            let lagging = self.ring.lagging_output().unwrap_or(self.usual);
            return Err(self.outputs[lagging].queue.stalled(LOSSLESS_PATIENCE));
        }
        Ok(())
    }

    fn is_drained(&mut self, _: &mut Self::Shared, _: bool) -> Result<bool> {
        Ok(!self.is_blocked() && !self.ring.is_held_back()?)
    }

    fn abandon(&mut self, _: &mut Self::Shared) -> Result<()> {
        Ok(()) // It never holds a frame between polls.
    }

    fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        self.ring.upcoming(patience).map_err(|error| self.input.port.blame(error))
    }

    fn wakeup(&self) -> Option<&Wakeup> {
        self.wakeup.as_ref()
    }

    fn arm(&mut self, _: &mut Self::Shared) -> Result<bool> {
        Ok(self.input.arm(self.wakeup.as_ref())? && !self.ring.has_frame())
    }
}
