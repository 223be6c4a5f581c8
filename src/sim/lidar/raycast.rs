//! Solids, and casting rays at them through a grid.

use super::scenes::World;
use nalgebra::{Vector2, Vector3};

/// Cells along each side of the grid around the sensor.
const CELLS: usize = 48;

#[derive(Clone, Copy)]
pub(super) enum Solid {
    /// An upright box, turned about z by the angle whose sine and cosine are `turn`.
    Block {
        centre: Vector3<f32>,
        half: Vector3<f32>,
        turn: (f32, f32),
    },
    Ball {
        centre: Vector3<f32>,
        radius: f32,
    },
}

impl Solid {
    /// A box of `size` whose underside is centred on `base`.
    pub fn block(base: [f32; 3], size: [f32; 3], yaw: f32) -> Self {
        let half = Vector3::from(size) / 2.0;
        Self::Block { centre: Vector3::from(base) + Vector3::z() * half.z, half, turn: yaw.sin_cos() }
    }

    /// The lowest and highest corner of the ground that it covers.
    pub fn footprint(&self) -> (Vector2<f32>, Vector2<f32>) {
        let (centre, half) = match *self {
            Self::Block { centre, half, turn: (sin, cos) } => {
                (centre, Vector2::new(cos, sin).abs() * half.x + Vector2::new(sin, cos).abs() * half.y)
            }
            Self::Ball { centre, radius } => (centre, Vector2::repeat(radius)),
        };
        (centre.xy() - half, centre.xy() + half)
    }

    /// The distance along a unit ray to the surface; infinite for a miss.
    pub fn range(&self, origin: Vector3<f32>, ray: Vector3<f32>) -> f32 {
        let entry = match *self {
            Self::Block { centre, half, turn: (sin, cos) } => {
                let local = |v: Vector3<f32>| [cos * v.x + sin * v.y, cos * v.y - sin * v.x, v.z];
                let (offset, ray) = (local(centre - origin), local(ray));
                let (mut entry, mut exit) = (f32::NEG_INFINITY, f32::INFINITY);
                for axis in 0..3 {
                    let towards = half[axis].copysign(ray[axis]);
                    entry = entry.max((offset[axis] - towards) / ray[axis]);
                    exit = exit.min((offset[axis] + towards) / ray[axis]);
                }
                if entry <= exit { entry } else { f32::INFINITY }
            }
            Self::Ball { centre, radius } => {
                let closest = (centre - origin).dot(&ray);
                let inside = radius * radius - (centre - origin - ray * closest).norm_squared();
                if inside >= 0.0 { closest - inside.sqrt() } else { f32::INFINITY }
            }
        };
        if entry > 0.0 { entry } else { f32::INFINITY }
    }
}

/// The solids within reach of one sweep, sorted into square columns.
pub(super) struct Surroundings {
    corner: Vector2<f32>,
    cell_size: f32,
    cells: Vec<Vec<Solid>>,
    ceiling: f32,
}

impl Surroundings {
    pub fn new(world: &World, centre: Vector3<f32>, reach: f32) -> Self {
        let (corner, cell_size) = (centre.xy().add_scalar(-reach), 2.0 * reach / CELLS as f32);
        let mut cells = vec![Vec::new(); CELLS * CELLS];
        for solid in &world.solids {
            let (low, high) = solid.footprint();
            let (first, last) = ((low - corner) / cell_size, (high - corner) / cell_size);
            let span = |axis: usize| first[axis] as usize..((last[axis] + 1.0) as usize).min(CELLS);
            for row in span(1) {
                span(0).for_each(|column| cells[row * CELLS + column].push(*solid));
            }
        }
        Self { corner, cell_size, cells, ceiling: world.ceiling }
    }

    /// The distance to the first surface along a unit ray, if there is one within `max_range`.
    pub fn cast(&self, origin: Vector3<f32>, ray: Vector3<f32>, max_range: f32) -> Option<f32> {
        let headroom = if ray.z < 0.0 { origin.z } else { self.ceiling - origin.z };
        let mut nearest = max_range.min(headroom / ray.z.abs());
        let start = (origin.xy() - self.corner) / self.cell_size;
        let mut cell = [start.x as usize, start.y as usize];
        let stride = [0, 1].map(|axis| self.cell_size / ray[axis].abs());
        let to_edge = |axis: usize| if ray[axis] < 0.0 { start[axis].fract() } else { 1.0 - start[axis].fract() };
        let mut exits = [0, 1].map(|axis| to_edge(axis) * stride[axis]);
        while cell[0] < CELLS && cell[1] < CELLS {
            for solid in &self.cells[cell[1] * CELLS + cell[0]] {
                nearest = nearest.min(solid.range(origin, ray));
            }
            let axis = usize::from(exits[1] < exits[0]);
            if exits[axis] >= nearest {
                break;
            }
            exits[axis] += stride[axis];
            cell[axis] = cell[axis].wrapping_add_signed(if ray[axis] < 0.0 { -1 } else { 1 });
        }
        (nearest < max_range).then_some(nearest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::lidar::Scene;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_grid_finds_what_testing_every_solid_finds() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let world = World::new(Scene::Street, 300.0, &mut rng);
        let origin = world.route.at(20.0, false).0.push(1.8).cast();
        let surroundings = Surroundings::new(&world, origin, 80.0);
        for _ in 0..2000 {
            let [x, y] = [(); 2].map(|()| rng.random_range(-1.0..1.0));
            let ray = Vector3::new(x, y, rng.random_range(0.0..0.2)).normalize();
            let nearest = world.solids.iter().map(|solid| solid.range(origin, ray)).fold(f32::INFINITY, f32::min);
            assert_eq!(surroundings.cast(origin, ray, 80.0), (nearest < 80.0).then_some(nearest));
        }
    }
}
