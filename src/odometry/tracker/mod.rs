//! The path of one scan through odometry, the same for both back ends: predict, align, condition, report.

mod conclusion;
mod doubt;
mod opening;

use super::cadence::{Cadence, Interval};
use super::filter::{Filter, Model, Prior};
use super::glance::{Glance, SECTORS, Timing};
use super::imu::{Imu, Readings};
use super::local_map::{Grain, LocalMap};
use super::scale::{Scale, range_of};
use super::search::{Experience, Fit, Search};
use super::sweep::Path;
use super::{Deskewing, Estimate, ImuPredictor, ImuReport, OdometryConfig, Revision};
use crate::Result;
use crate::cloud::{self, ScanView};
use crate::registration::guided::Course;
use doubt::Verdict;
use nalgebra::{Isometry3, Matrix6, Vector3};
use opening::Opening;

/// The standard deviation of a range, in metres: what the data sheets of most lidars give.
const RANGE_NOISE: f32 = 0.02;
/// After this many scans in a row that fit nowhere, the map is given up, and a new one starts at the predicted pose.
const PATIENCE: u32 = 3;
/// Where a scan is blind, wheels are trusted this many times more than a steady velocity.
const TRUST_IN_WHEELS: f64 = 100.0;

pub(super) struct Tracker {
    pub config: OdometryConfig,
    pub map: LocalMap,
    pub imu: Imu,
    /// What the last scan's keypoints and its IMU's path have left. `None` if it had none.
    pub placed: Option<Deskewing>,
    /// The map's first scans, if the last scan has given them a velocity.
    pub revisions: Vec<Revision>,
    pub predictor: Option<ImuPredictor>,
    filter: Filter,
    /// `None` until the first scan since the start or a reset has gone into the map.
    cadence: Option<Cadence>,
    scale: Scale,
    experience: Experience,
    opening: Option<Opening>,
    /// The range from which on points are a simulator's rays without a hit.
    misses: Option<f32>,
    misfits_in_a_row: u32,
    /// For how many more scans the map is taken to be bent.
    bent_for: u32,
    /// The covariance of the last pose's error beyond the filter's.
    last_unknown: Matrix6<f64>,
    last_verdict: Verdict,
}

/// One scan, and what the other sensors say of the time since the last.
struct Arrival<'a> {
    scan: ScanView<'a>,
    timing: Timing,
    /// The share of its points in each sector. `None` if it has no usable ones.
    view: Option<[f32; SECTORS]>,
    /// Sound, but not necessarily trusted.
    readings: Option<Readings>,
    wheels: Option<Isometry3<f64>>,
}

impl Tracker {
    pub fn new(config: OdometryConfig, map: LocalMap) -> Self {
        Self {
            config,
            map,
            imu: Imu::default(),
            placed: None,
            revisions: Vec::new(),
            predictor: None,
            filter: Filter::at(Isometry3::identity()),
            cadence: None,
            scale: Scale::default(),
            experience: Experience::default(),
            opening: None,
            misses: None,
            misfits_in_a_row: 0,
            bent_for: 0,
            last_unknown: Matrix6::zeros(),
            last_verdict: Verdict::Lost,
        }
    }

    pub fn reset(&mut self, pose: Isometry3<f64>) {
        self.map.clear();
        (self.bent_for, self.last_unknown) = (0, Matrix6::zeros());
        self.imu.restart(&self.filter.state);
        (self.filter, self.cadence, self.placed, self.predictor) = (Filter::at(pose), None, None, None);
    }

    pub fn mount_imu(&mut self, lidar_from_imu: Isometry3<f64>) {
        if std::mem::replace(&mut self.imu.mount.lidar_from_imu, lidar_from_imu) != lidar_from_imu {
            self.imu.restart(&self.filter.state);
        }
    }

    pub fn last_stamp(&self) -> Option<i64> {
        self.cadence.map(|cadence| cadence.last.stamp)
    }

    pub fn horizon(&self, timing: &Timing) -> i64 {
        self.imu.horizon(timing.extent()[1], &self.filter.state).max(timing.stamp)
    }

    pub fn imu_report(&self) -> Option<ImuReport> {
        self.imu.report(&self.filter.state)
    }

    /// Against gravity, once an IMU has shown it.
    pub fn up(&self) -> Option<Vector3<f64>> {
        (-self.filter.state.gravity).try_normalize(0.0)
    }

    /// The scene's scale follows the keyframes: off the path of a pose, and while the back end merges.
    pub fn finish_upkeep(&mut self) -> Result<()> {
        if !self.map.start_upkeep()? {
            return Ok(());
        }
        if self.opening.is_none() {
            self.scale.follow(&self.map.stages.keypoints()?);
        }
        self.map.stages.wait()
    }

    /// A back end that fails leaves the filter as it was, so that the scan can be placed again.
    pub fn place(&mut self, scan: ScanView, wheels: Option<Isometry3<f64>>) -> Result<Estimate> {
        self.finish_upkeep()?;
        self.revisions.clear();
        let mut arrival = self.receive(scan, wheels)?;
        let Some(cadence) = self.cadence else { return self.begin(arrival) };
        let interval = cadence.interval(arrival.timing);
        if interval.is_stamped {
            let [start, end] = arrival.timing.extent();
            arrival.readings = self.imu.readings(scan.stamp, [start.min(interval.start()), end], &self.filter.state);
        }
        self.track(&arrival, &interval)
    }

    /// Hands the scan to the back end, which thins it while the host predicts.
    fn receive<'a>(&mut self, scan: ScanView<'a>, wheels: Option<Isometry3<f64>>) -> Result<Arrival<'a>> {
        let needs_scale = self.map.is_empty() || self.misfits_in_a_row >= PATIENCE;
        // The last scan's filter nearly always holds, so the back end starts before the host has looked.
        let prepared = (!needs_scale && scan.points.len() > 0).then(|| self.point_filter());
        prepared.iter().try_for_each(|filter| self.map.stages.prepare(scan, filter))?;
        let glance = Glance::of(scan, &self.config.filter(0.0));
        if let Some(glance) = &glance {
            self.misses = glance.range_of_misses(self.misses);
            if needs_scale {
                let filter = self.point_filter();
                self.scale = Scale::default();
                self.scale.follow(&scan.points.iter().filter(|point| filter.keeps(point)).collect::<Vec<_>>());
            }
            if prepared.is_none_or(|filter| filter.max_range != self.point_filter().max_range) {
                self.map.stages.prepare(scan, &self.point_filter())?;
            }
        }
        let mut timing = Timing::of(scan, self.config.deskew);
        if let (None, Some(cadence)) = (&glance, &self.cadence) {
            (timing.first, timing.last) = (cadence.last.middle(), cadence.last.middle());
        }
        Ok(Arrival { scan, timing, view: glance.map(|glance| glance.view()), readings: None, wheels })
    }

    fn track(&mut self, arrival: &Arrival, interval: &Interval) -> Result<Estimate> {
        let inertial = self.inertial_prior(arrival, interval);
        let is_new_ground = |view| self.map.is_empty() || self.opening.is_some() && self.map.has_not_looked(view);
        let (prior, fit) = match &arrival.view {
            Some(view) if !is_new_ground(view) => self.locate(arrival, interval, inertial)?,
            _ => (inertial.unwrap_or_else(|| self.steady_priors(arrival, interval).0), None),
        };
        match (fit, self.opening.is_some()) {
            (Some(fit), true) if self.opening.as_ref().is_some_and(Opening::needs_velocity) => {
                self.reopen(&prior, &fit.posterior.state)?;
                self.map.stages.prepare(arrival.scan, &self.point_filter())?;
                self.track(arrival, interval)
            }
            (fit, _) => self.conclude(arrival, interval, &prior, fit),
        }
    }

    fn inertial_prior(&mut self, arrival: &Arrival, interval: &Interval) -> Option<Prior> {
        let readings = arrival.readings.as_ref().filter(|_| self.imu.is_trusted())?;
        let to = arrival.timing.middle();
        if let Some(time_offset) = self.imu.to_engage.take() {
            self.filter.engage_imu(readings, to - interval.seconds, time_offset);
        }
        Some(self.filter.inertial_prior(readings, to - interval.seconds, to))
    }

    fn steady_priors(&self, arrival: &Arrival, interval: &Interval) -> (Prior, Option<Prior>) {
        let cadence = self.cadence.unwrap_or(Cadence::starting(arrival.timing));
        let (mut prior, rival) = cadence.priors(&self.filter, interval);
        // Points with times of their own come with a true clock.
        if arrival.timing.is_skewed() {
            prior.trust_stamps();
        }
        if arrival.wheels.is_some() {
            prior.defer(TRUST_IN_WHEELS);
        }
        (prior, rival)
    }

    /// The prior that serves the scan best, and its fit unless that is implausible.
    fn locate(
        &mut self,
        arrival: &Arrival,
        interval: &Interval,
        inertial: Option<Prior>,
    ) -> Result<(Prior, Option<Fit>)> {
        let mut by_imu = None;
        if let Some(prior) = inertial {
            match self.search(arrival).follow(&prior)? {
                (fit, true) => return self.refine(arrival, prior, fit),
                (fit, false) => by_imu = Some((prior, fit)),
            }
        }
        let (steady, rival) = self.steady_priors(arrival, interval);
        let (fit, is_convincing) = self.search(arrival).follow(&steady)?;
        let search = self.search(arrival);
        let (prior, mut fit) = by_imu.filter(|(_, by_imu)| search.upholds(by_imu, &fit)).unwrap_or((steady, fit));
        if !is_convincing {
            let (others, thinnest) =
                (Vec::from_iter(rival.as_ref().map(|rival| rival.state().pose)), self.scale.thinnest);
            fit = self.search(arrival).widen(fit, &prior, &others, &thinnest)?;
        }
        let (prior, fit) = self.refine(arrival, prior, fit)?;
        if let (Some(rival), Some(fit), Some(cadence)) =
            (rival.filter(|_| prior.model != Model::Inertial), &fit, &mut self.cadence)
        {
            let by_rival = rival.given(&fit.evidence, &fit.fitted);
            cadence.weigh(prior.model, fit.posterior.log_likelihood - by_rival.log_likelihood);
            self.filter.learn_noise(&rival, &by_rival);
        }
        Ok((prior, fit))
    }

    fn refine(&mut self, arrival: &Arrival, prior: Prior, rough: Fit) -> Result<(Prior, Option<Fit>)> {
        let fit = self.search(arrival).refine(rough, &prior)?;
        Ok((prior, Some(fit).filter(|fit| self.experience.is_plausible(fit))))
    }

    fn search<'a>(&'a mut self, arrival: &'a Arrival) -> Search<'a> {
        let (last, Grain { voxel_size, plane }) = (self.filter.state.pose, self.grain());
        Search {
            course: Course::new(voxel_size, RANGE_NOISE, plane, &self.config.queue)
                .seen_from_origin(range_of(voxel_size.into()) as f32),
            map: &mut self.map,
            experience: &self.experience,
            max_iterations: self.config.max_iterations,
            voxel_size: voxel_size.into(),
            timing: &arrival.timing,
            readings: arrival.readings.as_ref(),
            last,
            by_wheels: arrival.wheels.map(|step| last * step),
        }
    }

    fn grain(&self) -> Grain {
        let plane = self.filter.state.pose.rotation * self.scale.thinnest * f64::from(u8::from(self.scale.is_planar));
        let voxel_size = if self.config.voxel_size > 0.0 { self.config.voxel_size } else { self.scale.voxel_size };
        Grain { voxel_size, plane: plane.cast().into() }
    }

    fn point_filter(&self) -> cloud::Filter {
        let filter = self.config.filter(self.grain().voxel_size);
        cloud::Filter { max_range: self.misses.unwrap_or(filter.max_range), ..filter }
    }
}

impl Arrival<'_> {
    fn path<'a>(&'a self, state: &'a super::filter::State, model: Model) -> Path<'a> {
        Path { state, readings: self.readings.as_ref().filter(|_| model == Model::Inertial), timing: &self.timing }
    }
}
