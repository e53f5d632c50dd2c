#![no_main]

#[path = "../../crates/ringway-drivers/tests/ixgbe/mailbox.rs"]
mod mailbox;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mailbox::drive(bytes);
});
