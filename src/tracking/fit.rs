//! The final fit of a track's clusters, with scattering and energy loss in the gas.

use super::filter::{Filter, Helix, MAX_TURN};
use super::model::{Model, PION_MASS};
use crate::cloud::Point;

/// The seed only says where to linearise: it enters with this many times the variance of three clusters.
const SEED_LOOSENING: f32 = 25.0;
/// A correction beyond this many times the sharpest seed means that the clusters are no helix.
const MAX_KAPPA_RATIO: f32 = 8.0;

/// What the fit knows of the detector.
#[derive(Clone, Copy)]
pub(super) struct Fitter {
    pub model: Model,
    /// In GeV for each unit of path, at minimum ionisation.
    pub energy_loss: f32,
}

/// A fit, as it stands at the first cluster, facing the others.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub head: Filter,
    pub chi2: f32,
    /// From the first cluster to the last.
    pub arc: f32,
}

impl Fitter {
    /// Filters from the last of `clusters` back to the first. `tail` is a helix near the last, facing away.
    pub fn fit(&self, points: &[Point], clusters: &[u32], tail: &Helix) -> Option<Fit> {
        let model = &self.model;
        let rate = model.scattering_rate(tail.kappa, tail.slope);
        let mut filter = Filter::seeded(model, *tail, tail.step_arc(model.reach)).reversed();
        filter = self.moved_to(filter, points[*clusters.last()? as usize], 0.0)?.0;
        filter = Filter::seeded(model, filter.helix, tail.step_arc(model.reach)).loosened(SEED_LOOSENING);

        let step = tail.step_arc(model.step);
        let (mut chi2, mut arc) = (0.0, 0.0);
        for &cluster in clusters.iter().rev() {
            let point = points[cluster as usize];
            let mut residual = filter.helix.residual(point);
            if residual.arc.abs() > step || residual.offset.abs() > step {
                let moved;
                (filter, moved) = self.moved_to(filter, point, rate)?;
                arc += moved;
                residual = filter.helix.residual(point);
            }
            let innovation = filter.innovation(model, &residual);
            chi2 += innovation.chi2();
            filter.update(&innovation);
        }
        let (filter, moved) = self.moved_to(filter, points[clusters[0] as usize], rate)?;
        chi2.is_finite().then(|| Fit { head: filter.reversed(), chi2, arc: arc + moved })
    }

    /// The filter at its closest approach to `point`, and the arc to there. It runs against the particle's flight.
    fn moved_to(&self, mut filter: Filter, point: Point, rate: f32) -> Option<(Filter, f32)> {
        filter.settle();
        let arc = filter.helix.arc_to(point);
        if arc.is_nan() || filter.helix.kappa.abs() > MAX_KAPPA_RATIO * self.model.max_kappa {
            return None;
        }
        for part in parts_of(&filter.helix, arc) {
            filter.advance(part);
            filter.scatter(part, rate);
            filter.helix.kappa /= 1.0 + part * self.momentum_loss(&filter.helix);
        }
        Some((filter, arc))
    }

    /// The share of its momentum that a pion loses in a unit of arc: dE/dx goes as 1/β², and dp = dE/β.
    fn momentum_loss(&self, helix: &Helix) -> f32 {
        let inverse_squared = self.model.inverse_momentum_squared(helix.kappa, helix.slope);
        let inverse_beta_squared = 1.0 + PION_MASS * PION_MASS * inverse_squared;
        self.energy_loss * helix.secant() * inverse_beta_squared * (inverse_beta_squared * inverse_squared).sqrt()
    }
}

/// Cuts `arc` into equal parts that the filter can take in one move each.
pub(super) fn parts_of(helix: &Helix, arc: f32) -> impl Iterator<Item = f32> + use<> {
    let count = ((helix.kappa * arc).abs() / MAX_TURN) as usize + 1;
    std::iter::repeat_n(arc / count as f32, count)
}
