//! Which loops are closed, and what they do to the path.

use super::*;
use crate::support::on_both_backends;
use scantrack::absolute_trajectory_error as ate;
use scantrack::nalgebra::Point3;
use scantrack::odometry::{Odometry, OdometryConfig};

fn loops_cut_the_error_of_a_two_kilometre_drive_threefold(backend: Backend) {
    let mut config = sparse(Scene::Street, 2000.0, 1);
    config.columns = 180;
    config.range_bias = 0.002;
    let simulator = LidarSimulator::new(config).unwrap();
    let mut odometry = Odometry::new(OdometryConfig::default(), backend).unwrap();
    let mut mapper = Mapper::new(SlamConfig::default(), backend).unwrap();
    let (mut truth, mut uncorrected) = (Vec::new(), Vec::new());
    for index in 0..simulator.scan_count() {
        let estimate = odometry.process(&simulator.scan(index)).unwrap();
        mapper.add(Observation::of(&mut odometry, &estimate).unwrap()).unwrap();
        truth.push(simulator.pose(index));
        uncorrected.push(estimate.odom_from_sensor);
    }
    let map = mapper.finish().unwrap();
    let (before, after) = (ate(&uncorrected, &truth).unwrap(), ate(map.path(), &truth).unwrap());
    println!("ATE {before:.3} m without loops, {after:.3} m with {}", map.loops().len());
    assert!(3.0 * after < before);
    assert!(worst_loop_error(&map, &truth) < 0.2);
}
on_both_backends!(loops_cut_the_error_of_a_two_kilometre_drive_threefold);

#[test]
fn a_loop_is_found_after_drifting_far_out_of_sight() {
    let drive = Drive::new(sparse(Scene::Street, 800.0, 2), 4e-4);
    assert!(distance(drive.odometry.last().unwrap(), drive.truth.last().unwrap()) > 30.0);
    let map = drive.map(Backend::Cpu);
    assert!(!map.loops().is_empty() && worst_loop_error(&map, &drive.truth) < 0.2);
    assert!(5.0 * ate(map.path(), &drive.truth).unwrap() < ate(&drive.odometry, &drive.truth).unwrap());
    for (mapped, real) in map.path().windows(2).zip(drive.truth.windows(2)) {
        assert!(distance(&mapped[0].inv_mul(&mapped[1]), &real[0].inv_mul(&real[1])) < 0.1, "the path has a step");
    }
}

#[test]
fn loops_are_found_from_the_opposite_direction() {
    let drive = Drive::new(sparse(Scene::Street, 800.0, 3), 0.0);
    let mut mapper = Mapper::new(SlamConfig::default(), Backend::Cpu).unwrap();
    let (turned, mut truth) = (Pose::rotation(Vector3::z() * std::f64::consts::PI), Vec::new());
    for (count, index) in (0..70).chain((0..70).rev()).enumerate() {
        let sensor_from_forwards = if count < 70 { Pose::identity() } else { turned };
        let scan = drive.simulator.scan(index);
        let points = scan.cloud.points().iter().map(|&p| (sensor_from_forwards.cast::<f32>() * Point3::from(p)).into());
        truth.push(drive.truth[index] * sensor_from_forwards);
        let drift = Pose::translation(0.0, 0.02 * count as f64, 0.02 * count as f64);
        mapper.add(Observation::new(count as i64, drift * truth[count], points.collect()).unwrap()).unwrap();
    }
    let map = mapper.finish().unwrap();
    assert!(map.loops().len() >= 4, "{map:?}");
    assert!(distance(&map.path()[0], &map.path()[139]) < 0.3);
}

fn look_alike_rooms_give_no_false_loop(backend: Backend) {
    for (length, drift) in [(70.0, 5e-4), (250.0, 0.0), (250.0, 5e-4)] {
        let drive = Drive::new(sparse(Scene::LookAlikeRooms, length, 4), drift);
        let map = drive.map(backend);
        assert!(worst_loop_error(&map, &drive.truth) < 0.2, "{length} m, drift {drift}: {:?}", map.loops());
        assert!(!map.loops().is_empty() || drift * length > 0.1, "the true loop of {length} m was missed");
    }
}
on_both_backends!(look_alike_rooms_give_no_false_loop);

#[test]
fn identical_storeys_stay_apart() {
    let drive = Drive::new(sparse(Scene::Rooms, 70.0, 5), 0.0);
    let mut mapper = Mapper::new(SlamConfig::default(), Backend::Cpu).unwrap();
    for index in 0..3 * drive.truth.len() {
        let climbed = Pose::translation(0.0, 0.0, 0.035 * index as f64);
        mapper.add(drive.observation(index, climbed * drive.simulator.pose(index))).unwrap();
    }
    assert_eq!(mapper.finish().unwrap().loops(), [[0; 2]; 0]);
}

#[test]
fn a_bare_corridor_walked_twice_is_not_shortened() {
    let drive = Drive::new(sparse(Scene::Corridor, 60.0, 6), 0.0);
    let there_and_back: Vec<usize> = (0..drive.truth.len()).chain((0..drive.truth.len()).rev()).collect();
    let mut mapper = Mapper::new(SlamConfig::default(), Backend::Cpu).unwrap();
    there_and_back.iter().for_each(|&index| mapper.add(drive.observation(index, drive.truth[index])).unwrap());
    let map = mapper.finish().unwrap();
    for (pose, &index) in map.path().iter().zip(&there_and_back) {
        assert!(distance(pose, &drive.truth[index]) < 0.1, "scan {index}");
    }
}

#[test]
fn the_map_does_not_depend_on_timing_or_snapshots() {
    let drive = Drive::new(sparse(Scene::Rooms, 30.0, 7), 2e-3);
    let mut mapper = Mapper::new(SlamConfig::default(), Backend::Cpu).unwrap();
    for (index, pose) in drive.odometry.iter().enumerate() {
        mapper.add(drive.observation(index, *pose)).unwrap();
        assert_eq!(mapper.snapshot().wait().unwrap().path().len(), index + 1);
    }
    let status = mapper.status();
    let (last, truth) = (drive.odometry.last().unwrap(), drive.truth.last().unwrap());
    assert!(status.loops > 0 && distance(&(status.map_from_odom * last), truth) < 0.5 * distance(last, truth));
    let (watched, unwatched) = (mapper.finish().unwrap(), drive.map(Backend::Cpu));
    assert!(watched.path() == unwatched.path() && watched.cloud() == unwatched.cloud());
}

#[test]
fn degenerate_keyframes_leave_the_path_as_it_is() {
    let line = (0..500).map(|index| [index as f32 * 0.01, 1.0, 0.0]).collect();
    let plane = (0..2500).map(|index| [(index % 50) as f32 * 0.1, (index / 50) as f32 * 0.1, -1.0]).collect();
    for points in [vec![], vec![[f32::NAN; 3]], vec![[1e30; 3]], vec![[1.0; 3]; 500], line, plane] {
        let path: Vec<Pose> = (0..40).map(|index| Pose::translation(f64::from(index % 20), 0.0, 0.0)).collect();
        let mut mapper = Mapper::new(SlamConfig::default(), Backend::Cpu).unwrap();
        path.iter().for_each(|&pose| mapper.add(Observation::new(0, pose, points.clone()).unwrap()).unwrap());
        let map = mapper.finish().unwrap();
        assert!(map.loops().is_empty() && map.path().iter().zip(&path).all(|(a, b)| distance(a, b) < 1e-6));
        map.grid(&Default::default()).unwrap();
    }
}
