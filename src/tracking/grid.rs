//! The clusters of one event, sorted into cubic cells. kernels/track_grid.cuh is the twin.

use super::model::Model;
use crate::cloud::Point;
use std::ops::Range;

/// A cell with more clusters than this is a blob in which no track can be told apart. It is left out.
const MAX_CELL_CLUSTERS: u32 = 512;
const NO_CELL: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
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

    /// Takes the cluster out of all later searches.
    pub fn claim(&mut self) {
        self.position[0] = f32::NAN;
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

    /// Gives `visit` the slots of each row of cells that the box from `low` to `high` touches.
    pub fn for_each_row(&self, model: &Model, low: Point, high: Point, mut visit: impl FnMut(Range<usize>)) {
        let (low, high) = (model.cell_of(low), model.cell_of(high));
        for z in low[2]..high[2] + 1 {
            for y in low[1]..high[1] + 1 {
                let row = flat_index(model, [0, y, z]);
                visit(self.cell_starts[row + low[0]] as usize..self.cell_starts[row + high[0] + 1] as usize);
            }
        }
    }

    /// Gives `visit` the offset from `centre` of each free cluster within `radius` of it.
    pub fn for_each_neighbour(&self, model: &Model, centre: Point, radius: f32, mut visit: impl FnMut(Point)) {
        self.for_each_row(model, centre.map(|at| at - radius), centre.map(|at| at + radius), |slots| {
            for cluster in &self.clusters[slots] {
                let [x, y, z] = std::array::from_fn(|axis| cluster.position[axis] - centre[axis]);
                let distance_squared = x * x + y * y + z * z;
                if distance_squared < radius * radius && distance_squared > 0.0 {
                    visit([x, y, z]);
                }
            }
        });
    }
}

fn flat_index(model: &Model, [x, y, z]: [usize; 3]) -> usize {
    (z * model.cells_xy as usize + y) * model.cells_xy as usize + x
}
