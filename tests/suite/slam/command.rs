//! `slam` and `localize` as commands, on simulated and on recorded scans.

use super::*;
use crate::support::{fail, json, succeed, test_data};
use scantrack::io::read_poses;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

fn simulate(out: PathBuf, options: &str) -> PathBuf {
    let words = "simulate lidar --scene rooms --length 30 --rate 3 --beams 16 --columns 256".split(' ');
    let status = crate::support::command(&[]).args(words.chain(options.split(' '))).arg("--out").arg(&out).output();
    assert!(status.unwrap().status.success());
    out
}

fn poses(folder: &Path) -> Vec<Pose> {
    read_poses(folder.join("poses_kitti.txt")).unwrap().poses
}

fn localize(scans: &Path, map: &Path, out: &Path) -> Value {
    json(&[&"localize", &scans, &"--map", &map, &"--out", &out, &"--json"])
}

#[test]
fn simulated_scans_do_not_depend_on_the_threads() {
    let folder = tempfile::tempdir().unwrap();
    let last_scans = ["1", "3"].map(|threads| {
        let out = folder.path().join(threads);
        let report =
            json(&[&"simulate", &"lidar", &"--out", &out, &"--scans", &"4", &"--threads", &threads, &"--json"]);
        assert_eq!(report["scans"], 4);
        fs::read(out.join("scans/000003.ply")).unwrap()
    });
    assert!(last_scans[0] == last_scans[1]);
}

fn the_map_does_not_depend_on_the_threads(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let (scans, backend) = (simulate(folder.path().join("round"), "--seed 2").join("scans"), backend.to_string());
    let [one, many] = ["1", "8"].map(|threads| {
        let out = folder.path().join(threads);
        succeed(&[&"slam", &scans, &"--out", &out, &"--labels", &"--backend", &backend, &"--threads", &threads]);
        ["poses_kitti.txt", "map.ply", "map.pgm", "labels/000020.label"].map(|name| fs::read(out.join(name)).unwrap())
    });
    assert!(one == many);
}
crate::support::on_both_backends!(the_map_does_not_depend_on_the_threads);

#[test]
fn a_simulated_round_is_mapped_and_found_again() {
    let folder = tempfile::tempdir().unwrap();
    let [map, out, initial] = ["map", "out", "initial.txt"].map(|name| folder.path().join(name));
    let round = simulate(folder.path().join("round"), "--seed 1");
    let truth = read_poses(round.join("poses.txt")).unwrap().poses;
    let summary = json(&[&"slam", &round.join("scans"), &"--out", &map, &"--json"]);
    assert!(!summary["loops"].as_array().unwrap().is_empty());
    assert!(scantrack::absolute_trajectory_error(&poses(&map), &truth).unwrap() < 0.1);
    for name in ["map.ply", "map.pgm", "map.yaml", "graph.g2o", "overview.png", "poses_tum.txt"] {
        assert!(map.join(name).metadata().unwrap().len() > 50, "{name}");
    }

    let again = simulate(folder.path().join("again"), "--seed 1 --scans 12").join("scans");
    let follows_the_map = || poses(&out).iter().zip(poses(&map)).all(|(a, b)| distance(a, &b) < 0.15);
    let summary = localize(&again, &map, &out);
    assert!(summary["locked_at"] == 0 && summary["relocalized_scans"] == serde_json::json!([]));
    assert!(follows_the_map() && summary["confidence"].as_f64().unwrap() >= 0.99);
    fs::write(&initial, "1 0 0 0.7\n0 1 0 -0.5\n0 0 1 0\n").unwrap();
    succeed(&[&"localize", &again, &"--map", &map, &"--out", &out, &"--initial", &initial]);
    assert!(follows_the_map());

    let summary = localize(Path::new("data/lidar/scans"), &map, &out);
    assert_eq!(summary["found"], false);
    assert!(summary["confidence"].as_f64().unwrap() < 0.5);
    assert_eq!(summary["unlocalized_scans"].as_array().unwrap().len(), 40);
    assert!(poses(&out).iter().all(|pose| *pose == Pose::identity()));

    assert!(fail(&[&"localize", &again, &"--map", &map, &"--out", &map]).contains("choose another folder"));
    assert!(fail(&[&"localize", &again, &"--map", &round, &"--out", &out]).contains("map.json"));
    assert!(fail(&[&"simulate", &"lidar", &"--out", &round]).contains("already holds files"));
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs the outside data")]
fn odd_kitti_scans_are_found_in_a_map_of_even_ones() {
    let folder = tempfile::tempdir().unwrap();
    let [even, odd, map, out] = ["even", "odd", "map", "out"].map(|name| folder.path().join(name));
    let entries = fs::read_dir(test_data("lidar/kitti-00-thin/scans")).unwrap();
    let mut scans: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    scans.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    for (subset, indices) in [(&even, (0..=100).step_by(2)), (&odd, (61..=81).step_by(2))] {
        fs::create_dir(subset).unwrap();
        for scan in indices.map(|index| &scans[index]) {
            fs::copy(scan, subset.join(scan.file_name().unwrap())).unwrap();
        }
    }
    assert_eq!(json(&[&"slam", &even, &"--out", &map, &"--json"])["loops"], serde_json::json!([]));
    assert_eq!(localize(&odd, &map, &out)["locked_at"], 0);
    for (found, around) in poses(&out).iter().zip(poses(&map)[30..].windows(2)) {
        assert!(distance(found, &around[0].lerp_slerp(&around[1], 0.5)) < 0.2);
    }
    assert_eq!(localize(&test_data("lidar/ouster-128/scans"), &map, &out)["found"], false);
}
