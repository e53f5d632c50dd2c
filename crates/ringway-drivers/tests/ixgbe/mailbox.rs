//! A VF whose PF answers with arbitrary bytes. The fuzz target includes this file too.

use ringway_core::{
    Config, DmaAllocator, DmaRegion, MacAddress, Platform, Pool, Result, Space, Time, Width,
    new_pool,
};
use ringway_linux::AddressSpace;
use std::ptr::NonNull;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

const IDS: [u32; 4] = [0x10ED, 0x1515, 0x1565, 0x15A8];
const MESSAGE: u32 = 0x200;
const MAILBOX: u32 = 0x2FC;
/// Far more than all deadlines allow together, so reaching it means a hang.
const MAX_READS: usize = 1_000_000;

static MEMORY: LazyLock<Arc<AddressSpace>> = LazyLock::new(AddressSpace::new);

struct State {
    /// Repeated for ever.
    bytes: Vec<u8>,
    used: usize,
    reads: usize,
    now: Time,
    /// BAR 0, which keeps what is written.
    registers: Vec<u32>,
}

impl State {
    fn byte(&mut self) -> u8 {
        self.used += 1;
        self.bytes[self.used % self.bytes.len()]
    }

    fn word(&mut self) -> u32 {
        u32::from_le_bytes([(); 4].map(|()| self.byte()))
    }

    /// Mostly near to what a PF would say, since pure noise would end every run at the first answer.
    fn read(&mut self, offset: u32) -> u32 {
        let kept = self.registers[offset as usize / 4];
        match (offset, self.byte()) {
            (MAILBOX, 4..) => kept & 4 | if kept & 1 != 0 { 0x30 } else { 0 },
            (MAILBOX, _) => self.byte().into(),
            (MESSAGE, 40..) => kept | 0b101 << 29,
            (MESSAGE, 8..) => kept & 0xFFFF | u32::from(self.byte()) << 29,
            (MESSAGE, 4..) => 0x100 | u32::from(self.byte()) << 29,
            (0x204..0x240, 32..) => [2, 2, 0, 0][(offset - 0x204) as usize / 4 % 4],
            (0x204..0x240, 8..) => u32::from(self.byte() % 10),
            (0x200..0x240, _) | (0x10, _) => self.word(),
            _ => kept,
        }
    }
}

struct Vf(u32, Mutex<State>);

impl Platform for Vf {
    fn read(&self, space: Space, offset: u32, _: Width) -> Result<u32> {
        let mut state = self.1.lock().unwrap();
        state.reads += 1;
        assert!(state.reads < MAX_READS, "the driver hangs, reading {offset:#x}");
        Ok(match (space, offset) {
            (Space::Config, 0) => self.0 << 16 | 0x8086,
            (Space::Config, _) => 0,
            _ => state.read(offset),
        })
    }

    /// Panics outside the VF's registers.
    fn write(&self, space: Space, offset: u32, _: Width, value: u32) -> Result<()> {
        if space != Space::Config {
            self.1.lock().unwrap().registers[offset as usize / 4] = value;
        }
        Ok(())
    }

    fn map_doorbell(&self, _: u8, _: u32) -> Option<NonNull<u32>> {
        None
    }

    fn allocate(&self, _: usize) -> Result<Arc<DmaRegion>> {
        // Every ring is this one, so that the rings which the driver rightly leaks cost nothing.
        static RING: LazyLock<Arc<DmaRegion>> = LazyLock::new(|| MEMORY.allocate(4096).unwrap());
        Ok(Arc::clone(&RING))
    }

    fn enable_interrupts(&self, vectors: u16) -> Result<Vec<i32>> {
        Ok(vec![-1; vectors.into()])
    }

    fn now(&self) -> Time {
        self.1.lock().unwrap().now
    }

    fn sleep(&self, duration: Duration) {
        let now = &mut self.1.lock().unwrap().now;
        *now = *now + duration;
    }
}

/// Takes a port through its whole life, whatever fails on the way, and tells whether it opened.
pub fn drive(bytes: &[u8]) -> bool {
    let Some(&part) = bytes.first() else { return false };
    let (bytes, registers) = (bytes.to_vec(), vec![0; 0x1000]);
    let state = State { bytes, used: 0, reads: 0, now: Time::default(), registers };
    let platform = Arc::new(Vf(IDS[usize::from(part) % IDS.len()], Mutex::new(state)));
    let mut config = Config::default();
    (config.ring_size, config.interrupts) = (64, true);
    let Ok(mut device) = ringway_drivers::open(platform, &config) else { return false };
    assert!(device.mac().is_unicast());

    static POOL: LazyLock<Mutex<Pool>> =
        LazyLock::new(|| new_pool(&**MEMORY, 64, &Config::default()).unwrap().into());
    let pool = &mut POOL.lock().unwrap();
    let _rings = (device.start_rx(0, pool), device.start_tx(0, pool), device.start_tx(7, pool));
    assert!(device.start_tx(8, pool).is_err(), "no VF has so many queues");
    let _ = device.wait_for_link(Duration::from_secs(2));
    let _ = device.set_mac(MacAddress::new([2, 0, 0, 0, 0, 1]));
    let _ = (device.set_promiscuous(false), device.set_promiscuous(true), device.remarks());
    let _ = (device.arm_interrupt(0), device.link(), device.close());
    true
}
