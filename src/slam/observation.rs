//! What odometry hands on for each scan.

use super::Pose;
use crate::Result;
use crate::cloud::{Point, is_return};
use crate::odometry::{Estimate, Odometry};
use crate::registration::check_pose;

/// One scan's odometry pose and points.
#[derive(Clone, Debug)]
pub struct Observation {
    pub(super) stamp: i64,
    pub(super) odom_from_sensor: Pose,
    pub(super) points: Vec<Point>,
    pub(super) keyframe: bool,
    /// Odometry was lost, and has started again from a guess at this keyframe.
    pub(super) restarted: bool,
}

impl Observation {
    /// The scan that `odometry` has just processed.
    pub fn of(odometry: &mut Odometry, estimate: &Estimate) -> Result<Self> {
        let Estimate { stamp, odom_from_sensor, keyframe, lost, .. } = *estimate;
        Ok(Self { stamp, odom_from_sensor, points: odometry.keyframe_points()?, keyframe, restarted: lost && keyframe })
    }

    /// A scan from odometry of your own, whose frame has z roughly vertical.
    ///
    /// `points` are in the sensor's frame, deskewed and thinned to some thousands. Leave them out between keyframes.
    pub fn new(stamp: i64, odom_from_sensor: nalgebra::Isometry3<f64>, mut points: Vec<Point>) -> Result<Self> {
        check_pose(&odom_from_sensor, "the odometry pose")?;
        points.retain(is_return);
        Ok(Self { stamp, odom_from_sensor, points, keyframe: true, restarted: false })
    }
}
