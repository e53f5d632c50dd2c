//! The fuzz targets of the functions that change no frame. Their tables are tiny, so they fill.

use crate::testing::{Team, arrivals, run};
use crate::{Bridge, BridgeConfig, Firewall, FirewallConfig, Police, PoliceConfig};
use ringway_core::{Cause, Function, PortId, Result};

const SEED: Option<u64> = Some(1);

/// Fuzzes the bridge.
pub fn bridge(bytes: &[u8]) {
    let config = BridgeConfig { stations: 3, seed: SEED, ..BridgeConfig::default() };
    check(|workers| Bridge::for_workers(&config, workers), 4, bytes, |_, _| {});
}

/// Fuzzes the policer, whose way back must be free.
pub fn police(bytes: &[u8]) {
    let config = PoliceConfig { flows: 3, seed: SEED, ..PoliceConfig::new(8001, 250) };
    check(
        |workers| Police::for_workers(&config, workers),
        2,
        bytes,
        |port, cause| assert_eq!(port, 0, "{cause}"),
    );
}

/// Fuzzes the firewall, whose inside must be free to start flows.
pub fn firewall(bytes: &[u8]) {
    let allow = ["tcp/1-255", "udp/53"].iter().flat_map(|text| text.parse()).collect();
    let config = FirewallConfig { allow, flows: 3, seed: SEED, ..FirewallConfig::default() };
    check(
        |workers| Firewall::for_workers(&config, workers),
        2,
        bytes,
        |port, cause| {
            assert!(port == 1 || cause != Cause::NoFlow);
        },
    );
}

/// Checks the function alone, and on three workers.
fn check<F: Function>(
    make: impl Fn(usize) -> Result<Vec<F>>,
    ports: usize,
    bytes: &[u8],
    on_drop: fn(usize, Cause),
) {
    check_one(make(1).expect("the settings are valid").remove(0), ports, bytes, on_drop);
    check_one(Team::new(make(3)), ports, bytes, on_drop);
}

/// Each frame must stay as it is, and either go to other ports or be dropped for a cause.
fn check_one(mut function: impl Function, ports: usize, bytes: &[u8], on_drop: fn(usize, Cause)) {
    for (port, frame, now) in arrivals(bytes, ports) {
        function.tick(now);
        let (verdict, after) = run(&mut function, port, &frame, now);
        assert_eq!(after, frame);
        assert!(!verdict.ports().contains(PortId::new(port)));
        assert_eq!(verdict.ports().is_empty(), verdict.cause().is_some());
        verdict.cause().into_iter().for_each(|cause| on_drop(port, cause));
    }
}
