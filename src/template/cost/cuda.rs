//! The template cost on the GPU; see kernels/template_cost.cu.

use super::{Scorer, Scores};
use crate::gpu::{Buffer, Gpu, Grid, Kernel, LinearTexture, ptx};
use crate::{Backend, Result};

const THREADS: u32 = 256;
const THREADS_PER_PATCH: usize = 32;
/// Enough to fill the device. More warps would only queue for the atomic minimum.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 8;

pub(super) struct CudaScorer {
    gpu: Gpu,
    kernel: Kernel,
    pattern: Buffer<u8>,
    patches: LinearTexture,
    costs: Buffer<f64>,
    winner: Buffer<u64>,
}

impl CudaScorer {
    pub fn new(gpu: &Gpu, pattern: &[u8]) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            kernel: gpu.module(ptx!("template_cost"))?.kernel("score_patches")?,
            pattern: gpu.buffer_from(pattern)?,
            patches: gpu.linear_texture(pattern.len())?,
            costs: gpu.buffer(1)?,
            winner: gpu.buffer(1)?,
        })
    }
}

impl Scorer for CudaScorer {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn score(&mut self, patches: &[u8]) -> Result<Scores> {
        let Self { gpu, kernel, pattern, costs, winner, .. } = self;
        let count = patches.len() / pattern.len();
        let mut grid = Grid::covering(count * THREADS_PER_PATCH, THREADS);
        grid.blocks = grid.blocks.min(gpu.info().multiprocessors * BLOCKS_PER_MULTIPROCESSOR);

        costs.reserve(count)?;
        gpu.fill_bytes(winner, 1, u8::MAX)?;
        self.patches.upload(patches)?;
        gpu.launch(kernel, grid, &[&self.patches, &(count as u32), pattern, &(pattern.len() as u32), costs, winner])?;
        let costs = gpu.to_vec(costs, count)?;
        let patches_after_best = gpu.to_vec(winner, 1)?[0] % count as u64;
        Ok(Scores { best: count - 1 - patches_after_best as usize, costs })
    }
}
