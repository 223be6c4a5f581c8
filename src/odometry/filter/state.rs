//! What the filter estimates, and the layout of its errors.

use crate::odometry::twist::Twist;
use crate::registration::guided::{after_step, step_between};
use nalgebra::{Isometry3, SVector, Vector3};

// An error of the pose is a shift of the sensor and a turn about it, both in odom's axes.
pub const POSITION: usize = 0;
pub const TURN: usize = 3;
pub const VELOCITY: usize = 6;
pub const SPIN: usize = 9;
/// The pose and the velocities come first: only they are changed by a prediction or seen by a scan.
pub const MOTION: usize = 12;
pub const GYRO_BIAS: usize = 12;
pub const FORCE_BIAS: usize = 15;
pub const GRAVITY: usize = 18;
pub const TIME_OFFSET: usize = 21;
pub const WHEEL_SCALE: usize = 22;
pub const STATE: usize = 23;

#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    /// `odom_from_sensor`.
    pub pose: Isometry3<f64>,
    /// The sensor's linear and angular velocity, in odom's axes.
    pub velocity: Vector3<f64>,
    pub spin: Vector3<f64>,
    /// In the sensor's axes.
    pub gyro_bias: Vector3<f64>,
    pub force_bias: Vector3<f64>,
    /// In odom's axes.
    pub gravity: Vector3<f64>,
    /// The IMU's stamp for an instant less the lidar's, in seconds.
    pub time_offset: f64,
    /// The wheels overstate distances by this share.
    pub wheel_scale: f64,
}

impl State {
    pub fn corrected(&self, error: &SVector<f64, STATE>) -> Self {
        let part = |first: usize| error.fixed_rows::<3>(first);
        Self {
            pose: after_step(&self.pose, &error.fixed_rows::<6>(POSITION).into()),
            velocity: self.velocity + part(VELOCITY),
            spin: self.spin + part(SPIN),
            gyro_bias: self.gyro_bias + part(GYRO_BIAS),
            force_bias: self.force_bias + part(FORCE_BIAS),
            gravity: self.gravity + part(GRAVITY),
            time_offset: self.time_offset + error[TIME_OFFSET],
            wheel_scale: self.wheel_scale + error[WHEEL_SCALE],
        }
    }

    /// The correction that takes this pose and these velocities to those of `other`.
    pub fn motion_to(&self, other: &Self) -> SVector<f64, MOTION> {
        let mut error = SVector::<f64, MOTION>::zeros();
        error.fixed_rows_mut::<6>(POSITION).copy_from(&step_between(&self.pose, &other.pose));
        error.fixed_rows_mut::<3>(VELOCITY).copy_from(&(other.velocity - self.velocity));
        error.fixed_rows_mut::<3>(SPIN).copy_from(&(other.spin - self.spin));
        error
    }

    /// The velocities in the sensor's axes.
    pub fn twist(&self) -> Twist {
        let sensor_from_odom = self.pose.rotation.inverse();
        Twist { linear: sensor_from_odom * self.velocity, angular: sensor_from_odom * self.spin }
    }

    /// The same motion, as the sensor feels it, from another pose.
    pub fn at(&self, pose: Isometry3<f64>) -> Self {
        let turn = pose.rotation / self.pose.rotation;
        Self { pose, velocity: turn * self.velocity, spin: turn * self.spin, ..*self }
    }

    /// The same pose, with velocities that feel by this share like those of `other`.
    pub fn with_twist_towards(&self, other: &Self, share: f64) -> Self {
        let other = other.at(self.pose);
        Self { velocity: self.velocity.lerp(&other.velocity, share), spin: self.spin.lerp(&other.spin, share), ..*self }
    }

    /// After so long at these velocities, along a screw.
    pub fn coasted(&self, seconds: f64) -> Self {
        self.at(self.pose * self.twist().after(seconds))
    }
}
