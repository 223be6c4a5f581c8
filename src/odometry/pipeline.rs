//! The path of one scan through odometry, the same for both back ends.

use super::attempt::Attempt;
use super::cpu::CpuStages;
use super::cuda::CudaStages;
use super::local_map::LocalMap;
use super::motion::Motion;
use super::quality::Quality;
use super::scale::{VoxelSize, median_range, sweep_times};
use super::stages::{Stages, Sweep};
use super::tracker::Tracker;
use super::twist::Twist;
use super::{Estimate, OdometryConfig};
use crate::cloud::{self, Point, Scan};
use crate::registration::{Registration, check_pose};
use crate::{Backend, Result};
use nalgebra::Isometry3;

/// A scan with fewer keypoints cannot start a map.
const FEWEST_KEYPOINTS: usize = 20;
/// After this many hopeless scans in a row the map is given up, and a new one starts at the predicted pose.
const PATIENCE: u32 = 3;

/// Turns a lidar's scans, in order, into its poses. The first scan is at the identity.
pub struct Odometry {
    config: OdometryConfig,
    requested: Backend,
    backend: Backend,
    map: LocalMap,
    motion: Motion,
    tracker: Tracker,
    voxel_size: VoxelSize,
    /// Whether a scan has been placed since the start or a reset.
    started: bool,
    hopeless_in_a_row: u32,
    last_was_doubtful: bool,
    /// The first scan, kept until the second tells how to deskew it.
    skewed_first: Option<(Scan, Timing)>,
    /// From the last scan's keypoints, which are deskewed to the middle of its sweep, to its stamp.
    stamped_from_keypoints: Option<Isometry3<f64>>,
}

/// When a scan was taken. Poses are found for the middle of the sweep, where errors of deskewing cancel.
#[derive(Clone, Copy)]
struct Timing {
    /// Seconds after the stamp; `None` without deskewing.
    middle: Option<f32>,
    instant: i64,
}

impl Timing {
    /// `sweep` is its start and end in seconds after the stamp.
    fn new(stamp: i64, sweep: Option<(f32, f32)>) -> Self {
        let middle = sweep.map(|(first, last)| first.midpoint(last));
        Self { middle, instant: stamp.saturating_add((f64::from(middle.unwrap_or(0.0)) * 1e9) as i64) }
    }

    fn stamped_from_middle(&self, velocity: &Twist) -> Isometry3<f64> {
        velocity.after(self.middle.unwrap_or(0.0).into())
    }
}

impl Odometry {
    /// Checks the settings and starts the back end.
    pub fn new(config: OdometryConfig, backend: Backend) -> Result<Self> {
        Self::with_stages(config, backend, |stages| stages)
    }

    pub(super) fn with_stages(
        config: OdometryConfig,
        requested: Backend,
        wrap: impl FnOnce(Box<dyn Stages>) -> Box<dyn Stages>,
    ) -> Result<Self> {
        config.check()?;
        let (stages, backend) = requested.select::<(Box<dyn Stages>, _)>(
            |gpu| Ok((Box::new(CudaStages::new(gpu)?), Backend::Cuda)),
            || Ok((Box::new(CpuStages::default()), Backend::Cpu)),
        )?;
        Ok(Self {
            config,
            requested,
            backend,
            map: LocalMap::new(wrap(stages)),
            motion: Motion::at(Isometry3::identity()),
            tracker: Tracker::default(),
            voxel_size: VoxelSize::default(),
            started: false,
            hopeless_in_a_row: 0,
            last_was_doubtful: false,
            skewed_first: None,
            stamped_from_keypoints: None,
        })
    }

    /// The back end at work: never `Auto`. Under `Auto` it changes to the CPU if the GPU fails.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Places the next scan. One that is empty or fits nowhere gets a predicted pose, and is marked as lost.
    pub fn process(&mut self, scan: &Scan) -> Result<Estimate> {
        self.process_with_prior(scan, None)
    }

    /// The same, given the sensor's motion since the previous scan by wheel odometry or the like.
    /// That is tried first, and holds in directions that the scene leaves free.
    pub fn process_with_prior(
        &mut self,
        scan: &Scan,
        previous_from_current: Option<Isometry3<f64>>,
    ) -> Result<Estimate> {
        cloud::check_size(scan.cloud.points())?;
        previous_from_current.as_ref().map_or(Ok(()), |prior| check_pose(prior, "the motion prior"))?;
        let sweep = sweep_times(&scan.cloud);
        self.motion.advance(previous_from_current, sweep.map_or(0.0, |(first, last)| last - first));
        let timing = Timing::new(scan.stamp, sweep.filter(|_| self.config.deskew));
        self.surviving_gpu_failure(|odometry| odometry.place(scan, timing))
    }

    /// Forgets the map and the motion. The next scan gets this pose.
    pub fn reset(&mut self, odom_from_sensor: Isometry3<f64>) -> Result<()> {
        check_pose(&odom_from_sensor, "the pose to start from")?;
        self.map.clear();
        (self.motion, self.voxel_size) = (Motion::at(odom_from_sensor), VoxelSize::default());
        (self.started, self.stamped_from_keypoints) = (false, None);
        Ok(())
    }

    /// Merges the last keyframe into the map. Call it once the pose is delivered, or the next scan waits for it.
    pub fn finish_upkeep(&mut self) -> Result<()> {
        self.surviving_gpu_failure(|odometry| odometry.map.finish_upkeep())
    }

    /// The points that scans are aligned to, in the odom frame.
    pub fn local_map(&mut self) -> Result<Vec<Point>> {
        self.surviving_gpu_failure(|odometry| odometry.map.points())
    }

    /// The last scan, filtered, thinned and deskewed: in the sensor's frame at its stamp.
    pub fn keyframe_points(&mut self) -> Result<Vec<Point>> {
        let Some(transform) = self.stamped_from_keypoints else { return Ok(Vec::new()) };
        let transform = transform.cast::<f32>();
        let points = self.surviving_gpu_failure(|odometry| odometry.map.stages.keypoints())?;
        Ok(points.into_iter().map(|point| transform.transform_point(&point.into()).into()).collect())
    }

    /// The map is lost with the GPU, so the next scan starts a new one at its predicted pose.
    fn surviving_gpu_failure<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error) if self.requested.falls_back_after(&error) => {
                (self.map, self.backend) = (LocalMap::new(Box::new(CpuStages::default())), Backend::Cpu);
                work(self)
            }
            result => result,
        }
    }

    fn place(&mut self, scan: &Scan, timing: Timing) -> Result<Estimate> {
        self.map.finish_upkeep()?;
        self.stamped_from_keypoints = None;
        let guesses = self.motion.guesses(timing.instant);
        let prediction = self.estimate(scan, timing, Registration::failed(guesses[0]));
        let Some(range) = median_range(&scan.cloud, &self.config.filter(0.0)) else { return Ok(prediction) };
        if self.map.is_empty() || self.hopeless_in_a_row >= PATIENCE {
            self.voxel_size = VoxelSize::default();
        }
        self.voxel_size.follow(range);
        self.prepare(scan, timing, self.motion.velocity())?;
        if self.map.is_empty() {
            return self.start_map(scan, timing, prediction);
        }

        let (voxel_size, motion_known) = (self.voxel_size(), self.motion.is_known());
        let mut attempt =
            Attempt { map: &mut self.map, config: &self.config, voxel_size, guesses: &guesses, motion_known };
        let (rough, quality) = self.tracker.locate(&mut attempt)?;
        self.hopeless_in_a_row =
            if quality == Quality::Hopeless { self.hopeless_in_a_row.saturating_add(1) } else { 0 };
        let was_doubtful =
            std::mem::replace(&mut self.last_was_doubtful, matches!(quality, Quality::Doubtful | Quality::Suspect));
        if quality == Quality::Hopeless {
            return if self.hopeless_in_a_row > PATIENCE {
                self.start_map(scan, timing, prediction)
            } else {
                Ok(prediction)
            };
        }

        let start = self.deskew_towards(scan, timing, rough.target_from_source)?;
        // Deskewing the first scan moves the pose that the guesses start from.
        let guesses = &self.motion.guesses(timing.instant);
        let mut attempt = Attempt { map: &mut self.map, config: &self.config, voxel_size, guesses, motion_known };
        let mut fit = attempt.refine(start, self.motion.has_prior())?;
        fit.converged &= quality != Quality::Suspect;
        self.motion.update(fit.target_from_source, timing.instant);
        self.stamped_from_keypoints = Some(timing.stamped_from_middle(&self.motion.velocity()));
        // One doubtful scan stays out of the map. Two in a row mean that the scene has changed.
        let keyframe = match quality {
            Quality::Good => self.map.wants_keyframe(&fit, voxel_size),
            _ => was_doubtful,
        };
        if keyframe {
            self.map.add_keyframe(fit.target_from_source, voxel_size, &self.config);
        }
        Ok(Estimate { keyframe, lost: quality == Quality::Suspect && !keyframe, ..self.estimate(scan, timing, fit) })
    }

    fn start_map(&mut self, scan: &Scan, timing: Timing, prediction: Estimate) -> Result<Estimate> {
        if self.map.stages.keypoints()?.len() < FEWEST_KEYPOINTS {
            return Ok(prediction);
        }
        let is_first = !self.started;
        let pose = prediction.odom_from_sensor * timing.stamped_from_middle(&self.motion.velocity());
        self.map.clear();
        self.map.add_keyframe(pose, self.voxel_size(), &self.config);
        self.motion.anchor(pose, timing.instant);
        (self.tracker, self.hopeless_in_a_row, self.started) = (Tracker::default(), 0, true);
        self.skewed_first = (timing.middle.is_some() && !self.motion.is_known()).then(|| (scan.clone(), timing));
        let fit = if is_first { Registration::given(pose) } else { prediction.fit };
        Ok(Estimate {
            keyframe: true,
            lost: !is_first,
            ..self.estimate(scan, timing, Registration { target_from_source: pose, ..fit })
        })
    }

    /// Deskews again at the velocity that the rough pose implies, and gives the pose to refine.
    fn deskew_towards(&mut self, scan: &Scan, timing: Timing, rough: Isometry3<f64>) -> Result<Isometry3<f64>> {
        let velocity = self.motion.velocity_to(&rough, timing.instant);
        let Some((first, first_timing)) = self.skewed_first.take() else {
            return self.deskew(timing, velocity).map(|()| rough);
        };
        let step = self.motion.pose.inv_mul(&rough);
        self.motion.pose *= first_timing.stamped_from_middle(&velocity);
        self.prepare(&first, first_timing, velocity)?;
        self.map.clear();
        self.map.add_keyframe(self.motion.pose, self.voxel_size(), &self.config);
        self.map.finish_upkeep()?;
        self.prepare(scan, timing, velocity)?;
        Ok(self.motion.pose * step)
    }

    fn prepare(&mut self, scan: &Scan, timing: Timing, velocity: Twist) -> Result<()> {
        let filter = self.config.filter(self.voxel_size());
        self.map.stages.prepare(&scan.cloud, &filter)?;
        self.stamped_from_keypoints = Some(timing.stamped_from_middle(&velocity));
        self.deskew(timing, velocity)
    }

    fn deskew(&mut self, timing: Timing, velocity: Twist) -> Result<()> {
        let (linear, angular) = (velocity.linear.cast().into(), velocity.angular.cast().into());
        timing.middle.map_or(Ok(()), |middle| self.map.stages.deskew(&Sweep { linear, angular, middle }))
    }

    fn voxel_size(&self) -> f32 {
        if self.config.voxel_size > 0.0 { self.config.voxel_size } else { self.voxel_size.get() }
    }

    /// `fit` is for the middle of the sweep. The estimate starts out as lost, and as no keyframe.
    fn estimate(&self, scan: &Scan, timing: Timing, fit: Registration) -> Estimate {
        let velocity = self.motion.velocity();
        let odom_from_sensor = fit.target_from_source * timing.stamped_from_middle(&velocity).inverse();
        Estimate {
            stamp: scan.stamp,
            odom_from_sensor,
            linear_velocity: velocity.linear,
            angular_velocity: velocity.angular,
            fit: Registration { target_from_source: odom_from_sensor, ..fit },
            keyframe: false,
            lost: true,
            voxel_size: self.voxel_size(),
        }
    }
}

#[cfg(test)]
mod tests;
