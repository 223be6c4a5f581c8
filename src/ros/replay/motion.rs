//! A recording's IMU and wheel odometry, published ahead of the scans that need them.

use super::streams::{Motion, Sweep};
use crate::io::feed::Feed;
use crate::io::frames::Link;
use crate::io::motion::ImuMessage;
use crate::ros::convert::{self, SECOND};
use crate::ros::node::Node;
use anyhow::Result;
use nalgebra::Isometry3;
use r2r::geometry_msgs::msg::PoseWithCovariance;
use r2r::nav_msgs::msg::Odometry;
use r2r::sensor_msgs::msg::Imu;
use r2r::{Publisher, QosProfile};
use std::path::Path;

/// Past the end of a sweep. Odometry reads this far at the largest time offset that it can find.
const LEAD: i64 = SECOND * 3 / 20;
/// Ahead of one scan, only the last so many go out: the middleware holds no more.
const MAX_BURST: usize = 4000;
const QOS: QosProfile = QosProfile::default().keep_last(MAX_BURST);

pub(super) enum Sample {
    Imu(ImuMessage),
    Wheels(Link),
}

pub(super) struct RecordedMotion {
    imu: Option<Publisher<Imu>>,
    wheels: Vec<Publisher<Odometry>>,
    feeds: Vec<Feed<Sample>>,
    /// From a file, in place of the recording's TF.
    imu_from_lidar: Option<Isometry3<f64>>,
    /// The frame that stands for that extrinsic, once the lidar's is known.
    imu_frame: Option<String>,
}

impl RecordedMotion {
    pub fn new(node: &mut Node, motion: &Motion) -> Result<Self> {
        let mut wheel_topics = Vec::new();
        if let Some(wheels) = &motion.wheels {
            wheel_topics.push("wheels");
            // Under its own name too, as `ros2 bag play` would, unless that is where the answers come.
            let taken = ["wheels", "odom", "imu_odom"].map(|topic| node.resolve(topic).ok());
            if !Path::new(&wheels.name).is_file() && !taken.contains(&node.resolve(&wheels.name).ok()) {
                wheel_topics.push(&wheels.name);
            }
            tracing::info!("playing the poses of {} on {}", wheels.name, node.resolve("wheels")?);
        }
        if let Some(imu) = &motion.imu {
            tracing::info!("playing the IMU of {} on {}", imu.name, node.resolve("imu")?);
        }
        Ok(Self {
            imu: motion.imu.as_ref().map(|_| node.publisher("imu", QOS)).transpose()?,
            wheels: wheel_topics.into_iter().map(|topic| node.publisher(topic, QOS)).collect::<Result<_>>()?,
            feeds: Vec::new(),
            imu_from_lidar: motion.imu.as_ref().and_then(|imu| imu.imu_from_lidar),
            imu_frame: None,
        })
    }

    pub fn has_sensors(&self) -> bool {
        !self.feeds.is_empty()
    }

    pub fn rewind(&mut self, motion: Motion) {
        let imu = motion.imu.map(|imu| Feed::new(imu.messages.map(|it| (it.sample.stamp, Sample::Imu(it)))));
        let wheels = motion.wheels.map(|wheels| Feed::new(wheels.poses.map(|it| (it.stamp, Sample::Wheels(it)))));
        self.feeds = imu.into_iter().chain(wheels).collect();
    }

    /// The transform that carries a file's extrinsic; only the first time.
    pub fn mount_imu(&mut self, sweep: &Sweep) -> Option<Link> {
        let parent_from_child = self.imu_from_lidar.take()?.inverse();
        let child = self.imu_frame.insert(format!("{}_imu", sweep.frame)).clone();
        Some(Link { parent: sweep.frame.clone(), child, stamp: 0, is_static: true, parent_from_child })
    }

    /// What has to be out before the scan, in order of time, each with the nanoseconds by which it comes sooner.
    pub fn due_before(&mut self, sweep: &Sweep) -> Vec<(i64, Sample)> {
        let horizon = sweep.end + LEAD;
        let mut due = Vec::new();
        for feed in &mut self.feeds {
            // Timed from the last backwards, so that each sensor keeps its recorded order.
            let mut sooner = 0;
            for (stamp, sample) in feed.through(horizon).into_iter().rev().take(MAX_BURST) {
                sooner = horizon.saturating_sub(stamp).max(sooner);
                due.push((sooner, sample));
            }
        }
        due.sort_by_key(|&(sooner, _)| sooner);
        due.reverse();
        due
    }

    pub fn publish(&self, sample: &Sample) -> Result<()> {
        match sample {
            Sample::Imu(ImuMessage { frame, sample }) => {
                let frame = self.imu_frame.as_deref().unwrap_or(if frame.is_empty() { "imu" } else { frame });
                let mut message = Imu {
                    header: convert::header(sample.stamp, frame),
                    angular_velocity: convert::vector(&sample.angular_velocity),
                    linear_acceleration: convert::vector(&sample.acceleration),
                    ..Imu::default()
                };
                // The message's way to say that it has no orientation.
                message.orientation_covariance[0] = -1.0;
                Ok(self.imu.iter().try_for_each(|imu| imu.publish(&message))?)
            }
            Sample::Wheels(link) => {
                let message = Odometry {
                    header: convert::header(link.stamp, &link.parent),
                    child_frame_id: convert::c_text(&link.child),
                    pose: PoseWithCovariance { pose: convert::pose(&link.parent_from_child), ..Default::default() },
                    ..Odometry::default()
                };
                Ok(self.wheels.iter().try_for_each(|wheels| wheels.publish(&message))?)
            }
        }
    }
}
