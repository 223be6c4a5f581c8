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
// In degrees.
const WIDE_YAWS: [i16; 9] = [0, 15, -15, 30, -30, 45, -45, 60, -60];
const OTHER_YAWS: [i16; 15] = [75, -75, 90, -90, 105, -105, 120, -120, 135, -135, 150, -150, 165, -165, 180];
/// The search nearby turns this far about each axis. Its gate is narrow, so that its fits stay near their starts.
const ROCKING: f64 = 10f64.to_radians();
const NEARBY_GATE: f64 = 2.0;
/// A fit this far from the likeliest guess calls for that search, however good it is.
const SLIDE: f64 = 3.0;

/// Below these shares of the usual odds come the other guesses, the searches nearby and wide, and all other yaws.
const TRY_OTHER_GUESSES: f64 = 0.85;
const TRY_SEARCH: f64 = 0.55;
const TRY_TURNING_ROUND: f64 = 0.3;
/// Rooms and streets look much alike after a quarter or half turn, so such a fit must reach this share.
const BELIEVE_TURNING_ROUND: f64 = 0.4;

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
            best = attempt.challenge(best, &others, WIDEST_GATE)?;
        }
        if self.usual.falls_short(&best, TRY_SEARCH) || attempt.shift(&guesses[0], &best.target_from_source) > SLIDE {
            best = search_nearby(attempt, best)?;
        }
        if self.usual.falls_short(&best, TRY_SEARCH) {
            let reach = (TRAVEL_ERROR * attempt.travel(&guesses[0])).clamp(WIDE_REACHES.0, WIDE_REACHES.1);
            let places = distinct(guesses, voxel).into_iter().chain(shifted(&guesses[0], reach * voxel));
            best = search_widely(attempt, best, places, &WIDE_YAWS, reach)?;
        }
        if self.usual.falls_short(&best, TRY_TURNING_ROUND) {
            let places = distinct(&[unturned(attempt), *attempt.last_pose()], voxel);
            let rival = search_widely(attempt, best, places, &OTHER_YAWS, WIDE_REACHES.0)?;
            if !self.usual.falls_short(&rival, BELIEVE_TURNING_ROUND) {
                best = rival;
            }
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

/// For a sensor that rocks, so that its last turn is a poor guide, and for a fit that a wide gate dragged off the truth.
fn search_nearby(attempt: &mut Attempt, best: Registration) -> Result<Registration> {
    let (likeliest, unturned) = (attempt.guesses[0], unturned(attempt));
    let axes = [Vector3::x(), Vector3::y(), Vector3::z()].into_iter().flat_map(|axis| [axis, -axis]);
    let rocked = axes.map(|axis| unturned * UnitQuaternion::from_scaled_axis(axis * ROCKING));
    let turned_as_found = [likeliest, *attempt.last_pose()]
        .map(|place| Isometry3::from_parts(place.translation, best.target_from_source.rotation));
    let starts: Vec<_> = [unturned, likeliest].into_iter().chain(rocked).chain(turned_as_found).collect();
    attempt.challenge(best, &distinct(&starts, attempt.voxel_size.into()), NEARBY_GATE)
}

/// Tries each yaw at each place with few points, and only the best of those in earnest.
fn search_widely(
    attempt: &mut Attempt,
    best: Registration,
    places: impl IntoIterator<Item = Isometry3<f64>>,
    yaws: &[i16],
    gate: f64,
) -> Result<Registration> {
    let turn = |&yaw| UnitQuaternion::from_axis_angle(&Vector3::z_axis(), f64::from(yaw).to_radians());
    let starts: Vec<_> = places.into_iter().flat_map(|place| yaws.iter().map(move |yaw| place * turn(yaw))).collect();
    let found: Vec<_> = attempt.ranked(&starts, gate, &WIDE)?.iter().map(|fit| fit.target_from_source).collect();
    let mut finalists = distinct(&found, attempt.voxel_size.into());
    finalists.truncate(WIDE_FINALISTS);
    attempt.challenge(best, &finalists, WIDEST_GATE)
}

/// The likeliest guess's place, facing as the last scan did.
fn unturned(attempt: &Attempt) -> Isometry3<f64> {
    Isometry3::from_parts(attempt.guesses[0].translation, attempt.last_pose().rotation)
}

/// The poses without those that would lead to the same fit as an earlier one.
fn distinct(poses: &[Isometry3<f64>], voxel_size: f64) -> Vec<Isometry3<f64>> {
    let is_new = |i: &usize| poses[..*i].iter().all(|earlier| separation(earlier, &poses[*i], voxel_size) > 0.5);
    (0..poses.len()).filter(is_new).map(|i| poses[i]).collect()
}

fn shifted(pose: &Isometry3<f64>, metres: f64) -> [Isometry3<f64>; 4] {
    [(metres, 0.0), (-metres, 0.0), (0.0, metres), (0.0, -metres)].map(|(x, y)| pose * Translation3::new(x, y, 0.0))
}
