//! Tests of the kd-tree, registration and odometry.

mod kdtree;
mod odometry;
mod register_command;
mod registration;
mod robustness;
mod scenes;

use scantrack::nalgebra::Isometry3;
use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};

/// Metres and degrees between two poses.
fn gap(a: &Isometry3<f64>, b: &Isometry3<f64>) -> (f64, f64) {
    let between = a.inv_mul(b);
    (between.translation.vector.norm(), between.rotation.angle().to_degrees())
}

#[track_caller]
fn assert_within(a: &Isometry3<f64>, b: &Isometry3<f64>, metres: f64, degrees: f64) {
    let found = gap(a, b);
    assert!(found.0 <= metres && found.1 <= degrees, "{found:?} apart, not within ({metres}, {degrees})");
}

/// From this scan on, a street of 1000 m runs straight for a while.
const STRAIGHT: usize = 60;

/// A small lidar, so that tests are quick.
fn lidar(scene: Scene, adjust: impl FnOnce(&mut LidarConfig)) -> LidarSimulator {
    let mut config = LidarConfig::new(scene);
    config.columns = 256;
    adjust(&mut config);
    LidarSimulator::new(config).unwrap()
}
