//! The bridge on several workers: one table of stations, of which each worker has copies.
//!
//! Every frame prolongs its source. A worker notes that in a column of its own, which the others
//! read only when their copy runs out, so stations age exactly as they do in one table.

use super::{Bridge, BridgeConfig, GROUP, Place};
use crate::replica::{Log, Replica};
use crate::share::Share;
use crate::table::Table;
use ringway_core::{PortId, PortSet, Result, Time};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, binary_heap::PeekMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The copy for a station that nobody knows. No port has its number.
const NOWHERE: Place = Place(u32::MAX);
/// How long such a copy takes up room.
const NOWHERE_FOR: Duration = Duration::from_secs(1);
/// How many stations one insertion may look at to find one that has timed out.
const SEARCH_LIMIT: usize = 4096;
/// Keeps the end of one column and the start of the next out of each other's cache lines.
const MARGIN: usize = 16;
const NEVER: Time = Time::from_nanos(u64::MAX);

/// Each station's deadline as one worker has seen it, by the station's number.
type Column = Arc<[AtomicU64]>;

pub struct Team {
    original: Replica<Stations>,
    own: Column,
    workers: usize,
}

struct Stations {
    /// An entry stays until another needs its room. The columns say whether it is live.
    ports: Table<u64, u8>,
    columns: Vec<Column>,
    /// Each entry's number, by a time before which it does not end.
    ends: BinaryHeap<Reverse<(Time, usize)>>,
}

impl Bridge {
    /// One bridge for each of `workers`. Each can know all the stations, whichever learnt them.
    pub fn for_workers(config: &BridgeConfig, workers: usize) -> Result<Vec<Self>> {
        let mut bridges = Share::each(workers, |_| Self::new(config))?;
        if workers > 1 {
            let column = |_| (0..config.stations + MARGIN).map(|_| AtomicU64::new(0)).collect();
            let columns: Vec<Column> = (0..workers).map(column).collect();
            let original = Replica::new(Stations {
                ports: Table::new(config.stations, config.seed)?,
                columns: columns.clone(),
                ends: BinaryHeap::with_capacity(config.stations),
            });
            for (bridge, own) in bridges.iter_mut().zip(columns) {
                bridge.team = Some(Team { original: original.clone(), own, workers });
            }
        }
        Ok(bridges)
    }
}

impl Team {
    pub fn workers(&self) -> usize {
        self.workers
    }

    #[inline(always)]
    pub fn catch_up(&mut self, copies: &mut Table<u64, Place>) {
        self.original.catch_up(copies);
    }

    #[inline(always)]
    pub fn learn(
        &mut self,
        copies: &mut Table<u64, Place>,
        station: u64,
        port: PortId,
        deadline: Time,
        now: Time,
    ) {
        if let Some(mut copy) = copies.find(&station, now)
            && let Some(seen) = self.own.get(number_if_on(*copy.value(), port))
        {
            seen.store(deadline.as_nanos(), Relaxed);
            copy.put_off(deadline);
        } else {
            self.tell(copies, station, port.index() as u8, deadline, now);
        }
    }

    #[inline(always)]
    pub fn find(&self, copies: &mut Table<u64, Place>, station: u64, now: Time) -> Option<PortId> {
        let place = copies.get(&station, now).copied();
        let port = place.unwrap_or_else(|| self.ask(copies, station, now)).port();
        (port.index() < PortSet::CAPACITY).then_some(port)
    }

    #[cold]
    #[inline(never)]
    fn tell(
        &mut self,
        copies: &mut Table<u64, Place>,
        station: u64,
        port: u8,
        deadline: Time,
        now: Time,
    ) {
        let number = self.original.with(|stations, log| {
            let number = stations.place(station, port, log, now)?;
            self.own[number].store(deadline.as_nanos(), Relaxed);
            Some(number)
        });
        self.catch_up(copies);
        if let Some(number) = number {
            copies.insert(station, place(port, number), deadline, now);
        }
    }

    #[cold]
    #[inline(never)]
    fn ask(&self, copies: &mut Table<u64, Place>, station: u64, now: Time) -> Place {
        if station & GROUP != 0 {
            return NOWHERE;
        }
        let known = self.original.with(|stations, _| {
            let mut entry = stations.ports.find(&station, now)?;
            let deadline = deadline(&stations.columns, entry.number());
            (deadline > now).then(|| (place(*entry.value(), entry.number()), deadline))
        });
        let (place, deadline) = known.unwrap_or((NOWHERE, now + NOWHERE_FOR));
        copies.insert(station, place, deadline, now);
        place
    }
}

impl Stations {
    /// Notes that `station` is on `port`, and returns its number unless the table is full.
    fn place(&mut self, station: u64, port: u8, log: &mut Log, now: Time) -> Option<usize> {
        if let Some(mut entry) = self.ports.find(&station, now) {
            let has_moved = std::mem::replace(entry.value(), port) != port;
            if has_moved || deadline(&self.columns, entry.number()) <= now {
                log.revoke(station);
            }
            return Some(entry.number());
        }
        if self.ends.len() == self.columns[0].len() - MARGIN {
            self.make_room(log, now)?;
        }
        let number = self.ports.insert(station, port, NEVER, now)?.number();
        self.ends.push(Reverse((now, number)));
        log.revoke(station);
        Some(number)
    }

    /// Removes a station that has timed out. A worker whose clock lags may still have a copy.
    fn make_room(&mut self, log: &mut Log, now: Time) -> Option<()> {
        for _ in 0..SEARCH_LIMIT {
            let mut first = self.ends.peek_mut().filter(|first| first.0.0 <= now)?;
            let Reverse((end, number)) = &mut *first;
            *end = deadline(&self.columns, *number);
            if *end <= now {
                let mut entry = self.ports.at(*number, now)?;
                log.revoke(*entry.key());
                entry.set_deadline(Time::default());
                PeekMut::pop(first);
                return Some(());
            }
        }
        None
    }
}

fn place(port: u8, number: usize) -> Place {
    Place((number as u32) << 8 | u32::from(port))
}

/// The station's number if it is on `port`, or else one past every column: one check does for both.
#[inline(always)]
fn number_if_on(place: Place, port: PortId) -> usize {
    (place.0 as usize ^ usize::from(port.index() as u8)).rotate_right(8)
}

fn deadline(columns: &[Column], number: usize) -> Time {
    Time::from_nanos(columns.iter().map(|column| column[number].load(Relaxed)).max().unwrap_or(0))
}
