//! What the pairs look like at the end of a guided run.

use super::Course;
use crate::registration::step::{self, FEWEST_PAIRS, PAIRS, SQUARED_ERROR, Sums};
use nalgebra::{Isometry3, Matrix3, Matrix6, Vector6};

/// Four sets of sums, as in kernels/guided.cu. The first is a Gauss-Newton pass. The second starts with the Hessian
/// that the normals' noise alone would give. In the other two each pair counts by its time, and by the square of that.
pub(super) type Findings = [Sums<f64>; 4];
/// In the first set: how far the squared kernels were widened.
pub(super) const WIDENING: usize = 31;
/// In the second set.
pub(super) const UNWEIGHTED: usize = 21;
pub(super) const INLIERS: usize = 27;
pub(super) const PLAIN_ERROR: usize = 28;
pub(super) const LIKELIHOOD: usize = 29;

/// Errors of neighbouring pairs go together, since they share target points, normals and one beam's calibration.
/// So the variance of a pose is this many times what independent pairs would give.
const CORRELATION: f64 = 1.5;
/// A simulator's exact ranges still leave a share of the usual error, from corners and from rounding.
const LEAST_NOISE: f64 = 0.25;
/// Added to the share of the points that face each way, so that a direction with next to none counts as one with few.
const FEW_FACING: f64 = 0.003;
/// The share of the points near a surface that lie on it at a wrong pose.
const BY_CHANCE: f64 = 0.3;

/// The outcome of one run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Survey {
    pub pose: Isometry3<f64>,
    pub iterations: u32,
    pub settled: bool,
    /// The source points used, and those of them with a partner.
    pub sampled: usize,
    pub inliers: usize,
    pub rmse: f64,
    /// The share of the sampled points that lie on a surface.
    pub score: f64,
    /// The variance that turns the sums into information.
    pub(super) variance: f64,
    pub(super) hessian: Matrix6<f64>,
    pub(super) gradient: Vector6<f64>,
    pub(super) noise_hessian: Matrix6<f64>,
    /// The rest of the normal equations of the pose and the velocities together.
    pub(super) timed_hessian: Matrix6<f64>,
    pub(super) timed_gradient: Vector6<f64>,
    pub(super) twice_timed_hessian: Matrix6<f64>,
    /// The translation block of the Hessian if every pair lay on its surface.
    unweighted: Matrix3<f64>,
}

impl Survey {
    pub(super) fn new(
        pose: Isometry3<f64>,
        findings: &Findings,
        sampled: usize,
        iterations: u32,
        settled: bool,
        course: &Course,
    ) -> Self {
        let is_sound = findings[0][PAIRS] >= FEWEST_PAIRS && findings.as_flattened().iter().all(|sum| sum.is_finite());
        let [fit, checks, timed, twice_timed] = if is_sound { findings } else { &[[0.0; 32]; 4] };
        let least_variance = (LEAST_NOISE * f64::from(course.noise)).powi(2);
        let upper = &checks[UNWEIGHTED..];
        Self {
            pose,
            iterations,
            settled: settled && is_sound,
            sampled,
            inliers: checks[INLIERS] as usize,
            rmse: (checks[PLAIN_ERROR] / fit[PAIRS].max(1.0)).sqrt(),
            score: (checks[LIKELIHOOD] / sampled.max(1) as f64).min(1.0),
            variance: CORRELATION * (fit[SQUARED_ERROR] / checks[LIKELIHOOD]).max(least_variance),
            hessian: step::hessian(fit),
            gradient: step::gradient(fit),
            noise_hessian: step::hessian(checks),
            timed_hessian: step::hessian(timed),
            timed_gradient: step::gradient(timed),
            twice_timed_hessian: step::hessian(twice_timed),
            unweighted: Matrix3::from_fn(|row, column| {
                upper[row.min(column) * (5 - row.min(column)) / 2 + row.max(column)]
            }),
        }
    }

    pub fn overlap(&self) -> f64 {
        self.inliers as f64 / self.sampled.max(1) as f64
    }

    fn facing(&self, sums: Matrix3<f64>, few: f64) -> f64 {
        (sums / self.sampled.max(1) as f64 + Matrix3::identity() * few).determinant().ln()
    }

    /// The logarithm of the share of the points that lie on a surface, summed over the three ways that it may face.
    /// Ground fits at almost any pose, and so must count no more than the few things that stand on it.
    pub fn support(&self) -> f64 {
        self.facing(self.hessian.fixed_view::<3, 3>(0, 0).into(), FEW_FACING * BY_CHANCE)
    }

    /// The same for the share that they make of all points near such a surface. Points that the target has not seen
    /// lower the support, but only points that contradict it lower this.
    pub fn agreement(&self) -> f64 {
        self.support() - self.facing(self.unweighted, FEW_FACING)
    }
}
