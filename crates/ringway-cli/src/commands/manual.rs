use std::io;

use clap::{Args, Command, CommandFactory};
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};
use ringway::{ErrorKind, Result};
use ringway_core::error;

use crate::{machine::print, options::PORTS};

const EXAMPLES: &str = "\
Examples:
  ringway manual | man -l -";

const FILES: &str = "\
/etc/ringway/NAME.conf  the arguments of the service ringway@NAME

docs/ in the source tree has the whole manual.";

/// Print the man page, which covers every command
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {}

pub fn run(Arguments {}: Arguments) -> Result<()> {
    let page = page().map_err(|failure| {
        error(ErrorKind::Io, format!("cannot make the man page: {failure}"), "use --help")
    })?;
    print(&page)
}

fn page() -> io::Result<String> {
    let mut top = crate::Arguments::command().disable_help_subcommand(true);
    top.build();
    let (man, mut page) = (Man::new(top.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    synopsis(&top).to_writer(&mut page)?;
    verbatim("PORTS", PORTS.trim_start_matches("Ports:\n")).to_writer(&mut page)?;
    verbatim("EXAMPLES", notes(&top).trim_start_matches("Examples:\n")).to_writer(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();
    for command in top.get_subcommands() {
        page += &section(command)?;
    }
    Ok(page + &verbatim("FILES", FILES).render())
}

/// A command's own page, as one section of the whole.
fn section(command: &Command) -> io::Result<String> {
    let (man, mut parts) = (Man::new(command.clone()), Vec::new());
    man.render_description_section(&mut parts)?;
    synopsis(command).to_writer(&mut parts)?;
    man.render_options_section(&mut parts)?;
    verbatim("EXAMPLES", notes(command).trim_start_matches("Examples:\n")).to_writer(&mut parts)?;
    let title = format!("\n.SH RINGWAY {}\n", command.get_name().to_uppercase());
    let parts = String::from_utf8_lossy(&parts).replace("\n.SH ", "\n.SS ");
    Ok(parts.replacen("\n.SS DESCRIPTION\n", &title, 1))
}

fn synopsis(command: &Command) -> Roff {
    verbatim("SYNOPSIS", command.clone().render_usage().to_string().trim_start_matches("Usage: "))
}

/// What follows the flags in a command's help, but for the ports, which the page lists once.
fn notes(command: &Command) -> String {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.replace(PORTS, "").trim().into()
}

fn verbatim(heading: &str, text: &str) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", [heading]).control("nf", []).text([roman(text)]).control("fi", []);
    roff
}
