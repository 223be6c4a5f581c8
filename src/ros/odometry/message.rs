//! The sensor's motion as the base's nav_msgs/Odometry.

use crate::io::frames::{covariance_in_base, twist_in_base};
use crate::odometry::{Estimate, Prediction};
use crate::ros::convert;
use nalgebra::{Isometry3, Matrix6, Vector3};
use r2r::geometry_msgs::msg::{PoseWithCovariance, Twist, TwistWithCovariance};
use r2r::nav_msgs::msg::Odometry;

/// What an estimate and a prediction have in common.
pub(super) struct Motion {
    stamp: i64,
    odom_from_sensor: Isometry3<f64>,
    linear_velocity: Vector3<f64>,
    angular_velocity: Vector3<f64>,
    pose_covariance: Matrix6<f64>,
    pub twist_covariance: Matrix6<f64>,
}

macro_rules! motion_from {
    ($($source:ident),*) => {$(
        impl From<&$source> for Motion {
            fn from(source: &$source) -> Self {
                let $source {
                    stamp, odom_from_sensor, linear_velocity, angular_velocity, pose_covariance, twist_covariance, ..
                } = *source;
                Self { stamp, odom_from_sensor, linear_velocity, angular_velocity, pose_covariance, twist_covariance }
            }
        }
    )*};
}
motion_from!(Estimate, Prediction);

/// The frames that a scan's result is given in.
#[derive(Clone)]
pub(in crate::ros) struct Frames {
    pub odom: String,
    pub base: String,
    pub sensor: String,
    pub base_from_sensor: Isometry3<f64>,
}

impl Frames {
    pub(super) fn message(&self, motion: &Motion) -> Odometry {
        let Self { base_from_sensor, .. } = self;
        let pose = convert::pose(&(motion.odom_from_sensor * base_from_sensor.inverse()));
        let pose_covariance = covariance_in_base(&motion.odom_from_sensor, base_from_sensor, &motion.pose_covariance);
        let (linear, angular) = twist_in_base(base_from_sensor, &motion.linear_velocity, &motion.angular_velocity);
        let adjoint = adjoint(base_from_sensor);
        Odometry {
            header: convert::header(motion.stamp, &self.odom),
            child_frame_id: self.base.clone(),
            pose: PoseWithCovariance { pose, covariance: pose_covariance.as_slice().into() },
            twist: TwistWithCovariance {
                twist: Twist { linear: convert::vector(&linear), angular: convert::vector(&angular) },
                covariance: (adjoint * motion.twist_covariance * adjoint.transpose()).as_slice().into(),
            },
        }
    }
}

/// `twist_in_base` as a matrix.
fn adjoint(base_from_sensor: &Isometry3<f64>) -> Matrix6<f64> {
    let rotation = base_from_sensor.rotation.to_rotation_matrix().into_inner();
    let swing = base_from_sensor.translation.vector.cross_matrix() * rotation;
    let mut adjoint = Matrix6::zeros();
    for (row, column, block) in [(0, 0, rotation), (0, 3, swing), (3, 3, rotation)] {
        adjoint.fixed_view_mut::<3, 3>(row, column).copy_from(&block);
    }
    adjoint
}
