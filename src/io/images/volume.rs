//! Volumes: a multi-page TIFF, a folder of slices, or a single image.

use super::picture::decode;
use crate::io::folder::files_in;
use crate::template::Volume;
use crate::{Error, Result};
use image::{DynamicImage, ImageBuffer, ImageFormat, ImageReader};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult};

type Fallible<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Reads the pages of a TIFF, the images in a folder in natural order, or one image, as 16-bit grey.
pub fn read_volume(path: &Path) -> Result<Volume> {
    let is_image = |file: &Path| ImageFormat::from_path(file).is_ok_and(|format| format.reading_enabled());
    let files = if path.is_dir() { files_in(path, is_image)? } else { vec![path.to_owned()] };
    if files.is_empty() {
        return Err(Error::file(path, "the folder holds no slices (.png, .bmp, .tif)"));
    }
    let mut stack = Stack::default();
    for file in &files {
        let reader = ImageReader::open(file).and_then(ImageReader::with_guessed_format);
        let reader = reader.map_err(|error| Error::file(file, error))?;
        let added = match reader.format() {
            Some(ImageFormat::Tiff) => stack.push_pages(reader.into_inner()),
            _ => stack.push(decode(file)?),
        };
        added.map_err(|error| Error::file(file, format!("slice {}: {error}", stack.size[2])))?;
    }
    Volume::new(stack.size, stack.voxels)
}

#[derive(Default)]
struct Stack {
    size: [usize; 3],
    voxels: Vec<u16>,
}

impl Stack {
    fn push(&mut self, slice: DynamicImage) -> Fallible<()> {
        self.size = self.size_with(slice.width(), slice.height())?;
        self.voxels.extend_from_slice(&slice.into_luma16());
        Ok(())
    }

    fn push_pages(&mut self, file: BufReader<File>) -> Fallible<()> {
        let mut decoder = Decoder::new(file)?;
        loop {
            let (width, height) = decoder.dimensions()?;
            self.size_with(width, height)?;
            self.push(read_page(&mut decoder, width, height)?)?;
            if !decoder.more_images() {
                return Ok(());
            }
            decoder.next_image()?;
        }
    }

    /// The size after one more slice, if it fits.
    fn size_with(&self, width: u32, height: u32) -> Fallible<[usize; 3]> {
        let size = [width as usize, height as usize, self.size[2] + 1];
        if self.size[2] > 0 && size[..2] != self.size[..2] {
            Err(format!("it is {width}×{height}, and the slices before it are {}×{}", self.size[0], self.size[1]))?;
        }
        Volume::check_size(size)?;
        Ok(size)
    }
}

fn read_page(decoder: &mut Decoder<BufReader<File>>, width: u32, height: u32) -> Fallible<DynamicImage> {
    use {ColorType::*, DecodingResult::*, DynamicImage::*};
    let page = match (decoder.colortype()?, decoder.read_image()?) {
        (Gray(8), U8(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageLuma8),
        (Gray(16), U16(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageLuma16),
        (RGB(8), U8(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgb8),
        (RGB(16), U16(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgb16),
        (RGBA(8), U8(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgba8),
        (RGBA(16), U16(samples)) => ImageBuffer::from_raw(width, height, samples).map(ImageRgba16),
        _ => None,
    };
    Ok(page.ok_or("its pixel type is not supported; save the volume as unsigned 8-bit or 16-bit grey")?)
}
