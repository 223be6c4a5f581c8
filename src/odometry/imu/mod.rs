//! The IMU's samples, and whether to believe them.

mod faults;
mod monitor;
mod predictor;
mod readings;

pub use predictor::{ImuPredictor, Prediction};
pub(super) use readings::{Reading, Readings};

use super::ImuSample;
use super::filter::State;
use super::stream::{Stream, after, seconds_between};
use faults::{Fault, check_coverage, check_range};
use monitor::{Monitor, Step, turn_between};
use nalgebra::{Isometry3, Vector3};
use serde::Serialize;
use std::mem::{Discriminant, discriminant};

pub(super) const STANDARD_GRAVITY: f64 = 9.80665;
/// Readings reach this far beyond a sweep, in seconds, for smoothing and for a change of the time offset.
const MARGIN: f64 = 0.02;
/// The time offsets that are tried for a gyro that disagrees with the lidar: so many steps of so long, each way.
const OFFSETS: (i32, f64) = (24, 0.005);
/// An IMU may start this long after the lidar, in seconds, without a warning. One that is further off has another clock.
const LATE_START: f64 = 1.0;

/// After so many scans in a row that a steady model served better, the filter forgets what it has learnt of the IMU.
const MOST_DEFEATS: u32 = 3;

/// What has become of the IMU.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ImuReport {
    /// How many scans it helped to place.
    pub scans_used: usize,
    /// Why the last scan had to go without it, if it did.
    pub fault: Option<String>,
    /// Its stamp for an instant less the lidar's, in seconds.
    pub time_offset_s: f64,
    /// In rad/s, in the IMU's axes.
    pub gyro_bias: [f64; 3],
    /// In m/s², in the IMU's axes.
    pub accelerometer_bias: [f64; 3],
    /// The unit vector that points down, in the odom frame; zero until the IMU has been used.
    pub gravity_direction: [f64; 3],
}

/// How samples become readings.
#[derive(Clone, Copy)]
pub(super) struct Mount {
    pub lidar_from_imu: Isometry3<f64>,
    /// The accelerometer's unit in m/s², once the samples have told it.
    unit: Option<f64>,
}

impl Mount {
    fn lever(&self) -> Vector3<f64> {
        self.lidar_from_imu.translation.vector
    }

    fn reading(&self, sample: &ImuSample, origin: i64) -> Reading {
        Reading {
            time: seconds_between(origin, sample.stamp),
            rate: self.lidar_from_imu.rotation * sample.angular_velocity,
            force: self.lidar_from_imu.rotation * sample.acceleration * self.unit.unwrap_or(1.0),
        }
    }
}

impl ImuSample {
    /// Also false for values so large that no sensor gave them.
    fn is_finite(&self) -> bool {
        self.angular_velocity.norm() < 1e4 && self.acceleration.norm() < 1e4
    }
}

pub(super) struct Imu {
    pub mount: Mount,
    /// The time offset with which the filter should take the IMU up, until it has.
    pub to_engage: Option<f64>,
    samples: Stream<ImuSample>,
    is_present: bool,
    monitor: Monitor,
    is_distrusted: bool,
    fault: Option<Fault>,
    warned: Vec<Discriminant<Fault>>,
    /// For how long scans have gone without it before it was first used.
    waited: f64,
    scans_used: usize,
    defeats: u32,
}

impl Default for Imu {
    fn default() -> Self {
        Self {
            mount: Mount { lidar_from_imu: Isometry3::identity(), unit: None },
            to_engage: Some(0.0),
            samples: Stream::default(),
            is_present: false,
            monitor: Monitor::default(),
            is_distrusted: false,
            fault: None,
            warned: Vec::new(),
            waited: 0.0,
            scans_used: 0,
            defeats: 0,
        }
    }
}

impl Imu {
    pub fn add(&mut self, sample: ImuSample) {
        self.is_present = true;
        self.samples.insert(sample.stamp, sample);
    }

    /// The last instant, on the IMU's clock, that a sweep which ends at `end` needs.
    pub fn horizon(&self, end: i64, state: &State) -> i64 {
        after(end, self.time_offset(state) + MARGIN)
    }

    fn time_offset(&self, state: &State) -> f64 {
        self.to_engage.unwrap_or(state.time_offset)
    }

    /// Sound readings from `from` to `to` on the lidar's clock, timed from `origin`. Warns where there are none.
    pub fn readings(&mut self, origin: i64, [from, to]: [i64; 2], state: &State) -> Option<Readings> {
        if !self.is_present {
            return None;
        }
        let [from, to] = [from, to].map(|stamp| after(stamp, self.time_offset(state)));
        let checked = self.checked(origin, after(from, -MARGIN), after(to, MARGIN));
        self.fault = checked.as_ref().err().copied().or(self.is_distrusted.then_some(Fault::Disagrees));
        if let (Some(Fault::Gap(_)), None) = (self.fault, self.mount.unit) {
            let distances = self.samples.around(from, to).map(|(stamp, _)| seconds_between(to, *stamp));
            let nearest = distances.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
            self.waited += seconds_between(from, to);
            self.fault = match nearest.abs() > LATE_START {
                true => Some(Fault::Clock(nearest)),
                false => self.fault.filter(|_| self.waited > LATE_START),
            };
        }
        self.fault.into_iter().for_each(|fault| self.warn(fault));
        checked.ok()
    }

    fn checked(&mut self, origin: i64, from: i64, to: i64) -> Result<Readings, Fault> {
        let all = self.samples.around(from, to);
        let finite = all.clone().filter(|(_, sample)| sample.is_finite());
        let samples: Vec<ImuSample> = finite.clone().map(|(_, sample)| *sample).collect();
        let (covered, has_nan) = (check_coverage(finite, from, to), samples.len() < all.count());
        if has_nan {
            self.warn(Fault::NotFinite);
        }
        covered.map_err(|gap| if has_nan { Fault::NotFinite } else { gap })?;
        let mean = samples.iter().map(|sample| sample.acceleration.norm()).sum::<f64>() / samples.len() as f64;
        let fits = |unit: &f64| (0.4..3.0).contains(&(mean * unit / STANDARD_GRAVITY));
        let unit = self.mount.unit.or([1.0, STANDARD_GRAVITY].into_iter().find(fits)).ok_or(Fault::Unit(mean))?;
        self.mount.unit = Some(unit);
        check_range(&samples, STANDARD_GRAVITY / unit)?;
        Ok(self.convert(samples.iter(), origin))
    }

    fn convert<'a>(&self, samples: impl Iterator<Item = &'a ImuSample>, origin: i64) -> Readings {
        Readings {
            samples: samples.map(|sample| self.mount.reading(sample, origin)).collect(),
            lever: self.mount.lever(),
        }
    }

    fn warn(&mut self, fault: Fault) {
        if !self.warned.contains(&discriminant(&fault)) {
            self.warned.push(discriminant(&fault));
            tracing::warn!("{fault}; the lidar carries on alone for as long as that lasts");
        }
    }

    pub fn is_trusted(&self) -> bool {
        !self.is_distrusted
    }

    /// Ends a scan whose state is for `instant`, if its stamp can be believed.
    pub fn finish_scan(&mut self, instant: Option<i64>, was_used: bool) {
        self.scans_used += usize::from(was_used);
        instant.into_iter().for_each(|instant| self.samples.forget_before(instant));
    }

    /// Notes whether its prediction served the scan at `instant`, which it was tried on.
    pub fn note_trial(&mut self, has_won: bool, instant: i64, state: &State) {
        self.defeats = if has_won { 0 } else { self.defeats + 1 };
        if self.defeats >= MOST_DEFEATS {
            let offset = self.time_offset(state);
            (self.to_engage, self.defeats) = (self.second_opinion(after(instant, offset)).or(Some(offset)), 0);
        }
    }

    /// Holds the gyro against the lidar's `turn` between two instants. `readings` are timed from `origin`.
    pub fn verify(
        &mut self,
        readings: &Readings,
        origin: i64,
        [from, to]: [i64; 2],
        turn: Vector3<f64>,
        state: &State,
    ) {
        let [start, end] = [from, to].map(|stamp| seconds_between(origin, stamp) + self.time_offset(state));
        // A filter that was fed a wrong gyro has put some of the fault into the bias.
        let bias = if self.is_distrusted { Vector3::zeros() } else { state.gyro_bias };
        let told = self.monitor.note(Step { from, to, turn }, &turn_between(readings, start, end, &bias));
        if told && (self.is_distrusted || self.monitor.objects()) {
            self.to_engage = self.second_opinion(after(to, self.time_offset(state)));
            self.is_distrusted = self.to_engage.is_none();
            if !self.is_distrusted {
                self.monitor = Monitor::default();
            }
        }
    }

    /// The time offset to start afresh with, unless the recorded turns speak against the gyro as it reads, without the
    /// filter's bias. Uses no sample after `horizon`.
    fn second_opinion(&self, horizon: i64) -> Option<f64> {
        let first = after(self.monitor.steps().next()?.from, -f64::from(OFFSETS.0) * OFFSETS.1);
        let samples = self.samples.around(first, horizon).map(|(_, sample)| sample);
        let readings = &self.convert(samples.filter(|sample| sample.is_finite()), horizon);
        let turns = |offset: f64| {
            self.monitor.steps().map(move |step| {
                let [from, to] = [step.from, step.to].map(|stamp| seconds_between(horizon, stamp) + offset);
                (step, turn_between(readings, from, to, &Vector3::zeros()))
            })
        };
        let error = |offset: f64| turns(offset).map(|(step, gyro)| (gyro - step.turn).norm()).sum::<f64>();
        let offsets = (-OFFSETS.0..=OFFSETS.0).map(|index| f64::from(index) * OFFSETS.1);
        let (best, _) = offsets.map(|offset| (offset, error(offset))).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let telling = turns(best).filter(|(step, gyro)| step.tells_of(gyro));
        let (agreeing, contradicting): (Vec<_>, Vec<_>) = telling.partition(|(step, gyro)| step.agrees_with(gyro));
        if Monitor::is_convinced_by(agreeing.len()) {
            return Some(best);
        }
        // Too little to go by: the filter has learnt a wrong bias or offset from a bad stretch, and forgets both.
        (!self.is_distrusted && !Monitor::is_swayed_by(contradicting.len())).then_some(0.0)
    }

    /// Starts afresh with the samples, the mount and the time offset as they are.
    pub fn restart(&mut self, state: &State) {
        (self.to_engage, self.monitor, self.is_distrusted) = (Some(self.time_offset(state)), Monitor::default(), false);
    }

    pub fn report(&self, state: &State) -> Option<ImuReport> {
        let in_imu_axes = |bias: &Vector3<f64>| self.mount.lidar_from_imu.inverse_transform_vector(bias).into();
        self.is_present.then(|| ImuReport {
            scans_used: self.scans_used,
            fault: self.fault.map(|fault| fault.to_string()),
            time_offset_s: self.time_offset(state),
            gyro_bias: in_imu_axes(&state.gyro_bias),
            accelerometer_bias: in_imu_axes(&state.force_bias),
            gravity_direction: state.gravity.try_normalize(0.0).unwrap_or_default().into(),
        })
    }
}
