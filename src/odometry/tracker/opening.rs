//! Starting a map. Its first scans go in before any velocity is known, and again once a fit has given one.

use super::doubt::Verdict;
use super::{Arrival, Tracker};
use crate::Result;
use crate::cloud::Scan;
use crate::odometry::cadence::{Cadence, Interval};
use crate::odometry::filter::motion::InertialPath;
use crate::odometry::filter::{Filter, Model, Prior, State};
use crate::odometry::glance::{SECTORS, Timing};
use crate::odometry::imu::Readings;
use crate::odometry::search::Experience;
use crate::odometry::sweep::Path;
use crate::odometry::{Estimate, Revision};
use crate::registration::Registration;

/// A scan with fewer keypoints cannot start a map.
const FEWEST_KEYPOINTS: usize = 20;

/// The map's first scan, and the slices that completed its sweep.
pub(super) struct Opening {
    /// As the first scan left it, and the state at that scan's stamp, whose pose is out.
    filter: Filter,
    stamped: State,
    scans: Vec<Kept>,
}

struct Kept {
    scan: Scan,
    timing: Timing,
    view: [f32; SECTORS],
    /// If the IMU was used.
    readings: Option<Readings>,
    /// Since the scan before.
    seconds: f64,
}

impl Opening {
    /// Not so for one scan that was taken at one instant.
    pub fn needs_velocity(&self) -> bool {
        self.scans.len() > 1 || self.scans.iter().any(|kept| kept.timing.is_skewed())
    }

    pub fn add(&mut self, arrival: &Arrival, interval: &Interval, model: Model) {
        self.scans.extend(Kept::of(arrival, interval.seconds, model));
    }
}

impl Kept {
    fn of(arrival: &Arrival, seconds: f64, model: Model) -> Option<Self> {
        let readings = arrival.readings.clone().filter(|_| model == Model::Inertial);
        Some(Self { scan: arrival.scan.to_scan(), timing: arrival.timing, view: arrival.view?, readings, seconds })
    }
}

/// The state in the middle of a sweep, from that at its stamp.
fn at_middle(stamped: &State, readings: Option<&Readings>, timing: &Timing) -> State {
    readings.map_or_else(
        || stamped.coasted(timing.middle()),
        |readings| InertialPath::new(stamped, readings, 0.0).state_at(timing.middle()),
    )
}

impl Tracker {
    pub(super) fn can_start_map(&mut self, arrival: &Arrival) -> Result<bool> {
        Ok(arrival.view.is_some() && self.map.stages.keypoints()?.len() >= FEWEST_KEYPOINTS)
    }

    /// The first scan since the start or a reset, whose pose holds by definition.
    pub(super) fn begin(&mut self, mut arrival: Arrival) -> Result<Estimate> {
        let (pose, is_usable) = (self.filter.state.pose, self.can_start_map(&arrival)?);
        let mut filter = self.filter.clone();
        if is_usable {
            arrival.readings = self.imu.readings(arrival.timing.stamp, arrival.timing.extent(), &filter.state);
        }
        let model = if arrival.readings.is_some() { Model::Inertial } else { Model::ByTime };
        if let Some((readings, time_offset)) = arrival.readings.as_ref().zip(self.imu.to_engage) {
            filter.engage_imu(readings, 0.0, time_offset);
        }
        let stamped = filter.state;
        filter.state = at_middle(&stamped, arrival.readings.as_ref(), &arrival.timing);
        self.deskew_at_last(&arrival, &filter.state, model)?;

        let covariances = filter.at_the_start();
        if is_usable {
            (self.filter, self.cadence) = (filter, Some(Cadence::starting(arrival.timing)));
            self.imu.to_engage.take_if(|_| model == Model::Inertial);
            self.imu.finish_scan(None, model == Model::Inertial);
            self.open_map(&arrival, model, stamped);
        }
        let fit = if is_usable { Registration::given(pose) } else { Registration::failed(pose) };
        Ok(Estimate {
            keyframe: is_usable,
            lost: !is_usable,
            ..self.estimate(&arrival, &stamped, fit, covariances, model)
        })
    }

    /// Replaces the map by the keypoints, at the filter's pose.
    pub(super) fn open_map(&mut self, arrival: &Arrival, model: Model, stamped: State) {
        self.filter.forget_velocities(model, self.misfits_in_a_row > 0);
        let scans = Vec::from_iter(Kept::of(arrival, 0.0, model));
        self.map.clear();
        scans
            .iter()
            .for_each(|kept| self.map.add_keyframe(self.filter.state.pose, &kept.view, self.grain(), &self.config));
        self.opening = Some(Opening { filter: self.filter.clone(), stamped, scans });
        (self.experience, self.misfits_in_a_row, self.last_verdict) = (Experience::default(), 0, Verdict::Degenerate);
    }

    /// Builds the map again, with the velocities corrected as `prior` was to give `found`.
    pub(super) fn reopen(&mut self, prior: &Prior, found: &State) -> Result<()> {
        let Some(Opening { mut filter, mut stamped, scans }) = self.opening.take() else { return Ok(()) };
        // The opening's filter knows nothing of an IMU that began later, so that is taken up again after the replay.
        let has_imu = scans.first().is_some_and(|kept| kept.readings.is_some());
        if !has_imu && self.imu.is_trusted() {
            self.imu.restart(&self.filter.state);
        }
        if has_imu && prior.model == Model::Inertial {
            stamped.velocity += found.velocity - prior.state().velocity;
        } else {
            stamped = State { velocity: found.at(stamped.pose).velocity, spin: found.at(stamped.pose).spin, ..stamped };
        }
        self.map.clear();
        for (index, Kept { scan, timing, view, readings, seconds }) in scans.into_iter().enumerate() {
            let (timing, readings) = (&timing, readings.as_ref().filter(|_| has_imu));
            if index == 0 {
                filter.state = at_middle(&stamped, readings, timing);
            } else {
                let prior = match readings {
                    Some(readings) => filter.inertial_prior(readings, timing.middle() - seconds, timing.middle()),
                    None => filter.steady_prior(Model::ByTime, seconds, 1.0),
                };
                filter.advance(&prior, &prior.alone());
            }
            self.map.stages.prepare((&scan).into(), &self.point_filter())?;
            let path = Path { state: &filter.state, readings, timing };
            self.map.deskew(path)?;
            let (at_stamp, deskewing) = self.deskewing_along(path);
            let keypoints = self.map.stages.keypoints()?.iter().map(|point| deskewing.at_stamp(point)).collect();
            self.revisions.push(Revision { scan, odom_from_sensor: at_stamp.pose, keypoints, deskewing });
            self.map.add_keyframe(filter.state.pose, &view, self.grain(), &self.config);
            self.map.start_upkeep()?;
        }
        self.filter.restart_from(filter);
        Ok(())
    }
}
