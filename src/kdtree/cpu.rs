//! The kd-tree on the CPU.

use super::{Index, Neighbour, Search};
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

impl Index for CpuTree {
    fn rebuild(&mut self, points: &[Point]) -> Result<()> {
        *self = Self::new(points)?;
        Ok(())
    }

    fn nearest(&mut self, queries: &[Point], search: &Search) -> Result<Vec<Option<Neighbour>>> {
        Ok(queries.par_iter().map(|query| self.nearest_within(query, search.radius * search.radius)).collect())
    }
}
