//! Grey volumes, and sampling them between voxels.

use crate::{Error, Result};
use nalgebra::Vector3;

/// A position in voxels, in fixed point. Integers make the two back ends sample exactly alike.
pub(super) type Fixed = [i32; 3];
const FRACTION_BITS: u32 = 12;
/// Interpolation weights use the top bits of the fraction.
const WEIGHT_BITS: u32 = 8;
/// A sample over the value that it stands for.
pub(super) const SAMPLE_SCALE: f32 = (1 << WEIGHT_BITS) as f32;

/// A stack of grey slices of up to 16 bits. A single image is a volume one slice deep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    size: [usize; 3],
    voxels: Vec<u16>,
}

impl Volume {
    /// The most voxels along one axis: the limit of a 3D texture.
    pub const MAX_SIDE: usize = 16_384;
    /// The most voxels in all.
    pub const MAX_VOXELS: usize = 1 << 31;

    /// Takes voxels that run along x first, then y, then z. Only their contrast matters, not their range.
    pub fn new(size: [usize; 3], voxels: Vec<u16>) -> Result<Self> {
        Self::check_size(size)?;
        let [x, y, z] = size;
        if x * y * z != voxels.len() {
            return Err(Error::Input(format!("the volume is {x}×{y}×{z} but holds {} voxels", voxels.len())));
        }
        Ok(Self { size, voxels })
    }

    /// Voxels along x, y and z.
    #[inline]
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// The voxels, slice by slice and row by row.
    pub fn voxels(&self) -> &[u16] {
        &self.voxels
    }

    pub(crate) fn check_size([x, y, z]: [usize; 3]) -> Result<()> {
        if [x, y, z].iter().all(|side| (1..=Self::MAX_SIDE).contains(side)) && x * y * z <= Self::MAX_VOXELS {
            return Ok(());
        }
        let (side, total) = (Self::MAX_SIDE, Self::MAX_VOXELS);
        Err(Error::Input(format!(
            "the volume is {x}×{y}×{z}; it may have 1 to {side} voxels a side and {total} in all"
        )))
    }

    pub(super) fn is_flat(&self) -> bool {
        self.size[2] == 1
    }

    /// Whether a position lies in one of the voxels, whose centres are at whole numbers.
    pub(super) fn contains(&self, position: [f32; 3]) -> bool {
        (0..3).all(|axis| (-0.5..=self.size[axis] as f32 - 0.5).contains(&position[axis]))
    }

    /// The nearest position that is not beyond the centres of the outermost voxels.
    pub(super) fn clamp(&self, position: [f32; 3]) -> [f32; 3] {
        // Adding zero turns −0 into 0, which is how it should print.
        [0, 1, 2].map(|axis| position[axis].clamp(0.0, self.size[axis] as f32 - 1.0) + 0.0)
    }

    #[inline]
    pub(super) fn value_at(&self, position: Vector3<f32>) -> f32 {
        self.sample(to_fixed(position)) as f32 / SAMPLE_SCALE
    }

    /// The trilinear value times [`SAMPLE_SCALE`]; outside, the edge's. The twin of `sample` in kernels/trace.cu.
    #[inline(always)]
    pub(super) fn sample(&self, position: Fixed) -> i32 {
        let [width, height, depth] = self.size;
        let below = |axis: usize| (position[axis] >> FRACTION_BITS) as usize;
        let (x, y, z) = (below(0), below(1), below(2));
        if x < width - 1 && y < height - 1 && z < depth - 1 {
            let corner = (z * height + y) * width + x;
            return interpolate(position, |y, z| {
                let pair = &self.voxels[corner + (z * height + y) * width..][..2];
                (pair[0], pair[1])
            });
        }
        let clamped = |axis: usize, step: usize| {
            ((position[axis] >> FRACTION_BITS) + step as i32).clamp(0, self.size[axis] as i32 - 1) as usize
        };
        interpolate(position, |y, z| {
            let row = &self.voxels[(clamped(2, z) * height + clamped(1, y)) * width..];
            (row[clamped(0, 0)], row[clamped(0, 1)])
        })
    }
}

/// Mixes the eight voxels round `position`. `pair(y, z)` gives two neighbours along x, for `y` and `z` of 0 or 1.
#[inline(always)]
fn interpolate(position: Fixed, pair: impl Fn(usize, usize) -> (u16, u16)) -> i32 {
    let row = |(low, high): (u16, u16)| mix(low.into(), high.into(), position[0]);
    let lower = mix(row(pair(0, 0)), row(pair(1, 0)), position[1]) >> WEIGHT_BITS;
    let upper = mix(row(pair(0, 1)), row(pair(1, 1)), position[1]) >> WEIGHT_BITS;
    (mix(lower, upper, position[2]) >> WEIGHT_BITS) as i32
}

#[inline(always)]
fn mix(low: u32, high: u32, coordinate: i32) -> u32 {
    let weight = (coordinate as u32 % (1 << FRACTION_BITS)) >> (FRACTION_BITS - WEIGHT_BITS);
    low * ((1 << WEIGHT_BITS) - weight) + high * weight
}

#[inline]
pub(super) fn to_fixed(voxels: Vector3<f32>) -> Fixed {
    let scaled = voxels * (1 << FRACTION_BITS) as f32;
    [scaled.x as i32, scaled.y as i32, scaled.z as i32]
}
