//! Handing frames over: a bounded, wait-free queue of bytes from each worker to each other one.
//!
//! A frame is copied, so that every buffer stays in its own worker's pool.

use crate::{Cause, PortId, Result, Time};
use ringway_linux::Wakeup;
use rtrb::{Consumer, Producer, RingBuffer};
use std::hint::cold_path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst, fence};

/// Room for 3,400 short frames or 170 long ones.
const QUEUE_BYTES: usize = 256 << 10;
const LABEL_LEN: usize = 16;

/// What travels before a frame's bytes.
#[derive(Clone, Copy)]
pub struct Label {
    len: u16,
    pub input: PortId,
    pub note: u32,
    pub timestamp: Option<Time>,
}

impl Label {
    #[inline(always)]
    fn to_bytes(self) -> [u8; LABEL_LEN] {
        let small = u32::from(self.len)
            | (self.input.index() as u32) << 16
            | u32::from(self.timestamp.is_some()) << 24;
        let time = self.timestamp.unwrap_or_default().as_nanos();
        (u128::from(small) | u128::from(self.note) << 32 | u128::from(time) << 64).to_ne_bytes()
    }

    /// The first frame in `bytes` and its label, if all of it is there.
    #[inline(always)]
    fn read(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (label, rest) = bytes.split_first_chunk()?;
        let bits = u128::from_ne_bytes(*label);
        let label = Self {
            len: bits as u16,
            input: PortId::new(usize::from((bits >> 16) as u8)),
            note: (bits >> 32) as u32,
            timestamp: (bits >> 24 & 1 != 0).then_some(Time::from_nanos((bits >> 64) as u64)),
        };
        Some((label, rest.get(..label.len.into())?))
    }
}

/// Wakes a worker that sleeps.
#[repr(align(128))]
pub struct Bell {
    pub wakeup: Wakeup,
    is_heard: AtomicBool,
}

impl Bell {
    pub fn new() -> Result<Self> {
        Ok(Self { wakeup: Wakeup::manual()?, is_heard: false.into() })
    }

    /// Runs `sleep`, which must first look whether there is work. Any later ring fires the wakeup.
    pub fn listen<T>(&self, sleep: impl FnOnce() -> T) -> T {
        self.wakeup.clear();
        self.is_heard.store(true, Relaxed);
        fence(SeqCst); // With the one in `ring`: it sees this store, or `sleep` sees the work.
        let result = sleep();
        self.is_heard.store(false, Relaxed);
        result
    }

    /// Call it after making work. It writes nothing while the worker is awake.
    pub fn ring(&self) {
        fence(SeqCst);
        if self.is_heard.load(Relaxed) && self.is_heard.swap(false, Relaxed) {
            self.wakeup.fire();
        }
    }
}

/// Whether an inbox was ever sent a frame. Until then a poll reads this and not every queue.
///
/// It stays set, so that busy workers write nothing in common. The queues order the frames' bytes.
#[derive(Default)]
#[repr(align(128))]
struct InUse(AtomicBool);

/// One worker's ends of the queues to the others.
pub struct Outbox {
    /// By worker, and `None` for itself.
    chutes: Vec<Option<Chute>>,
    /// A bit for each worker whose chute has something.
    filled: u32,
    max_frame: usize,
}

#[repr(align(64))]
struct Chute {
    queue: Producer<u8>,
    /// A batch's frames wait here, so that the other worker's cache is disturbed once.
    waiting: Vec<u8>,
    /// How many more bytes are known to fit.
    room: usize,
    /// The other worker's, until the first frame has set it.
    in_use: Option<Arc<InUse>>,
    /// `None` if that worker never sleeps.
    bell: Option<Arc<Bell>>,
}

/// One worker's ends of the queues from the others.
#[repr(align(64))]
pub struct Inbox {
    slots: Vec<Slot>,
    in_use: Arc<InUse>,
    /// The slot that is read first. They take turns, so that none can starve another.
    first: usize,
    /// A frame that goes round its queue's end is joined here.
    joined: Vec<u8>,
}

#[repr(align(64))]
struct Slot(Consumer<u8>);

/// Connects workers that have these `bells`. Every queue holds a whole `batch` of any frames.
pub fn connect(
    bells: &[Option<Arc<Bell>>],
    batch: usize,
    max_frame: usize,
) -> Vec<(Outbox, Inbox)> {
    let longest = LABEL_LEN + max_frame;
    let ends = |_| {
        let outbox = Outbox { chutes: Vec::new(), filled: 0, max_frame };
        let (in_use, joined) = (Arc::default(), Vec::with_capacity(2 * longest));
        (outbox, Inbox { slots: Vec::new(), in_use, first: 0, joined })
    };
    let mut all: Vec<_> = bells.iter().map(ends).collect();
    for from in 0..bells.len() {
        for (to, bell) in bells.iter().enumerate() {
            let chute = (to != from).then(|| {
                let (queue, slot) = RingBuffer::new(QUEUE_BYTES.max(batch * longest));
                let (inbox, waiting) = (&mut all[to].1, Vec::with_capacity(batch * longest));
                let in_use = Some(Arc::clone(&inbox.in_use));
                inbox.slots.push(Slot(slot));
                Chute { queue, waiting, room: 0, in_use, bell: bell.clone() }
            });
            all[from].0.chutes.push(chute);
        }
    }
    all
}

impl Outbox {
    /// Takes a copy of one frame of a batch for `worker`, or says why it is lost.
    #[inline(always)]
    pub fn put(
        &mut self,
        (worker, note): (usize, u32),
        input: PortId,
        timestamp: Option<Time>,
        frame: &[u8],
    ) -> std::result::Result<(), Cause> {
        let Some(Some(chute)) = self.chutes.get_mut(worker) else { return Err(Cause::NoOutput) };
        if frame.len() > self.max_frame {
            return Err(Cause::TooLong);
        }
        let needed = LABEL_LEN + frame.len();
        if needed > chute.room {
            cold_path();
            chute.room = chute.queue.slots() - chute.waiting.len();
        }
        chute.room = chute.room.checked_sub(needed).ok_or(Cause::WorkerBusy)?;
        chute.waiting.extend(Label { len: frame.len() as u16, input, note, timestamp }.to_bytes());
        chute.waiting.extend_from_slice(frame);
        self.filled |= 1 << worker;
        Ok(())
    }

    /// Shows the other workers what was put since the last call.
    pub fn send(&mut self) {
        while self.filled != 0 {
            let worker = self.filled.trailing_zeros() as usize;
            self.filled &= self.filled - 1;
            let Some(Chute { queue, waiting, in_use, bell, .. }) = &mut self.chutes[worker] else {
                continue;
            };
            queue.push_entire_slice(waiting).expect("`put` saw room, which only grows");
            waiting.clear();
            if let Some(in_use) = in_use.take() {
                in_use.0.store(true, Relaxed);
            }
            bell.iter().for_each(|bell| bell.ring());
        }
    }
}

impl Inbox {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.in_use.0.load(Relaxed) || self.slots.iter().all(|slot| slot.0.is_empty())
    }

    /// Offers each queue's frames to `take` in order, until it returns false for one, which stays.
    #[inline(always)]
    pub fn offer(&mut self, mut take: impl FnMut(Label, &[u8]) -> Result<bool>) -> Result<()> {
        self.first = (self.first + 1) % self.slots.len();
        let (later, sooner) = self.slots.split_at_mut(self.first);
        for Slot(queue) in sooner.iter_mut().chain(later).filter(|slot| !slot.0.is_empty()) {
            let Ok(chunk) = queue.read_chunk(queue.slots()) else { continue };
            let ((mut rest, mut wrapped), mut taken) = (chunk.as_slices(), 0);
            let result = loop {
                let next = match Label::read(rest) {
                    None if !wrapped.is_empty() => join(&mut self.joined, rest, wrapped),
                    next => next,
                };
                let Some((label, frame)) = next else { break Ok(()) };
                let len = LABEL_LEN + frame.len();
                match take(label, frame) {
                    Ok(true) => taken += len,
                    refused => break refused.map(drop),
                }
                rest = match rest.get(len..) {
                    Some(after) => after,
                    None => &std::mem::take(&mut wrapped)[len - rest.len()..],
                };
            };
            chunk.commit(taken);
            result?;
        }
        Ok(())
    }
}

/// Reads the frame that begins with `start` and goes on in `wrapped`.
#[cold]
fn join<'a>(joined: &'a mut Vec<u8>, start: &[u8], wrapped: &[u8]) -> Option<(Label, &'a [u8])> {
    joined.clear();
    joined.extend_from_slice(start);
    joined.extend_from_slice(&wrapped[..wrapped.len().min(joined.capacity() - start.len())]);
    Label::read(joined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::thread;

    fn frame(number: u32) -> Vec<u8> {
        vec![number as u8; number as usize * 7 % 1519]
    }

    #[test]
    fn a_frame_wakes_a_worker_that_listens_and_no_other() {
        let bell = Arc::new(Bell::new().unwrap());
        let mut ends = connect(&[None, Some(Arc::clone(&bell))], 1, 1518);
        let mut fires = || {
            ends[0].0.put((1, 0), PortId::new(0), None, &[0; 60]).unwrap();
            ends[0].0.send();
            rustix::io::read(&bell.wakeup, &mut [0; 8]).is_ok()
        };
        assert_eq!([fires(), bell.listen(&mut fires), fires()], [false, true, false]);
    }

    #[test]
    fn a_frame_that_is_refused_is_offered_again_from_any_worker() {
        let mut ends = connect(&vec![None; 16], 1, 1518);
        for (from, (outbox, _)) in (0..).zip(&mut ends).skip(1) {
            outbox.put((0, from), PortId::new(0), None, &[0; 60]).unwrap();
            outbox.send();
        }
        let (inbox, mut senders) = (&mut ends[0].1, Vec::new());
        for count in 1..16 {
            assert!(!inbox.is_empty());
            let take_one = |label: Label, _: &[u8]| {
                let has_room = senders.len() < count;
                senders.extend(has_room.then_some(label.note));
                Ok(has_room)
            };
            inbox.offer(take_one).unwrap();
        }
        senders.sort();
        assert_eq!((senders, inbox.is_empty()), ((1..16).collect(), true));
    }

    #[test]
    fn frames_cross_threads_whole_and_in_order_however_they_wrap() {
        const FRAMES: u32 = 20_000;
        let mut ends = connect(&[None, None], 1, 1518);
        let ((_, mut inbox), (mut outbox, _)) = (ends.remove(1), ends.remove(0));
        let stamp = |number: u32| (number % 2 == 1).then_some(Time::from_nanos(number.into()));
        let sender = thread::spawn(move || {
            for number in 0..FRAMES {
                let input = PortId::new(number as usize % 64);
                while let Err(cause) = outbox.put((1, number), input, stamp(number), &frame(number))
                {
                    assert_eq!(cause, Cause::WorkerBusy);
                    thread::yield_now();
                }
                outbox.send();
            }
        });
        let (mut due, mut offers) = (0, 0);
        while !(sender.is_finished() && inbox.is_empty()) {
            let take = |label: Label, bytes: &[u8]| {
                assert_eq!((label.note, label.input.index()), (due, due as usize % 64));
                assert_eq!((label.timestamp, bytes), (stamp(due), &frame(due)[..]));
                offers += 1;
                due += u32::from(offers % 50 != 0);
                Ok(offers % 50 != 0)
            };
            inbox.offer(take).unwrap();
        }
        assert_eq!(due, FRAMES);
    }
}
