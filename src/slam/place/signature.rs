//! A short description of the surroundings of one viewpoint that does not change when the sensor turns.

use nalgebra::{Complex, DVector, Vector2};

/// Rings grow geometrically from 1 m to 80 m, so that one signature serves a room and a road.
const RINGS: usize = 20;
const RINGS_AN_OCTAVE: f32 = 3.0;
const HARMONICS: usize = 8;
/// A ring's phases are compared with those of the ring this far outside it.
const RING_STEP: usize = 2;

/// The strength of the first angular harmonics in each ring, then their phases relative to another ring's: a turn
/// shifts both alike. Of unit length.
pub(super) struct Signature(DVector<f32>);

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
            let first = Complex::new(range.recip(), 0.0);
            let terms = std::iter::successors(Some(first), |term| Some(term * direction));
            for (harmonic, term) in terms.take(HARMONICS).enumerate() {
                sums[inner][harmonic] += term * (1.0 - outer_share);
                sums[inner + 1][harmonic] += term * outer_share;
            }
        }
        // Roots keep one near wall from outweighing everything else.
        let strengths = sums.as_flattened().iter().map(|sum| sum.norm_sqr().sqrt().sqrt());
        let pairs = sums.iter().zip(&sums[RING_STEP..]).flat_map(|(inner, outer)| inner.iter().zip(outer).skip(1));
        let phases = pairs.flat_map(|(inner, outer)| {
            let product = inner * outer.conj();
            let size = product.norm_sqr().sqrt().max(f32::MIN_POSITIVE);
            let damped = product / size * size.sqrt().sqrt();
            [damped.re, damped.im]
        });
        let values = DVector::from_vec(strengths.chain(phases).collect());
        Self(values.try_normalize(0.0).unwrap_or(values))
    }

    pub fn distance(&self, other: &Self) -> f32 {
        1.0 - self.0.dot(&other.0)
    }
}
