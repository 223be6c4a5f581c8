//! MCAP, ROS 1 and SQLite bags, and the PointCloud2 and TF messages in them.
#![no_main]

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let suffix = match content.first() {
        Some(b'#') => ".bag",
        Some(b'S') => ".db3",
        Some(b'(') => ".mcap.zstd",
        _ => ".mcap",
    };
    let file = scantrack_fuzz::file(suffix, content);
    for scan in scantrack::io::read_scans(&file, None).into_iter().flatten().flatten() {
        assert!(scan.cloud.times().unwrap_or_default().iter().all(|time| time.abs() < 1.0));
        if let Ok(pose) = scantrack::io::base_from_lidar(file.path(), scan.stamp) {
            assert!(pose.to_matrix().iter().all(|value| value.is_finite()));
        }
    }
});
