//! The errors that the filter's model leaves out, and the verdict that they lead to.

use super::{Arrival, Tracker};
use crate::odometry::filter::{Covariances, Model, Prior, independent, into_axes};
use crate::odometry::search::Fit;
use nalgebra::{Matrix6, UnitQuaternion, Vector6};

/// A step is not measured if three standard deviations of its length exceed this many metres.
const UNMEASURED: f64 = 0.3;
/// A sweep is left bent if three standard deviations of its turn exceed this many radians. So is the map, for so many scans.
const UNKNOWN_TURN: f64 = 0.25;
const BENT_SCANS: u32 = 15;
/// A scan that is bent, or contradicts its prediction, may as well lie so many voxels and radians away.
const ASTRAY: (f64, f64) = (4.0, 0.3);
/// A map of one scan has few true surfaces, and its rings hold the next scan back by about so many voxels.
const FIRST_FIT: f64 = 0.1;
/// A fit's deviation between these, in metres, comes from a few things that the next scans see too. No filter averages
/// it away, so this share of the variance stays in the step.
const FAINT: [f64; 2] = [0.002, 0.006];
const LASTING: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Sound,
    Degenerate,
    Lost,
}

impl Tracker {
    /// Widens a scan's covariances by what the filter cannot know. `last` is the rotation of the pose before.
    pub(super) fn judge(
        &mut self,
        arrival: &Arrival,
        (prior, fit): (&Prior, Option<&Fit>),
        is_slice: bool,
        last: &UnitQuaternion<f64>,
        covariances: &mut Covariances,
    ) -> Verdict {
        let [shift, turn] = [0, 3].map(|first| covariances.step.fixed_view::<3, 3>(first, first).trace().sqrt());
        let is_bent = 3.0 * turn > UNKNOWN_TURN && arrival.timing.is_skewed() && fit.is_some();
        self.bent_for = if is_bent { BENT_SCANS } else { self.bent_for.saturating_sub(1) };
        // Along a free direction every place fits, which the filter knows already.
        let measured = fit.filter(|fit| fit.evidence.free_directions == 0);
        let ambiguity = measured.and_then(|fit| fit.ambiguity);
        let is_unmeasured = 3.0 * shift > UNMEASURED || self.bent_for > 0 || ambiguity.is_some();
        let verdict = match fit {
            None if is_slice => Verdict::Degenerate,
            None => Verdict::Lost,
            Some(fit) if self.experience.doubts(fit) => Verdict::Lost,
            Some(fit) if fit.evidence.free_directions > 0 || is_unmeasured => Verdict::Degenerate,
            Some(_) => Verdict::Sound,
        };

        let mut unknown = ambiguity.unwrap_or_default();
        if verdict == Verdict::Lost && fit.is_some() {
            unknown += prior.spread();
        }
        if self.experience.is_new() {
            unknown += independent(FIRST_FIT * f64::from(self.grain().voxel_size), 0.0);
        }
        let is_contradicted = verdict == Verdict::Lost && arrival.view.is_some() && prior.model != Model::Inertial;
        if self.bent_for > 0 || is_contradicted {
            unknown += independent(ASTRAY.0 * f64::from(self.grain().voxel_size), ASTRAY.1);
        }
        let lasting = measured.map_or_else(Matrix6::zeros, lasting_error);
        let axes = into_axes(last);
        // The step that comes back from an unknown error is as unknown.
        let back = std::mem::replace(&mut self.last_unknown, unknown);
        covariances.step += axes * (unknown + back + lasting) * axes.transpose();
        covariances.pose += unknown;
        verdict
    }
}

fn lasting_error(fit: &Fit) -> Matrix6<f64> {
    let bounded = fit.evidence.information() + independent(FAINT[1].recip(), 1.0);
    let variances = bounded.cholesky().map_or_else(Vector6::zeros, |root| root.inverse().diagonal());
    let excess = |axis: usize| if axis < 3 { (variances[axis] - FAINT[0] * FAINT[0]).max(0.0) } else { 0.0 };
    Matrix6::from_diagonal(&Vector6::from_fn(|axis, _| LASTING * excess(axis)))
}
