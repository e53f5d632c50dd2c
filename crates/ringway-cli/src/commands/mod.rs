//! One file for each command: its arguments, its help and its loop.

mod attach;
mod balance;
mod bind;
mod bridge;
mod capture;
mod completions;
mod conform;
mod devices;
mod disk;
mod doctor;
mod firewall;
mod forward;
mod generate;
mod manual;
mod measure;
mod nat;
mod police;
mod route;
mod sim;
mod unbind;

use clap::Subcommand;
use ringway::Result;

#[derive(Subcommand)]
pub enum Command {
    Forward(forward::Arguments),
    Generate(generate::Arguments),
    Capture(capture::Arguments),
    Measure(measure::Arguments),
    Bridge(bridge::Arguments),
    Firewall(firewall::Arguments),
    Police(police::Arguments),
    Nat(nat::Arguments),
    Balance(balance::Arguments),
    Route(route::Arguments),
    Attach(attach::Arguments),
    Disk(disk::Arguments),
    Sim(sim::Arguments),
    Conform(conform::Arguments),
    Devices(devices::Arguments),
    Doctor(doctor::Arguments),
    Bind(bind::Arguments),
    Unbind(unbind::Arguments),
    Completions(completions::Arguments),
    Manual(manual::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Forward(arguments) => forward::run(arguments),
            Self::Generate(arguments) => generate::run(arguments),
            Self::Capture(arguments) => capture::run(arguments),
            Self::Measure(arguments) => measure::run(arguments),
            Self::Bridge(arguments) => bridge::run(arguments),
            Self::Firewall(arguments) => firewall::run(arguments),
            Self::Police(arguments) => police::run(arguments),
            Self::Nat(arguments) => nat::run(arguments),
            Self::Balance(arguments) => balance::run(arguments),
            Self::Route(arguments) => route::run(arguments),
            Self::Attach(arguments) => attach::run(arguments),
            Self::Disk(arguments) => disk::run(arguments),
            Self::Sim(arguments) => sim::run(arguments),
            Self::Conform(arguments) => conform::run(arguments),
            Self::Devices(arguments) => devices::run(arguments),
            Self::Doctor(arguments) => doctor::run(arguments),
            Self::Bind(arguments) => bind::run(arguments),
            Self::Unbind(arguments) => unbind::run(arguments),
            Self::Completions(arguments) => completions::run(arguments),
            Self::Manual(arguments) => manual::run(arguments),
        }
    }
}
