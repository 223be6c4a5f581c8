//! Poses at the IMU's rate, between scans.

use super::{ImuSample, Mount, Reading};
use crate::odometry::filter::motion::{shifted, strap_down};
use crate::odometry::filter::{Covariances, State, carried_by, independent, into_axes};
use crate::odometry::stream::{after, seconds_between};
use nalgebra::{Isometry3, Matrix6, Vector3};

/// The acceleration in m/s², and the angular velocity in rad/s, that a calibrated IMU may still get wrong.
const LASTING_ERRORS: (f64, f64) = (0.05, 0.002);
/// A sample further ahead, in seconds, has a stray stamp or follows a gap that no prediction bridges.
const LONGEST_STEP: f64 = 1.0;

/// Carries the last scan's state forward through IMU samples. It is a copy: it does not affect odometry.
#[derive(Clone)]
pub struct ImuPredictor {
    mount: Mount,
    /// Of the IMU's origin.
    state: State,
    /// When and where the scan left it, on the IMU's clock, and how surely.
    start: (i64, Vector3<f64>),
    covariances: Covariances,
    last: Reading,
}

/// The lidar's state at one IMU sample. The fields mean what those of [`crate::odometry::Estimate`] do.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The sample's instant on the lidar's clock, in nanoseconds.
    pub stamp: i64,
    /// The lidar's pose.
    pub odom_from_sensor: Isometry3<f64>,
    /// In metres a second, in the lidar's frame.
    pub linear_velocity: Vector3<f64>,
    /// In radians a second, in the lidar's frame.
    pub angular_velocity: Vector3<f64>,
    /// Of the pose, with all drift since the start.
    pub pose_covariance: Matrix6<f64>,
    /// Of the linear and the angular velocity.
    pub twist_covariance: Matrix6<f64>,
}

impl ImuPredictor {
    /// `state` is for `instant` on the lidar's clock, at which the IMU read `last`.
    pub(in crate::odometry) fn new(
        mount: Mount,
        state: &State,
        instant: i64,
        last: Reading,
        covariances: Covariances,
    ) -> Self {
        let start = (after(instant, state.time_offset), state.pose.translation.vector);
        Self { mount, state: shifted(state, &mount.lever()), start, covariances, last: Reading { time: 0.0, ..last } }
    }

    /// The state at `sample`. `None` for one that is not finite, or not shortly after the last.
    pub fn advance(&mut self, sample: &ImuSample) -> Option<Prediction> {
        let reading = self.mount.reading(sample, self.start.0);
        let seconds = Some(reading.time - self.last.time)
            .filter(|step| *step > 0.0 && *step < LONGEST_STEP && sample.is_finite())?;
        strap_down(&mut self.state, seconds, &self.last.towards(&reading, reading.time - seconds / 2.0));
        (self.state.spin, self.last) = (self.state.pose.rotation * (reading.rate - self.state.gyro_bias), reading);

        let (sensor, elapsed) =
            (shifted(&self.state, &-self.mount.lever()), seconds_between(self.start.0, sample.stamp));
        let (twist, Covariances { pose, twist: of_twist, .. }) = (sensor.twist(), &self.covariances);
        let twist_covariance = of_twist + independent(LASTING_ERRORS.0 * elapsed, LASTING_ERRORS.1);
        let (carry, axes) =
            (carried_by(&(sensor.pose.translation.vector - self.start.1)), into_axes(&sensor.pose.rotation));
        Some(Prediction {
            stamp: after(sample.stamp, -self.state.time_offset),
            odom_from_sensor: sensor.pose,
            linear_velocity: twist.linear,
            angular_velocity: twist.angular,
            pose_covariance: carry * pose * carry.transpose()
                + axes.transpose() * twist_covariance * axes * elapsed.powi(2),
            twist_covariance,
        })
    }
}
