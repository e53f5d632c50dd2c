//! What the card finds out about a received frame: its type, its checksums and its queue.

use super::{Card, checksum::sum, filter::VLAN_TAG_BYTES};

const TYPE_IPV4: u16 = 0x10;
const TYPE_IPV4_OPTIONS: u16 = 0x20;
const TYPE_IPV6: u16 = 0x40;
const TYPE_TCP: u16 = 0x100;
const TYPE_UDP: u16 = 0x200;
const TYPE_SCTP: u16 = 0x400;
pub(super) const STATUS_VLAN: u32 = 1 << 3;
const STATUS_UDP_CHECKED: u32 = 1 << 4;
const STATUS_L4_CHECKED: u32 = 1 << 5;
const STATUS_IP_CHECKED: u32 = 1 << 6;
const ERROR_L4: u32 = 1 << 30;
const ERROR_IP: u32 = 1 << 31;
pub(super) const TCP: u8 = 6;
pub(super) const UDP: u8 = 17;
const SCTP: u8 = 132;

/// What a write-back says about a frame, apart from its length.
#[derive(Clone, Copy, Default)]
pub(super) struct Findings {
    pub queue: usize,
    /// The packet type and the RSS type.
    pub kind: u16,
    pub hash: u32,
    /// Status and error bits, as an advanced descriptor has them.
    pub status: u32,
    pub vlan: u16,
}

#[derive(Clone, Copy)]
pub(super) struct Datagram<'a> {
    pub is_ipv4: bool,
    /// The source, then the destination.
    pub addresses: &'a [u8],
    /// Zero for a fragment, or if the frame is shorter than the datagram.
    pub protocol: u8,
    pub payload: &'a [u8],
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> usize {
    u16::from_be_bytes([bytes[at], bytes[at + 1]]).into()
}

#[inline(always)]
fn parse<'a>(ether_type: usize, packet: &'a [u8], found: &mut Findings) -> Option<Datagram<'a>> {
    let fixed: &[u8; 40] = packet.first_chunk()?;
    let (is_ipv4, addresses, protocol, payload) = match (ether_type, fixed[0] >> 4) {
        (0x0800, 4) => {
            let length = usize::from(fixed[0] & 0xF) * 4;
            let header = packet.get(..length).filter(|_| length >= 20)?;
            let total = if length == 20 { sum(0, &fixed[..20]) } else { sum(0, header) };
            found.kind = if length == 20 { TYPE_IPV4 } else { TYPE_IPV4 | TYPE_IPV4_OPTIONS };
            found.status |= STATUS_IP_CHECKED | if total == 0xFFFF { 0 } else { ERROR_IP };
            let is_whole = word(fixed, 6) & 0x3FFF == 0;
            let payload = packet.get(length..word(fixed, 2)).filter(|_| is_whole);
            (true, &fixed[12..20], fixed[9], payload)
        }
        (0x86DD, 6) => {
            found.kind = TYPE_IPV6;
            (false, &fixed[8..], fixed[6], packet.get(40..40 + word(fixed, 4)))
        }
        _ => return None,
    };
    let (protocol, payload) = payload.map_or((0, &[][..]), |payload| (protocol, payload));
    Some(Datagram { is_ipv4, addresses, protocol, payload })
}

impl Datagram<'_> {
    fn checksum_error(self) -> u32 {
        let pseudo_header =
            sum(u64::from(self.protocol) + self.payload.len() as u64, self.addresses);
        if sum(pseudo_header.into(), self.payload) == 0xFFFF { 0 } else { ERROR_L4 }
    }
}

impl Card {
    /// Looks into a frame of at least 60 bytes.
    #[inline(always)]
    pub(super) fn inspect(&self, frame: &[u8]) -> Findings {
        let mut found = Findings::default();
        let mut start = 14;
        if self.vlan_of(frame).is_some() {
            found.status = STATUS_VLAN;
            start += VLAN_TAG_BYTES;
        }
        let Some(datagram) = parse(word(frame, start - 2), &frame[start..], &mut found) else {
            return found;
        };
        let (kind, status) = match (datagram.protocol, datagram.payload.len()) {
            (TCP, 20..) => (TYPE_TCP, STATUS_L4_CHECKED | datagram.checksum_error()),
            (UDP, 8..) if datagram.is_ipv4 && word(datagram.payload, 6) == 0 => {
                let erratum = STATUS_L4_CHECKED | STATUS_UDP_CHECKED | ERROR_L4; // Rule S6
                (TYPE_UDP, if self.config.part.is_82599() { erratum } else { 0 })
            }
            (UDP, 8..) => {
                (TYPE_UDP, STATUS_L4_CHECKED | STATUS_UDP_CHECKED | datagram.checksum_error())
            }
            (SCTP, 12..) => (TYPE_SCTP, 0),
            _ => (0, 0),
        };
        found.kind |= kind;
        found.status |= status;
        if self.uses_rss() {
            return self.steer(datagram, found);
        }
        found
    }
}
