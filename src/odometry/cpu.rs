//! Odometry's stages on the CPU. Twin of kernels/local_map.cu.

use super::local_map::Grain;
use super::stages::{MapUpdate, SURFACE_VOXELS, Stages};
use super::sweep::Sweep;
use crate::Result;
use crate::cloud::{Filter, Point, ScanView, thin_indices, thin_rows};
use crate::registration::Fitting;
use crate::registration::cpu::Surfaces;
use crate::registration::guided::{Course, Guide, Survey};
use nalgebra::{Matrix3, Vector3};

#[derive(Default)]
pub(super) struct CpuStages {
    /// As prepared, with each point's time.
    thinned: Vec<(Point, f32)>,
    keypoints: Vec<Point>,
    /// Their times from the middle of the sweep, once they are deskewed.
    times: Vec<f32>,
    map: Surfaces,
    /// The keyframe that each map point came from.
    keyframes: Vec<u32>,
}

impl Stages for CpuStages {
    fn prepare(&mut self, scan: ScanView, filter: &Filter) -> Result<()> {
        let with_time = |index: usize| (scan.points.get(index), scan.times.map_or(0.0, |times| times[index]));
        self.thinned = thin_rows(scan.points, filter).into_iter().map(|index| with_time(index as usize)).collect();
        self.keypoints = self.thinned.iter().map(|&(point, _)| point).collect();
        self.times.clear();
        Ok(())
    }

    fn deskew(&mut self, sweep: &Sweep) -> Result<()> {
        (self.keypoints, self.times) = self.thinned.iter().map(|(point, time)| sweep.deskew(point, *time)).unzip();
        Ok(())
    }

    fn align(&mut self, guides: &[Guide], course: &Course) -> Result<Vec<Survey>> {
        Ok(self.map.align_guided(&self.keypoints, &self.times, guides, course))
    }

    fn extend_map(&mut self, update: &MapUpdate, Grain { voxel_size, plane }: Grain) -> Result<()> {
        let (rotation, sensor) = (Matrix3::from(update.rotation), Vector3::from(update.translation));
        let old = self.map.points.iter().zip(&self.keyframes).map(|(point, keyframe)| {
            let point = Vector3::from(*point) + Vector3::from(update.shift);
            let stays = update.keyframe.wrapping_sub(*keyframe) < update.keyframes_kept
                && (point - sensor).norm_squared() < update.max_range * update.max_range;
            if stays { point.into() } else { [f32::INFINITY; 3] }
        });
        let new = self.keypoints.iter().map(|point| (rotation * Vector3::from(*point) + sensor).into());
        let merged: Vec<Point> = old.chain(new).collect();
        let kept = thin_indices(&merged, &Filter::voxels(voxel_size));
        let kept = kept.iter().map(|&index| index as usize);

        self.keyframes =
            kept.clone().map(|index| self.keyframes.get(index).copied().unwrap_or(update.keyframe)).collect();
        let fitting = Fitting::for_map(SURFACE_VOXELS * voxel_size, plane);
        self.map = Surfaces::new(kept.map(|index| merged[index]).collect(), fitting);
        Ok(())
    }

    fn keypoints(&mut self) -> Result<Vec<Point>> {
        Ok(self.keypoints.clone())
    }

    fn map_points(&mut self) -> Result<Vec<Point>> {
        Ok(self.map.points.clone())
    }
}
