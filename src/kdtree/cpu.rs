//! The kd-tree on the CPU.

use super::{Answer, Index, Neighbour, Search};
use crate::cloud::Point;
use crate::{Error, Result};
use kiddo::{ImmutableKdTree, SquaredEuclidean};
use rayon::prelude::*;
use std::num::NonZeroUsize;

/// An exact tree over finite points; `None` while there are none.
#[derive(Default)]
pub(crate) struct CpuTree(Option<ImmutableKdTree<f32, 3>>);

impl CpuTree {
    pub fn new(points: &[Point]) -> Result<Self> {
        let tree = (!points.is_empty()).then(|| ImmutableKdTree::new_from_slice_parallel(points)).transpose();
        tree.map(Self).map_err(|error| Error::Input(format!("the kd-tree could not be built: {error:?}")))
    }

    pub fn nearest_within(&self, query: &Point, squared_radius: f32) -> Option<Neighbour> {
        let tree = self.0.as_ref().filter(|_| query.iter().all(|coordinate| coordinate.is_finite()))?;
        let found = tree.query(query).nearest_one::<SquaredEuclidean<f32>>().execute();
        (found.distance < squared_radius).then_some(Neighbour { index: found.item, squared_distance: found.distance })
    }

    /// The indices of the nearest `count` points, nearest first.
    pub fn several_within(&self, query: &Point, count: NonZeroUsize, squared_radius: f32) -> impl Iterator<Item = u32> {
        let search = |tree: &ImmutableKdTree<f32, 3>| {
            tree.query(query).nearest_n::<SquaredEuclidean<f32>>(count).within(squared_radius).execute()
        };
        self.0.as_ref().map(search).unwrap_or_default().into_iter().map(|found| found.item)
    }
}

#[derive(Default)]
pub(super) struct CpuIndex {
    tree: CpuTree,
    answers: Vec<Answer>,
}

impl Index for CpuIndex {
    fn rebuild(&mut self, points: &[Point]) -> Result<bool> {
        let finite = points.as_flattened().iter().all(|coordinate| coordinate.is_finite());
        if finite {
            self.tree = CpuTree::new(points)?;
        }
        Ok(finite)
    }

    fn nearest(&mut self, queries: &[Point], search: &Search) -> Result<&[Answer]> {
        let answer = |query| match self.tree.nearest_within(query, search.radius * search.radius) {
            Some(Neighbour { index, squared_distance }) => Answer { index, squared_distance },
            None => Answer { index: Answer::NONE, squared_distance: 0.0 },
        };
        queries.par_iter().map(answer).collect_into_vec(&mut self.answers);
        Ok(&self.answers)
    }
}
