//! Finding registers by offset, naming them, and keeping their values.

mod table;

pub(crate) use table::Reg;

use crate::Part;
use core::{
    fmt,
    ops::{Index, IndexMut},
};
use std::sync::LazyLock;
use table::{ALIASES, FIRST_X550_ONLY, ROWS};

/// The size of BAR 0.
pub const REGISTER_BYTES: u32 = 0x2_0000;

/// One register: an array's name and a position in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub Reg, pub usize);

/// Where each array starts among the values, and at the end how many values there are.
const STARTS: [usize; ROWS.len() + 1] = {
    let mut starts = [0; ROWS.len() + 1];
    let mut row = 0;
    while row < ROWS.len() {
        starts[row + 1] = starts[row] + ROWS[row].count as usize;
        row += 1;
    }
    starts
};
const SLOTS: usize = STARTS[ROWS.len()];

static BY_OFFSET: LazyLock<Vec<Option<(Reg, u16)>>> = LazyLock::new(|| {
    let mut slots = vec![None; REGISTER_BYTES as usize / 4];
    let mut add = |offset: u32, register, index: u32| {
        let earlier = slots[offset as usize / 4].replace((register, index as u16));
        assert_eq!(earlier, None, "{register:?} overlaps another register");
    };
    for row in ROWS {
        (0..row.count).for_each(|index| add(row.offset_of(index), row.register, index));
    }
    for &(register, offset, count, stride) in ALIASES {
        (0..count).for_each(|index| add(offset + index * stride, register, index));
    }
    slots
});

/// Whether this offset in BAR 0 of a whole port is a receive or transmit tail.
pub fn is_doorbell(offset: u32) -> bool {
    matches!(Slot::at(offset), Some(Slot(Reg::RDT | Reg::TDT, _)))
}

impl Reg {
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        (0..ROWS[self as usize].count as usize).map(move |index| Slot(self, index))
    }

    pub fn exists_on(self, part: Part) -> bool {
        match self {
            Self::I2CCTL => !part.has_x550_mac(),
            _ => (self as usize) < FIRST_X550_ONLY as usize || part.has_x550_mac(),
        }
    }
}

impl Slot {
    pub fn at(offset: u32) -> Option<Self> {
        let entry = BY_OFFSET.get(offset as usize / 4).filter(|_| offset.is_multiple_of(4))?;
        entry.map(|(register, index)| Self(register, index.into()))
    }

    pub fn offset(self) -> u32 {
        ROWS[self.0 as usize].offset_of(self.1 as u32)
    }
}

impl From<Reg> for Slot {
    #[inline(always)]
    fn from(register: Reg) -> Self {
        Self(register, 0)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ROWS[self.0 as usize].count {
            1 => write!(out, "{:?}", self.0),
            _ => write!(out, "{:?}[{}]", self.0, self.1),
        }
    }
}

/// What a violation is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Register(Slot),
    /// A register that only a VF has.
    Named(&'static str),
    Unnamed {
        bar: u8,
        offset: u32,
    },
    PciCommand,
}

impl<T: Into<Slot>> From<T> for Place {
    fn from(slot: T) -> Self {
        Self::Register(slot.into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(slot) => slot.fmt(out),
            Self::Named(name) => out.write_str(name),
            Self::Unnamed { bar, offset } => write!(out, "offset {offset:#x} of BAR {bar}"),
            Self::PciCommand => out.write_str("the PCI command register"),
        }
    }
}

/// One value for each register.
pub(crate) struct PerRegister<T>(Box<[T; SLOTS]>);

impl<T: Copy + Default> PerRegister<T> {
    pub fn zeroed() -> Self {
        Self(Box::new([T::default(); SLOTS]))
    }
}

impl PerRegister<u32> {
    pub fn after_reset() -> Self {
        let mut values = Self::zeroed();
        for (row, start) in ROWS.iter().zip(STARTS) {
            values.0[start..][..row.count as usize].fill(row.reset);
        }
        values
    }

    /// Whether any of `bits` is set.
    #[inline(always)]
    pub fn has(&self, slot: impl Into<Slot>, bits: u32) -> bool {
        self[slot] & bits != 0
    }
}

#[inline(always)]
fn position(Slot(register, index): Slot) -> usize {
    debug_assert!(index < ROWS[register as usize].count as usize);
    STARTS[register as usize] + index
}

impl<T, S: Into<Slot>> Index<S> for PerRegister<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, slot: S) -> &T {
        &self.0[position(slot.into())]
    }
}

impl<T, S: Into<Slot>> IndexMut<S> for PerRegister<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: S) -> &mut T {
        &mut self.0[position(slot.into())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_register_is_found_at_its_own_offset() {
        for slot in ROWS.iter().flat_map(|row| row.register.slots()) {
            assert_eq!(Slot::at(slot.offset()), Some(slot));
        }
    }

    #[test]
    fn split_arrays_and_aliases_have_the_right_names() {
        let name = |offset| Slot::at(offset).unwrap().to_string();
        assert_eq!(name(0xD018), "RDT[64]");
        assert_eq!(name(0x12300), "EITR[24]");
        assert_eq!(name(0x5408), name(0xA208));
        assert_eq!(name(0x2104), name(0x1054));
    }
}
