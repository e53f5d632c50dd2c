//! An AHCI controller of four ports. It works only while time passes, and panics at a broken rule.

use crate::drive::{Drive, Outcome, Task, take};
use ringway_core::{DmaArray, DmaRegion, Mapping, Time};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

pub const WIDE: u32 = 1 << 31;
pub const NCQ: u32 = 1 << 30;
const TASK_FILE_ERROR: u32 = 1 << 30;

// A port's registers, counted in words.
pub const IS: usize = 4;
const IE: usize = 5;
const CMD: usize = 6;
const TFD: usize = 8;
const SIG: usize = 9;
const SSTS: usize = 10;
const SCTL: usize = 11;
const SERR: usize = 12;
const SACT: usize = 13;
const CI: usize = 14;

#[derive(Default)]
pub struct Port {
    pub drive: Option<Drive>,
    pub registers: [u32; 32],
    pub resets: u32,
    /// Tags that the next queued command takes with it when it ends.
    pub stale_completions: u32,
    /// The slots whose commands the drive has.
    tasks: Vec<(usize, Task)>,
    ready_at: Time,
}

#[derive(Default)]
pub struct State {
    pub class: u32,
    pub capabilities: u32,
    pub ports: [Port; 4],
    pub command: u32,
    pub writes: u32,
    pub now: Time,
    pub bios_lets_go_at: Option<Time>,
    pub spin_up_time: Duration,
    pub has_msi: bool,
    pub has_low_memory: bool,
    pub is_line_masked: bool,
    pub is_gone: bool,
    pub never_stops: bool,
    pub short_reads: u32,
    pub most_queued: usize,
    /// Bits to flip in the next reads of registers. A driver that was lied to may break rules.
    pub lies: Option<VecDeque<u32>>,
    pub regions: Vec<Weak<DmaRegion>>,
    control: u32,
    is_asked_for: bool,
    pub prefers_low: bool,
}

pub struct Controller(Mutex<State>);

impl Controller {
    /// With a disk on port 2.
    pub fn new() -> Arc<Self> {
        let capabilities = WIDE | NCQ | 1 << 27 | 31 << 8 | 3;
        let mut state = State { class: 0x01_0601, capabilities, has_msi: true, ..State::default() };
        state.ports[2].drive = Some(Drive::new("A1"));
        Arc::new(Self(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn drive(&mut self) -> &mut Drive {
        self.ports[2].drive.as_mut().unwrap()
    }

    pub fn is_interrupting(&self) -> bool {
        let has_cause = self.ports.iter().any(|it| it.registers[IS] & it.registers[IE] != 0);
        has_cause && self.control & 2 != 0 && !self.is_line_masked
    }

    pub fn is_running(&self) -> bool {
        self.command & 4 != 0 || self.ports.iter().any(|it| it.registers[CMD] & 0x11 != 0)
    }

    fn require(&self, holds: bool, rule: &str) {
        assert!(holds || self.lies.is_some(), "{rule}");
    }

    fn has_bios(&self) -> bool {
        self.bios_lets_go_at.is_some_and(|time| !self.is_asked_for || self.now < time)
    }

    pub fn read(&self, offset: usize) -> u32 {
        match offset {
            0x00 => self.capabilities,
            0x04 => self.control,
            0x0C => 0b1111,
            0x10 => 0x0001_0301,
            0x24 => 1,
            0x28 => u32::from(self.has_bios()) * 0x11,
            0x100..0x300 => {
                let (port, register) = (&self.ports[offset / 0x80 - 2], offset % 0x80 / 4);
                let value = port.registers[register];
                match register {
                    CMD => {
                        value
                            | (value & 1 | u32::from(self.never_stops)) << 15
                            | (value & 0x10) << 10
                    }
                    TFD if self.now < port.ready_at || port.registers[SERR] != 0 => 0x80,
                    _ => value,
                }
            }
            _ => 0,
        }
    }

    pub fn write(&mut self, offset: usize, value: u32) {
        match offset {
            0x04 if value & 1 != 0 => {
                self.require(!self.has_bios(), "no reset before the BIOS has let go");
                self.ports.iter_mut().for_each(|port| port.registers = [0; 32]);
                self.control = 0;
            }
            0x04 => self.control = value,
            0x28 => self.is_asked_for |= value & 2 != 0,
            0x100..0x300 => self.write_port(offset / 0x80 - 2, offset % 0x80 / 4, value),
            _ => {}
        }
    }

    fn write_port(&mut self, number: usize, register: usize, value: u32) {
        let old = self.ports[number].registers;
        self.require(self.control >> 31 == 1, "AHCI mode comes first");
        self.require(register > 3 || old[CMD] & 0x11 == 0, "addresses change only on an idle port");
        self.require(register != SCTL || old[CMD] & 1 == 0, "no COMRESET on a running port");
        if register == CMD && value & !old[CMD] & 1 == 1 {
            let is_busy = self.read(0x120 + 0x80 * number) & 0x88 != 0;
            self.require(!is_busy && old[CMD] & 0x10 != 0, "a start needs FRE and an idle disk");
        }
        let (ready_at, port) = (self.now + self.spin_up_time, &mut self.ports[number]);
        port.registers[register] = match register {
            IS | SERR => old[register] & !value,
            SACT | CI => old[register] | value,
            CMD => value & 0x17,
            _ => value,
        };
        match register {
            CMD if value & 1 == 0 => (port.registers[SACT], port.registers[CI]) = (0, 0),
            SCTL if old[SCTL] & 1 == 1 && value & 1 == 0 => port.reset(ready_at),
            CI => (0..32).filter(|it| value >> it & 1 == 1).for_each(|it| self.accept(number, it)),
            _ => {}
        }
    }

    fn accept(&mut self, number: usize, slot: usize) {
        let port = &self.ports[number];
        let (header, table) = self.slot(port, slot);
        let sector = u64::from(table[1] & 0xFF_FFFF) | u64::from(table[2] & 0xFF_FFFF) << 24;
        let features = (table[0] >> 24 | table[2] >> 24 << 8) as u16;
        let task =
            Task { opcode: (table[0] >> 16) as u8, features, count: table[3] as u16, sector };
        let mixes = port.tasks.iter().any(|(_, other)| !(task.is_queued() && other.is_queued()));
        self.require(!mixes, "only queued commands run together");
        self.require(self.command & 4 != 0 && port.registers[CMD] & 1 == 1, "the port runs");
        assert_eq!((header[0] & 0x1F, table[0] & 0xFFFF), (5, 0x8027));
        assert_eq!((header[0] & 0x40 != 0, table[1] >> 30), (task.is_write(), 1));
        assert!(slot as u32 <= self.capabilities >> 8 & 31 || self.lies.is_some());
        if task.is_queued() {
            assert_eq!(usize::from(task.count), slot << 3);
            self.require(port.registers[SACT] >> slot & 1 == 1, "SACT comes before CI");
            self.ports[number].registers[CI] &= !(1 << slot);
        }
        self.ports[number].tasks.push((slot, task));
        self.most_queued = self.most_queued.max(self.ports[number].tasks.len());
    }

    /// Runs one command of each port: the last that came, as a disk may.
    pub fn work(&mut self) {
        for number in 0..4 {
            let Some((slot, task)) = self.ports[number].tasks.pop() else { continue };
            let (header, table) = self.slot(&self.ports[number], slot);
            let (address, len) = (join(table[32], table[33]), (header[0] >> 16) * (table[35] + 1));
            let mut data = self.load(address, len as usize);
            let port = &mut self.ports[number];
            match port.drive.as_mut().map_or(Outcome::Stalled, |it| it.execute(task, &mut data)) {
                Outcome::Stalled => port.tasks.insert(0, (slot, task)),
                Outcome::Failed(error) => {
                    port.tasks.clear();
                    port.registers[TFD] = u32::from(error) << 8 | 0x41;
                    port.registers[IS] |= TASK_FILE_ERROR | 1;
                }
                Outcome::Done => {
                    port.registers[TFD] = 0x50;
                    port.registers[if task.is_queued() { SACT } else { CI }] &= !(1 << slot);
                    if task.is_queued() {
                        port.registers[SACT] &= !std::mem::take(&mut port.stale_completions);
                    }
                    port.registers[IS] |= if task.is_queued() { 8 } else { 1 };
                    let count = join(port.registers[0], port.registers[1]) + 32 * slot as u64 + 4;
                    let is_short = task.opcode == 0x25 && take(&mut self.short_reads);
                    data.truncate(if is_short { 0 } else { data.len() });
                    self.store(address, &data);
                    self.store(count, &(data.len() as u32).to_le_bytes());
                }
            }
        }
    }

    /// A slot's header and table.
    fn slot(&self, port: &Port, slot: usize) -> (Vec<u32>, Vec<u32>) {
        let words = |address, count: usize| -> Vec<u32> {
            let bytes = self.load(address, 4 * count);
            bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
        };
        let header = words(join(port.registers[0], port.registers[1]) + 32 * slot as u64, 4);
        assert_eq!(header[2] % 128, 0);
        let table = words(join(header[2], header[3]), 36);
        (header, table)
    }

    pub fn load(&self, address: u64, len: usize) -> Vec<u8> {
        let Some((memory, at)) = self.find(address, len) else { return Vec::new() };
        (at..at + len).map(|index| memory.get(index, 0)).collect()
    }

    pub fn store(&self, address: u64, bytes: &[u8]) {
        let Some((memory, at)) = self.find(address, bytes.len()) else { return };
        bytes.iter().zip(at..).for_each(|(&byte, index)| memory.set(index, 0, byte));
    }

    fn find(&self, address: u64, len: usize) -> Option<(DmaArray<u8>, usize)> {
        self.require(self.capabilities & WIDE != 0 || address >> 32 == 0, "addresses fit");
        let found = self.regions.iter().filter_map(Weak::upgrade).find_map(|region| {
            let Mapping { device_address, len: room, .. } = *region.mapping();
            let at = address.checked_sub(device_address)? as usize;
            (at + len <= room).then(|| (DmaArray::new(&region, 0, room), at))
        });
        (len > 0).then(|| found.expect("DMA stays within live memory"))
    }
}

impl Port {
    fn reset(&mut self, ready_at: Time) {
        self.tasks.clear();
        (self.resets, self.ready_at) = (self.resets + 1, ready_at);
        let is_spun_up = self.registers[CMD] & 2 != 0;
        self.registers[SSTS] = 0;
        if let Some(drive) = self.drive.as_mut().filter(|_| is_spun_up) {
            drive.is_halted = false;
            let values = [(SSTS, 0x133), (SERR, 1 << 26), (TFD, 0x50), (SIG, drive.signature)];
            values.into_iter().for_each(|(register, value)| self.registers[register] = value);
            self.registers[IS] |= 1 << 22 | 1 << 6;
        }
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
