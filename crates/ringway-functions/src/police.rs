//! The policer: a token bucket for each destination address.

use crate::hash::{Key, Secret};
use crate::headers::{ETHERNET_LEN, Ethernet, Ipv4, Ipv6, array, ether_type, field};
use crate::share::Share;
use crate::table::{Table, Timeout};
use ringway_core::{
    Cause, ErrorKind, Frame, Function, PortId, PortSet, Result, Time, Verdict, error,
};
use std::{fmt, hint::cold_path, time::Duration};

const IN: PortId = PortId::new(0);
const OUT: PortId = PortId::new(1);
/// A token is a billionth of a bit, so each nanosecond earns a whole number and nothing is rounded.
const TOKENS_PER_BYTE: u64 = 8_000_000_000;
// Within these, two full buckets and a nanosecond's earnings fit in 64 bits.
const MAX_BURST: u64 = 1 << 30;
const MAX_RATE: u64 = 1_000_000_000_000_000;

/// How a [`Police`] is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoliceConfig {
    /// The bits per second that each destination may receive.
    pub rate: u64,
    /// The bytes that a destination may receive at once, up to 1 GiB. A longer frame never passes.
    pub burst: u64,
    /// How many destinations it can limit at once. The default is 65,536.
    pub flows: usize,
    /// Fixes the hash's key, which is random by default.
    pub seed: Option<u64>,
}

impl PoliceConfig {
    /// The defaults, with `rate` in bits per second and `burst` in bytes.
    pub const fn new(rate: u64, burst: u64) -> Self {
        Self { rate, burst, flows: 65_536, seed: None }
    }
}

/// Limits what each IPv4 or IPv6 destination receives from port 0 to port 1. It changes no frame.
///
/// A frame is charged its whole length. The way back is free, and so is whatever is not IP.
pub struct Police {
    /// From an address to the tokens that its last frame left.
    buckets: Table<(u64, u64), u64>,
    /// The tokens earned in a nanosecond.
    rate: u64,
    /// The tokens in a full bucket.
    depth: u64,
    /// How long an empty bucket takes to fill. After that its entry says nothing, and times out.
    filling: Timeout,
    share: Share,
    /// Gives each IPv6 address its worker, and so is the same for all of them.
    owners: Secret,
}

impl Police {
    /// A policer whose buckets are all full.
    pub fn new(config: &PoliceConfig) -> Result<Self> {
        Self::part(config, Share::WHOLE, Secret::new(config.seed))
    }

    /// One policer for each of `workers`. Each has the buckets of some destinations.
    ///
    /// Their ports should spread by [destination](ringway_core::Spread::Destination), or else most
    /// frames have to be handed over.
    pub fn for_workers(config: &PoliceConfig, workers: usize) -> Result<Vec<Self>> {
        let owners = Secret::new(config.seed);
        Share::each(workers, |share| Self::part(config, share, owners))
    }

    fn part(config: &PoliceConfig, share: Share, owners: Secret) -> Result<Self> {
        let &PoliceConfig { rate, burst, flows, seed } = config;
        for (what, value, unit, most) in
            [("rate", rate, "bits per second", MAX_RATE), ("burst", burst, "bytes", MAX_BURST)]
        {
            if !(1..=most).contains(&value) {
                let cause = format!("a policer cannot have a {what} of {value} {unit}");
                let fix = format!("choose from 1 to {most}");
                return Err(error(ErrorKind::InvalidArgument, cause, fix));
            }
        }
        let depth = burst * TOKENS_PER_BYTE;
        let filling = Timeout::new(Duration::from_nanos(depth.div_ceil(rate)))?;
        Ok(Self {
            buckets: Table::new(share.of(flows)?, seed)?,
            rate,
            depth,
            filling,
            share,
            owners,
        })
    }

    /// The worker that has the bucket of `address`, unless it is this one.
    #[inline(never)]
    fn other_owner(&self, address: (u64, u64)) -> Option<usize> {
        let owner = match (self.share.workers, address.0, address.1.to_le_bytes()) {
            (1, ..) => return None,
            (_, 0, [0, 0, 0xff, 0xff, host @ ..]) => self.share.owner_of_destination(host.into()),
            // By the hash's high bits, since a table takes the low ones.
            (workers, ..) => (((address.hash(&self.owners) >> 32) * workers as u64) >> 32) as usize,
        };
        (owner != self.share.worker).then_some(owner)
    }

    /// Takes `bytes` from the bucket of `address`. A frame that is dropped changes nothing.
    #[inline(always)]
    fn charge(&mut self, address: (u64, u64), bytes: usize, now: Time) -> Verdict {
        let (cost, deadline) = (bytes as u64 * TOKENS_PER_BYTE, self.filling.after(now));
        let Some(mut bucket) = self.buckets.find_even_if_gone(&address) else {
            cold_path();
            if let Some(owner) = self.other_owner(address) {
                return Verdict::hand_over(owner, 0);
            }
            let Some(left) = self.depth.checked_sub(cost) else {
                return Verdict::drop(Cause::OverRate);
            };
            let bucket = self.buckets.insert(address, left, deadline, now);
            return bucket.map_or(Verdict::drop(Cause::TableFull), |_| Verdict::send(OUT));
        };
        let mut tokens = self.depth;
        if bucket.deadline() > now {
            // Two deadlines are as far apart as their frames were.
            let elapsed = deadline.as_nanos().saturating_sub(bucket.deadline().as_nanos());
            tokens = tokens.min(*bucket.value() + elapsed * self.rate);
        }
        let Some(left) = tokens.checked_sub(cost) else { return Verdict::drop(Cause::OverRate) };
        *bucket.value() = left;
        bucket.set_deadline(deadline);
        Verdict::send(OUT)
    }
}

/// The frame's destination as the 16 bytes of an IPv6 address, or `None` if it is not IP.
#[inline(always)]
fn destination_of(frame: &[u8]) -> std::result::Result<Option<(u64, u64)>, Cause> {
    let mapped = |header: &[u8]| {
        let [a, b, c, d] = field(header, Ipv4::DESTINATION);
        Some((0, u64::from_le_bytes([0, 0, 0xff, 0xff, a, b, c, d])))
    };
    if let Some(head) = frame.first_chunk::<{ ETHERNET_LEN + Ipv4::LEN }>()
        && field(head, 12) == [0x08, 0x00, 0x45]
    {
        return Ok(mapped(&head[ETHERNET_LEN..]));
    }
    cold_path();
    let Ethernet { ether_type, payload, .. } = Ethernet::parse(frame)?;
    match (ether_type, frame.get(payload).map(|first| first >> 4)) {
        (ether_type::IPV4, Some(4)) => Ok(mapped(array::<{ Ipv4::LEN }>(frame, payload)?)),
        (ether_type::IPV6, Some(6)) => {
            let address = u128::from_le_bytes(*array(frame, payload + Ipv6::DESTINATION)?);
            Ok(Some((address as u64, (address >> 64) as u64)))
        }
        (ether_type::IPV4 | ether_type::IPV6, _) => Err(Cause::Malformed),
        _ => Ok(None),
    }
}

impl Function for Police {
    #[inline(always)]
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        if input != IN {
            return Verdict::send(IN);
        }
        match destination_of(&frame) {
            Ok(Some(address)) => self.charge(address, frame.len(), now),
            Ok(None) => Verdict::send(OUT),
            Err(cause) => Verdict::drop(cause),
        }
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        if self.buckets.outgrows_cache()
            && let Ok(Some(address)) = destination_of(frame)
        {
            self.buckets.warm(&address);
        }
    }

    #[inline]
    fn outputs(&self, input: PortId) -> PortSet {
        if input == IN { OUT } else { IN }.into()
    }

    #[inline]
    fn tick(&mut self, now: Time) {
        self.buckets.tick(now);
    }

    #[inline]
    fn workers(&self) -> Option<usize> {
        Some(self.share.workers)
    }
}

impl fmt::Debug for Police {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Police").finish_non_exhaustive()
    }
}
