//! What any IPv4 hop does to a packet that it passes on (RFC 1812, 5.2 and 5.3).

use ringway_core::{Cause, Frame, PortId, Time, Verdict};

use super::{Host, IcmpError, icmp::DONT_FRAGMENT};
use crate::headers::{ETHERNET_LEN, Ipv4, field, get16};

const END_OF_OPTIONS: u8 = 0;
const NO_OPERATION: u8 = 1;
const LOOSE_SOURCE_ROUTE: u8 = 131;
const STRICT_SOURCE_ROUTE: u8 = 137;

impl Host {
    /// Checks an admitted packet's options and TTL, and that it fits `mtu` without fragmenting.
    ///
    /// It cuts off any trailer that would not fit.
    pub fn check_transit(
        &mut self,
        input: PortId,
        frame: &mut Frame<'_>,
        ip: &Ipv4,
        mtu: usize,
        now: Time,
    ) -> Result<(), Verdict> {
        let (error, cause) = if let Some(refusal) = fault(&frame[ip.start..ip.payload.start]) {
            refusal
        } else if frame[ip.start + Ipv4::TTL] <= 1 {
            (IcmpError::TimeExceeded, Cause::TtlExpired)
        } else if ip.payload.end - ip.start <= mtu {
            let len = if frame.len() > ip.start + mtu { ip.payload.end } else { frame.len() };
            return frame.resize(len).map_err(|_| Verdict::drop(Cause::NeedsFragmenting));
        } else if get16(frame, ip.start + Ipv4::FLAGS) & DONT_FRAGMENT != 0 {
            (IcmpError::FragmentationNeeded { mtu: mtu as u16 }, Cause::NeedsFragmenting)
        } else {
            return Err(Verdict::drop(Cause::NeedsFragmenting));
        };
        Err(self.refuse(input, frame, error, cause, now))
    }
}

/// What is wrong with the options of `header`. Source routes are refused (RFC 7126, 4.3).
pub(super) fn fault(header: &[u8]) -> Option<(IcmpError, Cause)> {
    let mut at = Ipv4::LEN;
    loop {
        at += match header[at..] {
            [] | [END_OF_OPTIONS, ..] => return None,
            [NO_OPERATION, ..] => 1,
            [LOOSE_SOURCE_ROUTE | STRICT_SOURCE_ROUTE, ..] => {
                return Some((IcmpError::SourceRouteFailed, Cause::Unsupported));
            }
            [_, len @ 2..=255, ..] if at + usize::from(len) <= header.len() => len.into(),
            _ => {
                return Some((IcmpError::ParameterProblem { pointer: at as u8 }, Cause::Malformed));
            }
        };
    }
}

/// Takes one from the TTL, which is above 0, of an untagged packet, and updates its checksum.
#[inline(always)]
pub fn decrement_ttl(frame: &mut [u8]) {
    const CHECKSUM: usize = ETHERNET_LEN + Ipv4::CHECKSUM;
    frame[ETHERNET_LEN + Ipv4::TTL] -= 1;
    // Carrying at 0xffff avoids RFC 1624's minus zero. Byte order does not matter to the sum.
    let sum = u32::from(u16::from_ne_bytes(field(frame, CHECKSUM)))
        + u32::from(u16::from_ne_bytes([1, 0]));
    frame[CHECKSUM..][..2]
        .copy_from_slice(&((sum + u32::from(sum >= 0xffff)) as u16).to_ne_bytes());
}
