//! A recording's IMU and wheel odometry, published ahead of the scans that need them.

use super::streams::{Motion, Sweep};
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
use std::iter::Peekable;
use std::path::Path;

/// Past the end of a sweep. Odometry reads this far at the largest time offset that it can find.
const LEAD: i64 = SECOND * 3 / 20;
/// What is older than this at the first scan is of no use to it.
const HISTORY: i64 = 15 * SECOND;
/// Of one sensor, ahead of one scan. A stray stamp must not set off all the rest, which the middleware cannot hold.
const MAX_BURST: usize = 4000;
const QOS: QosProfile = QosProfile::default().keep_last(MAX_BURST);

pub(super) enum Sample {
    Imu(ImuMessage),
    Wheels(Link),
}

impl Sample {
    pub fn stamp(&self) -> i64 {
        match self {
            Self::Imu(message) => message.sample.stamp,
            Self::Wheels(link) => link.stamp,
        }
    }
}

pub(super) struct RecordedMotion {
    imu: Option<Publisher<Imu>>,
    wheels: Vec<Publisher<Odometry>>,
    cursors: Vec<Cursor>,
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
            cursors: Vec::new(),
            imu_from_lidar: motion.imu.as_ref().and_then(|imu| imu.imu_from_lidar),
            imu_frame: None,
        })
    }

    pub fn has_sensors(&self) -> bool {
        !self.cursors.is_empty()
    }

    pub fn rewind(&mut self, motion: Motion) {
        let imu = motion.imu.map(|imu| Cursor::new(imu.messages.map(Sample::Imu)));
        let wheels = motion.wheels.map(|wheels| Cursor::new(wheels.poses.map(Sample::Wheels)));
        self.cursors = imu.into_iter().chain(wheels).collect();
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
        let mut due: Vec<_> = self.cursors.iter_mut().flat_map(|cursor| cursor.take_through(horizon)).collect();
        due.sort_by_key(|(reached, _)| *reached);
        due.into_iter().map(|(reached, sample)| (horizon.saturating_sub(reached), sample)).collect()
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

/// One sensor's samples, and how far they have been played.
struct Cursor {
    samples: Peekable<Box<dyn Iterator<Item = Sample>>>,
    has_begun: bool,
}

impl Cursor {
    fn new(samples: impl Iterator<Item = Sample> + 'static) -> Self {
        Self { samples: (Box::new(samples) as Box<dyn Iterator<Item = Sample>>).peekable(), has_begun: false }
    }

    /// Up to and including the first at or after `horizon`, each with the latest stamp so far, to keep their order.
    fn take_through(&mut self, horizon: i64) -> Vec<(i64, Sample)> {
        let mut due = Vec::new();
        if !std::mem::replace(&mut self.has_begun, true) {
            // The last of them tells the node of a sensor on an earlier clock.
            let old = std::iter::from_fn(|| self.samples.next_if(|sample| sample.stamp() < horizon - HISTORY));
            due.extend(old.last().map(|sample| (sample.stamp(), sample)));
        }
        while due.len() < MAX_BURST
            && due.last().is_none_or(|(reached, _)| *reached < horizon)
            && let Some(sample) = self.samples.next()
        {
            due.push((due.last().map_or(sample.stamp(), |(reached, _)| sample.stamp().max(*reached)), sample));
        }
        due
    }
}
