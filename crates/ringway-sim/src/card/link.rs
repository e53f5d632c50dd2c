//! The link: what it needs to come up on each part, and how long that takes.

use super::{Card, nvm::setup_sequence, semaphores::Resource};
use crate::{
    Fault, Module, Part, Rule,
    delay::Delay,
    registers::{Reg, Reg::*},
};
use core::time::Duration;
use ringway_core::Time;

const AUTOC_RESTART: u32 = 1 << 12;
const AUTOC_MODE_SHIFT: u32 = 13;
const MODE_1G: u32 = 0;
const MODE_10G_PARALLEL: u32 = 1;
const MODE_1G_NEGOTIATED: u32 = 2;
const MODE_10G_SERIAL: u32 = 3;
const AUTOC2_SFI: u32 = 2 << 16;
const AUTOC2_LINK_DISABLE: u32 = 7 << 28;
const ANLP1_NEGOTIATING: u32 = 1 << 16;
const LINKS_UP: u32 = 1 << 30 | 1 << 7;
const LINKS_NEGOTIATED: u32 = 1 << 31;
const LINKS_10G: u32 = 3 << 28;
const LINKS_1G: u32 = 2 << 28;
const ESDP_LASER_OFF: u32 = 1 << 3;
const TRAINING: Duration = Duration::from_millis(20);
const LASER_WARM_UP: Duration = Duration::from_millis(100);
const LATE_TRAINING: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct Link {
    pub is_up: bool,
    pub comes_up_at: Option<Time>,
    /// What the next read of LINKS shows (rule L5).
    shows_up: bool,
    laser_ready_at: Time,
    restarting: Delay,
    /// How much of the module's sequence has been written to CORECTL.
    setup_words: usize,
}

impl Card {
    /// Whether frames can cross the wire, as of the card's last access or step.
    pub fn is_link_up(&self) -> bool {
        self.link.is_up
    }

    /// Changes what is in the cage.
    pub fn plug(&mut self, module: Module) {
        self.config.module = module;
        self.i2c.plug(module);
        self.link.setup_words = 0;
        self.retrain_link();
    }

    pub(super) fn load_link_defaults(&mut self) {
        (self.registers[AUTOC], self.registers[AUTOC2]) = match self.config.part {
            Part::I82599Sfp => (MODE_10G_SERIAL << AUTOC_MODE_SHIFT, AUTOC2_SFI),
            Part::I82599Xaui => (MODE_10G_PARALLEL << AUTOC_MODE_SHIFT, 0),
            _ => (0, 0),
        };
    }

    /// The card had power long before its driver came.
    pub(super) fn power_on_link(&mut self) {
        self.link.is_up = self.can_link();
    }

    /// A link that a fault keeps down from the start has never been up, for all that LINKS shows.
    pub(super) fn forget_link_history(&mut self) {
        self.link.shows_up = self.link.is_up;
    }

    fn can_link(&self) -> bool {
        let mode = self.registers[AUTOC] >> AUTOC_MODE_SHIFT & 7;
        let is_allowed = !self.registers.has(AUTOC2, AUTOC2_LINK_DISABLE);
        let has_light = is_allowed && !self.registers.has(ESDP, ESDP_LASER_OFF);
        let is_ready = match (self.config.part, self.config.module) {
            (Part::I82599Sfp | Part::X552Sfp, Module::None) => false,
            _ if self.is_vf() => true, // The PF has done what it takes.
            (Part::I82599Sfp, Module::Gigabit) => {
                has_light && matches!(mode, MODE_1G | MODE_1G_NEGOTIATED)
            }
            (Part::I82599Sfp, Module::ShortReach) => has_light && mode == MODE_10G_SERIAL,
            (Part::I82599Sfp, Module::DirectAttach) => is_allowed && mode == MODE_10G_SERIAL,
            (Part::I82599Xaui, _) => is_allowed,
            (Part::X552Sfp, module) => self.i2c.is_retimer_set_for(module),
            (Part::X540 | Part::X550 | Part::X552Copper, _) => self.phy.is_powered(),
            (Part::X552Backplane, _) => true,
        };
        is_ready && !self.faults.has(Fault::NoLink) && !self.faults.has(Fault::LinkDrop)
    }

    fn set_link(&mut self, is_up: bool) {
        self.link.comes_up_at = None;
        if core::mem::replace(&mut self.link.is_up, is_up) != is_up {
            self.raise_link_change();
        }
    }

    /// Takes the link down, and lets it come up again if it can.
    pub(super) fn retrain_link(&mut self) {
        self.set_link(false);
        let training = if self.faults.has(Fault::LateLink) { LATE_TRAINING } else { TRAINING };
        let at = (self.now + training).max(self.link.laser_ready_at);
        self.link.comes_up_at = self.can_link().then_some(at);
    }

    /// Follows a change in what the link depends on.
    pub(super) fn reconsider_link(&mut self) {
        if self.can_link() != (self.link.is_up || self.link.comes_up_at.is_some()) {
            self.retrain_link();
        }
    }

    #[inline]
    pub(super) fn finish_link_training(&mut self) {
        if self.link.comes_up_at.is_some_and(|at| self.now >= at) {
            self.set_link(true);
        }
    }

    pub(super) fn lacks_module_setup(&self) -> bool {
        self.config.part == Part::I82599Sfp
            && self.link.setup_words < setup_sequence(self.config.module).len()
    }

    pub(super) fn read_link_register(&mut self, register: Reg) -> u32 {
        let (part, module) = (self.config.part, self.config.module);
        match register {
            LINKS => {
                self.progress.has_seen_link_down = !self.link.is_up;
                let shows_up = core::mem::replace(&mut self.link.shows_up, self.link.is_up);
                let is_false = module == Module::None && self.faults.has(Fault::FalseLink);
                let speed =
                    if part.has_cage() && module == Module::Gigabit { LINKS_1G } else { LINKS_10G };
                speed | if shows_up || is_false { LINKS_UP | LINKS_NEGOTIATED } else { 0 }
            }
            ESDP if part.has_cage() => {
                let presence = if part.is_82599() { 1 << 2 } else { 1 };
                self.registers[ESDP] & !presence | if module == Module::None { 0 } else { presence }
            }
            ANLP1 if self.link.restarting.poll(self.now) => ANLP1_NEGOTIATING,
            ANLP1 => 0,
            _ => self.registers[register],
        }
    }

    pub(super) fn write_link_register(&mut self, register: Reg, value: u32) {
        if register != ESDP && !self.config.part.is_82599() {
            return self.log.report(Rule::I17, register, "wrote a link register of the 82599");
        }
        let old = core::mem::replace(&mut self.registers[register], value);
        match register {
            ESDP if old & !value & ESDP_LASER_OFF != 0 => {
                self.link.laser_ready_at = self.now + LASER_WARM_UP;
            }
            CORECTL => {
                self.require(Resource::MacRegisters, CORECTL);
                let expected = setup_sequence(self.config.module).get(self.link.setup_words);
                self.link.setup_words += usize::from(expected == Some(&(value as u16)));
            }
            AUTOC => {
                if self.config.has_link_firmware {
                    self.require(Resource::MacRegisters, AUTOC);
                }
                self.registers[AUTOC] &= !AUTOC_RESTART;
                if value & AUTOC_RESTART != 0 {
                    self.link.restarting = Delay::start(self.now, Duration::from_millis(1));
                    self.retrain_link();
                }
            }
            _ => {}
        }
        self.reconsider_link();
    }
}
