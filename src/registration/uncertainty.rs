//! How far the result of [`super::register`] can be trusted.

use super::Matcher;
use super::guided::{Course, Guide, step_between};
use crate::Result;
use crate::cloud::Point;
use nalgebra::{Isometry3, Matrix3, Matrix6, Vector3, Vector6};

/// The clouds may be in any unit, so their noise too is a share of the voxel.
const NOISE_VOXELS: f32 = 0.08;
const ITERATIONS: u32 = 30;
const TOLERANCE: f32 = 0.01;
/// Errors of the target's surfaces cancel between two steps of odometry, but stay whole in one registration.
const UNCANCELLED: f64 = 3.0;
/// Noise tilts a free direction a little, so an error along it leaks into the firm ones.
const LEAK: f64 = 1.3;
/// Points whose distance from one plane is less than this share of their spread come from a 2D scanner.
const FLAT: f64 = 1e-3;

/// Two centred clouds, thinned to `voxel_size`. `size` is the target's.
pub(super) struct Thinned<'a> {
    pub source: &'a [Point],
    pub target: &'a [Point],
    pub voxel_size: f32,
    pub size: f32,
}

/// The covariance of `pose`, and whether a direction is free. Whatever the method, it is the covariance of the pose near
/// `by_planes` that best fits the target's surfaces, plus the squares of the steps from `pose` by way of `by_planes` to it.
/// `matcher` holds the clouds.
pub(super) fn uncertainty(
    matcher: &mut Matcher,
    clouds: &Thinned,
    pose: &Isometry3<f64>,
    by_planes: &Isometry3<f64>,
) -> Result<(Matrix6<f64>, bool)> {
    let plane = plane_of(clouds.source).and(plane_of(clouds.target));
    if let Some(normal) = plane {
        // A 2D scan's lines stand for walls.
        let layer = |side: f32| clouds.target.iter().map(move |point| Vector3::from(*point) + normal * side);
        let layers = [0.0, -clouds.voxel_size, clouds.voxel_size].into_iter().flat_map(layer);
        matcher.set_target(&layers.map(Point::from).collect::<Vec<_>>())?;
    }
    let course =
        Course::new(clouds.voxel_size, NOISE_VOXELS * clouds.voxel_size, plane.unwrap_or_default().into(), &[]);
    // No pose is off by more than the clouds' size, or a radian.
    let variances = Vector6::from_fn(|axis, _| if axis < 3 { f64::from(clouds.size).powi(2) } else { 1.0 });
    let vague = Matrix6::from_diagonal(&variances.map(f64::recip));
    let (zero, gradient) = (Matrix6::zeros(), Vector6::zeros());
    let mut guide = Guide { start: *by_planes, information: zero, gradient, spread: zero };
    guide.information = matcher.survey(&guide, &course)?.evidence().hold + vague;
    let best = matcher.survey(&guide, &course.iterating(ITERATIONS, u32::MAX, TOLERANCE))?;
    let squared = |gap: Vector6<f64>| gap * gap.transpose();
    let gaps = squared(step_between(pose, by_planes)) + squared(step_between(by_planes, &best.pose));
    let evidence = best.evidence();
    let widening = if evidence.free_directions > 0 { UNCANCELLED * LEAK } else { UNCANCELLED };
    let covariance = (evidence.information() / widening + vague).cholesky().map(|root| root.inverse());
    Ok((covariance.unwrap_or(Matrix6::from_diagonal(&variances)) + gaps, evidence.free_directions > 0))
}

/// The normal of the plane that holds all points, if there is one.
fn plane_of(points: &[Point]) -> Option<Vector3<f32>> {
    let points = points.iter().map(|point| Vector3::from(*point).cast::<f64>());
    let mean = points.clone().sum::<Vector3<f64>>() / points.len() as f64;
    let scatter: Matrix3<f64> = points.map(|point| (point - mean) * (point - mean).transpose()).sum();
    let principal = scatter.try_symmetric_eigen(1e-12, 100)?;
    let (axis, least) = principal.eigenvalues.argmin();
    (least < FLAT * FLAT * scatter.trace()).then(|| principal.eigenvectors.column(axis).into_owned().cast())
}
