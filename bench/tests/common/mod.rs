//! What the tests of the harness's tools share.

use std::process::Output;

pub const HARNESS: &str = env!("CARGO_BIN_EXE_bench-harness");
pub const CHEAT: &str = env!("CARGO_BIN_EXE_bench-cheat");

/// What a run with `--json` printed, which must have succeeded.
#[track_caller]
pub fn rows(output: Output) -> Vec<serde_json::Value> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(output: Output, status: i32, message: &str) {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(errors.contains(message), "{message:?} is not in: {errors}");
    assert_eq!(output.status.code(), Some(status));
    assert!(output.stdout.is_empty(), "a failed run printed figures");
}
