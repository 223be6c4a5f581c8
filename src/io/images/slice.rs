//! One slice as it was stored, and its way to 16-bit grey.

use image::{DynamicImage, ImageBuffer, Luma, Pixel, Rgb};

pub(super) enum Slice {
    Image(DynamicImage),
    /// Floats, or integers that are signed or wide. Their type does not tell which value is white.
    Values(ImageBuffer<Luma<f32>, Vec<f32>>),
}

impl Slice {
    /// A palette that only gets brighter is a way to show the values. Any other holds a picture's colours.
    pub fn through_palette(self, palette: &[u16]) -> Self {
        let entries = palette.len() / 3;
        let brightness = |index: usize| Rgb([0, 1, 2].map(|colour| palette[colour * entries + index])).to_luma()[0];
        let greys: Vec<u16> = (0..entries).map(brightness).collect();
        match self {
            Self::Image(DynamicImage::ImageLuma8(indices)) if entries == 256 && !greys.is_sorted() => {
                let grey = |x, y| Luma([greys[usize::from(indices[(x, y)][0])]]);
                Self::Image(ImageBuffer::from_fn(indices.width(), indices.height(), grey).into())
            }
            other => other,
        }
    }

    /// For a slice that stands by itself.
    pub fn into_image(self) -> DynamicImage {
        match self {
            Self::Image(image) => image,
            Self::Values(values) => {
                let range = Range::EMPTY.including(&values);
                ImageBuffer::from_fn(values.width(), values.height(), |x, y| Luma([range.grey(values[(x, y)][0])]))
                    .into()
            }
        }
    }
}

/// The span of some finite values.
#[derive(Clone, Copy)]
pub(super) struct Range {
    low: f32,
    high: f32,
    is_whole: bool,
}

impl Range {
    pub const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY, is_whole: true };

    pub fn including(self, values: &[f32]) -> Self {
        values.iter().filter(|value| value.is_finite()).fold(self, |Self { low, high, is_whole }, &value| Self {
            low: low.min(value),
            high: high.max(value),
            is_whole: is_whole && value.fract() == 0.0,
        })
    }

    /// Whole numbers that fit 8 or 16 bits give what such an image would. Others are stretched, with NaN as black.
    pub fn grey(self, value: f32) -> u16 {
        let fits = |white: &f32| self.is_whole && self.low >= 0.0 && self.high <= *white;
        let (black, white) =
            [255.0, 65535.0].into_iter().find(fits).map_or((self.low, self.high), |white| (0.0, white));
        let share = (f64::from(value) - f64::from(black)) / (f64::from(white) - f64::from(black));
        (share * f64::from(u16::MAX)).round() as u16
    }
}
