//! What one pair measures, and how surely. Twin of `Residual` in kernels/guided.cu.

use super::Course;
use crate::registration::surface::Surface;
use nalgebra::Vector3;

/// Below this sine a surface is seen edge-on: its points are one beam's trace across several real surfaces.
const GRAZING: f32 = 0.02;
/// The cosines between a line and the ray at which it is an edge that runs away from the sensor, such as a rail.
/// A line across the ray is only one beam's trace.
const RECEDING: (f32, f32) = (0.3, 0.9995);
/// The variance of the angle by which the side of such an edge may face another way than towards the sensor.
const EDGE_TILT: f32 = 0.1;
/// The neighbours' sum of squares across a line, over their variance.
const EDGE_FREEDOM: f32 = 8.0;
/// The share of the neighbours' scatter that a pair shows: its two points are closer together than they are.
const SCATTER_SHARE: f32 = 0.3;
/// The kernel covers this many standard deviations of a surface's unevenness, squared.
const COVERED_UNEVENNESS: f32 = 16.0;
/// The variance of a lone point's partner along each axis, in squared gates, and the share of its pull that is chance.
const LONE_SCATTER: f32 = 0.1;
const LONE_DOUBT: f32 = 0.5;

/// A pair's distance along one normal.
pub(super) struct Residual {
    pub normal: Vector3<f32>,
    pub distance: f32,
    /// The least variance of a distance over that of this one.
    pub precision: f32,
    /// What the surface's own unevenness adds to the squared kernel.
    pub slack: f32,
    /// The standard deviations of the normal, towards each tangent.
    pub tilts: [Vector3<f32>; 2],
}

impl Residual {
    /// Of a point that lies at `lever` from the source's origin, and at `offset` from its partner on `surface`.
    #[inline(always)]
    pub fn of(surface: &Surface, lever: &Vector3<f32>, offset: &Vector3<f32>, course: &Course) -> Option<Self> {
        let (range, range_variance, has_rays) = (lever.norm(), course.noise * course.noise, course.usual_range > 0.0);
        let ray = lever / range;
        let along = surface.axis.dot(&ray);
        let (normal, scatter, tilt) = if surface.is_wide() {
            if has_rays && surface.normal.dot(&ray).abs() < GRAZING {
                return None;
            }
            (surface.normal, surface.thickness, surface.thickness.max(range_variance) / surface.width)
        } else if has_rays && (RECEDING.0..RECEDING.1).contains(&along.abs()) {
            ((ray - surface.axis * along).normalize(), surface.width / EDGE_FREEDOM, EDGE_TILT)
        } else {
            return None;
        };
        let lengthwise = scatter.max(range_variance) / surface.length;
        let tilts = [normal.cross(&surface.axis) * tilt.sqrt(), surface.axis * lengthwise.sqrt()];
        let by_tilts = tilts[0].dot(offset).powi(2) + tilts[1].dot(offset).powi(2);
        // Near things fill more voxels than their share of the view warrants, and are the likeliest to move.
        let nearness = if has_rays { (range / course.usual_range).min(1.0) } else { 1.0 };
        Some(Self::new(normal, offset, SCATTER_SHARE * scatter + by_tilts, nearness, tilts, course))
    }

    /// Along one axis, from a partner that has too few neighbours for a surface.
    pub fn of_lone_point(axis: usize, offset: &Vector3<f32>, course: &Course) -> Self {
        let normal = Vector3::ith(axis, 1.0);
        let tilts = [normal * LONE_DOUBT, Vector3::zeros()];
        Self::new(normal, offset, LONE_SCATTER * course.gate * course.gate, 1.0, tilts, course)
    }

    /// `unevenness` is the variance that the surface adds to the distance.
    #[inline(always)]
    fn new(
        normal: Vector3<f32>,
        offset: &Vector3<f32>,
        unevenness: f32,
        weight: f32,
        tilts: [Vector3<f32>; 2],
        course: &Course,
    ) -> Self {
        let precision = weight * course.least_variance / (course.least_variance + unevenness);
        Self { normal, distance: normal.dot(offset), precision, slack: COVERED_UNEVENNESS * unevenness, tilts }
    }

    /// The same pair's distance from the plane of a 2D scanner, whose normal is exact.
    pub fn across(&self, plane: Vector3<f32>, offset: &Vector3<f32>) -> Self {
        Self { normal: plane, distance: plane.dot(offset), tilts: [Vector3::zeros(); 2], ..*self }
    }
}
