//! `slam_node`: odometry, then the correction from its frame to the map's.

mod cartographer;

use super::convert;
use super::node::{Node, respond};
use super::odometry::{self, Tracked, Tracker};
use super::transforms::{Broadcaster, PATIENCE};
use super::worker::{Handler, Outcome, Worker};
use crate::Backend;
use crate::error::require;
use crate::slam::{Localizer, Mapper, Observation, SlamConfig};
use anyhow::{Result, ensure};
use cartographer::Cartographer;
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
    map_frame: String,
    external_odometry: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            odometry: Default::default(),
            mode: Mode::default(),
            map_path: PathBuf::new(),
            map_frame: "map".into(),
            external_odometry: false,
        }
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let settings: Settings = node.settings()?;
    let worker = Worker::new(&settings.odometry.input, settings.odometry.lidar.threads)?;
    let slam = Slam::new(node, settings)?;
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
    pipeline: Pipeline,
    config: SlamConfig,
    backend: Backend,
    map_path: PathBuf,
    map_frame: String,
    /// The frame of the tracker's poses.
    odom_frame: String,
    /// The frame of another node's odometry, which then is the one that hangs from the map.
    external_frame: Option<String>,
    invert_tf: bool,
    tf: Option<Broadcaster>,
    /// The base's pose from `initialpose`, until the next scan tells where the sensor sits.
    initial_pose: Option<Isometry3<f64>>,
    cartographer: Cartographer,
}

impl Slam {
    fn new(node: &mut Node, settings: Settings) -> Result<Self> {
        let Settings { odometry: mut own, mode, map_path, map_frame, external_odometry } = settings;
        let is_a_frame =
            !map_frame.is_empty() && ![&own.frames.odom_frame, &own.lidar.base_frame].contains(&&map_frame);
        require(is_a_frame, "map_frame", &map_frame, "a name, and another than `odom_frame` and `base_frame`")?;
        let has_map = mode == Mode::Mapping || !map_path.as_os_str().is_empty();
        require(has_map, "map_path", &map_path, "a saved map's folder, in localization mode")?;

        let tf = own.frames.publish_tf.then(|| Broadcaster::new(node)).transpose()?;
        let external_frame = external_odometry.then(|| own.frames.odom_frame.clone());
        if external_odometry {
            own.frames.odom_frame += "_lidar";
            own.frames.publish_tf = false;
        }
        let tracker = Tracker::new(node, &own)?;
        let (config, backend) = (own.lidar.slam, own.lidar.backend);
        let mut cartographer = Cartographer::new(node, &map_frame, config.grid.clone())?;
        let pipeline = match mode {
            Mode::Mapping => Pipeline::Mapping(Box::new(Mapper::new(config.clone(), backend)?)),
            Mode::Localization => {
                let map = crate::io::map::load(&map_path)?;
                let localizer = Localizer::new(map.clone(), config.clone(), backend)?;
                cartographer.draw(move || Ok(map));
                Pipeline::Localization(Box::new(localizer))
            }
        };
        let (odom_frame, invert_tf) = (own.frames.odom_frame, own.frames.invert_tf);
        Ok(Self {
            tracker,
            run: 0,
            pipeline,
            config,
            backend,
            map_path,
            map_frame,
            odom_frame,
            external_frame,
            invert_tf,
            tf,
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
                    tracing::warn!("odometry has started again, and so does the map");
                    **mapper = Mapper::new(config, self.backend)?;
                }
                Pipeline::Localization(localizer) => {
                    **localizer = Localizer::new(localizer.map().clone(), config, self.backend)?;
                }
            }
        }
        self.run = self.tracker.run;
        Ok(())
    }

    /// Gives `map_from_odom`, if it is known, and adds to the diagnostics.
    fn correct(&mut self, tracked: &Tracked, outcome: &mut Outcome) -> Result<Option<Isometry3<f64>>> {
        let observation = Observation::of(&mut self.tracker.odometry, &tracked.estimate)?;
        match &mut self.pipeline {
            Pipeline::Mapping(mapper) => {
                mapper.add(observation)?;
                self.cartographer.is_stale |= tracked.estimate.keyframe;
                let status = mapper.status();
                outcome.values.extend([("submaps", status.submaps.to_string()), ("loops", status.loops.to_string())]);
                Ok(Some(status.map_from_odom))
            }
            Pipeline::Localization(localizer) => {
                if let Some(map_from_base) = self.initial_pose.take() {
                    localizer.set_pose(map_from_base * tracked.base_from_sensor);
                }
                let map_from_odom = localizer.add(observation)?;
                outcome.values.push(("localized", map_from_odom.is_some().to_string()));
                if map_from_odom.is_none() {
                    outcome.warning = Some("the robot has not been found in the map".into());
                }
                Ok(map_from_odom)
            }
        }
    }

    fn broadcast(&self, tracked: &Tracked, map_from_odom: &Isometry3<f64>) -> Result<()> {
        let (Some(tf), stamp) = (&self.tf, tracked.estimate.stamp) else { return Ok(()) };
        let Some(external_frame) = &self.external_frame else {
            return tf.send(stamp, [&self.map_frame, &self.odom_frame], map_from_odom, self.invert_tf);
        };
        let base_from_external = self.tracker.transforms.nearest(&tracked.base_frame, external_frame, stamp);
        let map_from_external =
            map_from_odom * tracked.odom_from_base() * base_from_external.map_err(anyhow::Error::msg)?;
        tf.send(stamp, [&self.map_frame, external_frame], &map_from_external, self.invert_tf)?;
        tf.send(stamp, [&self.map_frame, &self.odom_frame], map_from_odom, false)
    }

    fn save(&mut self, request: ServiceRequest<SaveMap::Service>) {
        let path =
            if request.message.path.is_empty() { self.map_path.clone() } else { request.message.path.clone().into() };
        let refusal = match &self.pipeline {
            Pipeline::Localization(_) => "a map is only made in mapping mode",
            Pipeline::Mapping(_) if path.as_os_str().is_empty() => "give a path, or set the parameter `map_path`",
            Pipeline::Mapping(mapper) => return self.cartographer.save(mapper.snapshot(), path, request),
        };
        respond(request, SaveMap::Response { success: false, message: refusal.into() });
    }

    fn take_initial_pose(&mut self, message: PoseWithCovarianceStamped) {
        let checked = || {
            ensure!(matches!(self.pipeline, Pipeline::Localization(_)), "it is only used in localization mode");
            let frame = message.header.frame_id.trim_start_matches('/');
            ensure!(frame.is_empty() || frame == self.map_frame, "its frame is `{frame}`, not `{}`", self.map_frame);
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
        if let Some(map_from_odom) = self.correct(&tracked, &mut outcome)? {
            self.broadcast(&tracked, &map_from_odom)?;
        }
        Ok(outcome)
    }

    fn upkeep(&mut self) -> Result<()> {
        if let Pipeline::Mapping(mapper) = &self.pipeline
            && self.cartographer.is_due(mapper.status().loops)
        {
            let snapshot = mapper.snapshot();
            self.cartographer.draw(move || snapshot.wait());
        }
        self.tracker.upkeep()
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
