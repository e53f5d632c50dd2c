//! Counts what a program executes with callgrind, which writes a profile at each of its marks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Callgrind complains of this machine's caches even when it is told to simulate others.
const WITHOUT_CACHE_WARNINGS: &str = r#"exec "$@" 9> >(grep -v 'warning: .* cache' >&2)"#;

/// The words that go before a program, to have its profiles written to `directory`.
pub fn tool(directory: &Path) -> Vec<OsString> {
    let mut output = OsString::from("--callgrind-out-file=");
    output.push(directory.join("profile"));
    let words = [
        "bash",
        "-c",
        WITHOUT_CACHE_WARNINGS,
        "bash",
        // Callgrind aborts on the signal with which Go's runtime preempts.
        "env",
        "GODEBUG=asyncpreemptoff=1",
        "valgrind",
        "--quiet",
        "--log-fd=9",
        "--tool=callgrind",
        "--vgdb=no",
        "--dump-before=*bench_mark*",
        "--dump-instr=yes",
        "--branch-sim=yes",
        // Only this counts loads and stores. Misses are not used, so any caches will do.
        "--cache-sim=yes",
        "--I1=32768,1,64",
        "--D1=32768,1,64",
        "--LL=1048576,1,64",
        // DPDK's register accesses are faults, whose handler reads and sets the CPU's registers.
        "--px-default=allregs-at-mem-access",
        "--px-file-backed=allregs-at-mem-access",
    ];
    words.into_iter().map(OsString::from).chain([output]).collect()
}

/// The profile of what ran before mark number `mark` (from 1) and after the one before it.
pub fn profile(directory: &Path, mark: usize) -> PathBuf {
    directory.join(format!("profile.{mark}"))
}

/// What ran between two marks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub instructions: u64,
    /// Conditional and indirect ones. Direct jumps, direct calls and returns are not among them.
    pub branches: u64,
    pub loads: u64,
    /// An instruction that changes memory in place is a store, and no load.
    pub stores: u64,
}

impl Counts {
    pub fn read(profile: &Path) -> Result<Self> {
        let text = std::fs::read(profile)
            .context("callgrind saw no mark; keep a function named bench_mark, and the symbols")?;
        Self::parse(&String::from_utf8_lossy(&text))
            .with_context(|| format!("{} lacks some totals", profile.display()))
    }

    fn parse(profile: &str) -> Option<Self> {
        let words = |label| {
            profile.lines().find_map(|line| line.strip_prefix(label)).map(str::split_whitespace)
        };
        let (events, totals) = (words("events:")?, words("totals:")?);
        let total = |event| {
            let column = events.clone().position(|name| name == event)?;
            // Zeros at the end of a line are left out.
            totals.clone().nth(column).map_or(Some(0), |total| total.parse::<u64>().ok())
        };
        Some(Self {
            instructions: total("Ir")?,
            branches: total("Bc")? + total("Bi")?,
            loads: total("Dr")?,
            stores: total("Dw")?,
        })
    }

    pub fn less(self, other: Self) -> Self {
        Self {
            instructions: self.instructions.saturating_sub(other.instructions),
            branches: self.branches.saturating_sub(other.branches),
            loads: self.loads.saturating_sub(other.loads),
            stores: self.stores.saturating_sub(other.stores),
        }
    }
}

/// Copies a profile for callgrind_annotate, which would take a call that began before the mark for
/// the caller's own cost.
pub fn keep(profile: &Path, copy: &Path) -> Result<()> {
    let text =
        String::from_utf8_lossy(&std::fs::read(profile)?).replace("\ncalls=0 ", "\ncalls=1 ");
    std::fs::write(copy, text).with_context(|| format!("cannot write {}", copy.display()))
}

#[cfg(test)]
mod tests {
    use super::Counts;

    #[test]
    fn totals_are_found_by_their_events() {
        let parse = |totals| Counts::parse(&format!("events: Ir Dr Dw I1mr Bc Bcm Bi\n{totals}"));
        let counts = Counts { instructions: 90, branches: 12, loads: 30, stores: 20 };
        assert_eq!(parse("totals: 90 30 20 1 10 5 2"), Some(counts));
        assert_eq!(parse("totals: 90 30 20 1 12"), Some(counts));
        assert_eq!(parse(""), None);
        assert_eq!(Counts::parse("events: Ir\ntotals: 90"), None);
    }
}
