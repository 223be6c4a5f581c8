//! How much motion lies between two scans: what their stamps say, or as much as last time.

use super::filter::{Filter, Model, Prior, USUAL_SECONDS};
use super::glance::Timing;
use super::stream::{after, seconds_between};

/// A velocity says nothing about a longer gap, and no lidar makes a scan sooner after the last.
const GAPS: (f64, f64) = (0.004, 10.0);
/// Steps that differ by less than this share are alike, and tell nothing about which model is right.
const ALIKE: f64 = 0.1;
/// The log odds that scans are spaced by steps stay within the first, and one scan moves them by at most the second.
/// A gap in a tunnel looks like a single step, and must not overturn a long record of true stamps.
const BELIEF: (f64, f64) = (6.0, 3.0);

#[derive(Clone, Copy)]
pub(super) struct Cadence {
    /// The last scan, and the stamp that it should have had.
    pub last: Timing,
    expected: i64,
    step_seconds: f64,
    by_step: f64,
    /// The time since a scan was placed.
    blind_seconds: f64,
}

/// The time from the last scan to the next.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    /// Between the stamps, or as last time if they cannot be believed.
    step_seconds: f64,
    /// Between the middles of the sweeps.
    pub seconds: f64,
    pub is_stamped: bool,
    next: Timing,
    expected: i64,
}

impl Interval {
    /// The last scan's middle, on the next one's clock.
    pub fn start(&self) -> i64 {
        after(self.next.instant(), -self.seconds)
    }
}

impl Cadence {
    pub fn starting(first: Timing) -> Self {
        Self { last: first, expected: first.stamp, step_seconds: USUAL_SECONDS, by_step: -1.0, blind_seconds: 0.0 }
    }

    /// A stamp that goes back, leaps ahead, or was given to a burst of scans as they arrived counts as an ordinary step.
    pub fn interval(&self, next: Timing) -> Interval {
        let plausible = GAPS.0.max((next.last - next.first) / 2.0)..=GAPS.1;
        // After a stray stamp the old clock goes on. After a clock was set, the new one does.
        let since = [self.expected, self.last.stamp].map(|last| seconds_between(last, next.stamp));
        let stamped = since.into_iter().find(|seconds| plausible.contains(seconds));
        let step_seconds = stamped.unwrap_or(self.step_seconds);
        Interval {
            step_seconds,
            seconds: (step_seconds + next.middle() - self.last.middle()).max(GAPS.0),
            is_stamped: stamped.is_some(),
            next,
            expected: stamped.map_or(after(self.expected, step_seconds), |_| next.stamp),
        }
    }

    /// The prediction without an IMU that has lately been the better, and its rival if that differs.
    pub fn priors(&self, filter: &Filter, interval: &Interval) -> (Prior, Option<Prior>) {
        let moving = if self.blind_seconds > GAPS.1 { 0.0 } else { 1.0 };
        let pace = self.step_seconds / interval.step_seconds;
        let by_time = || filter.steady_prior(Model::ByTime, interval.seconds, moving);
        let by_step = || filter.steady_prior(Model::ByStep, interval.seconds, moving * pace);
        let differ = (pace - 1.0).abs() > ALIKE;
        if self.by_step > 0.0 { (by_step(), differ.then(by_time)) } else { (by_time(), differ.then(by_step)) }
    }

    /// Takes in how much likelier `model` made a fit than its rival did.
    pub fn weigh(&mut self, model: Model, log_ratio: f64) {
        let for_steps = if model == Model::ByStep { log_ratio } else { -log_ratio };
        self.by_step = (self.by_step + for_steps.clamp(-BELIEF.1, BELIEF.1)).clamp(-BELIEF.0, BELIEF.0);
    }

    pub fn advance(&mut self, interval: &Interval, was_placed: bool) {
        (self.last, self.expected, self.step_seconds) = (interval.next, interval.expected, interval.step_seconds);
        self.blind_seconds = if was_placed { 0.0 } else { self.blind_seconds + interval.seconds };
    }
}
