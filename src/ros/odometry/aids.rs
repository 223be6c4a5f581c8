//! The IMU and the wheels: from their topics into odometry, ahead of each scan.

use super::backlog::Backlog;
use super::forecast::Forecast;
use super::message::Frames;
use super::scans::Arrival;
use crate::io::extrinsic;
use crate::io::frames::Link;
use crate::odometry::{Estimate, ImuSample, Odometry};
use crate::ros::convert;
use crate::ros::input::{Input, Reliability};
use crate::ros::logging::RepeatedWarning;
use crate::ros::node::Node;
use crate::ros::transforms::Transforms;
use anyhow::Result;
use r2r::nav_msgs::msg::Odometry as OdometryMessage;
use r2r::sensor_msgs::msg::Imu;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The longest that a scan waits. A driver may stamp a sweep at its start, and the wheels may be as slow as the lidar.
const PATIENCE: Duration = Duration::from_millis(200);
const TF_RETRY_PERIOD: Duration = Duration::from_millis(5);
const EXTRINSIC_REMEDY: &str = "the lidar carries on alone until TF links the two";

pub(super) struct Aids {
    transforms: Transforms,
    /// Each sample with its frame.
    imu: Backlog<(String, ImuSample)>,
    /// Where the extrinsic in use is from, or why there is none. `None` until the IMU is heard.
    extrinsic: Option<Result<&'static str, String>>,
    wheels: Option<Backlog<Link>>,
    /// Why the wheels' last poses could not be used.
    wheel_fault: Option<String>,
    wheel_faults: RepeatedWarning,
}

impl Aids {
    /// Also gives the subscriptions, which have to follow their publishers.
    pub fn listen(
        node: &mut Node,
        prior_topic: &str,
        transforms: &Transforms,
        forecast: &Forecast,
    ) -> Result<(Self, Vec<Input>)> {
        let (imu, wheels) = (Backlog::new(), (!prior_topic.is_empty()).then(Backlog::new));
        let mut inputs = vec![listen_to_imu(node, &imu, forecast.clone())?];
        inputs.extend(wheels.as_ref().map(|wheels| listen_to_wheels(node, prior_topic, wheels)).transpose()?);
        let (transforms, wheel_faults) = (transforms.clone(), RepeatedWarning::default());
        Ok((Self { transforms, imu, extrinsic: None, wheels, wheel_fault: None, wheel_faults }, inputs))
    }

    /// Gives odometry what it needs for the scan.
    pub fn supply(&mut self, odometry: &mut Odometry, arrival: &Arrival) -> Result<()> {
        let (horizon, deadline) = (odometry.horizon(&arrival.scan), Instant::now() + PATIENCE);
        self.imu.await_horizon(horizon, deadline);
        self.wheels.iter().for_each(|wheels| wheels.await_horizon(horizon, deadline));

        let samples = self.imu.take();
        if let Some((frame, _)) = samples.back()
            && self.mount_imu(odometry, frame, arrival, deadline)?
        {
            samples.into_iter().for_each(|(_, sample)| odometry.add_imu(sample));
        }
        let poses = self.wheels.as_ref().map(Backlog::take).unwrap_or_default();
        if !poses.is_empty() {
            self.wheel_fault =
                self.add_wheel_poses(odometry, poses, &arrival.frames).err().map(|error| error.to_string());
        }
        Ok(())
    }

    /// The next scan may be from another lidar.
    pub fn forget_extrinsic(&mut self) {
        self.extrinsic = None;
    }

    /// Why the IMU is not used, where it has been heard.
    pub fn imu_fault(&self, odometry: &Odometry) -> Option<String> {
        self.extrinsic.clone()?.err().or_else(|| odometry.imu_report()?.fault)
    }

    /// Why a scan that is not the first had to go without the wheels, where they are wanted. It is logged too.
    pub fn missing_prior(&mut self, estimate: &Estimate) -> Option<String> {
        self.wheels.as_ref().filter(|_| !estimate.used_prior)?;
        let cause = self.wheel_fault.as_deref().unwrap_or("no poses on `prior_topic` cover the scan's time");
        let warning = format!("going on without the prior: {cause}");
        self.wheel_faults.warn(&warning);
        Some(warning)
    }

    /// Whether the extrinsic is known. It is sought at each scan, since TF may come later than a Livox's default.
    fn mount_imu(
        &mut self,
        odometry: &mut Odometry,
        frame: &str,
        arrival: &Arrival,
        deadline: Instant,
    ) -> Result<bool> {
        let lookup = |target: &str, source: &str| self.transforms.lookup(target, source, None);
        let find = || extrinsic::imu_from_lidar(None, [frame, &arrival.frames.sensor], arrival.is_livox, lookup);
        // At the start, TF may be a moment behind the first samples.
        while self.extrinsic.is_none() && find().is_err() && Instant::now() < deadline {
            std::thread::sleep(TF_RETRY_PERIOD);
        }
        match (find(), &self.extrinsic) {
            (Ok(found), Some(Ok(origin))) if found.origin == *origin => {}
            (Ok(found), _) => {
                odometry.set_imu_from_lidar(found.imu_from_lidar)?;
                tracing::info!("using the IMU, with its extrinsic from {}", found.origin);
                self.extrinsic = Some(Ok(found.origin));
            }
            (Err(_), Some(_)) => {}
            (Err(cause), None) => {
                tracing::warn!("{cause}; {EXTRINSIC_REMEDY}");
                self.extrinsic = Some(Err(format!("{cause}; {EXTRINSIC_REMEDY}")));
            }
        }
        Ok(matches!(self.extrinsic, Some(Ok(_))))
    }

    fn add_wheel_poses(&self, odometry: &mut Odometry, poses: VecDeque<Link>, frames: &Frames) -> Result<()> {
        poses.into_iter().try_for_each(|Link { child, stamp, parent_from_child, .. }| {
            let child = if child.is_empty() { &frames.base } else { &child };
            let child_from_sensor =
                self.transforms.nearest(child, &frames.sensor, stamp).map_err(anyhow::Error::msg)?;
            Ok(odometry.add_wheel_pose(stamp, parent_from_child * child_from_sensor)?)
        })
    }
}

fn listen_to_imu(node: &mut Node, backlog: &Backlog<(String, ImuSample)>, forecast: Forecast) -> Result<Input> {
    let (heard, expected) = (backlog.clone(), backlog.clone());
    let input = Input::subscribe(node, "imu", Reliability::Auto, move |message: Imu| {
        let sample = convert::imu_sample(&message);
        forecast.add(sample);
        heard.push(sample.stamp, (message.header.frame_id, sample));
    })?;
    Ok(input.when_published(move || expected.expect()))
}

/// The poses stay out of the TF tree, where they might contradict this node's own.
fn listen_to_wheels(node: &mut Node, topic: &str, backlog: &Backlog<Link>) -> Result<Input> {
    let (heard, expected, faults) = (backlog.clone(), backlog.clone(), Mutex::new(RepeatedWarning::default()));
    let input =
        Input::subscribe(node, topic, Reliability::Auto, move |message: OdometryMessage| {
            match convert::isometry(&message.pose.pose) {
                Ok(parent_from_child) => {
                    let (parent, child) = (message.header.frame_id, message.child_frame_id);
                    let stamp = convert::nanoseconds(&message.header.stamp);
                    heard.push(stamp, Link { parent, child, stamp, is_static: false, parent_from_child });
                }
                Err(error) => crate::ros::lock(&faults).warn(&format!("a message of the prior is ignored: {error}")),
            }
        })?;
    Ok(input.when_published(move || expected.expect()))
}
