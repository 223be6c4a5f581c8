//! Scan-to-map lidar odometry, fused with an IMU and wheels where there are any.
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

mod cadence;
mod config;
mod cpu;
mod cuda;
mod deskewing;
mod filter;
mod glance;
mod imu;
mod imu_sample;
mod local_map;
mod pipeline;
#[doc(hidden)]
pub mod profile;
mod scale;
mod search;
mod stages;
mod starts;
mod stream;
mod sweep;
mod tracker;
mod twist;
mod wheels;

pub use config::OdometryConfig;
pub(crate) use deskewing::{Deskewing, Revision};
pub use imu::{ImuPredictor, ImuReport, Prediction};
pub use imu_sample::ImuSample;
pub use pipeline::Odometry;

use crate::registration::Registration;
use nalgebra::{Isometry3, Matrix6, Vector3};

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
    /// Whether part of the step to this scan was not measured by the lidar, as along a bare tunnel, after a lost scan,
    /// or where two places fit about as well.
    pub degenerate: bool,
    /// Whether the IMU helped to place the scan.
    pub used_imu: bool,
    /// Whether wheel odometry, or another prior, did.
    pub used_prior: bool,
    /// Of the step from the scan before: x, y, z, then turns about them, in that scan's axes. Zero for the first.
    pub step_covariance: Matrix6<f64>,
    /// Of the pose, with all drift since the start: in odom's axes, about the sensor.
    pub pose_covariance: Matrix6<f64>,
    /// Of the linear and the angular velocity, in the sensor's axes.
    pub twist_covariance: Matrix6<f64>,
}
