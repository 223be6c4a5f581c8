//! Finding which way is up, so that two views of a place differ only by a turn about z.

use crate::cloud::Point;
use nalgebra::{Matrix3, UnitQuaternion, Vector3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

const SAMPLES: usize = 512;
const TRIALS: usize = 96;
/// The cosine of the steepest plane that can be a floor or a ceiling: 40°.
const MIN_UPRIGHTNESS: f32 = 0.766;
/// A plane that holds a smaller share of the points is no guide.
const MIN_SHARE: f32 = 0.08;

/// The rotation that makes the largest roughly horizontal plane horizontal; none if there is no such plane.
///
/// `thickness` is how far from a plane its points may lie.
pub(super) fn levelling(points: &[Point], thickness: f32) -> Option<UnitQuaternion<f32>> {
    if points.is_empty() {
        return None;
    }
    let mut rng = Pcg64Mcg::seed_from_u64(0);
    let sample = [(); SAMPLES].map(|()| Vector3::from(points[rng.random_range(0..points.len())]));
    let on_plane = |(normal, offset): (Vector3<f32>, f32)| {
        sample.iter().filter(move |point| (normal.dot(point) - offset).abs() < thickness)
    };
    let random_planes = std::iter::repeat_with(|| {
        let [a, b, c] = [(); 3].map(|()| sample[rng.random_range(0..SAMPLES)]);
        let normal = (b - a).cross(&(c - a)).normalize();
        (normal, normal.dot(&a))
    });
    let horizontal = random_planes.take(4 * TRIALS).filter(|plane| plane.0.z.abs() > MIN_UPRIGHTNESS).take(TRIALS);
    let floor: Vec<_> = on_plane(horizontal.max_by_key(|&plane| on_plane(plane).count())?).collect();
    if (floor.len() as f32) < MIN_SHARE * SAMPLES as f32 {
        return None;
    }
    let centre = floor.iter().copied().sum::<Vector3<f32>>() / floor.len() as f32;
    let scatter: Matrix3<f32> = floor.iter().map(|&point| (point - centre) * (point - centre).transpose()).sum();
    // Least squares of z over x and y, which keeps the normal on the side of +z.
    let slope = scatter.fixed_view::<2, 2>(0, 0).into_owned().try_inverse()? * scatter.fixed_view::<2, 1>(0, 2);
    let up = (-slope).push(1.0).normalize();
    UnitQuaternion::rotation_between(&up, &Vector3::z()).filter(|_| up.z > MIN_UPRIGHTNESS)
}
