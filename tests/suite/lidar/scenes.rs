//! Odometry and registration on every kind of simulated scene, with the default settings.
//!
//! Each scene is tried with one seed, or with as many as `SCANTRACK_TEST_SEEDS` says.

mod drive;
mod imu_faults;

use crate::support::{json, on_both_backends, succeed};
use drive::{Drive, Pose, Run, Verdict, config, error_of, is_flagged};
use scantrack::Backend;
use scantrack::nalgebra::Vector3;
use scantrack::registration::{Method, RegistrationConfig, register};
use scantrack::sim::lidar::{LidarSimulator, Scene};

/// What a run must achieve, beside honest covariances.
#[derive(Clone, Copy)]
enum Goal {
    FollowsThePath,
    /// Follows the path or flags a scan, with the points shuffled and a tenth of them dropped.
    SurvivesShuffling,
    /// Under 2% of the scans.
    FlagsLittle,
    /// Every step that is over 0.3 m wrong.
    FlagsWrongSteps,
    Ate(f64),
    /// That ATE, from an IMU whose stamps are 60 or 100 ms late, or 100 ms early.
    AteWithLateStamps(f64),
    EndsWithin(f64),
    /// The position's error, along each axis.
    StaysWithinThreeSigma,
}
use Goal::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SCANTRACK_TEST_SEEDS").map_or(1, |count| count.parse().unwrap())
}

fn judge(verdict: &mut Verdict, goal: Goal, drive: &Drive, run: &Run, backend: Backend) {
    let (holds, fault) = match goal {
        FollowsThePath => {
            (run.follows_the_path(), format!("it leaves the path, and ends {:.2} m off", run.end_error()))
        }
        SurvivesShuffling => {
            let shuffled = drive.shuffled();
            let run = shuffled.run("lidar alone", None, backend);
            (run.follows_the_path() || run.flagged() > 0, "shuffled, it leaves the path unflagged".into())
        }
        FlagsLittle => (run.flagged() * 50 < run.estimates.len(), format!("{} scans are flagged", run.flagged())),
        FlagsWrongSteps => {
            let silent =
                run.steps().filter(|(estimate, error)| error.xyz().norm() > 0.3 && !is_flagged(estimate)).count();
            (silent == 0, format!("{silent} wrong steps are not flagged"))
        }
        Ate(most) => (run.ate() <= most, format!("ATE is {:.4} m, over {most}", run.ate())),
        AteWithLateStamps(most) => {
            let ates = [60, 100, -100].map(|milliseconds: i64| {
                let mut late = drive.imu.clone();
                for (arrival, sample) in &mut late.samples {
                    sample.stamp += milliseconds * 1_000_000;
                    *arrival = sample.stamp;
                }
                drive.run(&format!("IMU {milliseconds} ms late"), Some(&late), backend).ate()
            });
            (ates.iter().all(|ate| *ate <= most), format!("with late stamps ATE is {ates:.4?} m, over {most}"))
        }
        EndsWithin(most) => (run.end_error() <= most, format!("it ends {:.2} m off, over {most}", run.end_error())),
        StaysWithinThreeSigma => {
            let sigmas = run.errors().zip(&run.estimates).skip(1).flat_map(|(error, estimate)| {
                [0, 1, 2].map(|axis| error[axis].abs() / estimate.pose_covariance[(axis, axis)].sqrt())
            });
            let worst = sigmas.max_by(f64::total_cmp).unwrap();
            (worst <= 3.0, format!("a position is {worst:.1} σ off"))
        }
    };
    verdict.expect(holds, &run.name, fault);
}

fn check(scene: Scene, goals_alone: &[Goal], goals_with_imu: &[Goal], backend: Backend) {
    let mut verdict = Verdict::default();
    for drive in seeds().map(|seed| Drive::new(scene, seed)) {
        let (alone, fused) = (drive.run("lidar alone", None, backend), drive.run("IMU", Some(&drive.imu), backend));
        // Without an IMU the prior must allow for any motion, so its covariance may well be too wide.
        for (run, goals, least) in [(&alone, goals_alone, 0.02), (&fused, goals_with_imu, 0.2)] {
            goals.iter().for_each(|&goal| judge(&mut verdict, goal, &drive, run, backend));
            verdict.expect_honest(
                &run.name,
                least,
                run.steps().map(|(estimate, error)| (error, estimate.step_covariance)),
            );
        }
        let (with, without) = (fused.ate(), alone.ate());
        let is_no_worse = with <= (1.2 * without).max(without + 0.01);
        verdict.expect(is_no_worse, &fused.name, format!("ATE is {with:.4} m, and {without:.4} m without the IMU"));
        verdict.expect(
            fused.imu_fault().is_none(),
            &fused.name,
            format!("a sound IMU is blamed: {:?}", fused.imu_fault()),
        );
    }
    verdict.assert();
}

/// `name: Scene, [goals with the lidar alone], [goals with the IMU];`
macro_rules! scenes {
    ($($name:ident: $scene:ident, $alone:expr, $with_imu:expr;)*) => {$(
        fn $name(backend: Backend) {
            check(Scene::$scene, &$alone, &$with_imu, backend);
        }
        on_both_backends!($name);
    )*};
}

scenes! {
    street: Street, [FollowsThePath, FlagsLittle], [FollowsThePath, FlagsLittle];
    rooms: Rooms, [FollowsThePath, FlagsLittle], [FollowsThePath, FlagsLittle];
    passing_traffic: PassingTraffic, [FollowsThePath, SurvivesShuffling], [];
    queue_moves_off: QueueMovesOff, [FollowsThePath, SurvivesShuffling], [];
    planar_scanner: PlanarScanner, [FollowsThePath, SurvivesShuffling], [];
    own_roof: OwnRoof, [FollowsThePath, SurvivesShuffling], [];
    guard_rails: GuardRails, [FollowsThePath, SurvivesShuffling], [];
    narrow_cone: NarrowCone, [FollowsThePath, SurvivesShuffling], [];
    bare_tunnel: BareTunnel, [FlagsWrongSteps, SurvivesShuffling, StaysWithinThreeSigma], [EndsWithin(1.5), StaysWithinThreeSigma];
    gap_at_corner: GapAtCorner, [FlagsWrongSteps, SurvivesShuffling], [Ate(0.02)];
    swung: Swung, [], [Ate(0.01), AteWithLateStamps(0.02)];
    dome: Dome, [FollowsThePath], [Ate(0.01)];
    stairs: Stairs, [], [FollowsThePath];
    half_scans: HalfScans, [Ate(0.3)], [];
    fifth_scans: FifthScans, [Ate(0.3)], [];
    misses_at_max_range: MissesAtMaxRange, [Ate(0.3)], [];
}

/// Two clouds cannot tell what moved, nor do slices overlap, so those scenes are left out.
fn registration_knows_its_error(backend: Backend) {
    use Scene::*;
    const PAIRS: usize = 8;
    let guess = Pose::new(Vector3::new(0.15, 0.05, 0.0), Vector3::z() * 0.01);
    let mut verdict = Verdict::default();
    let scenes = [Street, Rooms, Corridor, BareTunnel, GuardRails, PlanarScanner, NarrowCone, Dome, Stairs];
    for (scene, seed) in seeds().flat_map(|seed| scenes.map(|scene| (scene, seed))) {
        let mut config = config(scene, seed);
        config.skew = false;
        let simulator = LidarSimulator::new(config).unwrap();
        let pair = |index: usize| {
            let truth = simulator.pose(index).inv_mul(&simulator.pose(index + 1));
            (simulator.scan(index + 1).cloud, simulator.scan(index).cloud, truth)
        };
        let pairs: Vec<_> = (1..=PAIRS).map(|place| pair(place * simulator.scan_count() / (PAIRS + 1))).collect();
        for method in [Method::Point, Method::Plane, Method::Gicp] {
            let mut settings = RegistrationConfig::default();
            settings.method = method;
            let errors = pairs.iter().map(|(source, target, truth)| {
                let fit = register(source, target, truth * guess, &settings, backend).unwrap();
                (error_of(&fit.target_from_source, truth), fit.covariance)
            });
            verdict.expect_honest(&format!("{scene:?}, seed {seed}, {method:?}"), 0.2, errors);
        }
    }
    verdict.assert();
}
on_both_backends!(registration_knows_its_error);

#[test]
fn register_says_when_the_clouds_leave_the_pose_open() {
    let (folder, mut config) = (tempfile::tempdir().unwrap(), config(Scene::BareTunnel, 0));
    config.skew = false;
    let simulator = LidarSimulator::new(config).unwrap();
    for (index, is_bare) in [(0, false), (120, true)] {
        let [source, target] = [index + 1, index].map(|index| {
            let path = folder.path().join(format!("{index}.ply"));
            scantrack::io::write_ply(&path, &simulator.scan(index).cloud).map(|()| path).unwrap()
        });
        assert_eq!(json(&[&"register", &source, &target, &"--json"])["degenerate"], is_bare);
        let log = String::from_utf8(succeed(&[&"register", &source, &target]).stderr).unwrap();
        assert_eq!(log.contains("leave part of the pose open"), is_bare, "{log}");
    }
}

#[test]
fn the_sample_is_what_its_command_makes() {
    let out = tempfile::tempdir().unwrap();
    succeed(&[&"simulate", &"lidar", &"--scans=40", &"--beams=16", &"--columns=288", &"--imu", &"--out", &out.path()]);
    for name in ["imu.csv", "imu_from_lidar.txt", "poses.txt", "times.txt"] {
        let [made, kept] = [out.path(), "data/lidar".as_ref()].map(|folder| {
            let text = std::fs::read_to_string(folder.join(name)).unwrap();
            text.split([',', ' ', '\n']).filter_map(|word| word.parse().ok()).collect::<Vec<f64>>()
        });
        assert!(made.len() == kept.len() && made.iter().zip(kept).all(|(a, b)| (a - b).abs() < 1e-5), "{name}");
    }
}
