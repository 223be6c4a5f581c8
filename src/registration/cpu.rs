//! The ICP loop on the CPU. Twin of kernels/align.cu.

use super::guided::{Course, Guide, Survey};
use super::matcher::Aligner;
use super::step::{self, FEWEST_PAIRS, PAIRS, SQUARED_ERROR, SQUARED_LEVER, Sums, WEIGHT};
use super::surface::{Fitting, Surface};
use super::{Method, Registration, Schedule};
use crate::Result;
use crate::cloud::Point;
use crate::kdtree::cpu::CpuTree;
use nalgebra::{Isometry3, UnitQuaternion, Vector3, Vector6};
use rayon::prelude::*;
use std::sync::OnceLock;

/// Pairs are kept until the pose has moved this many tolerances. That saves searches, and ends limit cycles.
pub(super) const REMATCH_TOLERANCES: f32 = 5.0;
/// Points summed in f32 by one task. Fixed, so that the result does not depend on the number of threads.
pub(super) const CHUNK: usize = 128;

/// Points with their tree. A point's surface is fitted when a pair first needs it, which for most is never.
#[derive(Default)]
pub(crate) struct Surfaces {
    pub points: Vec<Point>,
    fitted: Vec<OnceLock<Surface>>,
    pub(super) tree: CpuTree,
    fitting: Fitting,
}

impl Surfaces {
    pub fn new(points: Vec<Point>, fitting: Fitting) -> Self {
        Self { tree: CpuTree::new(&points), fitted: vec![OnceLock::new(); points.len()], points, fitting }
    }

    pub(super) fn at(&self, index: usize) -> &Surface {
        self.fitted[index].get_or_init(|| Surface::fit(&self.points[index], &self.points, &self.tree, &self.fitting))
    }

    /// Aligns `source` to these points from each start. GICP needs `source_surfaces`, in the order of `source`.
    pub fn align(
        &self,
        source: &[Point],
        source_surfaces: Option<&Surfaces>,
        starts: &[Isometry3<f64>],
        schedule: &Schedule,
    ) -> Vec<Registration> {
        let pair = |index: usize| Pair {
            source: source[index].into(),
            source_normal: source_surfaces.map_or_else(Vector3::zeros, |surfaces| surfaces.at(index).normal),
            target: None,
        };
        let pairs: Vec<Pair> = (0..source.len()).into_par_iter().with_min_len(CHUNK * 8).map(pair).collect();
        starts.par_iter().map(|start| self.iterate(pairs.clone(), *start, schedule)).collect()
    }

    fn iterate(&self, mut pairs: Vec<Pair>, mut pose: Isometry3<f64>, schedule: &Schedule) -> Registration {
        let (mut gate, mut moved_since_match) = (schedule.first_gate, f32::INFINITY);
        let (mut travelled, mut iterations, mut settled) = (Vector6::zeros(), 0, false);
        let is_stale = |moved: f32| moved > REMATCH_TOLERANCES * schedule.tolerance;
        let moments = schedule.method() == Method::Point;
        while !settled && iterations < schedule.iterations {
            let rematch = is_stale(moved_since_match);
            let sums = self.sum_pairs(&mut pairs, &Pass { pose, gate, rematch, moments, schedule });
            if rematch {
                moved_since_match = 0.0;
            }
            let step = match moments {
                _ if sums[PAIRS] < FEWEST_PAIRS => None,
                true => step::point_to_point_step(&sums),
                false => step::gauss_newton_step(&sums, &travelled, schedule.prior.into()),
            };
            let Some(step) = step.filter(|step| step.norm().is_finite()) else { break };
            let (shift, turn) = (step.fixed_rows::<3>(0), step.fixed_rows::<3>(3));
            let moved = step::length(&step, &sums);
            pose.translation.vector += shift;
            pose.rotation = UnitQuaternion::from_scaled_axis(turn.into_owned()) * pose.rotation;
            travelled += step;
            moved_since_match += moved;
            settled = gate == schedule.last_gate && moved < schedule.tolerance;
            iterations += 1;
            if moved < schedule.settled_share * gate {
                gate = (gate / 2.0).max(schedule.last_gate);
            }
        }
        pose.rotation.renormalize();
        let last =
            Pass { pose, gate: schedule.last_gate, rematch: is_stale(moved_since_match), moments: false, schedule };
        Registration::from_sums(pose, &self.sum_pairs(&mut pairs, &last), pairs.len(), iterations, settled)
    }

    fn sum_pairs(&self, pairs: &mut [Pair], pass: &Pass) -> Sums<f64> {
        let chunks: Vec<Sums<f32>> = pairs.par_chunks_mut(CHUNK).map(|chunk| self.sum_chunk(chunk, pass)).collect();
        std::array::from_fn(|k| chunks.iter().map(|sums| f64::from(sums[k])).sum())
    }

    fn sum_chunk(&self, pairs: &mut [Pair], pass: &Pass) -> Sums<f32> {
        let rotation = pass.pose.rotation.to_rotation_matrix().into_inner().cast::<f32>();
        let translation = pass.pose.translation.vector.cast::<f32>();
        let (squared_gate, squared_kernel) = (pass.gate.powi(2), (pass.gate * pass.schedule.kernel_share).powi(2));
        let method = pass.schedule.method();
        let mut sums = Sums::default();
        for pair in pairs {
            let lever = rotation * pair.source;
            let point = lever + translation;
            if pass.rematch {
                pair.target = self.tree.nearest_within(&point.into(), squared_gate).map(|found| found.index);
            }
            let Some(target) = pair.target.map(|index| index as usize) else { continue };
            let residual = point - Vector3::from(self.points[target]);
            if residual.norm_squared() >= squared_gate {
                continue;
            }
            let surface = if method == Method::Point { &Surface::default() } else { self.at(target) };
            let directions = surface.information(method, rotation * pair.source_normal);
            let squared_error = residual.dot(&(directions * residual));
            // Geman-McClure.
            let weight = (squared_kernel / (squared_kernel + squared_error)).powi(2);
            if pass.moments {
                step::add_moments(&mut sums, lever, lever - residual, weight);
            } else {
                step::add_normal_equations(&mut sums, lever, residual, directions * weight);
            }
            sums[PAIRS] += 1.0;
            sums[SQUARED_ERROR] += squared_error;
            sums[WEIGHT] += weight;
            sums[SQUARED_LEVER] += weight * lever.norm_squared();
        }
        sums
    }
}

#[derive(Clone)]
struct Pair {
    source: Vector3<f32>,
    source_normal: Vector3<f32>,
    target: Option<u32>,
}

/// One visit to all pairs.
struct Pass<'a> {
    pose: Isometry3<f64>,
    gate: f32,
    rematch: bool,
    moments: bool,
    schedule: &'a Schedule,
}

#[derive(Default)]
pub(super) struct CpuAligner {
    target: Surfaces,
    source: Vec<Point>,
}

impl Aligner for CpuAligner {
    fn survey(&mut self, guide: &Guide, course: &Course) -> Result<Survey> {
        Ok(self.target.align_guided(&self.source, &[], &[*guide], course)[0])
    }

    fn set_target(&mut self, points: &[Point]) -> Result<()> {
        self.target = Surfaces::new(points.to_vec(), Fitting::PLAIN);
        Ok(())
    }

    fn set_source(&mut self, points: &[Point]) -> Result<()> {
        self.source = points.to_vec();
        Ok(())
    }

    fn align(&mut self, starts: &[Isometry3<f64>], schedule: &Schedule) -> Result<Vec<Registration>> {
        let surfaces = (schedule.method() == Method::Gicp).then(|| Surfaces::new(self.source.clone(), Fitting::PLAIN));
        Ok(self.target.align(&self.source, surfaces.as_ref(), starts, schedule))
    }
}
