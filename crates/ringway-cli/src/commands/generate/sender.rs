//! The loop that fills batches as they fall due and sends them.

use std::{
    slice, thread,
    time::{Duration, Instant},
};

use ringway::{Batch, Cause, Context, ErrorKind, Pool, Port, Result, TxQueue};
use ringway_core::{MIN_FRAME, count_drops, error};

use super::{
    pacer::Pacer,
    source::{Source, Supply},
};
use crate::{
    options::Shared,
    report::PortReport,
    run::{Job, STOP_PATIENCE},
    units::Rate,
};

/// A sleep may overshoot by about this much, so shorter waits spin.
const NAP: Duration = Duration::from_micros(200);
/// How long a device may take no frame. A link that drops can need nine seconds to return.
const DEVICE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Sender {
    /// `None` once stopped.
    tx: Option<TxQueue>,
    port: Port,
    pool: Pool,
    batch: Batch,
    source: Source,
    pacer: Option<Pacer>,
    /// When the first frame was due.
    started: Option<Instant>,
    /// How many more frames to take from the source.
    wanted: u64,
    /// Since when the device has had frames to send and has taken no more.
    stuck_since: Option<Instant>,
    /// A file's failure, which is kept until the frames before it have left.
    ending: Result<()>,
}

impl Sender {
    pub fn new(
        context: &Context,
        port: Port,
        source: Source,
        rate: Option<Rate>,
        shared: &Shared,
    ) -> Result<Self> {
        let mut pool = context.pool(port.config().ring_size + shared.batch, port.config())?;
        Ok(Self {
            batch: Batch::new(&pool, shared.batch)?,
            tx: Some(port.tx_queue(0, &mut pool)?),
            port,
            pool,
            source,
            pacer: rate.map(Pacer::new),
            started: None,
            wanted: shared.count.unwrap_or(u64::MAX),
            stuck_since: None,
            ending: Ok(()),
        })
    }

    /// Adds the frames that are due at `now`. If there are none, it may sleep up to `patience`.
    fn fill(&mut self, now: Instant, patience: Duration) {
        let elapsed = self.started.map_or(Duration::ZERO, |started| now - started);
        for _ in self.batch.len()..self.batch.capacity() {
            if self.wanted == 0 {
                return;
            }
            let delay = self.pacer.as_ref().map_or(Duration::ZERO, |pacer| pacer.delay(elapsed));
            if !delay.is_zero() {
                if self.batch.is_empty() && delay > NAP {
                    thread::sleep(patience.min(delay - NAP));
                }
                return;
            }
            match self.source.supply(&mut self.pool, &mut self.batch) {
                Ok(Supply::Frame(length)) => {
                    self.wanted -= 1;
                    self.started.get_or_insert(now);
                    if let Some(pacer) = &mut self.pacer {
                        pacer.spend(length.max(MIN_FRAME));
                    }
                }
                Ok(Supply::Dropped) => {}
                Ok(Supply::Pending) if self.batch.is_empty() => return self.source.wait(patience),
                Ok(Supply::Pending | Supply::Full) => return,
                ended => (self.wanted, self.ending) = (0, ended.map(drop)),
            }
        }
    }

    /// Sends what fits, and returns whether the source has ended and every frame has left.
    fn send(&mut self, now: Instant) -> Result<bool> {
        let Some(tx) = &mut self.tx else { return Ok(true) };
        if tx.send(&mut self.pool, &mut self.batch)? > 0 {
            self.stuck_since = None;
            return Ok(false);
        }
        let is_held_back = ringway::unstable::is_held_back(tx, &mut self.pool)?;
        if self.batch.is_empty() {
            if self.wanted > 0 {
                return Ok(false);
            }
            match tx.flush(&mut self.pool, NAP) {
                Err(late) if late.kind() == ErrorKind::Timeout => {}
                flushed => return flushed.map(|()| true),
            }
        }
        if is_held_back {
            self.stuck_since = None;
            thread::sleep(NAP);
        } else if now - *self.stuck_since.get_or_insert(now) > DEVICE_PATIENCE {
            let cause = format!("{}: no frame has left for {DEVICE_PATIENCE:?}", self.port.name());
            let fix = "check the link, and that whatever is at its other end takes frames";
            return Err(error(ErrorKind::Timeout, cause, fix));
        }
        Ok(false)
    }
}

impl Job for Sender {
    fn work(&mut self, slice: Duration) -> Result<bool> {
        let mut now = Instant::now();
        let end = now + slice;
        while now < end {
            self.fill(now, end - now);
            if self.send(now)? {
                return Ok(true);
            }
            now = Instant::now();
        }
        Ok(false)
    }

    fn stop(&mut self) -> Result<()> {
        self.wanted = 0;
        let drained = self.work(STOP_PATIENCE).map(drop);
        self.tx = None;
        let closed = self.port.close();
        self.ending.clone().and(drained).and(closed)
    }

    fn ports(&self) -> &[Port] {
        slice::from_ref(&self.port)
    }

    fn reports(&self) -> Vec<PortReport> {
        let mut report = PortReport::new(&self.port, self.port.counters());
        self.source.describe(&mut report);
        if self.tx.is_none() {
            count_drops(&mut report.counters.drops, Cause::Stopped, self.batch.len() as u64);
        }
        vec![report]
    }
}
