//! The `ringway` command.

mod commands;
mod console;
mod cores;
mod engine;
mod machine;
mod metrics;
mod neighbors;
mod notify;
mod options;
mod report;
mod run;
mod signals;
mod supervisor;
mod units;

use std::process::ExitCode;

use clap::Parser;
use ringway::ErrorKind;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  ringway forward sim:gen sim:gen --duration 3s
  ringway forward sim:rx=in.pcap sim:tx=out.pcap
  ringway generate sim:tx=out.pcap --count 1000
  ringway capture sim:gen --write out.pcapng --count 1000

Exit status: 0 done, also after Ctrl-C; 1 failed; 2 wrong usage.";

/// Move Ethernet frames with memory-safe user-space drivers, on a card or a modelled one
#[derive(Parser)]
#[command(name = "ringway", version, after_help = format!("{}\n\n{EXAMPLES}", options::PORTS))]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    let Err(failure) = signals::catch().and_then(|()| command.run()) else {
        return ExitCode::SUCCESS;
    };
    console::tell(&format!("error: {failure}\n"));
    ExitCode::from(if failure.kind() == ErrorKind::InvalidArgument { WRONG_USAGE } else { FAILED })
}
