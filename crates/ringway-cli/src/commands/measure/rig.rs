//! The two ports and the clock, behind a trait so that tests can model them.

use std::time::{Duration, Instant};

use ringway::{Batch, Cause, Context, Pool, Port, Result, RxQueue, TxQueue};

use crate::commands::generate::traffic::Traffic;

/// Receiving gets this many batches for each that is sent, so that the ring catches up.
const RECEIVE_TURNS: usize = 4;

/// Port A is `side` 0 and port B is 1. Nothing waits.
pub trait Rig {
    fn now(&self) -> Duration;

    /// Lines up the next frame of `traffic`, and returns false if there is no room.
    fn stage(&mut self, side: usize, traffic: &mut Traffic) -> Result<bool>;

    /// Hands the port what it takes of the frames that are lined up, and returns how many.
    fn send(&mut self, side: usize) -> Result<usize>;

    /// Forgets the frames that are lined up.
    fn unstage(&mut self, side: usize) -> Result<()>;

    /// Sends one frame ahead of those, if the port has room.
    fn send_one(&mut self, side: usize, frame: &[u8]) -> Result<()>;

    /// Shows `each` some frames that have arrived, and when.
    fn receive(&mut self, side: usize, each: impl FnMut(Duration, &[u8])) -> Result<()>;

    /// How many frames from `side` to the other the ports themselves have dropped so far.
    fn missed(&self, side: usize) -> u64;
}

struct Side {
    rx: RxQueue,
    tx: TxQueue,
    staged: Batch,
}

pub struct Ports {
    /// Empty once closed.
    sides: Vec<Side>,
    ports: Vec<Port>,
    pool: Pool,
    /// Empty between calls.
    scratch: Batch,
    opened: Instant,
}

impl Ports {
    pub fn new(context: &Context, ports: Vec<Port>, batch: usize) -> Result<Self> {
        let config = ports[0].config();
        let mut pool = context.pool(4 * config.ring_size + 3 * batch, config)?;
        let side = |port: &Port| {
            let (rx, tx) = (port.rx_queue(0, &mut pool)?, port.tx_queue(0, &mut pool)?);
            Ok(Side { rx, tx, staged: Batch::new(&pool, batch)? })
        };
        let sides = ports.iter().map(side).collect::<Result<_>>()?;
        Ok(Self { sides, ports, scratch: Batch::new(&pool, batch)?, pool, opened: Instant::now() })
    }

    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    pub fn close(&mut self) -> Result<()> {
        self.sides.clear();
        self.ports[0].close().and(self.ports[1].close())
    }
}

impl Rig for Ports {
    fn now(&self) -> Duration {
        self.opened.elapsed()
    }

    #[inline]
    fn stage(&mut self, side: usize, traffic: &mut Traffic) -> Result<bool> {
        let frame = self.sides[side].staged.push(&mut self.pool, traffic.template())?;
        Ok(frame.map(|mut frame| traffic.stamp(&mut frame)).is_some())
    }

    fn send(&mut self, side: usize) -> Result<usize> {
        let Side { tx, staged, .. } = &mut self.sides[side];
        tx.send(&mut self.pool, staged)
    }

    fn unstage(&mut self, side: usize) -> Result<()> {
        self.sides[side].staged.clear(&mut self.pool)
    }

    fn send_one(&mut self, side: usize, frame: &[u8]) -> Result<()> {
        self.scratch.push(&mut self.pool, frame)?;
        self.sides[side].tx.send(&mut self.pool, &mut self.scratch)?;
        self.scratch.clear(&mut self.pool)
    }

    fn receive(&mut self, side: usize, mut each: impl FnMut(Duration, &[u8])) -> Result<()> {
        for _ in 0..RECEIVE_TURNS {
            if self.sides[side].rx.recv(&mut self.pool, &mut self.scratch)? == 0 {
                break;
            }
            let now = self.now();
            self.scratch.iter().for_each(|frame| each(now, frame));
            self.scratch.clear(&mut self.pool)?;
        }
        Ok(())
    }

    fn missed(&self, side: usize) -> u64 {
        let (from, to) = (self.ports[side].counters(), self.ports[1 - side].counters());
        from.tx_unsent + to.drops.get(Cause::Missed) + to.drops.get(Cause::DeviceFault)
    }
}
