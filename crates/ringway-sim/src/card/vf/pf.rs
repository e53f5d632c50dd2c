//! The PF's driver, as far as a VF can tell. It answers as Linux's does.

use super::{QUEUES, mailbox::Message};
use crate::{
    Fault,
    card::{Card, bits::*, filter::*},
    registers::{Reg::*, Slot},
};
use ringway_core::MacAddress;

const RESET: u32 = 0x01;
const SET_ADDRESS: u32 = 0x02;
const SET_MULTICAST: u32 = 0x03;
const SET_VLAN: u32 = 0x04;
const SET_LARGEST_FRAME: u32 = 0x05;
const SET_EXTRA_ADDRESS: u32 = 0x06;
const NEGOTIATE: u32 = 0x08;
const GET_QUEUES: u32 = 0x09;
const SET_CAST_MODE: u32 = 0x0C;
const GET_LINK_STATE: u32 = 0x10;
const NOTICE: u32 = 0x100;
const CLEAR_TO_SEND: u32 = 1 << 29;
const REFUSED: u32 = 1 << 30;
const GRANTED: u32 = 1 << 31;

// Versions go by their numbers on the wire, where 1 is a dead end.
const API_1_0: u32 = 0;
const API_1_1: u32 = 2;
const API_1_2: u32 = 3;
const API_1_3: u32 = 4;
const API_1_4: u32 = 5;

const CAST_LISTED_GROUPS: u32 = 1;
const CAST_ALL_GROUPS: u32 = 2;
const CAST_PROMISCUOUS: u32 = 3;

const LARGEST_JUMBO_FRAME: u32 = 9728;
const MOST_GROUPS: usize = 30;
const MOST_EXTRA_ADDRESSES: usize = 15;

#[derive(Default)]
pub struct Pf {
    /// It has answered a reset message, and has not been reset since.
    is_clear_to_send: bool,
    /// It has been reset since the driver last reset the VF.
    pub has_gone: bool,
    api: u32,
    /// The last mode granted. It outlives every reset, though its effect ends with one of the PF.
    pub cast_mode: u32,
}

impl Card {
    /// Carries out a request, and turns it into the answer.
    pub(super) fn answer(&mut self, mut message: Message) -> Message {
        if message[0] == RESET {
            self.welcome(&mut message);
        } else if !self.vf.pf.is_clear_to_send {
            message[0] |= REFUSED;
        } else {
            let is_granted = !self.faults.has(Fault::PfRefuses) && self.grant(&mut message);
            message[0] |= CLEAR_TO_SEND | if is_granted { GRANTED } else { REFUSED };
        }
        if self.faults.has(Fault::PfNonsense) {
            // A first word that is right leads a driver further than one that is wrong.
            let spared = usize::from(self.faults.random.u8(..4) != 0);
            message[spared..].fill_with(|| self.faults.random.u32(..));
        }
        message
    }

    /// Tells the VF that something has changed, such as the link.
    pub(in crate::card) fn notify_vf(&mut self) {
        self.post(&[NOTICE | if self.vf.pf.is_clear_to_send { CLEAR_TO_SEND } else { 0 }]);
    }

    fn welcome(&mut self, message: &mut Message) {
        (self.vf.pf.is_clear_to_send, self.vf.pf.api) = (true, API_1_0);
        self.vf.is_introduced |= self.vf.has_been_reset;
        self.registers[RXCTRL] |= RXCTRL_RXEN;
        self.registers[DMATXCTL] |= DMATXCTL_TE;
        let [low, high] = words_of(self.config.mac);
        let has_address = self.config.mac.is_unicast();
        message[..4].copy_from_slice(&[
            RESET | if has_address { GRANTED } else { REFUSED },
            low,
            high,
            0, // The multicast hash is the last twelve bits.
        ]);
    }

    fn grant(&mut self, message: &mut Message) -> bool {
        let (detail, api) = ((message[0] >> 16 & 0xFF) as usize, self.vf.pf.api);
        match message[0] & 0xFFFF {
            SET_ADDRESS => return self.set_address(0, message),
            SET_EXTRA_ADDRESS => return self.set_extra_address(detail, message),
            SET_MULTICAST => self.set_groups(detail.min(MOST_GROUPS), message),
            SET_VLAN => self.set_vlan(message[1] as usize & 0xFFF, detail != 0),
            SET_LARGEST_FRAME => return self.set_largest_frame(message[1]),
            NEGOTIATE if matches!(message[1], API_1_0 | API_1_1..=API_1_4) => {
                self.vf.pf.api = message[1];
            }
            // Queues each way, no VLAN of the PF's choosing, and queue 0 as the default.
            GET_QUEUES if api >= API_1_1 => {
                message[1..5].copy_from_slice(&[QUEUES as u32, QUEUES as u32, 0, 0]);
            }
            SET_CAST_MODE if api >= API_1_2 => return self.set_cast_mode(&mut message[1]),
            GET_LINK_STATE if api >= API_1_2 => message[1] = 1,
            _ => return false,
        }
        true
    }

    fn is_trusted(&self) -> bool {
        self.config.vf.is_some_and(|vf| vf.is_trusted)
    }

    /// An address that the administrator gave is the only one that an untrusted VF may have.
    fn set_address(&mut self, entry: usize, message: &Message) -> bool {
        let [[a, b, c, d], [e, f, ..]] = [message[1], message[2]].map(u32::to_le_bytes);
        let (address, given) = (MacAddress::new([a, b, c, d, e, f]), self.config.mac);
        let is_free = self.is_trusted() || !given.is_unicast();
        let is_granted = address.is_unicast() && (is_free || address == given && entry == 0);
        if is_granted {
            let [low, high] = words_of(address);
            self.registers[Slot(RAL, entry)] = low;
            self.registers[Slot(RAH, entry)] = high | RAH_AV;
        }
        is_granted
    }

    /// Number 0 empties the list, and number 1 starts it anew.
    fn set_extra_address(&mut self, number: usize, message: &Message) -> bool {
        if number <= 1 {
            (1..=MOST_EXTRA_ADDRESSES).for_each(|entry| self.registers[Slot(RAH, entry)] = 0);
        }
        number == 0 || number <= MOST_EXTRA_ADDRESSES && self.set_address(number, message)
    }

    fn set_groups(&mut self, count: usize, message: &Message) {
        MTA.slots().for_each(|slot| self.registers[slot] = 0);
        for position in 0..count {
            let hash = (message[1 + position / 2] >> (16 * (position % 2))) as usize & 0xFFF;
            self.registers[Slot(MTA, hash / 32)] |= 1 << (hash % 32);
        }
        self.registers[MCSTCTRL] = MCSTCTRL_FILTER;
    }

    fn set_vlan(&mut self, id: usize, is_wanted: bool) {
        let (word, bit) = (&mut self.registers[Slot(VFTA, id / 32)], 1 << (id % 32));
        *word = if is_wanted || id == 0 { *word | bit } else { *word & !bit };
    }

    /// The limit is the whole port's, so it only ever rises. An 82599 cannot mix sizes at all.
    fn set_largest_frame(&mut self, bytes: u32) -> bool {
        let is_mixed = self.config.part.is_82599()
            && bytes as usize > STANDARD_FRAME
            && !(self.config.vf.is_some_and(|vf| vf.has_jumbo_pf) && self.vf.pf.api >= API_1_1);
        self.registers[RXCTRL] = if is_mixed { 0 } else { RXCTRL_RXEN };
        let is_granted = !is_mixed && (68..=LARGEST_JUMBO_FRAME).contains(&bytes);
        if is_granted {
            self.registers[MAXFRS] = self.registers[MAXFRS].max(bytes << 16);
        }
        is_granted
    }

    /// An untrusted VF is not refused: it is granted less, which only the answer's mode tells.
    fn set_cast_mode(&mut self, mode: &mut u32) -> bool {
        if *mode == CAST_PROMISCUOUS && self.vf.pf.api < API_1_3 {
            return false;
        }
        if !self.is_trusted() {
            *mode = CAST_LISTED_GROUPS.min(*mode);
        }
        *mode == self.vf.pf.cast_mode || self.apply_cast_mode(*mode)
    }

    fn apply_cast_mode(&mut self, mode: u32) -> bool {
        let accepted = match mode {
            ..=CAST_LISTED_GROUPS => 0,
            CAST_ALL_GROUPS => FCTRL_ALL_MULTICAST,
            CAST_PROMISCUOUS if !self.config.part.is_82599() => {
                FCTRL_ALL_MULTICAST | FCTRL_ALL_UNICAST
            }
            _ => return false,
        };
        self.registers[FCTRL] = FCTRL_BROADCAST | accepted;
        self.registers[MCSTCTRL] = if mode == 0 { 0 } else { MCSTCTRL_FILTER };
        self.registers[VLNCTRL] &= !VLNCTRL_FILTER;
        self.registers[VLNCTRL] |= if mode == CAST_PROMISCUOUS { 0 } else { VLNCTRL_FILTER };
        self.vf.pf.cast_mode = mode;
        true
    }

    /// What the PF has set up before any VF's driver comes. Receive and transmit are still off.
    pub(super) fn set_up_pf(&mut self) {
        const GPIE_MSIX_WITH_AUTO_MASK: u32 = 1 << 4 | 1 << 5 | 1 << 30;
        self.vf.pf = Pf::default();
        MTA.slots().for_each(|slot| self.registers[slot] = 0);
        self.registers[PFVTCTL] = PFVTCTL_VT_ENA;
        self.registers[GPIE] = GPIE_MSIX_WITH_AUTO_MASK;
        self.registers[HLREG0] |= HLREG0_JUMBOEN;
        self.registers[FCTRL] = FCTRL_BROADCAST;
        self.registers[VLNCTRL] |= VLNCTRL_FILTER;
        self.set_vlan(0, true);
    }
}

fn words_of(address: MacAddress) -> [u32; 2] {
    let [a, b, c, d, e, f] = address.octets();
    [[a, b, c, d], [e, f, 0, 0]].map(u32::from_le_bytes)
}
