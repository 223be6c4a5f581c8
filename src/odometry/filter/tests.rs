//! The filter against numerical derivatives, sampled noise and the textbook's equations.

use super::motion::{InertialPath, MotionMatrix, Transition};
use super::state::*;
use super::{Filter, Model, Posterior, Prior};
use crate::odometry::imu::{Reading, Readings};
use crate::registration::guided::{Evidence, after_step};
use nalgebra::{Isometry3, Matrix3, Matrix6, SMatrix, SVector, Vector3, Vector6};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

const SECONDS: f64 = 0.1;
const GRAVITY_VECTOR: Vector3<f64> = Vector3::new(0.0, 0.0, -9.8);

fn normal(rng: &mut Pcg64Mcg, deviation: f64) -> Vector3<f64> {
    Vector3::from_fn(|_, _| deviation * rng.sample::<f64, _>(StandardNormal))
}

fn any_state(rng: &mut Pcg64Mcg) -> State {
    State {
        pose: Isometry3::new(normal(rng, 10.0), normal(rng, 1.0)),
        velocity: normal(rng, 3.0),
        spin: normal(rng, 0.3),
        gyro_bias: normal(rng, 0.01),
        force_bias: normal(rng, 0.1),
        gravity: GRAVITY_VECTOR,
        time_offset: 0.01,
        wheel_scale: 0.0,
    }
}

/// At 1 kHz, from before the step to after it.
fn readings(lever: Vector3<f64>, mut at: impl FnMut(f64) -> [Vector3<f64>; 2]) -> Readings {
    let sample = |tick: i32| {
        let time = f64::from(tick) * 1e-3;
        let [rate, force] = at(time);
        Reading { time, rate, force }
    };
    Readings { samples: (-50..200).map(sample).collect(), lever }
}

/// Holds each column of the Jacobian against a central difference, within a share of its length.
fn assert_jacobian(state: &State, share: f64, predict: impl Fn(&State) -> Transition) {
    const NUDGE: f64 = 1e-5;
    let transition = predict(state);
    for column in 0..STATE {
        let [less, more] = [-NUDGE, NUDGE].map(|nudge| {
            let nudged = state.corrected(&SVector::from_fn(|row, _| if row == column { nudge } else { 0.0 }));
            transition.state.motion_to(&predict(&nudged).state)
        });
        let (numerical, analytic) = ((more - less) / (2.0 * NUDGE), transition.jacobian.column(column));
        // Each part by itself, since a velocity's entries dwarf a position's.
        for part in [POSITION, TURN, VELOCITY, SPIN] {
            let (numerical, analytic) = (numerical.fixed_rows::<3>(part), analytic.fixed_rows::<3>(part));
            let gap = (numerical - analytic).norm();
            assert!(gap <= share * numerical.norm() + 1e-4, "({part}, {column}): {numerical} is not {analytic}");
        }
    }
}

#[test]
fn the_steady_jacobian_is_the_derivative_of_the_prediction() {
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    for pace in [1.0, 1.0, 1.0, 0.5, 2.0, 0.0] {
        // What the spin does to the position is kept to the first order in the turn.
        assert_jacobian(&any_state(&mut rng), 0.08, |state| Transition::steady(state, SECONDS, pace));
    }
}

#[test]
fn the_steady_jacobian_knows_that_a_spin_fades_across_a_gap() {
    let mut rng = Pcg64Mcg::seed_from_u64(4);
    let state = State { spin: normal(&mut rng, 0.02), ..any_state(&mut rng) };
    assert_jacobian(&state, 0.08, |state| Transition::steady(state, 1.0, 1.0));
}

#[test]
fn the_inertial_jacobian_is_the_derivative_of_the_prediction() {
    let mut rng = Pcg64Mcg::seed_from_u64(2);
    for _ in 0..5 {
        let [rate, turning, force, jerk] = [1.0, 5.0, 6.0, 20.0].map(|deviation| normal(&mut rng, deviation));
        let readings = readings(Vector3::zeros(), |time| [rate + turning * time, force + jerk * time]);
        let mut state = any_state(&mut rng);
        state.spin = InertialPath::new(&state, &readings, 0.0).state_at(0.0).spin;
        let predict = |state: &State| Transition::inertial(state, &readings, 0.0, SECONDS);
        // A measured spin is not carried on, so how it turns with the pose is left out.
        let spinless = |state: &State| {
            let mut transition = predict(state);
            transition.state.spin = Vector3::zeros();
            transition.jacobian.fixed_rows_mut::<3>(SPIN).fill(0.0);
            transition
        };
        assert_jacobian(&state, 0.01, spinless);
    }
}

#[test]
fn an_imu_beside_the_lidar_follows_a_circle_there_and_back() {
    let (lever, rate, speed) = (Vector3::new(0.3, -0.5, 0.2), Vector3::z() * 2.0, Vector3::x() * 5.0);
    let force = rate.cross(&(speed + rate.cross(&lever))) - GRAVITY_VECTOR;
    let readings = readings(lever, |_| [rate, force]);
    let start = State { velocity: speed, spin: rate, gravity: GRAVITY_VECTOR, ..State::default() };
    let end = Transition::inertial(&start, &readings, 0.0, SECONDS).state;
    let (radius, angle) = (speed.x / rate.z, rate.z * SECONDS);
    assert!((end.pose.translation.vector - Vector3::new(angle.sin(), 1.0 - angle.cos(), 0.0) * radius).norm() < 1e-6);
    assert!(end.motion_to(&start.coasted(SECONDS)).norm() < 1e-5);
    assert!(InertialPath::new(&end, &readings, SECONDS).state_at(0.0).motion_to(&start).norm() < 1e-9);
}

#[test]
fn the_noise_is_the_scatter_of_predictions_from_noisy_readings() {
    const RUNS: usize = 2000;
    let (mut rng, lever) = (Pcg64Mcg::seed_from_u64(3), Vector3::new(0.1, 0.2, -0.1));
    let (start, deviations) = (State { gravity: GRAVITY_VECTOR, ..State::default() }, [0.5, 0.3]);
    let predict = |readings: &Readings| Transition::inertial(&start, readings, 0.0, SECONDS);
    let clean = predict(&readings(lever, |_| [Vector3::zeros(), -GRAVITY_VECTOR]));
    let mut scatter = MotionMatrix::zeros();
    for _ in 0..RUNS {
        let noisy =
            readings(lever, |_| [normal(&mut rng, deviations[0]), normal(&mut rng, deviations[1]) - GRAVITY_VECTOR]);
        let error = clean.state.motion_to(&predict(&noisy).state);
        scatter += error * error.transpose() / RUNS as f64;
    }
    let [angular, linear] = deviations.map(|deviation| Matrix3::identity() * deviation * deviation * 1e-3);
    let modelled = clean.linear_noise(&linear) + clean.angular_noise(&angular);
    let ratios = scatter.diagonal().component_div(&modelled.diagonal());
    assert!(ratios.iter().all(|ratio| (0.85..1.15).contains(ratio)), "{ratios}");
}

/// A fit that measures the pose with these standard deviations. It leaves free where they are infinite.
fn evidence(deviations: Vector6<f64>) -> Evidence {
    let free = deviations.map(|deviation| f64::from(u8::from(deviation.is_infinite())));
    Evidence {
        of_pose: Matrix6::from_diagonal(&deviations.map(f64::recip)),
        free_directions: free.sum() as usize,
        free: Matrix6::from_diagonal(&free),
        ..Evidence::default()
    }
}

fn fit(prior: &Prior, pose: Isometry3<f64>, deviations: Vector6<f64>) -> Posterior {
    prior.given(&evidence(deviations), &State { pose, ..*prior.state() })
}

#[test]
fn an_update_is_kalmans() {
    let mut filter = Filter::at(Isometry3::identity());
    let prior = filter.steady_prior(Model::ByTime, SECONDS, 1.0);
    let (measured, deviations) = (Vector6::new(0.5, -0.2, 0.1, 1e-4, 0.0, 0.0), Vector6::repeat(0.3));
    let posterior = fit(&prior, after_step(&prior.state().pose, &measured), deviations);
    filter.advance(&prior, &posterior);

    let (predicted, rows) = (posterior.predicted, SMatrix::<f64, 6, MOTION>::identity());
    let innovation = rows * predicted * rows.transpose() + Matrix6::from_diagonal(&deviations.map(|d| d * d));
    let gain = predicted * rows.transpose() * innovation.try_inverse().unwrap();
    assert!((prior.state().motion_to(&filter.state) - gain * measured).norm() < 1e-6);
    let expected = predicted - gain * rows * predicted;
    assert!((filter.covariance.fixed_view::<MOTION, MOTION>(0, 0) - expected).norm() < 1e-6);
}

#[test]
fn drift_along_a_free_direction_outgrows_the_sum_of_the_steps() {
    let (mut filter, mut summed, mut last) = (Filter::at(Isometry3::identity()), 0.0, None);
    for scan in 1..=100 {
        let mut deviations = Vector6::repeat(1e-3);
        deviations.x = if scan > 20 { f64::INFINITY } else { deviations.x };
        let prior = filter.steady_prior(Model::ByTime, SECONDS, 1.0);
        filter.advance(&prior, &fit(&prior, Isometry3::translation(f64::from(scan), 0.0, 0.0), deviations));
        let covariances = filter.report(&filter.state.pose.clone(), 0.0, &prior);
        filter.extend_map(Some(0.3));
        (summed, last) = (summed + covariances.step.m11, Some(covariances));
    }
    let last = last.unwrap();
    assert!((filter.state.velocity.x - 10.0).abs() < 0.1, "the speed is kept");
    assert!(last.pose.m11 > 20.0 * summed && last.pose.m33 < 0.01 * last.pose.m11, "{}", last.pose);
    assert!(last.twist.m11 > 1.0 && last.twist.m22 < 0.01, "{}", last.twist);
}

#[test]
fn biases_gravity_and_the_time_offset_are_found_from_poses() {
    let truth = State {
        gyro_bias: Vector3::new(0.004, -0.006, 0.002),
        force_bias: Vector3::new(0.05, 0.08, -0.06),
        gravity: GRAVITY_VECTOR,
        time_offset: 0.03,
        ..State::default()
    };
    let wave = |time: f64, rates: [f64; 3]| Vector3::from(rates.map(|rate| (rate * time).sin()));
    let sample = |time: f64| Reading {
        time,
        rate: wave(time, [2.1, 3.3, 1.7]) + truth.gyro_bias,
        force: wave(time, [1.3, 2.9, 0.7]) * 2.0 - GRAVITY_VECTOR + truth.force_bias,
    };
    let samples = (-20..2100).map(|tick| sample(f64::from(tick) * 0.005)).collect();
    let readings = Readings { samples, lever: Vector3::new(0.1, 0.0, -0.05) };

    let (mut filter, mut path) = (Filter::at(truth.pose), InertialPath::new(&truth, &readings, 0.0));
    filter.engage_imu(&readings, 0.0, 0.0);
    for scan in 0..100 {
        let [from, to] = [scan, scan + 1].map(|scan| f64::from(scan) * SECONDS);
        let prior = filter.inertial_prior(&readings, from, to);
        filter.advance(&prior, &fit(&prior, path.pose_at(to), Vector6::new(2e-3, 2e-3, 2e-3, 2e-4, 2e-4, 2e-4)));
    }
    let found = filter.state;
    assert!((found.time_offset - truth.time_offset).abs() < 5e-4, "{found:?}");
    assert!((found.gyro_bias - truth.gyro_bias).norm() < 5e-4, "{found:?}");
    assert!((found.force_bias - truth.force_bias).norm() < 0.02, "{found:?}");
    assert!((found.gravity - truth.gravity).norm() < 0.02, "{found:?}");
}
