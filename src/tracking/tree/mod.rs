//! The `tree` search: a best-first descent of the Hough space to a leaf, whose clusters are then removed.

mod cell;
mod cpu;
mod cuda;

pub(super) use cpu::CpuVotes;
pub(super) use cuda::CudaVotes;

use super::filter::Filter;
use super::fit::Segment;
use super::follow::follow;
use super::grid::ClusterGrid;
use super::model::Model;
use super::{Detector, Event, Found, Search, TrackingConfig};
use crate::cloud::Point;
use crate::{Backend, Result};
use cell::{CHILDREN, Cell, Space, Split, Voter};
use std::collections::BinaryHeap;

/// The cells that are split at once.
const BATCH: usize = 64;
/// Each level multiplies a cell's claim to be split next, since its votes are less likely to be chance.
/// Much more, and the search digs through cells that only hold scraps of several tracks.
const DEPTH_BONUS: f32 = 1.4;
/// The search gives up on an event after testing clusters against cells this often, or on this many cells at once.
const MAX_TESTS: usize = 400_000_000;
const MAX_OPEN_CELLS: usize = 2_000_000;
/// Only clusters with this many others within the reach vote. Lone noise would make every coarse cell look full.
const MIN_COMPANY: usize = 3;
/// A leaf's clusters are tried as seeds at these shares of its radial extent.
const SEED_PLACES: [f32; 3] = [0.5, 0.25, 0.75];
/// A leaf is coarser than three clusters are.
const SEED_LOOSENING: f32 = 100.0;

/// Counts votes on one back end.
pub(super) trait Votes: Send {
    fn backend(&self) -> Backend;
    fn set_voters(&mut self, voters: &[Voter]) -> Result<()>;
    /// For each of at most [`BATCH`] cells, the votes of its children.
    fn count(&mut self, splits: &[Split]) -> Result<Vec<[u32; CHILDREN]>>;
}

pub(super) struct TreeSearch {
    model: Model,
    space: Space,
    levels: u32,
    min_votes: u32,
    grid: ClusterGrid,
    votes: Box<dyn Votes>,
}

enum Descent {
    /// A leaf, as its parent's split and its number there.
    Leaf(Cell, Split, usize),
    NoneLeft,
    GaveUp,
}

impl TreeSearch {
    pub fn new(config: &TrackingConfig, detector: &Detector, model: Model, votes: Box<dyn Votes>) -> Self {
        let radial_clusters = (detector.outer_radius - detector.inner_radius) / detector.spacing;
        let min_votes = match config.tree.min_votes {
            0 => config.min_clusters.max((radial_clusters / 4.0) as u32),
            given => given,
        };
        let (space, grid) = (Space::new(config, &model), ClusterGrid::default());
        Self { model, space, levels: config.tree.levels, min_votes, grid, votes }
    }

    /// The grid slots of the clusters that vote.
    fn electorate(&self) -> Vec<u32> {
        let has_company = |slot: &u32| {
            let (mut company, position) = (0, self.position(*slot));
            self.grid.for_each_neighbour(&self.model, position, self.model.reach, |_| company += 1);
            company >= MIN_COMPANY
        };
        (0..self.grid.clusters.len() as u32).filter(has_company).collect()
    }

    fn position(&self, slot: u32) -> Point {
        self.grid.clusters[slot as usize].position
    }

    /// Splits the most promising cells until one is a leaf. No cell with enough votes is ever dropped.
    fn descend(&mut self, voters: &[Voter], tests: &mut usize) -> Result<Descent> {
        self.votes.set_voters(voters)?;
        let mut cells = Space::roots().to_vec();
        let mut open: BinaryHeap<(u32, usize)> = (0..cells.len()).map(|root| (0, root)).collect();
        while !open.is_empty() {
            let batch: Vec<Cell> = std::iter::from_fn(|| open.pop()).take(BATCH).map(|(_, cell)| cells[cell]).collect();
            *tests += batch.len() * voters.len();
            if *tests > MAX_TESTS || cells.len() > MAX_OPEN_CELLS {
                return Ok(Descent::GaveUp);
            }
            let splits: Vec<Split> = batch.iter().map(|cell| self.space.split(cell)).collect();
            let (mut most, mut best) = (0, None);
            for ((parent, split), votes) in batch.iter().zip(&splits).zip(self.votes.count(&splits)?) {
                let bonus = DEPTH_BONUS.powi(parent.level as i32);
                for number in (0..CHILDREN).filter(|&number| votes[number] >= self.min_votes) {
                    let Some(child) = self.space.child(parent, number) else { continue };
                    if child.level < self.levels {
                        open.push(((votes[number] as f32 * bonus) as u32, cells.len()));
                        cells.push(child);
                    } else if votes[number] > most {
                        (most, best) = (votes[number], Some(Descent::Leaf(child, *split, number)));
                    }
                }
            }
            if let Some(leaf) = best {
                return Ok(leaf);
            }
        }
        Ok(Descent::NoneLeft)
    }

    /// A leaf is too coarse to tell its track's clusters from strays, and too stiff for scattering: a filter started
    /// on its helix picks them.
    fn claim_track(&mut self, leaf: &Cell, members: &[u32]) -> Option<Segment> {
        let mut points: Vec<Point> = members.iter().map(|&slot| self.position(slot)).collect();
        points.sort_by(|a, b| a[0].hypot(a[1]).total_cmp(&b[0].hypot(b[1])));
        let grow = |share: &f32| {
            let helix = self.space.helix_through(leaf, *points.get((share * points.len() as f32) as usize)?);
            let seed = Filter::seeded(&self.model, helix, self.model.reach).loosened(SEED_LOOSENING);
            follow(&self.model, &self.grid, seed.reversed())
        };
        let best = SEED_PLACES.iter().filter_map(grow).max_by(|a, b| a.score.total_cmp(&b.score))?;
        Some(Segment { clusters: self.grid.claim(&best.slots), tail: best.tail })
    }
}

impl Search for TreeSearch {
    fn backend(&self) -> Backend {
        self.votes.backend()
    }

    fn run(&mut self, event: Event) -> Result<Found> {
        self.grid.fill(&self.model, event.points);
        let (mut slots, mut segments, mut tests) = (self.electorate(), Vec::new(), 0);
        let complete = loop {
            let voters: Vec<Voter> = slots.iter().map(|&slot| self.space.voter(self.position(slot))).collect();
            let (leaf, split, number) = match self.descend(&voters, &mut tests)? {
                Descent::Leaf(leaf, split, number) => (leaf, split, number),
                Descent::NoneLeft => break true,
                Descent::GaveUp => break false,
            };
            let in_leaf = slots.iter().zip(&voters).filter(|(_, voter)| split.crossed_by(voter) >> number & 1 == 1);
            let members: Vec<u32> = in_leaf.map(|(&slot, _)| slot).collect();
            match self.claim_track(&leaf, &members) {
                Some(segment) => segments.extend(segment.fit(&self.model, event)),
                // They would only elect the same leaf again.
                None => slots.retain(|slot| members.binary_search(slot).is_err()),
            }
            slots.retain(|&slot| self.grid.clusters[slot as usize].is_free());
        };
        Ok(Found { segments, crowded: self.grid.crowded, complete })
    }
}
