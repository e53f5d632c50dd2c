//! `bench/latency` times an honest driver, shows a stall and a loss, and refuses wrong frames.

mod common;

use std::process::{Command, Output};

use common::{CHEAT, HARNESS, assert_refused, rows};
use serde_json::Value;

/// It is past the warm-up and the lead-in, and among the timed frames.
const CHEAT_AT_FRAME: &str = "20000";

/// Gives nothing where the tool cannot run.
fn latency(cheat: &str, arguments: &[&str]) -> Option<Output> {
    at_load(["--rate", "0.1", "--seconds", "0.3"], cheat, arguments)
}

fn at_load(load: [&str; 4], cheat: &str, arguments: &[&str]) -> Option<Output> {
    if ringway_linux::cores::allowed().unwrap().len() < 2 {
        eprintln!("skipped: there is one core");
        return None;
    }
    let mut command = Command::new(HARNESS);
    command.env("CHEAT", cheat).env("CHEAT_AT_FRAME", CHEAT_AT_FRAME);
    command.args(["latency", "--json"]).args(load).args(arguments);
    Some(command.output().unwrap())
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn a_function_gets_a_row_for_each_engine() {
    let arguments = ["--engine", "pool,ring", "--flows", "1000", "police"];
    let Some(output) = latency("none", &arguments) else { return };
    let rows = rows(output);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["engine"])), ["pool", "ring"]);
    for row in rows {
        assert_eq!((number(&row["offered"]), number(&row["lost_in_program"])), (30_000, 0));
        let times = ["50", "99", "max"].map(|key| number(&row["percentiles_ns"][key]));
        assert!(times.is_sorted() && times[0] > 0, "{times:?}");
        assert_eq!(row["ccdf"][0][1], 1.0);
    }
}

#[test]
fn a_stall_shows_as_latency_and_loss() {
    let Some(output) = latency("stall", &[CHEAT]) else { return };
    let row = &rows(output)[0];
    assert_eq!(row["offered"], 30_000);
    assert!(number(&row["percentiles_ns"]["max"]) >= 200_000_000, "{row}");
    assert!(number(&row["lost"]) > 0, "{row}");
}

#[test]
fn a_frame_that_the_program_drops_is_lost() {
    let Some(output) = latency("drop", &[CHEAT]) else { return };
    assert!(number(&rows(output)[0]["lost_in_program"]) > 0);
}

#[test]
fn wrong_frames_and_an_early_end_fail() {
    for (cheat, message) in [("untouched", "a frame was changed"), ("exit", "exit status: 3")] {
        let Some(output) = latency(cheat, &[CHEAT]) else { return };
        assert_refused(output, 1, message);
    }
}

#[test]
fn a_rate_beyond_the_model_is_called_so() {
    let load = ["--rate", "100", "--seconds", "0.01"];
    let Some(output) = at_load(load, "none", &["--tries", "2", "rust-pool"]) else { return };
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(messages.contains("could not keep 100 Mpps"), "{messages}");
    // On a busy machine, the program may get no turn while frames are timed.
    if !messages.contains("timed frames were lost") {
        assert_eq!(messages.matches("timing rust-pool again").count(), 1, "{messages}");
        assert_eq!(rows(output)[0]["model_kept_rate"], false);
    }
}

#[test]
fn one_core_and_wrong_usage_are_refused() {
    ringway_linux::cores::pin_to(rustix::thread::sched_getcpu()).unwrap();
    let run = |words: &[&str]| Command::new(HARNESS).arg("latency").args(words).output().unwrap();
    assert_refused(run(&["rust-pool"]), 1, "need a core each");
    assert_refused(run(&["virtio-split"]), 1, "does not run on two modelled cards");
    assert_refused(run(&["--rate", "1,nan", "rust-pool"]), 2, "from 0.01 to 100");
}
