//! What the log and `/diagnostics` say of how tracking goes.

use crate::odometry::Estimate;
use crate::ros::diagnostics::Problem;

/// So many of the last eight scans make a lasting loss. They need not be in a row: a new map holds a scan or two.
const LASTING_LOSS: u32 = 5;

#[derive(Default)]
pub(super) struct Health {
    /// A bit for each of the last scans, the latest lowest.
    lost: u8,
}

impl Health {
    /// Takes note of a scan, and gives the worst that is wrong.
    pub fn add(&mut self, estimate: &Estimate) -> Option<Problem> {
        let before = self.lost;
        self.lost = (before << 1) | u8::from(estimate.lost);
        if estimate.lost && before == 0 {
            tracing::warn!("tracking is lost; poses are predicted");
        } else if self.lost == 0 && before != 0 {
            tracing::info!("tracking is back");
        }
        if self.lost.count_ones() >= LASTING_LOSS {
            const MESSAGE: &str = "tracking has been lost for several scans; the pose cannot be trusted";
            if before.count_ones() < LASTING_LOSS {
                tracing::error!("{MESSAGE}");
            }
            return Some(Problem::Error(MESSAGE.into()));
        }
        let warnings = [
            (estimate.lost, "tracking is lost; poses are predicted"),
            (!estimate.fit.converged, "the last scan's fit did not converge"),
        ];
        warnings.into_iter().find_map(|(holds, warning)| holds.then(|| Problem::Warning(warning.into())))
    }
}
