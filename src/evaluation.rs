//! How far an estimated path is from a reference.

use crate::{Error, Result};
use nalgebra::{Isometry3, Matrix3, Rotation3, UnitQuaternion, Vector3};
use serde::Serialize;

/// KITTI's segments are 1 to 8 times this many metres long.
const SEGMENT_LENGTH: f64 = 100.0;
const SEGMENT_MULTIPLES: u32 = 8;
/// On a path under two such segments, they are multiples of this share of it instead.
const SHORT_PATH_SHARE: f64 = 0.1;
/// A path shorter than this many metres is a standstill, and has no error per distance.
const MIN_PATH_LENGTH: f64 = 1.0;
/// Body axes that differ by more than this many degrees are another convention, such as KITTI's camera, not an error.
const OTHER_AXES_ANGLE: f64 = 20.0;

/// The RMSE of positions in metres, after the rigid alignment (without scale) that makes it least.
///
/// ```
/// use scantrack::nalgebra::Isometry3;
/// let estimate = [Isometry3::translation(0.0, 0.0, 0.0), Isometry3::translation(2.0, 0.0, 0.0)];
/// let reference = [Isometry3::translation(5.0, 0.0, 0.0), Isometry3::translation(5.0, 1.0, 0.0)];
/// assert!((scantrack::absolute_trajectory_error(&estimate, &reference)? - 0.5).abs() < 1e-9);
/// # Ok::<(), scantrack::Error>(())
/// ```
pub fn absolute_trajectory_error(estimate: &[Isometry3<f64>], reference: &[Isometry3<f64>]) -> Result<f64> {
    if estimate.is_empty() || estimate.len() != reference.len() {
        return Err(Error::Input(format!("cannot compare {} poses with {}", estimate.len(), reference.len())));
    }
    let alignment = align(estimate, reference);
    let squared = |(a, b): (&Isometry3<f64>, &Isometry3<f64>)| {
        (a.translation.vector - (alignment * b).translation.vector).norm_squared()
    };
    Ok((estimate.iter().zip(reference).map(squared).sum::<f64>() / estimate.len() as f64).sqrt())
}

/// The transform that lays the reference's positions best on the estimate's.
pub(crate) fn align(estimate: &[Isometry3<f64>], reference: &[Isometry3<f64>]) -> Isometry3<f64> {
    let centre = |poses: &[Isometry3<f64>]| {
        poses.iter().map(|pose| pose.translation.vector).sum::<Vector3<f64>>() / poses.len() as f64
    };
    let (to, from) = (centre(estimate), centre(reference));
    let pairs = estimate.iter().zip(reference);
    let rotation = best_rotation(
        pairs.map(|(a, b)| (a.translation.vector - to) * (b.translation.vector - from).transpose()).sum(),
    );
    Isometry3::from_parts((to - rotation * from).into(), rotation)
}

/// Kabsch's solution: the rotation that best turns each `b` into its `a`, from the sum of `a bᵀ`.
fn best_rotation(correlation: Matrix3<f64>) -> UnitQuaternion<f64> {
    const MAX_ITERATIONS: usize = 1000;
    let Some((Some(u), Some(v_t))) =
        correlation.try_svd(true, true, f64::EPSILON, MAX_ITERATIONS).map(|svd| (svd.u, svd.v_t))
    else {
        return UnitQuaternion::identity();
    };
    let unmirror = Matrix3::from_diagonal(&Vector3::new(1.0, 1.0, (u * v_t).determinant().signum()));
    Rotation3::from_matrix_unchecked(u * unmirror * v_t).into()
}

/// The mean drift over segments of the path, as the KITTI benchmark defines it.
#[derive(Debug, Serialize)]
pub(crate) struct RelativeError {
    pub translation_percent: f64,
    pub rotation_deg_per_100m: f64,
    /// The shortest segment in metres; the others are its multiples.
    pub segment_m: f64,
    /// Whether the reference's body axes were turned to match the estimate's first.
    pub axes_fitted: bool,
}

/// The motion over one stretch of the path, in the body frame at its start.
struct Segment {
    estimate: Isometry3<f64>,
    reference: Isometry3<f64>,
    length: f64,
}

impl RelativeError {
    pub fn of(estimate: &[Isometry3<f64>], reference: &[Isometry3<f64>]) -> Option<Self> {
        let distances = distances(reference);
        let total = *distances.last().filter(|&&total| total >= MIN_PATH_LENGTH)?;
        let segment_m = if total >= 2.0 * SEGMENT_LENGTH { SEGMENT_LENGTH } else { total * SHORT_PATH_SHARE };
        let segment = |(start, multiple): (usize, u32)| {
            let end =
                distances.partition_point(|&distance| distance < distances[start] + segment_m * f64::from(multiple));
            let length = distances.get(end)? - distances[start];
            let motion = |poses: &[Isometry3<f64>]| poses[start].inv_mul(&poses[end]);
            Some(Segment { estimate: motion(estimate), reference: motion(reference), length })
        };
        let starts =
            (0..distances.len()).flat_map(|start| (1..=SEGMENT_MULTIPLES).map(move |multiple| (start, multiple)));
        let segments: Vec<Segment> = starts.filter_map(segment).collect();

        let axes = fit_axes(&segments);
        let [as_given, turned] = [UnitQuaternion::identity(), axes].map(|axes| mean_drift(&segments, axes));
        // On a straight path the fit is free to roll, so a large angle alone proves nothing.
        let axes_fitted = axes.angle().to_degrees() > OTHER_AXES_ANGLE && turned.0 < as_given.0 / 2.0;
        let (translation, rotation) = if axes_fitted { turned } else { as_given };
        Some(Self {
            translation_percent: translation * 100.0,
            rotation_deg_per_100m: rotation.to_degrees() * 100.0,
            segment_m,
            axes_fitted,
        })
    }
}

/// The distance travelled up to each pose.
pub(crate) fn distances(poses: &[Isometry3<f64>]) -> Vec<f64> {
    let previous = poses.iter().take(1).chain(poses);
    let steps = poses.iter().zip(previous).map(|(to, from)| (to.translation.vector - from.translation.vector).norm());
    let accumulate = |total: &mut f64, step| {
        *total += step;
        Some(*total)
    };
    steps.scan(0.0, accumulate).collect()
}

/// The rotation from the reference's body axes to the estimate's that best explains how both moved and turned.
fn fit_axes(segments: &[Segment]) -> UnitQuaternion<f64> {
    let correlation = |Segment { estimate, reference, length }: &Segment| {
        estimate.translation.vector * reference.translation.vector.transpose() / (length * length)
            + estimate.rotation.imag()
                * reference.rotation.imag().transpose()
                * (estimate.rotation.w * reference.rotation.w)
    };
    best_rotation(segments.iter().map(correlation).sum())
}

/// The mean error in translation and in rotation per metre.
fn mean_drift(segments: &[Segment], axes: UnitQuaternion<f64>) -> (f64, f64) {
    let axes = Isometry3::from_parts(Default::default(), axes);
    segments.iter().fold((0.0, 0.0), |(translation, rotation), segment| {
        let error = (axes * segment.reference * axes.inverse()).inv_mul(&segment.estimate);
        let weight = 1.0 / (segment.length * segments.len() as f64);
        (translation + error.translation.vector.norm() * weight, rotation + error.rotation.angle() * weight)
    })
}
