//! Which card to model.

use crate::Fault;
use core::str::FromStr;
use ringway_core::{Error, ErrorKind, MacAddress, error};

/// A member of the family, with the medium that it is built for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    /// An 82599 with an SFP+ cage, 8086:10fb.
    #[default]
    I82599Sfp,
    /// An 82599 on a XAUI backplane, 8086:10fc.
    I82599Xaui,
    /// An X540 with its copper PHY, 8086:1528.
    X540,
    /// An X550 with its copper PHY, 8086:1563.
    X550,
    /// An X552 with an SFP+ cage behind a CS4227 retimer, 8086:15ac.
    X552Sfp,
    /// An X552 with an external X557 copper PHY, 8086:15ad.
    X552Copper,
    /// An X552 on a KR backplane, 8086:15ab.
    X552Backplane,
}

impl Part {
    /// Every part.
    pub const ALL: [Self; 7] = [
        Self::I82599Sfp,
        Self::I82599Xaui,
        Self::X540,
        Self::X550,
        Self::X552Sfp,
        Self::X552Copper,
        Self::X552Backplane,
    ];

    /// The name that selects it.
    pub fn name(self) -> &'static str {
        match self {
            Self::I82599Sfp => "82599",
            Self::I82599Xaui => "82599-xaui",
            Self::X540 => "x540",
            Self::X550 => "x550",
            Self::X552Sfp => "x552",
            Self::X552Copper => "x552-copper",
            Self::X552Backplane => "x552-backplane",
        }
    }

    /// The part's usual PCI device id.
    pub fn device_id(self) -> u16 {
        match self {
            Self::I82599Sfp => 0x10FB,
            Self::I82599Xaui => 0x10FC,
            Self::X540 => 0x1528,
            Self::X550 => 0x1563,
            Self::X552Sfp => 0x15AC,
            Self::X552Copper => 0x15AD,
            Self::X552Backplane => 0x15AB,
        }
    }

    /// The PCI device id of the part's virtual functions.
    pub fn vf_device_id(self) -> u16 {
        match self {
            Self::I82599Sfp | Self::I82599Xaui => 0x10ED,
            Self::X540 => 0x1515,
            Self::X550 => 0x1565,
            Self::X552Sfp | Self::X552Copper | Self::X552Backplane => 0x15A8,
        }
    }

    pub(crate) fn is_82599(self) -> bool {
        matches!(self, Self::I82599Sfp | Self::I82599Xaui)
    }

    /// Whether the MAC is the X550's, which the X552 shares.
    pub(crate) fn has_x550_mac(self) -> bool {
        !self.is_82599() && self != Self::X540
    }

    pub(crate) fn has_cage(self) -> bool {
        matches!(self, Self::I82599Sfp | Self::X552Sfp)
    }
}

impl FromStr for Part {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|part| part.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let cause = format!("{name:?} is not a part that the model plays");
            let names = Self::ALL.map(Self::name).join(", ");
            error(ErrorKind::InvalidArgument, cause, format!("use one of {names}"))
        })
    }
}

/// What is in the SFP+ cage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Module {
    /// A 10GBASE-SR transceiver.
    #[default]
    ShortReach,
    /// A passive direct-attach cable.
    DirectAttach,
    /// A 1000BASE-SX transceiver.
    Gigabit,
    /// Nothing.
    None,
}

/// What a virtual function's PF allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vf {
    /// Whether it may change its address, take all multicast, and after the 82599 be promiscuous.
    pub is_trusted: bool,
    /// Whether frames that it sends from another address than its own are dropped.
    pub checks_source: bool,
    /// Whether the PF has jumbo frames on. Otherwise an 82599's VF cannot have them.
    pub has_jumbo_pf: bool,
}

impl Vf {
    /// A PF that has been set up for a VF that forwards.
    pub const TRUSTED: Self = Self { is_trusted: true, checks_source: false, has_jumbo_pf: true };
    /// A PF with Linux's defaults.
    pub const UNTRUSTED: Self =
        Self { is_trusted: false, checks_source: true, has_jumbo_pf: false };
    /// The part to play if none is named: an 82599's VF cannot be promiscuous.
    pub const USUAL_PART: Part = Part::X550;
}

impl FromStr for Vf {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "trusted" => Ok(Self::TRUSTED),
            "untrusted" => Ok(Self::UNTRUSTED),
            _ => {
                let cause = format!("{name:?} is not a kind of virtual function");
                Err(error(ErrorKind::InvalidArgument, cause, "use trusted or untrusted"))
            }
        }
    }
}

/// Everything that is fixed when a card is made.
#[derive(Clone, Debug)]
pub struct CardConfig {
    /// Which chip it is.
    pub part: Part,
    /// Makes it one virtual function of that chip, with the wire to itself.
    pub vf: Option<Vf>,
    /// A PCI device id other than the part's usual one, such as 0x154d.
    pub device_id: Option<u16>,
    /// The address in its EEPROM, or the one that its PF gives it.
    pub mac: MacAddress,
    /// What is in the cage, if the part has one.
    pub module: Module,
    /// Whether link firmware (LESM) shares AUTOC with the driver, on an 82599.
    pub has_link_firmware: bool,
    /// What goes wrong with it.
    pub faults: Vec<Fault>,
    /// Decides when faults strike, and the junk in tables that hardware does not initialise.
    pub seed: u64,
}

impl CardConfig {
    /// Refuses a fault that cannot strike this card.
    pub fn check(&self) -> Result<(), Error> {
        match self.faults.iter().find(|fault| fault.is_of_a_pf() && self.vf.is_none()) {
            Some(fault) => {
                let cause = format!("only a virtual function can have the fault {fault}");
                Err(error(ErrorKind::InvalidArgument, cause, "add vf, or choose another fault"))
            }
            None => Ok(()),
        }
    }

    /// The size of BAR 0.
    pub fn register_bytes(&self) -> u32 {
        if self.vf.is_some() { 0x4000 } else { crate::REGISTER_BYTES }
    }

    /// The BAR that holds the MSI-X table and its pending bits.
    pub fn msix_bar(&self) -> u8 {
        if self.vf.is_some() { 3 } else { 4 }
    }

    /// The number of MSI-X vectors.
    pub fn msix_vectors(&self) -> u16 {
        if self.vf.is_some() { 3 } else { crate::card::MSIX_VECTORS }
    }
}

impl Default for CardConfig {
    fn default() -> Self {
        Self {
            part: Part::default(),
            vf: None,
            device_id: None,
            mac: MacAddress::new([0x02, 0, 0, 0, 0, 0x01]),
            module: Module::default(),
            has_link_firmware: false,
            faults: Vec::new(),
            seed: 0,
        }
    }
}
