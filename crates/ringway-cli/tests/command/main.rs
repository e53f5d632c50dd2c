//! The `ringway` command, run as its users run it, on the modelled card.

mod capture;
mod cores;
mod engines;
mod failures;
mod forward;
mod generate;
mod harness;
mod host;
mod kernel;
mod links;
mod manual;
mod measure;
mod nat;
mod routing;
mod service;
mod sim;
mod stopping;
mod surface;
mod terminal;
mod transparent;
mod usage;
mod virtual_functions;
