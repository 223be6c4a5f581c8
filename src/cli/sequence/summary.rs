//! summary.json, and the same in a few lines of text.

use super::reference::Accuracy;
use super::{Run, State};
use crate::Backend;
use crate::cli::signals;
use crate::evaluation;
use crate::io::lidar_settings::LidarSettings;
use crate::odometry::ImuReport;
use crate::timing::ComputeMs;
use nalgebra::{Isometry3, Vector3};
use serde::Serialize;
use serde_json::Value;

/// Scans are numbered from 0, as the lines of the pose files are.
#[derive(Serialize)]
pub(super) struct Summary<'a> {
    backend: Backend,
    scans: usize,
    pub interrupted: bool,
    path_length_m: f64,
    compute_ms: ComputeMs,
    throughput_ms: f64,
    wall_s: f64,
    #[serde(flatten)]
    accuracy: Option<&'a Accuracy>,
    #[serde(flatten)]
    further: Value,
    imu: Option<ImuUse<'a>>,
    prior: Option<PriorUse<'a>>,
    corrupt_scans: Vec<CorruptScan<'a>>,
    lost_scans: Vec<usize>,
    degenerate_scans: Vec<usize>,
    map_restarts: &'a [usize],
    unconverged_scans: Vec<usize>,
    unlocalized_scans: Vec<usize>,
    settings: &'a LidarSettings,
}

#[derive(Serialize)]
struct CorruptScan<'a> {
    scan: usize,
    error: &'a str,
}

#[derive(Serialize)]
struct ImuUse<'a> {
    source: &'a str,
    #[serde(flatten)]
    report: ImuReport,
}

impl<'a> ImuUse<'a> {
    fn of(run: &'a Run, poses: &[Option<Isometry3<f64>>]) -> Option<Self> {
        let mut report = run.odometry.imu_report().filter(|report| report.scans_used > 0)?;
        // Gravity is estimated in the odom frame as it has drifted, so the latest correction applies.
        let placed = poses.iter().zip(&run.steps).rev().find_map(|(pose, step)| {
            Some((pose.as_ref()? * step.base_from_sensor * step.odom_from_sensor.inverse()).rotation)
        });
        report.gravity_direction = (placed.unwrap_or_default() * Vector3::from(report.gravity_direction)).into();
        Some(Self { source: run.motion.imu_name.as_ref()?, report })
    }
}

#[derive(Serialize)]
struct PriorUse<'a> {
    source: &'a str,
    scans_used: usize,
}

impl<'a> Summary<'a> {
    pub fn new(run: &'a Run, poses: &[Option<Isometry3<f64>>], accuracy: Option<&'a Accuracy>, further: Value) -> Self {
        let states = || run.steps.iter().map(|step| &step.state).enumerate();
        let scans_that_are =
            |wanted: State| states().filter(|(_, state)| **state == wanted).map(|(scan, _)| scan).collect();
        let corrupt = states().filter_map(|(scan, state)| match state {
            State::Corrupt(error) => Some(CorruptScan { scan, error }),
            _ => None,
        });
        let unlocalized: Vec<usize> = (0..poses.len()).filter(|&scan| poses[scan].is_none()).collect();
        let path: Vec<_> = poses.iter().flatten().copied().collect();
        Self {
            backend: run.odometry.backend(),
            scans: run.steps.len(),
            interrupted: signals::interrupted(),
            path_length_m: evaluation::distances(&path).pop().unwrap_or(0.0),
            compute_ms: ComputeMs::of(&run.latencies),
            throughput_ms: run.compute.as_secs_f64() * 1e3 / run.latencies.len() as f64,
            wall_s: run.started.elapsed().as_secs_f64(),
            accuracy,
            further,
            imu: ImuUse::of(run, poses),
            prior: run
                .motion
                .prior_name
                .as_deref()
                .map(|source| PriorUse { source, scans_used: run.steps.iter().filter(|step| step.used_prior).count() }),
            corrupt_scans: corrupt.collect(),
            degenerate_scans: (0..run.steps.len()).filter(|&scan| run.steps[scan].is_degenerate).collect(),
            lost_scans: scans_that_are(State::Lost),
            map_restarts: &run.restarts,
            unconverged_scans: scans_that_are(State::Unconverged),
            unlocalized_scans: unlocalized,
            settings: &run.settings,
        }
    }

    pub fn warn_of_unused_prior(&self) {
        if let Some(PriorUse { source, scans_used: 0 }) = self.prior.as_ref().filter(|_| self.scans > 1) {
            tracing::warn!("{source}: no scan used this prior; is it on the scans' clock?");
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { backend, scans, path_length_m, throughput_ms, wall_s, .. } = self;
        let ComputeMs { median, p99, .. } = self.compute_ms;
        let stopped = if self.interrupted { " (interrupted)" } else { "" };
        let mut lines = vec![
            format!("{scans} scans{stopped}, {path_length_m:.1} m, in {wall_s:.1} s on {backend}"),
            format!("compute per scan: median {median:.2} ms, p99 {p99:.2} ms, {throughput_ms:.2} ms with map upkeep"),
        ];
        lines.extend(self.imu.as_ref().map(|ImuUse { source, report }| {
            let (used, offset) = (report.scans_used, report.time_offset_s * 1e3);
            format!("IMU {source}: used for {used} of {scans} scans, with a time offset of {offset:+.1} ms")
        }));
        lines.extend(
            self.prior.as_ref().map(|PriorUse { source, scans_used }| {
                format!("prior {source}: used for {scans_used} of {scans} scans")
            }),
        );
        lines.extend(self.accuracy.into_iter().flat_map(accuracy_lines));
        let corrupt: Vec<usize> = self.corrupt_scans.iter().map(|corrupt| corrupt.scan).collect();
        let troubles = [
            ("corrupt, with a predicted pose", corrupt.as_slice()),
            ("tracking lost", &self.lost_scans),
            ("degenerate, with the step not wholly measured", &self.degenerate_scans),
            ("started a new map", self.map_restarts),
            ("not converged", &self.unconverged_scans),
            ("not localized", &self.unlocalized_scans),
        ];
        for (trouble, affected) in troubles {
            if let Some(first) = affected.first() {
                lines.push(format!(
                    "{trouble}: {} of {scans} scans, first scan {first} (listed in summary.json)",
                    affected.len()
                ));
            }
        }
        lines
    }
}

fn accuracy_lines(accuracy: &Accuracy) -> impl Iterator<Item = String> {
    let relative = accuracy.relative_error.as_ref().map(|error| {
        let note = if error.axes_fitted { "; the reference has other body axes, which were fitted" } else { "" };
        format!(
            "relative error {:.2} %, {:.3} deg per 100 m, over segments from {:.1} m{note}",
            error.translation_percent, error.rotation_deg_per_100m, error.segment_m
        )
    });
    std::iter::once(format!("ATE {:.3} m over {} scans", accuracy.ate_m, accuracy.compared_scans)).chain(relative)
}
