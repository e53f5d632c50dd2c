#![no_main]
#![allow(dead_code)] // The tests use the rest.

#[path = "../../crates/ringway-drivers/tests/ahci/arbitrary.rs"]
mod arbitrary;
#[path = "../../crates/ringway-drivers/tests/ahci/controller.rs"]
mod controller;
#[path = "../../crates/ringway-drivers/tests/ahci/drive.rs"]
mod drive;
#[path = "../../crates/ringway-drivers/tests/ahci/platform.rs"]
mod platform;
#[path = "../../crates/ringway-drivers/tests/ahci/rig.rs"]
mod rig;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    arbitrary::drive(bytes);
});
