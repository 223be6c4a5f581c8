//! The information that a fit has earned.
//!
//! Noisy normals give a bare tunnel information along its length. So each direction counts only as far as its
//! Hessian exceeds the one that this noise alone would give (after Hatleskog and Alexis, 2024).

use super::Survey;
use crate::registration::Registration;
use crate::registration::step::{LEAST_OVERLAP, UNKNOWN_VARIANCE};
use nalgebra::{Matrix6, Vector6};

/// A direction is free where its Hessian is less than this many times that of noise.
const NOISE_MARGIN: f64 = 2.0;
/// Added to the Hessian, as a share of its mean over three axes, so that it can be factorised.
const RIDGE: f64 = 1e-7;
/// The same for the Hessian of noise. So many normals are fitted across two surfaces, and face a way that neither does.
const FALSE_NORMALS: f64 = 1e-3;
/// How much stiffer than the pairs the spring is that keeps a run from sliding where they only seem to hold it.
const HOLD: f64 = 100.0;
/// How many of the normals that face one way have errors of their own. The rest share their points.
const INDEPENDENT_NORMALS: f64 = 30.0;

/// Six independent measurements of unit variance:
/// `of_pose` × (step from the survey's pose) + `of_twist` × (error of the velocities that deskewed it) = `values`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    pub of_pose: Matrix6<f64>,
    pub of_twist: Matrix6<f64>,
    pub values: Vector6<f64>,
    /// Six more, from how the scan is still skewed: rows × (error of the velocities) = values.
    pub skew: Option<(Matrix6<f64>, Vector6<f64>)>,
    /// How many directions of the pose are left free.
    pub free_directions: usize,
    /// Projects a step of the pose onto those.
    pub free: Matrix6<f64>,
    /// Information to add to a guide, so that its run stays where it starts in the directions that are mostly noise.
    pub hold: Matrix6<f64>,
}

impl Evidence {
    pub fn none() -> Self {
        Self { free_directions: 6, free: Matrix6::identity(), ..Self::default() }
    }

    /// The factor by which the measurements are to be scaled, given the pose's covariance before them.
    ///
    /// Noise also tilts the firm directions towards the free ones, so an error along those leaks into each measurement.
    /// A filter that overlooked this would learn the length of a tunnel from its walls.
    pub fn trust(&self, prior: &Matrix6<f64>) -> f64 {
        let posterior = || (prior.try_inverse()? + self.information()).try_inverse();
        let leak = (self.hold.amax() > 0.0).then(posterior).flatten().map_or(0.0, |left| self.hold.dot(&left) / HOLD);
        (1.0 + leak.max(0.0) / INDEPENDENT_NORMALS).sqrt().recip()
    }

    pub fn information(&self) -> Matrix6<f64> {
        self.of_pose.tr_mul(&self.of_pose)
    }
}

/// The directions in which a Hessian and that of noise are both diagonal, and the share of each that is earned.
struct Earned {
    hessian: Matrix6<f64>,
    /// As rows, of unit length under the Hessian.
    directions: Matrix6<f64>,
    shares: Vector6<f64>,
}

impl Earned {
    fn of(hessian: &Matrix6<f64>, noise: &Matrix6<f64>) -> Option<Self> {
        let mean = |first: usize| hessian.fixed_view::<3, 3>(first, first).trace() / 3.0;
        let ridge = Matrix6::from_diagonal(&Vector6::from_fn(|axis, _| RIDGE * mean(axis / 3 * 3)));
        let whiten = (hessian + ridge).cholesky()?.l().solve_lower_triangular(&Matrix6::identity())?;
        let noise =
            (whiten * (noise + ridge * (FALSE_NORMALS / RIDGE)) * whiten.transpose()).try_symmetric_eigen(1e-9, 100)?;
        let shares = noise.eigenvalues.map(|noise| (1.0 - NOISE_MARGIN * noise).max(0.0));
        Some(Self { hessian: hessian + ridge, directions: noise.eigenvectors.tr_mul(&whiten), shares })
    }

    /// Takes normal equations to measurements, each with the information that `weight` gives its share.
    fn rows(&self, weight: impl Fn(f64) -> f64) -> Matrix6<f64> {
        Matrix6::from_diagonal(&self.shares.map(|share| weight(share).sqrt())) * self.directions
    }
}

impl Survey {
    pub fn evidence(&self) -> Evidence {
        let Some(pose) = Earned::of(&self.hessian, &self.noise_hessian) else { return Evidence::none() };
        let earned = pose.rows(|share| share / self.variance);
        let held = pose.rows(|share| if share < 0.5 { HOLD / self.variance } else { 0.0 }) * pose.hessian;
        Evidence {
            of_pose: earned * pose.hessian,
            of_twist: earned * self.timed_hessian,
            values: -earned * self.gradient,
            skew: self.skew(&pose),
            free_directions: pose.shares.iter().filter(|share| **share == 0.0).count(),
            free: self.free(&pose),
            hold: held.tr_mul(&held),
        }
    }

    /// The projection is orthogonal where a turn counts by how far it moves the points.
    fn free(&self, pose: &Earned) -> Matrix6<f64> {
        let trace = |first: usize| pose.hessian.fixed_view::<3, 3>(first, first).trace();
        let metric = Vector6::from_fn(|axis, _| trace(axis / 3 * 3));
        let free = pose.directions.row_iter().zip(&pose.shares).filter(|(_, share)| **share == 0.0);
        free.fold(Matrix6::zeros(), |projection, (direction, _)| {
            let direction = direction.transpose() - projection * direction.transpose();
            let weighted = direction.component_mul(&metric);
            projection + direction * weighted.transpose() / direction.dot(&weighted)
        })
    }

    /// What the pairs say of the velocities once the pose has taken up all that it can.
    fn skew(&self, pose: &Earned) -> Option<(Matrix6<f64>, Vector6<f64>)> {
        let squared_time = Some(self.twice_timed_hessian.trace() / self.hessian.trace()).filter(|time| *time > 0.0)?;
        let taken = pose.directions * self.timed_hessian;
        let hessian = self.twice_timed_hessian - taken.tr_mul(&taken);
        let gradient = self.timed_gradient - taken.tr_mul(&(pose.directions * self.gradient));
        let twist = Earned::of(&hessian, &(self.noise_hessian * squared_time))?;
        let earned = twist.rows(|share| share / self.variance);
        Some((earned * twist.hessian, -earned * gradient))
    }

    /// The survey as users see it.
    pub fn registration(&self, evidence: &Evidence) -> Registration {
        let failed = Registration { iterations: self.iterations, ..Registration::failed(self.pose) };
        let information = evidence.information() + Matrix6::identity() / UNKNOWN_VARIANCE;
        let Some(information) = information.cholesky().filter(|_| self.inliers > 0) else { return failed };
        Registration {
            converged: self.settled && self.overlap() >= LEAST_OVERLAP,
            inliers: self.inliers,
            overlap: self.overlap(),
            rmse: self.rmse,
            covariance: information.inverse(),
            conditioning: crate::registration::step::conditioning(&self.hessian),
            degenerate: evidence.free_directions > 0,
            score: self.score,
            ..failed
        }
    }
}
