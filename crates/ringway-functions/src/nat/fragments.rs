//! What became of a datagram's first fragment, so that the others, which have no ports, can follow.

use crate::headers::{Ipv4, get16};
use crate::table::{Table, Timeout};
use ringway_core::{Result, Time};
use std::time::Duration;

const ENTRIES: usize = 8192;
/// RFC 791's time for joining fragments.
const TIMEOUT: Duration = Duration::from_secs(15);
/// How many identifiers a datagram tries before it is dropped.
const ATTEMPTS: u16 = 16;

/// The fields that tell a datagram from others of its protocol.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Datagram {
    pub source: u32,
    pub destination: u32,
    pub id: u16,
}

/// Where a datagram is seen.
#[derive(Clone, Copy)]
enum Place {
    FromInside,
    FromOutside,
    Leaving,
}

impl Datagram {
    pub fn of(frame: &[u8], ip: &Ipv4) -> Self {
        Self {
            source: ip.source,
            destination: ip.destination,
            id: get16(frame, ip.start + Ipv4::ID),
        }
    }

    /// Its key as it arrives.
    pub fn arriving(self, protocol: u8, is_inbound: bool) -> (u64, u64) {
        self.key(protocol, if is_inbound { Place::FromOutside } else { Place::FromInside })
    }

    fn key(self, protocol: u8, place: Place) -> (u64, u64) {
        let rest = u64::from(self.id) << 16 | u64::from(protocol) << 8 | place as u64;
        (u64::from(self.source) << 32 | u64::from(self.destination), rest)
    }
}

pub struct Fragments {
    /// From a datagram as it arrives to what it leaves as, and back.
    table: Recent<Datagram>,
}

impl Fragments {
    pub fn new(seed: Option<u64>) -> Result<Self> {
        Ok(Self { table: Recent::new(seed)? })
    }

    /// What the datagram's first fragment left as.
    pub fn find(
        &self,
        old: Datagram,
        protocol: u8,
        is_inbound: bool,
        now: Time,
    ) -> Option<Datagram> {
        self.table.get(old.arriving(protocol, is_inbound), now)
    }

    /// Notes a first fragment, and returns the identifier for it to leave with.
    ///
    /// That is its own, unless the receiver would then mix it up with another inside host's
    /// datagram (RFC 3022, section 6.3).
    pub fn note(
        &mut self,
        old: Datagram,
        new: Datagram,
        protocol: u8,
        is_inbound: bool,
        now: Time,
    ) -> Option<u16> {
        if is_inbound {
            self.table.insert(old.key(protocol, Place::FromOutside), new, now);
            return Some(new.id);
        }
        // Hosts count their identifiers up, so the next one would be the likeliest to be taken.
        let ids = (0..ATTEMPTS).map(|attempt| old.id.wrapping_add(attempt.wrapping_mul(0x9e37)));
        let new = ids.map(|id| Datagram { id, ..new }).find(|new| {
            self.table.get(new.key(protocol, Place::Leaving), now).is_none_or(|user| user == old)
        })?;
        self.table.insert(new.key(protocol, Place::Leaving), old, now);
        self.table.insert(old.key(protocol, Place::FromInside), new, now);
        Some(new.id)
    }
}

/// Something about each of the latest datagrams.
pub struct Recent<V> {
    table: Table<(u64, u64), V>,
    timeout: Timeout,
    /// The entry that makes room next.
    victim: usize,
}

impl<V: Copy + Default> Recent<V> {
    pub fn new(seed: Option<u64>) -> Result<Self> {
        Ok(Self { table: Table::new(ENTRIES, seed)?, timeout: Timeout::new(TIMEOUT)?, victim: 0 })
    }

    pub fn get(&self, key: (u64, u64), now: Time) -> Option<V> {
        self.table.get(&key, now).copied()
    }

    /// A full table gives up its entries in turn: fragments follow one another closely, so an old
    /// entry is worth less than a new one.
    pub fn insert(&mut self, key: (u64, u64), value: V, now: Time) {
        let deadline = self.timeout.after(now);
        if self.table.insert(key, value, deadline, now).is_none() {
            if let Some(mut victim) = self.table.at(self.victim, now) {
                victim.set_deadline(Time::default());
            }
            self.victim = (self.victim + 1) % ENTRIES;
            self.table.insert(key, value, deadline, now);
        }
    }
}
