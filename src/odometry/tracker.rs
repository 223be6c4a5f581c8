//! Finding a scan's rough pose among the guesses, searching wider when none fits, and refining it.

use super::OdometryConfig;
use super::local_map::LocalMap;
use crate::Result;
use crate::knob;
use crate::registration::{Registration, Schedule};
use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};

const SMOOTHING: f64 = 0.2;

/// How a rough fit compares with those of recent scans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quality {
    Good,
    /// Believed, but not yet fit for the map.
    Doubtful,
    Hopeless,
}

pub(super) struct Tracker {
    /// The score of recent rough fits.
    usual_score: f64,
    /// The mean square of how far recent fits were from their likeliest guess, in voxels.
    squared_surprise: f64,
}

/// What one scan's alignment has to work with.
pub(super) struct Attempt<'a> {
    pub map: &'a mut LocalMap,
    pub config: &'a OdometryConfig,
    pub voxel_size: f32,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { usual_score: 0.6, squared_surprise: 16.0 }
    }
}

impl Tracker {
    /// `guesses` come likeliest first. Where the motion is not known, the neighbourhood is searched too.
    pub fn locate(&mut self, attempt: &mut Attempt, guesses: &[Isometry3<f64>], motion_known: bool) -> Result<(Registration, Quality)> {
        let voxel = f64::from(attempt.voxel_size);
        let gate = (3.0 * self.squared_surprise.sqrt() as f32).clamp(knob("G0", 4.0), knob("G1", 8.0));
        let mut best = attempt.best_of(&guesses[..1], gate, knob("CP", 1000.0) as u32)?;
        let mut stage = 0;
        if !motion_known || odds(best.score) < knob("SURE", 0.85) as f64 * odds(self.usual_score) {
            stage = 1;
            let mut others = distinct(guesses, voxel).split_off(1);
            if !motion_known {
                others.extend(shifted(&guesses[0], 6.0 * voxel));
            }
            best = attempt.improve(best, &others, knob("G1", 8.0), knob("CP", 1000.0) as u32)?;
        }
        if odds(best.score) < knob("POOR", 0.55) as f64 * odds(self.usual_score) {
            stage = 2;
            eprint!("{}", if knob("LOG", 0.0) > 0.0 { format!("before {:.2} ", best.score) } else { String::new() });
            let last = guesses[guesses.len() - 1];
            let travel = (guesses[0].translation.vector - last.translation.vector).norm() / voxel;
            let reach = (travel / 4.0).clamp(8.0, 20.0);
            let places = distinct(guesses, voxel).into_iter().chain(shifted(&guesses[0], reach * voxel));
            let starts: Vec<_> = places.flat_map(turned).collect();
            let found = attempt.best_of(&starts, reach as f32, 400)?;
            best = attempt.improve(best, &[found.target_from_source], gate, knob("CP", 1000.0) as u32)?;
        }
        let quality = match best.score / self.usual_score {
            _ if best.score < 0.1 => Quality::Hopeless,
            ..0.35 => Quality::Hopeless,
            ..0.6 => Quality::Doubtful,
            _ => Quality::Good,
        };
        if knob("LOG", 0.0) > 0.0 {
            eprintln!("v {:.2} gate {gate:.1} stage {stage} score {:.2} usual {:.2} it {} {quality:?} surprise {:.2}", voxel, best.score, self.usual_score, best.iterations, separation(&guesses[0], &best.target_from_source, voxel));
        }
        if quality != Quality::Hopeless {
            let surprise = separation(&guesses[0], &best.target_from_source, voxel).min(4.0);
            self.usual_score += SMOOTHING * (best.score - self.usual_score);
            self.squared_surprise += SMOOTHING * (surprise * surprise - self.squared_surprise);
        }
        Ok((best, quality))
    }
}

impl Attempt<'_> {
    fn schedule(&self, first_gate: f32, last_gate: f32) -> Schedule {
        Schedule::new(first_gate * self.voxel_size, last_gate * self.voxel_size, self.config.max_iterations)
            .with_queue(&self.config.queue)
            .with_prior(knob("PRIOR", 1e-3))
    }

    /// The rough fit with the highest score. `starts` is not empty.
    fn best_of(&mut self, starts: &[Isometry3<f64>], gate: f32, points: u32) -> Result<Registration> {
        let schedule = self.schedule(gate, knob("CG", 2.5)).with_points(points).with_tolerance(knob("CT", 0.01)).with_kernel_share(knob("CK", 0.5));
        let fits = self.map.align(starts, &schedule)?;
        Ok(fits.iter().fold(fits[0], |best, fit| if fit.score > best.score { *fit } else { best }))
    }

    /// A less likely start must win clearly: in a corridor, standing still always fits a little better than the truth.
    fn improve(&mut self, best: Registration, starts: &[Isometry3<f64>], gate: f32, points: u32) -> Result<Registration> {
        if starts.is_empty() {
            return Ok(best);
        }
        let rival = self.best_of(starts, gate, points)?;
        Ok(if odds(rival.score) > knob("MARGIN", 1.1) as f64 * odds(best.score) { rival } else { best })
    }

    pub fn refine(&mut self, start: Isometry3<f64>) -> Result<Registration> {
        let gate = knob("FG", 1.5);
        let schedule = self.schedule(gate, gate).with_points(knob("FP", 8000.0) as u32).with_tolerance(knob("FT", 0.005)).with_kernel_share(knob("FK", 0.2));
        let fit = self.map.align(&[start], &schedule)?[0];
        if knob("LOG", 0.0) > 0.0 {
            eprintln!("   fine it {} conv {} inl {} ov {:.2} rmse {:.3} cond {:.3} map {} kp {}", fit.iterations, fit.converged, fit.inliers, fit.overlap, fit.rmse, fit.conditioning, self.map.stages.map_points()?.len(), self.map.stages.keypoints()?.len());
        }
        Ok(fit)
    }
}

/// Fitting points over the others. The ground fits at almost any pose, so a wrong pose shows far more in the
/// points that do not fit than in those that do.
fn odds(score: f64) -> f64 {
    score / (1.05 - score)
}

/// Roughly how many voxels apart the two poses put a typical point.
fn separation(a: &Isometry3<f64>, b: &Isometry3<f64>, voxel_size: f64) -> f64 {
    let between = a.inv_mul(b);
    between.translation.vector.norm() / voxel_size + between.rotation.angle() * 30.0
}

/// The poses without those that would lead to the same fit as an earlier one.
fn distinct(poses: &[Isometry3<f64>], voxel_size: f64) -> Vec<Isometry3<f64>> {
    let is_new = |i: &usize| poses[..*i].iter().all(|earlier| separation(earlier, &poses[*i], voxel_size) > 0.5);
    (0..poses.len()).filter(is_new).map(|i| poses[i]).collect()
}

fn shifted(pose: &Isometry3<f64>, distance: f64) -> [Isometry3<f64>; 4] {
    [(1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)].map(|(x, y)| pose * Translation3::new(x * distance, y * distance, 0.0))
}

fn turned(pose: Isometry3<f64>) -> [Isometry3<f64>; 9] {
    let degrees: [f64; 9] = [0.0, 15.0, -15.0, 30.0, -30.0, 45.0, -45.0, 60.0, -60.0];
    degrees.map(|yaw| pose * UnitQuaternion::from_axis_angle(&Vector3::z_axis(), yaw.to_radians()))
}
