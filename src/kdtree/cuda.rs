//! The kd-tree on the GPU. kernels/kdtree.cuh describes its layout.

use super::{Answer, Index, Search};
use crate::Result;
use crate::cloud::Point;
use crate::cloud::cuda::{DeviceCloud, Uploader, resident_grid};
use crate::gpu::{Buffer, Gpu, Grid, Kernel, Pinned, ptx, twin};

/// `Child` in kernels/kdtree.cuh: a box and a link.
type Child = [u32; 8];
twin!(Child = kdtree::Child);
/// `DIGITS` in kernels/sort.cuh.
const DIGITS: usize = 256;
/// Small blocks even out the searches' unequal lengths.
pub(crate) const SEARCH_BLOCK: u32 = 128;

pub(crate) struct DeviceTree {
    /// The points in the tree's order.
    pub sorted: DeviceCloud,
    pub nodes: Buffer<[Child; 2]>,
    gpu: Gpu,
    build: Kernel,
    find_nearest: Kernel,
    keys: Buffer<[u32; 2]>,
    spare: Buffer<[u32; 2]>,
    parents: Buffer<u32>,
    block_counts: Buffer<u32>,
    block_boxes: Buffer<Child>,
    barrier: Buffer<u32>,
    /// Set by a build that meets such a point. Looking on the host would take as long as the build.
    not_finite: Pinned<u32>,
}

impl DeviceTree {
    /// An empty tree.
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        let (module, blocks) = (gpu.module(ptx!("kdtree"))?, resident_grid(gpu).blocks as usize);
        Ok(Self {
            sorted: DeviceCloud::new(gpu, capacity)?,
            nodes: gpu.buffer(capacity)?,
            gpu: gpu.clone(),
            build: module.kernel("build_tree")?,
            find_nearest: module.kernel("find_nearest")?,
            keys: gpu.buffer(capacity)?,
            spare: gpu.buffer(capacity)?,
            parents: gpu.buffer(capacity)?,
            block_counts: gpu.buffer(blocks * DIGITS)?,
            block_boxes: gpu.buffer(blocks)?,
            barrier: gpu.buffer(1)?,
            not_finite: gpu.pinned(1)?,
        })
    }

    /// Queues building the tree over `cloud`.
    pub fn build(&mut self, cloud: &DeviceCloud) -> Result<()> {
        self.sorted.make_room(cloud.bound)?;
        self.nodes.reserve(cloud.bound)?;
        self.keys.reserve(cloud.bound)?;
        self.spare.reserve(cloud.bound)?;
        self.parents.reserve(cloud.bound)?;
        self.gpu.launch_cooperative(
            &self.build,
            resident_grid(&self.gpu),
            &[
                &cloud.points,
                &cloud.count,
                &self.keys,
                &self.spare,
                &self.parents,
                &self.block_counts,
                &self.block_boxes,
                &self.barrier,
                &self.sorted.points,
                &self.nodes,
                &self.sorted.count,
                &self.not_finite,
            ],
        )
    }
}

/// A device tree for points and queries that come from the host.
pub(super) struct CudaIndex {
    tree: DeviceTree,
    uploader: Uploader,
    cloud: DeviceCloud,
    answers: Pinned<Answer>,
}

impl CudaIndex {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (tree, uploader) = (DeviceTree::new(gpu, 0)?, Uploader::new(gpu, 0)?);
        Ok(Self { tree, uploader, cloud: DeviceCloud::new(gpu, 0)?, answers: gpu.pinned(0)? })
    }
}

impl Index for CudaIndex {
    fn rebuild(&mut self, points: &[Point]) -> Result<bool> {
        self.uploader.upload(points.into(), None, &mut self.cloud)?;
        self.tree.not_finite[0] = 0;
        self.tree.build(&self.cloud)?;
        self.tree.gpu.synchronize()?;
        Ok(self.tree.not_finite[0] == 0)
    }

    fn nearest(&mut self, queries: &[Point], search: &Search) -> Result<&[Answer]> {
        let DeviceTree { gpu, sorted, nodes, find_nearest, .. } = &self.tree;
        self.answers.reserve(queries.len())?;
        let (bound, queue) = (search.radius * search.radius, u32::from(search.queue));
        self.uploader.staging.stage(queries.into(), None)?;
        let (staged, count) = (&self.uploader.staging.points, queries.len() as u32);
        gpu.launch(
            find_nearest,
            Grid::covering(queries.len(), SEARCH_BLOCK),
            &[&sorted.points, nodes, &sorted.count, staged, &count, &bound, &queue, &self.answers],
        )?;
        gpu.synchronize()?;
        Ok(&self.answers[..queries.len()])
    }
}
