//! Reading and writing files, one module a format.
//!
//! ```no_run
//! for scan in scantrack::io::read_scans("drive.mcap", None)? {
//!     let scan = scan?;
//!     scantrack::io::write_ply(format!("scans/{}.ply", scan.stamp), &scan.cloud)?;
//! }
//! # Ok::<(), scantrack::Error>(())
//! ```

pub(crate) mod atomic;
pub(crate) mod bag;
pub(crate) mod cloud_export;
pub(crate) mod cloud_file;
pub(crate) mod config;
pub(crate) mod extrinsic;
pub(crate) mod feed;
pub(crate) mod folder;
pub(crate) mod frames;
pub mod images;
mod imu_csv;
pub(crate) mod intensity;
mod kitti;
mod las;
pub(crate) mod lidar_settings;
pub(crate) mod livox;
pub mod map;
pub(crate) mod motion;
mod pcd;
pub(crate) mod ply;
pub(crate) mod point_time;
pub(crate) mod poses;
pub(crate) mod producer;
#[cfg(feature = "cli")]
pub(crate) mod record;
pub(crate) mod records;
pub(crate) mod rig;
mod rows;
pub(crate) mod source;
pub(crate) mod temporary;
pub(crate) mod text;
pub mod tpc;
pub(crate) mod workers;
pub(crate) mod yaml;

pub use cloud_file::read_cloud;
pub use ply::write_ply;
pub use poses::{Trajectory, read_poses, read_transform};
pub use source::read_scans;

/// A value, or what is wrong with the data. The caller knows the file or topic, and adds it.
pub(crate) type Parsed<T> = Result<T, String>;

/// What these mutexes guard stays usable after a panic on another thread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Lets the fuzz targets reach a bag's TF, which is not public.
#[doc(hidden)]
pub fn base_from_lidar(path: &std::path::Path, stamp: i64) -> crate::Result<nalgebra::Isometry3<f64>> {
    bag::Transforms::open(path)?.lookup("base_link", "lidar", stamp)
}
