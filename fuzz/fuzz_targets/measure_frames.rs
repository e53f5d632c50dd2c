#![no_main]
#![allow(dead_code)] // The command uses the rest.

#[path = "../../crates/ringway-cli/src/commands/measure/frames.rs"]
mod frames;
#[path = "../../crates/ringway-cli/src/commands/measure/fuzz.rs"]
mod fuzz;
#[path = "../../crates/ringway-cli/src/commands/measure/tally.rs"]
mod tally;
#[path = "../../crates/ringway-cli/src/commands/generate/traffic.rs"]
mod traffic;

/// Where those files look for `traffic`.
mod commands {
    pub mod generate {
        pub(crate) use crate::traffic;
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzz::check(bytes));
