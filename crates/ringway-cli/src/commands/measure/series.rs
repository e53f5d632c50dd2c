//! A search for each frame size, one trial after another.

use std::time::Duration;

use ringway::Result;

use super::{
    outcome::{Outcome, Verdict},
    plan::Plan,
    report,
    rig::Rig,
    search::next_rate,
    trial::Trial,
};

/// A trial that the tester spoiled is run this often, since one hiccup would halve the result.
const TRIES: usize = 3;
/// Offering less than this share of a rate is more than a hiccup.
const NEARLY: f64 = 0.9;
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// The search for one frame size.
pub struct Size {
    pub bytes: usize,
    pub highest: u64,
    pub trials: Vec<Outcome>,
    pub is_finished: bool,
    /// Among `trials`, the fastest that passed and the slowest that failed for good.
    passed: Option<usize>,
    failed: Option<usize>,
}

impl Size {
    pub fn passed(&self) -> Option<&Outcome> {
        self.passed.map(|index| &self.trials[index])
    }

    pub fn failed(&self) -> Option<&Outcome> {
        self.failed.map(|index| &self.trials[index])
    }

    fn next_rate(&self, plan: &Plan) -> Option<u64> {
        let [passed, failed] = [self.passed(), self.failed()].map(|trial| Some(trial?.rate));
        next_rate(self.highest, plan.resolution, passed, failed)
    }

    fn record(&mut self, plan: &Plan, outcome: Outcome) {
        let tries = 1 + self.trials.iter().filter(|trial| trial.rate == outcome.rate).count();
        match outcome.verdict {
            Verdict::Passed => self.passed = Some(self.trials.len()),
            verdict if verdict.blames_tester() && tries < TRIES && outcome.offered() >= NEARLY => {}
            _ => self.failed = Some(self.trials.len()),
        }
        self.trials.push(outcome);
        self.is_finished = self.next_rate(plan).is_none();
    }
}

pub struct Series {
    pub plan: Plan,
    pub sizes: Vec<Size>,
    /// Lines of progress that have not been shown yet.
    pub news: Vec<String>,
    /// With the index of its size.
    running: Option<(usize, Trial)>,
    trials: u32,
    has_told_of_wait: bool,
}

impl Series {
    pub fn new(plan: Plan) -> Result<Self> {
        let size = |&bytes: &usize| {
            let (highest, trials) = (plan.highest_rate(bytes)?, Vec::new());
            Ok(Size { bytes, highest, trials, is_finished: false, passed: None, failed: None })
        };
        let sizes = plan.sizes.iter().map(size).collect::<Result<_>>()?;
        Ok(Self {
            plan,
            sizes,
            news: Vec::new(),
            running: None,
            trials: 0,
            has_told_of_wait: false,
        })
    }

    pub fn is_sending(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, trial)| trial.is_sending())
    }

    /// Does what is due, and returns whether every search has ended.
    pub fn poll(&mut self, rig: &mut impl Rig) -> Result<bool> {
        let Some((index, trial)) = &mut self.running else {
            self.running = self.sizes.iter().enumerate().find_map(|(index, size)| {
                let rate = size.next_rate(&self.plan)?;
                Some((index, Trial::new(&self.plan, self.trials, size.bytes, rate, rig)))
            });
            (self.trials, self.has_told_of_wait) = (self.trials + 1, false);
            return Ok(self.running.is_none());
        };
        if let Some(outcome) = trial.poll(&self.plan, rig)? {
            let size = &mut self.sizes[*index];
            self.news.push(report::progress(size, &outcome));
            size.record(&self.plan, outcome);
            self.running = None;
        } else if !self.has_told_of_wait && trial.waited(rig) > Some(QUIET_WAIT) {
            self.has_told_of_wait = true;
            let patience = self.plan.patience;
            self.news.push(format!("waiting up to {patience:?} for a frame to get through"));
        }
        Ok(false)
    }
}
