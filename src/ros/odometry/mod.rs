//! `odometry_node`, which is also the first half of `slam_node`.

mod health;
mod livox;
mod outputs;
mod timeline;

use super::convert;
use super::diagnostics::Problem;
use super::logging::RepeatedWarning;
use super::node::{Node, respond};
use super::transforms::{PATIENCE, Prior, Transforms};
use super::worker::{Handler, InputSettings, Outcome, Worker};
use crate::Backend;
use crate::cloud::Scan;
use crate::error::require;
use crate::io::lidar_settings::LidarSettings;
use crate::io::point_time::PointClock;
use crate::odometry::{Estimate, Odometry};
use anyhow::Result;
use health::Health;
use livox::Livox;
use nalgebra::Isometry3;
use outputs::Outputs;
use r2r::scantrack_msgs::srv::SetPose;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::std_srvs::srv::Empty;
use serde::{Deserialize, Serialize};
use std::borrow::BorrowMut;
use std::time::{Duration, Instant};
use timeline::Timeline;

/// Half a second of a 10 Hz lidar: enough for a hiccup, while poses stay fresh under overload.
const QUEUE_SIZE: usize = 5;
const OWN_OUTPUT_REMEDY: &str = "another topic than this node's own `odom`. For a prior on `odom`, \
    give `-r odom:=lidar_odom -r wheels:=odom -p prior_topic:=wheels`";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(flatten)]
    pub lidar: LidarSettings,
    #[serde(flatten)]
    pub input: InputSettings<QUEUE_SIZE>,
    #[serde(flatten)]
    pub frames: FrameSettings,
    prior_topic: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FrameSettings {
    pub odom_frame: String,
    pub publish_tf: bool,
    pub invert_tf: bool,
}

impl Default for FrameSettings {
    fn default() -> Self {
        Self { odom_frame: "odom".into(), publish_tf: true, invert_tf: false }
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let settings: Settings = node.settings()?;
    let mut worker = Worker::new(&settings.input, settings.lidar.threads)?;
    let tracker = Tracker::new(node, &settings, &mut worker)?;
    offer_services(node, &worker)?;
    worker.serve(node, tracker, |_| true)
}

pub(super) fn offer_services<H: Handler + BorrowMut<Tracker>>(node: &mut Node, worker: &Worker<H>) -> Result<()> {
    worker.service::<Empty::Service>(node, "~/reset", |handler, request| {
        handler.borrow_mut().restart(Isometry3::identity());
        respond(request, Empty::Response::default());
    })?;
    worker.service::<SetPose::Service>(node, "~/set_pose", |handler, request| {
        let restarted = convert::isometry(&request.message.pose).map(|pose| handler.borrow_mut().restart(pose));
        let message = restarted.as_ref().err().map(ToString::to_string).unwrap_or_default();
        respond(request, SetPose::Response { success: restarted.is_ok(), message });
    })
}

/// Follows the base frame through the odometry frame.
pub(super) struct Tracker {
    pub odometry: Odometry,
    pub transforms: Transforms,
    /// Counts the runs: within one, poses are continuous.
    pub run: u64,
    /// Whether this run plays the recording of the one before again.
    pub is_repeat: bool,
    /// The base's pose at the first scan of the run.
    start: Isometry3<f64>,
    /// `None` until that scan.
    timeline: Option<Timeline>,
    previous_stamp: Option<i64>,
    health: Health,
    base_frame: String,
    clock: PointClock,
    prior: Option<Prior>,
    prior_faults: RepeatedWarning,
    outputs: Outputs,
}

/// One scan's result, with the frames that it was found in.
pub(super) struct Tracked {
    pub estimate: Estimate,
    pub base_frame: String,
    pub base_from_sensor: Isometry3<f64>,
    /// Whether its stamp is too far in the future for TF.
    pub leaps_ahead: bool,
}

impl Tracked {
    pub fn odom_from_base(&self) -> Isometry3<f64> {
        self.estimate.odom_from_sensor * self.base_from_sensor.inverse()
    }
}

impl Tracker {
    pub fn new<H: Handler<Input = PointCloud2>>(
        node: &mut Node,
        settings: &Settings,
        worker: &mut Worker<H>,
    ) -> Result<Self> {
        let Settings { lidar, frames, prior_topic, .. } = settings;
        let is_a_frame = !frames.odom_frame.is_empty() && frames.odom_frame != lidar.base_frame;
        require(is_a_frame, "odom_frame", &frames.odom_frame, "a name, and another than `base_frame`")?;
        let is_own_output = node.resolve(prior_topic)? == node.resolve("odom")?;
        require(!is_own_output, "prior_topic", prior_topic, OWN_OUTPUT_REMEDY)?;
        let mut livox = Livox::new(node, H::TOPIC, worker.reliability, worker.feeder())?;
        worker.find_stand_in = Box::new(move |node| livox.find(node));
        let transforms = Transforms::default();
        let tracker = Self {
            odometry: Odometry::new(lidar.odometry.clone(), lidar.backend)?,
            run: 0,
            is_repeat: false,
            previous_stamp: None,
            health: Health::default(),
            start: Isometry3::identity(),
            timeline: None,
            base_frame: lidar.base_frame.clone(),
            clock: PointClock::new(lidar.odometry.deskew),
            prior: (!prior_topic.is_empty()).then(|| Prior::listen(node, prior_topic)).transpose()?,
            prior_faults: RepeatedWarning::default(),
            outputs: Outputs::new(node, frames.clone(), &transforms)?,
            transforms,
        };
        tracker.transforms.listen(node, frames.publish_tf.then_some(&frames.odom_frame))?;
        Ok(tracker)
    }

    /// The frame whose pose is wanted.
    pub fn base_frame<'a>(&'a self, cloud: &'a PointCloud2) -> &'a str {
        if self.base_frame.is_empty() { &cloud.header.frame_id } else { &self.base_frame }
    }

    /// Finds the scan's pose and publishes it.
    pub fn track(&mut self, cloud: PointCloud2) -> Result<(Tracked, Outcome)> {
        let stamp = convert::nanoseconds(&cloud.header.stamp);
        let (base_frame, sensor_frame) = (self.base_frame(&cloud).to_owned(), cloud.header.frame_id.clone());
        let base_from_sensor =
            self.transforms.nearest(&base_frame, &sensor_frame, stamp).map_err(anyhow::Error::msg)?;
        // Kept until the pose is out, since freeing megabytes takes time too.
        let records = convert::records(cloud)?;
        let cloud = self.clock.cloud(&records, stamp).map_err(anyhow::Error::msg)?;

        let scan = Scan { stamp, cloud };

        let is_repeat = self.timeline.as_ref().is_some_and(|timeline| timeline.repeats(&scan));
        let mut timeline = match self.timeline.take() {
            Some(timeline) if !is_repeat => timeline,
            _ => self.begin_run(stamp, &base_from_sensor, is_repeat)?,
        };
        let mut previous = self.previous_stamp.replace(stamp);
        let prior = previous.and_then(|previous| self.prior_motion(&sensor_frame, [previous, stamp]));
        let started = Instant::now();
        let mut estimate = self.odometry.process_with_prior(&scan, prior)?;
        if let Some(first) = timeline.add(&scan, estimate.lost) {
            tracing::warn!("time went back and the scene is another; odometry starts again");
            timeline = self.begin_run(first.stamp, &base_from_sensor, false)?;
            for scan in [&first, &scan] {
                estimate = self.odometry.process(scan)?;
                timeline.add(scan, estimate.lost);
                previous = self.previous_stamp.replace(scan.stamp);
            }
        }
        let compute = started.elapsed();

        let tracked = Tracked { estimate, base_frame, base_from_sensor, leaps_ahead: timeline.leaps_to(stamp) };
        self.timeline = Some(timeline);
        self.outputs.publish_pose(&tracked, previous)?;
        let outcome = self.describe(&tracked.estimate, compute, prior.is_some());
        Ok((tracked, outcome))
    }

    fn restart(&mut self, odom_from_base: Isometry3<f64>) {
        (self.start, self.timeline) = (odom_from_base, None);
    }

    fn begin_run(&mut self, stamp: i64, base_from_sensor: &Isometry3<f64>, is_repeat: bool) -> Result<Timeline> {
        if is_repeat {
            tracing::warn!("the first scans come again, as in a looping bag; odometry starts again");
        }
        self.odometry.reset(self.start * base_from_sensor)?;
        self.outputs.clear();
        (self.run, self.is_repeat, self.previous_stamp, self.health) =
            (self.run + 1, is_repeat, None, Health::default());
        Ok(Timeline::new(stamp))
    }

    fn prior_motion(&mut self, sensor_frame: &str, stamps: [i64; 2]) -> Option<Isometry3<f64>> {
        let motion = self.prior.as_ref()?.motion(sensor_frame, stamps, &self.transforms);
        motion.inspect_err(|cause| self.prior_faults.warn(&format!("going on without the prior: {cause}"))).ok()
    }

    fn describe(&mut self, estimate: &Estimate, compute: Duration, used_prior: bool) -> Outcome {
        let fit = &estimate.fit;
        let values = vec![
            ("converged", fit.converged.to_string()),
            ("lost", estimate.lost.to_string()),
            ("inliers", fit.inliers.to_string()),
            ("overlap", format!("{:.3}", fit.overlap)),
            ("rmse_m", format!("{:.4}", fit.rmse)),
            ("conditioning", format!("{:.4}", fit.conditioning)),
            ("prior", used_prior.to_string()),
        ];
        let no_prior = || (self.prior.is_some() && !used_prior).then(|| "the last scan had no prior".into());
        let problem =
            self.health.add(estimate).or_else(|| self.outputs.tf_conflict().or_else(no_prior).map(Problem::Warning));
        Outcome { compute, values, problem }
    }
}

impl Handler for Tracker {
    type Input = PointCloud2;
    const TOPIC: &str = "points";
    const STEADY_STAMP: Option<fn(&PointCloud2) -> i64> = Some(|cloud| convert::nanoseconds(&cloud.header.stamp));

    fn backend(&self) -> Backend {
        self.odometry.backend()
    }

    fn check_ready(&self, cloud: &PointCloud2, waited: Duration) -> Result<(), String> {
        let stamp = Some(convert::nanoseconds(&cloud.header.stamp)).filter(|_| waited < PATIENCE);
        self.transforms
            .lookup(self.base_frame(cloud), &cloud.header.frame_id, stamp)
            .map_err(|cause| format!("waiting for the sensor's place in `base_frame`: {cause}"))?;
        match (&self.prior, stamp) {
            (Some(prior), Some(stamp)) if prior.is_about_to_reach(stamp) => Err("waiting for the prior".into()),
            _ => Ok(()),
        }
    }

    fn handle(&mut self, cloud: PointCloud2) -> Result<Outcome> {
        Ok(self.track(cloud)?.1)
    }

    fn upkeep(&mut self) -> Result<()> {
        self.odometry.finish_upkeep()?;
        self.outputs.publish_displays(&mut self.odometry)
    }
}
