//! Odometry's settings.

use crate::Result;
use crate::cloud::{Filter, Point};
use crate::error::require;
use crate::registration::{check_iterations, check_queue};
use serde::{Deserialize, Serialize};

/// Settings for [`super::Odometry`]. The defaults are meant for every lidar and scene. Lengths are in metres.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OdometryConfig {
    /// Nearer points are dropped.
    pub min_range: f32,
    /// Farther points are dropped, from scans and from the local map.
    pub max_range: f32,
    /// Scans and the map hold one point in each cube of this side. 0 follows the size of the scene.
    pub voxel_size: f32,
    /// Whether to undo the motion during a sweep, where points have a time.
    pub deskew: bool,
    /// A point leaves the local map after this many keyframes.
    pub map_keyframes: u32,
    /// The most ICP updates in each stage of alignment.
    pub max_iterations: u32,
    /// The GPU search's queue length in each iteration, the last holding from then on. 0 is exact.
    pub queue: Vec<u8>,
    /// The lower corner of a box in the sensor's frame that masks the robot's own body.
    pub body_min: Point,
    /// The upper corner of that box.
    pub body_max: Point,
}

impl Default for OdometryConfig {
    fn default() -> Self {
        Self {
            min_range: 0.5,
            max_range: 100.0,
            voxel_size: 0.0,
            deskew: true,
            map_keyframes: 50,
            max_iterations: 30,
            queue: vec![0],
            body_min: [0.0; 3],
            body_max: [0.0; 3],
        }
    }
}

impl OdometryConfig {
    pub(super) fn check(&self) -> Result<()> {
        let &Self { min_range, max_range, voxel_size, map_keyframes, body_min, body_max, .. } = self;
        require(min_range >= 0.0, "min_range", min_range, "0 or more")?;
        require(
            max_range > min_range && max_range <= 1e4,
            "max_range",
            max_range,
            "above `min_range`, and at most 10000",
        )?;
        let voxel_fits = voxel_size == 0.0 || (1e-3..=100.0).contains(&voxel_size);
        require(voxel_fits, "voxel_size", voxel_size, "from 0.001 to 100, or 0 for automatic")?;
        require((1..=1000).contains(&map_keyframes), "map_keyframes", map_keyframes, "from 1 to 1000")?;
        let is_box = (0..3).all(|axis| body_min[axis] <= body_max[axis]);
        require(is_box, "body_max", body_max, "at least `body_min` on each axis")?;
        check_iterations(self.max_iterations)?;
        check_queue(&self.queue)
    }

    pub(super) fn filter(&self, voxel_size: f32) -> Filter {
        // Never quite zero: drivers write "no return" as the origin.
        let min_range = self.min_range.max(1e-6);
        Filter { voxel_size, min_range, max_range: self.max_range, body_min: self.body_min, body_max: self.body_max }
    }
}
