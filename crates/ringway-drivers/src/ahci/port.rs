//! One port: its link, its engines, and the commands that the driver runs for itself.

use super::command::Command;
use super::controller::Controller;
use super::identity::{Identity, awaits_spin_up, mode_to_select};
use super::registers::*;
use alloc::{format, string::ToString, vec::Vec};
use core::time::Duration;
use ringway_core::{Barrier, Error, ErrorKind, Result, error, fence};

const ENGINE_TIME: Duration = Duration::from_millis(500);
/// A device answers a reset within 10 ms, so a port that is silent for this long is empty.
const PRESENCE_TIME: Duration = Duration::from_millis(100);
const LINK_TIME: Duration = Duration::from_secs(5);
/// What ATA allows a disk for spinning up.
const READY_TIME: Duration = Duration::from_secs(31);

const CHECK_CABLES: &str = "check the disk's data and power cables";

impl Controller<'_> {
    /// The port of the only disk. Ports spin up one after another (10.10).
    pub fn find_only_disk(&mut self) -> Result<u8> {
        let (ports, mut disks) = (self.ports, Vec::new());
        for port in (0..32).filter(|port| ports >> port & 1 == 1) {
            self.select(port)?;
            let found = match self.reset_link(PRESENCE_TIME) {
                Ok(true) => self.start().and_then(|()| self.identify()),
                Ok(false) => continue,
                Err(failure) => Err(failure),
            };
            disks.push((port, found.map_or_else(|it| it.reason().into(), |it| it.to_string())));
        }
        match disks[..] {
            [(port, _)] => Ok(port),
            [] => Err(error(ErrorKind::Host, "the controller has no disk", CHECK_CABLES)),
            _ => {
                let disks = disks.iter().map(|(port, disk)| format!("port {port}: {disk}"));
                let disks = disks.collect::<Vec<_>>().join("; ");
                let cause = format!("the controller has several disks: {disks}");
                Err(error(ErrorKind::InvalidArgument, cause, "choose one with --port"))
            }
        }
    }

    /// Moves the command memory to `port`, and lets its device spin up (10.1.2).
    pub fn select(&mut self, port: u8) -> Result<()> {
        if port >= 32 || self.ports >> port & 1 == 0 {
            let cause = format!("the controller has no port {port}");
            return Err(error(
                ErrorKind::InvalidArgument,
                cause,
                "leave out --port to find the disk",
            ));
        }
        self.shut_port()?;
        self.port = port;
        self.shut_port()?;
        let (list, fis) = (self.commands.list_address(), self.commands.received_fis_address());
        for (register, address) in [(PX_CLB, list), (PX_FB, fis)] {
            self.registers.write(self.at(register), address as u32)?;
            self.registers.write(self.at(register + 4), (address >> 32) as u32)?;
        }
        self.registers.change(self.at(PX_CMD), 0, CMD_RECEIVE)?;
        self.registers.change(self.at(PX_CMD), 0, CMD_POWER_ON | CMD_SPIN_UP)
    }

    /// Resets the link, which ends all of the disk's commands and leaves its cache alone.
    pub fn connect(&self) -> Result<Identity> {
        if !self.reset_link(LINK_TIME)? {
            let cause = format!("there is no ATA disk on port {}", self.port);
            return Err(error(ErrorKind::DeviceGone, cause, CHECK_CABLES));
        }
        self.start()?;
        let identity = self.identify()?;
        self.registers.write(self.at(PX_IE), IS_COMPLETIONS | IS_ERRORS).map(|()| identity)
    }

    /// Gets the port going after an error of the disk's without a reset, if that can be (6.2.2).
    pub fn resume(&self, was_queueing: bool) -> Result<bool> {
        if !self.restart()? {
            return Ok(false);
        }
        // After a queued command's error, the disk takes nothing until this page has been read.
        Ok(!was_queueing || self.run(self.commands.expect_reply(Command::read_queue_log()))?)
    }

    /// Ends all DMA of the port.
    pub fn shut_port(&self) -> Result<()> {
        self.registers.write(self.at(PX_IE), 0)?;
        if self.stop()? {
            self.registers.change(self.at(PX_CMD), CMD_RECEIVE, 0)?;
            if self.registers.clears(self.at(PX_CMD), CMD_RECEIVING, ENGINE_TIME)? {
                return Ok(());
            }
        }
        Err(self.stuck())
    }

    /// COMRESET (10.4.2). Returns whether an ATA disk is there, and ready.
    fn reset_link(&self, presence_time: Duration) -> Result<bool> {
        let registers = &self.registers;
        // An engine that does not stop may yet do so through the reset.
        self.stop()?;
        let control = registers.read(self.at(PX_SCTL))? & SCTL_SPEED_LIMIT | SCTL_NO_POWER_SAVING;
        registers.write(self.at(PX_SCTL), control | SCTL_RESET)?;
        registers.read(self.at(PX_SCTL))?;
        registers.platform.sleep(Duration::from_millis(2));
        registers.write(self.at(PX_SCTL), control)?;

        let detection = || Ok(registers.read(self.at(PX_SSTS))? & SSTS_DETECTION);
        if !registers.wait(presence_time, || Ok(detection()? & 1 == 1))? {
            return Ok(false);
        }
        if !registers.wait(LINK_TIME, || Ok(detection()? == SSTS_LINK_UP))? {
            return Err(self.late("has no link"));
        }
        let is_ready = || {
            // The task file is not updated while the link's change is on record.
            registers.write(self.at(PX_SERR), u32::MAX)?;
            Ok(registers.read(self.at(PX_TFD))? & TFD_BUSY == 0)
        };
        if !registers.wait(READY_TIME, is_ready)? {
            return Err(self.late("stays busy after a reset"));
        }
        // Only the upper half tells the kinds of device apart.
        Ok(registers.read_bits(self.at(PX_SIG))? >> 16 == SIG_DISK >> 16)
    }

    /// Whether the command engine has stopped, which makes it forget its commands.
    fn stop(&self) -> Result<bool> {
        self.registers.change(self.at(PX_CMD), CMD_START, 0)?;
        self.registers.clears(self.at(PX_CMD), CMD_RUNNING, ENGINE_TIME)
    }

    fn start(&self) -> Result<()> {
        if self.restart()? { Ok(()) } else { Err(self.stuck()) }
    }

    /// Whether the engine runs afresh, which takes an idle disk (10.3.1).
    fn restart(&self) -> Result<bool> {
        if !self.stop()? || self.registers.read(self.at(PX_TFD))? & TFD_BUSY != 0 {
            return Ok(false);
        }
        self.registers.write(self.at(PX_SERR), u32::MAX)?;
        self.acknowledge(u32::MAX)?;
        self.registers.change(self.at(PX_CMD), 0, CMD_START).map(|()| true)
    }

    fn identify(&self) -> Result<Identity> {
        let ask = || match self.run(self.commands.expect_reply(Command::identify()))? {
            true => Ok(self.commands.reply()),
            false => Err(self.late("does not identify itself")),
        };
        // A disk that has no need of a setting may refuse it.
        let set = |command| if self.run(command)? { Ok(()) } else { self.start() };
        let mut words = ask()?;
        if awaits_spin_up(&words) {
            set(Command::spin_up())?;
            words = ask()?;
        }
        let identity = Identity::parse(&words)?;
        if let Some(mode) = mode_to_select(&words) {
            set(Command::select_mode(mode))?;
        }
        Ok(identity)
    }

    /// Runs a command on an idle port, and returns whether it succeeded.
    fn run(&self, command: Command) -> Result<bool> {
        let registers = &self.registers;
        self.commands.put(0, command);
        fence(Barrier::Write);
        registers.write(self.at(PX_CI), 1)?;
        let has_failed = || Ok(registers.read(self.at(PX_IS))? & IS_ERRORS != 0);
        let has_ended = || Ok(registers.read_bits(self.at(PX_CI))? & 1 == 0 || has_failed()?);
        let is_in_time = registers.wait(READY_TIME, has_ended)?;
        fence(Barrier::Read);
        Ok(is_in_time && !has_failed()? && registers.read(self.at(PX_TFD))? & TFD_ERROR == 0)
    }

    fn late(&self, what: &str) -> Error {
        error(ErrorKind::Timeout, format!("the device on port {} {what}", self.port), CHECK_CABLES)
    }

    fn stuck(&self) -> Error {
        let cause = format!("port {} of the controller does not become idle", self.port);
        error(ErrorKind::DeviceFault, cause, "power the machine off and on")
    }
}
