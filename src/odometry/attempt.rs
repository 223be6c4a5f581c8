//! Aligning one scan from several starts, and ranking the fits. Lengths here are in voxels.

use super::OdometryConfig;
use super::local_map::LocalMap;
use super::scale::VOXELS_PER_RANGE;
use crate::Result;
use crate::registration::{Registration, Schedule};
use nalgebra::Isometry3;
use std::f64::consts::PI;

/// One kind of ICP run.
pub(super) struct Stage {
    points: u32,
    iterations: u32,
    last_gate: f32,
    kernel_share: f32,
    tolerance: f32,
}

pub(super) const ROUGH: Stage =
    Stage { points: 1000, iterations: u32::MAX, last_gate: 2.0, kernel_share: 0.5, tolerance: 0.01 };
pub(super) const WIDE: Stage = Stage { points: 250, iterations: 7, ..ROUGH };
const FINE: Stage = Stage { points: 6000, iterations: u32::MAX, last_gate: 3.0, kernel_share: 0.4, tolerance: 0.002 };
/// Keeps a run from wandering in a direction that the scene leaves free, and is too weak to matter in any other.
const PRIOR: f32 = 1e-3;
/// A direction with less than this conditioning is taken from the likeliest guess. Noise in the normals of a bare
/// corridor gives about 0.003, and pulls towards standstill. A guess that another sensor measured is trusted sooner.
const FREE_CONDITIONING: f64 = 0.005;
const FREE_CONDITIONING_WITH_PRIOR: f64 = 0.02;

/// How far from its start a rough fit can be expected to find the truth.
pub(super) const WIDEST_GATE: f64 = 6.0;
/// A later start must have this much better odds: in a corridor, standing still fits a little better than the truth.
const MARGIN: f64 = 1.1;
/// The best of many wrong places can have better odds than a true pose that sees much that is new. But its pairs are
/// looser, and it lies further from the guesses. These costs are taken off the logarithm of the odds.
const COST_OF_LOOSENESS: f64 = 4.0;
const COST_PER_RADIAN: f64 = 0.6;
/// For a shift from the nearest guess by its leeway. A longer one costs the same: stamps may hide a missing scan.
const COST_PER_LEEWAY: f64 = 0.6;
const COST_PER_LEEWAY_AT_FIRST: f64 = 0.15;
/// A robot seldom stops dead, so standstill counts as this many leeways off.
const STANDSTILL_LEEWAYS: f64 = 0.5;
/// After a gap, the true pose sees much that the map lacks, while staying put should fit as well as ever. So odds count
/// once for every so many voxels of predicted travel that a fit makes, up to a limit.
const TRAVEL_PER_ALLOWANCE: f64 = 10.0;
const MOST_ALLOWANCE: f64 = 3.0;
/// A prediction may be off by this share of its travel.
pub(super) const TRAVEL_ERROR: f64 = 0.25;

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

    pub fn last_pose(&self) -> &Isometry3<f64> {
        &self.guesses[self.guesses.len() - 1]
    }

    pub fn travel(&self, pose: &Isometry3<f64>) -> f64 {
        self.shift(self.last_pose(), pose)
    }

    pub fn shift(&self, a: &Isometry3<f64>, b: &Isometry3<f64>) -> f64 {
        (a.translation.vector - b.translation.vector).norm() / f64::from(self.voxel_size)
    }

    fn leeway(&self, guess: &Isometry3<f64>) -> f64 {
        WIDEST_GATE.max(TRAVEL_ERROR * self.travel(guess))
    }

    pub fn is_unforeseen(&self, fit: &Registration) -> bool {
        let misses = |guess| separation(guess, &fit.target_from_source, self.voxel_size.into()) > self.leeway(guess);
        self.motion_known && self.guesses.iter().all(misses)
    }

    fn merit(&self, fit: &Registration) -> f64 {
        let pose = &fit.target_from_source;
        let allowance = (self.predicted_travel_made(pose) / TRAVEL_PER_ALLOWANCE).clamp(1.0, MOST_ALLOWANCE);
        odds(fit.score) * allowance * (-COST_OF_LOOSENESS * fit.looseness() - self.cost_of_straying(pose)).exp()
    }

    fn predicted_travel_made(&self, pose: &Isometry3<f64>) -> f64 {
        let from_last = |pose: &Isometry3<f64>| pose.translation.vector - self.last_pose().translation.vector;
        let along = from_last(&self.guesses[0]).try_normalize(0.0).map_or(0.0, |ahead| ahead.dot(&from_last(pose)));
        self.travel(&self.guesses[0]).min(along / f64::from(self.voxel_size))
    }

    fn cost_of_straying(&self, pose: &Isometry3<f64>) -> f64 {
        let leeways = |guess| self.shift(guess, pose) / self.leeway(guess);
        let predictions = self.guesses[..self.guesses.len() - 1].iter().map(leeways);
        let leeways = predictions.fold(leeways(self.last_pose()) + STANDSTILL_LEEWAYS, f64::min);
        let turn = self.guesses.iter().map(|guess| guess.rotation.angle_to(&pose.rotation)).fold(PI, f64::min);
        let rate = if self.motion_known { COST_PER_LEEWAY } else { COST_PER_LEEWAY_AT_FIRST };
        COST_PER_LEEWAY.min(rate * leeways) + COST_PER_RADIAN * turn
    }

    /// The best fit from `starts` if it is clearly better than `best`, and otherwise that.
    pub fn challenge(&mut self, best: Registration, starts: &[Isometry3<f64>], gate: f64) -> Result<Registration> {
        if starts.is_empty() {
            return Ok(best);
        }
        let rival = self.ranked(starts, gate, &ROUGH)?[0];
        Ok(if self.merit(&rival) > MARGIN * self.merit(&best) { rival } else { best })
    }

    /// A fit from each start, the highest merit first.
    pub fn ranked(&mut self, starts: &[Isometry3<f64>], first_gate: f64, stage: &Stage) -> Result<Vec<Registration>> {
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
pub(super) fn odds(score: f64) -> f64 {
    score / (1.05 - score)
}

/// Roughly how far apart the two poses put a keypoint, whose range is about twice a raw point's.
pub(super) fn separation(a: &Isometry3<f64>, b: &Isometry3<f64>, voxel_size: f64) -> f64 {
    let between = a.inv_mul(b);
    between.translation.vector.norm() / voxel_size + between.rotation.angle() * 2.0 * f64::from(VOXELS_PER_RANGE)
}
