//! The harness accepts an honest driver, and names what a cheating one did.

mod common;

use std::process::{Command, Output};

use common::{CHEAT, HARNESS, assert_refused, rows};

fn harness(cheat: &str, arguments: &[&str]) -> Output {
    let mut command = Command::new(HARNESS);
    command.env("CHEAT", cheat).arg("--quick").args(arguments).output().unwrap()
}

#[test]
fn an_honest_program_gets_a_row_for_each_batch() {
    let rows = rows(harness("none", &["--json", "--batch", "8,32", CHEAT]));
    let [small, large] = &rows[..] else { panic!("two rows were due: {rows:?}") };
    assert_eq!((&small["batch"], &large["batch"]), (&8.into(), &32.into()));
    for field in ["instructions_per_packet", "doorbells_per_packet"] {
        assert!(small[field].as_f64() > large[field].as_f64(), "{field} fell with the batch");
    }
    // Polling would merge these writes: at least the transmit doorbell rings for each batch.
    assert!(small["doorbells_per_packet"].as_f64() >= Some(1.0 / 8.0));
    assert!(large["ns_hot"].as_f64() > Some(0.0) && large["ns_cold"].as_f64() > Some(0.0));
    assert_eq!(large["allocated_bytes_per_packet"], 0.0);
}

#[test]
fn time_only_counts_nothing_else() {
    let output = harness("none", &["--json", "--time-only", CHEAT]);
    let rows: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(rows[0]["ns_hot"].as_f64() > Some(0.0));
    assert!(rows[0]["instructions_per_packet"].is_null());
    assert!(rows[0]["doorbells_per_packet"].is_null());
}

#[test]
fn a_dropped_frame_fails() {
    assert_refused(harness("drop", &[CHEAT]), 1, "frame 417 left when frame 416 was due");
}

#[test]
fn swapped_frames_fail() {
    assert_refused(harness("reorder", &[CHEAT]), 1, "frame 417 left when frame 416 was due");
}

#[test]
fn an_untouched_frame_fails() {
    assert_refused(harness("untouched", &[CHEAT]), 1, "frame 416 was not touched");
}

#[test]
fn frames_kept_for_the_next_round_fail() {
    assert_refused(harness("hold", &[CHEAT]), 1, "32 frames were not handed to the doorbell");
}

#[test]
fn a_register_read_fails() {
    assert_refused(harness("read", &[CHEAT]), 1, "in a round");
}

#[test]
fn an_allocation_fails() {
    assert_refused(harness("allocate", &[CHEAT]), 1, "allocated");
}

#[test]
fn a_program_that_dies_fails() {
    assert_refused(harness("exit", &[CHEAT]), 1, "exit status: 3");
}

#[test]
fn wrong_usage_names_the_choices() {
    assert_refused(harness("none", &["rust"]), 2, "choose from dpdk, rust-pool");
    assert_refused(harness("none", &["no/such"]), 2, "no program at no/such");
    assert_refused(harness("none", &["--batch", "8,0", "dpdk"]), 2, "1..=256");
    assert_refused(harness("none", &["--queues", "1,2", CHEAT]), 1, "has one queue");
    assert_refused(harness("none", &["--within", "10", "nat"]), 1, "add --queues 1,16");
}
