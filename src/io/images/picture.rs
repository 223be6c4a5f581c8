//! Single PNG, BMP and TIFF images.

use crate::io::atomic::PendingFile;
use crate::template::GreyImage;
use crate::{Error, Result};
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageFormat, ImageReader};
use std::io::Cursor;
use std::path::Path;

/// Reads a PNG, BMP or TIFF. Other pixel types become 8-bit grey as the `image` crate converts them.
pub fn read_image(path: &Path) -> Result<GreyImage> {
    GreyImage::from_dynamic(decode(path)?).map_err(|error| Error::file(path, error))
}

/// Reads an image with the pixel type that the file has.
pub(crate) fn decode(path: &Path) -> Result<DynamicImage> {
    let read = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let reader = ImageReader::open(path)?.with_guessed_format()?;
        reader.format().filter(ImageFormat::reading_enabled).ok_or("not a PNG, BMP or TIFF image")?;
        let decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        GreyImage::check_size(width as usize, height as usize)?;
        Ok(DynamicImage::from_decoder(decoder)?)
    };
    read().map_err(|error| Error::file(path, error))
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
