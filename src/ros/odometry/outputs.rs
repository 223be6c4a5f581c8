//! What odometry publishes: the pose at once, and the path and the local map when there is time.

use super::{FrameSettings, Tracked};
use crate::io::frames::{covariance_in_base, twist_in_base};
use crate::odometry::Odometry;
use crate::ros::convert::{self, SECOND};
use crate::ros::node::{DISPLAY, Node, RESULTS, subscriber_count};
use crate::ros::transforms::{Broadcaster, Transforms};
use anyhow::Result;
use nalgebra::{Isometry3, Matrix6};
use r2r::geometry_msgs::msg::{PoseStamped, PoseWithCovariance, Twist, TwistWithCovariance};
use r2r::nav_msgs::msg::{Odometry as OdometryMessage, Path};
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::{Publisher, WrappedTypesupport};
use std::time::{Duration, Instant};

/// At this length the path loses every second pose.
const MAX_PATH_POSES: usize = 2000;
const DISPLAY_PERIOD: Duration = Duration::from_millis(500);
/// For a scan with none before it, so that a filter does not take its zero twist for a standstill.
const UNKNOWN_TWIST_VARIANCE: f64 = 1e4;
const SECOND_PARENT_REMEDY: &str =
    "set `base_frame` to the root of the robot's tree, or set `invert_tf`, or turn `publish_tf` off";

pub(super) struct Outputs {
    frames: FrameSettings,
    odom: Publisher<OdometryMessage>,
    pose: Publisher<PoseStamped>,
    tf: Option<Broadcaster>,
    path: Display<Path>,
    local_map: Display<PointCloud2>,
    poses: Vec<(i64, Isometry3<f64>)>,
}

impl Outputs {
    pub fn new(node: &mut Node, frames: FrameSettings, heard: &Transforms) -> Result<Self> {
        let tf = frames.publish_tf.then(|| Broadcaster::new(node, heard, frames.invert_tf, SECOND_PARENT_REMEDY));
        Ok(Self {
            odom: node.publisher("odom", RESULTS)?,
            pose: node.publisher("pose", RESULTS)?,
            tf: tf.transpose()?,
            path: Display::new(node, "path")?,
            local_map: Display::new(node, "local_map")?,
            poses: Vec::new(),
            frames,
        })
    }

    pub fn clear(&mut self) {
        self.poses.clear();
    }

    pub fn tf_conflict(&self) -> Option<String> {
        self.tf.as_ref()?.conflict.clone()
    }

    pub fn publish_pose(&mut self, tracked: &Tracked, previous_stamp: Option<i64>) -> Result<()> {
        let (stamp, odom_from_base) = (tracked.estimate.stamp, tracked.odom_from_base());
        let message = odometry_message(tracked, &self.frames.odom_frame, previous_stamp);
        self.odom.publish(&message)?;
        self.pose.publish(&PoseStamped { header: message.header, pose: message.pose.pose })?;
        if let Some(tf) = self.tf.as_mut().filter(|_| !tracked.leaps_ahead) {
            tf.send(stamp, [&self.frames.odom_frame, &tracked.base_frame], &odom_from_base)?;
        }

        if self.poses.len() == MAX_PATH_POSES {
            self.poses = self.poses.iter().step_by(2).copied().collect();
        }
        self.poses.push((stamp, odom_from_base));
        self.path.is_stale = true;
        self.local_map.is_stale |= tracked.estimate.keyframe;
        Ok(())
    }

    pub fn publish_displays(&mut self, odometry: &mut Odometry) -> Result<()> {
        let Some(&(latest, _)) = self.poses.last() else { return Ok(()) };
        let header = |stamp| convert::header(stamp, &self.frames.odom_frame);
        let stamped = |(stamp, pose): &(i64, _)| PoseStamped { header: header(*stamp), pose: convert::pose(pose) };
        self.path.refresh(|| Ok(Path { header: header(latest), poses: self.poses.iter().map(stamped).collect() }))?;
        self.local_map.refresh(|| Ok(convert::points_cloud(header(latest), &odometry.local_map()?, None)))
    }
}

fn odometry_message(tracked: &Tracked, odom_frame: &str, previous_stamp: Option<i64>) -> OdometryMessage {
    let Tracked { estimate, base_frame, base_from_sensor, .. } = tracked;
    let odom_from_base = tracked.odom_from_base();
    let covariance = covariance_in_base(&estimate.odom_from_sensor, base_from_sensor, &estimate.fit.covariance);
    let (linear, angular) = twist_in_base(base_from_sensor, &estimate.linear_velocity, &estimate.angular_velocity);

    let twist_covariance = match previous_stamp.map(|previous| estimate.stamp - previous) {
        Some(elapsed @ 1..) => twist_covariance(&odom_from_base, &covariance, elapsed),
        _ => Matrix6::identity() * UNKNOWN_TWIST_VARIANCE,
    };
    OdometryMessage {
        header: convert::header(estimate.stamp, odom_frame),
        child_frame_id: base_frame.clone(),
        pose: PoseWithCovariance { pose: convert::pose(&odom_from_base), covariance: covariance.as_slice().into() },
        twist: TwistWithCovariance {
            twist: Twist { linear: convert::vector(&linear), angular: convert::vector(&angular) },
            covariance: twist_covariance.as_slice().into(),
        },
    }
}

/// A twist is the difference of two poses over the nanoseconds between them, in the base's axes.
fn twist_covariance(odom_from_base: &Isometry3<f64>, pose_covariance: &Matrix6<f64>, elapsed: i64) -> Matrix6<f64> {
    let rotation = odom_from_base.rotation.inverse().to_rotation_matrix();
    let mut to_base_axes = Matrix6::zeros();
    for corner in [0, 3] {
        to_base_axes.fixed_view_mut::<3, 3>(corner, corner).copy_from(rotation.matrix());
    }
    // A longer gap makes the mean over it surer, but not the velocity at its end.
    let seconds = elapsed.min(SECOND) as f64 / SECOND as f64;
    to_base_axes * pose_covariance * to_base_axes.transpose() * (2.0 / seconds.powi(2))
}

/// A large message that is only made when it has changed, somebody listens, and it was not sent a moment ago.
struct Display<T: WrappedTypesupport> {
    publisher: Publisher<T>,
    is_stale: bool,
    subscribers: usize,
    next_due: Instant,
}

impl<T: WrappedTypesupport + 'static> Display<T> {
    fn new(node: &mut Node, topic: &str) -> Result<Self> {
        Ok(Self {
            publisher: node.publisher(topic, DISPLAY)?,
            is_stale: false,
            subscribers: 0,
            next_due: Instant::now(),
        })
    }

    fn refresh(&mut self, message: impl FnOnce() -> Result<T>) -> Result<()> {
        let subscribers = subscriber_count(&self.publisher);
        self.is_stale |= subscribers > std::mem::replace(&mut self.subscribers, subscribers);
        if self.is_stale && subscribers > 0 && Instant::now() >= self.next_due {
            self.publisher.publish(&message()?)?;
            (self.is_stale, self.next_due) = (false, Instant::now() + DISPLAY_PERIOD);
        }
        Ok(())
    }
}
