//! The suite on ports that need nothing from the host. `lab/run devices` runs it on the others.

use std::process::{Command, Output};

fn suite(arguments: &[&str]) -> (bool, String) {
    let Output { status, stdout, .. } =
        Command::new(env!("CARGO_BIN_EXE_port-suite")).args(arguments).output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap())
}

#[test]
fn modelled_cards_pass() {
    let (has_passed, report) = suite(&["sim:cable=c", "sim:cable=c"]);
    assert!(has_passed, "{report}");
}

#[test]
fn modelled_virtual_functions_pass() {
    let (has_passed, report) = suite(&["sim:vf,cable=c", "sim:vf,cable=c", "--queues=1"]);
    assert!(has_passed, "{report}");
}

#[test]
fn a_port_that_cannot_be_opened_fails_every_check() {
    let (has_passed, report) = suite(&["nothing", "nothing"]);
    assert!(!has_passed && report.starts_with("FAILED") && !report.contains("\nok"), "{report}");
}
