//! Which MAC address each neighbour has, and when to ask.
//!
//! A request costs the frame that it overwrites, so a neighbour that has been quiet first gets a
//! while to speak up by itself. Linux does so five seconds after it uses a stale entry of its own.

use std::{net::Ipv4Addr, time::Duration};

use ringway_core::{PortId, Result, Time};

use super::limit::Limit;
use crate::{replica::Replica, table::Table};

/// How long an address is used without question after its owner's last ARP packet.
const FRESH: Duration = Duration::from_secs(120);
const GRACE: Duration = Duration::from_secs(10);
const LIFETIME: Duration = Duration::from_secs(1200);
/// RFC 1122, 2.3.2.1: one request a second for each address.
const RETRY: Duration = Duration::from_secs(1);
const REQUESTS: u8 = 3;
/// How long an unanswered request is remembered.
const MEMORY: Duration = Duration::from_secs(5);
const REQUEST_LIMIT: Limit = Limit::new(1000, 256);
/// More than the limit lets through in `MEMORY`.
const MAX_ASKED: usize = 8192;
const NEVER: Time = Time::from_nanos(u64::MAX);

#[derive(Clone, Copy, Default)]
struct Known {
    mac: [u8; 6],
    /// How often `due` has passed: once for the grace, and then once for each request.
    doubts: u8,
    due: Time,
}

#[derive(Clone, Copy, Default)]
struct Asked {
    requests: u8,
    due: Time,
}

/// What to do with a frame for a neighbour.
pub(super) enum Step {
    Send([u8; 6]),
    Ask,
    Wait,
    GiveUp,
}

pub(super) struct Neighbors {
    known: Table<u64, Known>,
    /// Apart, so that a scan of absent addresses takes no room from those that answer.
    asked: Table<u64, Asked>,
    limit: Limit,
    changes: u64,
    /// With several workers this decides, and `known` has only copies of what it trusts.
    original: Option<Replica<Self>>,
}

#[inline(always)]
fn key(port: PortId, address: Ipv4Addr) -> u64 {
    (port.index() as u64) << 32 | u64::from(address.to_bits())
}

impl Neighbors {
    /// Room for `capacity` learned entries beside the `fixed` ones.
    pub fn new(
        capacity: usize,
        fixed: &[(PortId, Ipv4Addr, [u8; 6])],
        seed: Option<u64>,
    ) -> Result<Self> {
        let mut known = Table::new(capacity.saturating_add(fixed.len()), seed)?;
        for &(port, address, mac) in fixed {
            let entry = Known { mac, doubts: 0, due: NEVER };
            known.insert(key(port, address), entry, NEVER, Time::default());
        }
        let asked = Table::new(MAX_ASKED, seed)?;
        Ok(Self { known, asked, limit: REQUEST_LIMIT, changes: 0, original: None })
    }

    /// Leaves all learning and asking to `original`, so that workers act as one station.
    pub fn follow(&mut self, original: &Replica<Self>) {
        self.original = Some(original.clone());
    }

    /// Ends the trust in copies of addresses that another worker has seen change.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        if let Some(original) = &mut self.original {
            self.changes += u64::from(original.catch_up(&mut self.known));
        }
    }

    /// The neighbour's address and until when to trust it, unless it is time for [`Self::step`].
    #[inline(always)]
    pub fn trusted(&self, port: PortId, address: Ipv4Addr, now: Time) -> Option<([u8; 6], Time)> {
        let known = self.known.get(&key(port, address), now)?;
        (now < known.due).then_some((known.mac, known.due))
    }

    /// How often a neighbour has changed its address, which ends the trust in any copy.
    #[inline(always)]
    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn step(&mut self, port: PortId, address: Ipv4Addr, now: Time) -> Step {
        let Some(original) = &self.original else { return self.decide(key(port, address), now) };
        if let Some((mac, _)) = self.trusted(port, address, now) {
            return Step::Send(mac);
        }
        let (step, trusted) =
            original.with(|it, _| (it.step(port, address, now), it.trusted(port, address, now)));
        if let Some((mac, due)) = trusted {
            self.known.insert(key(port, address), Known { mac, doubts: 0, due }, due, now);
        }
        step
    }

    fn decide(&mut self, key: u64, now: Time) -> Step {
        if let Some(mut slot) = self.known.find(&key, now) {
            let (deadline, known) = (slot.deadline(), slot.value());
            // Only steady traffic pays for a request: every other lone packet would become one.
            if known.doubts == 1 && now >= known.due + GRACE {
                known.doubts = 0;
            }
            let (wait, step) = match known.doubts {
                _ if now < known.due => return Step::Send(known.mac),
                0 => (GRACE, Step::Send(known.mac)),
                1..=REQUESTS if self.limit.allows(now) => (RETRY, Step::Ask),
                1..=REQUESTS => return Step::Send(known.mac),
                _ => {
                    slot.set_deadline(now);
                    return self.ask(key, now);
                }
            };
            (known.doubts, known.due) = (known.doubts + 1, deadline.min(now + wait));
            return step;
        }
        self.ask(key, now)
    }

    fn ask(&mut self, key: u64, now: Time) -> Step {
        let asked = self.asked.get(&key, now).copied().unwrap_or_default();
        if now < asked.due {
            Step::Wait
        } else if asked.requests == REQUESTS {
            self.stop_asking(key, now);
            Step::GiveUp
        } else if self.limit.allows(now) {
            let asked = Asked { requests: asked.requests + 1, due: now + RETRY };
            self.asked.insert(key, asked, now + MEMORY, now).map_or(Step::Wait, |_| Step::Ask)
        } else {
            Step::Wait
        }
    }

    fn stop_asking(&mut self, key: u64, now: Time) {
        if let Some(mut slot) = self.asked.find(&key, now) {
            slot.set_deadline(now);
        }
    }

    /// Takes note of an ARP packet's sender, if it is known, was asked for or `is_welcome`.
    pub fn hear(
        &mut self,
        port: PortId,
        address: Ipv4Addr,
        mac: [u8; 6],
        is_welcome: bool,
        now: Time,
    ) {
        let key = key(port, address);
        if let Some(original) = &self.original {
            original.with(|original, log| {
                let before = original.changes;
                original.hear(port, address, mac, is_welcome, now);
                if original.changes != before {
                    log.revoke(key);
                }
            });
            return self.catch_up();
        }
        match self.known.get(&key, now) {
            Some(known) if known.due == NEVER => return,
            Some(known) => self.changes += u64::from(known.mac != mac),
            None if is_welcome || self.asked.get(&key, now).is_some() => {}
            None => return,
        }
        let known = Known { mac, doubts: 0, due: now + FRESH };
        if self.known.insert(key, known, now + LIFETIME, now).is_some() {
            self.stop_asking(key, now);
        }
    }

    #[inline(always)]
    pub fn tick(&mut self, now: Time) {
        self.known.tick(now);
        self.catch_up();
    }
}
