//! Where a lidar's rays point, and how it reports them.

use super::LidarConfig;
use super::raycast::Solid;
use nalgebra::Vector3;
use std::f64::consts::TAU;
use std::ops::Range;

/// Multiples of these two spread evenly over a square without ever repeating: powers of the plastic ratio.
const SPREAD: [f64; 2] = [0.754_877_666_246_692_7, 0.569_840_290_998_053_2];

/// Angles are in degrees.
#[derive(Clone, Copy)]
pub(super) enum Pattern {
    /// Columns of beams from the lowest elevation to the highest.
    Spinning(f32, f32),
    /// Rays that never repeat, all round and between two elevations.
    Dome(f64, f64),
    /// Rays that never repeat, within this angle of the x axis.
    Cone(f64),
}

pub(super) struct Scanner {
    pub pattern: Pattern,
    /// Into how many scans a turn is cut.
    pub slices: usize,
    /// Whether a ray that hits nothing gives a point at the maximum range.
    pub reports_misses: bool,
    /// What moves with the sensor, in its frame.
    pub body: Vec<Solid>,
    /// The scans that never arrive.
    pub gap: Range<usize>,
}

impl From<Pattern> for Scanner {
    fn from(pattern: Pattern) -> Self {
        Self { pattern, slices: 1, reports_misses: false, body: Vec::new(), gap: 0..0 }
    }
}

impl Scanner {
    /// How many periods after the first scan `index` is taken.
    pub fn tick(&self, index: usize) -> usize {
        if index < self.gap.start { index } else { index + self.gap.len() }
    }

    /// The columns of a turn that scan `index` holds.
    pub fn columns(&self, index: usize, config: &LidarConfig) -> Range<usize> {
        let slice = index % self.slices;
        config.columns * slice / self.slices..config.columns * (slice + 1) / self.slices
    }

    /// A ray's unit vector, and the sine of its azimuth.
    pub fn ray(&self, index: usize, column: usize, beam: usize, config: &LidarConfig) -> (Vector3<f32>, f32) {
        let count = (index * config.columns + column) * config.beams + beam;
        let spread = || SPREAD.map(|step| (count as f64 * step).fract());
        let direction: Vector3<f32> = match self.pattern {
            Pattern::Spinning(lowest, highest) => {
                let spacing = (highest - lowest) / (config.beams - 1).max(1) as f32;
                let (up, out) = (lowest + spacing * beam as f32).to_radians().sin_cos();
                let (sin, cos) = ((TAU * (column as f64 / config.columns as f64)) as f32).sin_cos();
                return (Vector3::new(out * cos, out * sin, up), sin);
            }
            Pattern::Dome(lowest, highest) => {
                let [round, high] = spread();
                let ((sin, cos), (up, out)) =
                    ((TAU * round).sin_cos(), (lowest + (highest - lowest) * high).to_radians().sin_cos());
                Vector3::new(out * cos, out * sin, up).cast()
            }
            Pattern::Cone(half_angle) => {
                let [round, area] = spread();
                let ((sin, cos), (aside, ahead)) =
                    ((TAU * round).sin_cos(), (half_angle * area.sqrt()).to_radians().sin_cos());
                Vector3::new(ahead, aside * cos, aside * sin).cast()
            }
        };
        (direction, direction.y / direction.xy().norm())
    }
}
