//! `slam_node`: odometry, then the correction from its frame to the map's.

mod archive;
mod cartographer;
mod correction;

use super::convert;
use super::diagnostics::Problem;
use super::node::{Node, respond};
use super::odometry::{self, Tracked, Tracker};
use super::parameters::expand_home;
use super::transforms::PATIENCE;
use super::worker::{Handler, Outcome, Worker};
use crate::Backend;
use crate::error::require;
use crate::slam::{Localizer, Mapper, Observation, SlamConfig};
use anyhow::{Context, Result, ensure};
use archive::Archive;
use cartographer::Cartographer;
use correction::Correction;
use nalgebra::Isometry3;
use r2r::geometry_msgs::msg::PoseWithCovarianceStamped;
use r2r::scantrack_msgs::srv::SaveMap;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::{QosProfile, ServiceRequest};
use serde::{Deserialize, Serialize};
use std::borrow::{Borrow, BorrowMut};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Mapping,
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
        }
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
    Mapping(Box<Mapper>),
    Localization(Box<Localizer>),
}

struct Slam {
    tracker: Tracker,
    /// The tracker's run that the pipeline belongs to; 0 while it has had no scan.
    run: u64,
    /// Whether that run played an earlier one's recording again.
    is_repeat: bool,
    pipeline: Pipeline,
    config: SlamConfig,
    backend: Backend,
    map_path: Option<PathBuf>,
    /// Whether the map has grown since a save was asked for.
    has_grown: bool,
    /// Whether the robot has been found in the map, in this run.
    was_found: bool,
    correction: Correction,
    /// The base's pose from `initialpose`, until the next scan tells where the sensor sits.
    initial_pose: Option<Isometry3<f64>>,
    cartographer: Cartographer,
}

impl Slam {
    fn new(node: &mut Node, settings: Settings, worker: &mut Worker<Self>) -> Result<Self> {
        let Settings { odometry: mut own, mode, map_path, save_interval, map_frame, external_odometry } = settings;
        let is_a_frame =
            !map_frame.is_empty() && ![&own.frames.odom_frame, &own.lidar.base_frame].contains(&&map_frame);
        require(is_a_frame, "map_frame", &map_frame, "a name, and another than `odom_frame` and `base_frame`")?;
        let has_path = !map_path.as_os_str().is_empty();
        require(
            has_path || mode == Mode::Mapping,
            "map_path",
            &map_path,
            "a saved map's folder, in localization mode",
        )?;
        require(
            (0.0..=1e6).contains(&save_interval),
            "save_interval",
            save_interval,
            "seconds up to 1e6, or 0 for never",
        )?;

        let frames = own.frames.clone();
        if external_odometry {
            own.frames.odom_frame += "_lidar";
            own.frames.publish_tf = false;
        }
        let tracker = Tracker::new(node, &own, worker)?;
        let (config, backend) = (own.lidar.slam, own.lidar.backend);
        let archive = Archive::new(has_path.then(|| map_path.clone()), config.grid.clone());
        if has_path && mode == Mode::Mapping && archive.place_near(&map_path) != map_path {
            let (taken, free) = (map_path.display(), archive.place_near(&map_path));
            tracing::warn!("{taken} holds a map already, which is kept; this one goes to {}", free.display());
        }
        let interval = (has_path && save_interval > 0.0).then(|| Duration::from_secs_f64(save_interval));
        let cartographer = Cartographer::new(node, &map_frame, config.grid.clone(), archive, interval)?;
        let pipeline = match mode {
            Mode::Mapping => Pipeline::Mapping(Box::new(Mapper::new(config.clone(), backend)?)),
            Mode::Localization => {
                let map = crate::io::map::load(&map_path)?;
                let localizer = Localizer::new(map.clone(), config.clone(), backend)?;
                cartographer.draw(map);
                Pipeline::Localization(Box::new(localizer))
            }
        };
        Ok(Self {
            correction: Correction::new(node, &tracker.transforms, map_frame, own.frames.odom_frame, frames)?,
            tracker,
            run: 0,
            is_repeat: false,
            pipeline,
            config,
            backend,
            map_path: has_path.then_some(map_path),
            has_grown: false,
            was_found: false,
            initial_pose: None,
            cartographer,
        })
    }

    /// Both pipelines need continuous odometry, so they begin again when it does.
    fn follow_restart(&mut self) -> Result<()> {
        if self.run != 0 && self.run != self.tracker.run {
            let config = self.config.clone();
            match &mut self.pipeline {
                Pipeline::Mapping(mapper) => {
                    tracing::warn!("odometry has started again; the map so far is saved, and a new one begins");
                    let ended = std::mem::replace(&mut **mapper, Mapper::new(config, self.backend)?);
                    // The laps of a looping bag would fill the disk with copies of the first.
                    self.cartographer.conclude(ended, self.is_repeat && self.tracker.is_repeat);
                }
                Pipeline::Localization(localizer) => {
                    **localizer = Localizer::new(localizer.map().clone(), config, self.backend)?;
                    self.was_found = false;
                }
            }
        }
        (self.run, self.is_repeat) = (self.tracker.run, self.tracker.is_repeat);
        Ok(())
    }

    /// Gives `map_from_odom`, if it is known, and adds to the diagnostics.
    fn correct(&mut self, tracked: &Tracked, outcome: &mut Outcome) -> Result<Option<Isometry3<f64>>> {
        let mut estimate = tracked.estimate;
        // A break has to reach the map, but not the points of what may be another place.
        estimate.keyframe &= estimate.lost || !tracked.is_stranger;
        let observation = Observation::of(&mut self.tracker.odometry, &estimate)?;
        match &mut self.pipeline {
            Pipeline::Mapping(mapper) => {
                mapper.add(observation)?;
                if estimate.keyframe {
                    self.has_grown = true;
                    self.cartographer.note_change();
                }
                let status = mapper.status();
                outcome.values.extend([("submaps", status.submaps.to_string()), ("loops", status.loops.to_string())]);
                Ok(Some(status.map_from_odom))
            }
            Pipeline::Localization(localizer) => {
                if let Some(map_from_base) = self.initial_pose.take() {
                    localizer.set_pose(map_from_base * tracked.frames.base_from_sensor);
                }
                let map_from_odom = localizer.add(observation)?;
                outcome.values.push(("localized", map_from_odom.is_some().to_string()));
                self.was_found |= map_from_odom.is_some();
                if map_from_odom.is_none() && self.was_found {
                    outcome.problem = Some(Problem::Error("the robot's place in the map has been lost".into()));
                } else if map_from_odom.is_none() && !matches!(outcome.problem, Some(Problem::Error(_))) {
                    outcome.problem = Some(Problem::Warning("the robot has not been found in the map".into()));
                }
                Ok(map_from_odom)
            }
        }
    }

    fn save(&mut self, request: ServiceRequest<SaveMap::Service>) {
        let path = match request.message.path.as_str() {
            "" => self.map_path.clone().context("give a path, or set the parameter `map_path`"),
            path => expand_home(path).map(PathBuf::from),
        };
        let refusal = match (&self.pipeline, path) {
            (Pipeline::Localization(_), _) => "a map is only made in mapping mode".into(),
            (Pipeline::Mapping(_), Err(error)) => error.to_string(),
            (Pipeline::Mapping(mapper), Ok(path)) => {
                self.has_grown = false;
                return self.cartographer.save(mapper.snapshot(), path, request);
            }
        };
        respond(request, SaveMap::Response { success: false, message: refusal });
    }

    fn take_initial_pose(&mut self, message: PoseWithCovarianceStamped) {
        let checked = || {
            ensure!(matches!(self.pipeline, Pipeline::Localization(_)), "it is only used in localization mode");
            let frame = message.header.frame_id.trim_start_matches('/');
            let map_frame = &self.correction.map_frame;
            ensure!(frame.is_empty() || frame == map_frame, "its frame is `{frame}`, not `{map_frame}`");
            convert::isometry(&message.pose.pose)
        };
        match checked() {
            Ok(pose) => {
                tracing::info!("looking for the robot near x {:.2}, y {:.2}", pose.translation.x, pose.translation.y);
                self.initial_pose = Some(pose);
            }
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
        let Some(external_frame) = &self.correction.external_frame else { return Ok(()) };
        let stamp = Some(convert::nanoseconds(&cloud.header.stamp)).filter(|_| waited < PATIENCE);
        let found = self.tracker.transforms.lookup(external_frame, self.tracker.base_frame(cloud), stamp);
        found.map(drop).map_err(|cause| format!("waiting for the external odometry: {cause}"))
    }

    fn handle(&mut self, cloud: PointCloud2) -> Result<Outcome> {
        let (tracked, mut outcome) = self.tracker.track(cloud)?;
        self.follow_restart()?;
        if let Some(map_from_odom) = self.correct(&tracked, &mut outcome)? {
            self.correction.broadcast(&tracked, &map_from_odom)?;
            outcome.problem = outcome.problem.or(self.correction.conflict().map(Problem::Warning));
        }
        Ok(outcome)
    }

    fn upkeep(&mut self) -> Result<()> {
        if let Pipeline::Mapping(mapper) = &self.pipeline {
            self.cartographer.follow(mapper);
        }
        self.tracker.upkeep()
    }

    fn finish(self) -> Result<()> {
        let Pipeline::Mapping(mapper) = self.pipeline else { return Ok(()) };
        if self.map_path.is_some() {
            return self.cartographer.conclude(*mapper, false).wait();
        }
        if self.has_grown {
            tracing::warn!("the map is not saved; set `map_path`, or call ~/save_map before the node ends");
        }
        Ok(())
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
