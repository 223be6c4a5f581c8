//! A folder of scans in natural order, stamped by `times.txt`.

use super::cloud_file::{is_cloud_file, read_records};
use super::source::Entry;
use super::text;
use crate::{Error, Result};
use std::path::{Path, PathBuf};

/// Where data sets keep their scans, below the folder that users name.
const SCAN_FOLDERS: [&str; 2] = ["scans", "velodyne"];

/// The time between scans that have no stamps, in nanoseconds.
pub(crate) const DEFAULT_PERIOD: i64 = 100_000_000;

/// The scans in `folder` with their stamps.
pub(super) fn list(folder: &Path) -> Result<Vec<(PathBuf, i64)>> {
    let folder = scan_folder(folder);
    let scans = files_in(&folder, is_cloud_file)?;
    if scans.is_empty() {
        return Err(Error::file(
            &folder,
            "the folder holds no scans (.ply, .pcd, .bin) and no bag (.mcap, .db3, .bag)",
        ));
    }
    let stamps = match times_file(&folder) {
        Some(path) => read_times(&path, scans.len())?,
        None => (0..scans.len() as i64).map(|index| index * DEFAULT_PERIOD).collect(),
    };
    Ok(scans.into_iter().zip(stamps).collect())
}

pub(super) fn read((path, stamp): (PathBuf, i64)) -> Entry {
    Entry { stamp, frame: String::new(), records: read_records(&path), name: path }
}

/// The folder that holds the scan files: `folder` itself, or its `scans` or `velodyne`.
pub(crate) fn scan_folder(folder: &Path) -> PathBuf {
    SCAN_FOLDERS.iter().map(|name| folder.join(name)).find(|inner| inner.is_dir()).unwrap_or(folder.to_owned())
}

/// The files that `wanted` accepts, in natural order. Hidden ones, such as macOS's `._1.ply`, are left out.
pub(crate) fn files_in(folder: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| Error::file(folder, error))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).filter(|path| wanted(path) && !path.is_dir()).collect();
    paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b)));
    Ok(paths)
}

fn times_file(folder: &Path) -> Option<PathBuf> {
    // The parent as written comes before `..`, which leads elsewhere when the folder is a link.
    let written_parent = folder.file_name().and(folder.parent());
    let places = [Some(folder), written_parent, Some(&folder.join(".."))].map(|place| Some(place?.join("times.txt")));
    places.into_iter().flatten().find(|path| path.is_file())
}

fn read_times(path: &Path, scans: usize) -> Result<Vec<i64>> {
    let stamps = text::read_rows(path, |words| match words {
        [word] => text::stamp(word),
        _ => Err(format!("expected one time in seconds, found {} values", words.len())),
    })?;
    let counts = format!("there are {} times for {scans} scans", stamps.len());
    if stamps.len() < scans {
        return Err(Error::file(
            path,
            format!("{counts}; give each scan a line, or remove the file to space them 0.1 s apart"),
        ));
    }
    if stamps.len() > scans {
        tracing::warn!("{}: {counts}; using the first {scans}", path.display());
    }
    Ok(stamps)
}
