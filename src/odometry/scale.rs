//! What a small sample tells about a scan, and the voxel size that follows from it.

use crate::cloud::{Cloud, Filter, evenly_spaced, median};
use nalgebra::Vector3;

/// Prime, so that the sample does not fall into step with a lidar's rings.
const SAMPLE: usize = 509;
/// The median range in voxels.
pub(super) const VOXELS_PER_RANGE: f32 = 16.0;
const VOXEL_SIZES: (f32, f32) = (0.05, 1.5);
const SMOOTHING: f32 = 0.2;
/// Thinning the map on a new grid costs it points, so the size in use moves only by this factor or more.
const HYSTERESIS: f32 = 1.2;

/// The median range of the points that `filter` keeps, if there are any.
pub(super) fn median_range(cloud: &Cloud, filter: &Filter) -> Option<f32> {
    let points = cloud.points();
    let of_sample = |size| {
        let kept = evenly_spaced(points.len(), size).map(|i| &points[i]).filter(|point| filter.keeps(point));
        median(kept.map(|point| Vector3::from(*point).norm()))
    };
    of_sample(SAMPLE).or_else(|| of_sample(usize::MAX))
}

/// The sweep's start and end in seconds after the stamp, if its points have differing times.
pub(super) fn sweep_times(cloud: &Cloud) -> Option<(f32, f32)> {
    let times = cloud.times()?;
    let sample = evenly_spaced(times.len(), SAMPLE).map(|i| times[i]).filter(|time| time.is_finite());
    let (first, last) = (sample.clone().reduce(f32::min)?, sample.reduce(f32::max)?);
    (last > first).then_some((first, last))
}

/// A voxel size in proportion to the scene, so that one default serves a motorway and a room.
#[derive(Default)]
pub(super) struct VoxelSize {
    smoothed: f32,
    in_use: f32,
}

impl VoxelSize {
    pub fn get(&self) -> f32 {
        self.in_use
    }

    pub fn follow(&mut self, median_range: f32) {
        let wanted = (median_range / VOXELS_PER_RANGE).clamp(VOXEL_SIZES.0, VOXEL_SIZES.1);
        self.smoothed =
            if self.smoothed > 0.0 { self.smoothed * (wanted / self.smoothed).powf(SMOOTHING) } else { wanted };
        if self.smoothed > self.in_use * HYSTERESIS || self.smoothed < self.in_use / HYSTERESIS {
            self.in_use = self.smoothed;
        }
    }
}
