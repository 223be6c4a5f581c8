//! `scantrack doctor`.

use crate::support::{command, fail, json};
use serde_json::Value;

fn statuses(report: &Value) -> Vec<&str> {
    report["checks"].as_array().unwrap().iter().map(|check| check["status"].as_str().unwrap()).collect()
}

#[test]
fn without_a_gpu_it_says_why_and_checks_the_cpu() {
    let doctor = |flag: &str| command(&[&"doctor", &flag]).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    let output = doctor("--json");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && report["no_gpu"].is_string() && report["remedy"].is_string(), "{report}");
    assert_eq!(report["backend"], "cpu");
    assert_eq!(statuses(&report), ["skipped", "skipped", "skipped", "ok", "ok"]);

    let demanded = doctor("--backend=cuda");
    assert_eq!(demanded.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&demanded.stdout).contains("remedy:"));
    assert!(String::from_utf8_lossy(&demanded.stderr).contains("no usable GPU"));
}

#[test]
fn an_unreadable_image_is_named() {
    assert!(fail(&[&"doctor", &"--image", &"missing.png"]).contains("missing.png: "));
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_passes_every_check_with_the_built_in_image_and_a_users() {
    let report = json(&[&"doctor", &"--json"]);
    assert_eq!((statuses(&report), report["backend"].as_str()), (vec!["ok"; 5], Some("cuda")));
    assert!(report["device"]["name"].is_string());

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("photo.png");
    image::RgbImage::from_fn(37, 3, |x, y| [x as u8, y as u8, 200].into()).save(&path).unwrap();
    let report = json(&[&"doctor", &"--json", &"--image", &path]);
    assert_eq!(report["checks"][2]["detail"], format!("{} bytes came back unchanged", 37 * 3 * 4 * 2));
}
