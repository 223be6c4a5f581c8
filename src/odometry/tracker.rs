//! Finding a scan's rough pose among the guesses, and searching wider when none fits. Lengths here are in voxels.

use super::attempt::{Attempt, ROUGH, TRAVEL_ERROR, WIDE, WIDEST_GATE, separation};
use super::quality::{Quality, SMOOTHING, Usual};
use crate::Result;
use crate::registration::Registration;
use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};

/// The first gate is three times the recent error of prediction, within these bounds.
const FIRST_GATES: (f64, f64) = (3.0, WIDEST_GATE);
/// The gate of the wide search and the spacing of its starts, which grow with the distance predicted.
const WIDE_REACHES: (f64, f64) = (8.0, 20.0);
/// How many of its starts go on to a full rough fit.
const WIDE_FINALISTS: usize = 4;
const WIDE_YAWS_DEGREES: [f64; 9] = [0.0, 15.0, -15.0, 30.0, -30.0, 45.0, -45.0, 60.0, -60.0];

/// Below these shares of the usual odds, the other guesses are tried, and then the wide search.
const TRY_OTHER_GUESSES: f64 = 0.85;
const TRY_WIDE_SEARCH: f64 = 0.55;

/// The adaptive thresholds.
#[derive(Clone, Copy)]
pub(super) struct Tracker {
    usual: Usual,
    /// The mean square of how far recent fits were from their likeliest guess.
    squared_surprise: f64,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { usual: Usual::default(), squared_surprise: FIRST_GATES.0.powi(2) }
    }
}

impl Tracker {
    pub fn locate(&mut self, attempt: &mut Attempt) -> Result<(Registration, Quality)> {
        let (voxel, guesses, motion_known) = (f64::from(attempt.voxel_size), attempt.guesses, attempt.motion_known);
        let gate = (3.0 * self.squared_surprise.sqrt()).clamp(FIRST_GATES.0, FIRST_GATES.1);

        let mut best = attempt.ranked(&guesses[..1], gate, &ROUGH)?[0];
        let predictions_differ = distinct(&guesses[..guesses.len() - 1], voxel).len() > 1;
        if !motion_known || predictions_differ || self.usual.falls_short(&best, TRY_OTHER_GUESSES) {
            let mut others = distinct(guesses, voxel).split_off(1);
            if !motion_known {
                others.extend(shifted(&guesses[0], WIDEST_GATE * voxel));
            }
            best = attempt.challenge(best, &others)?;
        }
        if self.usual.falls_short(&best, TRY_WIDE_SEARCH) {
            let reach = (TRAVEL_ERROR * attempt.travel(&guesses[0])).clamp(WIDE_REACHES.0, WIDE_REACHES.1);
            let places = distinct(guesses, voxel).into_iter().chain(shifted(&guesses[0], reach * voxel));
            let found = attempt.ranked(&places.flat_map(turned).collect::<Vec<_>>(), reach, &WIDE)?;
            let found: Vec<_> = found.iter().map(|fit| fit.target_from_source).collect();
            let finalists: Vec<_> = distinct(&found, voxel).into_iter().take(WIDE_FINALISTS).collect();
            best = attempt.challenge(best, &finalists)?;
        }

        let quality = self.usual.judge(&best, attempt);
        if quality != Quality::Hopeless {
            let surprise = separation(&guesses[0], &best.target_from_source, voxel).min(WIDEST_GATE);
            self.usual.learn(&best);
            self.squared_surprise += SMOOTHING * (surprise * surprise - self.squared_surprise);
        }
        Ok((best, quality))
    }
}

/// The poses without those that would lead to the same fit as an earlier one.
fn distinct(poses: &[Isometry3<f64>], voxel_size: f64) -> Vec<Isometry3<f64>> {
    let is_new = |i: &usize| poses[..*i].iter().all(|earlier| separation(earlier, &poses[*i], voxel_size) > 0.5);
    (0..poses.len()).filter(is_new).map(|i| poses[i]).collect()
}

fn shifted(pose: &Isometry3<f64>, metres: f64) -> [Isometry3<f64>; 4] {
    [(metres, 0.0), (-metres, 0.0), (0.0, metres), (0.0, -metres)].map(|(x, y)| pose * Translation3::new(x, y, 0.0))
}

fn turned(pose: Isometry3<f64>) -> [Isometry3<f64>; 9] {
    WIDE_YAWS_DEGREES.map(|yaw| pose * UnitQuaternion::from_axis_angle(&Vector3::z_axis(), yaw.to_radians()))
}
