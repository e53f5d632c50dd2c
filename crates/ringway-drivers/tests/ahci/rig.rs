//! Drives a disk as its command does: by interrupts, and a look at the clock now and then.

use crate::controller::Controller;
use ringway_core::{Platform, Result};
use ringway_drivers::ahci::{Disk, Failure, MAX_REQUEST_BYTES, Request};
use std::{sync::Arc, time::Duration};

pub struct Rig {
    pub controller: Arc<Controller>,
    pub disk: Disk<'static>,
}

pub fn read(sector: u64) -> Request {
    Request::Read { offset: sector * 512, bytes: 512 }
}

pub fn write(sector: u64) -> Request {
    Request::Write { offset: sector * 512, bytes: 512 }
}

impl Rig {
    pub fn new() -> Self {
        let mut rig = Self::on(&Controller::new()).unwrap();
        // The first queued command runs alone.
        rig.run(&[read(0)]).unwrap();
        rig
    }

    pub fn on(controller: &Arc<Controller>) -> Result<Self> {
        Ok(Self {
            disk: Disk::open(controller.clone(), None, &|| {})?,
            controller: controller.clone(),
        })
    }

    pub fn buffer(&self, tag: u8) -> u64 {
        self.disk.buffers().mapping().device_address + u64::from(tag) * u64::from(MAX_REQUEST_BYTES)
    }

    /// Submits requests together, with tags from 0, and gives each one's failure.
    pub fn run(&mut self, requests: &[Request]) -> Result<Vec<Option<Failure>>> {
        requests.iter().zip(0..).for_each(|(&request, tag)| self.disk.submit(tag, request));
        let mut outcomes = vec![None; requests.len()];
        for _ in 0..100_000 {
            self.disk.issue()?;
            while let Some((tag, request, failure)) = self.disk.take_finished() {
                assert_eq!(request, requests[usize::from(tag)]);
                assert_eq!(outcomes[usize::from(tag)].replace(failure), None, "finished twice");
            }
            if self.disk.is_idle() {
                return Ok(outcomes.into_iter().map(|it| it.expect("never finished")).collect());
            }
            self.turn()?;
        }
        panic!("the requests never end");
    }

    /// The clock moves only when there is no interrupt.
    fn turn(&mut self) -> Result<()> {
        let mut state = self.controller.state();
        state.work();
        let has_interrupted = state.is_interrupting();
        state.is_line_masked |= has_interrupted && !state.has_msi;
        drop(state);
        if has_interrupted {
            return self.disk.collect();
        }
        self.controller.sleep(Duration::from_secs(1));
        self.disk.watch()
    }
}
