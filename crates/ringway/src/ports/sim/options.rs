//! What follows `sim:` in a port's name.

use crate::{Error, ErrorKind, MacAddress, Result};
use ringway_core::error;
use ringway_sim::{Fault, Part, Vf};
use std::{path::PathBuf, str::FromStr};

#[derive(Default)]
pub struct Options {
    pub incoming: Incoming,
    pub tx: Option<PathBuf>,
    pub mac: Option<MacAddress>,
    pub part: Option<Part>,
    pub vf: Option<Vf>,
    pub faults: Vec<Fault>,
    pub seed: u64,
}

#[derive(Default)]
pub enum Incoming {
    #[default]
    Nothing,
    Generated,
    File(PathBuf),
    Cable(String),
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Self::default();
        let mut seen = Vec::new();
        for option in split(text) {
            let (key, value) = option.split_once('=').unwrap_or((&option, ""));
            if key != "fault" && seen.iter().any(|earlier| earlier == key) {
                return refuse(format!("`{key}` is given twice"), "give it once");
            }
            options.set(key, value)?;
            seen.push(key.to_owned());
        }
        let count = |keys: &[&str]| seen.iter().filter(|key| keys.contains(&key.as_str())).count();
        if count(&["gen", "rx", "cable"]) > 1 {
            return refuse("frames can arrive from one place only", "choose gen, rx= or cable=");
        }
        if count(&["tx", "cable"]) > 1 {
            return refuse("frames can leave to one place only", "choose tx= or cable=");
        }
        Ok(options)
    }
}

impl Options {
    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match (key, value) {
            ("gen", "") => self.incoming = Incoming::Generated,
            ("gen", _) => return refuse("`gen` takes no value", "write sim:gen"),
            ("rx" | "tx" | "cable" | "mac" | "part" | "fault" | "seed", "") => {
                return refuse(format!("`{key}` has no value"), format!("write one after {key}="));
            }
            ("rx", file) => self.incoming = Incoming::File(path(file)),
            ("tx", file) => self.tx = Some(path(file)),
            ("cable", name) => self.incoming = Incoming::Cable(name.to_owned()),
            ("mac", address) => self.mac = Some(unicast(address)?),
            ("part", name) => self.part = Some(name.parse()?),
            ("vf", "") => self.vf = Some(Vf::TRUSTED),
            ("vf", kind) => self.vf = Some(kind.parse()?),
            ("fault", name) => self.faults.push(name.parse()?),
            ("seed", number) => match number.parse() {
                Ok(seed) => self.seed = seed,
                Err(_) => return refuse(format!("{number:?} is no seed"), "use a whole number"),
            },
            _ => {
                return refuse(
                    format!("{key:?} is not an option of sim"),
                    "use gen, rx=FILE, tx=FILE, cable=NAME, mac=ADDRESS, part=NAME, vf, fault=NAME \
                     or seed=N, and write a comma in a file's name twice",
                );
            }
        }
        Ok(())
    }
}

/// Splits at commas. Two in a row stand for one that belongs to the text.
fn split(text: &str) -> impl Iterator<Item = String> {
    let mut options = vec![String::new()];
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character == ',' && characters.next_if_eq(&',').is_none() {
            options.push(String::new());
        } else if let Some(option) = options.last_mut() {
            option.push(character);
        }
    }
    options.into_iter().filter(|option| !option.is_empty())
}

/// A shell does not expand `~` in the middle of a word, though people expect it to.
fn path(file: &str) -> PathBuf {
    let in_home = file.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or_else(|| file.into(), |(rest, home)| home.join(rest))
}

fn unicast(address: &str) -> Result<MacAddress> {
    let mut config = crate::Config::default();
    let mac = *config.mac.insert(address.parse()?);
    ringway_core::check_config(&config).map(|()| mac)
}

fn refuse<T>(cause: impl Into<String>, fix: impl Into<String>) -> Result<T> {
    Err(error(ErrorKind::InvalidArgument, cause, fix))
}
