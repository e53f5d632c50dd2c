//! `bench/soak` passes an honest forwarder, and names what a cheating or leaking one did.

mod common;

use std::process::{Command, Output};

use common::{CHEAT, HARNESS, assert_refused, rows};

const FRAMES: u64 = 300_000;

fn soak(cheat: &str, name: &str) -> Output {
    let mut command = Command::new(HARNESS);
    command.env("CHEAT", cheat).args(["soak", "--json", "--frames", &FRAMES.to_string(), name]);
    command.output().unwrap()
}

#[test]
fn an_honest_forwarder_meets_every_trouble_and_passes() {
    let row = &rows(soak("none", CHEAT))[0];
    let number = |value: &serde_json::Value| value.as_u64().unwrap_or(0);
    let drops = ["missed", "too_long", "device_fault"].map(|cause| number(&row["drops"][cause]));
    assert!(!drops.contains(&0) && number(&row["forwarded"]) >= FRAMES, "{row}");
    assert_eq!(number(&row["offered"]), number(&row["forwarded"]) + drops.iter().sum::<u64>());
    assert_eq!(row["episodes_with"].as_object().unwrap().len(), 7, "{row}");
}

#[test]
fn a_leak_fails() {
    assert_refused(soak("leak", CHEAT), 1, "its memory is not flat");
}

#[test]
fn drops_under_the_wrong_cause_fail() {
    assert_refused(soak("miscount", CHEAT), 1, "are wrong");
}

#[test]
fn one_dropped_frame_fails() {
    assert_refused(soak("drop", CHEAT), 1, "was due");
}

#[test]
fn one_wrong_byte_fails() {
    assert_refused(soak("untouched", CHEAT), 1, "left with byte 48 as");
}

#[test]
fn a_forwarder_that_dies_fails() {
    assert_refused(soak("exit", CHEAT), 1, "exited with status 3 before its time");
}

#[test]
fn wrong_usage_names_the_choices() {
    assert_refused(soak("none", "dpdk"), 2, "choose from rust-pool, rust-ring, c-pool");
}
