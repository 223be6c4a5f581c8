//! Scan-to-map lidar odometry.
//!
//! ```
//! use scantrack::Backend;
//! use scantrack::odometry::{Odometry, OdometryConfig};
//! use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};
//!
//! let lidar = LidarSimulator::new(LidarConfig::new(Scene::Street))?;
//! let mut odometry = Odometry::new(OdometryConfig::default(), Backend::Auto)?;
//! for index in 0..5 {
//!     let estimate = odometry.process(&lidar.scan(index))?;
//!     println!("{}: {}", estimate.stamp, estimate.odom_from_sensor);
//! }
//! # Ok::<(), scantrack::Error>(())
//! ```

mod attempt;
mod config;
mod cpu;
mod cuda;
mod imu_sample;
mod local_map;
mod motion;
mod pipeline;
#[doc(hidden)]
pub mod profile;
mod quality;
mod scale;
mod stages;
mod tracker;
mod twist;

pub use config::OdometryConfig;
pub use imu_sample::ImuSample;
pub use pipeline::Odometry;

use crate::registration::Registration;
use nalgebra::{Isometry3, Vector3};

/// What odometry makes of one scan.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The scan's stamp in nanoseconds: the instant that the pose refers to.
    pub stamp: i64,
    /// The sensor's pose. Always finite.
    pub odom_from_sensor: Isometry3<f64>,
    /// In metres a second, in the sensor's frame.
    pub linear_velocity: Vector3<f64>,
    /// In radians a second, in the sensor's frame.
    pub angular_velocity: Vector3<f64>,
    /// How well the scan fits the local map. Where it has not converged, the pose may be a prediction.
    pub fit: Registration,
    /// Whether the scan went into the local map.
    pub keyframe: bool,
    /// Whether the scan could not be placed, so that the pose is only a prediction or a suspect fit.
    pub lost: bool,
    /// The side of the cubes that the scan was thinned to, in metres.
    pub voxel_size: f32,
}
