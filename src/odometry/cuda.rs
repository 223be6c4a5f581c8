//! Odometry's stages on the GPU. A scan is uploaded once, and only poses and sums come back.

use super::local_map::Grain;
use super::stages::{MapUpdate, SURFACE_VOXELS, Stages};
use super::sweep::Sweep;
use crate::Result;
use crate::cloud::cuda::{DeviceCloud, Thinner, Uploader, resident_grid};
use crate::cloud::{Filter, Point, ScanView};
use crate::gpu::{Gpu, Kernel, ptx};
use crate::registration::Fitting;
use crate::registration::cuda::DeviceSurfaces;
use crate::registration::guided::{Course, Guide, GuidedSolver, Survey};

/// Room made at the start, since an allocation in mid-run delays a pose. Buffers still grow if they must.
const SCAN_POINTS: usize = 1 << 18;
const MAP_POINTS: usize = 1 << 19;

pub(super) struct CudaStages {
    gpu: Gpu,
    deskew: Kernel,
    merge: Kernel,
    uploader: Uploader,
    thinner: Thinner,
    solver: GuidedSolver,
    scan: DeviceCloud,
    thinned: DeviceCloud,
    deskewed: DeviceCloud,
    is_deskewed: bool,
    /// A keyframe's keypoints are asked for several times.
    downloaded: Option<Vec<Point>>,
    merged: DeviceCloud,
    /// Oldest first, each point with its keyframe.
    map: DeviceCloud,
    surfaces: DeviceSurfaces,
}

impl CudaStages {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let module = gpu.module(ptx!("local_map"))?;
        Ok(Self {
            gpu: gpu.clone(),
            deskew: module.kernel("deskew")?,
            merge: module.kernel("merge")?,
            uploader: Uploader::new(gpu, SCAN_POINTS)?,
            thinner: Thinner::new(gpu, MAP_POINTS)?,
            solver: GuidedSolver::new(gpu, SCAN_POINTS)?,
            scan: DeviceCloud::new(gpu, SCAN_POINTS)?,
            thinned: DeviceCloud::new(gpu, SCAN_POINTS)?,
            deskewed: DeviceCloud::new(gpu, SCAN_POINTS)?,
            is_deskewed: false,
            downloaded: None,
            merged: DeviceCloud::new(gpu, MAP_POINTS)?,
            map: DeviceCloud::new(gpu, MAP_POINTS)?,
            surfaces: DeviceSurfaces::new(gpu, MAP_POINTS)?,
        })
    }

    fn download_keypoints(&mut self) -> Result<&Vec<Point>> {
        let keypoints = if self.is_deskewed { &self.deskewed } else { &self.thinned };
        let points = self.downloaded.take().map_or_else(|| keypoints.download(&self.gpu), Ok)?;
        Ok(self.downloaded.insert(points))
    }
}

impl Stages for CudaStages {
    fn prepare(&mut self, scan: ScanView, filter: &Filter) -> Result<()> {
        (self.is_deskewed, self.downloaded) = (false, None);
        self.uploader.upload(scan.points, scan.times, &mut self.scan)?;
        self.thinner.thin(&self.scan, filter, &mut self.thinned)
    }

    fn deskew(&mut self, sweep: &Sweep) -> Result<()> {
        (self.is_deskewed, self.downloaded) = (true, None);
        self.deskewed.make_room(self.thinned.bound)?;
        let (from, to) = (&self.thinned, &self.deskewed);
        self.gpu.launch(
            &self.deskew,
            resident_grid(&self.gpu),
            &[&from.points, &from.count, sweep, &to.points, &to.count],
        )
    }

    fn align(&mut self, guides: &[Guide], course: &Course) -> Result<Vec<Survey>> {
        let keypoints = if self.is_deskewed { &self.deskewed } else { &self.thinned };
        self.solver.align(&self.surfaces, keypoints, self.is_deskewed, guides, course)
    }

    fn extend_map(&mut self, update: &MapUpdate, Grain { voxel_size, plane }: Grain) -> Result<()> {
        // The keypoints' bound is the raw scan's size, for which the map and its tree need no room.
        let count = self.download_keypoints()?.len();
        self.merged.make_room(self.map.fetch_count(&self.gpu)? + count)?;
        let keypoints = if self.is_deskewed { &self.deskewed } else { &self.thinned };
        let (map, merged) = (&self.map, &self.merged);
        self.gpu.launch(
            &self.merge,
            resident_grid(&self.gpu),
            &[&map.points, &map.count, &keypoints.points, &keypoints.count, update, &merged.points, &merged.count],
        )?;
        self.thinner.thin(&self.merged, &Filter::voxels(voxel_size), &mut self.map)?;
        self.surfaces.build(&self.map, &Fitting::for_map(SURFACE_VOXELS * voxel_size, plane))
    }

    fn keypoints(&mut self) -> Result<Vec<Point>> {
        self.download_keypoints().cloned()
    }

    fn map_points(&mut self) -> Result<Vec<Point>> {
        self.map.download(&self.gpu)
    }

    fn wait(&mut self) -> Result<()> {
        self.gpu.synchronize()
    }
}
