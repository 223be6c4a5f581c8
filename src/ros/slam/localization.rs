//! The node's localisation mode.
//!
//! A search of the map lasts several scans, so the localiser has a thread of its own. That thread also publishes, so
//! that no pose in the map goes out before its own scan has borne it out.

use super::archive::Archive;
use super::cartographer::Cartographer;
use super::correction::Correction;
use super::{NOT_FOUND, Settings};
use crate::Error;
use crate::ros::diagnostics::Problem;
use crate::ros::lock;
use crate::ros::logging::RepeatedWarning;
use crate::ros::node::Node;
use crate::ros::odometry::Tracked;
use crate::ros::worker::Outcome;
use crate::slam::{Localizer, Location, Observation, Storeys};
use anyhow::Result;
use nalgebra::Isometry3;
use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// A scan is passed over while this many newer ones wait: half a second of a 10 Hz lidar.
const BACKLOG: usize = 5;
const LOST: &str = "the robot's place in the map has been lost";

enum Job {
    Scan(Box<(Tracked, Observation)>),
    Hint(Isometry3<f64>),
    Restart,
}

pub(super) struct Localization {
    jobs: Sender<Job>,
    thread: Option<JoinHandle<crate::Result<()>>>,
    report: Arc<Mutex<Outcome>>,
    /// The base's pose from `initialpose`, until the next scan tells where the sensor sits.
    initial_pose: Option<Isometry3<f64>>,
}

impl Localization {
    pub fn new(node: &mut Node, settings: &Settings, correction: Correction) -> Result<Self> {
        let (config, backend) = (&settings.odometry.lidar.slam, settings.odometry.lidar.backend);
        let map = crate::io::map::load(&settings.map_path)?;
        let localizer = Localizer::new(map.clone(), config.clone(), backend)?;
        let archive = Archive::new(None, config.grid.clone());
        let cartographer = Cartographer::new(node, &settings.map_frame, config.grid.clone(), archive, None)?;
        let (storeys, storey) = (Storeys::of(&map), map.first_storey());
        cartographer.draw(map, storey);

        // In odometry's pool, a search would hold up the next scan's work.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().div_ceil(2)).build()?;
        let ((jobs, queue), report) = (mpsc::channel(), Arc::default());
        let (has_lock, was_found, passed, faults) = Default::default();
        let finder = Finder {
            localizer,
            correction,
            cartographer,
            storeys,
            storey,
            report: Arc::clone(&report),
            has_lock,
            was_found,
            passed,
            faults,
        };
        let thread = std::thread::Builder::new().name("localizer".into());
        let thread = thread.spawn(move || pool.install(move || finder.work(&queue)))?;
        Ok(Self { jobs, thread: Some(thread), report, initial_pose: None })
    }

    pub fn set_pose(&mut self, map_from_base: Isometry3<f64>) {
        self.initial_pose = Some(map_from_base);
    }

    pub fn restart(&self) {
        self.submit(Job::Restart);
    }

    pub fn add(&mut self, tracked: Tracked, observation: Observation) {
        if let Some(map_from_base) = self.initial_pose.take() {
            self.submit(Job::Hint(map_from_base * tracked.frames.base_from_sensor));
        }
        self.submit(Job::Scan(Box::new((tracked, observation))));
    }

    fn submit(&self, job: Job) {
        // If the thread has ended, `check` tells why.
        self.jobs.send(job).ok();
    }

    /// Fails if the thread has.
    pub fn check(&mut self) -> Result<()> {
        self.thread.take_if(|thread| thread.is_finished()).map_or(Ok(()), join)
    }

    /// For the diagnostics.
    pub fn report(&self) -> Outcome {
        lock(&self.report).clone()
    }

    pub fn finish(self) -> Result<()> {
        drop(self.jobs);
        self.thread.map_or(Ok(()), join)
    }
}

fn join(thread: JoinHandle<crate::Result<()>>) -> Result<()> {
    Ok(thread.join().unwrap_or_else(|_| Err(Error::Bug("the localiser's thread panicked".into())))?)
}

struct Finder {
    localizer: Localizer,
    correction: Correction,
    cartographer: Cartographer,
    storeys: Storeys,
    /// The one whose grid is published.
    storey: usize,
    report: Arc<Mutex<Outcome>>,
    has_lock: bool,
    /// Whether the robot has been found, in this run.
    was_found: bool,
    passed: u64,
    faults: RepeatedWarning,
}

impl Finder {
    /// Ends with the queue, or with an error that must end the node.
    fn work(mut self, queue: &Receiver<Job>) -> crate::Result<()> {
        let mut waiting = VecDeque::new();
        while let Some(job) = waiting.pop_front().or_else(|| queue.recv().ok()) {
            waiting.extend(queue.try_iter());
            match job {
                Job::Hint(map_from_sensor) => self.localizer.set_pose(map_from_sensor),
                Job::Restart => {
                    self.localizer.forget();
                    (self.has_lock, self.was_found) = (false, false);
                }
                Job::Scan(scan) if waiting.len() >= BACKLOG => {
                    self.localizer.pass(&scan.0.estimate);
                    self.passed += 1;
                }
                Job::Scan(scan) => self.locate(&scan.0, &scan.1)?,
            }
        }
        Ok(())
    }

    fn locate(&mut self, tracked: &Tracked, observation: &Observation) -> crate::Result<()> {
        let location = match self.localizer.locate(observation, &tracked.estimate) {
            Err(error @ (Error::Cuda(_) | Error::Bug(_))) => return Err(error),
            Err(error) => {
                self.faults.warn(&format!("a scan could not be looked for in the map: {error}"));
                None
            }
            Ok(location) => location,
        };
        if let Some(Err(error)) = location.map(|location| self.correction.publish(tracked, &location)) {
            self.faults.warn(&format!("the pose in the map was not published: {error:#}"));
        }
        self.announce(tracked, location);
        let storey =
            location.map(|found| self.storeys.under(&(found.map_from_odom * tracked.estimate.odom_from_sensor)));
        if let Some(storey) = storey.filter(|&storey| storey != std::mem::replace(&mut self.storey, storey)) {
            self.cartographer.draw(self.localizer.map().clone(), storey);
        }
        let problem = match (self.has_lock, self.was_found) {
            (true, _) => self.correction.conflict().map(Problem::Warning),
            (false, true) => Some(Problem::Error(LOST.into())),
            (false, false) => Some(Problem::Warning(NOT_FOUND.into())),
        };
        let values = vec![
            ("localized", self.has_lock.to_string()),
            ("confidence", format!("{:.4}", self.localizer.confidence())),
            ("passed_over", self.passed.to_string()),
        ];
        *lock(&self.report) = Outcome { values, problem, ..Outcome::default() };
        Ok(())
    }

    fn announce(&mut self, tracked: &Tracked, location: Option<Location>) {
        match (std::mem::replace(&mut self.has_lock, location.is_some()), location) {
            (false, Some(location)) => {
                let position = (location.map_from_odom * tracked.odom_from_base()).translation;
                tracing::info!("locked on: the robot is found in the map at x {:.2}, y {:.2}", position.x, position.y);
                self.was_found = true;
            }
            (true, None) => tracing::warn!("{LOST}; no pose in it is published until the lock is back"),
            _ => {}
        }
    }
}
