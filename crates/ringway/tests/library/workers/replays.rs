//! A replay gives the same frames and counters on any number of workers as on an engine.

use super::traffic::*;
use super::*;
use ringway::{Balancer, BalancerConfig, Bridge, BridgeConfig, Cause, Engine, Firewall};
use ringway::{FirewallConfig, Forward, Nat, Police, PoliceConfig, Router, RouterConfig};
use ringway::{Frame, PortId, Time, Verdict};
use std::net::Ipv4Addr;
use std::time::Duration;

const EVENTS: usize = 900;
const TIMEOUT: Duration = Duration::from_secs(5);

struct Outcome {
    outputs: Vec<Records>,
    counters: Vec<Counters>,
}

fn replay(inputs: &[Records], run: impl FnOnce(&Context, &[&str]) -> Vec<Counters>) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let path = |side: &str, port: usize| folder.path().join(format!("{side}{port}.pcap"));
    let name = |(port, input): (usize, &Records)| {
        write_capture(&path("in", port), input);
        format!("sim:rx={},tx={}", path("in", port).display(), path("out", port).display())
    };
    let names: Vec<_> = inputs.iter().enumerate().map(name).collect();
    let counters = run(&Context::new().unwrap(), &Vec::from_iter(names.iter().map(String::as_str)));
    let outputs = (0..inputs.len()).map(|port| read_capture(&path("out", port))).collect();
    Outcome { outputs, counters }
}

fn on_an_engine(inputs: &[Records], limit: Option<u64>, mut function: impl Function) -> Outcome {
    replay(inputs, |context, names| {
        let mut engine: Engine = engine_on(EngineKind::Pool, context, names, 32, limit);
        engine.run(&mut function, LONG).unwrap();
        engine.stop().unwrap();
        engine.counters()
    })
}

/// Compares all bytes and counters. The `causes` must occur, or the traffic proves too little.
fn assert_alike<F: Function + Send + 'static>(
    inputs: &[Records],
    causes: &[Cause],
    make: impl Fn(usize) -> ringway::Result<Vec<F>>,
) {
    let compare = |inputs: &[Records], plans: &[(usize, Plan)]| {
        let due = on_an_engine(inputs, None, make(1).unwrap().remove(0));
        for &cause in causes {
            assert!(due.counters.iter().any(|port| port.drops.get(cause) > 0), "no {cause}");
        }
        assert!(due.counters[0].forwarded > 200, "{:?}", due.counters);
        for &(workers, plan) in plans {
            let functions = make(workers).unwrap();
            let got =
                replay(inputs, |context, names| finish(plan.start(context, names, functions)));
            assert_eq!(got.counters, due.counters, "{workers} workers, {plan:?}");
            let [got, due] = [&got, &due].map(|it| it.outputs.iter().flatten());
            assert_eq!(got.zip(due).find(|(got, due)| got != due), None, "{workers}, {plan:?}");
        }
    };
    let [pool, ring] = KINDS.map(Plan::of);
    compare(inputs, &[(1, pool), (2, ring), (3, Plan { batch: 5, ..pool }), (16, pool)]);
    compare(inputs, &[(4, Plan { spread: Spread::Destination, ..pool })]);

    // Spread by flows, fragments part from whole packets, and only their times keep them in order.
    let mut inputs = inputs.to_vec();
    for burst in inputs.iter_mut().flat_map(|input| input.chunk_by_mut(|a, b| a.0 == b.0)) {
        burst.iter_mut().zip(0..).for_each(|(record, delay)| record.0 += delay);
    }
    compare(&inputs, &[(5, Plan { spread: Spread::Flows, ..ring })]);
}

#[test]
fn the_firewall_finds_the_flow_of_every_reply_fragment_and_error() {
    let mut config = FirewallConfig::default();
    (config.udp_timeout, config.tcp_transitory_timeout) = (TIMEOUT, TIMEOUT);
    let causes = [Cause::NoFlow, Cause::Fragment];
    assert_alike(&story(1, World::Plain, EVENTS), &causes, |n| Firewall::for_workers(&config, n));
}

#[test]
fn the_nat_translates_hairpins_fragments_and_errors_and_asks_once_for_a_neighbor() {
    let mut config = nat_config();
    (config.udp_timeout, config.tcp_transitory_timeout) = (TIMEOUT, TIMEOUT);
    let causes = [Cause::NoFlow, Cause::Fragment, Cause::NoNeighbor, Cause::TtlExpired];
    for seed in [2, 3] {
        assert_alike(&story(seed, World::BehindNat, EVENTS), &causes, |n| {
            Nat::for_workers(&config, n)
        });
    }
}

#[test]
fn a_destination_has_one_bucket() {
    let config = PoliceConfig::new(8000, 1000);
    let inputs = story(4, World::Plain, EVENTS);
    assert_alike(&inputs, &[Cause::OverRate], |n| Police::for_workers(&config, n));
}

#[test]
fn the_router_has_one_table_of_neighbors_and_one_limit_on_errors() {
    let mut config = RouterConfig::new(interfaces());
    config.routes.add_lines("default\n nexthop via 192.0.2.1\n nexthop via 192.0.2.3\n").unwrap();
    config.seed = Some(0);
    let mut inputs = story(5, World::Plain, EVENTS);
    let end = inputs.iter().flatten().map(|record| record.0).max().unwrap();
    inputs[0].extend((1..200).map(|number| {
        let packet =
            ipv4(UDP, [host(number), remote(number)], [0, 0], 1, &segment(UDP, [1, 1], 0, 0));
        (end + 1000 * u64::from(number), ethernet(0x0800, &packet))
    }));
    let causes = [Cause::NoNeighbor, Cause::TtlExpired, Cause::Local];
    assert_alike(&inputs, &causes, |n| Router::for_workers(&config, n));
}

#[test]
fn the_balancer_sends_fragments_and_errors_to_their_flows_backend() {
    let mut config = BalancerConfig::new([MAC; 2], PUBLIC);
    config.backends = [1, 3, 4].map(|last| (Ipv4Addr::new(192, 0, 2, last), None)).into();
    (config.address, config.table_size) = (Some("192.0.2.9/24".parse().unwrap()), 101);
    let mut inputs = story(6, World::OneServer, EVENTS);
    let arps = inputs[1].iter_mut().filter(|(_, frame)| frame[12..14] == [8, 6]);
    arps.for_each(|(_, frame)| frame[41] = 9);
    // Only a tracked flow stays with a backend that drains, so an error must find its tracker.
    let make =
        |n| Balancer::for_workers(&config, n).map(|all| all.into_iter().map(Draining).collect());
    assert_alike(&inputs, &[Cause::NoNeighbor, Cause::Local], make);
}

/// A balancer that drains one backend after the first three seconds.
struct Draining(Balancer);

impl Function for Draining {
    fn process(&mut self, input: PortId, frame: Frame<'_>, now: Time) -> Verdict {
        self.0.process(input, frame, now)
    }

    fn process_shared(&mut self, input: PortId, frame: Frame<'_>, note: u32, now: Time) -> Verdict {
        self.0.process_shared(input, frame, note, now)
    }

    fn tick(&mut self, now: Time) {
        if now.as_nanos() > 3_000_000_000 {
            self.0.drain_backend(GATEWAY);
        }
        self.0.tick(now);
    }

    fn workers(&self) -> Option<usize> {
        self.0.workers()
    }
}

#[test]
fn the_bridge_learns_moves_ages_and_fills_as_one_table() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut inputs, mut now) = (vec![Records::new(); 3], 0);
    for number in 0..3000 {
        now += random.u64(1000..100_000_000);
        let [from, to] = [(); 2].map(|()| random.u8(..40).min(random.u8(..40)));
        let ends = [host(random.u8(..)), remote(random.u8(..))];
        let mut frame =
            ethernet(0x0800, &ipv4(UDP, ends, [0, 0], 64, &segment(UDP, [1, 1], 0, number)));
        (frame[0], frame[5], frame[11]) = (2 + u8::from(random.u8(..20) == 0), to, from);
        let port = if random.u8(..20) == 0 { random.u8(..3) } else { from % 3 };
        inputs[usize::from(port)].push((now, frame));
    }
    let mut config = BridgeConfig::default();
    (config.stations, config.timeout) = (24, Duration::from_secs(3));
    assert_alike(&inputs, &[Cause::SamePort], |n| Bridge::for_workers(&config, n));
}

#[test]
fn flows_that_share_a_timestamp_keep_their_own_order_and_lose_nothing() {
    // One queue gets far more of that timestamp than a port reads ahead.
    let record = |number: u32| {
        let flow = if number < 1500 { 1 } else { number as u8 % 60 };
        let payload =
            [segment(UDP, [2000 + u16::from(flow) * 2, 53], 0, number), vec![0; 1400]].concat();
        (5000, ethernet(0x0800, &ipv4(UDP, [host(flow), remote(flow)], [0, 0], 64, &payload)))
    };
    let inputs = [(0..2500).map(record).collect(), Records::new()];
    let mut config = nat_config();
    config.neighbors = vec![(GATEWAY, MAC)];
    let mut due = on_an_engine(&inputs, None, Nat::new(&config).unwrap());
    assert_eq!(due.outputs[1].len(), 2500);
    for plan in KINDS.map(|kind| Plan { batch: 256, ..Plan::of(kind) }) {
        let nats = Nat::for_workers(&config, 7).unwrap();
        let mut got = replay(&inputs, |context, names| finish(plan.start(context, names, nats)));
        for outcome in [&mut got, &mut due] {
            outcome.outputs[1].sort_by_key(|(_, frame)| frame[26..38].to_vec());
        }
        assert!(got.outputs == due.outputs && got.counters == due.counters, "{plan:?}");
    }
}

#[test]
fn a_limit_takes_the_first_frames_of_a_replay() {
    let inputs = story(8, World::Plain, 200);
    let due = on_an_engine(&inputs, Some(333), Forward::new());
    let plan = Plan { limit: Some(333), ..Plan::of(EngineKind::Pool) };
    let got = replay(&inputs, |context, names| {
        finish(plan.start(context, names, vec![Forward::new(); 3]))
    });
    assert_eq!(got.outputs.concat().len(), 333);
    assert!(got.outputs == due.outputs && got.counters == due.counters);
}

#[test]
fn the_workers_tables_add_up_to_the_flows_that_were_asked_for() {
    let record = |number: u16| {
        let ends = [host(number as u8), remote((number / 12) as u8)];
        let packet = ipv4(UDP, ends, [0, 0], 64, &segment(UDP, [2000 + number, 53], 0, 0));
        (1000 * u64::from(number), ethernet(0x0800, &packet))
    };
    let inputs = [(0..600).map(record).collect(), Records::new()];
    let (mut firewall, mut nat) = (FirewallConfig::default(), nat_config());
    (firewall.flows, nat.flows, nat.neighbors) = (50, 50, vec![(GATEWAY, MAC)]);
    let plan = Plan::of(EngineKind::Pool);
    for outcome in [
        replay(&inputs, |it, names| {
            finish(plan.start(it, names, Firewall::for_workers(&firewall, 3).unwrap()))
        }),
        replay(&inputs, |it, names| {
            finish(plan.start(it, names, Nat::for_workers(&nat, 3).unwrap()))
        }),
    ] {
        let port = &outcome.counters[0];
        assert_eq!((port.forwarded, port.drops.get(Cause::TableFull)), (50, 550));
    }
}
