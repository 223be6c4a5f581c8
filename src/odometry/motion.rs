//! Where the sensor was last placed, and where it may be now.

use super::twist::Twist;
use nalgebra::{Isometry3, Vector2};

/// Assumed between scans until their stamps say otherwise.
const USUAL_SECONDS: f64 = 0.1;
/// A velocity says nothing about a longer gap.
const LONGEST_GAP_SECONDS: f64 = 10.0;
const SHORTEST_GAP_SECONDS: f64 = 0.004;
const SMOOTHING: f64 = 0.1;
const CLEARLY_BETTER: f64 = 0.7;

/// Scans that could not be placed leave the model as it is, so that one bad prediction does not breed the next.
pub(super) struct Motion {
    /// `odom_from_sensor` at `instant`.
    pub pose: Isometry3<f64>,
    instant: Option<i64>,
    /// A second, and a scan. `None` until two scans are placed.
    rates: Option<(Twist, Twist)>,
    seconds_per_scan: f64,
    /// No lidar makes the current scan sooner after the last.
    shortest_gap: f64,
    /// How far the guesses by time and by step have lately been off, in metres.
    misses: Vector2<f64>,
    /// Scans since `pose`, the current one included.
    scans: u32,
    /// Another sensor's word on the motion since `pose`, if it covered every one of those scans.
    prior: Option<Isometry3<f64>>,
}

impl Motion {
    pub fn at(pose: Isometry3<f64>) -> Self {
        Self {
            pose,
            instant: None,
            rates: None,
            seconds_per_scan: USUAL_SECONDS,
            shortest_gap: SHORTEST_GAP_SECONDS,
            misses: Vector2::zeros(),
            scans: 0,
            prior: None,
        }
    }

    pub fn is_known(&self) -> bool {
        self.rates.is_some()
    }

    pub fn velocity(&self) -> Twist {
        self.rates.map(|(velocity, _)| velocity).unwrap_or_default()
    }

    pub fn has_prior(&self) -> bool {
        self.prior.is_some()
    }

    /// Announces the next scan. `sweep_seconds` is 0 where it is not known.
    pub fn advance(&mut self, previous_from_current: Option<Isometry3<f64>>, sweep_seconds: f32) {
        self.shortest_gap = SHORTEST_GAP_SECONDS.max(f64::from(sweep_seconds) / 2.0);
        self.prior = self.prior.zip(previous_from_current).map(|(so_far, step)| so_far * step);
        self.scans = self.scans.saturating_add(1);
    }

    fn elapsed(&self, instant: i64) -> f64 {
        self.instant.map_or(0.0, |last| instant.saturating_sub(last) as f64 * 1e-9)
    }

    /// Stamps that go back, leap ahead, or were given to a burst of scans as they arrived count as ordinary steps.
    fn seconds_until(&self, instant: i64) -> f64 {
        let (elapsed, ordinary) = (self.elapsed(instant), self.seconds_per_scan * f64::from(self.scans));
        if (self.shortest_gap..=LONGEST_GAP_SECONDS).contains(&elapsed) { elapsed } else { ordinary }
    }

    /// Poses to try, the likeliest first. A dropped scan wants the velocity times the real gap, scans spaced by
    /// distance want the last step again, and a robot can always stop.
    pub fn guesses(&self, instant: i64) -> Vec<Isometry3<f64>> {
        let mut extrapolated = self.by_time_and_step(instant);
        if self.misses.y < CLEARLY_BETTER * self.misses.x {
            extrapolated.reverse();
        }
        self.prior.map(|prior| self.pose * prior).into_iter().chain(extrapolated).chain([self.pose]).collect()
    }

    fn by_time_and_step(&self, instant: i64) -> [Isometry3<f64>; 2] {
        let (velocity, step) = self.rates.unwrap_or_default();
        let seconds = self.seconds_until(instant).min(LONGEST_GAP_SECONDS);
        let steps = f64::from(self.scans).min(LONGEST_GAP_SECONDS / self.seconds_per_scan);
        [self.pose * velocity.after(seconds), self.pose * step.after(steps)]
    }

    /// The steady velocity that would have led to `pose` by `instant`; after a long gap, the last one known.
    pub fn velocity_to(&self, pose: &Isometry3<f64>, instant: i64) -> Twist {
        if self.elapsed(instant) > LONGEST_GAP_SECONDS {
            return self.velocity();
        }
        Twist::of(&self.pose.inv_mul(pose)).scaled(self.seconds_until(instant).recip())
    }

    /// Takes a measured pose.
    pub fn update(&mut self, pose: Isometry3<f64>, instant: i64) {
        let misses = self.by_time_and_step(instant).map(|guess| guess.inv_mul(&pose).translation.vector.norm());
        self.misses = self.misses.lerp(&misses.into(), SMOOTHING);
        self.seconds_per_scan = self.seconds_until(instant) / f64::from(self.scans);
        let step = Twist::of(&self.pose.inv_mul(&pose)).scaled(f64::from(self.scans).recip());
        self.rates = Some((self.velocity_to(&pose, instant), step));
        self.anchor(pose, instant);
    }

    /// Takes a pose that says nothing about the velocity.
    pub fn anchor(&mut self, pose: Isometry3<f64>, instant: i64) {
        (self.pose, self.instant, self.scans, self.prior) = (pose, Some(instant), 0, Some(Isometry3::identity()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EPOCH: i64 = 1_700_000_000_000_000_000;

    fn guessed_x(gap_ms: i64) -> Vec<f64> {
        let mut motion = Motion::at(Isometry3::identity());
        motion.anchor(Isometry3::identity(), EPOCH);
        motion.advance(None, 0.1);
        motion.update(Isometry3::translation(1.0, 0.0, 0.0), EPOCH + 100_000_000);
        motion.advance(None, 0.1);
        let guesses = motion.guesses(EPOCH + (100 + gap_ms) * 1_000_000);
        guesses.iter().map(|guess| (guess.translation.x * 1e6).round() / 1e6).collect()
    }

    #[test]
    fn guesses_follow_the_gap_the_step_and_standstill() {
        assert_eq!(guessed_x(300), [4.0, 2.0, 1.0]);
    }

    #[test]
    fn stamps_that_repeat_burst_leap_or_go_back_are_ordinary_steps() {
        assert_eq!(guessed_x(0), [2.0, 2.0, 1.0]);
        assert_eq!(guessed_x(20), [2.0, 2.0, 1.0]);
        assert_eq!(guessed_x(1_000_000), [2.0, 2.0, 1.0]);
        assert_eq!(guessed_x(-5000), [2.0, 2.0, 1.0]);
    }
}
