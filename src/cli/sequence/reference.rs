//! `--reference`: pairing each pose with the reference's, and measuring the error.

use crate::Result;
use crate::evaluation::{self, RelativeError};
use crate::io::{self, Trajectory, frames};
use nalgebra::Isometry3;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// A reference pose this close to a scan's stamp, in nanoseconds, is that scan's.
const SAME_INSTANT: u64 = 10_000_000;
/// The reference is interpolated across gaps up to this long, in nanoseconds.
const MAX_GAP: u64 = 250_000_000;

pub(super) struct Reference {
    path: PathBuf,
    trajectory: Trajectory,
}

#[derive(Serialize)]
pub(super) struct Accuracy {
    pub ate_m: f64,
    pub relative_error: Option<RelativeError>,
    /// How many scans had a reference pose.
    pub compared_scans: usize,
    /// Those poses, laid over the estimate.
    #[serde(skip)]
    pub aligned: Vec<Isometry3<f64>>,
}

impl Reference {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), trajectory: io::read_poses(path)? })
    }

    /// The error of those `poses` that are known. Where none has a partner it warns, so that the results are still kept.
    pub fn compare(&self, stamps: &[i64], poses: &[Option<Isometry3<f64>>]) -> Option<Accuracy> {
        poses.iter().flatten().next()?;
        let pairs = poses.iter().zip(self.partners(stamps)).filter_map(|(pose, partner)| pose.zip(partner));
        let (estimate, reference): (Vec<_>, Vec<_>) = pairs.unzip();
        let Ok(ate_m) = evaluation::absolute_trajectory_error(&estimate, &reference) else {
            tracing::warn!(
                "{}: no pose pairs with a scan's, so there is no error to give; is it on the scans' clock?",
                self.path.display()
            );
            return None;
        };
        let alignment = evaluation::align(&estimate, &reference);
        Some(Accuracy {
            ate_m,
            relative_error: RelativeError::of(&estimate, &reference),
            compared_scans: estimate.len(),
            aligned: reference.iter().map(|pose| alignment * pose).collect(),
        })
    }

    /// The reference pose of each scan: by stamp for TUM, and by line for KITTI.
    fn partners(&self, stamps: &[i64]) -> Vec<Option<Isometry3<f64>>> {
        let (path, poses) = (self.path.display(), &self.trajectory.poses);
        if let Some(times) = &self.trajectory.stamps {
            let mut samples: Vec<_> = times.iter().copied().zip(poses).collect();
            samples.sort_by_key(|&(time, _)| time);
            let partners: Vec<_> = stamps.iter().map(|&stamp| pose_at(&samples, stamp)).collect();
            if poses.len() != stamps.len() || partners.iter().any(Option::is_some) {
                return partners;
            }
            tracing::warn!(
                "{path}: its stamps are not the scans', but it has a pose for each, so they are paired by line"
            );
        } else if poses.len() != stamps.len() {
            tracing::warn!(
                "{path}: there are {} poses for {} scans; they are paired from the first line on",
                poses.len(),
                stamps.len()
            );
        }
        (0..stamps.len()).map(|index| poses.get(index).copied()).collect()
    }
}

fn pose_at(samples: &[(i64, &Isometry3<f64>)], stamp: i64) -> Option<Isometry3<f64>> {
    let next = samples.partition_point(|&(time, _)| time < stamp);
    match &samples[next.saturating_sub(1)..samples.len().min(next + 1)] {
        &[(start, from), (end, to)] if end.abs_diff(start) <= MAX_GAP => {
            Some(frames::interpolate(from, to, stamp.abs_diff(start) as f64 / end.abs_diff(start) as f64))
        }
        neighbours => neighbours.iter().find(|(time, _)| time.abs_diff(stamp) <= SAME_INSTANT).map(|&(_, pose)| *pose),
    }
}
