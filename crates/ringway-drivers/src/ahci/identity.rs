//! What a disk says of itself in answer to IDENTIFY DEVICE, by the word numbers of ACS-3.

use alloc::{format, string::String};
use ringway_core::{Error, ErrorKind, Result, error};

/// A disk's description, checked for sense.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// In printable ASCII.
    pub model: String,
    /// In printable ASCII.
    pub serial: String,
    /// How many logical sectors it has.
    pub sectors: u64,
    /// The size of a logical sector: a power of two from 512 to 4,096.
    pub sector_bytes: u32,
    /// The size of a physical sector: a power of two, and no smaller than a logical one.
    pub physical_sector_bytes: u32,
    /// How many commands it can queue, if it has NCQ.
    pub queue_depth: Option<u8>,
    /// Whether its volatile write cache is on. A reset may change that.
    pub has_write_cache: bool,
    /// False only if it says that it is solid state.
    pub rotates: bool,
}

impl Identity {
    pub(super) fn parse(words: &[u16; 256]) -> Result<Self> {
        let bit = |word: usize, bit: u32| words[word] >> bit & 1 == 1;
        let is_valid = |word: usize| words[word] >> 14 == 0b01;
        let number = |first: usize, count: usize| {
            words[first..first + count].iter().rfold(0, |sum, &word| sum << 16 | u64::from(word))
        };

        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        if words[255] as u8 == 0xA5 && bytes.fold(0, u8::wrapping_add) != 0 {
            return Err(nonsense("a wrong checksum"));
        }
        if bit(0, 15) || !bit(49, 8) || !is_valid(83) || !bit(83, 10) || !bit(83, 13) {
            return Err(unsupported("lacks DMA, 48-bit addresses or FLUSH CACHE EXT"));
        }
        if bit(128, 0) && bit(128, 2) {
            let fix = "unlock it under Linux's driver, with `hdparm --security-unlock`";
            return Err(error(ErrorKind::Unsupported, "the disk is locked by a password", fix));
        }
        let sectors = number(100, 4);
        if !(1..=1 << 48).contains(&sectors) {
            return Err(nonsense(&format!("{sectors} sectors")));
        }
        let sector_bytes = if is_valid(106) && bit(106, 12) { 2 * number(117, 2) } else { 512 };
        if ![512, 1024, 2048, 4096].contains(&sector_bytes) {
            return Err(unsupported(&format!("has sectors of {sector_bytes} bytes")));
        }
        // Only a hint for alignment, so one past 64 KiB is ignored.
        let shift = if is_valid(106) && bit(106, 13) { words[106] & 0xF } else { 0 };
        let physical = Some(sector_bytes << shift).filter(|&bytes| bytes <= 1 << 16);
        let has_queue = words[76] != 0xFFFF && bit(76, 8);
        Ok(Self {
            model: text(&words[27..47]),
            serial: text(&words[10..20]),
            sectors,
            sector_bytes: sector_bytes as u32,
            physical_sector_bytes: physical.unwrap_or(sector_bytes) as u32,
            queue_depth: has_queue.then_some(words[75] as u8 % 32 + 1),
            has_write_cache: bit(85, 5),
            rotates: words[217] != 1,
        })
    }

    /// The capacity.
    pub fn bytes(&self) -> u64 {
        self.sectors * u64::from(self.sector_bytes)
    }

    /// Whether `other` is this disk still, whatever a reset did to its settings.
    pub(super) fn is_same_disk(&self, other: &Self) -> bool {
        *self == Self { has_write_cache: self.has_write_cache, ..other.clone() }
    }
}

impl core::fmt::Display for Identity {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{} (serial {}, {} bytes)", self.model, self.serial, self.bytes())
    }
}

/// Whether the disk has powered up in standby, and stays there until it is told to spin.
pub(super) fn awaits_spin_up(words: &[u16; 256]) -> bool {
    [0x37C8, 0x738C].contains(&words[2])
}

/// The fastest mode of Ultra DMA, if none is selected, as with a parallel disk behind a bridge.
pub(super) fn mode_to_select(words: &[u16; 256]) -> Option<u8> {
    let [offered, selected] = words[88].to_le_bytes();
    (offered & 0x7F).checked_ilog2().filter(|_| selected == 0).map(|mode| mode as u8)
}

fn text(words: &[u16]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_be_bytes());
    let text: String =
        bytes.map(|it| if it.is_ascii_graphic() { it.into() } else { ' ' }).collect();
    text.trim().into()
}

fn nonsense(what: &str) -> Error {
    let cause = format!("the disk describes itself with {what}");
    error(ErrorKind::DeviceFault, cause, "check its cable, and whether Linux's driver can use it")
}

fn unsupported(what: &str) -> Error {
    error(ErrorKind::Unsupported, format!("the disk {what}"), "leave it to Linux's driver")
}
