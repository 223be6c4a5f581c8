use super::{file, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use scantrack::absolute_trajectory_error;
use scantrack::io::{read_poses, read_transform};
use scantrack::nalgebra::{Isometry3, Vector3};

const QUARTER_TURN: &str = "0 -1 0 1\n1 0 0 2\n0 0 1 3\n";

fn assert_is_quarter_turn(pose: Isometry3<f64>) {
    let expected = Isometry3::new(Vector3::new(1.0, 2.0, 3.0), Vector3::z() * 90_f64.to_radians());
    assert!((pose.to_matrix() - expected.to_matrix()).amax() < 1e-9, "{pose}");
}

#[test]
fn a_matrix_is_read_however_it_is_laid_out() {
    let forms = [
        QUARTER_TURN.to_owned(),
        format!("\u{feff}# T_target_source\r\n{QUARTER_TURN}0 0 0 1\n\n"),
        QUARTER_TURN.replace('\n', "\t"),
        QUARTER_TURN.replace(' ', ","),
        QUARTER_TURN.replace(' ', ", "),
    ];
    forms.iter().for_each(|form| assert_is_quarter_turn(read_transform(file(".txt", form)).unwrap()));
}

#[test]
fn a_matrix_that_is_no_rigid_transform_is_refused() {
    let faults = [
        ("1 0 0\n0 1 0\n0 0 1", "found 9 numbers"),
        ("1 0 0 0\n0 1 0 0\n0 0 1 0\n5 6 7 1", "the translation belongs in the last column"),
        ("2 0 0 0\n0 2 0 0\n0 0 2 0", "not a rotation"),
        ("1 0 0 0\n0 1 0 0\n0 0 -1 0", "not a rotation"),
        ("1 0 0 nan\n0 1 0 0\n0 0 1 0", "line 1: `nan` cannot be part of a pose"),
        ("1 0 0 0\n0 1 0 0,5\n0 0 1 0", "line 2: `0,5` is not a number"),
    ];
    for (content, cause) in faults {
        let message = read_transform(file(".txt", content)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn kitti_and_tum_lines_give_the_same_pose() {
    let (kitti, tum) = (QUARTER_TURN.replace('\n', " "), "1690309709.285305601 1 2 3 0 0 0.707 0.707");
    for (content, stamps) in [(kitti.as_str(), None), (tum, Some(vec![1_690_309_709_285_305_601]))] {
        let trajectory = read_poses(file(".txt", content)).unwrap();
        assert_is_quarter_turn(trajectory.poses[0]);
        assert_eq!(trajectory.stamps, stamps);
    }
    assert!(read_poses(file(".txt", format!("{kitti}\n{tum}"))).unwrap_err().to_string().contains("mixes"));
}

#[test]
fn a_header_tells_the_order_of_the_columns() {
    for content in [
        &b"time,x,y,z,qx,qy,qz,qw\n5,1,2,3,0,0,0.707,0.707\n"[..],
        b"Run 7\r\rtimestamp;tx;ty;tz;q_w;q_x;q_y;q_z\r5;1;2;3;0.707;0;0;0.707\r;;;;;;;\r",
        b"# \xb5 is Latin-1\n# t [s] x [m] y [m] z [m] qw qx qy qz\n5 1 2 3 0.707 0 0 0.707 # start\n",
        b",qx,qy,qz,qw,x,y,z,stamp\n0,0,0,0.707,0.707,1,2,3,5\n",
        b"# ground truth\n5 1 2 3 0 0 0.707 0.707\n",
    ] {
        let trajectory = read_poses(file(".csv", content)).unwrap();
        assert_is_quarter_turn(trajectory.poses[0]);
        assert_eq!(trajectory.stamps, Some(vec![5_000_000_000]));
    }
    let message = read_poses(file(".csv", "a,b,c,d,e,f,g,h\n5,1,2,3,0,0,0,1\n")).unwrap_err().to_string();
    assert!(message.contains("the columns are `a`, `b`"), "{message}");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_rigid_move_is_no_error_and_a_change_of_scale_is(
        positions in vec(prop::array::uniform3(-50.0..50.0), 1..20),
        shift in prop::array::uniform3(-1e6..1e6),
        turn in prop::array::uniform3(-3.0..3.0),
    ) {
        let path = |scale: f64| positions.iter().map(|&position| Isometry3::from(Vector3::from(position) * scale)).collect::<Vec<_>>();
        let moved: Vec<_> = path(1.0).iter().map(|pose| Isometry3::new(shift.into(), turn.into()) * pose).collect();
        let centre = positions.iter().map(|&position| Vector3::from(position)).sum::<Vector3<f64>>() / positions.len() as f64;
        let variance = positions.iter().map(|&position| (Vector3::from(position) - centre).norm_squared()).sum::<f64>() / positions.len() as f64;
        assert!(absolute_trajectory_error(&path(1.0), &moved).unwrap() < 1e-5);
        assert!((absolute_trajectory_error(&path(1.1), &moved).unwrap() - 0.1 * variance.sqrt()).abs() < 1e-5);
    }
}
