//! The tree search's votes on the CPU's threads.

use super::Votes;
use super::cell::{CHILDREN, Split, Voter};
use crate::{Backend, Result};
use rayon::prelude::*;

#[derive(Default)]
pub(in crate::tracking) struct CpuVotes {
    voters: Vec<Voter>,
}

impl Votes for CpuVotes {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn set_voters(&mut self, voters: &[Voter]) -> Result<()> {
        voters.clone_into(&mut self.voters);
        Ok(())
    }

    fn count(&mut self, splits: &[Split]) -> Result<Vec<[u32; CHILDREN]>> {
        let count_children = |split: &Split| {
            let mut votes = [0; CHILDREN];
            for crossed in self.voters.iter().map(|voter| split.crossed_by(voter)).filter(|&crossed| crossed != 0) {
                (0..CHILDREN).for_each(|child| votes[child] += u32::from(crossed & 1 << child != 0));
            }
            votes
        };
        Ok(splits.par_iter().map(count_children).collect())
    }
}
