//! The work on points that odometry leaves to a back end.

use super::local_map::Grain;
use super::sweep::Sweep;
use crate::Result;
use crate::cloud::{Filter, Point, ScanView};
use crate::gpu::twin;
use crate::registration::guided::{Course, Guide, Survey};
use bytemuck::{Pod, Zeroable};

/// Map points within this many voxels of each other can share a surface.
pub(super) const SURFACE_VOXELS: f32 = 5.0;

/// How a keyframe enters the map.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MapUpdate {
    /// The columns of `map_from_sensor`.
    pub rotation: [Point; 3],
    pub translation: Point,
    /// Added to the map's points when its origin moves.
    pub shift: Point,
    pub max_range: f32,
    /// Counts up, and wraps.
    pub keyframe: u32,
    pub keyframes_kept: u32,
}
twin!(MapUpdate = local_map::MapUpdate {
    rotation = map_from_sensor.rotation, translation = map_from_sensor.translation, shift, max_range, keyframe,
    keyframes_kept,
});

/// Holds the current scan's keypoints and the local map, whose frame is odom's with a nearby origin.
pub(super) trait Stages: Send {
    /// Filters and thins a scan into the keypoints.
    fn prepare(&mut self, scan: ScanView, filter: &Filter) -> Result<()>;
    /// Corrects the keypoints for motion, starting afresh from those prepared.
    fn deskew(&mut self, sweep: &Sweep) -> Result<()>;
    /// Aligns the keypoints to the map from each guide, whose start is a `map_from_sensor`.
    fn align(&mut self, guides: &[Guide], course: &Course) -> Result<Vec<Survey>>;
    /// Merges the keypoints into the map, where older points win their voxels.
    fn extend_map(&mut self, update: &MapUpdate, grain: Grain) -> Result<()>;
    fn keypoints(&mut self) -> Result<Vec<Point>>;
    fn map_points(&mut self) -> Result<Vec<Point>>;
    /// Waits for work that the other stages only queued.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }
}
