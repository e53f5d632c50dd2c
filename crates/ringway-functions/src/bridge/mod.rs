//! The learning bridge (IEEE 802.1Q).

mod workers;

use crate::headers::{ETHERNET_LEN, array, ether_type, field, get16, is_tag};
use crate::table::{Table, Timeout};
use ringway_core::{Cause, Frame, Function, PortId, PortSet, Result, Time, Verdict};
use std::{fmt, hint::cold_path, time::Duration};
use workers::Team;

// An address is a number whose lowest byte is the first on the wire.
const ADDRESS: u64 = (1 << 48) - 1;
const GROUP: u64 = 1;
/// 01:80:c2:00:00:00 to 0f, the groups of spanning tree, pause, LACP, 802.1X and LLDP.
const LINK_LOCAL: u64 = 0x0000_00c2_8001;
const LINK_LOCAL_MASK: u64 = 0xf0ff_ffff_ffff;
const RESERVED_VLAN: u16 = 0xfff;

/// How a [`Bridge`] is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BridgeConfig {
    /// How many stations it can know at once, over all VLANs. The default is 65,536.
    pub stations: usize,
    /// How long it remembers a silent station. The default is 300 s.
    pub timeout: Duration,
    /// Fixes the hash's key, which is random by default.
    pub seed: Option<u64>,
}

impl Default for BridgeConfig {
    fn default() -> Self {
        Self { stations: 65_536, timeout: Duration::from_secs(300), seed: None }
    }
}

/// A learning bridge between all of an engine's ports. It changes no frame.
///
/// In each VLAN it notes the port on which a station last spoke, and sends frames for it there.
/// Frames for groups and for unknown stations go to every other port. It runs no spanning tree.
pub struct Bridge {
    /// By VLAN and address. With a team, these are copies.
    stations: Table<u64, Place>,
    timeout: Timeout,
    team: Option<Team>,
}

/// Where a station is: its port in the lowest byte, and above that its number in a team's table.
#[derive(Clone, Copy, Default)]
struct Place(u32);

impl Place {
    #[inline(always)]
    fn port(self) -> PortId {
        PortId::new(usize::from(self.0 as u8))
    }
}

impl Bridge {
    /// A bridge that knows no station yet.
    pub fn new(config: &BridgeConfig) -> Result<Self> {
        let timeout = Timeout::new(config.timeout)?;
        Ok(Self { stations: Table::new(config.stations, config.seed)?, timeout, team: None })
    }

    #[inline(always)]
    fn learn(&mut self, station: u64, port: Place, now: Time) {
        let deadline = self.timeout.after(now);
        if let Some(mut known) = self.stations.find_even_if_gone(&station) {
            *known.value() = port;
            known.set_deadline(deadline);
        } else {
            cold_path();
            // A station that does not fit is reached by flooding.
            self.stations.insert(station, port, deadline, now);
        }
    }
}

/// The frame's destination and source, each with its VLAN in the top 16 bits.
#[inline(always)]
fn stations_of(frame: &[u8]) -> std::result::Result<(u64, u64), Cause> {
    let header: &[u8; ETHERNET_LEN] = array(frame, 0)?;
    let [destination, source] = [0, 6].map(|at| u64::from_le_bytes(field(header, at)) & ADDRESS);
    let kind = get16(header, 12);
    if !is_tag(kind) {
        return Ok((destination, source));
    }
    let vlan = match get16(array::<4>(frame, ETHERNET_LEN)?, 0) & 0xfff {
        RESERVED_VLAN => return Err(Cause::Reserved),
        0 => 0, // The tag carries only a priority.
        id => u64::from(id) << 48 | u64::from(kind == ether_type::SERVICE_TAG) << 60,
    };
    Ok((destination | vlan, source | vlan))
}

/// `port` is where the destination is, if that is known.
#[inline(always)]
fn verdict(input: PortId, destination: u64, port: Option<PortId>) -> Verdict {
    match port {
        Some(port) if port == input => Verdict::drop(Cause::SamePort),
        Some(port) => Verdict::send(port),
        None if destination & LINK_LOCAL_MASK == LINK_LOCAL => Verdict::drop(Cause::Reserved),
        None => Verdict::send(PortSet::ALL.without(input)),
    }
}

impl Function for Bridge {
    #[inline(always)]
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        let (destination, source) = match stations_of(&frame) {
            Ok(stations) => stations,
            Err(cause) => return Verdict::drop(cause),
        };
        if source & GROUP == 0 {
            self.learn(source, Place(input.index() as u32), now);
        }
        // A group is never learnt, so it is not found.
        verdict(input, destination, self.stations.get(&destination, now).map(|it| it.port()))
    }

    #[inline(always)]
    fn prefetch(&self, frame: &Frame<'_>) {
        if self.stations.outgrows_cache()
            && let Ok((destination, source)) = stations_of(frame)
        {
            self.stations.warm(&source);
            self.stations.warm(&destination);
        }
    }

    #[inline]
    fn outputs(&self, input: PortId) -> PortSet {
        PortSet::ALL.without(input)
    }

    #[inline]
    fn tick(&mut self, now: Time) {
        self.stations.tick(now);
        if let Some(team) = &mut self.team {
            team.catch_up(&mut self.stations);
        }
    }

    #[inline]
    fn workers(&self) -> Option<usize> {
        Some(self.team.as_ref().map_or(1, Team::workers))
    }

    #[inline(always)]
    fn process_shared(&mut self, input: PortId, frame: Frame<'_>, _: u32, now: Time) -> Verdict {
        let Some(team) = &mut self.team else {
            cold_path();
            return self.process(input, frame, now);
        };
        let (destination, source) = match stations_of(&frame) {
            Ok(stations) => stations,
            Err(cause) => return Verdict::drop(cause),
        };
        if source & GROUP == 0 {
            team.learn(&mut self.stations, source, input, self.timeout.after(now), now);
        }
        verdict(input, destination, team.find(&mut self.stations, destination, now))
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge").finish_non_exhaustive()
    }
}
