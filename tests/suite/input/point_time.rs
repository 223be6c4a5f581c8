//! The unit and origin of per-point time, in the cases that are easy to get wrong.

/// The times read from one scan with this stamp, whose points have these values in a field of this PCD type and size.
/// The scan ends in a point with no return, whose time is 0.
fn times(stamp: &str, (kind, size): (char, u8), values: [&str; 2]) -> Option<[f32; 2]> {
    let folder = tempfile::tempdir().unwrap();
    let header = format!("FIELDS x y z timestamp\nSIZE 4 4 4 {size}\nTYPE F F F {kind}\nPOINTS 3\nDATA ascii");
    std::fs::write(folder.path().join("0.pcd"), format!("{header}\n1 0 0 {}\n0 1 0 {}\n0 0 0 0", values[0], values[1]))
        .unwrap();
    std::fs::write(folder.path().join("times.txt"), stamp).unwrap();
    let scan = scantrack::io::read_scans(folder.path(), None).unwrap().next().unwrap().unwrap();
    scan.cloud.times().map(|times| [times[0], times[1]].map(|time| (time * 1e5).round() / 1e5))
}

const F32: (char, u8) = ('F', 4);
const F64: (char, u8) = ('F', 8);
const UNIX: &str = "1700000000.5";

#[test]
fn the_unit_is_told_from_the_length_of_the_sweep() {
    for end in ["0.1", "100", "100000", "100000000"] {
        assert_eq!(times(UNIX, F32, ["0", end]), Some([0.0, 0.1]));
    }
    assert_eq!(times(UNIX, ('I', 4), ["-50000000", "50000000"]), Some([-0.05, 0.05]));
}

#[test]
fn absolute_times_count_from_the_stamp_wherever_it_lies_in_the_sweep() {
    assert_eq!(times(UNIX, F64, ["1700000000.4", "1700000000.5"]), Some([-0.1, 0.0]));
    assert_eq!(times(UNIX, F64, ["1700000000.53", "1700000000.43"]), Some([0.03, -0.07]));
    assert_eq!(times(UNIX, ('U', 8), ["1700000000510000000", "1700000000610000000"]), Some([0.01, 0.11]));
}

#[test]
fn another_clock_counts_from_the_first_point() {
    // As when the lidar keeps TAI and the host UTC.
    assert_eq!(times(UNIX, F64, ["1700000037.5", "1700000037.6"]), Some([0.0, 0.1]));
}

#[test]
fn simulated_time_near_zero_is_told_from_relative_time() {
    assert_eq!(times("0.1", F64, ["0.1", "0.199"]), Some([0.0, 0.099]));
    assert_eq!(times("0.1", F64, ["0.001", "0.1"]), Some([0.001, 0.1]));
    assert_eq!(times("0.2", F64, ["0.1", "0.2"]), Some([-0.1, 0.0]));
}

#[test]
fn times_that_cannot_be_trusted_turn_deskew_off() {
    assert_eq!(times(UNIX, F32, ["0", "0"]), None);
    assert_eq!(times(UNIX, F32, ["0", "1"]), None);
    assert_eq!(times(UNIX, F32, ["nan", "inf"]), None);
    assert_eq!(times(UNIX, F32, ["1700000000", "1700000128"]), None);
    assert_eq!(times(UNIX, F64, ["0", "1700000000.5"]), None);
}
