//! A hash table of fixed size whose entries time out.
//!
//! An entry is live until its deadline and counts as gone from then on, whether or not anything
//! has looked at it. Nothing is ever moved or freed: a new key takes over a timed-out entry.

mod earliest;
#[cfg(test)]
mod tests;

use crate::hash::{Key, Secret};
use earliest::Earliest;
use ringway_core::{ErrorKind, Result, Time, error, prefetch};
use ringway_linux::prefer_huge_pages;
use std::time::Duration;

/// The most entries that a table can have.
pub const MAX_ENTRIES: usize = 1 << 24;
/// Chains for each entry. In a table that is 90% full, nine hits in ten are first in their chain.
const CHAINS_PER_ENTRY: usize = 4;
/// Entries that share one record of their earliest deadline.
const BLOCK: usize = 16;
/// How many blocks one insertion may search. Up to 65,536 entries, that is all of them.
const SEARCH_LIMIT: usize = 4096;
/// `tick` looks at a block no more often than this.
const TICK_INTERVAL: Timeout = Timeout(100_000);
/// Nor at the same one more often than this, so that a table costs no more for being divided.
const LAP: Timeout = Timeout(400_000_000);
/// Up to this many entries, warming the cache costs more than it saves.
const CACHED_ENTRIES: usize = 1 << 17;
/// Ends a chain. It is past the last entry, so the bounds check finds it.
const END: u32 = u32::MAX;

/// A duration that is cheap to add to a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timeout(u64);

impl Timeout {
    /// Refuses zero. Anything over 584 years means never.
    pub fn new(duration: Duration) -> Result<Self> {
        if duration.is_zero() {
            let cause = "a time-out of zero would end every entry at once";
            return Err(error(ErrorKind::InvalidArgument, cause, "choose a longer one"));
        }
        Ok(Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)))
    }

    /// The deadline of what is used at `now`.
    #[inline(always)]
    pub fn after(self, now: Time) -> Time {
        Time::from_nanos(now.as_nanos().saturating_add(self.0))
    }
}

#[derive(Clone, Copy, Default)]
struct Entry<K, V> {
    key: K,
    value: V,
    deadline: Time,
    next: u32,
}

/// Maps keys to values. An entry keeps its number, below the capacity, for as long as it lives.
pub struct Table<K, V> {
    secret: Secret,
    /// The first entry of each chain. Their count is a power of two.
    heads: Box<[u32]>,
    /// One less than that count. Working it out would cost each look-up two instructions.
    mask: usize,
    entries: Box<[Entry<K, V>]>,
    earliest: Earliest,
    /// The block that `tick` looks at next, and when.
    next_tick: (usize, Time),
}

/// An entry, borrowed from its table.
pub struct Slot<'a, K, V> {
    number: usize,
    entry: &'a mut Entry<K, V>,
    earliest: &'a mut Earliest,
}

impl<K: Key, V: Copy + Default> Table<K, V> {
    /// An empty table with room for exactly `capacity` live entries.
    pub fn new(capacity: usize, seed: Option<u64>) -> Result<Self> {
        if !(1..=MAX_ENTRIES).contains(&capacity) {
            let cause = format!("a table cannot have {capacity} entries");
            let fix = format!("choose from 1 to {MAX_ENTRIES}");
            return Err(error(ErrorKind::InvalidArgument, cause, fix));
        }
        let chains = (capacity * CHAINS_PER_ENTRY).next_power_of_two();
        Ok(Self {
            secret: Secret::new(seed),
            heads: filled(chains, END)?,
            mask: chains - 1,
            entries: filled(capacity, Entry::default())?,
            earliest: Earliest::new(capacity.div_ceil(BLOCK))?,
            next_tick: Default::default(),
        })
    }

    /// The live entry for `key`.
    #[inline(always)]
    pub fn find(&mut self, key: &K, now: Time) -> Option<Slot<'_, K, V>> {
        self.find_even_if_gone(key).filter(|slot| slot.deadline() > now)
    }

    /// The value of the live entry for `key`.
    #[inline(always)]
    pub fn get(&self, key: &K, now: Time) -> Option<&V> {
        let entry = &self.entries[self.number_of(key)?];
        (entry.deadline > now).then_some(&entry.value)
    }

    /// The entry for `key`, also if it has timed out and no other key has taken it over.
    #[inline(always)]
    pub fn find_even_if_gone(&mut self, key: &K) -> Option<Slot<'_, K, V>> {
        self.number_of(key).map(|number| self.slot(number))
    }

    /// The entry with this number, if it is live.
    #[inline(always)]
    pub fn at(&mut self, number: usize, now: Time) -> Option<Slot<'_, K, V>> {
        (self.entries.get(number)?.deadline > now).then(|| self.slot(number))
    }

    /// Sets the value and deadline for `key`, or returns `None` if it is new and the table is full.
    ///
    /// A key gets its old entry if that is still there, and otherwise the first that is not live.
    #[inline(never)]
    pub fn insert(
        &mut self,
        key: K,
        value: V,
        deadline: Time,
        now: Time,
    ) -> Option<Slot<'_, K, V>> {
        let number = self.number_of(&key).or_else(|| self.take_over(key, now))?;
        let mut slot = self.slot(number);
        *slot.value() = value;
        slot.set_deadline(deadline);
        Some(slot)
    }

    /// Ends every entry.
    pub fn clear(&mut self) {
        (0..self.entries.len()).for_each(|number| self.slot(number).set_deadline(Time::default()));
    }

    /// Looks at one block's deadlines now and then, so that insertions seldom have to.
    #[inline(always)]
    pub fn tick(&mut self, now: Time) {
        if now >= self.next_tick.1 {
            self.review_next_block(now);
        }
    }

    /// Whether the table is so large that [`Self::warm`] pays.
    #[inline(always)]
    pub fn outgrows_cache(&self) -> bool {
        self.entries.len() > CACHED_ENTRIES
    }

    /// Loads what a look-up of `key` needs first. Nothing waits for it, so a batch's loads overlap.
    #[inline(always)]
    pub fn warm(&self, key: &K) {
        self.warm_entry(self.heads[self.chain_of(key)] as usize);
    }

    /// Loads the entry with this number, if there is one.
    #[inline(always)]
    pub fn warm_entry(&self, number: usize) {
        if let Some(entry) = self.entries.get(number) {
            prefetch(entry);
        }
    }

    #[inline(always)]
    fn slot(&mut self, number: usize) -> Slot<'_, K, V> {
        Slot { number, entry: &mut self.entries[number], earliest: &mut self.earliest }
    }

    #[inline(always)]
    fn chain_of(&self, key: &K) -> usize {
        key.hash(&self.secret) as usize & self.mask
    }

    #[inline(always)]
    fn number_of(&self, key: &K) -> Option<usize> {
        let mut number = self.heads[self.chain_of(key)] as usize;
        loop {
            let entry = self.entries.get(number)?;
            if entry.key == *key {
                return Some(number);
            }
            number = entry.next as usize;
        }
    }

    /// Moves an entry that is not live to the chain of `key`.
    fn take_over(&mut self, key: K, now: Time) -> Option<usize> {
        let number = self.first_gone(now)?;
        let Entry { key: old_key, next, .. } = self.entries[number];
        // An entry that was never used is in no chain, and this finds nothing.
        let mut link = &mut self.heads[self.chain_of(&old_key)];
        let mut rest = *link as usize;
        while rest != number && rest != END as usize {
            link = &mut self.entries[rest].next;
            rest = *link as usize;
        }
        if rest == number {
            *link = next;
        }
        let next = std::mem::replace(&mut self.heads[self.chain_of(&key)], number as u32);
        self.entries[number] = Entry { key, next, ..self.entries[number] };
        Some(number)
    }

    fn first_gone(&mut self, now: Time) -> Option<usize> {
        for _ in 0..SEARCH_LIMIT {
            let block = self.earliest.first_due(now)?;
            let gone = self.deadlines(block).position(|deadline| deadline <= now);
            match gone {
                Some(position) => return Some(block * BLOCK + position),
                None => self.review(block),
            }
        }
        None
    }

    #[cold]
    fn review_next_block(&mut self, now: Time) {
        let block = self.next_tick.0;
        self.review(block);
        let blocks = self.entries.len().div_ceil(BLOCK);
        let pause = TICK_INTERVAL.max(Timeout(LAP.0 / blocks as u64));
        self.next_tick = (if block + 1 < blocks { block + 1 } else { 0 }, pause.after(now));
    }

    fn review(&mut self, block: usize) {
        let earliest = match self.entries[block * BLOCK..].first_chunk::<BLOCK>() {
            // With a constant count it is straight code.
            Some(whole) => whole.iter().map(|entry| entry.deadline.as_nanos()).min(),
            None => self.deadlines(block).map(Time::as_nanos).min(),
        };
        self.earliest.set(block, Time::from_nanos(earliest.unwrap_or_default()));
    }

    fn deadlines(&self, block: usize) -> impl Iterator<Item = Time> {
        self.entries[block * BLOCK..].iter().take(BLOCK).map(|entry| entry.deadline)
    }
}

impl<K, V> Slot<'_, K, V> {
    pub fn number(&self) -> usize {
        self.number
    }

    pub fn key(&self) -> &K {
        &self.entry.key
    }

    #[inline(always)]
    pub fn value(&mut self) -> &mut V {
        &mut self.entry.value
    }

    #[inline(always)]
    pub fn deadline(&self) -> Time {
        self.entry.deadline
    }

    /// Moves the deadline to one that is known to be no sooner, which needs no call.
    #[inline(always)]
    pub fn put_off(&mut self, deadline: Time) {
        self.entry.deadline = deadline;
    }

    /// Moves the deadline either way. One that is not in the future removes the entry.
    #[inline(always)]
    pub fn set_deadline(&mut self, deadline: Time) {
        if deadline < self.entry.deadline {
            self.earliest.lower(self.number / BLOCK, deadline);
        }
        self.entry.deadline = deadline;
    }
}

/// `count` copies of `item`, or an error if there is no memory for them.
pub fn filled<T: Clone>(count: usize, item: T) -> Result<Box<[T]>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| {
        let cause = format!("there is no memory for a table of {} bytes", count * size_of::<T>());
        error(ErrorKind::Host, cause, "choose fewer entries")
    })?;
    prefer_huge_pages(items.spare_capacity_mut());
    items.resize(count, item);
    Ok(items.into())
}
