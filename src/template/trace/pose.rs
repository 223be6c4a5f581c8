//! A tracer's position, direction and size.

use nalgebra::Vector3;

pub(super) type Vector = Vector3<f32>;

/// A short piece of tube, in voxel indices.
///
/// Its section is an ellipse: coarse slices flatten a round tube, and a microscope's blur stretches it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pose {
    pub centre: Vector,
    /// The unit direction of travel.
    pub axis: Vector,
    /// Half widths along the two [`Pose::normals`].
    pub radii: [f32; 2],
}

impl Pose {
    /// Unit vectors across the tube. The first lies in the slice.
    #[inline]
    pub fn normals(&self) -> [Vector; 2] {
        let level = Vector::new(-self.axis.y, self.axis.x, 0.0).try_normalize(1e-6).unwrap_or(Vector::x());
        [level, self.axis.cross(&level)]
    }

    #[inline]
    pub fn radius(&self) -> f32 {
        (self.radii[0] * self.radii[1]).sqrt()
    }

    pub fn larger_radius(&self) -> f32 {
        self.radii[0].max(self.radii[1])
    }

    /// How far a tracer goes between two fits, in voxels.
    #[inline]
    pub fn step(&self) -> f32 {
        (self.radius() / 2.0).max(1.0)
    }

    /// How far `point` is from the centre, in units of the tube's own size in that direction.
    pub fn reach(&self, point: Vector) -> f32 {
        let (offset, [level, upright]) = (point - self.centre, self.normals());
        let along = offset.dot(&self.axis) / self.radius();
        Vector::new(along, offset.dot(&level) / self.radii[0], offset.dot(&upright) / self.radii[1]).norm()
    }
}

/// The unit vector that leans from the first axis towards the other two. `lean` is as long as the tangent of half
/// the angle.
#[inline]
pub(super) fn tilted(lean: [f32; 2]) -> [f32; 3] {
    let squared = lean[0] * lean[0] + lean[1] * lean[1];
    let scale = 1.0 / (1.0 + squared);
    [(1.0 - squared) * scale, 2.0 * lean[0] * scale, 2.0 * lean[1] * scale]
}

/// `count` points spread evenly over the unit disc, as a sunflower's seeds are.
pub(super) fn disc(count: usize) -> Vec<[f32; 2]> {
    const GOLDEN_ANGLE: f32 = 2.399_963;
    let point = |index: usize| {
        let (distance, (sin, cos)) =
            (((index as f32 + 0.5) / count as f32).sqrt(), (index as f32 * GOLDEN_ANGLE).sin_cos());
        [distance * cos, distance * sin]
    };
    (0..count).map(point).collect()
}

/// `count` points spread evenly from −1 to 1 along the first axis: what [`disc`] is to a single image.
pub(super) fn line(count: usize) -> Vec<[f32; 2]> {
    (0..count).map(|index| [2.0 * index as f32 / (count - 1) as f32 - 1.0, 0.0]).collect()
}
