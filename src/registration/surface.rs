//! The local surface at a point, and how it weighs a residual. Twin of kernels/surfaces.cu.

use super::Method;
use crate::cloud::Point;
use crate::gpu::twin;
use crate::kdtree::cpu::CpuTree;
use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Vector3};

const NEIGHBOURS: usize = 10;
const FEWEST_NEIGHBOURS: usize = 5;
/// Flat means thin, and wider than a line. Both are ratios of neighbouring variances.
const MAX_THICKNESS: f32 = 0.4;
const MIN_WIDTH: f32 = 0.1;
/// Where the surface is not flat, pairs pull in all directions, weakly.
const SHAPELESS_WEIGHT: f32 = 0.03;
/// GICP's variance along the normal, that along the surface being 1 (Segal, Hähnel and Thrun, 2009).
const GICP_THICKNESS: f32 = 1e-3;

/// Neighbours whose thickness is more than this share of their width lie on more than one thing.
const MIXED: f32 = 0.2;
const FEWEST_IN_A_PART: usize = 3;

/// How surfaces are fitted.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Fitting {
    /// Neighbours count within this.
    squared_radius: f32,
    /// The normal of the plane that holds all points, or zero. A surface is then their line, drawn out along it.
    plane: Point,
    /// Whether mixed neighbours are split in two, so that a rail is told from the ground below it.
    splits: u32,
}
twin!(Fitting = surfaces::Fitting { squared_radius, plane, splits });

impl Fitting {
    /// For clouds of any size and unit.
    pub const PLAIN: Self = Self { squared_radius: f32::INFINITY, plane: [0.0; 3], splits: 0 };

    pub fn for_map(radius: f32, plane: Point) -> Self {
        Self { squared_radius: radius * radius, plane, splits: 1 }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Surface {
    /// Zero where there are too few neighbours.
    pub(super) normal: Vector3<f32>,
    flat: bool,
    /// The variance of the neighbours about their plane.
    pub(super) thickness: f32,
    /// The direction in which they spread most, and the sums of their squared offsets across and along it.
    pub(super) axis: Vector3<f32>,
    pub(super) width: f32,
    pub(super) length: f32,
}

impl Surface {
    pub(super) fn fit(centre: &Point, points: &[Point], tree: &CpuTree, fitting: &Fitting) -> Self {
        let (mut offsets, mut found) = ([Vector3::zeros(); NEIGHBOURS], 0);
        for index in tree.several_within::<NEIGHBOURS>(centre, fitting.squared_radius) {
            offsets[found] = Vector3::from(points[index as usize]) - Vector3::from(*centre);
            found += 1;
        }
        let offsets = &offsets[..found];
        let Some((whole, mean)) = Self::through(offsets.iter(), FEWEST_NEIGHBOURS, fitting) else {
            return Self::default();
        };
        let is_mixed = fitting.splits != 0 && whole.is_wide() && whole.thickness * found as f32 > MIXED * whole.width;
        let side = |offset: &Vector3<f32>| whole.normal.dot(&(offset - mean)) > 0.0;
        let own_side = offsets.iter().filter(|offset| side(offset) == side(&Vector3::zeros()));
        let part = is_mixed.then(|| Self::through(own_side, FEWEST_IN_A_PART, fitting)).flatten();
        let is_better = |part: &Self| !part.is_wide() || part.thickness * whole.width < whole.thickness * part.width;
        part.map(|(part, _)| part).filter(is_better).unwrap_or(whole)
    }

    /// The surface through at least `fewest` offsets, and their mean.
    fn through<'a>(
        offsets: impl Iterator<Item = &'a Vector3<f32>>,
        fewest: usize,
        fitting: &Fitting,
    ) -> Option<(Self, Vector3<f32>)> {
        let (mut sum, mut products, mut count) = (Vector3::zeros(), Matrix3::zeros(), 0);
        for offset in offsets {
            (sum, products, count) = (sum + offset, products + offset * offset.transpose(), count + 1);
        }
        let (scatter, plane): (Matrix3<f32>, _) =
            (products - sum * sum.transpose() / count as f32, Vector3::from(fitting.plane));
        let scatter = scatter + plane * plane.transpose() * scatter.trace();
        if count < fewest || !scatter.trace().is_normal() {
            return None;
        }
        let (spread, [normal, axis]) = spread_and_axes(scatter.cast());
        let surface = Self {
            normal,
            flat: spread.y > MIN_WIDTH * spread.z && spread.x < MAX_THICKNESS * spread.y,
            // Three of the points only fix the plane. Where there are no more, its width is all that is known.
            thickness: if count > 3 { spread.x.max(0.0) / (count - 3) as f32 } else { spread.y } * scatter.trace(),
            axis,
            width: spread.y * scatter.trace(),
            length: spread.z * scatter.trace(),
        };
        Some((surface, sum / count as f32))
    }

    pub(super) fn is_wide(&self) -> bool {
        self.width > MIN_WIDTH * self.length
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

/// The ascending eigenvalues of a symmetric matrix as shares of its trace, and the first and last eigenvector. In closed form,
/// since this runs for thousands of points a scan and the general solver takes several times as long. Near a line the
/// closed form loses half its digits, hence f64.
fn spread_and_axes(scatter: Matrix3<f64>) -> (Vector3<f32>, [Vector3<f32>; 2]) {
    let scatter = scatter / scatter.trace();
    let deviation = scatter - Matrix3::identity() / 3.0;
    let radius = (deviation.norm_squared() / 6.0).sqrt().max(1e-12);
    let angle = (deviation.determinant() / (2.0 * radius.powi(3))).clamp(-1.0, 1.0).acos() / 3.0;
    let (sine, cosine) = angle.sin_cos();
    let (least, most) = (1.0 / 3.0 - radius * (cosine + 3f64.sqrt() * sine), 1.0 / 3.0 + 2.0 * radius * cosine);
    let axis = |eigenvalue: f64| {
        let singular = scatter - Matrix3::identity() * eigenvalue;
        let crossings = [(0, 1), (0, 2), (1, 2)].map(|(a, b)| singular.column(a).cross(&singular.column(b)));
        let longest = crossings.into_iter().max_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared()));
        longest.and_then(|axis| axis.try_normalize(1e-12)).unwrap_or_default().cast()
    };
    (Vector3::new(least, 1.0 - least - most, most).cast(), [least, most].map(axis))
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
            let (spread, [normal, axis]) = spread_and_axes(scatter * 7.0);
            let expected = scatter.symmetric_eigen();
            let (index, least) = expected.eigenvalues.argmin();
            assert!((f64::from(spread.x) - least).abs() < 1e-6);
            assert!((f64::from(spread.z) - expected.eigenvalues.max()).abs() < 1e-6);
            assert!(normal.cast::<f64>().dot(&expected.eigenvectors.column(index)).abs() > 0.9999);
            assert!(axis.cast::<f64>().dot(&expected.eigenvectors.column(expected.eigenvalues.imax())).abs() > 0.9999);
        }
    }
}
