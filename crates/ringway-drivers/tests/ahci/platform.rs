//! The scripted controller as a platform, with a clock of its own.
#![allow(unsafe_code)]

use crate::controller::Controller;
use ringway_core::{DmaAllocator, DmaRegion, Heap, Mapping, Platform, Result, Space, Time, Width};
use std::{collections::VecDeque, ptr::NonNull, sync::Arc, time::Duration};

impl Platform for Controller {
    fn read(&self, space: Space, offset: u32, _: Width) -> Result<u32> {
        let mut state = self.state();
        Ok(match (space, offset) {
            _ if state.is_gone => u32::MAX,
            (Space::Config, 0x04) => state.command,
            (Space::Config, 0x08) => state.class << 8,
            (Space::Config, _) => 0,
            _ => {
                let lie = state.lies.as_mut().and_then(VecDeque::pop_front);
                state.read(offset as usize) ^ lie.unwrap_or(0)
            }
        })
    }

    fn write(&self, space: Space, offset: u32, width: Width, value: u32) -> Result<()> {
        let mut state = self.state();
        state.writes += 1;
        match (space, offset, width) {
            _ if state.is_gone => {}
            (Space::Config, 0x04, _) => state.command = value,
            (Space::Bar(5), _, Width::U32) => state.write(offset as usize, value),
            _ => panic!("a write to {offset:#x} of {space:?}"),
        }
        Ok(())
    }

    fn map_doorbell(&self, _: u8, _: u32) -> Option<NonNull<u32>> {
        None
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<DmaRegion>> {
        let (mut state, heap) = (self.state(), Heap.allocate(bytes.next_power_of_two())?);
        let base = if state.prefers_low { 1 << 24 } else { 5 << 32 };
        let device_address = base + ((state.regions.len() as u64) << 24);
        let mapping = Mapping { device_address, ..*heap.mapping() };
        // SAFETY: it is the memory of `heap`, which is used in no other way.
        let region = Arc::new(unsafe { DmaRegion::new(mapping, Box::new(heap)) });
        state.regions.push(Arc::downgrade(&region));
        Ok(region)
    }

    fn prefer_low_addresses(&self) {
        let mut state = self.state();
        state.prefers_low = state.has_low_memory;
    }

    fn enable_interrupts(&self, _: u16) -> Result<Vec<i32>> {
        panic!("there is no MSI-X")
    }

    fn enable_message(&self) -> Option<i32> {
        self.state().has_msi.then_some(7)
    }

    fn enable_line(&self) -> Result<i32> {
        Ok(8)
    }

    fn unmask_line(&self) -> Result<()> {
        self.state().is_line_masked = false;
        Ok(())
    }

    fn now(&self) -> Time {
        self.state().now
    }

    fn sleep(&self, duration: Duration) {
        let mut state = self.state();
        state.now = state.now + duration;
        state.work();
    }
}
