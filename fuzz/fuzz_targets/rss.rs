#![no_main]

#[path = "../../crates/ringway-drivers/tests/ixgbe/rss_agreement.rs"]
mod rss_agreement;

thread_local!(static JUDGE: rss_agreement::Judge = rss_agreement::Judge::new());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| JUDGE.with(|judge| judge.check(bytes)));
