//! The model under a tiny driver of the tests' own.

mod arbitrary;
mod data_path;
mod docs;
mod driver;
mod faults;
mod fuzzing;
mod interrupts;
mod link;
mod offloads;
mod platform;
mod rss;
mod rules;
mod runs;
mod vf;
