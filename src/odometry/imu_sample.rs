//! One measurement of an IMU.

use nalgebra::Vector3;

/// One measurement of an IMU, in its own axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImuSample {
    /// In nanoseconds, within a tenth of a second of the lidar's clock.
    pub stamp: i64,
    /// In radians a second.
    pub angular_velocity: Vector3<f64>,
    /// The specific force, which at rest points up: in m/s² or in g.
    pub acceleration: Vector3<f64>,
}
