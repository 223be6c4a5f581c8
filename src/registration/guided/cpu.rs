//! The guided ICP loop on the CPU. Twin of kernels/guided.cu.

use super::residual::Residual;
use super::survey::{Findings, INLIERS, LIKELIHOOD, PLAIN_ERROR, Survey, UNWEIGHTED, WIDENING};
use super::{Course, Guide, after_step};
use crate::cloud::{Point, evenly_spaced};
use crate::registration::cpu::{CHUNK, REMATCH_TOLERANCES, Surfaces};
use crate::registration::step::{self, FEWEST_PAIRS, GRADIENT, PAIRS, SQUARED_ERROR, SQUARED_LEVER, Sums, WEIGHT};
use nalgebra::{Isometry3, Matrix3, Matrix6, Vector3, Vector6};
use rayon::prelude::*;

/// The kernel covers this many standard deviations of the start's error, squared.
const COVERED_VARIANCES: f32 = 9.0;
/// The error left after a step is taken to be this many times the step, squared.
const REMAINING_STEPS: f32 = 16.0;
/// What one iteration may do to the widening of the squared kernel.
const ANNEALING: (f32, f32) = (1.0 / 32.0, 0.8);
/// Pairs that hold on to their old partners make each step fall short, so one that goes on from the last is lengthened.
const OVER_RELAXATION: f64 = 2.0;

#[derive(Clone)]
struct Pair {
    source: Vector3<f32>,
    /// Seconds from the instant that the pose refers to.
    time: f32,
    target: Option<u32>,
}

/// One visit to all pairs.
struct Pass<'a> {
    course: &'a Course,
    rotation: Matrix3<f32>,
    translation: Vector3<f32>,
    spread: Matrix6<f32>,
    /// The share of the spread that still widens the kernels.
    heat: f32,
    rematch: bool,
}

impl Surfaces {
    /// Aligns `source` to these points from each guide. `times` may be empty.
    pub fn align_guided(&self, source: &[Point], times: &[f32], guides: &[Guide], course: &Course) -> Vec<Survey> {
        let pair = |i: usize| Pair { source: source[i].into(), time: times.get(i).map_or(0.0, |t| *t), target: None };
        let pairs: Vec<Pair> = evenly_spaced(source.len(), course.points as usize).map(pair).collect();
        guides.par_iter().map(|guide| self.follow(pairs.clone(), guide, course)).collect()
    }

    fn follow(&self, mut pairs: Vec<Pair>, guide: &Guide, course: &Course) -> Survey {
        let (mut pose, mut travelled, mut heat) = (guide.start, Vector6::zeros(), 1.0);
        let (mut iterations, mut settled, mut moved_since_match) = (0, false, f32::INFINITY);
        // The last step, and its squared length under the Hessian.
        let (mut last, mut last_size) = (Vector6::zeros(), 0.0);
        let pass = |pose: &Isometry3<f64>, heat, moved: f32| Pass {
            course,
            rotation: pose.rotation.to_rotation_matrix().into_inner().cast(),
            translation: pose.translation.vector.cast(),
            spread: guide.spread.cast(),
            heat,
            rematch: moved > REMATCH_TOLERANCES * course.tolerance,
        };
        while !settled && iterations < course.iterations {
            let pass = pass(&pose, heat, moved_since_match);
            let [sums] = self.sum_chunks(&mut pairs, &pass);
            let hessian = step::hessian(&sums) + guide.information * course.pair_variance();
            let pull = (guide.gradient + guide.information * travelled) * course.pair_variance();
            let gradient = step::gradient(&sums) + pull;
            let step = hessian.cholesky().filter(|_| sums[PAIRS] >= FEWEST_PAIRS).map(|root| -root.solve(&gradient));
            let Some(step) = step.filter(|step| step.norm().is_finite()) else { break };
            let (along_last, size) = (-gradient.dot(&last), -gradient.dot(&step));
            let goes_on = along_last > 0.0 && 2.0 * along_last * along_last > size * last_size;
            let stretch = if goes_on { OVER_RELAXATION } else { 1.0 };
            let step = step * stretch;
            (last, last_size) = (step, size * stretch * stretch);
            let moved = step::length(&step, &sums);
            pose = after_step(&pose, &step);
            travelled += step;
            moved_since_match = if pass.rematch { moved } else { moved_since_match + moved };
            iterations += 1;

            let widening = (sums[WIDENING] / sums[PAIRS]) as f32;
            let is_cool = |widening: f32| widening < course.kernel * course.kernel;
            settled = is_cool(widening) && moved < course.tolerance;
            let cooling = (REMAINING_STEPS * moved * moved / widening).max(ANNEALING.0).min(ANNEALING.1);
            heat = if is_cool(widening * cooling) { 0.0 } else { heat * cooling };
        }
        let findings: Findings = self.sum_chunks(&mut pairs, &pass(&pose, 0.0, moved_since_match));
        Survey::new(pose, &findings, pairs.len(), iterations, settled, course)
    }

    /// One set of sums for an iteration, or all four for the survey.
    fn sum_chunks<const SETS: usize>(&self, pairs: &mut [Pair], pass: &Pass) -> [Sums<f64>; SETS] {
        let chunks: Vec<[Sums<f32>; SETS]> = pairs.par_chunks_mut(CHUNK).map(|run| self.sum_run(run, pass)).collect();
        std::array::from_fn(|set| std::array::from_fn(|k| chunks.iter().map(|sums| f64::from(sums[set][k])).sum()))
    }

    fn sum_run<const SETS: usize>(&self, pairs: &mut [Pair], pass: &Pass) -> [Sums<f32>; SETS] {
        let Pass { course, spread, heat, .. } = pass;
        let widest = course.widest_kernel.powi(2);
        let (shifts, turns) = (spread.m11 + spread.m22 + spread.m33, spread.m44 + spread.m55 + spread.m66);
        let plane = Vector3::from(course.plane);
        let mut sums = [Sums::default(); SETS];
        for pair in pairs {
            let lever = pass.rotation * pair.source;
            let point = lever + pass.translation;
            let displacement = (COVERED_VARIANCES * (shifts + turns * lever.norm_squared())).min(widest);
            let squared_gate = course.gate.powi(2) + 4.0 * heat * displacement;
            if pass.rematch {
                pair.target = self.tree.nearest_within(&point.into(), squared_gate).map(|found| found.index);
            }
            let Some(target) = pair.target.map(|index| index as usize) else { continue };
            let offset = point - Vector3::from(self.points[target]);
            if offset.norm_squared() >= squared_gate {
                continue;
            }
            if let [_, checks, ..] = sums.as_mut_slice() {
                checks[INLIERS] += 1.0;
            }
            let (surface, mut add) =
                (self.at(target), |residual: &Residual| pass.add(&mut sums, lever, pair.time, residual));
            if let Some(residual) = Residual::of(surface, &lever, &offset, course) {
                add(&residual);
                if plane != Vector3::zeros() {
                    add(&residual.across(plane, &offset));
                }
            } else if course.takes_lone_points != 0 && surface.length == 0.0 {
                (0..3).for_each(|axis| add(&Residual::of_lone_point(axis, &offset, course)));
            }
        }
        sums
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn add<const SETS: usize>(
        &self,
        sums: &mut [Sums<f32>; SETS],
        lever: Vector3<f32>,
        time: f32,
        residual: &Residual,
    ) {
        let Residual { normal, distance, precision, slack, tilts } = *residual;
        let jacobian = jacobian_of(&normal, &lever);
        let mut widening = 0.0;
        if self.heat > 0.0 {
            let variance = Vector6::from(jacobian).dot(&(self.spread * Vector6::from(jacobian)));
            widening = self.heat * (COVERED_VARIANCES * variance).min(self.course.widest_kernel.powi(2));
        }
        // Geman-McClure. A pair under a wider kernel is that much less certain.
        let narrow = self.course.kernel.powi(2) + slack;
        let wide = narrow + widening;
        let likelihood = (wide / (wide + distance * distance)).powi(2);
        let weight = likelihood * precision * narrow / wide;

        let fit = &mut sums[0];
        add_equations(fit, &jacobian, distance, weight);
        fit[PAIRS] += 1.0;
        fit[SQUARED_ERROR] += weight * distance * distance;
        fit[WEIGHT] += weight;
        fit[SQUARED_LEVER] += weight * lever.norm_squared();
        fit[WIDENING] += widening;
        if let [_, checks, timed, twice_timed] = sums.as_mut_slice() {
            tilts.iter().for_each(|tilt| add_outer(checks, &jacobian_of(tilt, &lever), weight));
            add_outer(&mut checks[UNWEIGHTED..], &[normal.x, normal.y, normal.z], precision);
            checks[PLAIN_ERROR] += distance * distance;
            checks[LIKELIHOOD] += likelihood;
            if time != 0.0 {
                add_equations(timed, &jacobian, distance, weight * time);
                add_outer(twice_timed, &jacobian, weight * time * time);
            }
        }
    }
}

#[inline(always)]
fn jacobian_of(normal: &Vector3<f32>, lever: &Vector3<f32>) -> [f32; 6] {
    let arm = lever.cross(normal);
    [normal.x, normal.y, normal.z, arm.x, arm.y, arm.z]
}

#[inline(always)]
fn add_equations(sums: &mut Sums<f32>, jacobian: &[f32; 6], distance: f32, weight: f32) {
    add_outer(sums, jacobian, weight);
    (0..6).for_each(|i| sums[GRADIENT + i] += weight * distance * jacobian[i]);
}

/// Adds the upper triangle of `weight` v vᵀ, by rows.
#[inline(always)]
fn add_outer<const N: usize>(sums: &mut [f32], vector: &[f32; N], weight: f32) {
    let mut next = 0;
    for row in 0..N {
        for column in row..N {
            sums[next] += weight * vector[row] * vector[column];
            next += 1;
        }
    }
}
