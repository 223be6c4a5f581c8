//! The lidar simulator, against the geometry of its corridor.

use super::*;
use scantrack::nalgebra::Point3;
use scantrack::sim::lidar::Motion;

#[test]
fn points_lie_on_the_walls_from_the_pose_at_their_own_time() {
    let mut config = LidarConfig::new(Scene::Corridor);
    (config.motion, config.range_noise, config.columns) = (Motion::FastRotation, 0.0, 100);
    let scan = LidarSimulator::new(config.clone()).unwrap().scan(230);
    // At a thousand scans a second there is a true pose for each column.
    config.rate = 1000.0;
    let dense = LidarSimulator::new(config).unwrap();
    let off_surface = |pose: Pose, point: [f32; 3]| {
        let world = pose * Point3::from(point).cast::<f64>();
        (world.y.abs() - 1.1).abs().min(world.z.abs()).min((world.z - 3.0).abs())
    };
    let timed = || scan.cloud.points().iter().zip(scan.cloud.times().unwrap());
    assert!(timed().count() > 3000);
    assert!(timed().all(|(&p, time)| off_surface(dense.pose(23_000 + (time * 1e3).round() as usize), p) < 1e-3));
    assert!(timed().any(|(&point, _)| off_surface(dense.pose(23_000), point) > 0.1));
}

#[test]
fn a_seed_repeats_and_noise_has_the_stated_size() {
    let mut config = LidarConfig::new(Scene::Rooms);
    config.motion = Motion::Standstill;
    let [first, again] = [(); 2].map(|()| LidarSimulator::new(config.clone()).unwrap());
    assert_eq!(first.scan(3), again.scan(3));
    assert_eq!(first.pose(0), first.pose(50));
    let ranges = |index| first.scan(index).cloud.points().iter().map(|&p| Vector3::from(p).norm()).collect::<Vec<_>>();
    let squares: Vec<f32> = ranges(0).iter().zip(ranges(1)).map(|(a, b)| (a - b).powi(2) / 2.0).collect();
    assert!(((squares.iter().sum::<f32>() / squares.len() as f32).sqrt() - config.range_noise).abs() < 1e-3);
}
