//! Trying every turn and shift of one place's probes on a raster of another.

use super::{Guess, SIDE};
use crate::slam::Pose;
use nalgebra::{Rotation2, Vector2, Vector3};
use std::cmp::Reverse;
use std::f32::consts::TAU;

const YAWS: usize = 120;
/// Shifts tried along each axis, one cell apart: 0.8 scales each way.
const WINDOW: usize = 32;
/// The raster has room for a whole window on every side of the marks.
const STRIDE: usize = SIDE + 2 * WINDOW;
/// The raster's value on a lone wall. The probes' sum must fit an i16.
const PEAK: f32 = 64.0;
const BLUR: [f32; 3] = [0.5, 1.0, 0.5];
/// The local mean is taken off, so that a probe gains nothing from falling into a thicket.
const SURROUND: [f32; 9] = [1.0 / 9.0; 9];
const MAX_GUESSES: usize = 3;
/// Lesser peaks are guesses too if they reach this share of the best.
const RUNNER_UP: f32 = 0.8;
/// Peaks within this many cells and yaw steps of a better one are its flanks.
const FLANK: usize = 3;

/// High on upright things, and negative beside them.
pub(super) struct Raster {
    cell_size: f32,
    values: Vec<i16>,
    /// The mean value under the raster's own marks.
    own_score: f64,
}

#[derive(Clone, Copy)]
struct Peak {
    sum: i16,
    yaw: usize,
    shift: [usize; 2],
}

impl Raster {
    pub fn new(marks: &[Vector2<f32>], cell_size: f32) -> Self {
        let cells = marks.iter().map(|mark| (mark / cell_size).add_scalar(STRIDE as f32 / 2.0));
        let cells: Vec<usize> = cells.map(|cell| cell.y as usize * STRIDE + cell.x as usize).collect();
        let mut occupied = vec![0.0; STRIDE * STRIDE];
        cells.iter().for_each(|&cell| occupied[cell] = 1.0);
        let walls: Vec<f32> = convolve(&occupied, &BLUR).iter().map(|value| (value / 2.0).min(1.0)).collect();
        let contrast = walls.iter().zip(convolve(&walls, &SURROUND)).map(|(wall, surround)| wall - surround);
        let values: Vec<i16> = contrast.map(|contrast| (contrast * PEAK) as i16).collect();
        let own_score = cells.iter().map(|&cell| f64::from(values[cell])).sum::<f64>() / cells.len().max(1) as f64;
        Self { cell_size, values, own_score }
    }

    pub fn search(&self, probes: &[Vector2<f32>]) -> Vec<Guess> {
        let mut contenders = Vec::new();
        let mut threshold = 1;
        for yaw in 0..YAWS {
            let corners = self.window_corners(probes, yaw);
            for row in 0..WINDOW {
                for (column, sum) in self.sum_rows(&corners, row).into_iter().enumerate() {
                    if sum >= threshold {
                        contenders.push(Peak { sum, yaw, shift: [column, row] });
                        threshold = threshold.max((f32::from(sum) * RUNNER_UP) as i16);
                    }
                }
            }
        }
        contenders.retain(|peak| peak.sum >= threshold);
        contenders.sort_by_key(|peak| Reverse(peak.sum));
        let mut guesses = Vec::new();
        while let Some(&best) = contenders.first().filter(|_| guesses.len() < MAX_GUESSES) {
            contenders.retain(|peak| !peak.flanks(&best));
            let [x, y] = best.shift.map(|shift| (shift as f32 - WINDOW as f32 / 2.0) * self.cell_size);
            guesses.push(Guess {
                target_from_source: Pose::new(
                    Vector3::new(x, y, 0.0).cast(),
                    Vector3::z() * f64::from(angle(best.yaw)),
                ),
                score: f64::from(best.sum) / probes.len() as f64 / self.own_score.max(1.0),
            });
        }
        guesses
    }

    /// The cell of each turned probe under the lowest shift. Probes that no shift brings onto a mark are left out.
    fn window_corners(&self, probes: &[Vector2<f32>], yaw: usize) -> Vec<usize> {
        let to_cells = Rotation2::new(angle(yaw)).into_inner() / self.cell_size;
        let corners = probes.iter().map(|probe| (to_cells * probe).add_scalar((STRIDE - WINDOW) as f32 / 2.0));
        let inside = corners.filter(|corner| corner.min() >= 0.0 && corner.max() < (STRIDE - WINDOW) as f32);
        inside.map(|corner| corner.y as usize * STRIDE + corner.x as usize).collect()
    }

    /// The sums of one row of shifts. They stay in vector registers, which makes the exhaustive search cheap.
    #[inline(never)]
    fn sum_rows(&self, corners: &[usize], row: usize) -> [i16; WINDOW] {
        let values = &self.values[row * STRIDE..];
        let mut sums = [0_i16; WINDOW];
        for &corner in corners {
            let line = &values[corner..][..WINDOW];
            sums = std::array::from_fn(|column| sums[column].wrapping_add(line[column]));
        }
        sums
    }
}

impl Peak {
    fn flanks(&self, other: &Self) -> bool {
        let turn = self.yaw.abs_diff(other.yaw);
        turn.min(YAWS - turn) <= FLANK && (0..2).all(|axis| self.shift[axis].abs_diff(other.shift[axis]) <= FLANK)
    }
}

fn angle(yaw: usize) -> f32 {
    TAU * yaw as f32 / YAWS as f32
}

/// Applies `kernel` along both axes. The empty border keeps one row from running into the next.
fn convolve(image: &[f32], kernel: &[f32]) -> Vec<f32> {
    let along = |image: &[f32], step: usize| {
        let mut result = vec![0.0; image.len()];
        for (tap, weight) in kernel.iter().enumerate() {
            let pairs = result[kernel.len() / 2 * step..].iter_mut().zip(&image[tap * step..]);
            pairs.for_each(|(sum, value)| *sum += weight * value);
        }
        result
    };
    along(&along(image, 1), STRIDE)
}
