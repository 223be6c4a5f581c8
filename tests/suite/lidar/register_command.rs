//! `scantrack register`.

use super::lidar;
use crate::support::{fail, json, succeed};
use scantrack::sim::lidar::Scene;
use std::fs;
use std::path::{Path, PathBuf};

/// A room's scan moved by `offset`, as doubles in text.
fn room(folder: &Path, name: &str, offset: [f64; 3]) -> PathBuf {
    let scan = lidar(Scene::Rooms, |config| config.skew = false).scan(0);
    let points = scan.cloud.points();
    let mut text = format!("ply\nformat ascii 1.0\nelement vertex {}\n", points.len());
    text += "property double x\nproperty double y\nproperty double z\nend_header\n";
    for point in points {
        let [x, y, z] = [0, 1, 2].map(|axis| f64::from(point[axis]) + offset[axis]);
        text += &format!("{x} {y} {z}\n");
    }
    fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

#[test]
fn prints_four_rows_or_json() {
    let folder = tempfile::tempdir().unwrap();
    let (source, target) = (room(folder.path(), "a.ply", [0.0; 3]), room(folder.path(), "b.ply", [0.2, -0.1, 0.0]));
    let text = String::from_utf8(succeed(&[&"register", &source, &target, &"--queue", &"1,2,8"]).stdout).unwrap();
    let rows: Vec<Vec<f64>> =
        text.lines().map(|row| row.split(' ').map(|value| value.parse().unwrap()).collect()).collect();
    assert!((rows[0][3] - 0.2).abs() < 0.005 && (rows[1][3] + 0.1).abs() < 0.005 && rows[3] == [0.0, 0.0, 0.0, 1.0]);

    let report = json(&[&"register", &source, &target, &"--method", &"gicp", &"--json"]);
    assert!((report["transform"][0][3].as_f64().unwrap() - 0.2).abs() < 0.005);
    assert!(
        report["converged"] == true
            && report["inliers"].as_u64() > Some(1000)
            && report["iterations"].as_u64() > Some(0)
    );
    assert!(report["rmse"].as_f64() < Some(0.05) && report["covariance"][5][5].as_f64() > Some(0.0));
}

#[test]
fn map_coordinates_keep_their_millimetres_given_an_initial_pose() {
    let folder = tempfile::tempdir().unwrap();
    let source = room(folder.path(), "a.ply", [0.0; 3]);
    let target = room(folder.path(), "b.ply", [456_789.123, 5_432_109.876, 300.0]);
    assert_eq!(json(&[&"register", &source, &target, &"--json"])["converged"], false);

    let initial = folder.path().join("initial.txt");
    fs::write(&initial, "1 0 0 456789\n0 1 0 5432110\n0 0 1 300\n").unwrap();
    let report = json(&[&"register", &source, &target, &"--initial", &initial, &"--json"]);
    assert!((report["transform"][1][3].as_f64().unwrap() - 5_432_109.876).abs() < 0.005, "{report}");
}

#[test]
fn faults_name_their_file_or_parameter() {
    let folder = tempfile::tempdir().unwrap();
    let (good, bad) = (room(folder.path(), "a.ply", [0.0; 3]), room(folder.path(), "nan.ply", [f64::NAN; 3]));
    assert!(fail(&[&"register", &good, &bad]).contains("nan.ply: there are no usable points"));
    assert!(fail(&[&"register", &good, &good, &"--queue", &"65"]).contains("`queue`"));
}
