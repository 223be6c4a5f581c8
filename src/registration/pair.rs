//! Registering two raw clouds of any size and unit: centring, scale and thinning.

use super::uncertainty::{Thinned, uncertainty};
use super::{Matcher, Method, Registration, Schedule, check_iterations, check_pose, check_queue};
use crate::cloud::{self, Cloud, Point, evenly_spaced, is_return, median};
use crate::error::require;
use crate::{Backend, Error, Result};
use nalgebra::{Isometry3, Matrix6, Translation3, Vector3};
use serde::{Deserialize, Serialize};

const SCALE_SAMPLE: usize = 4096;
/// Automatic lengths, as shares of the points' median distance from the target's centre.
const VOXEL_SHARE: f32 = 1.0 / 40.0;
const FIRST_GATE_SHARE: f32 = 0.4;
const LAST_GATE_VOXELS: f32 = 3.0;
/// Point-to-point needs no surfaces, and its error is the gap between target points, so those stay dense.
const POINT_TARGET_VOXELS: f32 = 0.25;
const TOLERANCE: f32 = 5e-4;
/// With less overlap than this, pairs this loose mean that the clouds show different places.
const AMPLE_OVERLAP: f64 = 0.8;
const LOOSE: f64 = 0.25;

/// Settings for [`register`]. Lengths are in the clouds' unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegistrationConfig {
    /// The residual to minimise.
    pub method: Method,
    /// The clouds are thinned to one point in each cube of this side. 0 takes it from the target's size.
    pub voxel_size: f32,
    /// The search radius at the start, which then shrinks to three voxels. 0 takes it from the target's size.
    pub max_distance: f32,
    /// The most updates to make.
    pub max_iterations: u32,
    /// The GPU search's queue length in each iteration, the last holding from then on. 0 is exact.
    pub queue: Vec<u8>,
}

impl Default for RegistrationConfig {
    fn default() -> Self {
        Self { method: Method::default(), voxel_size: 0.0, max_distance: 0.0, max_iterations: 200, queue: vec![0] }
    }
}

impl RegistrationConfig {
    fn check(&self) -> Result<()> {
        for (name, length) in [("voxel_size", self.voxel_size), ("max_distance", self.max_distance)] {
            require((0.0..f32::INFINITY).contains(&length), name, length, "positive, or 0 for automatic")?;
        }
        check_iterations(self.max_iterations)?;
        check_queue(&self.queue)
    }

    fn schedule(&self, size: f32, voxel_size: f32) -> Schedule {
        let last_gate = LAST_GATE_VOXELS * voxel_size;
        let first_gate =
            if self.max_distance > 0.0 { self.max_distance } else { last_gate.max(FIRST_GATE_SHARE * size) };
        Schedule::new(first_gate, last_gate.min(first_gate), self.max_iterations)
            .with_method(self.method)
            .with_tolerance(TOLERANCE)
            .with_queue(&self.queue)
    }
}

/// Finds the pose that lays `source` on `target`, starting from the `target_from_source` given as `initial`.
///
/// A cloud without usable points is an error. Clouds that do not overlap give a result that is not converged.
pub fn register(
    source: &Cloud,
    target: &Cloud,
    initial: Isometry3<f64>,
    config: &RegistrationConfig,
    backend: Backend,
) -> Result<Registration> {
    register_with(&mut Matcher::new(backend)?, source, target, initial, config)
}

pub(crate) fn register_with(
    matcher: &mut Matcher,
    source: &Cloud,
    target: &Cloud,
    initial: Isometry3<f64>,
    config: &RegistrationConfig,
) -> Result<Registration> {
    config.check()?;
    check_pose(&initial, "the initial pose")?;
    let (source, source_centre) = centred(source, "source")?;
    let (target, target_centre) = centred(target, "target")?;
    let distances = evenly_spaced(target.len(), SCALE_SAMPLE).map(|i| Vector3::from(target[i]).norm());
    let size = median(distances.filter(|distance| distance.is_normal())).unwrap_or(1.0);
    let voxel_size = if config.voxel_size > 0.0 { config.voxel_size } else { VOXEL_SHARE * size };
    let (thinned_target, dense) = (cloud::thin(&target, voxel_size), config.method == Method::Point);

    let thinned_source = cloud::thin(&source, voxel_size);
    matcher.set_source(&thinned_source)?;
    let dense_target = dense.then(|| cloud::thin(&target, POINT_TARGET_VOXELS * voxel_size));
    matcher.set_target(dense_target.as_ref().unwrap_or(&thinned_target))?;
    let (start, schedule) = (target_centre.inverse() * initial * source_centre, config.schedule(size, voxel_size));
    let mut fit = matcher.align(&[start], &schedule)?[0];

    // Any two street scenes settle somewhere, on their ground. Only the distances to the surfaces tell.
    if dense {
        matcher.set_target(&thinned_target)?;
    }
    let on_surfaces =
        matcher.align(&[fit.target_from_source], &Schedule::new(schedule.last_gate, schedule.last_gate, 1))?[0];
    fit.converged &= on_surfaces.overlap > AMPLE_OVERLAP || on_surfaces.looseness() < LOOSE;
    if config.method == Method::Gicp {
        // GICP's own residual shrinks where the two normals disagree, so it is no distance.
        fit.rmse = on_surfaces.rmse;
    }
    if fit.inliers > 0 {
        // The other methods draw a lidar's rings onto each other, and so can hold a pose that the surfaces would leave.
        let by_planes = match config.method {
            Method::Plane => fit,
            _ => matcher.align(&[start], &schedule.with_method(Method::Plane))?[0],
        };
        let by_planes = if by_planes.inliers > 0 { by_planes } else { fit }.target_from_source;
        let clouds = Thinned { source: &thinned_source, target: &thinned_target, voxel_size, size };
        (fit.covariance, fit.degenerate) = uncertainty(matcher, &clouds, &fit.target_from_source, &by_planes)?;
    }
    Ok(fit.between(source_centre, target_centre))
}

/// The usable points about their middle, and that middle. Turning about it keeps the equations well conditioned.
fn centred(cloud: &Cloud, role: &str) -> Result<(Vec<Point>, Translation3<f64>)> {
    cloud::check_size(cloud.points())?;
    let mut points: Vec<Point> = cloud.points().iter().copied().filter(is_return).collect();
    let middle = |axis: usize| median(evenly_spaced(points.len(), SCALE_SAMPLE).map(|i| points[i][axis]));
    let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(middle) else {
        return Err(Error::Input(format!(
            "the {role} cloud has no usable points: it is empty, or all are NaN or zero"
        )));
    };
    points.iter_mut().for_each(|point| *point = [point[0] - x, point[1] - y, point[2] - z]);
    Ok((points, Vector3::new(x, y, z).cast().into()))
}

impl Registration {
    /// The same result for the clouds as they were before these origins were taken off their points.
    pub(crate) fn between(self, source_origin: Translation3<f64>, target_origin: Translation3<f64>) -> Self {
        let lever = self.target_from_source.rotation * source_origin.vector;
        let mut carry = Matrix6::identity();
        carry.fixed_view_mut::<3, 3>(0, 3).copy_from(&lever.cross_matrix());
        Self {
            target_from_source: target_origin * self.target_from_source * source_origin.inverse(),
            covariance: carry * self.covariance * carry.transpose(),
            ..self
        }
    }
}
