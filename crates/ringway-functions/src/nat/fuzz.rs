//! The NAT's fuzz target.

use super::{INSIDE, Nat, NatConfig, OUTSIDE};
use crate::checksum::{Sum, checksum};
use crate::headers::{ETHERNET_LEN, Icmp, Ipv4, Part, Segment, get16, protocol, set16, set32};
use crate::host::{Interface, Subnet};
use crate::testing::{Team, arrivals, mend_checksum, run};
use ringway_core::{Function, MacAddress, PortId};
use std::net::Ipv4Addr;

const MAC: MacAddress = MacAddress::new([2, 0, 0, 0, 0, 1]);
const PUBLIC: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
const GATEWAY: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const PRIVATE: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
const HOSTS: [Ipv4Addr; 2] = [Ipv4Addr::new(10, 0, 0, 2), Ipv4Addr::new(10, 0, 0, 3)];
const ADDRESSES: [Ipv4Addr; 6] =
    [HOSTS[0], HOSTS[1], PUBLIC, Ipv4Addr::new(8, 8, 8, 8), GATEWAY, PRIVATE];

/// Runs frames through a small NAT, alone and on two workers, and returns how many the first
/// translated each way.
///
/// # Panics
///
/// If a packet leaves with the wrong side's address, or its length or a checksum's truth changed.
pub fn fuzz_nat(bytes: &[u8]) -> [usize; 2] {
    let interface = |address| Interface::new(MAC, Subnet::new(address, 24).expect("24 is valid"));
    let mut config = NatConfig::new(interface(PRIVATE), interface(PUBLIC), GATEWAY);
    config.neighbors = [GATEWAY, HOSTS[0], HOSTS[1]].map(|address| (address, MAC)).into();
    (config.flows, config.seed) = (4, Some(0));
    check(Team::new(Nat::for_workers(&config, 2)), &config, bytes);
    check(Nat::new(&config).expect("the configuration is valid"), &config, bytes)
}

fn check(mut nat: impl Function, config: &NatConfig, bytes: &[u8]) -> [usize; 2] {
    let mut translated = [0; 2];
    for (port, mut frame, now) in arrivals(bytes, 2) {
        if frame[0] < 0xf0 {
            make_likely(&mut frame);
        }
        let (verdict, sent) = run(&mut nat, port, &frame, now);
        if verdict.cause().is_some() {
            continue;
        }
        let [before, after] = [&frame, &sent].map(|it| Ipv4::parse(it, ETHERNET_LEN).unwrap());
        assert_eq!((frame.len(), before.payload), (sent.len(), after.payload));
        assert_eq!(residue(&frame, &before), residue(&sent, &after));
        let [source, destination] = [after.source, after.destination].map(Ipv4Addr::from_bits);
        assert!(PortId::new(port) == OUTSIDE || source == PUBLIC);
        let output = if config.inside.address.contains(destination) { INSIDE } else { OUTSIDE };
        assert_eq!(verdict.ports(), output.into());
        translated[port] += 1;
    }
    translated
}

/// Sets what a fuzzer would seldom hit: addresses that matter, and an ICMP error's checksums.
fn make_likely(frame: &mut [u8]) -> Option<()> {
    let choose_addresses = |frame: &mut [u8], start: usize| {
        for at in [start + Ipv4::SOURCE, start + Ipv4::DESTINATION] {
            if let Some(address) = ADDRESSES.get(usize::from(*frame.get(at + 3)?)) {
                set32(frame, at, address.to_bits());
            }
        }
        Some(())
    };
    frame[..6].copy_from_slice(&MAC.octets());
    choose_addresses(frame, ETHERNET_LEN)?;
    mend_checksum(frame)?;
    let ip = Ipv4::parse(frame, ETHERNET_LEN).ok()?;
    let is_error = |icmp| ip.payload.protocol == protocol::ICMP && icmp == Icmp::Error;
    Icmp::parse(frame, &ip.payload).ok().filter(|&icmp| is_error(icmp))?;
    let quote = Ipv4::quoted(frame, &ip.payload).ok()?;
    choose_addresses(frame, quote.start)?;
    for (range, at) in [
        (quote.start..quote.payload.start, Ipv4::CHECKSUM),
        (ip.payload.start..ip.payload.end, Icmp::CHECKSUM),
    ] {
        let bytes = &mut frame[range];
        set16(bytes, at, 0);
        set16(bytes, at, checksum(bytes));
    }
    Some(())
}

/// The sum under the transport checksum, if there is one. Right or wrong, it must not change.
fn residue(frame: &[u8], ip: &Ipv4) -> Option<u16> {
    let payload = &frame[ip.payload.start..ip.payload.end];
    let sum = match ip.payload.protocol {
        _ if matches!(ip.payload.part, Part::Later { .. }) => Sum::of(payload),
        protocol::UDP if get16(payload, Segment::UDP_CHECKSUM) == 0 => return None,
        protocol::ICMP => Sum::of(payload),
        _ => Sum::of(payload).plus(ip.source).plus(ip.destination),
    };
    Some(sum.checksum() % 0xffff)
}
