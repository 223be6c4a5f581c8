//! The size and shape of the scene, and the voxel size that follows from them.

use crate::cloud::{Point, median, thin};
use nalgebra::{Matrix3, Vector3};

/// Each occupied cube of this side has one vote, so that a near thing counts by its size and not by its returns.
const CELL: f32 = 1.0;
/// The median range of those cubes, in voxels.
const VOXELS_PER_RANGE: f32 = 32.0;
/// A smaller voxel's neighbourhood is lost in the noise of the ranges.
const VOXEL_SIZES: (f32, f32) = (0.12, 1.5);
const SMOOTHING: f32 = 0.3;
/// Thinning the map on a new grid costs it points, so the size in use moves only by this factor or more.
const HYSTERESIS: f32 = 1.2;
/// Points whose distance from one plane is less than this share of their range come from a 2D scanner.
const FLAT: f64 = 1e-3;

/// A voxel size in proportion to the scene, so that one default serves a motorway and a room.
#[derive(Clone, Copy, Default)]
pub(super) struct Scale {
    smoothed: f32,
    /// 0 until there has been a scan.
    pub voxel_size: f32,
    /// The direction in which the scene is thinnest, in the sensor's axes: on the ground, up.
    pub thinnest: Vector3<f64>,
    /// Whether the scene has no extent at all that way.
    pub is_planar: bool,
}

impl Scale {
    /// Takes in the usable points of a scan, thinned or not.
    pub fn follow(&mut self, points: &[Point]) {
        let cells: Vec<Vector3<f32>> = thin(points, CELL).into_iter().map(Vector3::from).collect();
        let Some(range) = median(cells.iter().map(|cell| cell.norm())) else { return };
        let wanted = (range / VOXELS_PER_RANGE).clamp(VOXEL_SIZES.0, VOXEL_SIZES.1);
        self.smoothed =
            if self.smoothed > 0.0 { self.smoothed * (wanted / self.smoothed).powf(SMOOTHING) } else { wanted };
        if self.smoothed > self.voxel_size * HYSTERESIS || self.smoothed < self.voxel_size / HYSTERESIS {
            self.voxel_size = self.smoothed;
        }

        let moments: Matrix3<f64> = cells.iter().map(|cell| cell.cast() * cell.cast().transpose()).sum();
        let principal = moments.symmetric_eigen();
        let (axis, least) = principal.eigenvalues.argmin();
        self.thinnest = principal.eigenvectors.column(axis).into();
        self.is_planar = least < FLAT * FLAT * moments.trace();
    }
}

/// The median range of a scene for which this is the voxel size.
pub(super) fn range_of(voxel_size: f64) -> f64 {
    voxel_size * f64::from(VOXELS_PER_RANGE)
}
