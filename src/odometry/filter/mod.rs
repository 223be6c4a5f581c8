//! The error-state Kalman filter behind odometry. Its state is for the middle of the last sweep, where errors of
//! deskewing mostly cancel, and its errors are against the local map.

pub(super) mod motion;
mod noise;
mod prior;
mod report;
mod state;

pub(super) use noise::Model;
pub(super) use prior::{Posterior, Prior, USUAL_SECONDS, independent};
pub(super) use report::{Covariances, carried_by, into_axes};
pub(super) use state::State;

use super::imu::{Readings, STANDARD_GRAVITY};
use motion::{MotionMatrix, Transition, felt};
use nalgebra::{Isometry3, SMatrix, SVector, Vector3};
use noise::Levels;
use state::*;

// After the state come two errors that are tracked but never corrected, since they are already out in the world.
/// Of the pose last reported.
const REPORTED: usize = STATE;
/// Of the local map in the odom frame, about [`Filter::pivot`].
const DRIFT: usize = REPORTED + 6;
const SIZE: usize = DRIFT + 6;

/// Standard deviations before anything is measured: a car in town, and a sensor in a hand.
const UNKNOWN_VELOCITY: f64 = 10.0;
const UNKNOWN_SPIN: f64 = 0.5;
/// The same where the track has been lost, as it is by a violent swing.
const WILD_SPIN: f64 = 4.0;
const UNKNOWN_WHEEL_SCALE: f64 = 0.05;
/// Of each part of the state that belongs to the IMU: its first index, its length, its standard deviation at first,
/// and that of its random walk in a second. Gravity walks because the map's tilt does.
const IMU_PARTS: [(usize, usize, f64, f64); 4] =
    [(GYRO_BIAS, 3, 0.01, 2e-5), (FORCE_BIAS, 3, 0.1, 2e-4), (GRAVITY, 3, 2.0, 5e-4), (TIME_OFFSET, 1, 0.05, 2e-4)];
/// Rounding in a subtraction from the covariance is at most this share of what stood there.
const ROUNDING: f64 = 1e-12;

#[derive(Clone)]
pub(super) struct Filter {
    pub state: State,
    covariance: SMatrix<f64, SIZE, SIZE>,
    levels: [Levels; 3],
    /// The pose last reported, and the position of the last keyframe.
    reported: Isometry3<f64>,
    pivot: Vector3<f64>,
}

impl Filter {
    /// At a pose that holds by definition, moving in an unknown way.
    pub fn at(pose: Isometry3<f64>) -> Self {
        let mut filter = Self {
            state: State { pose, ..State::default() },
            covariance: SMatrix::zeros(),
            levels: Default::default(),
            reported: pose,
            pivot: pose.translation.vector,
        };
        filter.forget_velocities(Model::ByTime, false);
        filter.forget(WHEEL_SCALE, 1, UNKNOWN_WHEEL_SCALE);
        filter
    }

    /// All but a spin that `model` has measured.
    pub fn forget_velocities(&mut self, model: Model, was_lost: bool) {
        self.forget(VELOCITY, 3, UNKNOWN_VELOCITY);
        if model != Model::Inertial {
            self.forget(SPIN, 3, if was_lost { WILD_SPIN } else { UNKNOWN_SPIN });
        }
        self.levels = Default::default();
    }

    /// Takes the state and covariance of a filter that has gone through the same scans again. The pose that is out stays.
    pub fn restart_from(&mut self, other: Self) {
        let given_out = self.covariance.fixed_view::<6, 6>(REPORTED, REPORTED).into_owned();
        *self = Self { reported: self.reported, ..other };
        self.forget(REPORTED, 6, 0.0);
        self.covariance.fixed_view_mut::<6, 6>(REPORTED, REPORTED).copy_from(&given_out);
    }

    /// Takes up an IMU, at `time` among its readings. The force that it feels there is the first guess at gravity.
    pub fn engage_imu(&mut self, readings: &Readings, time: f64, time_offset: f64) {
        self.state = State { gyro_bias: Vector3::zeros(), force_bias: Vector3::zeros(), time_offset, ..self.state };
        let felt = felt(&self.state, readings, time);
        (self.state.gravity, self.state.spin) = (-felt.force.cap_magnitude(STANDARD_GRAVITY), felt.rate);
        IMU_PARTS.into_iter().for_each(|(first, length, unknown, _)| self.forget(first, length, unknown));
        // A force stronger than gravity holds at least that much acceleration.
        let excess = (felt.force.norm_squared() - STANDARD_GRAVITY.powi(2)).max(0.0).sqrt();
        self.forget(GRAVITY, 3, IMU_PARTS[2].2.hypot(excess.min(STANDARD_GRAVITY)));
        self.forget(SPIN, 3, IMU_PARTS[0].2);
        self.levels[Model::Inertial as usize] = Levels::default();
    }

    fn forget(&mut self, first: usize, length: usize, deviation: f64) {
        self.covariance.rows_mut(first, length).fill(0.0);
        self.covariance.columns_mut(first, length).fill(0.0);
        self.covariance.view_mut((first, first), (length, length)).fill_diagonal(deviation * deviation);
    }

    /// The prediction from the readings between two times.
    pub fn inertial_prior(&self, readings: &Readings, from: f64, to: f64) -> Prior {
        Prior::new(self, Model::Inertial, Transition::inertial(&self.state, readings, from, to))
    }

    /// The prediction at the last velocities times `pace`.
    pub fn steady_prior(&self, model: Model, seconds: f64, pace: f64) -> Prior {
        Prior::new(self, model, Transition::steady(&self.state, seconds, pace))
    }

    /// Keeps what a fit showed of a model's noise.
    pub fn learn_noise(&mut self, prior: &Prior, posterior: &Posterior) {
        self.levels[prior.model as usize] = posterior.levels;
    }

    /// Moves on to the scan that `prior` was made for.
    pub fn advance(&mut self, prior: &Prior, posterior: &Posterior) {
        self.covariance.fixed_rows_mut::<MOTION>(0).copy_from(&prior.cross);
        self.covariance.fixed_columns_mut::<MOTION>(0).tr_copy_from(&prior.cross);
        let predicted = (posterior.predicted + posterior.predicted.transpose()) / 2.0;
        self.covariance.fixed_view_mut::<MOTION, MOTION>(0, 0).copy_from(&predicted);
        for (first, length, _, walk) in IMU_PARTS {
            (first..first + length).for_each(|i| self.covariance[(i, i)] += walk * walk * prior.seconds());
        }
        let halves = [0, 6].map(|first| posterior.whitened.fixed_rows::<6>(first).transpose());
        let used = halves.iter().filter(|half| half.amax() > 0.0);
        let shared: Vec<_> = used.map(|half| self.covariance.fixed_columns::<MOTION>(0) * half).collect();
        shared.iter().for_each(|shared| self.subtract(shared, &posterior.unseen));
        self.state = posterior.state;
        self.learn_noise(prior, posterior);
    }

    /// Conditions the covariance on six independent innovations, given the covariance of each with all errors.
    /// What is not corrected, `unseen` of the motion included, keeps its covariance with itself (Schmidt's filter).
    fn subtract(&mut self, shared: &SMatrix<f64, SIZE, 6>, unseen: &MotionMatrix) {
        let mut kept = *shared;
        kept.fixed_rows_mut::<STATE>(0).fill(0.0);
        kept.fixed_rows_mut::<MOTION>(0).copy_from(&(unseen * shared.fixed_rows::<MOTION>(0)));
        let variances = self.covariance.diagonal();
        self.covariance.gemm(-1.0, shared, &shared.transpose(), 1.0);
        self.covariance.gemm(1.0, &kept, &kept.transpose(), 1.0);
        self.covariance.set_diagonal(&(self.covariance.diagonal() + variances * ROUNDING));
    }

    /// Conditions on six measurements of unit variance: `rows` × the errors = `values`. Their noise has heavy tails, so
    /// that an innovation beyond `plausible`, squared, counts for less the larger it is.
    fn measure(&mut self, rows: &SMatrix<f64, 6, SIZE>, values: &SVector<f64, 6>, plausible: f64) -> Option<()> {
        let shared = self.covariance * rows.transpose();
        let root = |variance: f64| (rows * shared + SMatrix::<f64, 6, 6>::identity() * variance).cholesky();
        let excess = (values.dot(&root(1.0)?.solve(values)) / plausible).max(1.0);
        let whiten = root(excess * excess)?.l().solve_lower_triangular(&SMatrix::<f64, 6, 6>::identity())?;
        let shared = shared * whiten.transpose();
        self.state = self.state.corrected(&(shared.fixed_rows::<STATE>(0) * (whiten * values)));
        self.subtract(&shared, &MotionMatrix::zeros());
        Some(())
    }
}

#[cfg(test)]
mod tests;
