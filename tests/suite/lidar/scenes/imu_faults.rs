//! An IMU that cannot be trusted gets one warning, and the lidar carries on.

use super::drive::{Drive, Imu, Pose, Verdict};
use crate::support::on_both_backends;
use scantrack::Backend;
use scantrack::nalgebra::Vector3;
use scantrack::odometry::ImuSample;
use scantrack::sim::lidar::Scene;
use tracing::Dispatch;

const SECOND: i64 = 1_000_000_000;

/// What `work` gives, and the warnings that it logs on this thread.
fn with_warnings<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    // While there is only one subscriber, other threads' having none can switch a warning off for good.
    let _second = Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish());
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(log.reopen().unwrap());
    let result = tracing::subscriber::with_default(subscriber.finish(), work);
    (result, std::fs::read_to_string(log).unwrap().lines().map(String::from).collect())
}

fn change_each(imu: &mut Imu, change: impl Fn(&mut ImuSample)) {
    imu.samples.iter_mut().for_each(|(_, sample)| change(sample));
}

type Fault = (&'static str, fn(&mut Imu));

const FAULTS: [Fault; 7] = [
    ("stops", |imu| imu.samples.retain(|(arrival, _)| *arrival < 4 * SECOND)),
    ("stutters", |imu| imu.samples.retain(|(arrival, _)| *arrival < 2 * SECOND || arrival % SECOND < SECOND / 2)),
    ("saturates", |imu| change_each(imu, |sample| sample.angular_velocity.apply(|rate| *rate = rate.clamp(-0.6, 0.6)))),
    ("sends NaN", |imu| {
        change_each(imu, |sample| sample.acceleration.x *= if sample.stamp > 4 * SECOND { f64::NAN } else { 1.0 })
    }),
    ("is on another clock", |imu| change_each(imu, |sample| sample.stamp += 1_700_000_000 * SECOND)),
    ("has a wrong mount", |imu| {
        imu.imu_from_lidar = imu.imu_from_lidar.map(|mount| mount * Pose::rotation(Vector3::x() * 1.5))
    }),
    ("has no known mount", |imu| imu.imu_from_lidar = None),
];

fn a_faulty_imu_gets_one_warning_and_the_lidar_carries_on(backend: Backend) {
    let (drive, mut verdict) = (Drive::new(Scene::Dome, 0), Verdict::default());
    for (fault, inflict) in FAULTS {
        let mut imu = drive.imu.clone();
        inflict(&mut imu);
        let (run, warnings) = with_warnings(|| drive.run(&format!("an IMU that {fault}"), Some(&imu), backend));
        verdict.expect(warnings.len() == 1 && warnings[0].contains("IMU"), &run.name, format!("warnings {warnings:?}"));
        let went_without = run.estimates.iter().filter(|estimate| !estimate.used_imu).count();
        verdict.expect(went_without > 0, &run.name, "it is used for every scan");
        // A clipped gyro is sound again whenever the turn is slow, as it is at the end.
        verdict.expect(run.imu_fault().is_some() || fault == "saturates", &run.name, "no fault is reported");
        verdict.expect(run.follows_the_path(), &run.name, "it leaves the path");
    }
    verdict.assert();
}
on_both_backends!(a_faulty_imu_gets_one_warning_and_the_lidar_carries_on);

fn a_mount_written_to_six_digits_is_accepted(backend: Backend) {
    let (drive, file) = (Drive::new(Scene::Dome, 0), tempfile::NamedTempFile::new().unwrap());
    let rows = drive.imu.imu_from_lidar.unwrap().to_matrix().transpose();
    std::fs::write(&file, rows.iter().map(|value| format!("{value:.6} ")).collect::<String>()).unwrap();
    let imu = Imu { imu_from_lidar: Some(scantrack::io::read_transform(&file).unwrap()), ..drive.imu.clone() };
    let (run, warnings) = with_warnings(|| drive.run("a rounded mount", Some(&imu), backend));
    assert!(warnings.is_empty() && run.follows_the_path(), "{warnings:?}");
    assert!(run.imu.unwrap().scans_used * 10 >= run.estimates.len() * 9);
}
on_both_backends!(a_mount_written_to_six_digits_is_accepted);
