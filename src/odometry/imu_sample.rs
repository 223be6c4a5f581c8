//! What an IMU measures.

use nalgebra::Vector3;

/// One reading of an IMU, in its own axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImuSample {
    /// In nanoseconds.
    pub stamp: i64,
    /// In radians a second.
    pub angular_velocity: Vector3<f64>,
    /// The specific force, in m/s² or in g.
    pub acceleration: Vector3<f64>,
}
