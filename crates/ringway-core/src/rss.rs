//! Receive-side scaling: which queue a frame reaches, by the key and table that drivers program.

use crate::{Config, Spread};
use core::net::IpAddr;

/// The Toeplitz key. Swapping source and destination leaves the hash's low seven bits as they are.
///
/// A key that keeps all 32 bits must repeat every 16, and then an address and a port that count up
/// together cancel out. This one repeats only where those seven bits need it. Its free bits were
/// searched for an even spread of runs of ports, of addresses and of both, as the tests check.
pub const KEY: [u8; 40] = [
    0x00, 0x30, 0x6c, 0x45, 0xa1, 0xeb, 0xa3, 0xc5, 0xa1, 0xeb, 0xa3, 0xc5, 0xf0, 0x45, 0xf0, 0x44,
    0x71, 0x2d, 0x23, 0xc5, 0xa1, 0xeb, 0xa3, 0xc5, 0xa1, 0xeb, 0xa3, 0xc5, 0xf0, 0x45, 0xf0, 0x44,
    0x71, 0x2d, 0x23, 0xc4, 0xc8, 0x44, 0xc8, 0x44,
];

/// For [`Spread::Destination`]. Bits 25 to 62 are all that bring an IPv4 source into the low seven.
const DESTINATION_KEY: [u8; 40] = {
    let mut key = KEY;
    [key[3], key[4], key[5], key[6], key[7]] = [0, 0, 0, 0, 1];
    key
};

/// The key for a port's spread.
pub fn key(config: &Config) -> &'static [u8; 40] {
    if config.spread == Spread::Destination { &DESTINATION_KEY } else { &KEY }
}

/// The entries of the indirection table. A device with a larger one gets this one over and over.
pub const TABLE_SIZE: usize = 128;

const TCP: u8 = 6;
const UDP: u8 = 17;

/// The queue in an entry of the indirection table.
pub fn table_entry(index: usize, config: &Config) -> u16 {
    (index % TABLE_SIZE) as u16 % config.queues.max(1)
}

/// The queue that `frame` reaches on a port that [follows its spread](crate::Device::follows_spread).
///
/// Pad the frame as a wire does. Devices differ on damaged headers, and on whether they find
/// ports behind IPv6 extension headers.
pub fn queue_of_frame(frame: &[u8], config: &Config) -> u16 {
    let Some((addresses, ports)) = fields(frame) else { return 0 };
    queue_of(addresses.iter().copied(), ports, config)
}

/// The queue of the frames between two addresses of one family.
///
/// `ports` are those of TCP or UDP. Give none for any other protocol, or for a fragment.
pub fn queue_of_flow(ends: [IpAddr; 2], ports: Option<[u16; 2]>, config: &Config) -> u16 {
    let octets = |end| match end {
        IpAddr::V4(end) => (u128::from(end.to_bits()) << 96).to_be_bytes().into_iter().take(4),
        IpAddr::V6(end) => end.octets().into_iter().take(16),
    };
    let ports = ports.map(|[from, to]| (u32::from(from) << 16 | u32::from(to)).to_be_bytes());
    queue_of(ends.into_iter().flat_map(octets), ports, config)
}

fn queue_of(addresses: impl Iterator<Item = u8>, ports: Option<[u8; 4]>, config: &Config) -> u16 {
    let ports = ports.filter(|_| config.spread == Spread::Flows);
    let input = addresses.chain(ports.into_iter().flatten());
    let shares = if config.spread == Spread::Destination { &DESTINATION_SHARES } else { &SHARES };
    let index = shares.iter().zip(input).fold(0, |sum, (of, byte)| sum ^ of[usize::from(byte)]);
    table_entry(index.into(), config)
}

static SHARES: [[u8; 256]; 36] = shares(&KEY);
static DESTINATION_SHARES: [[u8; 256]; 36] = shares(&DESTINATION_KEY);

/// What each value of each input byte adds to the hash's low byte. The hash is linear.
const fn shares(key: &[u8; 40]) -> [[u8; 256]; 36] {
    let mut shares = [[0; 256]; 36];
    let mut at = 0;
    while at < 36 * 256 {
        let (place, value) = (at / 256, at % 256);
        let window = u16::from_be_bytes([key[place + 3], key[place + 4]]);
        if value > 0 {
            let lowest = value.trailing_zeros();
            shares[place][value] =
                shares[place][value & (value - 1)] ^ (window >> (lowest + 1)) as u8;
        }
        at += 1;
    }
    shares
}

/// An IP frame's two addresses, and its ports if it is a whole TCP or UDP datagram.
fn fields(frame: &[u8]) -> Option<(&[u8], Option<[u8; 4]>)> {
    let typed = match frame.get(12..)? {
        [0x81, 0x00, _, _, tagged @ ..] => tagged,
        untagged => untagged,
    };
    let (addresses, transport) = match typed {
        [0x08, 0x00, 0x45..=0x4f, ..] => ipv4(&typed[2..])?,
        [0x86, 0xdd, 0x60..=0x6f, ..] => (typed.get(2 + 8..2 + 40)?, after_ipv6(&typed[2..])),
        _ => return None,
    };
    let ports = match transport.map(|(protocol, header)| (protocol, header.len(), header)) {
        Some((TCP, 20.., header) | (UDP, 8.., header)) => header.first_chunk().copied(),
        _ => None,
    };
    Some((addresses, ports))
}

/// A protocol's number and its bytes, unless the datagram is a fragment or cut off.
type Transport<'a> = Option<(u8, &'a [u8])>;

fn ipv4(ip: &[u8]) -> Option<(&[u8], Transport<'_>)> {
    let header = ip.get(..4 * usize::from(ip[0] & 0xf))?;
    let is_whole = header[6] & 0x3f == 0 && header[7] == 0;
    let payload = ip.get(header.len()..u16::from_be_bytes([header[2], header[3]]).into());
    Some((&header[12..20], payload.filter(|_| is_whole).map(|payload| (header[9], payload))))
}

fn after_ipv6(ip: &[u8]) -> Transport<'_> {
    let (header, rest) = ip.split_first_chunk::<40>()?;
    let mut rest = rest.get(..u16::from_be_bytes([header[4], header[5]]).into())?;
    let mut next = header[6];
    // Hop-by-hop options, a route and destination options. A fragment header ends the search.
    while let 0 | 43 | 60 = next {
        let [after, words] = *rest.first_chunk()?;
        (next, rest) = (after, rest.get(8 + 8 * usize::from(words)..)?);
    }
    Some((next, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::{vec, vec::Vec};
    use core::net::{Ipv4Addr, Ipv6Addr};

    fn config(queues: u16, spread: Spread) -> Config {
        Config { queues, spread, ..Config::default() }
    }

    fn families(host: u32) -> [IpAddr; 2] {
        let v6 = Ipv6Addr::from_bits(0x2001_0db8 << 96 | u128::from(host));
        [Ipv4Addr::from_bits(host).into(), v6.into()]
    }

    /// The hash is linear, so what holds for each input bit holds for every flow.
    #[test]
    fn both_directions_of_every_flow_meet() {
        let entry = |bit: usize| SHARES[bit / 8][0x80 >> (bit % 8)] % TABLE_SIZE as u8;
        for (start, width) in [(0, 32), (64, 16), (0, 128), (256, 16)] {
            (start..start + width).for_each(|bit| assert_eq!(entry(bit), entry(bit + width)));
        }
    }

    #[test]
    fn by_destination_no_bit_of_an_ipv4_source_counts_and_every_bit_of_the_destination_does() {
        let entry = |bit: usize| DESTINATION_SHARES[bit / 8][0x80 >> (bit % 8)] % TABLE_SIZE as u8;
        assert!((0..64).all(|bit| (entry(bit) == 0) == (bit < 32)));
    }

    #[test]
    fn runs_of_ports_and_addresses_spread_evenly_over_any_number_of_queues() {
        // What each flow adds to the client's address and port. Linux connects from even ports.
        let steps = [(0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (1 << 8, 0), (1 << 16, 0)];
        for ((hosts, ports), family) in steps.into_iter().flat_map(|step| [(step, 0), (step, 1)]) {
            for queues in 2..=16 {
                let mut flows = vec![0; queues.into()];
                for flow in 0..256 {
                    let ends =
                        [0x0a00_0000 + flow * hosts, 0xc633_6407].map(|it| families(it)[family]);
                    let ports = Some([32768 + flow as u16 * ports, 443]);
                    flows[usize::from(queue_of_flow(
                        ends,
                        ports,
                        &config(queues, Spread::Flows),
                    ))] += 1;
                }
                let is_fair = |count: &u16| (count * queues).abs_diff(256) <= 64;
                assert!(flows.iter().all(is_fair), "{hosts} {ports} {family}: {flows:?}");
            }
        }
    }

    #[test]
    fn a_frame_goes_where_its_flow_does_and_no_cut_of_it_panics() {
        let ends = [families(0x0a00_0001)[0], families(0x0a00_0107)[0]];
        let frame = |tag: &[u8], flags, protocol| -> Vec<u8> {
            let ip = [8, 0, 0x45, 0, 0, 40, 0, 0, flags, 0, 64, protocol, 0, 0];
            [&[2; 12], tag, &ip, &[10, 0, 0, 1, 10, 0, 1, 7, 0x80, 1, 0, 53], &[0; 16]].concat()
        };
        let flows = config(16, Spread::Flows);
        let by_ports = queue_of_flow(ends, Some([0x8001, 53]), &flows);
        let by_addresses = queue_of_flow(ends, None, &flows);
        assert!(by_ports != by_addresses && by_ports != 0 && by_addresses != 0);
        for (frame, queue) in [
            (frame(&[], 0x40, UDP), by_ports),
            (frame(&[0x81, 0, 0, 5], 0, TCP), by_ports),
            (frame(&[], 0x20, UDP), by_addresses),
            (frame(&[], 0, 1), by_addresses),
        ] {
            assert_eq!(queue_of_frame(&frame, &flows), queue);
            assert_eq!(queue_of_frame(&frame, &config(16, Spread::Addresses)), by_addresses);
            for cut in 0..frame.len() {
                assert!([0, by_addresses].contains(&queue_of_frame(&frame[..cut], &flows)));
            }
        }
    }
}
