//! `xdp:` and `tap:` ports, and `attach`. Each test runs in a process and a network namespace of its own.

/// Runs the rest of a test in a new network namespace.
macro_rules! isolate {
    () => {
        fn here() {}
        if !super::network::is_inside(std::any::type_name_of_val(&here)) {
            return;
        }
    };
}

mod attach;
mod network;
mod station;
mod supervision;
mod tap;
mod xdp_frames;
mod xdp_life_cycle;
