//! Copying host points into page-locked memory, where a kernel reads them in place.

use super::Point;
use crate::gpu::{Gpu, Pinned};
use crate::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// One core's copy takes longer than all of a scan's kernels, so it is shared. More threads cost more to wake.
const MOST_THREADS: usize = 4;
/// Less is copied before another thread is awake.
const LEAST_SHARE: usize = 16_384;

pub(crate) struct Staging {
    gpu: Gpu,
    pinned: Pinned<Point>,
    /// Not the global pool, in which a copy could wait behind long tasks. `None` where cores are few.
    copiers: Option<ThreadPool>,
}

impl Staging {
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        let others = (rayon::current_num_threads() / 2).clamp(1, MOST_THREADS) - 1;
        let copiers = (others > 0).then(|| ThreadPoolBuilder::new().num_threads(others).build()).transpose();
        let copiers = copiers.map_err(|error| Error::Cuda(format!("no threads for uploads: {error}")))?;
        Ok(Self { gpu: gpu.clone(), pinned: gpu.pinned(capacity)?, copiers })
    }

    /// Waits for the kernels that may still read the previous points.
    pub fn stage(&mut self, points: &[Point]) -> Result<&Pinned<Point>> {
        self.gpu.synchronize()?;
        self.pinned.reserve(points.len())?;
        let staged = &mut self.pinned[..points.len()];
        match &self.copiers {
            Some(pool) if points.len() > LEAST_SHARE => pool.in_place_scope(|scope| {
                let share = points.len().div_ceil(pool.current_num_threads() + 1).max(LEAST_SHARE);
                let (own, rest) = staged.split_at_mut(share);
                for (to, from) in rest.chunks_mut(share).zip(points[share..].chunks(share)) {
                    scope.spawn(move |_| to.copy_from_slice(from));
                }
                own.copy_from_slice(&points[..share]);
            }),
            _ => staged.copy_from_slice(points),
        }
        Ok(&self.pinned)
    }
}
