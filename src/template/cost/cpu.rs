//! The template cost on the CPU.

use super::{Scorer, Scores};
use crate::{Backend, Result};
use rayon::prelude::*;

/// Less than this is done sooner than another thread wakes.
const BYTES_PER_TASK: usize = 1 << 18;
/// Differences are summed in 32 bits, which vectorises, this many at a time.
const BYTES_PER_SUM: usize = 1 << 16;

pub(super) struct CpuScorer {
    pattern: Vec<u8>,
}

impl CpuScorer {
    pub fn new(pattern: &[u8]) -> Self {
        Self { pattern: pattern.to_vec() }
    }
}

impl Scorer for CpuScorer {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn score(&mut self, patches: &[u8]) -> Result<Scores> {
        let costs: Vec<f64> = patches
            .par_chunks_exact(self.pattern.len())
            .with_min_len(BYTES_PER_TASK.div_ceil(self.pattern.len()))
            .map(|patch| absolute_difference(patch, &self.pattern) as f64 / f64::from(u8::MAX))
            .collect();
        let best = (0..costs.len()).fold(0, |best, patch| if costs[patch] <= costs[best] { patch } else { best });
        Ok(Scores { best, costs })
    }
}

fn absolute_difference(patch: &[u8], pattern: &[u8]) -> u64 {
    let difference = |(&a, &b): (&u8, &u8)| (i32::from(a) - i32::from(b)).unsigned_abs();
    let parts = patch.chunks(BYTES_PER_SUM).zip(pattern.chunks(BYTES_PER_SUM));
    parts.map(|(patch, pattern)| u64::from(patch.iter().zip(pattern).map(difference).sum::<u32>())).sum()
}
