//! Runs the same checks on any two ports that a cable joins.

mod checks;
mod queues;
mod station;

use clap::Parser;
use std::process::ExitCode;

/// Checks two ports that are wired to each other and to nothing else.
#[derive(Parser)]
struct Options {
    near: String,
    far: String,
    /// Open PCI ports through sysfs
    #[arg(long)]
    sysfs: bool,
    /// The ports cannot wake a sleeping thread, and must say so
    #[arg(long)]
    no_interrupts: bool,
    /// The largest MTU that the ports take; they must refuse 9000 if it is less
    #[arg(long, default_value_t = 9000)]
    largest_mtu: usize,
    /// The device discards frames that fit no buffer without telling its driver
    #[arg(long)]
    silent_drops: bool,
    /// The most queues that the ports have; they must refuse more
    #[arg(long, default_value_t = 16)]
    queues: u16,
    /// Whatever is behind the ports chooses each flow's queue, and may allow more queues
    #[arg(long)]
    own_spread: bool,
    /// Run only the checks whose claim has this text
    #[arg(long, default_value = "")]
    only: String,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let mut status = ExitCode::SUCCESS;
    for (claim, check) in checks::ALL.into_iter().filter(|it| it.0.contains(&options.only)) {
        match check(&options) {
            Ok(()) => println!("ok  {claim}"),
            Err(why) => {
                println!("FAILED  {claim}: {why:#}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
