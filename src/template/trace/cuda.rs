//! Sampling and scoring candidates on the GPU; see kernels/trace.cu.

use super::candidate::{Candidate, Device, Sampler};
use crate::gpu::{ArrayTexture, Gpu, Grid, Kernel, Pinned, ptx};
use crate::template::Volume;
use crate::{Backend, Result};

/// A thread for each of a patch's 200 pixels, in whole warps.
const THREADS: u32 = 224;
/// Candidates in one launch.
const BATCH: usize = 1 << 15;

/// Most batches are small, so the kernel reads and writes host memory in place: copies would take longer to queue.
pub(super) struct CudaDevice {
    gpu: Gpu,
    kernel: Kernel,
    candidates: Pinned<Candidate>,
    costs: Pinned<u32>,
}

struct CudaSampler<'a> {
    device: &'a mut CudaDevice,
    volume: ArrayTexture,
}

impl CudaDevice {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = gpu.module(ptx!("trace"))?.kernel("score_candidates")?;
        Ok(Self { gpu: gpu.clone(), kernel, candidates: gpu.pinned(BATCH)?, costs: gpu.pinned(BATCH)? })
    }
}

impl Device for CudaDevice {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn load<'a>(&'a mut self, volume: &'a Volume) -> Result<Box<dyn Sampler + 'a>> {
        let volume = self.gpu.texture_3d(volume.voxels(), volume.size())?;
        Ok(Box::new(CudaSampler { device: self, volume }))
    }
}

impl Sampler for CudaSampler<'_> {
    fn score(&mut self, all: &[Candidate]) -> Result<Vec<u32>> {
        let CudaDevice { gpu, kernel, candidates, costs } = self.device;
        let mut all_costs = Vec::with_capacity(all.len());
        for batch in all.chunks(BATCH) {
            candidates[..batch.len()].copy_from_slice(batch);
            let grid = Grid { blocks: batch.len() as u32, threads: THREADS };
            gpu.launch(kernel, grid, &[&self.volume, candidates, costs])?;
            gpu.synchronize()?;
            all_costs.extend_from_slice(&costs[..batch.len()]);
        }
        Ok(all_costs)
    }
}
