//! The kd-tree on the CPU.
//!
//! Points are split at medians, and every two levels make one node with the tight boxes of its four children. Nodes and
//! leaves are stored by coordinate, so that a step of a search is a few vector instructions.

use super::{Answer, Index, Neighbour, Search};
use crate::Result;
use crate::cloud::Point;
use rayon::prelude::*;
use std::array::from_fn;

const LEAF: usize = 16;
const BRANCHES: usize = 4;
/// Fewer points are split sooner than another thread wakes.
const POINTS_PER_TASK: usize = 4096;

#[derive(Clone, Copy)]
struct Entry {
    point: Point,
    index: u32,
}

/// Unused places are infinitely far away.
#[repr(align(64))]
struct Leaf {
    coordinates: [[f32; LEAF]; 3],
    indices: [u32; LEAF],
}

/// The least and the greatest of each coordinate.
type Bounds = [Point; 2];
const EMPTY: Bounds = [[f32::INFINITY; 3], [f32::NEG_INFINITY; 3]];

/// Its children's [`Bounds`].
#[repr(align(32))]
struct Node([[[f32; BRANCHES]; 3]; 2]);

/// An exact tree over finite points.
#[derive(Default)]
pub(crate) struct CpuTree {
    leaves: Vec<Leaf>,
    /// From above the leaves up to the root. The children of node `i` start at `BRANCHES * i` on the level below.
    levels: Vec<Vec<Node>>,
}

/// What a search collects.
trait Best {
    /// The squared distance that a point must be under.
    fn bound(&self) -> f32;
    fn offer(&mut self, squared_distances: &[f32; LEAF], indices: &[u32; LEAF]);
}

impl CpuTree {
    pub fn new(points: &[Point]) -> Self {
        let mut entries: Vec<Entry> = (0..).zip(points).map(|(index, &point)| Entry { point, index }).collect();
        split(&mut entries);
        let leaf = |entries: &[Entry]| Leaf {
            coordinates: from_fn(|axis| from_fn(|i| entries.get(i).map_or(f32::INFINITY, |entry| entry.point[axis]))),
            indices: from_fn(|i| entries.get(i).map_or(0, |entry| entry.index)),
        };
        let node = |children: &[Bounds]| {
            Node(from_fn(|side| from_fn(|axis| from_fn(|i| children.get(i).unwrap_or(&EMPTY)[side][axis]))))
        };
        let mut tree = Self { leaves: entries.chunks(LEAF).map(leaf).collect(), levels: Vec::new() };
        let mut boxes: Vec<Bounds> = entries.chunks(LEAF).map(bounds_of).collect();
        while boxes.len() > 1 {
            tree.levels.push(boxes.chunks(BRANCHES).map(node).collect());
            boxes = boxes.chunks(BRANCHES).map(|children| children.iter().copied().fold(EMPTY, union)).collect();
        }
        tree
    }

    pub fn nearest_within(&self, query: &Point, squared_radius: f32) -> Option<Neighbour> {
        let mut nearest = Neighbour { index: 0, squared_distance: squared_radius };
        self.search(query, &mut nearest);
        (nearest.squared_distance < squared_radius).then_some(nearest)
    }

    /// The indices of the nearest `N` points, nearest first.
    pub fn several_within<const N: usize>(&self, query: &Point, squared_radius: f32) -> impl Iterator<Item = u32> {
        let mut nearest = [Neighbour { index: 0, squared_distance: squared_radius }; N];
        self.search(query, &mut nearest);
        nearest.into_iter().take_while(move |found| found.squared_distance < squared_radius).map(|found| found.index)
    }

    fn search(&self, query: &Point, best: &mut impl Best) {
        if !self.leaves.is_empty() && query.iter().all(|coordinate| coordinate.is_finite()) {
            self.descend(&self.levels, 0, query, best);
        }
    }

    /// Into node `place` of the highest of `levels`, or into that leaf where there are none.
    fn descend(&self, levels: &[Vec<Node>], place: usize, query: &Point, best: &mut impl Best) {
        let Some((level, below)) = levels.split_last() else {
            let Leaf { coordinates, indices } = &self.leaves[place];
            return best.offer(&squared_norms(|axis, i| coordinates[axis][i] - query[axis]), indices);
        };
        let [low, high] = &level[place].0;
        let outside =
            |axis: usize, i: usize| greater(greater(low[axis][i] - query[axis], query[axis] - high[axis][i]), 0.0);
        // Distances are in the order of their bits. The last two make room for the child, which only shortens them.
        let (distances, child_bits) = (squared_norms::<BRANCHES>(outside), BRANCHES as u32 - 1);
        let [a, b, c, d] = from_fn(|child| distances[child].to_bits() & !child_bits | child as u32);
        let (a, b, c, d) = (a.min(b), a.max(b), c.min(d), c.max(d));
        let (inner, other) = (a.max(c), b.min(d));
        for key in [a.min(c), inner.min(other), inner.max(other), b.max(d)] {
            match f32::from_bits(key & !child_bits) < best.bound() {
                true => self.descend(below, BRANCHES * place + (key & child_bits) as usize, query, best),
                false => break,
            }
        }
    }
}

impl Best for Neighbour {
    fn bound(&self) -> f32 {
        self.squared_distance
    }

    fn offer(&mut self, squared_distances: &[f32; LEAF], indices: &[u32; LEAF]) {
        let quarters = squared_distances.as_chunks::<4>().0.iter().copied();
        let least = quarters.fold([f32::INFINITY; 4], |a, b| from_fn(|i| lesser(a[i], b[i])));
        let least = lesser(lesser(least[0], least[2]), lesser(least[1], least[3]));
        if least < self.squared_distance {
            let place = places_where(squared_distances, |distance| distance == least).trailing_zeros();
            *self = Self { index: indices[place as usize], squared_distance: least };
        }
    }
}

/// The nearest first.
impl<const N: usize> Best for [Neighbour; N] {
    fn bound(&self) -> f32 {
        self[N - 1].squared_distance
    }

    fn offer(&mut self, squared_distances: &[f32; LEAF], indices: &[u32; LEAF]) {
        let mut places = places_where(squared_distances, |distance| distance < self.bound());
        while places != 0 {
            let place = places.trailing_zeros() as usize;
            places &= places - 1;
            let (mut rank, squared_distance) = (N - 1, squared_distances[place]);
            if squared_distance < self.bound() {
                while rank > 0 && self[rank - 1].squared_distance > squared_distance {
                    self[rank] = self[rank - 1];
                    rank -= 1;
                }
                self[rank] = Neighbour { index: indices[place], squared_distance };
            }
        }
    }
}

/// As bits, which spares a branch for each.
#[inline(always)]
fn places_where(values: &[f32; LEAF], holds: impl Fn(f32) -> bool) -> u32 {
    (0..LEAF).fold(0, |places, place| places | u32::from(holds(values[place])) << place)
}

#[inline(always)]
fn squared_norms<const N: usize>(offset: impl Fn(usize, usize) -> f32) -> [f32; N] {
    from_fn(|i| offset(0, i) * offset(0, i) + offset(1, i) * offset(1, i) + offset(2, i) * offset(2, i))
}

// One instruction each, where `min` and `max` spend three on NaN.
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn union([low, high]: Bounds, [other_low, other_high]: Bounds) -> Bounds {
    [from_fn(|axis| lesser(low[axis], other_low[axis])), from_fn(|axis| greater(high[axis], other_high[axis]))]
}

fn bounds_of(entries: &[Entry]) -> Bounds {
    entries.iter().map(|entry| [entry.point; 2]).fold(EMPTY, union)
}

/// Orders the entries across their widest axis. The first part is always full, so that places follow from counting.
fn split(entries: &mut [Entry]) {
    if entries.len() <= LEAF {
        return;
    }
    let ([low, high], middle) = (bounds_of(entries), entries.len().next_power_of_two() / 2);
    let axis =
        (1..3).fold(0, |widest, axis| if high[axis] - low[axis] > high[widest] - low[widest] { axis } else { widest });
    entries.select_nth_unstable_by(middle, |a, b| a.point[axis].total_cmp(&b.point[axis]));
    let (first, second) = entries.split_at_mut(middle);
    if second.len() < POINTS_PER_TASK {
        [first, second].into_iter().for_each(split);
    } else {
        rayon::join(|| split(first), || split(second));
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
            self.tree = CpuTree::new(points);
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

#[cfg(test)]
mod tests {
    use super::{CpuTree, Point};
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_nearest_few_are_those_of_brute_force() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        for count in [0, 1, 9, 16, 17, 64, 65, 257, 3000] {
            // On a coarse lattice, for ties and repeated points.
            let mut point = || -> Point { [20, 20, 2].map(|side| rng.random_range(-side..side) as f32 / 4.0) };
            let points: Vec<Point> = (0..count).map(|_| point()).collect();
            let tree = CpuTree::new(&points);
            for squared_radius in [0.3, 4.0, f32::INFINITY].repeat(20) {
                let query = point();
                let distance = |other: &Point| (0..3).map(|axis| (other[axis] - query[axis]).powi(2)).sum::<f32>();
                let mut all: Vec<f32> = points.iter().map(distance).filter(|found| *found < squared_radius).collect();
                all.sort_by(f32::total_cmp);
                all.truncate(10);
                let found = tree.several_within::<10>(&query, squared_radius);
                assert_eq!(found.map(|index| distance(&points[index as usize])).collect::<Vec<_>>(), all);
            }
            assert_eq!(tree.several_within::<10>(&[0.0; 3], f32::NAN).count(), 0);
        }
    }
}
