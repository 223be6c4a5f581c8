//! A 2D occupancy grid of one height band of the map.

use super::{GridConfig, Map, PlacedSubmap};
use nalgebra::Vector2;
use rayon::prelude::*;
use std::f32::consts::PI;
use std::sync::atomic::{AtomicI8, Ordering::Relaxed};

/// 8192 × 8192. A larger grid is coarsened: an error would come too late, and cost the whole map.
const MAX_CELLS: f64 = 67_108_864.0;
/// An automatic resolution is a multiple of this, in metres.
const RESOLUTION_STEP: f64 = 0.05;
/// Points count within this many scales of the sensor. Farther out, a slight tilt lifts the ground into the band.
const REACH: f32 = 2.5;
/// Each keyframe clears the way to its farthest point in each of this many directions.
const BEARINGS: usize = 512;

/// Cells as in `nav_msgs/OccupancyGrid`: row by row, from the lowest x and y.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OccupancyGrid {
    /// The side of a cell, in metres.
    pub resolution: f64,
    /// The x and y of the first cell's outer corner.
    pub origin: [f64; 2],
    /// Cells along x.
    pub width: usize,
    /// Cells along y.
    pub height: usize,
    /// [`FREE`](Self::FREE), [`OCCUPIED`](Self::OCCUPIED) or [`UNKNOWN`](Self::UNKNOWN).
    pub cells: Vec<i8>,
}

/// What one keyframe shows, in the map's x and y.
struct Fan {
    sensor: Vector2<f32>,
    obstacles: Vec<Vector2<f32>>,
    ray_ends: Vec<Vector2<f32>>,
}

impl OccupancyGrid {
    /// A ray crossed the cell, and no point in the band lies in it.
    pub const FREE: i8 = 0;
    /// A point in the band lies in the cell.
    pub const OCCUPIED: i8 = 100;
    /// Neither.
    pub const UNKNOWN: i8 = -1;

    pub(super) fn of(map: &Map, config: &GridConfig) -> Self {
        let fans: Vec<Fan> = map.submaps.par_iter().flat_map_iter(|placed| fans(placed, config)).collect();
        let mut grid = Self::covering(&fans, config.resolution, map.voxel_size().into());
        let cells: Vec<AtomicI8> = (0..grid.width * grid.height).map(|_| AtomicI8::new(Self::UNKNOWN)).collect();
        let (origin, resolution) = (Vector2::from(grid.origin).cast::<f32>(), grid.resolution as f32);
        let in_cells = |point: &Vector2<f32>| (point - origin) / resolution;
        let mark = |at: Vector2<f32>, state| {
            // Reading first keeps threads from fighting over the cache lines near the path.
            let cell = &cells[at.y as usize * grid.width + at.x as usize];
            if cell.load(Relaxed) != state {
                cell.store(state, Relaxed);
            }
        };
        fans.par_iter().for_each(|fan| {
            let start = in_cells(&fan.sensor);
            for ray in fan.ray_ends.iter().map(|end| in_cells(end) - start) {
                let steps = ray.amax().ceil();
                let stride = ray / steps.max(1.0);
                (0..steps as u32).for_each(|step| mark(start + stride * step as f32, Self::FREE));
            }
        });
        // Obstacles come last: a ray may well have passed above a low one.
        fans.iter().flat_map(|fan| &fan.obstacles).for_each(|point| mark(in_cells(point), Self::OCCUPIED));
        grid.cells = cells.into_iter().map(AtomicI8::into_inner).collect();
        grid
    }

    /// A grid without cells that holds the fans, with a border.
    fn covering(fans: &[Fan], requested: f64, voxel_size: f64) -> Self {
        let points = fans.iter().flat_map(|fan| fan.ray_ends.iter().chain(&fan.obstacles).chain([&fan.sensor]));
        let bounds = points.map(|&point| (point, point)).reduce(|a, b| (a.0.inf(&b.0), a.1.sup(&b.1)));
        let (low, high) = bounds.map(|(low, high)| (low.cast::<f64>(), high.cast::<f64>())).unwrap_or_default();
        let finest = ((high - low).product() / MAX_CELLS).sqrt();
        let rounded_up = |size: f64| (size / RESOLUTION_STEP).ceil() / RESOLUTION_STEP.recip();
        let wanted = if requested > 0.0 { requested } else { rounded_up(voxel_size) };
        let resolution = if wanted < finest { rounded_up(finest) } else { wanted };
        if resolution > wanted {
            tracing::warn!(
                "the grid has cells of {resolution} m, since {wanted} m would take over {MAX_CELLS} of them"
            );
        }
        let origin = low.map(|value| ((value / resolution).floor() - 1.0) * resolution);
        let [width, height] = (high - origin).map(|extent| (extent / resolution) as usize + 2).into();
        Self { resolution, origin: origin.into(), width, height, cells: Vec::new() }
    }
}

/// Heights are taken in the submap's level frame and from each keyframe's own position, so the band follows slopes.
fn fans(placed: &PlacedSubmap, config: &GridConfig) -> impl Iterator<Item = Fan> {
    let place = placed.placement();
    let on_map = move |point| Vector2::from_column_slice(&place(point)[..2]);
    placed.submap.sightings().map(move |(sensor, points)| {
        let mut obstacles = Vec::new();
        let mut farthest = [(0.0, sensor); BEARINGS];
        for &point in points {
            let [x, y, height] = [0, 1, 2].map(|axis| point[axis] - sensor[axis]);
            let range = (x * x + y * y).sqrt();
            if height > config.max_height || range > REACH * placed.submap.scale {
                continue;
            }
            if height >= config.min_height {
                obstacles.push(on_map(point));
            }
            let bearing = ((y.atan2(x) / PI + 1.0) / 2.0 * BEARINGS as f32) as usize % BEARINGS;
            if range > farthest[bearing].0 {
                farthest[bearing] = (range, point);
            }
        }
        let ray_ends = farthest.iter().filter(|(range, _)| *range > 0.0).map(|&(_, end)| on_map(end)).collect();
        Fan { sensor: on_map(sensor), obstacles, ray_ends }
    })
}
