//! Whether a forwarder's memory is flat.

use anyhow::{Context, Result, ensure};
use rustix::process::Pid;

const ALLOWED_GROWTH: u64 = 256 << 10;
/// A JIT goes on compiling, and keeps what its compiler has used.
const ALLOWED_GROWTH_WITH_JIT: u64 = 8 << 20;

/// Resident memory. docs/soak.md describes the fields.
#[derive(serde::Serialize)]
pub struct Memory {
    pub early_bytes: u64,
    pub late_bytes: u64,
    allowed_growth_bytes: u64,
    samples_bytes: Vec<u64>,
}

impl Memory {
    /// Takes a sample for each hundredth of the frames. A leak raises the floor; a passing peak does not.
    pub fn judge(samples: Vec<u64>, has_jit: bool) -> Result<Self> {
        let early = samples.iter().take(50).max();
        let (&early, &late) =
            early.zip(samples.iter().skip(90).min()).context("it is too short")?;
        let allowed = if has_jit { ALLOWED_GROWTH_WITH_JIT } else { ALLOWED_GROWTH };
        ensure!(
            late <= early + allowed,
            "its memory is not flat: at most {} KiB were resident in the first half of the run, and \
             at least {} KiB in the last tenth; it may grow by {} KiB",
            early >> 10,
            late >> 10,
            allowed >> 10,
        );
        Ok(Self {
            early_bytes: early,
            late_bytes: late,
            allowed_growth_bytes: allowed,
            samples_bytes: samples,
        })
    }
}

/// What a process has in memory or in swap, or nothing if it has ended.
pub fn resident_bytes(process: Pid) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = |field: &str| -> Option<u64> {
        let rest = status.lines().find_map(|line| line.strip_prefix(field))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    Some((kibibytes("VmRSS:")? + kibibytes("VmSwap:").unwrap_or(0)) << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_flat(kibibytes_at: impl Fn(u64) -> u64) -> bool {
        Memory::judge((0..100).map(|percent| kibibytes_at(percent) << 10).collect(), false).is_ok()
    }

    #[test]
    fn a_start_and_a_peak_pass_but_a_slope_and_a_late_step_fail() {
        assert!(is_flat(|percent| 1000 * percent.min(40)));
        assert!(is_flat(|percent| if percent == 95 { 9000 } else { 1000 }));
        assert!(!is_flat(|percent| 1000 + 7 * percent));
        assert!(!is_flat(|percent| if percent > 80 { 1300 } else { 1000 }));
    }
}
