//! The binary search for the highest rate that passes.

use crate::units::WHOLE;

/// The search gives up once a rate this many times lower than the highest has failed.
const DEPTH: u64 = 10_000;

/// The rate to try next, given the highest that has `passed` and the lowest that has `failed`.
///
/// There is none once they differ by no more than `resolution`, a share of the higher.
pub fn next_rate(
    highest: u64,
    resolution: u64,
    passed: Option<u64>,
    failed: Option<u64>,
) -> Option<u64> {
    let Some(failed) = failed else { return passed.is_none().then_some(highest) };
    let gap = failed - passed.unwrap_or(0);
    let is_close = gap <= (failed * resolution / WHOLE).max(1);
    let is_hopeless = passed.is_none() && failed <= highest / DEPTH;
    (!is_close && !is_hopeless).then_some(failed - gap.div_ceil(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found of a device that passes up to `capacity`, and in how many trials.
    fn search(highest: u64, resolution: u64, capacity: u64) -> (Option<u64>, u32) {
        let (mut passed, mut failed, mut trials) = (None, None, 0);
        while let Some(rate) = next_rate(highest, resolution, passed, failed) {
            assert!((1..=highest).contains(&rate) && trials < 32);
            *(if rate <= capacity { &mut passed } else { &mut failed }) = Some(rate);
            trials += 1;
        }
        (passed, trials)
    }

    #[test]
    fn any_capacity_is_found_to_within_the_resolution() {
        let mut random = fastrand::Rng::with_seed(2544);
        for _ in 0..10_000 {
            let digits = random.u32(0..=9);
            let highest = random.u64(1..=10u64.pow(digits));
            let capacity = random.u64((highest / DEPTH).max(1)..=highest);
            assert_eq!(search(highest, 0, capacity).0, Some(capacity));
            let found = search(highest, WHOLE / 100, capacity).0.unwrap();
            assert!(found <= capacity && capacity - found <= capacity / 100);
        }
    }

    #[test]
    fn the_ends_take_few_trials() {
        assert_eq!(search(14_880_952, WHOLE / 200, u64::MAX), (Some(14_880_952), 1));
        assert_eq!(search(14_880_952, WHOLE / 200, 14_000_000).1, 9);
        assert_eq!(search(14_880_952, WHOLE / 200, 0), (None, 15));
        assert_eq!(search(1, 0, 0), (None, 1));
    }
}
