//! Odometry's accuracy, on real and simulated scans.

use super::{STRAIGHT, assert_within, gap, lidar};
use crate::support::{on_both_backends, test_data};
use scantrack::cloud::Scan;
use scantrack::io::{read_poses, read_scans};
use scantrack::nalgebra::{Isometry3, Vector3};
use scantrack::odometry::{Estimate, Odometry, OdometryConfig};
use scantrack::sim::lidar::{Motion, Scene};
use scantrack::{Backend, absolute_trajectory_error};

pub fn start(backend: Backend) -> Odometry {
    Odometry::new(OdometryConfig::default(), backend).unwrap()
}

pub fn run(scans: impl IntoIterator<Item = Scan>, backend: Backend) -> Vec<Estimate> {
    let mut odometry = start(backend);
    scans.into_iter().map(|scan| odometry.process(&scan).unwrap()).collect()
}

fn run_real(name: &str, backend: Backend) -> Vec<Isometry3<f64>> {
    let scans = read_scans(test_data(&format!("lidar/{name}/scans")), None).unwrap().map(Result::unwrap);
    run(scans, backend).iter().map(|estimate| estimate.odom_from_sensor).collect()
}

on_both_backends!(
    #[cfg_attr(not(test_data), ignore = "needs the outside data")]
    real_sequences_follow_their_references
);
fn real_sequences_follow_their_references(backend: Backend) {
    for (name, metres) in [("kitti-00-thin", 0.32), ("ouster-128", 0.03)] {
        let reference = read_poses(test_data(&format!("lidar/{name}/poses.txt"))).unwrap().poses;
        let error = absolute_trajectory_error(&run_real(name, backend), &reference).unwrap();
        assert!(error <= metres, "{name}: ATE {error}");
    }
    for pose in run_real("norlab-still", backend) {
        assert_within(&pose, &Isometry3::identity(), 0.03, 0.2);
    }
}

on_both_backends!(
    #[cfg_attr(not(test_data), ignore = "needs the outside data")]
    a_gap_in_a_real_drive_is_bridged_or_reported
);
fn a_gap_in_a_real_drive_is_bridged_or_reported(backend: Backend) {
    let scans: Vec<Scan> =
        read_scans(test_data("lidar/kitti-00-thin/scans"), None).unwrap().map(Result::unwrap).collect();
    let reference = read_poses(test_data("lidar/kitti-00-thin/poses.txt")).unwrap().poses;
    for (first, after) in [(32, 69), (17, 65), (22, 80)] {
        let cut = || scans[first..first + 8].iter().chain([&scans[after]]).cloned();
        let timed = run(cut(), backend)[8];
        assert!(!timed.lost);
        assert_within(&timed.odom_from_sensor, &reference[first].inv_mul(&reference[after]), 1.0, 2.0);
        let untimed = cut().zip(0..).map(|(scan, index)| Scan { stamp: index * 100_000_000, ..scan });
        assert!(run(untimed, backend)[8].lost, "{first} to {after}");
    }
}

on_both_backends!(poses_and_velocities_refer_to_the_stamp_and_repeat);
fn poses_and_velocities_refer_to_the_stamp_and_repeat(backend: Backend) {
    // Under way from the first scan, which can only be deskewed in hindsight.
    let (lidar, indices) = (lidar(Scene::Street, |config| config.length = 1000.0), STRAIGHT..STRAIGHT + 20);
    let estimates = run(indices.clone().map(|index| lidar.scan(index)), backend);
    assert_eq!(estimates[0].odom_from_sensor, Isometry3::identity());
    for (estimate, index) in estimates.iter().zip(indices.clone()).skip(1) {
        assert!(estimate.fit.converged && !estimate.lost);
        assert_within(&estimate.odom_from_sensor, &lidar.pose(STRAIGHT).inv_mul(&lidar.pose(index)), 0.15, 0.5);
        assert!((estimate.linear_velocity - Vector3::x() * 10.0).norm() < 1.0, "{}", estimate.linear_velocity);
    }
    assert_eq!(run(indices.map(|index| lidar.scan(index)), backend), estimates);
}

#[test]
fn the_number_of_threads_does_not_change_a_pose() {
    let lidar = lidar(Scene::Rooms, |_| ());
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| run((0..12).map(|index| lidar.scan(index)), Backend::Cpu))
    });
    assert_eq!(one, three);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_prepares_the_same_points_as_the_cpu() {
    let lidar = lidar(Scene::Street, |config| (config.beams, config.columns) = (64, 1024));
    let [mut cuda, mut cpu] = [Backend::Cuda, Backend::Cpu].map(start);
    for index in 30..34 {
        let [on_cuda, on_cpu] = [&mut cuda, &mut cpu].map(|odometry| odometry.process(&lidar.scan(index)).unwrap());
        assert_within(&on_cuda.odom_from_sensor, &on_cpu.odom_from_sensor, 0.002, 0.02);
        let (on_cuda, on_cpu) = (cuda.keyframe_points().unwrap(), cpu.keyframe_points().unwrap());
        assert_eq!(on_cuda.len(), on_cpu.len());
        assert!(on_cuda.iter().zip(on_cpu).all(|(a, b)| (Vector3::from(*a) - Vector3::from(b)).norm() < 0.02));
    }
}

on_both_backends!(standing_still_neither_drifts_nor_grows_the_map);
fn standing_still_neither_drifts_nor_grows_the_map(backend: Backend) {
    let lidar = lidar(Scene::Rooms, |config| config.motion = Motion::Standstill);
    let estimates = run((0..100).map(|index| lidar.scan(index)), backend);
    assert_eq!(estimates.iter().filter(|estimate| estimate.keyframe).count(), 1);
    assert_within(&estimates[99].odom_from_sensor, &Isometry3::identity(), 0.01, 0.1);
}

on_both_backends!(the_map_stays_near_the_sensor_and_precise_far_from_the_origin);
fn the_map_stays_near_the_sensor_and_precise_far_from_the_origin(backend: Backend) {
    let lidar = lidar(Scene::Street, |config| (config.length, config.rate, config.skew) = (1500.0, 4.0, false));
    let mut config = OdometryConfig::default();
    config.max_range = 50.0;
    let [mut near, mut far] = [(); 2].map(|()| Odometry::new(config.clone(), backend).unwrap());
    let far_away = Isometry3::translation(5e6, -3e6, 0.0);
    assert!(far.reset(Isometry3::translation(f64::NAN, 0.0, 0.0)).is_err());
    far.reset(far_away).unwrap();
    let mut pose = Isometry3::identity();
    for index in 0..120 {
        pose = near.process(&lidar.scan(index)).unwrap().odom_from_sensor;
        if index < 10 {
            assert_within(&far.process(&lidar.scan(index)).unwrap().odom_from_sensor, &(far_away * pose), 0.002, 0.02);
        }
    }
    let truth = lidar.pose(0).inv_mul(&lidar.pose(119));
    assert!(truth.translation.vector.norm() > 260.0 && gap(&pose, &truth).0 < 3.0, "{:?}", gap(&pose, &truth));
    let map = near.local_map().unwrap();
    assert!(
        map.len() > 1000
            && map.iter().all(|point| (Vector3::from(*point).cast() - pose.translation.vector).norm() < 56.0)
    );
}

on_both_backends!(the_range_and_the_body_box_mask_points);
fn the_range_and_the_body_box_mask_points(backend: Backend) {
    let mut config = OdometryConfig::default();
    (config.min_range, config.max_range, config.voxel_size) = (2.0, 6.0, 0.01);
    (config.body_min, config.body_max) = ([-9.0, 0.0, -9.0], [9.0; 3]);
    let scan = lidar(Scene::Rooms, |config| config.skew = false).scan(0);
    let mut odometry = Odometry::new(config, backend).unwrap();
    odometry.process(&scan).unwrap();
    let kept = scan
        .cloud
        .points()
        .iter()
        .filter(|point| (2.0..6.0).contains(&Vector3::from(**point).norm()) && point[1] <= 0.0);
    assert_eq!(odometry.local_map().unwrap(), scantrack::cloud::thin(&kept.copied().collect::<Vec<_>>(), 0.01));
}

#[test]
fn a_setting_out_of_range_is_named() {
    let mut config = OdometryConfig::default();
    config.max_range = f32::NAN;
    assert!(Odometry::new(config, Backend::Cpu).err().unwrap().to_string().contains("`max_range`"));
}
