//! A virtio-net PCI device that moves frames only when a test tells it to.
#![allow(unsafe_code)]

use ringway_core::{
    DmaAllocator, DmaRegion, DmaTarget, Mapping, Platform, Result, Space, Time, Width,
};
use ringway_linux::AddressSpace;
use ringway_sim::virtio::{Complaint, SharedMemory, Virtqueue, feature::*};
use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

pub const OWN_MAC: [u8; 6] = [2, 0, 0, 0, 0, 7];
pub const RX: usize = 0;
pub const TX: usize = 1;
/// With `MQ`.
pub const PAIRS: usize = 4;
const QUEUES: usize = 2 * PAIRS + 1;

pub const BUS_MASTER: u32 = 4;
const DRIVER_OK: u32 = 4;
const FEATURES_OK: u32 = 8;
// Where the modern structures are in their BAR.
const MODERN_BAR: u8 = 4;
const CONFIG: u32 = 0x100;
const NOTIFY: u32 = 0x200;

const USUAL: u64 = MAC | STATUS | CTRL_VQ | CTRL_RX | CTRL_MAC_ADDR | MRG_RXBUF;
pub const SPLIT: u64 = USUAL | VERSION_1 | ACCESS_PLATFORM | RING_RESET;
pub const PACKED: u64 = SPLIT | RING_PACKED;
pub const LEGACY: u64 = USUAL | ANY_LAYOUT;
/// Every way of arranging descriptors and headers, some with nothing but what they need.
pub const KINDS: [u64; 7] =
    [SPLIT, PACKED, LEGACY, USUAL, VERSION_1 | ACCESS_PLATFORM, PACKED & !USUAL, ANY_LAYOUT];

#[derive(Clone, Copy, Default)]
pub struct Queue {
    pub ring: Virtqueue,
    pub is_enabled: bool,
    pub vector: Option<u32>,
    pub notifications: usize,
}

#[derive(Default)]
pub struct State {
    pub offered: u64,
    pub accepted: u64,
    pub status: u32,
    pub command: u32,
    pub queues: [Queue; QUEUES],
    pub memory: SharedMemory,
    /// Each control command's class, number and data.
    pub commands: Vec<Vec<u8>>,
    pub complaints: Vec<Complaint>,
    pub writes: usize,
    pub nanos: u64,
    selected_queue: usize,
    selected_half: u32,

    pub largest_queue: u16,
    pub mtu: u32,
    pub hash_types: u8,
    pub is_link_down: bool,
    pub is_physical: bool,
    pub is_removed: bool,
    pub ignores_reset: bool,
    pub refuses_features: bool,
    /// What it answers to control commands, if anything.
    pub answer: Option<u8>,
    /// Each read is changed by the next of these.
    pub noise: VecDeque<u32>,
}

pub struct Scripted {
    state: Mutex<State>,
    space: Arc<AddressSpace>,
}

impl Scripted {
    /// A legacy device, on a machine without an IOMMU, unless it offers `VERSION_1`.
    pub fn new(offered: u64, space: Arc<AddressSpace>) -> Arc<Self> {
        let is_physical = offered & VERSION_1 == 0;
        let state =
            State { offered, is_physical, largest_queue: 128, answer: Some(0), ..State::default() };
        Arc::new(Self { state: Mutex::new(state), space })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        match self.state.try_lock() {
            Err(TryLockError::Poisoned(state)) => state.into_inner(),
            state => state.expect("a test holds the state twice"),
        }
    }
}

impl State {
    /// A queue and its memory, if the device may use it now.
    pub fn running(&mut self, queue: usize) -> Option<(&mut Virtqueue, &mut SharedMemory)> {
        let is_on = self.status & DRIVER_OK != 0 && self.command & BUS_MASTER != 0;
        let queue = self.queues.get_mut(queue).filter(|queue| is_on && queue.is_enabled)?;
        Some((&mut queue.ring, &mut self.memory))
    }

    fn is_modern(&self) -> bool {
        self.offered & VERSION_1 != 0
    }

    fn control(&self) -> usize {
        if self.accepted & MQ == 0 { 2 } else { 2 * PAIRS }
    }

    fn queue(&mut self) -> &mut Queue {
        &mut self.queues[self.selected_queue]
    }

    fn config_space(&self) -> Vec<u8> {
        let mut words = [0; 64];
        words[0] = if self.is_modern() { 0x1041_1AF4 } else { 0x1000_1AF4 };
        (words[1], words[0x34 / 4]) = (self.command, if self.is_modern() { 0x40 } else { 0 });
        // The first structure is in a BAR that cannot exist, and must be passed over.
        let bar = MODERN_BAR.into();
        let structures =
            [(1, 9, 0, 60), (1, bar, 0, 60), (4, bar, CONFIG, 24), (2, bar, NOTIFY, 36)];
        for (at, (kind, bar, start, len)) in (0x40..).step_by(20).zip(structures) {
            let next = if kind == 2 { 0 } else { at + 20 };
            let capability = [kind << 24 | 20 << 16 | next << 8 | 9, bar, start, len, 4];
            words[at as usize / 4..][..5].copy_from_slice(&capability);
        }
        words.map(u32::to_le_bytes).concat()
    }

    fn read(&mut self, space: Space, offset: u32, width: Width) -> u32 {
        let field = |bytes: Vec<u8>, offset: u32| {
            let bytes = bytes.iter().skip(offset as usize).take(width as usize);
            bytes.rev().fold(0, |value, &byte| value << 8 | u32::from(byte))
        };
        let mtu = (self.mtu as u16).to_le_bytes();
        let rss = [0, 0, 0, 0, 0, 40, 128, 0, self.hash_types, 0, 0, 0];
        let config =
            [&OWN_MAC[..], &[u8::from(!self.is_link_down), 0, PAIRS as u8, 0], &mtu, &rss].concat();
        match (space, offset, width) {
            (Space::Config, ..) => field(self.config_space(), offset),
            (Space::Bar(0), 0, Width::U32) => self.offered as u32,
            (Space::Bar(0), 12, Width::U16) | (Space::Bar(MODERN_BAR), 24, Width::U16) => {
                self.largest_queue.into()
            }
            (Space::Bar(0), 18, Width::U8) | (Space::Bar(MODERN_BAR), 20, Width::U8) => self.status,
            (Space::Bar(0), 20.., _) => field(config, offset - 20),
            (Space::Bar(MODERN_BAR), 4, Width::U32) => {
                (self.offered >> (32 * self.selected_half)) as u32
            }
            (Space::Bar(MODERN_BAR), 26, Width::U16) => self.queue().vector.unwrap_or(0xFFFF),
            (Space::Bar(MODERN_BAR), 28, Width::U16) => self.queue().is_enabled.into(),
            (Space::Bar(MODERN_BAR), 30, Width::U16) => self.selected_queue as u32,
            (Space::Bar(MODERN_BAR), 58, Width::U16) => 0,
            (Space::Bar(MODERN_BAR), CONFIG.., _) => field(config, offset - CONFIG),
            _ => {
                self.complaints.push(format!("a read of {width:?} at {offset} in {space:?}"));
                0
            }
        }
    }

    fn write_legacy(&mut self, offset: u32, width: Width, value: u32) -> Option<()> {
        match (offset, width) {
            _ if self.command & 1 == 0 => return None, // I/O ports are off.
            (4, Width::U32) => self.accepted = value.into(),
            (8, Width::U32) => {
                let (start, size) = (u64::from(value) << 12, u64::from(self.largest_queue));
                let available = start + 16 * size;
                let used = (available + 6 + 2 * size).next_multiple_of(4096);
                (self.queue().ring.size, self.queue().ring.areas) =
                    (size as u16, [start, available, used]);
                self.enable();
            }
            (14, Width::U16) if value as usize <= self.control() => {
                self.selected_queue = value as usize
            }
            (16, Width::U16) => self.notify(value as usize)?,
            (18, Width::U8) => self.set_status(value)?,
            _ => return None,
        }
        Some(())
    }

    fn write_modern(&mut self, offset: u32, width: Width, value: u32) -> Option<()> {
        let set_half = |word: &mut u64, half: u32| {
            *word = *word & !(0xFFFF_FFFF << (32 * half)) | u64::from(value) << (32 * half);
        };
        let is_idle = !self.queue().is_enabled && self.status & FEATURES_OK != 0;
        match (offset, width) {
            (0 | 8, Width::U32) if value < 2 => self.selected_half = value,
            (12, Width::U32) => set_half(&mut self.accepted, self.selected_half),
            (20, Width::U8) => self.set_status(value)?,
            (22, Width::U16) if value as usize <= self.control() => {
                self.selected_queue = value as usize
            }
            (24, Width::U16) if is_idle && value <= self.largest_queue.into() => {
                self.queue().ring.size = value as u16
            }
            (26, Width::U16) if is_idle => self.queue().vector = Some(value),
            (28, Width::U16) if is_idle && value == 1 => self.enable(),
            (32..56, Width::U32) if is_idle => {
                set_half(&mut self.queue().ring.areas[offset as usize / 8 - 4], offset / 4 % 2)
            }
            (58, Width::U16) if self.accepted & RING_RESET != 0 => {
                if !self.ignores_reset {
                    *self.queue() = Queue::default();
                }
            }
            (_, Width::U16) if offset == NOTIFY + 4 * value => self.notify(value as usize)?,
            _ => return None,
        }
        Some(())
    }

    fn enable(&mut self) {
        (self.queue().ring.features, self.queue().is_enabled) = (self.accepted, true);
    }

    fn set_status(&mut self, value: u32) -> Option<()> {
        match value {
            0 if self.ignores_reset => {}
            0 => (self.status, self.accepted, self.queues) = Default::default(),
            _ if value & self.status != self.status || self.accepted & !self.offered != 0 => {
                return None;
            }
            _ => self.status = if self.refuses_features { value & !FEATURES_OK } else { value },
        }
        Some(())
    }

    fn notify(&mut self, queue: usize) -> Option<()> {
        self.running(queue)?;
        self.queues[queue].notifications += 1;
        if let Some(answer) = self.answer.filter(|_| queue == self.control()) {
            let (ring, memory) = self.running(queue)?;
            let buffer = ring.pop(memory).ok()?.filter(|buffer| buffer.parts.len() == 3)?;
            let command = buffer.read(memory).ok()?;
            buffer.write(memory, &[answer]).and_then(|_| ring.push(memory, &buffer, 1)).ok()?;
            self.commands.push(command);
        }
        Some(())
    }
}

impl Platform for Scripted {
    fn read(&self, space: Space, offset: u32, width: Width) -> Result<u32> {
        let (mut state, ones) = (self.state(), u32::MAX >> (32 - 8 * width as u32));
        let value = state.read(space, offset, width) ^ state.noise.pop_front().unwrap_or(0);
        // Noise never removes the device, as each port would then rightly leak its memory.
        let value = if width == Width::U8 && value & ones == ones { 1 } else { value & ones };
        Ok(if state.is_removed { ones } else { value })
    }

    fn write(&self, space: Space, offset: u32, width: Width, value: u32) -> Result<()> {
        let mut state = self.state();
        state.writes += 1;
        let done = match space {
            _ if state.is_removed => Some(()),
            Space::Config => (offset == 4).then(|| state.command = value),
            Space::Bar(0) if !state.is_modern() => state.write_legacy(offset, width, value),
            Space::Bar(MODERN_BAR) if state.is_modern() => state.write_modern(offset, width, value),
            Space::Bar(_) => None,
        };
        if done.is_none() {
            state.complaints.push(format!("a write of {value:#x} to {offset} in {space:?}"));
        }
        Ok(())
    }

    fn map_doorbell(&self, _: u8, _: u32) -> Option<NonNull<u32>> {
        None
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        self.space.allocate(bytes)
    }

    fn has_physical_addresses(&self) -> bool {
        self.state().is_physical
    }

    fn enable_interrupts(&self, vectors: u16) -> Result<Vec<i32>> {
        Ok(vec![-1; vectors.into()])
    }

    fn now(&self) -> Time {
        Time::from_nanos(self.state().nanos)
    }

    fn sleep(&self, duration: Duration) {
        self.state().nanos += duration.as_nanos() as u64;
    }
}

impl DmaTarget for Scripted {
    unsafe fn map(&self, mapping: &Mapping) -> Result<()> {
        let (file, offset) = mapping.file.unwrap();
        // SAFETY: the caller keeps the file open.
        let file = unsafe { BorrowedFd::borrow_raw(file) };
        self.state()
            .memory
            .map(file, [mapping.device_address, mapping.len as u64, offset])
            .unwrap();
        Ok(())
    }

    fn unmap(&self, mapping: &Mapping) {
        let mut state = self.state();
        if state.queues.iter().any(|it| it.is_enabled && it.ring.areas[0] == mapping.device_address)
        {
            state.complaints.push("a ring's memory went while its queue was enabled".into());
        }
        state.memory.unmap(mapping.device_address);
    }
}
