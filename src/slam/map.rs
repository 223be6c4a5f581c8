//! The result of mapping.

use super::graph::Edge;
use super::submap::Submap;
use super::{GridConfig, OccupancyGrid, Pose};
use crate::Result;
use crate::cloud::{Point, median, thin};
use nalgebra::{Isometry3, Point3};
use rayon::prelude::*;
use std::sync::Arc;

/// Submaps at their corrected poses, and the corrected path. The frame is odometry's at the start of the run.
#[derive(Clone)]
pub struct Map {
    pub(crate) submaps: Vec<PlacedSubmap>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) stamps: Vec<i64>,
    pub(crate) path: Vec<Pose>,
}

#[derive(Clone)]
pub(crate) struct PlacedSubmap {
    pub submap: Arc<Submap>,
    pub pose: Pose,
    /// The scan that was taken at the submap's origin.
    pub scan: usize,
}

impl Map {
    /// map_from_sensor of every scan.
    pub fn path(&self) -> &[Isometry3<f64>] {
        &self.path
    }

    /// The stamp of every scan, in nanoseconds.
    pub fn stamps(&self) -> &[i64] {
        &self.stamps
    }

    /// For each closed loop, a scan of the earlier visit and one of the later.
    pub fn loops(&self) -> Vec<[usize; 2]> {
        let loops = self.edges.iter().filter(|edge| edge.is_loop());
        loops.map(|edge| [edge.from, edge.to].map(|node| self.submaps[node].scan)).collect()
    }

    /// All points, thinned where submaps overlap.
    pub fn cloud(&self) -> Vec<Point> {
        let placed = self.submaps.par_iter().map(|placed| {
            let place = placed.placement();
            placed.submap.points.iter().map(|&point| place(point)).collect::<Vec<_>>()
        });
        thin(&placed.collect::<Vec<_>>().concat(), self.voxel_size())
    }

    /// A slice of the map as an occupancy grid.
    pub fn grid(&self, config: &GridConfig) -> Result<OccupancyGrid> {
        config.validate()?;
        Ok(OccupancyGrid::of(self, config))
    }

    /// The median over the submaps; 1 m if there is none.
    pub(super) fn voxel_size(&self) -> f32 {
        median(self.submaps.iter().map(|placed| placed.submap.voxel_size())).unwrap_or(1.0)
    }
}

impl PlacedSubmap {
    /// Takes points from the submap's frame to the map's.
    pub(super) fn placement(&self) -> impl Fn(Point) -> Point + use<> {
        let pose = self.pose.cast::<f32>();
        let rotation = pose.rotation.to_rotation_matrix();
        move |point| (rotation * Point3::from(point) + pose.translation.vector).into()
    }
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Map({} scans, {} submaps, {} loops)", self.path.len(), self.submaps.len(), self.loops().len())
    }
}
