//! Pose files, matrices and stamps.
#![no_main]

use scantrack::io::{read_poses, read_transform};

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let file = scantrack_fuzz::file(".txt", content);
    let poses = read_poses(&file).unwrap_or_default().poses;
    for pose in poses.iter().chain(&read_transform(&file)) {
        assert!(pose.to_matrix().iter().all(|value| value.is_finite()));
    }
    if let Ok(error) = scantrack::absolute_trajectory_error(&poses, &poses.iter().rev().copied().collect::<Vec<_>>()) {
        assert!(error.is_finite());
    }
});
