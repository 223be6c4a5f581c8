//! The tree search's votes on the GPU.

use super::cell::{CHILDREN, Split, Voter};
use super::{BATCH, Votes};
use crate::gpu::{Buffer, Gpu, Grid, Kernel, Pinned, ptx};
use crate::tracking::MAX_TREE_CLUSTERS;
use crate::{Backend, Result};

const THREADS: u32 = 256;

pub(in crate::tracking) struct CudaVotes {
    gpu: Gpu,
    intersect: Kernel,
    vote: Kernel,
    voters: Buffer<Voter>,
    voter_count: u32,
    crossings: Buffer<u32>,
    // A batch is a few kilobytes, which the kernels read and write in place.
    splits: Pinned<Split>,
    votes: Pinned<[u32; CHILDREN]>,
}

impl CudaVotes {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let module = gpu.module(ptx!("track_tree"))?;
        Ok(Self {
            gpu: gpu.clone(),
            intersect: module.kernel("intersect")?,
            vote: module.kernel("vote")?,
            voters: gpu.buffer(MAX_TREE_CLUSTERS)?,
            voter_count: 0,
            crossings: gpu.buffer(BATCH * MAX_TREE_CLUSTERS)?,
            splits: gpu.pinned(BATCH)?,
            votes: gpu.pinned(BATCH)?,
        })
    }
}

impl Votes for CudaVotes {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn set_voters(&mut self, voters: &[Voter]) -> Result<()> {
        self.gpu.upload(voters, &mut self.voters, 0)?;
        self.voter_count = voters.len() as u32;
        Ok(())
    }

    fn count(&mut self, splits: &[Split]) -> Result<Vec<[u32; CHILDREN]>> {
        self.splits[..splits.len()].copy_from_slice(splits);
        let each_cell = Grid { blocks: splits.len() as u32, threads: THREADS };
        self.gpu.launch(
            &self.intersect,
            each_cell,
            &[&self.splits, &self.voters, &self.voter_count, &self.crossings],
        )?;
        self.gpu.launch(&self.vote, each_cell, &[&self.crossings, &self.voter_count, &self.votes])?;
        self.gpu.synchronize()?;
        Ok(self.votes[..splits.len()].to_vec())
    }
}
