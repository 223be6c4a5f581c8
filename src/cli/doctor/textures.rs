//! Checks that bytes come back unchanged through each kind of texture; see kernels/read_back.cu.

use super::Finding;
use crate::gpu::{Argument, Gpu, Grid, ptx};
use crate::io::images::{decode, dimensions};
use crate::template::Volume;
use crate::{Error, Result};
use image::{Rgba, RgbaImage};
use std::path::Path;
use std::time::{Duration, Instant};

type Texel = [u8; 4];

const THREADS: u32 = 256;
const BUFFER_BYTES: usize = 1 << 20;
/// Odd, so that markers fall on each of a texel's four bytes.
const MARKER_STRIDE: usize = 4099;

/// The user's image, or one whose odd sides show up a wrong row pitch.
pub(super) fn test_image(path: Option<&Path>) -> Result<RgbaImage> {
    let Some(path) = path else {
        return Ok(RgbaImage::from_fn(641, 479, |x, y| Rgba([x, y, x ^ y, x / 3 + y / 2].map(|value| value as u8))));
    };
    if dimensions(path)?.iter().any(|&side| side as usize > Volume::MAX_SIDE) {
        return Err(Error::file(path, format!("a 3D texture holds at most {} pixels a side", Volume::MAX_SIDE)));
    }
    Ok(decode(path)?.into_rgba8())
}

pub(super) fn linear(gpu: &Gpu) -> Result<Finding> {
    let mut bytes = vec![0; BUFFER_BYTES];
    let places = (0..BUFFER_BYTES).step_by(MARKER_STRIDE).chain([BUFFER_BYTES - 1]);
    places.zip((1..=u8::MAX).cycle()).for_each(|(place, marker)| bytes[place] = marker);
    let upload = || {
        let mut texture = gpu.linear_texture(bytes.len())?;
        texture.upload(&bytes).map(|()| texture)
    };
    round_trip(gpu, "read_back_1d", &[], bytemuck::cast_slice(&bytes), upload)
}

pub(super) fn image(gpu: &Gpu, image: &RgbaImage) -> Result<Finding> {
    let texels: &[Texel] = bytemuck::cast_slice(image);
    let size = [image.width() as usize, image.height() as usize];
    round_trip(gpu, "read_back_2d", &[image.width()], texels, || gpu.texture_2d(texels, size))
}

/// The second slice is the first one's negative, so that a read from the wrong slice shows.
pub(super) fn two_slices(gpu: &Gpu, image: &RgbaImage) -> Result<Finding> {
    let bytes: Vec<u8> = image.iter().copied().chain(image.iter().map(|byte| !byte)).collect();
    let texels: &[Texel] = bytemuck::cast_slice(&bytes);
    let size = [image.width() as usize, image.height() as usize, 2];
    round_trip(gpu, "read_back_3d", &[image.width(), image.height()], texels, || gpu.texture_3d(texels, size))
}

fn round_trip<T: Argument>(
    gpu: &Gpu,
    kernel: &'static str,
    sides: &[u32],
    texels: &[Texel],
    upload: impl FnOnce() -> Result<T>,
) -> Result<Finding> {
    let kernel = gpu.module(ptx!("read_back"))?.kernel(kernel)?;
    let (count, copy) = (texels.len() as u32, gpu.buffer::<Texel>(texels.len())?);
    let started = Instant::now();
    let texture = upload()?;
    let mut arguments: Vec<&dyn Argument> = vec![&texture];
    arguments.extend(sides.iter().chain([&count]).map(|value| value as &dyn Argument));
    arguments.push(&copy);
    gpu.launch(&kernel, Grid::covering(texels.len(), THREADS), &arguments)?;
    let received = gpu.to_vec(&copy, texels.len())?;
    Ok(compare(texels.as_flattened(), received.as_flattened(), started.elapsed()))
}

fn compare(sent: &[u8], received: &[u8], time: Duration) -> Finding {
    let mut wrong = (0..sent.len()).filter(|&index| sent[index] != received[index]);
    let Some(first) = wrong.next() else {
        return Finding { passed: true, time, detail: format!("{} bytes came back unchanged", sent.len()) };
    };
    let (count, sent, received) = (1 + wrong.count(), sent[first], received[first]);
    let detail = format!("{count} bytes changed; byte {first} went in as {sent} and came back as {received}");
    Finding { passed: false, time, detail }
}

#[cfg(test)]
mod tests {
    use super::{Duration, compare};

    #[test]
    fn a_changed_byte_fails_and_is_named() {
        assert!(compare(&[1, 2, 3], &[1, 2, 3], Duration::ZERO).passed);
        let finding = compare(&[1, 2, 3], &[1, 7, 4], Duration::ZERO);
        assert!(!finding.passed);
        assert_eq!(finding.detail, "2 bytes changed; byte 1 went in as 2 and came back as 7");
    }
}
