//! The mailbox: sixteen words that the VF and the PF take turns to own.

use crate::{
    Fault, Rule,
    card::Card,
    delay::Delay,
    registers::{Place, Reg::IVAR_MISC},
};
use core::time::Duration;

pub const WORDS: usize = 16;
pub type Message = [u32; WORDS];

const REQUEST: u32 = 1 << 0;
const VF_OWNS: u32 = 1 << 2;
const PF_OWNS: u32 = 1 << 3;
const PF_WROTE: u32 = 1 << 4;
const PF_READ: u32 = 1 << 5;
const RESETTING: u32 = 1 << 6;
const RESET_DONE: u32 = 1 << 7;
const IVAR_VALID: u32 = 1 << 7;
const ANSWER_TIME: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Mailbox {
    pub words: Message,
    is_taken: bool,
    was_seen_taken: bool,
    /// The bits that the next read shows and clears (rule V3).
    news: u32,
    /// A request that the PF is working on. It owns the words meanwhile.
    request: Option<Delay>,
    pub resetting: Option<Delay>,
}

impl Card {
    pub(super) fn read_mailbox(&mut self) -> u32 {
        if self.faults.has(Fault::PfDown) {
            return RESETTING;
        }
        let (mailbox, now) = (&mut self.vf.mailbox, self.now);
        if mailbox.resetting.take_if(|delay| delay.poll(now)).is_some() {
            mailbox.news |= RESET_DONE;
        }
        if mailbox.request.take_if(|delay| delay.poll(now)).is_some() {
            self.serve_request();
        }
        let mailbox = &mut self.vf.mailbox;
        mailbox.was_seen_taken = mailbox.is_taken;
        let states = [
            (mailbox.is_taken, VF_OWNS),
            (mailbox.request.is_some(), PF_OWNS),
            (mailbox.resetting.is_some(), RESETTING),
        ];
        let held = states.into_iter().filter(|(holds, _)| *holds);
        held.fold(core::mem::take(&mut mailbox.news), |bits, (_, bit)| bits | bit)
    }

    pub(super) fn write_mailbox(&mut self, value: u32) {
        let is_heard = !self.faults.has(Fault::PfSilent) && !self.faults.has(Fault::PfDown);
        if value & REQUEST != 0 && self.owns_mailbox("VFMAILBOX", "sent a request") {
            if self.vf.mailbox.resetting.is_some() {
                let did = "sent a request before RSTI had read 0";
                self.log.report(Rule::V1, Place::Named("VFMAILBOX"), did);
            } else if is_heard {
                self.vf.mailbox.request = Some(Delay::start(self.now, ANSWER_TIME));
            }
        }
        let mailbox = &mut self.vf.mailbox;
        mailbox.is_taken = value & VF_OWNS != 0 && mailbox.request.is_none();
        mailbox.was_seen_taken &= mailbox.is_taken;
    }

    pub(super) fn write_message(&mut self, index: usize, value: u32) {
        if self.owns_mailbox("VFMBMEM", "wrote a message") {
            self.vf.mailbox.words[index] = value;
        }
    }

    fn owns_mailbox(&mut self, register: &'static str, action: &str) -> bool {
        // A driver cannot know that its PF has just gone, and has taken the mailbox with it.
        if !self.vf.mailbox.was_seen_taken && !self.vf.pf.has_gone {
            let did = format_args!("{action} without having seen VFU set");
            self.log.report(Rule::V2, Place::Named(register), did);
        }
        self.vf.mailbox.was_seen_taken
    }

    fn serve_request(&mut self) {
        self.vf.mailbox.news |= PF_READ;
        let answer = self.answer(self.vf.mailbox.words);
        self.post(&answer);
    }

    /// Writes a message of the PF's over whatever is there, unless the VF owns the mailbox.
    pub(super) fn post(&mut self, message: &[u32]) {
        let mailbox = &mut self.vf.mailbox;
        if mailbox.is_taken {
            return;
        }
        mailbox.words[..message.len()].copy_from_slice(message);
        mailbox.news |= PF_WROTE;
        mailbox.request = None;
        if self.registers.has(IVAR_MISC, IVAR_VALID) {
            self.raise_vector(self.registers[IVAR_MISC] as usize & 3);
        }
    }
}
