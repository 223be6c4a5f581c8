//! Copying host points into page-locked memory, where a kernel reads them in place.

use super::{Point, Rows};
use crate::Result;
use crate::gpu::{Crew, Gpu, Pinned};
use std::sync::Mutex;

/// One core's copy takes longer than all of a scan's kernels, so it is shared. More threads gain nothing.
const MOST_THREADS: usize = 6;
/// Threads take this many points at a time, so that one that wakes late takes less.
const RUN: usize = 4096;
/// Less is copied before another thread is awake.
const LEAST_SHARED: usize = 32_768;

pub(crate) struct Staging {
    pub points: Pinned<Point>,
    pub times: Pinned<f32>,
    gpu: Gpu,
    copiers: Crew,
}

impl Staging {
    pub fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        let copiers = Crew::new((rayon::current_num_threads() / 2).clamp(1, MOST_THREADS) - 1);
        Ok(Self { points: gpu.pinned(capacity)?, times: gpu.pinned(capacity)?, gpu: gpu.clone(), copiers })
    }

    /// Waits for the kernels that may still read the previous points.
    pub fn stage(&mut self, points: Rows, times: Option<&[f32]>) -> Result<()> {
        let times = times.unwrap_or_default();
        self.gpu.synchronize()?;
        self.points.reserve(points.len())?;
        self.times.reserve(times.len())?;
        let point_runs = Mutex::new(self.points[..points.len()].chunks_mut(RUN).zip(points.runs(RUN)));
        let time_runs = Mutex::new(self.times[..times.len()].chunks_mut(RUN).zip(times.chunks(RUN)));
        let copy = || {
            std::iter::from_fn(|| point_runs.lock().ok()?.next()).for_each(|(to, from)| from.copy_to(to));
            std::iter::from_fn(|| time_runs.lock().ok()?.next()).for_each(|(to, from)| to.copy_from_slice(from));
        };
        if points.len() < LEAST_SHARED {
            copy()
        } else {
            self.copiers.share(&copy)
        }
        Ok(())
    }
}
