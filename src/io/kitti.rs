//! KITTI `.bin` scans: little-endian floats with no header.

use super::Parsed;
use super::cloud_file::CloudFile;
use super::records::{Layout, Records, Scalar};

pub(super) fn read(file: &mut CloudFile) -> Parsed<Records> {
    read_floats(file, &["x", "y", "z", "intensity"])
}

/// nuScenes' `.pcd.bin` has a fifth value, and would come out scrambled if read as KITTI's.
pub(super) fn read_nuscenes(file: &mut CloudFile) -> Parsed<Records> {
    read_floats(file, &["x", "y", "z", "intensity", "ring"])
}

fn read_floats(file: &mut CloudFile, names: &[&str]) -> Parsed<Records> {
    let (size, point_step) = (file.remaining() as usize, names.len() * size_of::<f32>());
    if !size.is_multiple_of(point_step) {
        let names = names.join(", ");
        return Err(format!(
            "{size} bytes are not a whole number of points ({names} as float32); the file is cut short or has another layout"
        ));
    }
    let fields = names.iter().map(|&name| (name.to_owned(), Scalar::F32, 1));
    file.binary_rows(Layout::packed(fields, size / point_step), "points")
}
