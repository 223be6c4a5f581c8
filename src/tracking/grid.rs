//! The clusters of one event, sorted into cubic cells. kernels/track_grid.cuh is the twin.

use super::model::Model;
use crate::cloud::Point;
use bytemuck::{Pod, Zeroable};
use wide::f32x4;

/// A cell with more clusters than this is a blob in which no track can be told apart. It is left out.
const MAX_CELL_CLUSTERS: u32 = 512;
const NO_CELL: u32 = u32::MAX;
/// How many clusters of a box are set aside before they are visited.
const SIFTED: usize = 32;
/// In a grid with more cells than this for each cluster, a sweep costs more than it saves.
const CELLS_PER_SWEPT_CLUSTER: usize = 8;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cluster {
    /// x is NaN once a track has claimed the cluster, so that it fails every comparison.
    pub position: Point,
    /// Its place in the input.
    pub index: u32,
}

impl Cluster {
    pub fn is_free(&self) -> bool {
        !self.position[0].is_nan()
    }
}

#[derive(Default)]
pub(super) struct ClusterGrid {
    /// By cell (x runs fastest), then in input order. A place in this list is called a slot.
    pub clusters: Vec<Cluster>,
    /// How many clusters were left out for lying in overfull cells.
    pub crowded: usize,
    cell_starts: Vec<u32>,
}

impl ClusterGrid {
    /// Takes in those of `points` that lie in the chamber.
    pub fn fill(&mut self, model: &Model, points: &[Point]) {
        let cell_of = |&point: &Point| match model.contains(point) {
            true => flat_index(model, model.cell_of(point)) as u32,
            false => NO_CELL,
        };
        let mut cells: Vec<u32> = points.iter().map(cell_of).collect();
        let counts = &mut self.cell_starts;
        counts.clear();
        counts.resize((model.cells_xy * model.cells_xy * model.cells_z) as usize + 1, 0);
        cells.iter().filter(|&&cell| cell != NO_CELL).for_each(|&cell| counts[cell as usize] += 1);

        self.crowded = 0;
        for cell in cells.iter_mut().filter(|cell| **cell != NO_CELL && counts[**cell as usize] > MAX_CELL_CLUSTERS) {
            *cell = NO_CELL;
            self.crowded += 1;
        }
        let mut total = 0;
        for count in counts.iter_mut() {
            total += if *count > MAX_CELL_CLUSTERS { 0 } else { *count };
            *count = total;
        }

        // Filling each cell from its end leaves its start behind.
        self.clusters.resize(total as usize, Cluster::default());
        for (index, &cell) in cells.iter().enumerate().rev().filter(|(_, cell)| **cell != NO_CELL) {
            let start = &mut self.cell_starts[cell as usize];
            *start -= 1;
            self.clusters[*start as usize] = Cluster { position: points[index], index: index as u32 };
        }
    }

    /// Takes the clusters in `slots` out of all later searches, and gives the input indices of those that were free.
    pub fn claim(&mut self, slots: &[u32]) -> Vec<u32> {
        let mut indices = Vec::with_capacity(slots.len());
        for &slot in slots {
            let cluster = &mut self.clusters[slot as usize];
            indices.extend(cluster.is_free().then_some(cluster.index));
            cluster.position[0] = f32::NAN;
        }
        indices
    }

    /// Drops the claimed clusters once they are many, since they slow every search. Slots change; the order does not.
    pub fn sweep(&mut self) {
        let mut free = 0;
        let count_before = |cluster: &Cluster| {
            free += u32::from(cluster.is_free());
            free - u32::from(cluster.is_free())
        };
        let free_before: Vec<u32> = self.clusters.iter().map(count_before).collect();
        if (free as usize) * 3 < self.clusters.len() * 2
            && self.clusters.len() * CELLS_PER_SWEPT_CLUSTER > self.cell_starts.len()
        {
            self.cell_starts.iter_mut().for_each(|start| *start = *free_before.get(*start as usize).unwrap_or(&free));
            self.clusters.retain(Cluster::is_free);
        }
    }

    /// Gives `visit` the slot and the position of each free cluster in the box from `low` to `high`.
    pub fn for_each_in_box(&self, model: &Model, low: Point, high: Point, mut visit: impl FnMut(u32, Point)) {
        let (first, last) = (model.cell_of(low), model.cell_of(high));
        let [low, high] = [low, high].map(|[x, y, z]| f32x4::new([x, y, z, 0.0]));
        // Most clusters of the cells lie outside the box. Sifting them without a branch spares the mispredictions.
        let (mut inside, mut count) = ([0; SIFTED], 0);
        let mut flush =
            |slots: &[u32]| slots.iter().for_each(|&slot| visit(slot, self.clusters[slot as usize].position));
        for z in first[2]..last[2] + 1 {
            for y in first[1]..last[1] + 1 {
                let row = flat_index(model, [0, y, z]);
                let (start, end) = (self.cell_starts[row + first[0]], self.cell_starts[row + last[0] + 1]);
                for (slot, cluster) in (start..end).zip(&self.clusters[start as usize..end as usize]) {
                    // The fourth lane holds the index, and does not count.
                    let lanes = f32x4::new(bytemuck::cast(*cluster));
                    inside[count % SIFTED] = slot;
                    count += usize::from((lanes.simd_ge(low) & lanes.simd_le(high)).to_bitmask() & 0b111 == 0b111);
                    if count == SIFTED {
                        flush(&inside);
                        count = 0;
                    }
                }
            }
        }
        flush(&inside[..count]);
    }

    /// Gives `visit` the offset from `centre` of each free cluster within `radius` of it.
    pub fn for_each_neighbour(&self, model: &Model, centre: Point, radius: f32, mut visit: impl FnMut(Point)) {
        self.for_each_in_box(model, centre.map(|at| at - radius), centre.map(|at| at + radius), |_, point| {
            let (x, y, z) = (point[0] - centre[0], point[1] - centre[1], point[2] - centre[2]);
            let distance_squared = x * x + y * y + z * z;
            if distance_squared < radius * radius && distance_squared > 0.0 {
                visit([x, y, z]);
            }
        });
    }
}

fn flat_index(model: &Model, [x, y, z]: [usize; 3]) -> usize {
    (z * model.cells_xy as usize + y) * model.cells_xy as usize + x
}
