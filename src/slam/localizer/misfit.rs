//! How badly a scan agrees with the map around a pose.
//!
//! Only what stands upright counts, since the ground looks the same everywhere. And all submaps nearby count, since one
//! has seen more of its surroundings than another, which must not decide between their places.

use super::query::Query;
use crate::cloud::{Point, evenly_spaced};
use crate::kdtree::cpu::CpuTree;
use crate::slam::{PlacedSubmap, Pose};
use nalgebra::{Point3, Vector3};
use std::collections::VecDeque;

/// Added to every misfit, since even at the right place something has moved or was hidden.
pub(super) const USUAL_MISFIT: f64 = 0.1;
/// Rays also slip past edges and through leaves, so a point that is seen through counts less than one that is unmapped.
const SEEN_THROUGH_WEIGHT: f64 = 0.5;
/// The search trees of this many submaps are kept.
const TREES: usize = 32;
/// A point with map points these many voxels above and below it lies on a wall, between the rings of the map's scans.
const RING_GAPS: [f32; 2] = [1.5, 3.0];
/// How many points of each submap are looked for in the scan.
const PROBES: usize = 300;
/// A ray that ends within this many voxels of a point's range has hit it.
const DEPTH: f32 = 3.0;

#[derive(Default)]
pub(super) struct Surveyor {
    /// By the submap's index. The one used last comes last.
    trees: VecDeque<(usize, CpuTree)>,
}

impl Surveyor {
    /// What the scan has that the submaps `around` it lack, and the reverse. Where the map has not looked, only the
    /// latter tells the right place from one that is merely well mapped.
    pub fn misfit(&mut self, submaps: &[PlacedSubmap], around: &[usize], query: &Query, map_from_query: &Pose) -> f64 {
        let unmapped = self.unmapped(submaps, around, query.submap.place.upright(), map_from_query);
        USUAL_MISFIT + unmapped + SEEN_THROUGH_WEIGHT * seen_through(submaps, around, query, map_from_query)
    }

    /// The share of the points that lie on none of those submaps.
    fn unmapped(&mut self, submaps: &[PlacedSubmap], around: &[usize], points: &[Point], map_from_query: &Pose) -> f64 {
        let mut left = points.to_vec();
        for &index in around {
            let PlacedSubmap { submap, pose, .. } = &submaps[index];
            let (submap_from_query, voxel_size) = (pose.inv_mul(map_from_query).cast::<f32>(), submap.voxel_size());
            let tree = self.tree(index, &submap.points);
            left.retain(|&point| {
                let point = submap_from_query * Point3::from(point);
                let is_mapped = |voxels_up: f32| {
                    let moved = point + Vector3::z() * voxels_up * voxel_size;
                    tree.nearest_within(&moved.into(), voxel_size * voxel_size).is_some()
                };
                !is_mapped(0.0) && ![1.0, -1.0].iter().all(|side| RING_GAPS.iter().any(|gap| is_mapped(side * gap)))
            });
        }
        left.len() as f64 / points.len().max(1) as f64
    }

    fn tree(&mut self, index: usize, points: &[Point]) -> &CpuTree {
        let kept = self.trees.iter().position(|(of, _)| *of == index).and_then(|at| self.trees.remove(at));
        let tree = kept.map_or_else(|| CpuTree::new(points), |(_, tree)| tree);
        if self.trees.len() == TREES {
            self.trees.pop_front();
        }
        self.trees.push_back((index, tree));
        &self.trees[self.trees.len() - 1].1
    }
}

/// Of the map's points that the scan's rays reach, the share that they pass through.
fn seen_through(submaps: &[PlacedSubmap], around: &[usize], query: &Query, map_from_query: &Pose) -> f64 {
    let (mut reached, mut passed) = (0_u32, 0_u32);
    for PlacedSubmap { submap, pose, .. } in around.iter().map(|&index| &submaps[index]) {
        let (query_from_submap, upright) = (map_from_query.inv_mul(pose).cast::<f32>(), submap.place.upright());
        let voxel_size = submap.voxel_size().max(query.submap.voxel_size());
        let probes = evenly_spaced(upright.len(), PROBES).map(|index| query_from_submap * Point3::from(upright[index]));
        for probe in probes.map(|probe| probe.coords).filter(|probe| probe.norm() > DEPTH * voxel_size) {
            let Some(range) = query.range_towards(&probe, voxel_size) else { continue };
            let beyond = (range - probe.norm()) / voxel_size;
            reached += u32::from(beyond > -DEPTH);
            passed += u32::from(beyond > DEPTH);
        }
    }
    f64::from(passed) / f64::from(reached.max(1))
}
