//! What the log and `/diagnostics` say of how tracking goes.

use crate::odometry::Estimate;
use crate::ros::diagnostics::Problem;
use crate::ros::logging::RepeatedWarning;

/// So many of the last eight scans make a lasting loss. They need not be in a row: a new map holds a scan or two.
const LASTING_LOSS: u32 = 5;
const LOST: &str = "tracking is lost; poses are predicted";
const LOST_FOR_LONG: &str = "tracking has been lost for several scans; the pose cannot be trusted";
const DEGENERATE: &str = "the scene is degenerate: a direction is free or two places fit alike, so the pose may be off";

#[derive(Default)]
pub(super) struct Health {
    /// A bit for each of the last scans, the latest lowest, so that a report sees those since the one before.
    lost: u8,
    degenerate: u8,
    degenerate_scans: u64,
    log: RepeatedWarning,
}

impl Health {
    /// Takes note of a scan, and gives what is wrong, `other` warnings included.
    pub fn add(&mut self, estimate: &Estimate, other: impl Iterator<Item = String>) -> Option<Problem> {
        let before = self.lost;
        self.lost = (before << 1) | u8::from(estimate.lost);
        self.degenerate = (self.degenerate << 1) | u8::from(estimate.degenerate);
        if estimate.degenerate {
            self.degenerate_scans += 1;
            self.log.warn(DEGENERATE);
        }
        if estimate.lost && before == 0 {
            tracing::warn!("{LOST}");
        } else if self.lost == 0 && before != 0 {
            tracing::info!("scans fit the local map again");
        }
        if self.lost.count_ones() >= LASTING_LOSS {
            if before.count_ones() < LASTING_LOSS {
                tracing::error!("{LOST_FOR_LONG}");
            }
            return Some(Problem::Error(LOST_FOR_LONG.into()));
        }
        let own = [
            (estimate.lost, LOST),
            (self.degenerate != 0, DEGENERATE),
            (!estimate.fit.converged && !estimate.lost, "the last scan's fit did not converge"),
        ];
        let own = own.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.to_owned());
        own.chain(other).reduce(|all, next| format!("{all}. Also, {next}")).map(Problem::Warning)
    }

    pub fn values(&self, estimate: &Estimate) -> Vec<(&'static str, String)> {
        let fit = &estimate.fit;
        vec![
            ("converged", fit.converged.to_string()),
            ("lost", estimate.lost.to_string()),
            ("degenerate", estimate.degenerate.to_string()),
            ("degenerate_scans", self.degenerate_scans.to_string()),
            ("inliers", fit.inliers.to_string()),
            ("overlap", format!("{:.3}", fit.overlap)),
            ("rmse_m", format!("{:.4}", fit.rmse)),
            ("conditioning", format!("{:.4}", fit.conditioning)),
            ("prior", estimate.used_prior.to_string()),
            ("imu", estimate.used_imu.to_string()),
        ]
    }
}
