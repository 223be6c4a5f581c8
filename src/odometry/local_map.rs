//! The back end's map as seen from the odom frame: its origin, its keyframes, and the update that is due.

use super::OdometryConfig;
use super::stages::{MapUpdate, Stages};
use crate::Result;
use crate::cloud::Point;
use crate::registration::{Registration, Schedule};
use nalgebra::{Isometry3, Translation3, Vector3};

/// The origin follows the sensor, in steps of this many metres, so that f32 coordinates stay precise.
const ORIGIN_REACH: f64 = 250.0;
/// A keyframe is due after this many voxels of travel, or this much turning.
const KEYFRAME_VOXELS: f64 = 4.0;
const KEYFRAME_TURN: f64 = 10f64.to_radians();
/// A scan with fewer inliers adds little to the map, so keyframes come sooner in proportion.
const DENSE_INLIERS: f64 = 3500.0;

pub(super) struct LocalMap {
    pub stages: Box<dyn Stages>,
    odom_from_map: Translation3<f64>,
    /// `odom_from_sensor` of the newest keyframe; `None` while the map counts as empty.
    newest: Option<Isometry3<f64>>,
    keyframes: u32,
    /// Put off until the pose is out, with its voxel size.
    due: Option<(MapUpdate, f32)>,
}

impl LocalMap {
    pub fn new(stages: Box<dyn Stages>) -> Self {
        Self { stages, odom_from_map: Translation3::identity(), newest: None, keyframes: 0, due: None }
    }

    pub fn is_empty(&self) -> bool {
        self.newest.is_none()
    }

    pub fn clear(&mut self) {
        (self.newest, self.due) = (None, None);
    }

    /// Aligns the keypoints from each `odom_from_sensor`.
    pub fn align(&mut self, starts: &[Isometry3<f64>], schedule: &Schedule) -> Result<Vec<Registration>> {
        let starts: Vec<_> = starts.iter().map(|start| self.odom_from_map.inverse() * start).collect();
        let mut fits = self.stages.align(&starts, schedule)?;
        fits.iter_mut().for_each(|fit| fit.target_from_source = self.odom_from_map * fit.target_from_source);
        Ok(fits)
    }

    pub fn wants_keyframe(&self, fit: &Registration, voxel_size: f32) -> bool {
        let voxels = (KEYFRAME_VOXELS * fit.inliers as f64 / DENSE_INLIERS).clamp(1.0, KEYFRAME_VOXELS);
        self.newest.map(|newest| newest.inv_mul(&fit.target_from_source)).is_none_or(|moved| {
            moved.translation.vector.norm() > voxels * f64::from(voxel_size) || moved.rotation.angle() > KEYFRAME_TURN
        })
    }

    /// Makes the current keypoints a keyframe. They must stay until [`Self::finish_upkeep`].
    pub fn add_keyframe(&mut self, odom_from_sensor: Isometry3<f64>, voxel_size: f32, config: &OdometryConfig) {
        let before = self.odom_from_map;
        if (odom_from_sensor.translation.vector - before.vector).norm() > ORIGIN_REACH {
            self.odom_from_map = odom_from_sensor.translation;
        }
        let map_from_sensor = (self.odom_from_map.inverse() * odom_from_sensor).cast::<f32>();
        self.keyframes = self.keyframes.wrapping_add(1);
        let update = MapUpdate {
            rotation: map_from_sensor.rotation.to_rotation_matrix().into_inner().into(),
            translation: map_from_sensor.translation.into(),
            shift: (before.vector - self.odom_from_map.vector).cast().into(),
            max_range: config.max_range,
            keyframe: self.keyframes,
            keyframes_kept: if self.is_empty() { 0 } else { config.map_keyframes },
        };
        (self.newest, self.due) = (Some(odom_from_sensor), Some((update, voxel_size)));
    }

    pub fn finish_upkeep(&mut self) -> Result<()> {
        self.due.take().map_or(Ok(()), |(update, voxel_size)| self.stages.extend_map(&update, voxel_size))
    }

    /// In the odom frame.
    pub fn points(&mut self) -> Result<Vec<Point>> {
        self.finish_upkeep()?;
        let (points, origin) =
            (if self.is_empty() { Vec::new() } else { self.stages.map_points()? }, self.odom_from_map);
        Ok(points.into_iter().map(|point| (Vector3::from(point) + origin.vector.cast()).into()).collect())
    }
}
