//! `slam_node`: odometry, then the correction from its frame to the map's.

mod archive;
mod cartographer;
mod correction;
mod localization;
mod mapping;

use super::convert;
use super::node::{Node, respond};
use super::odometry::{self, Tracker};
use super::transforms::PATIENCE;
use super::worker::{Handler, Outcome, Worker};
use crate::Backend;
use crate::error::require;
use crate::slam::Observation;
use anyhow::{Result, ensure};
use correction::Correction;
use localization::Localization;
use mapping::Mapping;
use r2r::geometry_msgs::msg::PoseWithCovarianceStamped;
use r2r::scantrack_msgs::srv::SaveMap;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::{QosProfile, ServiceRequest};
use serde::{Deserialize, Serialize};
use std::borrow::{Borrow, BorrowMut};
use std::path::PathBuf;
use std::time::Duration;

const NOT_FOUND: &str = "the robot has not been found in the map";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Mapping,
    /// Mapping that adds to the map in `map_path`.
    Extend,
    #[serde(alias = "localisation")]
    Localization,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    #[serde(flatten)]
    odometry: odometry::Settings,
    mode: Mode,
    map_path: PathBuf,
    /// Seconds; 0 for never.
    save_interval: f64,
    map_frame: String,
    external_odometry: bool,
    /// Seconds.
    transform_tolerance: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            odometry: Default::default(),
            mode: Mode::default(),
            map_path: PathBuf::new(),
            save_interval: 30.0,
            map_frame: "map".into(),
            external_odometry: false,
            transform_tolerance: 0.5,
        }
    }
}

impl Settings {
    fn validate(&self) -> crate::Result<()> {
        let Self { odometry, mode, map_path, save_interval, map_frame, transform_tolerance: ahead, .. } = self;
        let is_a_frame =
            !map_frame.is_empty() && ![&odometry.frames.odom_frame, &odometry.lidar.base_frame].contains(&map_frame);
        require(is_a_frame, "map_frame", map_frame, "a name, and another than `odom_frame` and `base_frame`")?;
        let has_map = self.map_path().is_some() || *mode == Mode::Mapping;
        require(has_map, "map_path", map_path, "a saved map's folder, in localization and extend modes")?;
        let is_an_interval = (0.0..=1e6).contains(save_interval);
        require(is_an_interval, "save_interval", save_interval, "seconds up to 1e6, or 0 for never")?;
        // A listener keeps 10 s of transforms, counted back from the latest.
        require((0.0..=5.0).contains(ahead), "transform_tolerance", ahead, "from 0 to 5 seconds")
    }

    fn map_path(&self) -> Option<PathBuf> {
        (!self.map_path.as_os_str().is_empty()).then(|| self.map_path.clone())
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let settings: Settings = node.settings()?;
    let mut worker = Worker::new(&settings.odometry.input, settings.odometry.lidar.threads)?;
    let slam = Slam::new(node, settings, &mut worker)?;
    odometry::offer_services(node, &worker)?;
    worker.service(node, "~/save_map", Slam::save)?;
    node.subscribe("initialpose", QosProfile::default(), worker.deferred(Slam::take_initial_pose))?;
    worker.serve(node, slam, |_| true)
}

enum Pipeline {
    Mapping(Box<Mapping>),
    Localization(Box<Localization>),
}

struct Slam {
    tracker: Tracker,
    /// The tracker's run that the pipeline belongs to; 0 while it has had no scan.
    run: u64,
    /// Whether that run played an earlier one's recording again.
    is_repeat: bool,
    pipeline: Pipeline,
    map_frame: String,
    /// The frame of another node's odometry.
    external_frame: Option<String>,
}

impl Slam {
    fn new(node: &mut Node, mut settings: Settings, worker: &mut Worker<Self>) -> Result<Self> {
        settings.validate()?;
        let frames = settings.odometry.frames.clone();
        let external_frame = settings.external_odometry.then(|| frames.odom_frame.clone());
        if settings.external_odometry {
            settings.odometry.frames.odom_frame += "_lidar";
            settings.odometry.frames.publish_tf = false;
        }
        let tracker = Tracker::new(node, &settings.odometry, worker)?;
        let correction = Correction::new(node, &tracker.transforms, &settings, frames)?;
        let pipeline = match settings.mode {
            Mode::Mapping | Mode::Extend => Pipeline::Mapping(Box::new(Mapping::new(node, &settings, correction)?)),
            Mode::Localization => Pipeline::Localization(Box::new(Localization::new(node, &settings, correction)?)),
        };
        Ok(Self { tracker, run: 0, is_repeat: false, pipeline, map_frame: settings.map_frame, external_frame })
    }

    /// Both pipelines need continuous odometry, so they begin again when it does.
    fn follow_restart(&mut self) -> Result<()> {
        if self.run != 0 && self.run != self.tracker.run {
            match &mut self.pipeline {
                Pipeline::Mapping(mapping) => mapping.restart(self.is_repeat && self.tracker.is_repeat)?,
                Pipeline::Localization(localization) => localization.restart(),
            }
        }
        (self.run, self.is_repeat) = (self.tracker.run, self.tracker.is_repeat);
        Ok(())
    }

    fn save(&mut self, request: ServiceRequest<SaveMap::Service>) {
        match &mut self.pipeline {
            Pipeline::Mapping(mapping) => mapping.save(request),
            Pipeline::Localization(_) => {
                let message = "a map is only made in mapping mode".into();
                respond(request, SaveMap::Response { success: false, message });
            }
        }
    }

    fn take_initial_pose(&mut self, message: PoseWithCovarianceStamped) {
        let mut take = || {
            let (frame, map_frame) = (message.header.frame_id.trim_start_matches('/'), &self.map_frame);
            ensure!(frame.is_empty() || frame == map_frame, "its frame is `{frame}`, not `{map_frame}`");
            let pose = convert::isometry(&message.pose.pose)?;
            match &mut self.pipeline {
                Pipeline::Mapping(mapping) => mapping.set_pose(pose)?,
                Pipeline::Localization(localization) => localization.set_pose(pose),
            }
            Ok(pose)
        };
        match take().map(|pose| pose.translation) {
            Ok(position) => tracing::info!("looking for the robot near x {:.2}, y {:.2}", position.x, position.y),
            Err(error) => tracing::warn!("`initialpose` is ignored: {error}"),
        }
    }
}

impl Handler for Slam {
    type Input = PointCloud2;
    const TOPIC: &str = Tracker::TOPIC;
    const STEADY_STAMP: Option<fn(&PointCloud2) -> i64> = Tracker::STEADY_STAMP;

    fn backend(&self) -> Backend {
        self.tracker.backend()
    }

    fn check_ready(&self, cloud: &PointCloud2, waited: Duration) -> Result<(), String> {
        self.tracker.check_ready(cloud, waited)?;
        let Some(external_frame) = &self.external_frame else { return Ok(()) };
        let stamp = Some(convert::nanoseconds(&cloud.header.stamp)).filter(|_| waited < PATIENCE);
        let found = self.tracker.transforms.lookup(external_frame, self.tracker.base_frame(cloud), stamp);
        found.map(drop).map_err(|cause| format!("waiting for the external odometry: {cause}"))
    }

    fn handle(&mut self, cloud: PointCloud2) -> Result<Outcome> {
        let (tracked, mut outcome) = self.tracker.track(cloud)?;
        self.follow_restart()?;
        match &mut self.pipeline {
            Pipeline::Mapping(mapping) => mapping.answer(&tracked, &mut outcome)?,
            Pipeline::Localization(localization) => {
                let observation = Observation::of(&mut self.tracker.odometry, &tracked.estimate)?;
                localization.add(tracked, observation);
            }
        }
        Ok(outcome)
    }

    fn upkeep(&mut self) -> Result<()> {
        let scan = self.tracker.finish_scan()?;
        match &mut self.pipeline {
            Pipeline::Mapping(mapping) => mapping.upkeep(&mut self.tracker.odometry, scan),
            Pipeline::Localization(localization) => localization.check(),
        }
    }

    fn progress(&self) -> Outcome {
        match &self.pipeline {
            Pipeline::Mapping(mapping) => mapping.report(),
            Pipeline::Localization(localization) => localization.report(),
        }
    }

    fn finish(self) -> Result<()> {
        match self.pipeline {
            Pipeline::Mapping(mapping) => mapping.finish(),
            Pipeline::Localization(localization) => localization.finish(),
        }
    }
}

impl Borrow<Tracker> for Slam {
    fn borrow(&self) -> &Tracker {
        &self.tracker
    }
}

impl BorrowMut<Tracker> for Slam {
    fn borrow_mut(&mut self) -> &mut Tracker {
        &mut self.tracker
    }
}
