//! Which inside endpoint owns each outside port (RFC 4787, section 4).

use super::{Endpoint, rewrite::Loss};
use crate::hash::Secret;
use crate::share::Share;
use crate::table::filled;
use ringway_core::{Result, Time};

const PORTS: usize = 1 << 16;
const FIRST_UNPRIVILEGED: u16 = 1024;
/// Port 0 is never handed out, so it ends a chain.
const END: u16 = 0;

#[derive(Clone, Copy, Default)]
struct Mapping {
    /// None of its flows ends later.
    deadline: Time,
    /// The owner, in the wire's byte order.
    address: u32,
    port: u16,
    loss: Loss,
}

/// The outside ports of one protocol.
pub struct Mappings {
    by_port: Box<[Mapping; PORTS]>,
    /// Chains of outside ports, by the hash of their owners. An endpoint owns at most one.
    heads: Box<[u16; PORTS]>,
    next: Box<[u16; PORTS]>,
    outside: u32,
    share: Share,
    secret: Secret,
    /// Makes each search for a port differ from the last.
    searches: u64,
    /// For each class of ports, a time before which none is free. It spares hopeless searches.
    taken_until: [Time; 4],
}

/// A range and a parity, both of which an outside port shares with the inside one if it can.
fn class(port: u16) -> usize {
    usize::from(port >= FIRST_UNPRIVILEGED) << 1 | usize::from(port & 1)
}

/// The worker that has the mappings from and to `port`. Each has both parities and both ranges.
#[inline(always)]
pub fn owner_of_port(port: u16, share: Share) -> usize {
    (u32::from(port / 2) % share.workers as u32) as usize
}

/// Where a port is kept: by the wire's byte order, so that the short path swaps nothing.
#[inline(always)]
fn index(port: u16) -> usize {
    port.to_be().into()
}

/// One item for each port.
pub fn per_port<T: Clone + Default>() -> Result<Box<[T; PORTS]>> {
    Ok(filled(PORTS, T::default())?.try_into().unwrap_or_else(|_| unreachable!("it has PORTS")))
}

impl Mappings {
    pub fn new(outside: u32, share: Share, seed: Option<u64>) -> Result<Self> {
        Ok(Self {
            by_port: per_port()?,
            heads: per_port()?,
            next: per_port()?,
            outside,
            share,
            secret: Secret::new(seed),
            searches: 0,
            taken_until: Default::default(),
        })
    }

    /// Who had `port` last, even if the mapping has ended.
    #[inline(always)]
    pub fn owner(&self, port: u16) -> Endpoint {
        let Mapping { address, port, .. } = self.by_port[index(port)];
        Endpoint { address: u32::from_be(address), port: u16::from_be(port) }
    }

    /// What a packet from the owner of `port` loses by getting the outside address.
    #[inline(always)]
    pub fn loss(&self, port: u16) -> Loss {
        self.by_port[index(port)].loss
    }

    pub fn is_live(&self, port: u16, now: Time) -> bool {
        self.by_port[index(port)].deadline > now
    }

    /// The outside port of `inside`, if its mapping is live.
    pub fn port_of(&self, inside: Endpoint, now: Time) -> Option<u16> {
        self.last_port_of(inside).filter(|&port| self.is_live(port, now))
    }

    /// A free port for a new mapping: `inside`'s own, or else a random one, as like it as can be.
    pub fn choose(&mut self, inside: Endpoint, now: Time) -> Option<u16> {
        if inside.port != END && !self.is_live(inside.port, now) {
            return Some(inside.port);
        }
        let own = class(inside.port);
        [own, own ^ 1, own | 2, (own ^ 1) | 2].into_iter().find_map(|class| self.search(class, now))
    }

    /// Gives the free `port` to `inside`, which has no live mapping. It must then be extended.
    pub fn bind(&mut self, port: u16, inside: Endpoint) {
        if let Some(old) = self.last_port_of(inside) {
            self.unlink(old);
        }
        self.unlink(port);
        self.next[index(port)] = std::mem::replace(&mut self.heads[self.chain_of(inside)], port);
        self.by_port[index(port)] = Mapping {
            deadline: Time::default(),
            address: inside.address.to_be(),
            port: inside.port.to_be(),
            loss: Loss::between(inside.address, self.outside),
        };
    }

    /// Keeps the mapping until `deadline` at least.
    #[inline(always)]
    pub fn extend(&mut self, port: u16, deadline: Time) {
        let mapping = &mut self.by_port[index(port)];
        mapping.deadline = mapping.deadline.max(deadline);
    }

    /// As [`Self::extend`], for a `deadline` that is known to be no sooner than the mapping's.
    #[inline(always)]
    pub fn set_deadline(&mut self, port: u16, deadline: Time) {
        self.by_port[index(port)].deadline = deadline;
    }

    /// Ends the mapping at `deadline`, even if that is sooner than it would have.
    pub fn cut_short(&mut self, port: u16, deadline: Time) {
        self.by_port[index(port)].deadline = deadline;
        let taken_until = &mut self.taken_until[class(port)];
        *taken_until = deadline.min(*taken_until);
    }

    /// Visits each port of a class once, from a random start and by a random odd stride.
    fn search(&mut self, wanted: usize, now: Time) -> Option<u16> {
        if self.taken_until[wanted] > now {
            return None;
        }
        self.searches += 1;
        let random = self.secret.mix(self.searches, u64::MAX) as usize;
        let (start, stride) = (random % PORTS, ((random >> 16) % PORTS) | 1);
        let pairs = if wanted < 2 { usize::from(FIRST_UNPRIVILEGED) } else { PORTS } / 2;
        let mut earliest = Time::from_nanos(u64::MAX);
        for step in 0..pairs {
            let port = (2 * ((start + step * stride) & (pairs - 1)) + wanted % 2) as u16;
            let is_own = || owner_of_port(port, self.share) == self.share.worker;
            if port != END && class(port) == wanted && is_own() {
                if !self.is_live(port, now) {
                    return Some(port);
                }
                earliest = earliest.min(self.by_port[index(port)].deadline);
            }
        }
        self.taken_until[wanted] = earliest;
        None
    }

    fn last_port_of(&self, inside: Endpoint) -> Option<u16> {
        self.chain(inside).find(|&port| self.owner(port) == inside)
    }

    /// Takes `port` from its owner, if it has one.
    fn unlink(&mut self, port: u16) {
        let (owner, next) = (self.owner(port), self.next[index(port)]);
        let previous = self.chain(owner).find(|&it| self.next[index(it)] == port);
        let head = self.chain_of(owner);
        match previous {
            Some(previous) => self.next[index(previous)] = next,
            None if self.heads[head] == port => self.heads[head] = next,
            None => {}
        }
        (self.by_port[index(port)], self.next[index(port)]) = (Mapping::default(), END);
    }

    fn chain(&self, inside: Endpoint) -> impl Iterator<Item = u16> {
        let next = |&port: &u16| Some(self.next[index(port)]);
        std::iter::successors(Some(self.heads[self.chain_of(inside)]), next)
            .take_while(|&port| port != END)
    }

    fn chain_of(&self, inside: Endpoint) -> usize {
        self.secret.mix(inside.address.into(), inside.port.into()) as usize % PORTS
    }
}
