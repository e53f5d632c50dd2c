//! Whole searches on a virtual clock, against a device whose capacity and delay are known.

use std::{collections::VecDeque, ops::Range, time::Duration};

use ringway::Result;
use serde_json::{Value, json};

use super::{plan::Plan, report, rig::Rig, series::Series};
use crate::{
    commands::generate::traffic::{Path, Traffic},
    units::{self, WHOLE},
};

const DELAY: Duration = Duration::from_micros(300);
const QUEUE: u32 = 8;

/// A tester, and a device with one queue for both directions.
struct Model {
    now: Duration,
    /// How long the tester takes to poll, and how many frames it sends each time.
    step: Duration,
    batch: usize,
    /// When the tester stands still.
    stall: Range<Duration>,
    /// The tester misses frames that arrive closer together than this.
    receive_gap: Duration,
    /// How long the device takes for a frame.
    service: Duration,
    /// What the device makes of its nth frame.
    mangle: fn(u64, Vec<u8>) -> Vec<Vec<u8>>,
    served: u64,
    busy_until: Duration,
    last_arrival: Duration,
    missed: [u64; 2],
    staged: [Vec<Vec<u8>>; 2],
    arriving: [VecDeque<(Duration, Vec<u8>)>; 2],
}

fn device(capacity: u32) -> Model {
    Model {
        now: Duration::ZERO,
        step: Duration::from_micros(20),
        batch: 32,
        stall: Range::default(),
        receive_gap: Duration::ZERO,
        service: Duration::from_secs(1) / capacity,
        mangle: |_, frame| vec![frame],
        served: 0,
        busy_until: Duration::ZERO,
        last_arrival: Duration::ZERO,
        missed: [0; 2],
        staged: Default::default(),
        arriving: Default::default(),
    }
}

impl Rig for Model {
    fn now(&self) -> Duration {
        self.now
    }

    fn stage(&mut self, side: usize, traffic: &mut Traffic) -> Result<bool> {
        let has_room = self.staged[side].len() < self.batch;
        if has_room {
            let mut frame = traffic.template().to_vec();
            traffic.stamp(&mut frame);
            self.staged[side].push(frame);
        }
        Ok(has_room)
    }

    fn send(&mut self, side: usize) -> Result<usize> {
        let frames = std::mem::take(&mut self.staged[side]);
        frames.iter().try_for_each(|frame| self.send_one(side, frame))?;
        Ok(frames.len())
    }

    fn unstage(&mut self, side: usize) -> Result<()> {
        self.staged[side].clear();
        Ok(())
    }

    fn send_one(&mut self, side: usize, frame: &[u8]) -> Result<()> {
        if self.busy_until > self.now + self.service * QUEUE {
            return Ok(());
        }
        self.busy_until = self.busy_until.max(self.now) + self.service;
        self.served += 1;
        let time = self.busy_until + DELAY;
        if time < self.last_arrival + self.receive_gap {
            self.missed[side] += 1;
            return Ok(());
        }
        self.last_arrival = time;
        let frames = (self.mangle)(self.served, frame.to_vec());
        self.arriving[1 - side].extend(frames.into_iter().map(|frame| (time, frame)));
        Ok(())
    }

    fn receive(&mut self, side: usize, mut each: impl FnMut(Duration, &[u8])) -> Result<()> {
        while let Some((_, frame)) = self.arriving[side].pop_front_if(|(at, _)| *at <= self.now) {
            each(self.now, &frame);
        }
        Ok(())
    }

    fn missed(&self, side: usize) -> u64 {
        self.missed[side]
    }
}

fn plan() -> Plan {
    Plan {
        run: 2544,
        paths: [Path::from_mac([2; 6]), Path::from_mac([4; 6])],
        directions: 1,
        sizes: vec![60],
        flows: 3,
        megabits: Some(10),
        rate: None,
        loss: 0,
        resolution: WHOLE / 200,
        trial: Duration::from_millis(500),
        settle: Duration::from_millis(20),
        patience: Duration::from_secs(1),
    }
}

/// The first size's JSON, and the text.
fn measure(plan: Plan, mut model: Model) -> Result<(Value, String)> {
    let mut series = Series::new(plan)?;
    while !series.poll(&mut model)? {
        model.now += model.step;
        if model.stall.contains(&model.now) {
            model.now = model.stall.end;
        }
    }
    let mut findings = report::findings(&series.plan, &series.sizes);
    Ok((findings.fields.pop().unwrap().1[0].take(), findings.text))
}

#[track_caller]
fn assert_finds(plan: Plan, model: Model, rate: f64, limit: &str) -> (Value, String) {
    let (size, text) = measure(plan, model).unwrap();
    let found = size["pps"].as_f64().unwrap();
    assert!((found / rate - 1.0).abs() < 0.01 && size["limit"] == limit, "{text}");
    (size, text)
}

#[test]
fn the_capacity_is_found_with_and_without_loss_and_both_ways() {
    assert_finds(plan(), device(6000), 6000.0, "device");
    assert_finds(Plan { loss: WHOLE / 5, ..plan() }, device(6000), 7500.0, "device");
    assert_finds(Plan { directions: 2, ..plan() }, device(6000), 3000.0, "device");
}

#[test]
fn a_fast_device_gets_the_highest_rate_and_its_delay() {
    let (size, text) = assert_finds(plan(), device(100_000), 14_880.0, "line");
    assert!(text.contains("give a lower --rate"));
    for percentile in ["min", "p50", "max"] {
        // Its delay and service, and up to a step each to send and to receive.
        let nanos = size["latency_ns"][0][percentile].as_u64().unwrap();
        assert!((309_000..=351_000).contains(&nanos), "{nanos}");
    }
    let asked = |rate| Plan { rate: units::rate(rate).ok(), ..plan() };
    assert_finds(asked("480kbit"), device(100_000), 1000.0, "rate");
    assert_finds(asked("1mpps"), device(100_000), 14_880.0, "line");
    assert!(measure(Plan { megabits: None, ..plan() }, device(1)).is_err());
}

#[test]
fn a_slow_tester_takes_the_blame() {
    let sender = Model { step: Duration::from_micros(200), batch: 1, ..device(100_000) };
    assert!(assert_finds(plan(), sender, 5000.0, "tester").1.contains("could send only"));
    let receiver = Model { receive_gap: Duration::from_micros(200), ..device(100_000) };
    let (_, text) = assert_finds(plan(), receiver, 5000.0, "tester");
    assert!(text.contains("own ports dropped") && text.contains("--ring-size"));
    let both = Model { receive_gap: Duration::from_micros(200), ..device(10_000) };
    assert!(assert_finds(plan(), both, 5000.0, "tester").1.contains("failed at 14,880 pps"));
}

#[test]
fn a_stall_shows_in_the_latency_and_its_burst_is_not_the_devices_fault() {
    let stall = Duration::from_millis(200)..Duration::from_millis(250);
    let model = Model { stall: stall.clone(), ..device(20_000) };
    let (size, _) = assert_finds(plan(), model, 14_880.0, "line");
    assert_eq!([0, 1].map(|at| &size["trials"][at]["verdict"]), ["bunched", "passed"]);

    let model = Model { stall, batch: 4, ..device(1_000_000) };
    let (size, _) = assert_finds(plan(), model, 14_880.0, "line");
    let latency = |name: &str| size["latency_ns"][0][name].as_u64().unwrap() / 1_000_000;
    // The slowest hundredth are those in flight when it began, and those due in its first 4.6 ms.
    assert_eq!([latency("p50"), latency("p99"), latency("max")], [0, 46, 50]);
}

#[test]
fn duplicates_and_corrupted_frames_do_not_make_up_for_loss() {
    let mangle = |count: u64, mut frame: Vec<u8>| match count % 10 {
        3 => vec![frame.clone(), frame, vec![0xff; 60]],
        5 if frame[59] == 0 => {
            frame[48] ^= 1;
            vec![frame]
        }
        _ => vec![frame],
    };
    let plan = Plan { rate: units::rate("2kpps").ok(), resolution: WHOLE / 2, ..plan() };
    let (size, text) = measure(plan, Model { mangle, ..device(100_000) }).unwrap();
    let (trial, counts) = (&size["trials"][0], &size["trials"][0]["directions"][0]);
    assert_eq!(trial["verdict"], "lost", "{text}");
    let fields = ["sent", "lost", "corrupted", "duplicated"].map(|name| &counts[name]);
    assert_eq!(json!(fields), json!([1000, 100, 100, 100]));
    assert!(counts["foreign"].as_u64() >= Some(100));
}

#[test]
fn frames_that_outlast_the_settling_are_lost_and_then_late() {
    let plan = Plan { settle: Duration::from_micros(1), resolution: WHOLE / 2, ..plan() };
    let (size, _) = measure(plan, device(100_000)).unwrap();
    let count = |trial: usize, name: &str| size["trials"][trial]["directions"][0][name].as_u64();
    assert!(count(0, "lost") > Some(0));
    assert_eq!(count(0, "lost"), count(1, "late"));
}

#[test]
fn each_frame_leaves_when_it_is_due_and_only_then_is_the_tester_left_alone() {
    let mut series = Series::new(Plan { rate: units::rate("10pps").ok(), ..plan() }).unwrap();
    let (mut model, mut started, mut departures) = (device(100_000), None, Vec::new());
    loop {
        let (was_sending, served) = (series.is_sending(), model.served);
        if series.poll(&mut model).unwrap() {
            break;
        }
        if was_sending {
            let elapsed = model.now - *started.get_or_insert(model.now);
            departures.extend((served..model.served).map(|_| (elapsed + model.step).as_millis()));
        }
        model.now += model.step;
    }
    assert_eq!(departures, [0, 100, 200, 300, 400]);
}

#[test]
fn hostile_frames_never_pass_for_intact_ones() {
    let mut random = fastrand::Rng::with_seed(2544);
    for length in 0..400 {
        super::fuzz::check(&(0..length).map(|_| random.u8(..)).collect::<Vec<_>>());
    }
}

#[test]
fn a_dead_device_is_an_error() {
    let error = measure(plan(), Model { mangle: |_, _| vec![], ..device(1000) }).unwrap_err();
    assert!(error.to_string().contains("no frame of 60 bytes got from port 0 to port 1"));
}
