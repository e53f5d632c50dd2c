//! The VF's BAR 0. Most of it is a window onto registers of the card.

use super::{QUEUES, mailbox::WORDS};
use crate::{
    Rule,
    card::{CRC_BYTES, Card, queue::QueueId},
    registers::{Place, Reg, Reg::*, Slot},
};
use ringway_core::Width;

const VFCTRL_RESET: u32 = 1 << 26;
/// One bit for each of the three vectors.
const VECTORS: u32 = 0b111;
const IVAR_ENTRIES: u32 = 0x8383_8383;
/// How far a VF's transmit queue registers lie below the PF's.
const TX_SHIFT: u32 = 0x4000;
/// Counters start this far short of wrapping, so that every driver soon meets that (rule S3).
const SHORT_OF_WRAPPING: u64 = 3;

#[derive(Clone, Copy)]
enum Register {
    Control,
    Mailbox,
    Message(usize),
    /// One of the card's, of which the VF has these bits.
    Card(Slot, u32),
    /// The counter's low 32 bits, or with a shift of 32 its other four.
    Counter(Reg, u32),
    /// It reads as 0, and nothing that is written to it has an effect.
    Inert,
}

fn find(offset: u32, has_x550_mac: bool) -> Option<(&'static str, Register)> {
    use Register::*;
    let index = |first: u32| (offset - first) as usize / 4;
    let whole = |slot: Slot| Card(slot, u32::MAX);
    Some(match offset {
        _ if !offset.is_multiple_of(4) => return None,
        0x0 => ("VFCTRL", Control),
        0x8 => ("VFSTATUS", whole(STATUS.into())),
        0x10 => ("VFLINKS", whole(LINKS.into())),
        0x48 => ("VFFRTIMER", Inert),
        0x100 => ("VTEICR", Card(EICR.into(), VECTORS)),
        0x104 => ("VTEICS", Card(EICS.into(), VECTORS)),
        0x108 => ("VTEIMS", Card(EIMS.into(), VECTORS)),
        0x10C => ("VTEIMC", Card(EIMC.into(), VECTORS)),
        0x110 => ("VTEIAC", Card(EIAC.into(), VECTORS)),
        0x114 => ("VTEIAM", Card(EIAM.into(), VECTORS)),
        0x120..0x130 => ("VTIVAR", Card(Slot(IVAR, index(0x120)), IVAR_ENTRIES)),
        0x140 => ("VTIVAR_MISC", Card(IVAR_MISC.into(), IVAR_ENTRIES & 0xFF)),
        0x148 => ("VFPBACL", Inert),
        0x180..0x188 => ("VTRSCINT", Inert),
        0x200..0x240 => ("VFMBMEM", Message(index(0x200) % WORDS)),
        0x2FC => ("VFMAILBOX", Mailbox),
        0x300 => ("VFPSRTYPE", whole(PSRTYPE.into())),
        0x820..0x82C => ("VTEITR", whole(Slot(EITR, index(0x820)))),
        0x101C => ("VFGPRC", Counter(RXDGPC, 0)),
        0x1020 => ("VFGORC_LSB", Counter(RXDGBCL, 0)),
        0x1024 => ("VFGORC_MSB", Counter(RXDGBCL, 32)),
        0x1034 => ("VFMPRC", Counter(MPRC, 0)),
        0x201C => ("VFGPTC", Counter(GPTC, 0)),
        0x2020 => ("VFGOTC_LSB", Counter(GOTCL, 0)),
        0x2024 => ("VFGOTC_MSB", Counter(GOTCL, 32)),
        0x1000..0x1200 => ("", queue_register(offset)?),
        0x2000..0x2200 => ("", queue_register(offset + TX_SHIFT)?),
        0x3190 => ("VFRXMEMWRAP", Inert),
        0x3000 if has_x550_mac => ("VFMRQC", Inert),
        0x3100..0x3128 if has_x550_mac => ("VFRSSRK", Inert),
        0x3200..0x3240 if has_x550_mac => ("VFRETA", Inert),
        _ => return None,
    })
}

/// The VF's view of what the PF has at `offset`. Of its eight queues, only the PF's gift is there.
fn queue_register(offset: u32) -> Option<Register> {
    let slot = Slot::at(offset)?;
    let is_per_queue = QueueId::of(slot).is_some()
        || matches!(slot.0, DCA_RXCTRL | DCA_TXCTRL | RSCCTL | TDWBAL | TDWBAH);
    is_per_queue.then_some(if slot.1 < QUEUES {
        Register::Card(slot, u32::MAX)
    } else {
        Register::Inert
    })
}

pub fn tail_offset(id: QueueId) -> u32 {
    id.tail().offset() - if id.is_rx() { 0 } else { TX_SHIFT }
}

/// The name of a VF's register, and the card's register behind it.
pub fn name_at(offset: u32) -> Option<(String, Option<Reg>)> {
    Some(match find(offset, true)? {
        ("", Register::Card(slot, _)) => (format!("VF{slot}"), Some(slot.0)),
        ("", _) => return None,
        (name, Register::Message(index)) => (format!("{name}[{index}]"), None),
        (name, _) => (name.to_owned(), None),
    })
}

impl Card {
    fn find_on_vf(&mut self, bar: u8, offset: u32, width: Width) -> Option<Register> {
        let place = Place::Unnamed { bar, offset };
        let found = find(offset, self.config.part.has_x550_mac()).filter(|_| bar == 0);
        let Some((_, register)) = found else {
            self.log.report(Rule::I17, place, "accessed an offset at which a VF has no register");
            return None;
        };
        if width != Width::U32 {
            self.log.report(Rule::I17, place, format_args!("made a {}-byte access", width as u8));
            return None;
        }
        if let Register::Card(slot, _) = register
            && let Some(id) = QueueId::of(slot)
        {
            self.poll_doorbell(id);
        }
        Some(register)
    }

    pub(in crate::card) fn read_on_vf(
        &mut self,
        bar: u8,
        offset: u32,
        width: Width,
    ) -> Option<u32> {
        Some(match self.find_on_vf(bar, offset, width)? {
            Register::Control | Register::Inert => 0,
            Register::Mailbox => self.read_mailbox(),
            Register::Message(index) => self.vf.mailbox.words[index],
            Register::Card(slot, bits) => self.read_register(slot) & bits,
            Register::Counter(counter, shift) => (self.vf_count(counter) >> shift) as u32,
        })
    }

    pub(in crate::card) fn write_on_vf(&mut self, bar: u8, offset: u32, width: Width, value: u32) {
        match self.find_on_vf(bar, offset, width) {
            Some(Register::Control) if value & VFCTRL_RESET != 0 => self.reset_vf_by_driver(),
            Some(Register::Mailbox) => self.write_mailbox(value),
            Some(Register::Message(index)) => self.write_message(index, value),
            Some(Register::Card(slot, bits)) => self.write_register(slot, value & bits),
            _ => {}
        }
    }

    /// A count in 36 bits. Bytes include the CRC.
    fn vf_count(&self, counter: Reg) -> u64 {
        let crcs = if counter == RXDGBCL { self.counters.peek(RXDGPC) } else { 0 };
        let count = self.counters.peek(counter) + crcs * CRC_BYTES as u64;
        count.wrapping_sub(SHORT_OF_WRAPPING) % (1 << 36)
    }
}
