//! Checks a small registration and a small track search: against the simulator's truth, and the GPU against the CPU.

use super::Finding;
use crate::registration::{Matcher, RegistrationConfig, register_with};
use crate::sim::lidar::{LidarConfig, LidarSimulator, Scene};
use crate::sim::tpc;
use crate::tracking::{Detector, TrackFinder, TrackingConfig, agreement};
use crate::{Backend, Result};
use nalgebra::Isometry3;
use std::time::{Duration, Instant};

/// Millimetres and degrees by which a pose may differ from the truth, and from the CPU's.
const FROM_TRUTH: [f64; 2] = [50.0, 0.5];
const FROM_CPU: [f64; 2] = [2.0, 0.02];
const MIN_SHARED_TRACKS: f64 = 0.99;

pub(super) fn registration(backend: Backend) -> Result<Finding> {
    let simulator =
        LidarSimulator::new(LidarConfig { beams: 32, columns: 512, skew: false, ..LidarConfig::new(Scene::Rooms) })?;
    let (source, target) = (simulator.scan(1).cloud, simulator.scan(0).cloud);
    let register = |backend| {
        let (mut matcher, config) = (Matcher::new(backend)?, RegistrationConfig::default());
        second_run(|| register_with(&mut matcher, &source, &target, Isometry3::identity(), &config))
    };
    let (fit, time) = register(backend)?;
    let distance_to = |name: &str, pose: Isometry3<f64>, limits: [f64; 2]| {
        let error = pose.inverse() * fit.target_from_source;
        let (shift, turn) = (error.translation.vector.norm() * 1e3, error.rotation.angle().to_degrees());
        (shift <= limits[0] && turn <= limits[1], format!("{shift:.2} mm and {turn:.3}° from {name}"))
    };
    let (is_true, detail) = distance_to("the truth", simulator.pose(0).inverse() * simulator.pose(1), FROM_TRUTH);
    let finding = Finding { passed: fit.converged && is_true, time, detail };
    if backend == Backend::Cpu {
        return Ok(finding);
    }
    let (on_cpu, cpu_time) = register(Backend::Cpu)?;
    Ok(finding.against_cpu(distance_to("the CPU's", on_cpu.target_from_source, FROM_CPU), cpu_time))
}

pub(super) fn tracks(backend: Backend) -> Result<Finding> {
    let detector = Detector::built_in("panda")?;
    // Stiff particles from the vertex, all of which cross the chamber.
    let beam = tpc::Beam { min_pt: 0.5, min_eta: -0.5, max_eta: 1.0, displaced: 0.0, ..tpc::Beam::default() };
    let event = tpc::simulate(&detector, &beam, 1)?;
    let find = |backend| {
        let mut finder = TrackFinder::new(TrackingConfig::default(), detector.clone(), backend)?;
        second_run(|| finder.find(&event.clusters, None))
    };
    let (found, time) = find(backend)?;
    let (tracks, particles) = (found.tracks.len(), beam.particles);
    let finding =
        Finding { passed: tracks == particles, time, detail: format!("{tracks} tracks of {particles} particles") };
    if backend == Backend::Cpu {
        return Ok(finding);
    }
    let (on_cpu, cpu_time) = find(Backend::Cpu)?;
    let shared = agreement(&found, &on_cpu);
    Ok(finding.against_cpu((shared >= MIN_SHARED_TRACKS, format!("{:.0}% as on the CPU", shared * 100.0)), cpu_time))
}

/// The first run allocates, so its time would mislead.
fn second_run<T>(mut work: impl FnMut() -> Result<T>) -> Result<(T, Duration)> {
    work()?;
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}

impl Finding {
    fn against_cpu(self, (agrees, detail): (bool, String), cpu_time: Duration) -> Self {
        let detail = format!("{}; {detail} (CPU: {:.2} ms)", self.detail, cpu_time.as_secs_f64() * 1e3);
        Self { passed: self.passed && agrees, detail, ..self }
    }
}
