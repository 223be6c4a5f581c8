//! The anchored search on the CPU's threads.

use super::{BIDS_PER_SCORE, WINNING_PERCENT, is_anchor, rounds, vote};
use crate::tracking::fit::Segment;
use crate::tracking::follow::{Candidate, follow};
use crate::tracking::grid::{Cluster, ClusterGrid};
use crate::tracking::model::Model;
use crate::tracking::{Event, Found, Search};
use crate::{Backend, Result};
use rayon::prelude::*;

/// Anchors differ a hundredfold in cost, so threads take them in small lots.
const ANCHORS_PER_TASK: usize = 8;

pub(in crate::tracking) struct CpuSearch {
    model: Model,
    grid: ClusterGrid,
}

impl CpuSearch {
    pub fn new(model: Model) -> Self {
        Self { model, grid: ClusterGrid::default() }
    }

    /// The round's candidates with their anchors' input indices, in the order of those.
    fn candidates(&self, model: &Model, round: u32, spacing: u32) -> Vec<(u32, Candidate)> {
        let grid = &self.grid;
        let anchors: Vec<&Cluster> = grid
            .clusters
            .iter()
            .filter(|cluster| is_anchor(cluster.index, round, spacing) && cluster.is_free())
            .collect();
        let grow =
            |anchor: &&Cluster| Some((anchor.index, follow(model, grid, vote::seed(model, grid, anchor.position)?)?));
        let mut candidates: Vec<_> = anchors.par_iter().with_max_len(ANCHORS_PER_TASK).filter_map(grow).collect();
        candidates.sort_by_cached_key(|(anchor, _)| *anchor);
        candidates
    }

    /// Gives each cluster to its highest bidder, and turns the candidates that won enough into segments.
    fn award(&mut self, candidates: &[(u32, Candidate)], segments: &mut Vec<Segment>) {
        let bid_of = |(anchor, candidate): &(u32, Candidate)| {
            u64::from((candidate.score * BIDS_PER_SCORE) as u32) << 32 | u64::from(*anchor)
        };
        let mut highest = vec![0; self.grid.clusters.len()];
        for entry @ (_, candidate) in candidates {
            let bid = bid_of(entry);
            candidate.slots.iter().for_each(|&slot| highest[slot as usize] = bid.max(highest[slot as usize]));
        }
        for entry @ (_, candidate) in candidates {
            let bid = bid_of(entry);
            // Taking the bid away counts a cluster once where two steps both met it.
            let is_won =
                |slot: &&u32| highest[**slot as usize] == bid && std::mem::take(&mut highest[**slot as usize]) > 0;
            let won: Vec<u32> = candidate.slots.iter().filter(is_won).copied().collect();
            if won.len() * 100 >= candidate.slots.len() * WINNING_PERCENT as usize {
                segments.push(Segment { clusters: self.grid.claim(&won), tail: candidate.tail });
            }
        }
    }
}

impl Search for CpuSearch {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn run(&mut self, event: Event) -> Result<Found> {
        let model = &self.model.for_event(event.points.len());
        self.grid.fill(model, event.points);
        let mut segments = Vec::new();
        for (round, spacing) in rounds(event.points.len()) {
            let candidates = self.candidates(model, round, spacing);
            self.award(&candidates, &mut segments);
            self.grid.sweep();
        }
        let segments = segments.into_par_iter().filter_map(|segment| segment.fit(model, event)).collect();
        Ok(Found { segments, crowded: self.grid.crowded, complete: true })
    }
}
