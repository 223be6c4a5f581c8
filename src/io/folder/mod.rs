//! A folder of scans: which files they are, their order and their stamps.

mod names;
mod times;

use super::cloud_file::{is_cloud_file, is_sequence_file, read_records};
use super::source::Entry;
use crate::{Error, Result};
use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// Where data sets keep their scans, below the folder that users name.
const SCAN_FOLDERS: [&str; 2] = ["scans", "velodyne"];
/// The same for KITTI's raw data. These names are common, so they count only where there are no other scans.
const RAW_SCAN_FOLDERS: [&str; 2] = ["velodyne_points/data", "data"];

/// The time between scans that have no stamps, in nanoseconds.
pub(crate) const DEFAULT_PERIOD: i64 = 100_000_000;

/// The scans in `named` with their stamps.
pub(super) fn list(named: &Path) -> Result<Vec<(PathBuf, i64)>> {
    let folder = scan_folder(named);
    if folder.join("map.json").exists() && !holds_scans(&folder) {
        return Err(Error::file(&folder, "this is a saved map, not a recording; give a folder of scans or a bag"));
    }
    let wanted = if holds_scans(&folder) { is_sequence_file } else { is_cloud_file };
    let scans = one_format_each(&folder, files_in(&folder, wanted)?);
    if scans.is_empty() {
        return Err(Error::file(
            &folder,
            "the folder holds no scans (.ply, .pcd, .las, .laz, .bin) and no bag (.mcap, .db3, .bag)",
        ));
    }
    let (scans, in_names) = names::in_time_order(scans);
    let stamps = times::stamps(&folder, scans.len(), in_names)?;
    Ok(scans.into_iter().zip(stamps).collect())
}

pub(super) fn read((path, stamp): (PathBuf, i64)) -> Entry {
    Entry { stamp, frame: String::new(), records: read_records(&path), name: path }
}

/// The folder that holds the scan files: `folder` itself, or the one below it where a data set keeps them.
pub(crate) fn scan_folder(folder: &Path) -> PathBuf {
    let below = |names: [&str; 2]| names.map(|name| folder.join(name)).into_iter();
    below(SCAN_FOLDERS)
        .find(|inner| inner.is_dir())
        .or_else(|| below(RAW_SCAN_FOLDERS).find(|inner| holds_scans(inner) && !holds_scans(folder)))
        .unwrap_or(folder.to_owned())
}

/// A run's map.ply does not count, so that writing results into a bag's or a data set's folder leaves it what it was.
pub(crate) fn holds_scans(folder: &Path) -> bool {
    files_in(folder, is_sequence_file).is_ok_and(|files| files.iter().any(|file| !file.ends_with("map.ply")))
}

/// The files that `wanted` accepts, in natural order. Hidden ones, such as macOS's `._1.ply`, are left out.
pub(crate) fn files_in(folder: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| Error::file(folder, error))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).filter(|path| wanted(path) && !path.is_dir()).collect();
    paths.sort_by(|a, b| compare(a, b));
    Ok(paths)
}

/// Natural order: `2.ply` comes before `10.ply`.
pub(super) fn compare(a: &Path, b: &Path) -> Ordering {
    natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b))
}

/// The file `name` that goes with the scans in `folder`: beside them, or in the folder above.
pub(super) fn companion(folder: &Path, name: &str) -> Option<PathBuf> {
    // The parent as written comes before `..`, which leads elsewhere when the folder is a link.
    let written_parent = folder.file_name().and(folder.parent());
    let places = [Some(folder), written_parent, Some(&folder.join(".."))].map(|place| Some(place?.join(name)));
    places.into_iter().flatten().find(|path| path.is_file())
}

/// Where a converter has left scans in several formats, each scan in the most common one.
fn one_format_each(folder: &Path, files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut by_format = BTreeMap::<String, Vec<&PathBuf>>::new();
    for file in &files {
        by_format.entry(file.extension().unwrap_or_default().to_string_lossy().to_lowercase()).or_default().push(file);
    }
    if by_format.len() < 2 {
        return files;
    }
    // Among equals, ply comes before pcd, and bin, which has no per-point time, comes last.
    let mut formats: Vec<_> = by_format.iter().rev().collect();
    formats.sort_by_key(|(_, files)| Reverse(files.len()));
    let (mut taken, mut kept) = (HashSet::new(), Vec::new());
    for (_, files) in &formats {
        kept.extend(files.iter().filter(|file| !taken.contains(&names::identity(file))).map(|&file| file.clone()));
        taken.extend(files.iter().map(|file| names::identity(file)));
    }
    let counts: Vec<_> = formats.iter().map(|(format, files)| format!("{} .{format}", files.len())).collect();
    let outcome = match files.len() - kept.len() {
        0 => "all are taken for scans of one sequence".into(),
        repeats => format!("{repeats} are left out as the same scans again, and .{} is preferred", formats[0].0),
    };
    tracing::warn!("{}: the folder mixes formats ({}); {outcome}", folder.display(), counts.join(", "));
    kept.sort_by(|a, b| compare(a, b));
    kept
}
