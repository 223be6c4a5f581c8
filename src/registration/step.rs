//! The sums over all pairs, and the ICP update that follows from them. Twin of kernels/step.cuh.

use super::Registration;
use nalgebra::{Isometry3, Matrix3, Matrix6, Rotation3, Vector3, Vector6};

/// A Gauss-Newton pass starts with the Hessian's upper triangle by rows, then the gradient.
/// A point-to-point pass starts with the weighted sums of p, q and q pᵀ instead.
pub(super) type Sums<T> = [T; 32];
pub(super) const GRADIENT: usize = 21;
pub(super) const PAIRS: usize = 27;
pub(super) const SQUARED_ERROR: usize = 28;
pub(super) const WEIGHT: usize = 29;
pub(super) const SQUARED_LEVER: usize = 30;

/// A pose has six unknowns.
pub(super) const FEWEST_PAIRS: f64 = 6.0;
/// A pose that settles with less of the source near the target than this is a coincidence.
pub(super) const LEAST_OVERLAP: f64 = 0.1;
/// The variance reported for a direction about which the pairs say nothing.
pub(super) const UNKNOWN_VARIANCE: f64 = 1e6;

/// `lever` runs from the source's origin to the point.
#[inline(always)]
pub(super) fn add_hessian(sums: &mut Sums<f32>, lever: Vector3<f32>, weight: Matrix3<f32>) {
    let turn = -lever.cross_matrix();
    let mixed = weight * turn;
    let turning = turn.transpose() * mixed;
    #[rustfmt::skip]
    let terms = [
        weight.m11, weight.m12, weight.m13, mixed.m11, mixed.m12, mixed.m13,
        weight.m22, weight.m23, mixed.m21, mixed.m22, mixed.m23,
        weight.m33, mixed.m31, mixed.m32, mixed.m33,
        turning.m11, turning.m12, turning.m13, turning.m22, turning.m23, turning.m33,
    ];
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

pub(super) fn add_normal_equations(
    sums: &mut Sums<f32>,
    lever: Vector3<f32>,
    residual: Vector3<f32>,
    weight: Matrix3<f32>,
) {
    add_hessian(sums, lever, weight);
    let pull = weight * residual;
    sums[GRADIENT..].iter_mut().zip(pull.iter().chain(&lever.cross(&pull))).for_each(|(sum, term)| *sum += term);
}

pub(super) fn add_moments(sums: &mut Sums<f32>, source: Vector3<f32>, target: Vector3<f32>, weight: f32) {
    let product = target * source.transpose();
    sums.iter_mut().zip(source.iter().chain(&target).chain(&product)).for_each(|(sum, term)| *sum += weight * term);
}

pub(super) fn hessian(sums: &Sums<f64>) -> Matrix6<f64> {
    Matrix6::from_fn(|row, column| {
        let (row, column) = (row.min(column), row.max(column));
        sums[row * (11 - row) / 2 + column]
    })
}

pub(super) fn gradient(sums: &Sums<f64>) -> Vector6<f64> {
    Vector6::from_column_slice(&sums[GRADIENT..PAIRS])
}

/// How firmly the weakest direction of translation is held, over the firmest.
pub(super) fn conditioning(hessian: &Matrix6<f64>) -> f64 {
    let principal = hessian.fixed_view::<3, 3>(0, 0).symmetric_eigenvalues();
    (principal.min() / principal.max()).max(0.0)
}

/// About how far a step moves the points.
pub(super) fn length(step: &Vector6<f64>, sums: &Sums<f64>) -> f32 {
    let (shift, turn) = (step.fixed_rows::<3>(0), step.fixed_rows::<3>(3));
    (shift.norm_squared() + turn.norm_squared() * sums[SQUARED_LEVER] / sums[WEIGHT]).sqrt() as f32
}

/// A step is a shift of the source's origin, then a turn about it in the target's axes.
/// `travelled` is the sum of the steps so far, which a spring of stiffness `prior` pulls back.
pub(super) fn gauss_newton_step(sums: &Sums<f64>, travelled: &Vector6<f64>, prior: f64) -> Option<Vector6<f64>> {
    let stiffness = Vector6::from_fn(|i, _| prior * sums[if i < 3 { WEIGHT } else { SQUARED_LEVER }]);
    let gradient = gradient(sums) + stiffness.component_mul(travelled);
    Some(-(hessian(sums) + Matrix6::from_diagonal(&stiffness)).cholesky()?.solve(&gradient))
}

/// Centralises the pairs, and takes the rotation from the SVD of their cross-covariance.
pub(super) fn point_to_point_step(sums: &Sums<f64>) -> Option<Vector6<f64>> {
    let means = sums.map(|sum| sum / sums[WEIGHT]);
    let (source_centre, target_centre) = (Vector3::from_row_slice(&means[..3]), Vector3::from_row_slice(&means[3..6]));
    let covariance = Matrix3::from_column_slice(&means[6..15]) - target_centre * source_centre.transpose();
    let svd = covariance.try_svd(true, true, f64::EPSILON, 100)?;
    let (mut u, v_t) = (svd.u?, svd.v_t?);
    if (u * v_t).determinant() < 0.0 {
        u.column_mut(2).neg_mut();
    }
    let on_a_line = svd.singular_values.y <= 1e-6 * svd.singular_values.x;
    let rotation = if on_a_line { Rotation3::identity() } else { Rotation3::from_matrix_unchecked(u * v_t) };
    let (shift, turn) =
        (target_centre - rotation * source_centre, nalgebra::UnitQuaternion::from(rotation).scaled_axis());
    Some(Vector6::new(shift.x, shift.y, shift.z, turn.x, turn.y, turn.z))
}

impl Registration {
    /// From the Gauss-Newton sums at the final pose, over `sampled` source points.
    pub(super) fn from_sums(
        pose: Isometry3<f64>,
        sums: &Sums<f64>,
        sampled: usize,
        iterations: u32,
        settled: bool,
    ) -> Self {
        if sums[PAIRS] < FEWEST_PAIRS || !sums.iter().all(|sum| sum.is_finite()) {
            return Self { iterations, ..Self::failed(pose) };
        }
        let (hessian, overlap) = (hessian(sums), sums[PAIRS] / sampled as f64);
        let variance = sums[SQUARED_ERROR].max(0.0) / sums[PAIRS];
        let information = hessian / variance.max(f64::EPSILON) + Matrix6::identity() / UNKNOWN_VARIANCE;
        let unknown = Self::failed(pose).covariance;
        Self {
            target_from_source: pose,
            converged: settled && overlap >= LEAST_OVERLAP,
            iterations,
            inliers: sums[PAIRS] as usize,
            overlap,
            rmse: variance.sqrt(),
            covariance: information.cholesky().map_or(unknown, |factor| factor.inverse()),
            conditioning: conditioning(&hessian),
            degenerate: false,
            score: sums[WEIGHT] / sampled as f64,
        }
    }

    /// The robust weight that the inliers lack: small where they lie on the target, large where they are merely near it.
    pub(crate) fn looseness(&self) -> f64 {
        1.0 - self.score / self.overlap.max(f64::MIN_POSITIVE)
    }

    /// A pose that holds by definition, such as that of a first scan.
    pub(crate) fn given(pose: Isometry3<f64>) -> Self {
        let covariance = Matrix6::identity() / UNKNOWN_VARIANCE;
        Self {
            converged: true,
            overlap: 1.0,
            covariance,
            conditioning: 1.0,
            degenerate: false,
            score: 1.0,
            ..Self::failed(pose)
        }
    }

    /// A pose that nothing supports.
    pub(crate) fn failed(pose: Isometry3<f64>) -> Self {
        Self {
            target_from_source: pose,
            converged: false,
            iterations: 0,
            inliers: 0,
            overlap: 0.0,
            rmse: 0.0,
            covariance: Matrix6::identity() * UNKNOWN_VARIANCE,
            conditioning: 0.0,
            degenerate: true,
            score: 0.0,
        }
    }
}
