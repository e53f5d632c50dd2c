//! Verdicts, back-pressure and accounting on live ports.

use crate::support::*;
use ringway::{
    Cause, Context, Engine, EngineConfig, EngineKind, Forward, PortId, PortSet, Verdict,
};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

#[test]
fn a_limit_is_exact_and_leaves_nothing_behind() {
    for kind in KINDS {
        for (batch, limit) in [(1, 10), (7, 1000), (32, 1001), (256, 999), (32, 0)] {
            let context = Context::new().unwrap();
            let mut engine = engine_on(kind, &context, &["sim:gen"; 4], batch, Some(limit));
            engine.run(&mut Forward::touching(), LONG).unwrap();
            assert!(engine.is_finished());
            engine.stop().unwrap();
            let ports = engine.counters();
            assert_eq!(ports.iter().map(|port| port.rx_packets).sum::<u64>(), limit);
            for (index, port) in ports.iter().enumerate() {
                assert_eq!((port.forwarded, port.drops.total()), (port.rx_packets, 0));
                assert_eq!(ports[index ^ 1].tx_bytes, port.rx_bytes);
            }
        }
    }
}

#[test]
fn each_kind_of_verdict_is_carried_out_and_counted_once() {
    for kind in KINDS {
        let context = Context::new().unwrap();
        let names = ["sim:cable=0", "sim:cable=1", "sim:cable=2"];
        let mut engine = engine_on(kind, &context, &names, 32, None);
        let mut hosts = names.map(|name| Station::new(&context, name, &small_rings()));
        let mut function = rule(|input, mut frame, _| match number_of(&frame) % 6 {
            0 => Verdict::send(PortId::new(1)),
            1 => Verdict::send(PortSet::ALL.without(input)),
            2 => Verdict::drop(Cause::Filtered),
            3 => Verdict::reply(input, Cause::Filtered),
            4 => Verdict::send(PortId::new(3)),
            _ => {
                frame.resize(1600).unwrap();
                Verdict::send(PortId::new(2))
            }
        });

        assert!((0..60).all(|number| hosts[0].send(&frame(number, 64))));
        while engine.poll(&mut function).unwrap() > 0 {}
        for (host, kinds) in hosts.iter_mut().zip([&[3][..], &[0, 1], &[1]]) {
            let expected = (0..60).filter(|number| kinds.contains(&(number % 6)));
            assert_eq!(host.receive_all(), expected.map(|n| frame(n, 64)).collect::<Vec<_>>());
        }
        let input = &engine.counters()[0];
        assert_eq!((input.rx_packets, input.forwarded, input.generated), (60, 20, 10));
        let drops = [(Cause::TooLong, 10), (Cause::NoOutput, 10), (Cause::Filtered, 20)];
        assert_eq!(input.drops.iter().collect::<Vec<_>>(), drops);
    }
}

#[test]
fn between_two_ports_a_stalled_output_loses_nothing() {
    for kind in KINDS {
        let context = Context::new().unwrap();
        let mut engine = engine_on(kind, &context, &["sim:gen", "sim:cable=c"], 32, Some(5000));
        let mut host = Station::new(&context, "sim:cable=c", &small_rings());
        let mut arrived = Vec::new();
        while !engine.is_finished() {
            for _ in 0..200 {
                engine.poll(&mut Forward::new()).unwrap();
            }
            arrived.extend(host.receive_all());
        }
        assert!(
            arrived.into_iter().eq((0..5000).map(|n| ringway_sim::Generator::frame(n).to_vec()))
        );
    }
}

#[test]
fn among_more_ports_a_stalled_output_does_not_stop_the_others() {
    let context = Context::new().unwrap();
    let mut engine = engine_on(
        EngineKind::Pool,
        &context,
        &["sim:gen", "sim", "sim:cable=loose"],
        32,
        Some(10_000),
    );
    let mut turn = 0;
    let mut alternate = rule(|_, _, _| {
        turn ^= 1;
        Verdict::send(PortId::new(1 + turn))
    });
    let deadline = Instant::now() + LONG;
    while engine.counters()[1].tx_packets < 5000 {
        engine.poll(&mut alternate).unwrap();
        assert!(Instant::now() < deadline);
    }
    engine.stop().unwrap();
    let [input, _, stuck] = &engine.counters()[..] else { panic!() };
    assert_eq!(input.forwarded, 5000 + stuck.tx_packets);
    assert_eq!(input.drops.get(Cause::TxFull), 5000 - stuck.tx_packets);
    assert_eq!(stuck.tx_unsent, 63);
}

#[test]
fn frames_held_at_the_end_are_counted_as_stopped() {
    let context = Context::new().unwrap();
    let mut engine =
        engine_on(EngineKind::Pool, &context, &["sim:gen", "sim:cable=loose"], 32, None);
    while engine.poll(&mut Forward::new()).unwrap() > 0 {}
    engine.stop().unwrap();
    let input = &engine.counters()[0];
    assert!(input.drops.get(Cause::Stopped) > 0);
    assert_eq!(input.forwarded + input.drops.total(), input.rx_packets);
    assert_eq!(engine.poll(&mut Forward::new()).unwrap(), 0);
}

#[test]
fn an_engine_needs_ports_and_a_possible_batch() {
    let (context, mut config) = (Context::new().unwrap(), EngineConfig::default());
    assert!(Engine::new(&context, Vec::new(), &config).unwrap_err().fix().contains("1 to 64"));
    config.batch = 257;
    let ports = vec![context.open("sim", &small_rings()).unwrap()];
    assert!(Engine::new(&context, ports, &config).unwrap_err().fix().contains("1 to 256"));
}

#[test]
fn frames_that_grow_or_shrink_leave_alike_lap_after_lap() {
    for kind in KINDS {
        let context = Context::new().unwrap();
        let names = ["sim:cable=in", "sim:cable=out"];
        let mut engine = engine_on(kind, &context, &names, 32, None);
        let [mut source, mut sink] = names.map(|name| Station::new(&context, name, &small_rings()));
        let mut function = rule(|_, mut frame, _| {
            match number_of(&frame) {
                number if number % 3 == 0 => frame.grow_front(number % 200).unwrap(),
                number if number % 3 == 1 => frame.shrink_front(number % 1100),
                _ => {}
            }
            Verdict::send(PortId::new(1))
        });
        for numbers in (0..3000).collect::<Vec<usize>>().chunks(40) {
            assert!(numbers.iter().all(|&number| source.send(&frame(number, 1000))));
            while engine.poll(&mut function).unwrap() + engine.poll(&mut function).unwrap() > 0 {}
            let expected = numbers.iter().map(|&number| {
                let mut bytes = frame(number, 1000);
                match number % 3 {
                    0 => drop(bytes.splice(..0, vec![0; number % 200])),
                    1 => drop(bytes.drain(..(number % 1100).min(1000))),
                    _ => {}
                }
                bytes.resize(bytes.len().max(60), 0);
                bytes
            });
            assert!(sink.receive_all().into_iter().eq(expected), "{kind:?}");
        }
    }
}

#[test]
fn dropping_everything_never_stops_an_input() {
    for kind in KINDS {
        let mut engine =
            engine_on(kind, &Context::new().unwrap(), &["sim:gen", "sim"], 32, Some(5000));
        engine.run(&mut rule(|_, _, _| Verdict::drop(Cause::Filtered)), LONG).unwrap();
        engine.stop().unwrap();
        let ports = engine.counters();
        assert_eq!((ports[0].drops.get(Cause::Filtered), ports[1].tx_packets), (5000, 0));
    }
}

#[test]
fn frames_reach_only_the_outputs_that_a_function_declared() {
    for kind in KINDS {
        let (context, mut config) = (Context::new().unwrap(), EngineConfig::default());
        (config.kind, config.limit) = (kind, Some(100));
        let ports =
            ["sim:gen", "sim", "sim"].map(|name| context.open(name, &small_rings()).unwrap());
        let mut engine =
            Engine::for_function(&context, ports.into(), &config, &Forward::new()).unwrap();
        engine.run(&mut rule(|_, _, _| Verdict::send(PortSet::ALL)), LONG).unwrap();
        let sent: Vec<_> = engine.counters().iter().map(|port| port.tx_packets).collect();
        assert_eq!(sent, [0, 100, 0]);
    }
}

#[test]
fn a_panic_in_the_function_stops_the_engine_and_loses_no_count() {
    for kind in KINDS {
        let mut engine = engine_on(kind, &Context::new().unwrap(), &["sim:gen", "sim"], 32, None);
        let mut frames = 0;
        let mut function = rule(|_, _, _| {
            frames += 1;
            assert!(frames < 100, "the hundredth frame");
            Verdict::send(PortId::new(1))
        });
        assert!(catch_unwind(AssertUnwindSafe(|| engine.run(&mut function, LONG))).is_err());
        assert!(engine.is_finished());
        assert_eq!(engine.poll(&mut Forward::new()).unwrap(), 0);
        engine.stop().unwrap();
        let input = &engine.counters()[0];
        assert!(input.rx_packets >= 100 && input.forwarded < 100, "{input:?}");
        assert_eq!(input.rx_packets, input.forwarded + input.drops.get(Cause::Stopped));
    }
}
