//! The fuzz targets of the router, its list of routes and the load balancer.

use std::net::Ipv4Addr;

use ringway_core::{Function, MacAddress, Result, Verdict};

use crate::checksum::checksum;
use crate::headers::{ETHERNET_LEN, Ipv4, ether_type, get16};
use crate::testing::{Team, arrivals, run};
use crate::{Balancer, BalancerConfig, Interface, Router, RouterConfig};

const MACS: [MacAddress; 2] =
    [MacAddress::new([2, 0, 0, 0, 0, 0]), MacAddress::new([2, 0, 0, 0, 0, 1])];
const NEIGHBOR: MacAddress = MacAddress::new([6; 6]);
const ROUTES: &str = "128.0.0.0/8 via 10.0.1.2 mtu 68
    129.0.0.0/25 nexthop via 10.0.0.2 nexthop via 10.0.1.2 weight 2
    blackhole 130.0.0.0/8
    prohibit 131.0.0.0/8";

fn new_router(routes: &[u8]) -> Result<Router> {
    let addresses = ["10.0.0.1/24".parse()?, "10.0.1.1/24".parse()?];
    let mut config =
        RouterConfig::new([0, 1].map(|port| Interface::new(MACS[port], addresses[port])));
    config.routes.add_lines(routes)?;
    config.neighbors.push((Ipv4Addr::new(10, 0, 1, 2), NEIGHBOR));
    (config.max_neighbors, config.seed) = (2, Some(1));
    Router::new(&config)
}

/// Fuzzes the reader of routes, whose every error must name a line.
pub fn routes(bytes: &[u8]) {
    if let Err(error) = new_router(bytes) {
        assert!(error.reason().starts_with("line "), "{error}");
    }
}

/// Fuzzes the router, which may change only a forwarded packet's TTL and checksum.
pub fn route(bytes: &[u8]) {
    let router = new_router(ROUTES.as_bytes()).expect("the settings are valid");
    check(router, bytes, |before, after| {
        assert!(after[Ipv4::TTL] > 0 && after[Ipv4::TTL] + 1 == before[Ipv4::TTL]);
        let changeable = [Ipv4::TTL, Ipv4::CHECKSUM, Ipv4::CHECKSUM + 1];
        assert!((0..after.len()).all(|at| after[at] == before[at] || changeable.contains(&at)));
    });
}

/// Fuzzes the load balancer, which may not change a forwarded packet.
pub fn balance(bytes: &[u8]) {
    let mut config = BalancerConfig::new(MACS, Ipv4Addr::new(10, 0, 0, 1));
    config.address = "10.0.1.1/24".parse().ok();
    config.backends = vec![([10, 0, 1, 2].into(), Some(NEIGHBOR)), ([10, 0, 1, 3].into(), None)];
    (config.flows, config.table_size, config.seed) = (3, 7, Some(1));
    let balancer = Balancer::new(&config).expect("the settings are valid");
    let is_unchanged = |before: &[u8], after: &[u8]| assert_eq!(before, after);
    check(balancer, bytes, is_unchanged);
    check(Team::new(Balancer::for_workers(&config, 2)), bytes, is_unchanged);
}

/// Whatever leaves must be from its port and valid, and whatever is dropped must be unchanged.
fn check(mut function: impl Function, bytes: &[u8], check_forwarded: fn(&[u8], &[u8])) {
    for (input, before, now) in arrivals(bytes, MACS.len()) {
        function.tick(now);
        let (verdict, after) = run(&mut function, input, &before, now);
        let Some(output) = verdict.ports().iter().next() else {
            assert!(verdict.cause().is_some() && after == before);
            continue;
        };
        assert_eq!(after[6..12], MACS[output.index()].octets());
        if verdict != Verdict::send(output) && get16(&after, 12) == ether_type::ARP {
            continue;
        }
        let ip = Ipv4::parse(&after, ETHERNET_LEN).expect("what leaves is valid");
        if verdict == Verdict::send(output) {
            check_forwarded(&before[ETHERNET_LEN..], &after[ETHERNET_LEN..]);
        } else {
            assert_eq!(
                (output.index(), checksum(&after[ip.payload.start..ip.payload.end])),
                (input, 0)
            );
        }
    }
}
