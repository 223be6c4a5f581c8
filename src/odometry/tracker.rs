//! Finding a scan's rough pose among the guesses, searching wider when none fits, and refining it.
//! Lengths here are in voxels.

use super::OdometryConfig;
use super::local_map::LocalMap;
use super::scale::VOXELS_PER_RANGE;
use crate::Result;
use crate::registration::{Registration, Schedule};
use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};

/// One kind of ICP run.
struct Stage {
    points: u32,
    iterations: u32,
    last_gate: f32,
    kernel_share: f32,
    tolerance: f32,
}

const ROUGH: Stage = Stage { points: 1000, iterations: u32::MAX, last_gate: 2.0, kernel_share: 0.5, tolerance: 0.01 };
const WIDE: Stage = Stage { points: 250, iterations: 7, ..ROUGH };
const FINE: Stage = Stage { points: 6000, iterations: u32::MAX, last_gate: 3.0, kernel_share: 0.4, tolerance: 0.002 };
/// Keeps a run from wandering in a direction that the scene leaves free, and is too weak to matter in any other.
const PRIOR: f32 = 1e-3;
/// A direction with less than this conditioning is taken from the likeliest guess. Noise in the normals of a bare
/// corridor gives about 0.003, and pulls towards standstill. A guess that another sensor measured is trusted sooner.
const FREE_CONDITIONING: f64 = 0.005;
const FREE_CONDITIONING_WITH_PRIOR: f64 = 0.02;

/// The first gate is three times the recent error of prediction, within these bounds.
const FIRST_GATES: (f64, f64) = (3.0, 6.0);
/// The gate of the wide search and the spacing of its starts, which grow with the distance predicted.
const WIDE_REACHES: (f64, f64) = (8.0, 20.0);
/// How many of its starts go on to a full rough fit.
const WIDE_FINALISTS: usize = 4;
const WIDE_YAWS_DEGREES: [f64; 9] = [0.0, 15.0, -15.0, 30.0, -30.0, 45.0, -45.0, 60.0, -60.0];

/// Below these shares of the usual odds, the other guesses are tried, and then the wide search.
const TRY_OTHER_GUESSES: f64 = 0.85;
const TRY_WIDE_SEARCH: f64 = 0.55;
/// A later start must have this much better odds: in a corridor, standing still fits a little better than the truth.
const MARGIN: f64 = 1.1;
/// The odds of a fit far from every guess are divided by this: the best of many wrong places can beat a true pose
/// that sees much that is new.
const UNFORESEEN_PENALTY: f64 = 1.5;
/// After a gap, the true pose sees much that the map lacks, while staying put should fit as well as ever. So odds count
/// once for every so many voxels of predicted travel that a fit makes, up to a limit.
const TRAVEL_PER_ALLOWANCE: f64 = 10.0;
const MOST_ALLOWANCE: f64 = 3.0;
/// A prediction may be off by this share of its travel.
const TRAVEL_ERROR: f64 = 0.25;
/// Shares of the usual score.
const DOUBTFUL_SHARE: f64 = 0.6;
const HOPELESS_SHARE: f64 = 0.35;
const HOPELESS_SCORE: f64 = 0.1;
/// Shares of the usual odds and conditioning. A poor fit sees much that is new, or is in the wrong place. It is the
/// latter if little but the ground holds it, or if it is weak and its pairs are loose.
const GROUND_ONLY: (f64, f64) = (0.25, 0.25);
const WEAK: (f64, f64) = (0.5, 0.7);
const LOOSE: f64 = 0.16;
/// A sharper turn smears a sweep enough to loosen a true fit.
const BLURRING_TURN: f64 = 5f64.to_radians();
const SMOOTHING: f64 = 0.2;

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

/// The adaptive thresholds.
#[derive(Clone, Copy)]
pub(super) struct Tracker {
    /// The score of recent rough fits.
    usual_score: f64,
    usual_conditioning: f64,
    /// The mean square of how far recent fits were from their likeliest guess.
    squared_surprise: f64,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { usual_score: 0.75, usual_conditioning: 0.0, squared_surprise: FIRST_GATES.0.powi(2) }
    }
}

impl Tracker {
    pub fn locate(&mut self, attempt: &mut Attempt) -> Result<(Registration, Quality)> {
        let (voxel, guesses, motion_known) = (f64::from(attempt.voxel_size), attempt.guesses, attempt.motion_known);
        let gate = (3.0 * self.squared_surprise.sqrt()).clamp(FIRST_GATES.0, FIRST_GATES.1);

        let mut best = attempt.ranked(&guesses[..1], gate, &ROUGH)?[0];
        let predictions_differ = distinct(&guesses[..guesses.len() - 1], voxel).len() > 1;
        if !motion_known || predictions_differ || self.falls_short(&best, TRY_OTHER_GUESSES) {
            let mut others = distinct(guesses, voxel).split_off(1);
            if !motion_known {
                others.extend(shifted(&guesses[0], FIRST_GATES.1 * voxel));
            }
            best = attempt.challenge(best, &others)?;
        }
        if self.falls_short(&best, TRY_WIDE_SEARCH) {
            let reach = (TRAVEL_ERROR * attempt.travel(&guesses[0])).clamp(WIDE_REACHES.0, WIDE_REACHES.1);
            let places = distinct(guesses, voxel).into_iter().chain(shifted(&guesses[0], reach * voxel));
            let found = attempt.ranked(&places.flat_map(turned).collect::<Vec<_>>(), reach, &WIDE)?;
            let found: Vec<_> = found.iter().map(|fit| fit.target_from_source).collect();
            let finalists: Vec<_> = distinct(&found, voxel).into_iter().take(WIDE_FINALISTS).collect();
            best = attempt.challenge(best, &finalists)?;
        }

        let quality = self.judge(&best, attempt);
        if quality != Quality::Hopeless {
            let surprise = separation(&guesses[0], &best.target_from_source, voxel).min(FIRST_GATES.1);
            self.usual_score += SMOOTHING * (best.score - self.usual_score);
            self.usual_conditioning += SMOOTHING * (best.conditioning - self.usual_conditioning);
            self.squared_surprise += SMOOTHING * (surprise * surprise - self.squared_surprise);
        }
        Ok((best, quality))
    }

    fn falls_short(&self, fit: &Registration, share: f64) -> bool {
        odds(fit.score) < share * odds(self.usual_score)
    }

    fn judge(&self, fit: &Registration, attempt: &Attempt) -> Quality {
        let is_below = |(odds, conditioning): (f64, f64)| {
            self.falls_short(fit, odds) && fit.conditioning < conditioning * self.usual_conditioning
        };
        let turn = attempt.last_pose().rotation.angle_to(&fit.target_from_source.rotation);
        if is_below(GROUND_ONLY) || fit.score < HOPELESS_SCORE.max(HOPELESS_SHARE * self.usual_score) {
            Quality::Hopeless
        } else if is_below(WEAK) && fit.looseness() > LOOSE && turn < BLURRING_TURN {
            Quality::Suspect
        } else if attempt.is_unforeseen(fit) && fit.score < DOUBTFUL_SHARE * self.usual_score {
            Quality::Doubtful
        } else {
            Quality::Good
        }
    }
}

/// What one scan's alignment has to work with.
pub(super) struct Attempt<'a> {
    pub map: &'a mut LocalMap,
    pub config: &'a OdometryConfig,
    pub voxel_size: f32,
    /// The likeliest first, and standstill last.
    pub guesses: &'a [Isometry3<f64>],
    /// False on the second scan, for which the guesses are only standstill.
    pub motion_known: bool,
}

impl Attempt<'_> {
    /// `has_prior` says that another sensor measured the likeliest guess.
    pub fn refine(&mut self, start: Isometry3<f64>, has_prior: bool) -> Result<Registration> {
        let mut fit = self.ranked(&[start], FINE.last_gate.into(), &FINE)?[0];
        let free_conditioning = if has_prior { FREE_CONDITIONING_WITH_PRIOR } else { FREE_CONDITIONING };
        fit.hold_free_directions(&self.guesses[0], free_conditioning);
        Ok(fit)
    }

    fn last_pose(&self) -> &Isometry3<f64> {
        &self.guesses[self.guesses.len() - 1]
    }

    fn travel(&self, pose: &Isometry3<f64>) -> f64 {
        self.last_pose().inv_mul(pose).translation.vector.norm() / f64::from(self.voxel_size)
    }

    fn is_unforeseen(&self, fit: &Registration) -> bool {
        let misses = |guess| {
            let leeway = FIRST_GATES.1.max(TRAVEL_ERROR * self.travel(guess));
            separation(guess, &fit.target_from_source, self.voxel_size.into()) > leeway
        };
        self.motion_known && self.guesses.iter().all(misses)
    }

    fn merit(&self, fit: &Registration) -> f64 {
        let travel = self.travel(&fit.target_from_source).min(self.travel(&self.guesses[0]));
        let allowance = (travel / TRAVEL_PER_ALLOWANCE).clamp(1.0, MOST_ALLOWANCE);
        odds(fit.score) * allowance / if self.is_unforeseen(fit) { UNFORESEEN_PENALTY } else { 1.0 }
    }

    fn challenge(&mut self, best: Registration, starts: &[Isometry3<f64>]) -> Result<Registration> {
        if starts.is_empty() {
            return Ok(best);
        }
        let rival = self.ranked(starts, FIRST_GATES.1, &ROUGH)?[0];
        Ok(if self.merit(&rival) > MARGIN * self.merit(&best) { rival } else { best })
    }

    /// A fit from each start, the highest merit first.
    fn ranked(&mut self, starts: &[Isometry3<f64>], first_gate: f64, stage: &Stage) -> Result<Vec<Registration>> {
        let iterations = stage.iterations.min(self.config.max_iterations);
        let schedule =
            Schedule::new(first_gate as f32 * self.voxel_size, stage.last_gate * self.voxel_size, iterations)
                .with_points(stage.points)
                .with_kernel_share(stage.kernel_share)
                .with_tolerance(stage.tolerance)
                .with_queue(&self.config.queue)
                .with_prior(PRIOR);
        let mut fits = self.map.align(starts, &schedule)?;
        fits.sort_by(|a, b| self.merit(b).total_cmp(&self.merit(a)));
        Ok(fits)
    }
}

/// Fitting points over the others, of which there are always a few. The ground fits at almost any pose, so a wrong
/// pose shows far more in the points that do not fit than in those that do.
fn odds(score: f64) -> f64 {
    score / (1.05 - score)
}

/// Roughly how far apart the two poses put a keypoint, whose range is about twice a raw point's.
fn separation(a: &Isometry3<f64>, b: &Isometry3<f64>, voxel_size: f64) -> f64 {
    let between = a.inv_mul(b);
    between.translation.vector.norm() / voxel_size + between.rotation.angle() * 2.0 * f64::from(VOXELS_PER_RANGE)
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
