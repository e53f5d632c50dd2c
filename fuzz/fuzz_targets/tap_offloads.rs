#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringway_linux::kernel::fuzz_offloads(bytes));
