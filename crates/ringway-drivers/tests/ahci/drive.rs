//! An ATA disk with a volatile cache.

use std::collections::BTreeMap;

/// A command, as its FIS has it.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub opcode: u8,
    pub features: u16,
    pub count: u16,
    pub sector: u64,
}

impl Task {
    pub fn is_queued(&self) -> bool {
        matches!(self.opcode, 0x60 | 0x61)
    }

    pub fn is_write(&self) -> bool {
        matches!(self.opcode, 0x35 | 0x61)
    }
}

pub enum Outcome {
    Done,
    /// With the error register.
    Failed(u8),
    Stalled,
}

#[derive(Clone)]
pub struct Drive {
    pub words: [u16; 256],
    pub sector_bytes: usize,
    pub signature: u32,
    pub cache: BTreeMap<u64, Vec<u8>>,
    pub medium: BTreeMap<u64, Vec<u8>>,
    /// The opcodes that it has been given.
    pub seen: Vec<u8>,
    pub bad_sector: Option<u64>,
    /// A transfer that starts in this range never ends.
    pub stalls_at: std::ops::Range<u64>,
    pub bad_crcs: u32,
    pub bad_flushes: u32,
    pub has_log: bool,
    /// After a queued command's error, it refuses all until the log is read or it is reset.
    pub is_halted: bool,
}

impl Drive {
    pub const SECTORS: u64 = 0x0123_4567_89AB;

    pub fn new(serial: &str) -> Self {
        let mut words = [0; 256];
        for (first, len, text) in [(10, 20, serial), (27, 40, "Scripted disk")] {
            let text = format!("{text:len$}").into_bytes();
            for (word, pair) in words[first..].iter_mut().zip(text.chunks(2)) {
                *word = u16::from_be_bytes([pair[0], pair[1]]);
            }
        }
        words[100..103].copy_from_slice(&[0x89AB, 0x4567, 0x0123]);
        let features =
            [(49, 0x0300), (75, 31), (76, 0x0100), (83, 0x7400), (85, 0x20), (88, 0x407F)];
        features.into_iter().for_each(|(word, value)| words[word] = value);
        Self {
            words,
            sector_bytes: 512,
            signature: 0x0101,
            cache: BTreeMap::new(),
            medium: BTreeMap::new(),
            seen: Vec::new(),
            bad_sector: None,
            stalls_at: 0..0,
            bad_crcs: 0,
            bad_flushes: 0,
            has_log: true,
            is_halted: false,
        }
    }

    pub fn execute(&mut self, task: Task, data: &mut [u8]) -> Outcome {
        const ABORTED: Outcome = Outcome::Failed(0x04);
        self.seen.push(task.opcode);
        match (task.opcode, task.features) {
            (0x2F, _) if self.has_log && task.sector == 0x10 => self.is_halted = false,
            _ if self.is_halted => return ABORTED,
            (0xEC, _) => data.copy_from_slice(self.words.map(u16::to_le_bytes).as_flattened()),
            (0xEF, 0x07) => self.words[2] = 0xC837,
            (0xEF, 0x03) => self.words[88] |= 0x100 << (task.count & 7),
            (0xEA, _) if take(&mut self.bad_flushes) => return ABORTED,
            (0xEA, _) => self.medium.append(&mut self.cache),
            (0x25 | 0x35 | 0x60 | 0x61, _) if self.words[2] != 0x37C8 => {
                let outcome = self.transfer(task, data);
                self.is_halted = task.is_queued() && matches!(outcome, Outcome::Failed(_));
                return outcome;
            }
            _ => return ABORTED,
        }
        Outcome::Done
    }

    fn transfer(&mut self, task: Task, data: &mut [u8]) -> Outcome {
        let count = if task.is_queued() { task.features } else { task.count };
        let sectors = task.sector..task.sector + u64::from(count);
        if data.len() != usize::from(count) * self.sector_bytes || sectors.end > Self::SECTORS {
            return Outcome::Failed(0x10);
        } else if self.stalls_at.contains(&task.sector) {
            return Outcome::Stalled;
        } else if self.bad_sector.is_some_and(|bad| sectors.contains(&bad)) {
            return Outcome::Failed(0x40);
        } else if take(&mut self.bad_crcs) {
            return Outcome::Failed(0x84);
        }
        for (sector, bytes) in sectors.zip(data.chunks_mut(self.sector_bytes)) {
            if task.is_write() {
                self.cache.insert(sector, bytes.to_vec());
            } else if let Some(stored) = self.cache.get(&sector).or(self.medium.get(&sector)) {
                bytes.copy_from_slice(stored);
            } else {
                bytes.fill(0);
            }
        }
        Outcome::Done
    }
}

/// Uses up one of a number of faults.
pub fn take(count: &mut u32) -> bool {
    count.checked_sub(1).map(|left| *count = left).is_some()
}
