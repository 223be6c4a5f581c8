//! Finding a later run in a map.

use super::*;
use crate::support::on_both_backends;
use scantrack::slam::Localizer;

/// An odometry frame that has nothing to do with the map's.
fn elsewhere() -> Pose {
    Pose::new(Vector3::new(500.0, -80.0, 7.0), Vector3::new(0.05, 0.0, 2.0))
}

fn localizer(map: &Map, backend: Backend) -> Localizer {
    Localizer::new(map.clone(), SlamConfig::default(), backend).unwrap()
}

/// The error of each scan's pose, where it was found.
fn errors(localizer: &mut Localizer, drive: &Drive, scans: std::ops::Range<usize>) -> Vec<Option<f64>> {
    let error = |index: usize| {
        let odom_from_sensor = elsewhere() * drive.odometry[index];
        let map_from_odom = localizer.add(drive.observation(index, odom_from_sensor)).unwrap();
        map_from_odom.map(|map_from_odom| distance(&(map_from_odom * odom_from_sensor), &drive.truth[index]))
    };
    scans.map(error).collect()
}

fn a_run_the_other_way_is_found_without_a_pose(backend: Backend) {
    for (scene, length) in [(Scene::Street, 300.0), (Scene::Rooms, 70.0)] {
        let mut config = sparse(scene, length, 11);
        let map = Drive::new(config.clone(), 0.0).map(backend);
        config.reversed = true;
        let back = Drive::new(config, 2e-3);
        for start in [5, 35, 65, 90] {
            let errors = errors(&mut localizer(&map, backend), &back, start..start + 10);
            assert!(errors[4..].iter().all(Option::is_some), "{scene:?} from {start}: {errors:?}");
            assert!(errors.iter().flatten().all(|&error| error < 0.2), "{scene:?} from {start}: {errors:?}");
        }
    }
}
on_both_backends!(a_run_the_other_way_is_found_without_a_pose);

#[test]
fn scans_from_somewhere_else_are_not_found() {
    for (scene, length) in [(Scene::Street, 300.0), (Scene::Rooms, 70.0)] {
        let map = Drive::new(sparse(scene, length, 12), 0.0).map(Backend::Cpu);
        let errors = errors(&mut localizer(&map, Backend::Cpu), &Drive::new(sparse(scene, length, 13), 0.0), 0..8);
        assert_eq!(errors, [None; 8], "{scene:?}");
    }
}

#[test]
fn look_alike_rooms_need_a_rough_pose() {
    let mut config = sparse(Scene::LookAlikeRooms, 120.0, 14);
    let mut localizer = localizer(&Drive::new(config.clone(), 0.0).map(Backend::Cpu), Backend::Cpu);
    (config.rate, config.columns) = (2.1, 250);
    let drive = Drive::new(config, 0.0);
    assert_eq!(errors(&mut localizer, &drive, 32..36), [None; 4]);
    // As from RViz: on the floor, and some way off.
    localizer.set_pose(drive.truth[36] * Pose::new(Vector3::new(1.0, -0.8, -1.1), Vector3::z() * 0.4));
    let errors = errors(&mut localizer, &drive, 36..50);
    assert!(errors.iter().all(|error| error.is_some_and(|error| error < 0.1)), "{errors:?}");
}

#[test]
fn a_kidnapped_sensor_is_found_again() {
    let mut drive = Drive::new(sparse(Scene::Street, 300.0, 15), 0.0);
    let mut localizer = localizer(&drive.map(Backend::Cpu), Backend::Cpu);
    assert!(errors(&mut localizer, &drive, 0..5)[4].is_some());
    let unnoticed = drive.odometry[5] * drive.odometry[60].inverse();
    drive.odometry.iter_mut().for_each(|pose| *pose = unnoticed * *pose);
    let errors = errors(&mut localizer, &drive, 60..68);
    assert!(errors[4..].iter().all(|error| error.is_some_and(|error| error < 0.2)), "{errors:?}");
}
