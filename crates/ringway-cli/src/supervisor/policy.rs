//! When a driver is started again, and when that is given up.

use std::time::Duration;

/// This many failures in a row end the command.
pub const LIMIT: u32 = 8;
/// A driver that has served for this long ends a streak.
const STEADY: Duration = Duration::from_secs(10);
const FIRST_DELAY: Duration = Duration::from_millis(25);

/// Failures in a row.
#[derive(Default)]
pub struct Streak(u32);

impl Streak {
    /// Counts the loss of a driver, and gives the pause before the next, or none to give up.
    ///
    /// It says nothing about the next driver that somebody killed one that worked.
    pub fn count(&mut self, served: Duration, is_blameless: bool) -> Option<Duration> {
        if served >= STEADY {
            self.0 = 0;
        }
        if is_blameless {
            return Some(Duration::ZERO);
        }
        self.0 += 1;
        match self.0 {
            1 => Some(Duration::ZERO),
            LIMIT.. => None,
            failures => Some(FIRST_DELAY * (1 << (failures - 2))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_until_it_gives_up_and_steady_work_or_a_kill_adds_none() {
        let mut streak = Streak::default();
        let mut pause = |served, killed| streak.count(served, killed).map(|it| it.as_millis());
        assert_eq!([(); 3].map(|()| pause(Duration::ZERO, false)), [0, 25, 50].map(Some));
        assert_eq!([(); 20].map(|()| pause(Duration::ZERO, true)), [Some(0); 20]);
        assert_eq!(pause(STEADY, false), Some(0));
        let rest = [(); 7].map(|()| pause(Duration::ZERO, false));
        assert_eq!(rest, [Some(25), Some(50), Some(100), Some(200), Some(400), Some(800), None]);
    }
}
