//! The mailbox to the PF's driver, which is trusted neither to answer nor to make sense.

use crate::intel::{Registers, millis};
use alloc::format;
use core::{cell::Cell, time::Duration};
use ringway_core::{Error, ErrorKind, Result, error};

const VFCTRL: u32 = 0x000;
const VFCTRL_RESET: u32 = 1 << 26;
const VFMBMEM: u32 = 0x200;
const VFMAILBOX: u32 = 0x2FC;
const SEND: u32 = 1 << 0;
const RECEIVED: u32 = 1 << 1;
const OURS: u32 = 1 << 2;
const HAS_MESSAGE: u32 = 1 << 4;
const RESETTING: u32 = 1 << 6;
const WAS_RESET: u32 = 1 << 7;

// The first word of a message.
const KIND: u32 = 0xFFFF;
const CLEAR_TO_SEND: u32 = 1 << 29;
const REFUSED: u32 = 1 << 30;
const GRANTED: u32 = 1 << 31;
const NOTICE: u32 = 0x100;

/// The PF's driver answers from a task, which a busy host may be slow to run.
const PATIENCE: Duration = millis(1000);
/// A notice from the PF may overwrite a request or its answer (V3). Any request can be repeated.
const ATTEMPTS: usize = 3;

/// The words of an answer after its first, if the request was granted.
pub(super) type Answer = Option<[u32; 4]>;

pub(super) struct Mailbox {
    pub card: Registers,
    /// What VFMAILBOX has shown and we have not dealt with. A read clears it there (V3).
    news: Cell<u32>,
    /// Whether the PF has answered the reset message, and so must call us clear to send.
    is_introduced: Cell<bool>,
}

impl Mailbox {
    pub fn new(card: Registers) -> Self {
        Self { card, news: Cell::new(0), is_introduced: Cell::new(false) }
    }

    /// Stops the VF's queues. The PF then listens to nothing but a new introduction.
    pub fn reset_function(&self) -> Result<()> {
        self.is_introduced.set(false);
        self.card.write(VFCTRL, VFCTRL_RESET)?;
        self.card.pause(millis(10))
    }

    /// After a reset, sends the message that makes the PF listen (V1).
    pub fn introduce(&self, request: u32) -> Result<Answer> {
        if !self.card.poll(PATIENCE, || Ok(self.status()? & RESETTING == 0))? {
            let cause = format!("the VF's PF is down, or was still resetting after {PATIENCE:?}");
            return Err(error(ErrorKind::Timeout, cause, BRING_UP));
        }
        self.news.set(0);
        self.ask(&[request]).inspect(|_| self.is_introduced.set(true))
    }

    pub fn ask(&self, request: &[u32]) -> Result<Answer> {
        let mut unfit = 0;
        for _ in 0..ATTEMPTS {
            self.check_pf()?;
            self.send(request)?;
            let [first, rest @ ..] = self.receive()?;
            self.check_standing(first)?;
            match (first & (KIND | GRANTED | REFUSED)) ^ request[0] {
                GRANTED => return Ok(Some(rest)),
                REFUSED => return Ok(None),
                _ => unfit = first,
            }
        }
        Err(nonsense(&format!("answered the request {:#x} with {unfit:#x}", request[0])))
    }

    /// Fails, and goes on failing, once the PF has been reset or has disowned the VF.
    pub fn check_pf(&self) -> Result<()> {
        if self.status()? & (HAS_MESSAGE | RESETTING) == HAS_MESSAGE && !self.was_reset() {
            let [first, ..] = self.receive()?;
            self.check_standing(first)?;
        }
        if self.was_reset() { Err(pf_reset()) } else { Ok(()) }
    }

    fn was_reset(&self) -> bool {
        self.is_introduced.get() && self.news.get() & (RESETTING | WAS_RESET) != 0
    }

    /// A PF that goes down, or whose administrator changes the VF, takes back clear-to-send.
    fn check_standing(&self, first: u32) -> Result<()> {
        let is_meant = first == NOTICE || first & (GRANTED | REFUSED) == REFUSED;
        if self.is_introduced.get() && is_meant && first & CLEAR_TO_SEND == 0 {
            self.news.set(self.news.get() | WAS_RESET);
            return Err(pf_reset());
        }
        Ok(())
    }

    /// VFMAILBOX, with any message that an earlier read announced.
    fn status(&self) -> Result<u32> {
        let status = self.card.read(VFMAILBOX)?;
        self.news.set(self.news.get() | status & (HAS_MESSAGE | RESETTING | WAS_RESET));
        Ok(status | self.news.get() & HAS_MESSAGE)
    }

    fn wait(&self, action: &str, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        let is_in_time = self.card.poll(PATIENCE, || Ok(is_done()? || self.was_reset()))?;
        if self.was_reset() {
            return Err(pf_reset());
        }
        let cause = || format!("the VF's PF did not {action} within {PATIENCE:?}");
        if is_in_time { Ok(()) } else { Err(error(ErrorKind::Timeout, cause(), BRING_UP)) }
    }

    /// Takes the mailbox (V2). Whatever was announced until now is about to be read or overwritten.
    fn take(&self) -> Result<()> {
        self.wait("release the mailbox", || {
            self.card.write(VFMAILBOX, OURS)?;
            Ok(self.status()? & OURS != 0)
        })?;
        self.news.set(self.news.get() & !HAS_MESSAGE);
        Ok(())
    }

    fn send(&self, request: &[u32]) -> Result<()> {
        self.take()?;
        for (register, &word) in (VFMBMEM..).step_by(4).zip(request) {
            self.card.write(register, word)?;
        }
        self.card.write(VFMAILBOX, SEND)
    }

    fn receive(&self) -> Result<[u32; 5]> {
        self.wait("answer", || Ok(self.status()? & HAS_MESSAGE != 0))?;
        self.take()?;
        let mut message = [0; 5];
        for (register, word) in (VFMBMEM..).step_by(4).zip(&mut message) {
            *word = self.card.read(register)?;
        }
        self.card.write(VFMAILBOX, RECEIVED).map(|()| message)
    }
}

const BRING_UP: &str = "on the host, run `ip link set PF up` and look in dmesg";

/// The error for a PF that `did` something impossible.
pub(super) fn nonsense(did: &str) -> Error {
    let fix = "on the host, look in dmesg and reload the PF's driver";
    error(ErrorKind::DeviceFault, format!("the VF's PF {did}"), fix)
}

fn pf_reset() -> Error {
    let cause = "the VF's PF was reset, went down or changed the VF's settings, which stops the VF";
    error(ErrorKind::DeviceGone, cause, "open the port again once the PF is up")
}
