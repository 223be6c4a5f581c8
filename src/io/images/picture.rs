//! Single PNG, BMP and TIFF images.

use super::Fallible;
use super::pages::Pages;
use crate::io::atomic::PendingFile;
use crate::template::GreyImage;
use crate::{Error, Result};
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageFormat, ImageReader};
use std::io::Cursor;
use std::path::Path;

/// The most that an image may take once unpacked.
const MAX_BYTES: u64 = 2 << 30;

/// Reads a PNG, BMP or TIFF. Other pixel types become 8-bit grey as the `image` crate converts them.
pub fn read_image(path: &Path) -> Result<GreyImage> {
    GreyImage::from_dynamic(decode(path)?).map_err(|error| Error::file(path, error))
}

/// Reads an image with the pixel type that the file has. Floats and signed values are stretched to 16 bits.
pub(crate) fn decode(path: &Path) -> Result<DynamicImage> {
    let read = || -> Fallible<_> {
        if let Some(mut pages) = Pages::open(path)?.filter(|pages| !pages.is_plain()) {
            GreyImage::check_size(pages.size[0] as usize, pages.size[1] as usize)?;
            return Ok(pages.read(0)?.into_image());
        }
        let decoder = open(path)?;
        let (width, height) = decoder.dimensions();
        GreyImage::check_size(width as usize, height as usize)?;
        if decoder.total_bytes() > MAX_BYTES {
            Err(format!(
                "the image is {width}×{height} and past the limit of {} GiB; save it as grey",
                MAX_BYTES >> 30
            ))?;
        }
        Ok(DynamicImage::from_decoder(decoder)?)
    };
    read().map_err(|error| Error::file(path, error))
}

/// The width and height, from the header alone.
pub(crate) fn dimensions(path: &Path) -> Result<[u32; 2]> {
    let read = || -> Fallible<_> {
        Ok(match Pages::open(path)? {
            Some(pages) => pages.size,
            None => open(path)?.dimensions().into(),
        })
    };
    read().map_err(|error| Error::file(path, error))
}

fn open(path: &Path) -> Fallible<impl ImageDecoder> {
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    reader.format().filter(ImageFormat::reading_enabled).ok_or("not a PNG, BMP or TIFF image")?;
    Ok(reader.into_decoder()?)
}

/// Writes 8-bit grey rows in the format that the file's extension names.
pub(crate) fn write_image(path: &Path, width: usize, pixels: &[u8]) -> Result<PendingFile> {
    let format = ImageFormat::from_path(path).ok().filter(ImageFormat::writing_enabled);
    let format = format.ok_or_else(|| Error::file(path, "the name must end in .png, .bmp or .tif"))?;
    let mut encoded = Cursor::new(Vec::new());
    let height = pixels.len() / width;
    image::write_buffer_with_format(&mut encoded, pixels, width as u32, height as u32, ExtendedColorType::L8, format)
        .map_err(|error| Error::file(path, error))?;
    PendingFile::with(path, |file| file.write_all(encoded.get_ref()))
}
