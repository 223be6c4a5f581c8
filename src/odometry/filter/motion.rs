//! Carrying the state from one scan to the next: by an IMU's readings, or at a steady twist.

use super::noise::IMU_FLOORS;
use super::state::*;
use crate::odometry::imu::{Reading, Readings};
use crate::odometry::twist::mean_rotation;
use nalgebra::{Matrix3, SMatrix, UnitQuaternion, Vector3};

pub type MotionMatrix = SMatrix<f64, MOTION, MOTION>;

/// A reading "at" an instant is the mean over this long, since single samples mostly show noise and vibration.
pub const SMOOTHING_SECONDS: f64 = 0.02;
/// The squared change between two readings, in variances of one, that noise alone exceeds once in a thousand times.
const NOISY_CHANGE: f64 = 32.0;
/// A turn lasts about this long, so across a longer gap the last spin says little.
const TURN_SECONDS: f64 = 0.7;
/// Gauss-Legendre nodes and weights on 0..1. They integrate the noise's polynomials exactly.
const QUADRATURE: [(f64, f64); 3] =
    [(0.112_701_665_379_258, 5.0 / 18.0), (0.5, 8.0 / 18.0), (0.887_298_334_620_742, 5.0 / 18.0)];

/// A predicted state, and how it depends on the one before and on noise.
pub struct Transition {
    pub state: State,
    pub seconds: f64,
    pub jacobian: SMatrix<f64, MOTION, STATE>,
    /// What a turn swings round: the mean velocity, or with an IMU the mean specific force. In odom's axes.
    swung: Vector3<f64>,
    /// From the sensor to the IMU in odom's axes, if one is used.
    lever: Option<Vector3<f64>>,
}

fn set(jacobian: &mut SMatrix<f64, MOTION, STATE>, row: usize, column: usize, block: Matrix3<f64>) {
    jacobian.fixed_view_mut::<3, 3>(row, column).copy_from(&block);
}

/// Turns the errors of one point's position and velocity into those of a point `lever` further on.
fn move_origin<const N: usize>(errors: &mut SMatrix<f64, MOTION, N>, lever: &Vector3<f64>) {
    for (linear, angular) in [(POSITION, TURN), (VELOCITY, SPIN)] {
        let moved = errors.fixed_rows::<3>(linear) - lever.cross_matrix() * errors.fixed_rows::<3>(angular);
        errors.fixed_rows_mut::<3>(linear).copy_from(&moved);
    }
}

impl Transition {
    /// Keeps the twist, multiplied by `pace`. Noise is an acceleration, linear and angular.
    pub fn steady(before: &State, seconds: f64, pace: f64) -> Self {
        let spin_pace = pace / (1.0 + (seconds / TURN_SECONDS).powi(2));
        let paced = State { velocity: before.velocity * pace, spin: before.spin * spin_pace, ..*before };
        let state = paced.coasted(seconds);
        let shift = state.pose.translation.vector - before.pose.translation.vector;
        let swept = mean_rotation(&(paced.spin * seconds)) * seconds;
        let turn = (state.pose.rotation / before.pose.rotation).to_rotation_matrix().into_inner();
        let mut jacobian = SMatrix::identity();
        set(&mut jacobian, POSITION, VELOCITY, swept * pace);
        set(&mut jacobian, POSITION, SPIN, shift.cross_matrix() * (-0.5 * seconds * spin_pace));
        set(&mut jacobian, TURN, SPIN, swept * spin_pace);
        set(&mut jacobian, VELOCITY, VELOCITY, turn * pace);
        set(&mut jacobian, VELOCITY, SPIN, state.velocity.cross_matrix() * (-seconds * spin_pace));
        set(&mut jacobian, SPIN, SPIN, Matrix3::identity() * spin_pace);
        Self { state, seconds, jacobian, swung: shift / seconds.max(f64::MIN_POSITIVE), lever: None }
    }

    /// Follows the readings between two times on the lidar's clock. Noise is the accelerometer's and the gyro's.
    pub fn inertial(before: &State, readings: &Readings, from: f64, to: f64) -> Self {
        let (mut path, seconds) = (InertialPath::new(before, readings, from), to - from);
        let (mut velocity, mut shift) = (Vector3::zeros(), Vector3::zeros());
        // The integrals of the rotation, and of what a gyro's bias does to the force: once and twice.
        let [mut turned, mut turned_twice, mut swung, mut swung_twice] = [Matrix3::zeros(); 4];
        path.advance_with(to, |step, rotation, force| {
            let rotation = rotation.to_rotation_matrix().into_inner();
            let mean_turned = turned + rotation * (step / 2.0);
            let swinging = force.cross_matrix() * mean_turned;
            shift += (velocity + force * (step / 2.0)) * step;
            turned_twice += mean_turned * step;
            swung_twice += (swung + swinging * (step / 2.0)) * step;
            (velocity, turned, swung) = (velocity + force * step, turned + rotation * step, swung + swinging * step);
        });
        let state = path.state_at(to);
        let [first, last] = [(before, from), (&state, to)].map(|(state, time)| felt(state, readings, time));
        let [earlier, later] = [-0.5, 0.5].map(|side| felt(&state, readings, to + side * SMOOTHING_SECONDS).rate);

        let mut jacobian = SMatrix::<f64, MOTION, STATE>::identity();
        let (lever_before, lever) = (before.pose.rotation * readings.lever, state.pose.rotation * readings.lever);
        let (identity, arm) = (Matrix3::identity(), lever_before.cross_matrix());
        set(&mut jacobian, POSITION, TURN, -shift.cross_matrix() - arm);
        set(&mut jacobian, POSITION, VELOCITY, identity * seconds);
        set(&mut jacobian, POSITION, SPIN, -arm * seconds);
        set(&mut jacobian, POSITION, GYRO_BIAS, swung_twice);
        set(&mut jacobian, POSITION, FORCE_BIAS, -turned_twice);
        set(&mut jacobian, POSITION, GRAVITY, identity * (seconds * seconds / 2.0));
        set(&mut jacobian, TURN, GYRO_BIAS, -turned);
        set(&mut jacobian, VELOCITY, TURN, -velocity.cross_matrix());
        set(&mut jacobian, VELOCITY, SPIN, -arm);
        set(&mut jacobian, VELOCITY, GYRO_BIAS, swung);
        set(&mut jacobian, VELOCITY, FORCE_BIAS, -turned);
        set(&mut jacobian, VELOCITY, GRAVITY, identity * seconds);
        set(&mut jacobian, SPIN, SPIN, Matrix3::zeros());
        set(&mut jacobian, SPIN, GYRO_BIAS, -state.pose.rotation.to_rotation_matrix().into_inner());
        // A later stretch of the readings, turned so that it starts from the same pose.
        let [of_force, of_rate] = IMU_FLOORS;
        let by_time_offset = [
            (POSITION, beyond_noise(velocity - first.force * seconds - first.rate.cross(&shift), of_force * seconds)),
            (TURN, beyond_noise(last.rate - first.rate, of_rate)),
            (VELOCITY, beyond_noise(last.force - first.force - first.rate.cross(&velocity), of_force)),
            (SPIN, beyond_noise(later - earlier, of_rate) / SMOOTHING_SECONDS),
        ];
        for (row, column) in by_time_offset {
            jacobian.fixed_view_mut::<3, 1>(row, TIME_OFFSET).copy_from(&column);
        }
        move_origin(&mut jacobian, &-lever);
        Self { state, seconds, jacobian, swung: velocity / seconds, lever: Some(lever) }
    }

    /// The covariance that white noise of this density adds to the velocity, and so to the position.
    pub fn linear_noise(&self, density: &Matrix3<f64>) -> MotionMatrix {
        let (mut noise, seconds) = (MotionMatrix::zeros(), self.seconds);
        let blocks =
            [(POSITION, POSITION, 3), (POSITION, VELOCITY, 2), (VELOCITY, POSITION, 2), (VELOCITY, VELOCITY, 1)];
        for (row, column, power) in blocks {
            noise.fixed_view_mut::<3, 3>(row, column).copy_from(&(density * (seconds.powi(power) / f64::from(power))));
        }
        noise
    }

    /// The same for noise of the turning.
    pub fn angular_noise(&self, density: &Matrix3<f64>) -> MotionMatrix {
        let mut noise = MotionMatrix::zeros();
        let mut add = |weight: f64, [position, velocity]: [f64; 2], [turn, spin]: [f64; 2]| {
            let mut effect = SMatrix::<f64, MOTION, 3>::zeros();
            effect.fixed_rows_mut::<3>(POSITION).copy_from(&(self.swung.cross_matrix() * -position));
            effect.fixed_rows_mut::<3>(VELOCITY).copy_from(&(self.swung.cross_matrix() * -velocity));
            effect.fixed_rows_mut::<3>(TURN).fill_diagonal(turn);
            effect.fixed_rows_mut::<3>(SPIN).fill_diagonal(spin);
            move_origin(&mut effect, &-self.lever.unwrap_or_default());
            noise.gemm(weight, &(effect * density), &effect.transpose(), 1.0);
        };
        for (node, weight) in QUADRATURE {
            let left = node * self.seconds;
            let turning = if self.lever.is_some() { [1.0, 0.0] } else { [left, 1.0] };
            add(weight * self.seconds, [left * left / 2.0, left], turning);
        }
        if self.lever.is_some() {
            add(SMOOTHING_SECONDS.recip(), [0.0; 2], [0.0, 1.0]);
        }
        noise
    }
}

/// A change between two readings, or zero if noise of this density explains it. An IMU at rest would otherwise seem to
/// tell its time offset.
fn beyond_noise(change: Vector3<f64>, density: f64) -> Vector3<f64> {
    if change.norm_squared() > NOISY_CHANGE * density * density / SMOOTHING_SECONDS { change } else { Vector3::zeros() }
}

/// The readings about a time on the lidar's clock, without their biases and in odom's axes.
pub fn felt(state: &State, readings: &Readings, time: f64) -> Reading {
    let mean = readings.mean_about(time + state.time_offset, SMOOTHING_SECONDS);
    let rotation = state.pose.rotation;
    Reading { time, rate: rotation * (mean.rate - state.gyro_bias), force: rotation * (mean.force - state.force_bias) }
}

/// Dead reckoning, forwards or backwards. It follows the IMU's own origin, where alone the force is known.
pub struct InertialPath<'a> {
    /// Its pose and velocity are of that origin.
    imu: State,
    readings: &'a Readings,
    time: f64,
}

impl<'a> InertialPath<'a> {
    pub fn new(state: &State, readings: &'a Readings, time: f64) -> Self {
        Self { imu: shifted(state, &readings.lever), readings, time }
    }

    /// The sensor's pose at `time`, from which the path then goes on.
    pub fn pose_at(&mut self, time: f64) -> nalgebra::Isometry3<f64> {
        self.advance_with(time, |_, _, _| ());
        shifted(&self.imu, &-self.readings.lever).pose
    }

    /// The same with its velocities.
    pub fn state_at(&mut self, time: f64) -> State {
        self.advance_with(time, |_, _, _| ());
        let spin = felt(&self.imu, self.readings, self.time).rate;
        shifted(&State { spin, ..self.imu }, &-self.readings.lever)
    }

    /// `visit` gets each step's length, its mean rotation and its force in odom's axes.
    fn advance_with(&mut self, time: f64, mut visit: impl FnMut(f64, &UnitQuaternion<f64>, Vector3<f64>)) {
        let offset = self.imu.time_offset;
        self.readings.for_each_step(self.time + offset, time + offset, |step, reading| {
            let (rotation, force) = strap_down(&mut self.imu, step, reading);
            visit(step, &rotation, force);
        });
        self.time = time;
    }
}

/// Advances the state of the IMU's origin by one mean reading. Gives the step's mean rotation and force.
pub fn strap_down(imu: &mut State, seconds: f64, reading: &Reading) -> (UnitQuaternion<f64>, Vector3<f64>) {
    let half = UnitQuaternion::from_scaled_axis((reading.rate - imu.gyro_bias) * (seconds / 2.0));
    let rotation = imu.pose.rotation * half;
    let force = rotation * (reading.force - imu.force_bias);
    let gain = (force + imu.gravity) * seconds;
    imu.pose.translation.vector += (imu.velocity + gain / 2.0) * seconds;
    (imu.pose.rotation, imu.velocity) = (rotation * half, imu.velocity + gain);
    (rotation, force)
}

/// The state of the point that lies at `lever` in the sensor's axes.
pub fn shifted(state: &State, lever: &Vector3<f64>) -> State {
    let (mut moved, lever) = (*state, state.pose.rotation * lever);
    moved.pose.translation.vector += lever;
    moved.velocity += state.spin.cross(&lever);
    moved
}
