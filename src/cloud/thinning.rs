//! Range filtering and voxel thinning on the CPU.

use super::{Point, Rows};
use crate::gpu::twin;
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

/// Points a thread thins by itself, before the survivors of all threads are thinned together.
const CHUNK: usize = 8192;
/// Up to this many are thinned as one chunk, which is done before another thread is awake.
const MOST_UNSHARED: usize = 24_576;
const BATCH: usize = 64;
/// In place of a voxel, for a point that the filter drops.
const DROPPED: u64 = u64::MAX;
const INDEX_BITS: u32 = 0x1f_ffff;
/// 1.5 × 2²³. A sum with it has no fraction, so its last bits hold the other term, rounded, unless that is huge.
const ROUNDER: f32 = 12_582_912.0;

/// Which points take part in thinning, and on what grid.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Filter {
    pub voxel_size: f32,
    pub min_range: f32,
    pub max_range: f32,
    /// Points strictly inside this box are dropped.
    pub body_min: Point,
    pub body_max: Point,
}
twin!(Filter = thin::Filter { voxel_size, min_range, max_range, body_min, body_max });

impl Filter {
    /// Keeps every finite point.
    pub fn voxels(voxel_size: f32) -> Self {
        Self { voxel_size, max_range: f32::INFINITY, ..Self::zeroed() }
    }

    pub fn keeps(&self, point: &Point) -> bool {
        let squared_range = point[0] * point[0] + point[1] * point[1] + point[2] * point[2];
        let on_body = |axis: usize| (point[axis] > self.body_min[axis]) & (point[axis] < self.body_max[axis]);
        (squared_range >= self.min_range * self.min_range)
            & (squared_range < self.max_range * self.max_range)
            & !(on_body(0) & on_body(1) & on_body(2))
    }
}

/// The first finite point in each cube of side `voxel_size`, in their original order.
pub fn thin(points: &[Point], voxel_size: f32) -> Vec<Point> {
    thin_indices(points, &Filter::voxels(voxel_size)).into_iter().map(|index| points[index as usize]).collect()
}

/// The lowest index in each voxel among the points that `filter` keeps, ascending.
pub(crate) fn thin_indices(points: &[Point], filter: &Filter) -> Vec<u32> {
    thin_rows(points.into(), filter)
}

/// The same for points with any stride.
pub(crate) fn thin_rows(rows: Rows, filter: &Filter) -> Vec<u32> {
    let length = if rows.len() > MOST_UNSHARED { CHUNK } else { MOST_UNSHARED };
    let thin_chunk = |chunk: usize| {
        let mut starts = run_starts(rows.run(chunk, length), (chunk * length) as u32, filter);
        keep_first_of_each_voxel(&mut starts);
        starts
    };
    let mut kept = match rows.len() > length {
        true => (0..rows.len().div_ceil(length)).into_par_iter().map(thin_chunk).collect::<Vec<_>>().concat(),
        false => thin_chunk(0),
    };
    if rows.len() > length {
        keep_first_of_each_voxel(&mut kept);
    }
    kept.into_iter().map(|(_, index)| index).collect()
}

/// The voxel and the index of each kept point that is not in the voxel of the point before. Neighbours in a sweep
/// mostly are, which spares the look-up. Which are is too irregular for a branch.
fn run_starts(rows: Rows, first: u32, filter: &Filter) -> Vec<(u64, u32)> {
    let (mut starts, mut count, mut previous) = (vec![(0, 0); rows.len()], 0, DROPPED);
    for (run, first) in rows.runs(BATCH).zip((first..).step_by(BATCH)) {
        let mut points = [[0.0; 3]; BATCH];
        run.copy_to(&mut points[..run.len()]);
        for (&voxel, index) in voxels_of(&points, filter)[..run.len()].iter().zip(first..) {
            starts[count] = (voxel, index);
            count += usize::from((voxel != previous) & (voxel != DROPPED));
            previous = voxel;
        }
    }
    starts.truncate(count);
    starts
}

/// [`voxel_of`] each point, or [`DROPPED`], in steps that the compiler can vectorise.
fn voxels_of(points: &[Point; BATCH], filter: &Filter) -> [u64; BATCH] {
    let per_metre = filter.voxel_size.recip();
    let (mut indices, mut is_far) = ([[0; 3]; BATCH], false);
    for (index, coordinate) in indices.as_flattened_mut().iter_mut().zip(points.as_flattened()) {
        let scaled = coordinate * per_metre;
        let rounded = scaled + ROUNDER;
        *index = rounded.to_bits().wrapping_sub(u32::from(rounded - ROUNDER > scaled)) & INDEX_BITS;
        is_far |= (scaled.abs() > ROUNDER / 4.0) & coordinate.is_finite();
    }
    let mut voxels = [DROPPED; BATCH];
    for ((voxel, point), [x, y, z]) in voxels.iter_mut().zip(points).zip(indices) {
        *voxel = u64::from(x) << 42 | u64::from(y) << 21 | u64::from(z) | (DROPPED * u64::from(!filter.keeps(point)));
    }
    if is_far {
        voxels = points.map(|point| if filter.keeps(&point) { voxel_of(&point, per_metre) } else { DROPPED });
    }
    voxels
}

fn keep_first_of_each_voxel(entries: &mut Vec<(u64, u32)>) {
    let mut seen = FxHashSet::with_capacity_and_hasher(entries.len(), Default::default());
    entries.retain(|(voxel, _)| seen.insert(*voxel));
}

/// A voxel's three indices, 21 bits each. They wrap after two million voxels.
pub(crate) fn voxel_of(point: &Point, voxels_per_metre: f32) -> u64 {
    point.iter().fold(0, |key, coordinate| {
        // `f32::floor` is a library call on baseline x86-64.
        let scaled = coordinate * voxels_per_metre;
        let truncated = scaled as i32;
        let index = truncated.saturating_sub(i32::from(truncated as f32 > scaled));
        key << 21 | u64::from(index as u32 & INDEX_BITS)
    })
}

#[cfg(test)]
mod tests {
    use super::{Filter, FxHashSet, Point, thin_indices, voxel_of};
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_first_kept_point_of_each_voxel_stays() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        let near = Filter { min_range: 1.0, max_range: 4.0, body_max: [2.0; 3], ..Filter::voxels(0.5) };
        for (count, filter) in [0, 1, 63, 65, 30_000].into_iter().flat_map(|n| [(n, near), (n, Filter::voxels(0.5))]) {
            let mut coordinate = || match rng.random_range(0..400) {
                0 => f32::NAN,
                1 => f32::NEG_INFINITY,
                2 => rng.random_range(-3e6..3e6),
                // Many lie on a voxel's face.
                _ => rng.random_range(-12..12) as f32 / 4.0,
            };
            let points: Vec<Point> = (0..count).map(|_| [(); 3].map(|()| coordinate())).collect();
            let mut seen = FxHashSet::default();
            let stays = |point: &Point| filter.keeps(point) && seen.insert(voxel_of(point, 2.0));
            let expected = (0..).zip(points.iter().map(stays)).filter_map(|(index, stays)| stays.then_some(index));
            assert_eq!(thin_indices(&points, &filter), expected.collect::<Vec<u32>>());
        }
    }
}
