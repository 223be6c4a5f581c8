use super::*;
use nalgebra::Vector6;

fn link(parent: &str, child: &str, stamp: Option<i64>, parent_from_child: Isometry3<f64>) -> Link {
    Link {
        parent: parent.into(),
        child: child.into(),
        stamp: stamp.unwrap_or(0),
        is_static: stamp.is_none(),
        parent_from_child,
    }
}

fn assert_close(a: Isometry3<f64>, b: Isometry3<f64>) {
    assert!((a.to_matrix() - b.to_matrix()).amax() < 1e-12, "{a} is not {b}");
}

fn mount() -> Isometry3<f64> {
    Isometry3::new(Vector3::new(0.8, -0.3, 1.5), Vector3::new(0.2, -0.4, 1.1))
}

#[test]
fn a_lookup_crosses_branches_and_interpolates() {
    let turret = |yaw| Isometry3::new(Vector3::new(yaw, 0.0, 0.0), Vector3::new(0.0, 0.0, yaw));
    let mut tree = FrameTree::default();
    tree.insert(link("/chassis", "base", None, mount()));
    tree.insert(link("chassis", "turret", Some(200), turret(1.0)));
    tree.insert(link("chassis", "turret", Some(100), turret(0.0)));
    tree.insert(link("turret", "/lidar", None, mount()));
    assert_close(tree.lookup("base", "lidar", Some(125)).unwrap(), mount().inverse() * turret(0.25) * mount());
    assert_close(tree.lookup("lidar", "base", None).unwrap(), mount().inverse() * turret(1.0).inverse() * mount());
    assert!(tree.lookup("base", "lidar", Some(201)).unwrap_err().contains("`turret` has not reached"));
    assert_close(tree.lookup("turret", "lidar", Some(201)).unwrap(), mount());
}

#[test]
fn an_unknown_frame_is_never_the_identity_and_a_cycle_ends() {
    let mut tree = FrameTree::default();
    assert!(tree.lookup("base", "lidar", None).is_err());
    tree.insert(link("a", "base", None, mount()));
    tree.insert(link("base", "a", None, mount()));
    assert!(tree.lookup("base", "lidar", None).unwrap_err().ends_with("TF holds base -> a, a -> base"));
}

#[test]
fn memory_is_bounded_and_time_may_begin_again() {
    let mut tree = FrameTree::default();
    tree.insert(link("base", "lidar", None, mount()));
    for index in 0..3000 {
        tree.insert(link("odom", "base", Some(index * RESTART), mount()));
        tree.insert(link("camera", &format!("marker{index}"), Some(index), mount()));
    }
    assert_eq!((tree.frames.len(), tree.frames["base"].samples.len()), (MAX_FRAMES, MAX_SAMPLES));
    tree.insert(link("odom", "base", Some(0), Isometry3::identity()));
    assert_close(tree.lookup("odom", "lidar", None).unwrap(), mount());
}

#[test]
fn twist_and_covariance_match_finite_differences() {
    const STEP: f64 = 1e-7;
    let (linear, angular) = (Vector3::new(1.0, 2.0, -0.5), Vector3::new(0.3, -0.2, 0.9));
    let base_step = mount() * Isometry3::new(linear * STEP, angular * STEP) * mount().inverse();
    let twist = twist_in_base(&mount(), &linear, &angular);
    assert!((twist.0 - base_step.translation.vector / STEP).norm() < 1e-5);
    assert!((twist.1 - base_step.rotation.scaled_axis() / STEP).norm() < 1e-5);

    let sensor = Isometry3::new(Vector3::new(5.0, 6.0, 7.0), Vector3::new(-0.7, 0.1, 0.4));
    let disturbed = Isometry3::from_parts(
        (sensor.translation.vector + linear * STEP).into(),
        UnitQuaternion::new(angular * STEP) * sensor.rotation,
    );
    let shift =
        ((disturbed * mount().inverse()).translation.vector - (sensor * mount().inverse()).translation.vector) / STEP;
    let [error, base_error] =
        [linear, shift].map(|linear| Vector6::from_iterator(linear.iter().chain(&angular).copied()));
    let covariance = covariance_in_base(&sensor, &mount(), &(error * error.transpose()));
    assert!((covariance - base_error * base_error.transpose()).amax() < 1e-5);
}
