//! Odometry through gaps, sharp turns, corridors and bad scans.

use super::odometry::{run, start};
use super::{STRAIGHT, assert_within, lidar};
use crate::support::on_both_backends;
use rand::{RngExt, SeedableRng};
use scantrack::Backend;
use scantrack::cloud::{Cloud, Scan};
use scantrack::nalgebra::{Isometry3, Vector3};
use scantrack::sim::lidar::Scene;

fn fog(stamp: i64) -> Scan {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(stamp as u64);
    let points =
        (0..3000).map(|_| [rng.random_range(-20.0..20.0), rng.random_range(-20.0..20.0), rng.random_range(50.0..70.0)]);
    Scan { stamp, cloud: Cloud::new(points.collect()) }
}

on_both_backends!(a_gap_of_three_seconds_is_bridged);
fn a_gap_of_three_seconds_is_bridged(backend: Backend) {
    for (scene, length, first) in [(Scene::Street, 1000.0, STRAIGHT), (Scene::Rooms, 50.0, 0)] {
        let lidar = lidar(scene, |config| config.length = length);
        let estimates = run((0..20).chain(50..55).map(|index| lidar.scan(first + index)), backend);
        assert!(estimates.iter().all(|estimate| !estimate.lost), "{scene:?}");
        assert_within(&estimates[24].odom_from_sensor, &lidar.pose(first).inv_mul(&lidar.pose(first + 54)), 0.3, 1.0);
    }
}

on_both_backends!(a_gap_that_hides_a_corner_is_bridged_or_reported);
fn a_gap_that_hides_a_corner_is_bridged_or_reported(backend: Backend) {
    let lidar = lidar(Scene::Street, |_| ());
    assert!(lidar.pose(19).rotation.angle_to(&lidar.pose(50).rotation) > 1.5);
    let after = run((0..20).chain([50]).map(|index| lidar.scan(index)), backend)[20];
    if !after.lost {
        assert_within(&after.odom_from_sensor, &lidar.pose(0).inv_mul(&lidar.pose(50)), 0.3, 1.0);
    }
}

on_both_backends!(one_wrong_stamp_costs_neither_pose_nor_velocity);
fn one_wrong_stamp_costs_neither_pose_nor_velocity(backend: Backend) {
    let lidar = lidar(Scene::Street, |config| config.length = 1000.0);
    for wrong in [0, i64::MAX, lidar.scan(STRAIGHT + 3).stamp + 1] {
        let scan = |index| lidar.scan(STRAIGHT + index);
        let later = |scan: Scan| Scan { stamp: scan.stamp + if wrong == 0 { 1 << 60 } else { 0 }, ..scan };
        let scans = (0..7).map(|index| if index == 4 { Scan { stamp: wrong, ..scan(4) } } else { later(scan(index)) });
        for (index, estimate) in run(scans, backend).iter().enumerate().skip(1) {
            let truth = lidar.pose(STRAIGHT).inv_mul(&lidar.pose(STRAIGHT + index));
            assert_within(&estimate.odom_from_sensor, &truth, 0.3, 0.5);
            assert!((4.0..12.0).contains(&estimate.linear_velocity.x), "{wrong}: {}", estimate.linear_velocity);
        }
    }
}

on_both_backends!(corners_that_smear_the_sweep_do_not_lose_tracking);
fn corners_that_smear_the_sweep_do_not_lose_tracking(backend: Backend) {
    let lidar = lidar(Scene::Street, |config| (config.length, config.rate, config.columns) = (400.0, 5.0, 512));
    let estimates = run((0..70).map(|index| lidar.scan(index)), backend);
    assert!(estimates.iter().all(|estimate| !estimate.lost));
    assert_within(&estimates[69].odom_from_sensor, &lidar.pose(0).inv_mul(&lidar.pose(69)), 1.0, 1.0);
}

on_both_backends!(a_sudden_turn_or_tilt_is_found);
fn a_sudden_turn_or_tilt_is_found(backend: Backend) {
    let lidar = lidar(Scene::Rooms, |config| config.skew = false);
    for degrees in [[0.0, 0.0, 50.0], [0.0, 0.0, -110.0], [0.0, 0.0, 170.0], [20.0, -20.0, 0.0]] {
        let turn = Isometry3::rotation(Vector3::from(degrees.map(f64::to_radians)));
        let turned = |scan: Scan| {
            let back = turn.cast::<f32>().inverse();
            let points = scan.cloud.points().iter().map(|&point| back.transform_point(&point.into()).into());
            Scan { cloud: Cloud::new(points.collect()), ..scan }
        };
        let scans = (0..13).map(|index| if index < 10 { lidar.scan(index) } else { turned(lidar.scan(index)) });
        for (index, estimate) in run(scans, backend).iter().enumerate().skip(10) {
            assert!(!estimate.lost, "{degrees:?}");
            assert_within(&estimate.odom_from_sensor, &(lidar.pose(0).inv_mul(&lidar.pose(index)) * turn), 0.05, 0.5);
        }
    }
}

on_both_backends!(bad_scans_are_predicted_and_stay_out_of_the_map);
fn bad_scans_are_predicted_and_stay_out_of_the_map(backend: Backend) {
    let (lidar, mut odometry) = (lidar(Scene::Street, |config| config.length = 1000.0), start(backend));
    for index in STRAIGHT..STRAIGHT + 14 {
        let scan = lidar.scan(index);
        let bad = match index - STRAIGHT {
            5 => Some(Cloud::default()),
            6 => Some(Cloud::new(vec![[f32::NAN; 3]; 100])),
            7 => Some(Cloud::new(vec![[5.0, 0.0, 0.0]; 100])),
            8 => Some(fog(0).cloud),
            _ => None,
        };
        let is_bad = bad.is_some();
        let estimate = odometry.process(&Scan { cloud: bad.unwrap_or(scan.cloud), ..scan }).unwrap();
        assert_eq!((estimate.lost, estimate.fit.converged), (is_bad, !is_bad), "scan {index}");
        assert_within(&estimate.odom_from_sensor, &lidar.pose(STRAIGHT).inv_mul(&lidar.pose(index)), 0.5, 2.0);
    }
    assert!(odometry.local_map().unwrap().iter().all(|point| point[2] < 45.0));
}

on_both_backends!(a_new_scene_is_reported_and_starts_a_new_map);
fn a_new_scene_is_reported_and_starts_a_new_map(backend: Backend) {
    let lidar = lidar(Scene::Rooms, |_| ());
    let estimates = run([fog(0)].into_iter().chain((1..10).map(|index| lidar.scan(index))), backend);
    let lost: Vec<usize> = (0..10).filter(|&index| estimates[index].lost).collect();
    assert_eq!(lost, [1, 2, 3, 4]);
    let travelled = estimates[4].odom_from_sensor.inv_mul(&estimates[9].odom_from_sensor);
    assert_within(&travelled, &lidar.pose(4).inv_mul(&lidar.pose(9)), 0.05, 0.5);
}

on_both_backends!(a_bare_corridor_is_crossed_on_the_motion_model_or_a_prior);
fn a_bare_corridor_is_crossed_on_the_motion_model_or_a_prior(backend: Backend) {
    let lidar = lidar(Scene::Corridor, |config| config.rate = 5.0);
    let last = lidar.scan_count() - 1;
    let truth = |from: usize, to: usize| lidar.pose(from).inv_mul(&lidar.pose(to));
    let (mut alone, mut with_wheels) = (start(backend), start(backend));
    for index in 0..=last {
        let scan = lidar.scan(index);
        let unaided = alone.process(&scan).unwrap();
        let aided = with_wheels.process_with_prior(&scan, Some(truth(index.saturating_sub(1), index))).unwrap();
        if index == last {
            assert_within(&unaided.odom_from_sensor, &truth(0, last), 6.0, 2.0);
            assert_within(&aided.odom_from_sensor, &truth(0, last), 1.0, 2.0);
        }
    }
}

/// A hall with a pillar every 2.4 m on each side, seen from `x` along it. Its end wall, if any, tells the bays apart.
fn colonnade(stamp: i64, x: f32, has_end: bool) -> Scan {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(stamp as u64);
    let point = |index| {
        let [along, across, up] = [(); 3].map(|()| rng.random_range(-1.0..1.0f32));
        let side = across.signum();
        match index % 4 {
            0 => [15.0 * along, 5.0 * across, -1.5],
            1 => [15.0 * along, 5.0 * side, 1.5 * up],
            2 if has_end => [12.0 - x, 5.0 * across, 1.5 * up],
            _ => [2.4 * (6.0 * along).round() - x, 4.5 * side - across, 1.5 * up],
        }
    };
    Scan { stamp, cloud: Cloud::new((0..20_000).map(point).collect()) }
}

on_both_backends!(a_step_that_fits_two_places_is_flagged_and_its_covariance_covers_both);
fn a_step_that_fits_two_places_is_flagged_and_its_covariance_covers_both(backend: Backend) {
    let step = |x, has_end| run([colonnade(0, 0.0, has_end), colonnade(1_000_000_000, x, has_end)], backend)[1];
    for x in [-1.2, 0.6, 1.5, 2.0] {
        let unsure = step(x, false);
        assert!(unsure.degenerate && !unsure.fit.degenerate && !unsure.lost, "{x}");
        let error = unsure.odom_from_sensor.translation.x - f64::from(x);
        assert!(error.abs() < 3.0 * unsure.step_covariance.m11.sqrt(), "{x}: {error} m off");
    }
    // The next bay is nearer to the start.
    assert_within(&step(1.5, true).odom_from_sensor, &Isometry3::translation(1.5, 0.0, 0.0), 0.05, 0.5);
}
