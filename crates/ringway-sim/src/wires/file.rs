//! Capture files as wires.

use super::{Sink, Source};
use ringway_capture::{Next, Progress, Reader, Writer};
use ringway_core::{Error, Result, Time, Upcoming};
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

/// Bounds one look at a file in which every frame is cut short.
const MOST_SKIPPED_AT_ONCE: usize = 4096;
/// How long frames may sit in a buffer while someone may be watching the output.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// How long closing waits for a pipe's reader.
const FINISH_PATIENCE: Duration = Duration::from_secs(2);

/// A lossless source that replays a capture as fast as the card takes it.
pub struct Replay {
    reader: Reader,
    truncated: u64,
    /// If set, the source pauses before the first frame with another timestamp.
    pub only_at: Option<Time>,
}

impl Replay {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { reader: Reader::open(path)?, truncated: 0, only_at: None })
    }

    /// What comes next, after waiting up to `patience` for a pipe. It fails from a cut onwards.
    pub fn upcoming(&mut self, patience: Duration) -> Result<Upcoming> {
        if !patience.is_zero() {
            self.reader.wait(patience);
        }
        for _ in 0..MOST_SKIPPED_AT_ONCE {
            match self.reader.peek()? {
                Next::Record(record) if record.is_truncated() => self.truncated += 1,
                Next::Record(record) => return Ok(Upcoming::At(record.time)),
                Next::Pending => break,
                Next::End => return Ok(Upcoming::Ended),
            }
            self.reader.advance();
        }
        Ok(Upcoming::Pending)
    }

    /// How many frames were left out because the file has only their start.
    pub fn truncated(&self) -> u64 {
        self.truncated
    }

    /// How much of the file has been read.
    pub fn progress(&self) -> Progress {
        self.reader.progress()
    }
}

impl Source for Replay {
    fn peek(&mut self) -> Option<&[u8]> {
        let Ok(Upcoming::At(time)) = self.upcoming(Duration::ZERO) else { return None };
        match self.reader.peek() {
            Ok(Next::Record(record)) if self.only_at.is_none_or(|only| only == time) => {
                Some(record.frame)
            }
            _ => None,
        }
    }

    fn advance(&mut self) {
        self.reader.advance();
    }

    fn waits(&self) -> bool {
        true
    }
}

/// A sink that writes a capture. It stalls the card while a pipe is backed up.
pub struct Recording {
    writer: Writer,
    /// The times for each queue's next frames, each with how many it is for.
    stamps: BTreeMap<usize, VecDeque<(Time, usize)>>,
    /// The queue whose frames come now.
    queue: usize,
    unflushed_since: Option<Instant>,
    failure: Option<Error>,
}

impl Recording {
    /// Makes sure that `path`, or standard output for `-`, can be written, and changes no file.
    pub fn reserve(path: &Path) -> Result<Self> {
        let writer = Writer::reserve(path)?;
        Ok(Self { writer, stamps: BTreeMap::new(), queue: 0, unflushed_since: None, failure: None })
    }

    /// Empties the file, so that it is a capture even if no frame comes.
    pub fn start(&mut self) -> Result<()> {
        self.writer.start()
    }

    /// Gives the next `frames` of `queue` that have none yet this timestamp, or the present.
    pub fn stamp(&mut self, queue: u16, timestamp: Option<Time>, frames: usize) {
        if frames > 0 {
            let stamps = self.stamps.entry(queue.into()).or_default();
            stamps.push_back((timestamp.unwrap_or_else(wall_clock), frames));
        }
    }

    /// Forgets the timestamps of the frames of `queue` that will not come after all.
    pub fn forget_stamps(&mut self, queue: u16) {
        self.stamps.remove(&queue.into());
    }

    /// Reports any failure to write, and hands on frames that have waited. Call it often.
    pub fn tend(&mut self) -> Result<()> {
        if self.unflushed_since.is_some_and(|since| since.elapsed() >= FLUSH_INTERVAL) {
            self.writer.flush()?;
            self.unflushed_since.take_if(|_| self.writer.is_flushed());
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Hands on all that goes without blocking, and returns whether a pipe has taken it all.
    pub fn flush(&mut self) -> Result<bool> {
        self.writer.flush().map(|()| self.writer.is_flushed())
    }

    /// Completes the file.
    pub fn finish(&mut self) -> Result<()> {
        let finished = self.writer.finish(Instant::now() + FINISH_PATIENCE);
        self.failure.take().map_or(finished, Err)
    }

    fn next_stamp(&mut self) -> Option<Time> {
        let stamps = self.stamps.get_mut(&self.queue)?;
        let (time, left) = stamps.front_mut()?;
        let time = *time;
        *left -= 1;
        if *left == 0 {
            stamps.pop_front();
        }
        Some(time)
    }
}

impl Sink for Recording {
    fn is_ready(&mut self) -> bool {
        self.writer.is_ready()
    }

    fn put(&mut self, frame: &[u8]) {
        let time = self.next_stamp().unwrap_or_else(wall_clock);
        self.unflushed_since.get_or_insert_with(Instant::now);
        if self.failure.is_none() {
            self.failure = self.writer.write(time, frame).err();
        }
    }

    fn turn_to(&mut self, queue: usize) {
        self.queue = queue;
    }
}

fn wall_clock() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
