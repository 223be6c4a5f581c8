//! Clouds in device memory, and thinning them there.

use super::staging::Staging;
use super::{Filter, Point, Rows};
use crate::Result;
use crate::gpu::{Argument, Buffer, Gpu, Grid, Kernel, ptx};

/// `BLOCK` in kernels/geometry.cuh.
const BLOCK: u32 = 512;
/// Stands for a buffer that a kernel will not read.
pub(crate) const NULL: u64 = 0;

/// One block on each multiprocessor: the shape of every cooperative lidar kernel.
pub(crate) fn resident_grid(gpu: &Gpu) -> Grid {
    Grid { blocks: gpu.info().multiprocessors, threads: BLOCK }
}

/// Points with a fourth value each. Their count stays on the device, so that stages follow without a wait.
pub(crate) struct DeviceCloud {
    pub points: Buffer<[f32; 4]>,
    pub count: Buffer<u32>,
    /// What the host knows the count not to exceed.
    pub bound: usize,
}

impl DeviceCloud {
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        Ok(Self { points: gpu.buffer(capacity)?, count: gpu.buffer(1)?, bound: 0 })
    }

    /// Prepares for a kernel that writes at most `bound` points.
    pub fn make_room(&mut self, bound: usize) -> Result<()> {
        self.bound = bound;
        self.points.reserve(bound)
    }

    /// Waits for the work queued so far.
    pub fn fetch_count(&self, gpu: &Gpu) -> Result<usize> {
        Ok(gpu.to_vec(&self.count, 1)?[0] as usize)
    }

    pub fn download(&self, gpu: &Gpu) -> Result<Vec<Point>> {
        Ok(gpu.to_vec(&self.points, self.fetch_count(gpu)?)?.into_iter().map(|[x, y, z, _]| [x, y, z]).collect())
    }
}

/// Brings host clouds onto the device.
pub(crate) struct Uploader {
    pub staging: Staging,
    gpu: Gpu,
    interleave: Kernel,
}

impl Uploader {
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        let interleave = gpu.module(ptx!("upload"))?.kernel("interleave")?;
        Ok(Self { staging: Staging::new(gpu, capacity)?, gpu: gpu.clone(), interleave })
    }

    /// Each point's fourth value becomes its time, or zero.
    pub fn upload(&mut self, points: Rows, times: Option<&[f32]>, out: &mut DeviceCloud) -> Result<()> {
        out.make_room(points.len())?;
        self.staging.stage(points, times)?;
        let (staged, grid) = (&self.staging.points, Grid::covering(points.len(), BLOCK));
        let times: &dyn Argument = if times.is_some() { &self.staging.times } else { &NULL };
        self.gpu.launch(&self.interleave, grid, &[staged, times, &(points.len() as u32), &out.points, &out.count])
    }
}

/// Gives on the device what [`super::thin_indices`] gives on the host.
pub(crate) struct Thinner {
    gpu: Gpu,
    thin: Kernel,
    table: Buffer<u32>,
    slots: Buffer<u32>,
    block_counts: Buffer<u32>,
    barrier: Buffer<u32>,
}

impl Thinner {
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            thin: gpu.module(ptx!("thin"))?.kernel("thin")?,
            table: gpu.buffer(table_size(capacity))?,
            slots: gpu.buffer(capacity)?,
            block_counts: gpu.buffer(resident_grid(gpu).blocks as usize)?,
            barrier: gpu.buffer(1)?,
        })
    }

    pub fn thin(&mut self, cloud: &DeviceCloud, filter: &Filter, out: &mut DeviceCloud) -> Result<()> {
        let size = table_size(cloud.bound);
        out.make_room(cloud.bound)?;
        self.table.reserve(size)?;
        self.slots.reserve(cloud.bound)?;
        self.gpu.launch_cooperative(
            &self.thin,
            resident_grid(&self.gpu),
            &[
                &cloud.points,
                &cloud.count,
                filter,
                &self.table,
                &(size as u32),
                &self.slots,
                &self.block_counts,
                &self.barrier,
                &out.points,
                &out.count,
            ],
        )
    }
}

/// At most half full, so that probes are short and always end.
fn table_size(points: usize) -> usize {
    (2 * points).next_power_of_two()
}
