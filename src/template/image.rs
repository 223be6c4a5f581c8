//! 8-bit grey images: templates, and stacks of patches.

use crate::gpu::MAX_LINEAR_BYTES;
use crate::{Error, Result};

/// The side of one of the default template's two square views.
pub(super) const VIEW_SIDE: usize = 10;
/// The columns of a view that the tube covers.
pub(super) const TUBE_COLUMNS: std::ops::Range<usize> = 3..7;

/// An 8-bit grey image, stored row by row without padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GreyImage {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl GreyImage {
    /// The most pixels that an image may hold.
    pub const MAX_PIXELS: usize = MAX_LINEAR_BYTES;

    /// Takes `width × height` pixels.
    pub fn new(width: usize, height: usize, pixels: Vec<u8>) -> Result<Self> {
        Self::check_size(width, height)?;
        if width * height != pixels.len() {
            return Err(Error::Input(format!("the image is {width}×{height} but holds {} pixels", pixels.len())));
        }
        Ok(Self { width, height, pixels })
    }

    /// The default template, 20×10: two views, side by side, of a black tube on a white ground.
    pub fn tube_template() -> Self {
        let (width, height) = (2 * VIEW_SIDE, VIEW_SIDE);
        let shade = |pixel| if TUBE_COLUMNS.contains(&(pixel % VIEW_SIDE)) { u8::MIN } else { u8::MAX };
        Self { width, height, pixels: (0..width * height).map(shade).collect() }
    }

    /// Pixels in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The pixels, from the top row down.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// Any other pixel type becomes grey as the `image` crate converts it.
    pub(crate) fn from_dynamic(image: image::DynamicImage) -> Result<Self> {
        Self::new(image.width() as usize, image.height() as usize, image.into_luma8().into_raw())
    }

    pub(crate) fn check_size(width: usize, height: usize) -> Result<()> {
        if width.saturating_mul(height) > Self::MAX_PIXELS {
            let limit = Self::MAX_PIXELS;
            return Err(Error::Input(format!("the image is {width}×{height}, and the limit is {limit} pixels")));
        }
        Ok(())
    }
}
