//! Register reads and writes, and which part of the card answers each.

use super::{Card, queue::QueueId};
use crate::{
    Fault, Rule,
    registers::{Place, Reg, Reg::*, Slot},
};
use ringway_core::{Space, Time, Width};

const FDIRCTRL_INIT_DONE: u32 = 1 << 3;
const FDIRCMD_COMMAND: u32 = 3;

fn all_ones(width: Width) -> u32 {
    u32::MAX >> (32 - 8 * width as u32)
}

impl Card {
    /// Reads configuration space, BAR 0 or the MSI-X BAR. What does not answer reads as all ones.
    pub fn read(&mut self, space: Space, offset: u32, width: Width, now: Time) -> u32 {
        let value = match self.admit(space, now) {
            None => None,
            Some(Space::Config) => self.read_config(offset, width),
            Some(Space::Bar(bar)) if bar == self.config.msix_bar() => {
                self.pci.msix_word(offset).map(|word| *word)
            }
            Some(Space::Bar(bar)) if self.is_vf() => self.read_on_vf(bar, offset, width),
            Some(Space::Bar(bar)) => self.find(bar, offset, width).map(|at| self.read_register(at)),
        };
        self.deliver_interrupts();
        value.unwrap_or(u32::MAX) & all_ones(width)
    }

    /// Writes configuration space, BAR 0 or the MSI-X BAR.
    pub fn write(&mut self, space: Space, offset: u32, width: Width, value: u32, now: Time) {
        match self.admit(space, now) {
            None => {}
            Some(Space::Config) => self.write_config(offset, width, value),
            Some(Space::Bar(bar)) if bar == self.config.msix_bar() => {
                if let Some(word) = self.pci.msix_word(offset) {
                    *word = value;
                }
            }
            Some(Space::Bar(bar)) if self.is_vf() => self.write_on_vf(bar, offset, width, value),
            Some(Space::Bar(bar)) => {
                if let Some(slot) = self.find(bar, offset, width) {
                    self.check_reset_is_over(slot);
                    self.write_register(slot, value);
                }
            }
        }
        self.deliver_interrupts();
    }

    /// The space again, if the card answers there now.
    fn admit(&mut self, space: Space, now: Time) -> Option<Space> {
        if self.faults.has(Fault::Removal) {
            return None;
        }
        self.catch_up(now);
        if space != Space::Config && !self.pci.decodes_memory() {
            let did = "accessed a register with memory space off or outside D0";
            self.log.report(Rule::I1, Place::PciCommand, did);
            return None;
        }
        Some(space)
    }

    fn find(&mut self, bar: u8, offset: u32, width: Width) -> Option<Slot> {
        let part = self.config.part;
        let Some(slot) = Slot::at(offset).filter(|slot| bar == 0 && slot.0.exists_on(part)) else {
            let did = "accessed an offset at which this part has no register";
            self.log.report(Rule::I17, Place::Unnamed { bar, offset }, did);
            return None;
        };
        if width != Width::U32 {
            self.log.report(Rule::I17, slot, format_args!("made a {}-byte access", width as u8));
            return None;
        }
        self.check_quiet_after_reset(slot);
        if let Some(id) = QueueId::of(slot) {
            // A queue that is off is not polled, but its tail may have been stored to.
            self.poll_doorbell(id);
        }
        Some(slot)
    }

    pub(super) fn read_register(&mut self, slot: Slot) -> u32 {
        if let Some(id) = QueueId::of(slot) {
            return self.read_queue_register(id, slot);
        }
        match slot.0 {
            CTRL | STATUS | RDRXCTL => self.read_reset_state(slot.0),
            EEC | EERD | HICR => self.read_nvm_register(slot.0),
            SWSM => self.read_swsm(),
            SW_FW_SYNC => self.read_sw_fw_sync(),
            SECRXSTAT => self.read_secrxstat(),
            LINKS | ESDP | ANLP1 => self.read_link_register(slot.0),
            I2CCTL | I2CCTL_X550 => self.read_i2cctl(slot.0),
            MSCA => self.read_msca(),
            register if is_interrupt_control(register) => self.read_interrupt_register(slot),
            _ => self.counters.read(slot).unwrap_or(self.registers[slot]),
        }
    }

    pub(super) fn write_register(&mut self, slot: Slot, value: u32) {
        if let Some(id) = QueueId::of(slot) {
            return self.write_queue_register(id, slot, value);
        }
        match slot.0 {
            CTRL => self.write_ctrl(value),
            GCR_EXT => self.write_gcr_ext(value),
            EERD | HICR => self.write_nvm_register(slot.0, value),
            SWSM => self.write_swsm(value),
            SW_FW_SYNC => self.write_sw_fw_sync(value),
            RXCTRL | SECRXCTRL | FCTRL | RXCSUM | MTQC => self.write_ordered(slot.0, value),
            AUTOC | AUTOC2 | CORECTL | ESDP => self.write_link_register(slot.0, value),
            I2CCTL | I2CCTL_X550 => self.write_i2cctl(slot.0, value),
            MSCA | SB_IOSF_CTRL | SB_IOSF_DATA => self.write_phy_register(slot.0, value),
            MRQC | RETA | ERETA => self.write_rss_register(slot, value),
            // The flow director accepts filters and never applies them.
            FDIRCTRL => self.registers[slot] = value | FDIRCTRL_INIT_DONE,
            FDIRCMD => self.registers[slot] = value & !FDIRCMD_COMMAND,
            FWSM | SECTXSTAT => {}
            register if is_interrupt_control(register) => {
                self.write_interrupt_register(slot, value)
            }
            _ => self.registers[slot] = value,
        }
    }
}

fn is_interrupt_control(register: Reg) -> bool {
    matches!(register, EICR | EICS | EIMS | EIMC | EIAM | EICS_EX | EIMS_EX | EIMC_EX | EIAM_EX)
}
