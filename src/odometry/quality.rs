//! Judging a rough fit by those of recent scans.

use super::attempt::{Attempt, odds};
use crate::registration::Registration;

/// Shares of the usual score.
const DOUBTFUL_SHARE: f64 = 0.6;
const HOPELESS_SHARE: f64 = 0.35;
const HOPELESS_SCORE: f64 = 0.1;
/// A sparse scan can be in the right place with little overlap, but its pairs are then tighter than this.
const TIGHT: f64 = 0.2;
/// Shares of the usual odds and conditioning. A poor fit sees much that is new, or is in the wrong place. It is the
/// latter if little but the ground holds it, or if it is weak and its pairs are loose.
const GROUND_ONLY: (f64, f64) = (0.25, 0.25);
const WEAK: (f64, f64) = (0.5, 0.7);
const LOOSE: f64 = 0.16;
/// A sharper turn smears a sweep enough to loosen a true fit.
const BLURRING_TURN: f64 = 5f64.to_radians();
/// The weight of the newest scan in what is usual.
pub(super) const SMOOTHING: f64 = 0.2;

/// How a rough fit compares with those of recent scans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quality {
    Good,
    /// Poor, and far from every guess: believed, but not fit for the map.
    Doubtful,
    /// Probably in the wrong place. The pose is used, since to discard a true one does more harm, but it is reported.
    Suspect,
    Hopeless,
}

/// Running means over recent rough fits.
#[derive(Clone, Copy)]
pub(super) struct Usual {
    score: f64,
    conditioning: f64,
}

impl Default for Usual {
    fn default() -> Self {
        Self { score: 0.75, conditioning: 0.0 }
    }
}

impl Usual {
    pub fn learn(&mut self, fit: &Registration) {
        self.score += SMOOTHING * (fit.score - self.score);
        self.conditioning += SMOOTHING * (fit.conditioning - self.conditioning);
    }

    pub fn falls_short(&self, fit: &Registration, share: f64) -> bool {
        odds(fit.score) < share * odds(self.score)
    }

    pub fn judge(&self, fit: &Registration, attempt: &Attempt) -> Quality {
        let is_below = |(odds, conditioning): (f64, f64)| {
            self.falls_short(fit, odds) && fit.conditioning < conditioning * self.conditioning
        };
        let turn = attempt.last_pose().rotation.angle_to(&fit.target_from_source.rotation);
        let is_poor_and_loose = fit.score < HOPELESS_SHARE * self.score && fit.looseness() >= TIGHT;
        if is_below(GROUND_ONLY) || is_poor_and_loose || fit.score < HOPELESS_SCORE {
            Quality::Hopeless
        } else if is_below(WEAK) && fit.looseness() > LOOSE && turn < BLURRING_TURN {
            Quality::Suspect
        } else if attempt.is_unforeseen(fit) && fit.score < DOUBTFUL_SHARE * self.score {
            Quality::Doubtful
        } else {
            Quality::Good
        }
    }
}
