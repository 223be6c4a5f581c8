//! A short description of the surroundings of one viewpoint that does not change when the sensor turns.

use nalgebra::{Complex, SVector, Vector2};

/// Rings grow geometrically from 1 m to 90 m, so that one signature serves a room and a road.
const RINGS: usize = 14;
const RINGS_AN_OCTAVE: f32 = 2.0;
const HARMONICS: usize = 8;

type Strengths = SVector<f32, { RINGS * HARMONICS }>;

/// For each ring, the strength of the first angular harmonics of the marks in it. Of unit length.
pub(super) struct Signature(Strengths);

impl Signature {
    pub fn new(marks: &[Vector2<f32>], viewpoint: Vector2<f32>) -> Self {
        let mut sums = [[Complex::new(0.0_f32, 0.0); HARMONICS]; RINGS];
        for mark in marks {
            let offset = mark - viewpoint;
            let range = offset.norm();
            let ring = range.log2() * RINGS_AN_OCTAVE;
            if !(0.0..(RINGS - 1) as f32).contains(&ring) {
                continue;
            }
            // Shared between two rings, so that a small shift changes little; weighted by the angle it fills.
            let (inner, outer_share) = (ring as usize, ring.fract());
            let direction = Complex::new(offset.x, offset.y) / range;
            let mut term = Complex::new(range.recip(), 0.0);
            for harmonic in 0..HARMONICS {
                sums[inner][harmonic] += term * (1.0 - outer_share);
                sums[inner + 1][harmonic] += term * outer_share;
                term *= direction;
            }
        }
        let strengths = Strengths::from_iterator(sums.as_flattened().iter().map(|sum| sum.norm_sqr().sqrt()));
        Self(strengths.try_normalize(0.0).unwrap_or(strengths))
    }

    pub fn distance(&self, other: &Self) -> f32 {
        1.0 - self.0.dot(&other.0)
    }
}
