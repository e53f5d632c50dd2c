use clap::{Args, CommandFactory};
use clap_complete::{Shell, generate};
use ringway::Result;

use crate::machine::print;

const EXAMPLES: &str = "\
Examples:
  source <(ringway completions bash)
  ringway completions fish >~/.config/fish/completions/ringway.fish";

/// Print a script with which a shell completes commands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments) -> Result<()> {
    let mut script = Vec::new();
    generate(shell, &mut crate::Arguments::command(), "ringway", &mut script);
    print(&String::from_utf8_lossy(&script))
}
