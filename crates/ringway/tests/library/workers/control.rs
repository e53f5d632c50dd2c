//! Limits, losses, failures and refusals.

use super::*;
use ringway::{
    Cause, Engine, ErrorKind, Firewall, FirewallConfig, Forward, Frame, PortId, Time, Verdict,
};
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const GENERATORS: [&str; 2] = ["sim:gen", "sim:gen"];

/// One of `.1` workers, whose closure gets each frame's note.
struct Teamed<F>(F, usize);

impl<F: FnMut(u32) -> Verdict> Function for Teamed<F> {
    fn process(&mut self, _: PortId, _: Frame<'_>, _: Time) -> Verdict {
        self.0(0)
    }

    fn process_shared(&mut self, _: PortId, _: Frame<'_>, note: u32, _: Time) -> Verdict {
        self.0(note)
    }

    fn workers(&self) -> Option<usize> {
        Some(self.1)
    }
}

fn team<F>(workers: usize, closure: impl Fn(usize) -> F) -> Vec<Teamed<F>> {
    (0..workers).map(|worker| Teamed(closure(worker), workers)).collect()
}

fn out() -> Verdict {
    Verdict::send(PortId::new(1))
}

fn wait_until(has_happened: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < LONG);
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn the_limit_is_exact_over_all_workers() {
    for kind in KINDS {
        for (workers, limit) in [(1, 100), (2, 0), (2, 1), (3, 20_011), (16, 5003)] {
            let plan = Plan { limit: Some(limit), ..Plan::of(kind) };
            let forwarders = vec![Forward::new(); workers];
            let counters = finish(plan.start(&Context::new().unwrap(), &GENERATORS, forwarders));
            assert_eq!(counters[0].tx_packets + counters[1].tx_packets, limit);
            assert_eq!(counters[0].rx_packets + counters[1].rx_packets, limit);
            assert_accounted_for(&counters);
        }
    }
}

#[test]
fn idle_workers_leave_the_whole_limit_to_the_one_that_has_frames() {
    for interrupts in [false, true] {
        let context = Context::new().unwrap();
        let plan = Plan { limit: Some(40), interrupts, ..Plan::of(EngineKind::Pool) };
        let workers = plan.start(&context, &["sim:cable=c", "sim"], vec![Forward::new(); 4]);
        let mut station = Station::new(&context, "sim:cable=c", &small_rings());
        assert!((0..50).all(|number| station.send(&frame(number, 60))));
        assert_eq!(finish(workers)[1].tx_packets, 40);
    }
}

#[test]
fn each_worker_runs_on_its_own_core_and_counts_while_it_runs() {
    let places = Arc::new(Mutex::new(vec![Vec::new(); 3]));
    let functions = team(3, |worker| {
        let places = Arc::clone(&places);
        let mut is_first = true;
        move |_| {
            if std::mem::take(&mut is_first) {
                places.lock().unwrap()[worker] = ringway_linux::cores::allowed().unwrap();
            }
            out()
        }
    });
    let mut workers =
        Plan::of(EngineKind::Pool).start(&Context::new().unwrap(), &GENERATORS, functions);
    wait_until(|| {
        places.lock().unwrap().concat().len() >= 3 && workers.counters()[0].forwarded > 0
    });
    workers.stop().unwrap();
    assert_eq!(places.lock().unwrap().concat(), cores(3));
    assert_accounted_for(&workers.counters());
}

#[test]
fn frames_for_a_worker_that_is_stuck_are_counted_once_its_queue_is_full() {
    for kind in KINDS {
        let handed = Arc::new(AtomicUsize::new(0));
        let functions = team(2, |worker| {
            let handed = Arc::clone(&handed);
            move |note| match (worker, note) {
                (0, _) => {
                    handed.fetch_add(1, Relaxed);
                    Verdict::hand_over(1, 7)
                }
                (_, note) => {
                    wait_until(|| handed.load(Relaxed) > 6000);
                    if note == 7 { out() } else { Verdict::drop(Cause::Filtered) }
                }
            }
        });
        let mut workers =
            Plan::of(kind).start(&Context::new().unwrap(), &["sim:gen", "sim"], functions);
        wait_until(|| handed.load(Relaxed) > 6000);
        workers.stop().unwrap();
        let port = &workers.counters()[0];
        let lost = port.drops.get(Cause::WorkerBusy);
        assert!(lost > 2000 && port.forwarded > 3000, "{port:?}");
        assert_eq!(port.forwarded + lost, handed.load(Relaxed) as u64);
        assert_accounted_for(&workers.counters());
    }
}

#[test]
fn a_frame_for_no_other_worker_is_dropped_and_one_that_circles_ends_with_the_run() {
    for kind in KINDS {
        let plan = Plan { limit: Some(200), ..Plan::of(kind) };
        let functions = team(2, |worker| move |_| Verdict::hand_over([0, usize::MAX][worker], 0));
        let counters = finish(plan.start(&Context::new().unwrap(), &["sim:gen", "sim"], functions));
        assert_eq!(counters[0].drops.get(Cause::NoOutput), 200);
    }
    let functions = team(2, |worker| move |_| Verdict::hand_over(1 - worker, 0));
    let plan = Plan::of(EngineKind::Pool);
    let mut workers = plan.build(&Context::new().unwrap(), &["sim:gen", "sim"], functions).unwrap();
    assert_eq!(workers.poll().unwrap(), 64);
    workers.stop().unwrap();
    assert_eq!(workers.counters()[0].drops.get(Cause::Stopped), 64);
}

#[test]
fn functions_chosen_at_run_time_hand_frames_over_too() {
    let functions =
        team(2, |_| |note: u32| if note == 7 { out() } else { Verdict::hand_over(1, 7) });
    let boxed = functions.into_iter().map(|it| Box::new(it) as Box<dyn Function>).collect();
    let plan = Plan::of(EngineKind::Pool);
    let mut workers = plan.build(&Context::new().unwrap(), &["sim:gen", "sim"], boxed).unwrap();
    workers.poll().unwrap();
    workers.stop().unwrap();
    assert_eq!(workers.counters()[0].forwarded, 32);
}

#[test]
fn a_panic_in_one_worker_stops_all_and_loses_no_count() {
    for kind in KINDS {
        let functions = team(3, |worker| {
            let mut frames = 0;
            move |_| {
                frames += 1;
                assert!(worker != 1 || frames < 100, "the hundredth frame");
                if worker == 0 { Verdict::hand_over(1, 1) } else { out() }
            }
        });
        let mut workers = Plan::of(kind).start(&Context::new().unwrap(), &GENERATORS, functions);
        let failure = workers.run(LONG).unwrap_err();
        assert_eq!(failure.kind(), ErrorKind::Panicked);
        assert!(failure.reason().contains("the hundredth frame") && workers.is_finished());
        workers.stop().unwrap();
        assert_accounted_for(&workers.counters());
    }
}

#[test]
fn a_failure_in_one_worker_stops_all() {
    for kind in KINDS {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
        let names = ["sim:gen", &format!("sim:tx={}", pipe.display())];
        // The reader takes the start of the capture, and leaves.
        std::thread::spawn(|| std::fs::File::open(pipe)?.read_exact(&mut [0; 5000]));
        let forwarders = vec![Forward::new(); 3];
        let mut workers = Plan::of(kind).start(&Context::new().unwrap(), &names, forwarders);
        assert_eq!(workers.run(LONG).unwrap_err().kind(), ErrorKind::PipeClosed);
        workers.stop().ok();
        assert_accounted_for(&workers.counters());
    }
}

#[test]
fn what_could_not_be_right_is_refused() {
    let (context, plan) = (Context::new().unwrap(), Plan::of(EngineKind::Pool));
    let refused = |failure: ringway::Error, cause: &str| {
        assert!(failure.reason().contains(cause), "{failure}");
        assert_eq!(failure.kind(), ErrorKind::InvalidArgument);
    };
    let mut config = FirewallConfig::default();
    let strangers = vec![Firewall::new(&config).unwrap(), Firewall::new(&config).unwrap()];
    refused(plan.build(&context, &GENERATORS, strangers).unwrap_err(), "is 1, and cannot be 2");
    refused(Firewall::for_workers(&config, 17).unwrap_err(), "17 workers");
    config.flows = 3;
    refused(Firewall::for_workers(&config, 4).unwrap_err(), "cannot divide a table of 3");

    let ports = vec![context.open("sim", &plan.config(2)).unwrap()];
    refused(Engine::new(&context, ports, &plan.settings()).unwrap_err(), "queues is 2");

    let mut workers = plan.build(&context, &["sim", "sim"], vec![Forward::new(); 2]).unwrap();
    refused(workers.start(&cores(3)).unwrap_err(), "of cores 3");
    refused(workers.start(&[cores(1)[0], 1 << 20]).unwrap_err(), "core 1048576 is not");
    workers.start(&cores(2)).unwrap();
    refused(workers.start(&cores(2)).unwrap_err(), "already");
}

#[test]
fn polling_notices_that_the_threads_have_ended() {
    let (context, pool) = (Context::new().unwrap(), Plan::of(EngineKind::Pool));
    let limited = Plan { limit: Some(1000), ..pool };
    let mut workers = limited.start(&context, &GENERATORS, vec![Forward::new(); 2]);
    let start = Instant::now();
    while !workers.is_finished() {
        assert!(workers.poll().is_ok() && start.elapsed() < LONG);
    }
    assert_eq!(workers.counters().iter().map(|port| port.forwarded).sum::<u64>(), 1000);

    let mut workers = pool.start(&context, &GENERATORS, team(2, |_| |_| panic!("on purpose")));
    let mut polls =
        std::iter::repeat_with(|| workers.poll()).take_while(|_| start.elapsed() < LONG);
    assert_eq!(polls.find_map(Result::err).unwrap().kind(), ErrorKind::Panicked);
}

#[test]
fn workers_that_have_panicked_do_not_start() {
    let (context, functions) = (Context::new().unwrap(), team(2, |_| |_| panic!("on purpose")));
    let mut workers = Plan::of(EngineKind::Ring).build(&context, &GENERATORS, functions).unwrap();
    assert_eq!(workers.run(LONG).unwrap_err().kind(), ErrorKind::Panicked);
    assert_eq!(workers.start(&cores(2)).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn an_engine_does_not_run_one_of_several_workers() {
    let mut engine = engine_on(EngineKind::Pool, &Context::new().unwrap(), &GENERATORS, 32, None);
    let refusal = engine.run(&mut Teamed(|_| out(), 2), Duration::ZERO).unwrap_err();
    assert!(refusal.fix().contains("for_workers"));
}
