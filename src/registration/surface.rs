//! The local surface at a point, and how it weighs a residual. Twin of kernels/surfaces.cu.

use super::Method;
use crate::cloud::Point;
use crate::kdtree::cpu::CpuTree;
use nalgebra::{Matrix3, Vector3};
use std::num::NonZeroUsize;

const NEIGHBOURS: NonZeroUsize = NonZeroUsize::new(10).unwrap();
const FEWEST_NEIGHBOURS: usize = 5;
/// Flat means thin, and wider than a line. Both are ratios of neighbouring variances.
const MAX_THICKNESS: f32 = 0.4;
const MIN_WIDTH: f32 = 0.1;
/// Where the surface is not flat, pairs pull in all directions, weakly.
const SHAPELESS_WEIGHT: f32 = 0.03;
/// GICP's variance along the normal, that along the surface being 1 (Segal, Hähnel and Thrun, 2009).
const GICP_THICKNESS: f32 = 1e-3;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Surface {
    /// Zero where there are too few neighbours.
    pub(super) normal: Vector3<f32>,
    flat: bool,
    /// The variance of the neighbours about their plane.
    pub(super) thickness: f32,
    /// The sum of their squared offsets along its narrower side; 0 where they lie on a line.
    pub(super) width: f32,
    /// The squared distance to the farthest neighbour used; infinite if some were missing.
    pub squared_reach: f32,
}

impl Surface {
    /// Where all points lie in a plane with the normal `plane`, the surface is their line, drawn out along that normal.
    pub(super) fn fit(
        centre: &Point,
        points: &[Point],
        tree: &CpuTree,
        squared_radius: f32,
        plane: Vector3<f32>,
    ) -> Self {
        let (mut sum, mut products, mut found, mut squared_reach) = (Vector3::zeros(), Matrix3::zeros(), 0, 0.0);
        for index in tree.several_within(centre, NEIGHBOURS, squared_radius) {
            let offset = Vector3::from(points[index as usize]) - Vector3::from(*centre);
            sum += offset;
            products += offset * offset.transpose();
            squared_reach = offset.norm_squared();
            found += 1;
        }
        if found < NEIGHBOURS.get() {
            squared_reach = f32::INFINITY;
        }
        let scatter: Matrix3<f32> = products - sum * sum.transpose() / found as f32;
        if found < FEWEST_NEIGHBOURS || !scatter.trace().is_normal() {
            return Self { squared_reach, ..Self::default() };
        }
        let scatter = scatter + plane * plane.transpose() * scatter.trace();
        let (spread, normal) = spread_and_normal(scatter.cast());
        let is_wide = spread.y > MIN_WIDTH * spread.z;
        Self {
            normal,
            flat: is_wide && spread.x < MAX_THICKNESS * spread.y,
            // Three of the points only fix the plane.
            thickness: spread.x.max(0.0) * scatter.trace() / (found - 3) as f32,
            width: if is_wide { spread.y * scatter.trace() } else { 0.0 },
            squared_reach,
        }
    }

    pub(super) fn is_wide(&self) -> bool {
        self.width > 0.0
    }

    /// The weight of a residual in each direction; 1 along the normal.
    pub(super) fn information(&self, method: Method, source_normal: Vector3<f32>) -> Matrix3<f32> {
        let along_normal = self.normal * self.normal.transpose();
        match method {
            Method::Point => Matrix3::identity(),
            Method::Plane if self.flat => along_normal,
            Method::Plane => Matrix3::identity() * SHAPELESS_WEIGHT,
            Method::Gicp => {
                let thinning = (along_normal + source_normal * source_normal.transpose()) * (GICP_THICKNESS - 1.0);
                (Matrix3::identity() * 2.0 + thinning).try_inverse().unwrap_or_default() * (2.0 * GICP_THICKNESS)
            }
        }
    }
}

/// The ascending eigenvalues of a symmetric matrix as shares of its trace, and the first eigenvector. In closed form,
/// since this runs for thousands of points a scan and the general solver takes several times as long. Near a line the
/// closed form loses half its digits, hence f64.
fn spread_and_normal(scatter: Matrix3<f64>) -> (Vector3<f32>, Vector3<f32>) {
    let scatter = scatter / scatter.trace();
    let deviation = scatter - Matrix3::identity() / 3.0;
    let radius = (deviation.norm_squared() / 6.0).sqrt().max(1e-12);
    let angle = (deviation.determinant() / (2.0 * radius.powi(3))).clamp(-1.0, 1.0).acos() / 3.0;
    let (sine, cosine) = angle.sin_cos();
    let (least, most) = (1.0 / 3.0 - radius * (cosine + 3f64.sqrt() * sine), 1.0 / 3.0 + 2.0 * radius * cosine);
    let singular = scatter - Matrix3::identity() * least;
    let crossings = [(0, 1), (0, 2), (1, 2)].map(|(a, b)| singular.column(a).cross(&singular.column(b)));
    let longest = crossings.into_iter().max_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared()));
    let normal = longest.and_then(|axis| axis.try_normalize(1e-12)).unwrap_or_default();
    (Vector3::new(least, 1.0 - least - most, most).cast(), normal.cast())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_closed_form_agrees_with_the_general_solver() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        for _ in 0..200 {
            let mut root = Matrix3::<f64>::from_fn(|_, _| rng.random_range(-1.0..1.0));
            root.column_mut(0).scale_mut(rng.random_range(1.0..300.0));
            let scatter = root * root.transpose() / root.norm_squared();
            let (spread, normal) = spread_and_normal(scatter * 7.0);
            let expected = scatter.symmetric_eigen();
            let (index, least) = expected.eigenvalues.argmin();
            assert!((f64::from(spread.x) - least).abs() < 1e-6);
            assert!((f64::from(spread.z) - expected.eigenvalues.max()).abs() < 1e-6);
            assert!(normal.cast::<f64>().dot(&expected.eigenvectors.column(index)).abs() > 0.9999);
        }
    }
}
