//! The node's modes that make a map or extend one.

use super::archive::Archive;
use super::cartographer::Cartographer;
use super::correction::Correction;
use super::{Mode, NOT_FOUND, Settings};
use crate::Backend;
use crate::cloud::Scan;
use crate::odometry::{Estimate, Odometry};
use crate::ros::diagnostics::Problem;
use crate::ros::node::{Node, respond};
use crate::ros::odometry::Tracked;
use crate::ros::parameters::expand_home;
use crate::ros::worker::Outcome;
use crate::slam::{Location, Map, Mapper, MapperStatus, Observation, SlamConfig, turned};
use anyhow::{Context, Result, ensure};
use nalgebra::{Isometry3, Matrix6, Vector6};
use r2r::ServiceRequest;
use r2r::scantrack_msgs::srv::SaveMap;
use std::path::PathBuf;
use std::time::Duration;

/// The standard deviations of a recording's tie to the map that it extends, in voxels and in radians.
const TIE: (f64, f64) = (0.25, 0.005);

pub(super) struct Mapping {
    mapper: Mapper,
    /// The map that is being extended.
    base: Option<Map>,
    /// The base's pose from `initialpose`, until the next scan tells where the sensor sits.
    initial_pose: Option<Isometry3<f64>>,
    /// Of the scan that has been answered, until it is in the map.
    estimate: Option<Estimate>,
    is_searching: bool,
    has_scans: bool,
    config: SlamConfig,
    backend: Backend,
    map_path: Option<PathBuf>,
    /// Whether the map has grown since a save was asked for.
    has_grown: bool,
    correction: Correction,
    cartographer: Cartographer,
}

impl Mapping {
    pub fn new(node: &mut Node, settings: &Settings, correction: Correction) -> Result<Self> {
        let (config, backend) = (settings.odometry.lidar.slam.clone(), settings.odometry.lidar.backend);
        let map_path = settings.map_path();
        let mut archive = Archive::new(map_path.clone(), config.grid.clone());
        let base = (settings.mode == Mode::Extend).then(|| archive.adopt(&settings.map_path)).transpose()?;
        if let Some(taken) = map_path.as_ref().filter(|&path| archive.place_near(path) != *path) {
            let (free, taken) = (archive.place_near(taken), taken.display());
            tracing::warn!("{taken} holds a map already, which is kept; this one goes to {}", free.display());
        }
        let saves = map_path.is_some() && settings.save_interval > 0.0;
        let interval = saves.then(|| Duration::from_secs_f64(settings.save_interval));
        let cartographer = Cartographer::new(node, &settings.map_frame, config.grid.clone(), archive, interval)?;
        base.iter().for_each(|base| cartographer.draw(base.clone(), base.first_storey()));
        Ok(Self {
            mapper: start(base.clone(), &config, backend)?,
            is_searching: base.is_some(),
            has_scans: false,
            base,
            initial_pose: None,
            estimate: None,
            config,
            backend,
            map_path,
            has_grown: false,
            correction,
            cartographer,
        })
    }

    /// The laps of a looping bag would fill the disk with copies of the first, so such a map `is_replaceable`.
    pub fn restart(&mut self, is_replaceable: bool) -> Result<()> {
        let next = if self.base.is_some() { "the robot is looked for in it" } else { "a new one begins" };
        tracing::warn!("odometry has started again; the map so far is saved, and {next}");
        self.base = self.base.take().map(|base| self.mapper.snapshot().wait().unwrap_or(base));
        let ended = std::mem::replace(&mut self.mapper, start(self.base.clone(), &self.config, self.backend)?);
        self.cartographer.conclude(ended, is_replaceable || self.base.is_some());
        Ok(())
    }

    pub fn set_pose(&mut self, map_from_base: Isometry3<f64>) -> Result<()> {
        ensure!(self.base.is_some(), "it is only used in localization mode, or in extend mode");
        self.initial_pose = Some(map_from_base);
        Ok(())
    }

    /// Publishes the scan's correction.
    pub fn answer(&mut self, tracked: &Tracked, outcome: &mut Outcome) -> Result<()> {
        let estimate = self.estimate.insert(tracked.estimate);
        // A break has to reach the map, but not the points of what may be another place.
        if tracked.is_stranger && !estimate.lost {
            (estimate.keyframe, estimate.lost) = (false, true);
        }
        if let Some(map_from_base) = self.initial_pose.take() {
            self.mapper.set_pose(map_from_base * tracked.frames.base_from_sensor)?;
        }
        let status = self.mapper.status();
        if self.note_lock(&status) {
            return Ok(());
        }
        // Loops only take drift away, so odometry's covariance is a bound.
        let mut covariance = turned(&tracked.estimate.pose_covariance, &status.map_from_odom.rotation);
        if self.base.is_some() {
            let sigma = |axis| if axis < 3 { TIE.0 * f64::from(tracked.estimate.voxel_size) } else { TIE.1 };
            covariance += Matrix6::from_diagonal(&Vector6::from_fn(|axis, _| sigma(axis).powi(2)));
        }
        self.correction.publish(tracked, &Location { map_from_odom: status.map_from_odom, covariance })?;
        outcome.problem = outcome.problem.take().or(self.correction.conflict().map(Problem::Warning));
        Ok(())
    }

    /// Says whether the robot is still being looked for.
    fn note_lock(&mut self, status: &MapperStatus) -> bool {
        if std::mem::replace(&mut self.is_searching, status.searching) && !status.searching {
            tracing::info!("locked on: the robot is found in the map, which is now being extended");
        }
        status.searching
    }

    /// For the diagnostics. The mapper may be many scans behind, so this also changes when none arrives.
    pub fn report(&self) -> Outcome {
        let status = self.mapper.status();
        let mut values = vec![("submaps", status.submaps.to_string()), ("loops", status.loops.to_string())];
        values.extend(self.base.is_some().then(|| ("localized", (!status.searching).to_string())));
        let problem = (self.has_scans && status.searching).then(|| Problem::Warning(NOT_FOUND.into()));
        Outcome { values, problem, ..Outcome::default() }
    }

    /// `scan` is the one that has just been answered, if any.
    pub fn upkeep(&mut self, odometry: &mut Odometry, scan: Option<Scan>) -> Result<()> {
        if let Some((estimate, scan)) = self.estimate.take().zip(scan) {
            let mut observation = Observation::of_scan(odometry, &estimate, scan)?;
            if self.is_searching {
                observation.add_keypoints(odometry)?;
            }
            self.mapper.add_live(observation)?;
            (self.has_scans, self.has_grown) = (true, self.has_grown | estimate.keyframe);
            if estimate.keyframe {
                self.cartographer.note_change();
            }
        }
        // Scans that came during the search are in the map as soon as it ends.
        if !self.note_lock(&self.mapper.status()) {
            self.cartographer.follow(&self.mapper);
        }
        Ok(())
    }

    pub fn save(&mut self, request: ServiceRequest<SaveMap::Service>) {
        let path = match request.message.path.as_str() {
            "" => self.map_path.clone().context("give a path, or set the parameter `map_path`"),
            path => expand_home(path).map(PathBuf::from),
        };
        match path {
            Ok(path) => {
                self.has_grown = false;
                self.cartographer.save(self.mapper.snapshot(), path, request);
            }
            Err(error) => respond(request, SaveMap::Response { success: false, message: error.to_string() }),
        }
    }

    pub fn finish(self) -> Result<()> {
        if self.map_path.is_some() && (self.base.is_none() || self.has_scans) {
            return self.cartographer.conclude(self.mapper, false).wait();
        }
        if self.has_grown {
            tracing::warn!("the map is not saved; set `map_path`, or call ~/save_map before the node ends");
        }
        Ok(())
    }
}

fn start(base: Option<Map>, config: &SlamConfig, backend: Backend) -> crate::Result<Mapper> {
    match base {
        Some(base) => Mapper::extending(base, config.clone(), backend),
        None => Mapper::new(config.clone(), backend),
    }
}
