//! What is known of a scan's pose before it is aligned, and what follows from a fit.

use super::motion::{MotionMatrix, Transition};
use super::noise::{BODILY, BRISK, Levels, Model};
use super::state::*;
use super::{Filter, SIZE};
use crate::registration::guided::{Evidence, Guide, step_between};
use nalgebra::{Cholesky, Isometry3, Matrix3, Matrix6, SMatrix, SVector, U3, Vector6};

/// The time that a step stands for, where scans are spaced by something else than time.
pub const USUAL_SECONDS: f64 = 0.1;

/// The degrees of freedom of the distribution by which places are ranked.
const TAIL_FREEDOM: f64 = 2.0;

/// A direction counts as seen with this many times less information than a step's noise would need. A velocity that
/// followed the last faint fits before a tunnel would carry their errors all the way through it.
const FAINT: f64 = 1000.0;

/// A scan's skew is measured against the map's, whose velocities were wrong by about this much: in m/s and rad/s.
/// Taken for exact, it would hand that error on from scan to scan.
const MAP_SKEW: (f64, f64) = (0.6, 0.01);

/// One model's prediction.
pub struct Prior {
    pub model: Model,
    pub(super) transition: Transition,
    /// The covariance of the predicted motion with all that the filter holds, and with itself, before noise.
    pub(super) cross: SMatrix<f64, MOTION, SIZE>,
    carried: MotionMatrix,
    /// What unit densities of linear and angular noise add.
    noise: [MotionMatrix; 2],
    levels: Levels,
    ceiling: Levels,
    /// Turns the model's densities into densities over the time that has passed.
    scale: f64,
    /// The density along directions that the scan does not see.
    blind: f64,
}

/// A prior together with a fit.
#[derive(Clone)]
pub struct Posterior {
    pub state: State,
    pub levels: Levels,
    /// Of the fit under the prior, up to a constant.
    pub log_likelihood: f64,
    /// The prior's covariance, with the noise that best explains the fit.
    pub(super) predicted: MotionMatrix,
    /// The fit's rows, scaled so that their innovations are independent and of unit variance.
    pub(super) whitened: MotionMatrix,
    /// Projects onto the part of the motion that is left uncorrected.
    pub(super) unseen: MotionMatrix,
}

impl Prior {
    pub(super) fn new(filter: &Filter, model: Model, transition: Transition) -> Self {
        let cross = transition.jacobian * filter.covariance.fixed_rows::<STATE>(0);
        let identity = Matrix3::identity();
        Self {
            model,
            carried: cross.fixed_columns::<STATE>(0) * transition.jacobian.transpose(),
            cross,
            noise: [transition.linear_noise(&identity), transition.angular_noise(&identity)],
            levels: filter.levels[model as usize],
            scale: if model == Model::ByStep { (USUAL_SECONDS / transition.seconds).powi(3) } else { 1.0 },
            ceiling: Levels([i8::MAX; 2]),
            blind: BRISK,
            transition,
        }
    }

    pub fn state(&self) -> &State {
        &self.transition.state
    }

    pub fn seconds(&self) -> f64 {
        self.transition.seconds
    }

    /// Leaves the directions that the scan does not see to another sensor, by making the model `factor` times vaguer there.
    pub fn defer(&mut self, factor: f64) {
        self.blind *= factor;
    }

    /// Rules out more noise than a body can make. Without a bound, a velocity that moving things have falsified would
    /// skew the next scan, whose misfit would raise the noise further.
    pub fn trust_stamps(&mut self) {
        if self.model == Model::ByTime {
            self.ceiling = BODILY;
        }
    }

    pub(super) fn densities(&self, levels: Levels) -> [f64; 2] {
        self.model.densities(levels).map(|density| density * self.scale)
    }

    fn noise(&self, levels: Levels) -> MotionMatrix {
        let [linear, angular] = self.densities(levels);
        self.noise[0] * linear + self.noise[1] * angular
    }

    /// The covariance of the pose to be prepared for.
    pub fn spread(&self) -> Matrix6<f64> {
        (self.carried + self.noise(self.model.cautious(self.levels))).fixed_view::<6, 6>(0, 0).into()
    }

    /// The logarithm of the probability, up to a constant, that a pose lies within `resolution` of a given one.
    /// Its tails are Student's, for the shift and the turn each, since the noise may have risen since the last scan.
    pub fn plausibility(&self, resolution: &Matrix6<f64>) -> impl Fn(&Isometry3<f64>) -> f64 + use<> {
        let (spread, mean) = (self.spread() + resolution, self.state().pose);
        let roots = [POSITION, TURN].map(|first| spread.fixed_view::<3, 3>(first, first).into_owned().cholesky());
        move |pose| {
            let step = step_between(&mean, pose);
            let of_part = |(root, first): (&Option<Cholesky<f64, U3>>, usize)| {
                let (root, step) = (root.as_ref()?, step.fixed_rows::<3>(first).into_owned());
                let tail = (step.dot(&root.solve(&step)) / TAIL_FREEDOM).ln_1p();
                Some(-0.5 * ((TAIL_FREEDOM + 3.0) * tail + root.ln_determinant()))
            };
            roots.iter().zip([POSITION, TURN]).filter_map(of_part).sum()
        }
    }

    /// A run from `start` that is drawn to this prior's mean as `covariance` says, with kernels that cover `spread`.
    pub fn guide(&self, start: Isometry3<f64>, covariance: &Matrix6<f64>, spread: Matrix6<f64>) -> Guide {
        let information = covariance.cholesky().map_or_else(Matrix6::zeros, |root| root.inverse());
        Guide { start, information, gradient: information * step_between(&self.state().pose, &start), spread }
    }

    /// Noise is only learnt where a scan sees the motion. Where it sees next to nothing, there is up to `blind`.
    fn hidden_noise(&self, evidence: &Evidence) -> MotionMatrix {
        let cubed = self.seconds().powi(3);
        let most = Matrix6::identity() / (self.blind * self.scale * cubed);
        let seen = evidence.information() * FAINT;
        let Some(root) = (self.model != Model::Inertial).then(|| (seen + most).cholesky()).flatten() else {
            return MotionMatrix::zeros();
        };
        let hidden = root.inverse() / cubed;
        let block = |first: usize| hidden.fixed_view::<3, 3>(first, first).into_owned();
        self.transition.linear_noise(&block(POSITION)) + self.transition.angular_noise(&block(TURN))
    }

    /// Conditions on a fit that ended at `fitted`'s pose, of a scan that was deskewed with its velocities.
    pub fn given(&self, evidence: &Evidence, fitted: &State) -> Posterior {
        let (mut rows, mut values) = (MotionMatrix::zeros(), SVector::<f64, MOTION>::zeros());
        rows.fixed_view_mut::<6, 6>(0, POSITION).copy_from(&evidence.of_pose);
        rows.fixed_view_mut::<6, 6>(0, VELOCITY).copy_from(&evidence.of_twist);
        values.fixed_rows_mut::<6>(0).copy_from(&evidence.values);
        let Some((of_twist, skew)) = &evidence.skew else {
            return self.given_rows::<6>(&rows, &values, evidence, fitted);
        };
        let of_map = of_twist * independent(MAP_SKEW.0, MAP_SKEW.1) * of_twist.transpose();
        let root = (Matrix6::identity() + of_map).cholesky();
        let whiten = root.and_then(|root| root.l().solve_lower_triangular(&Matrix6::identity())).unwrap_or_default();
        rows.fixed_view_mut::<6, 6>(6, VELOCITY).copy_from(&(whiten * of_twist));
        values.fixed_rows_mut::<6>(6).copy_from(&(whiten * skew));
        self.given_rows::<12>(&rows, &values, evidence, fitted)
    }

    /// The same by the first `N` rows.
    fn given_rows<const N: usize>(
        &self,
        rows: &MotionMatrix,
        values: &SVector<f64, MOTION>,
        evidence: &Evidence,
        fitted: &State,
    ) -> Posterior {
        let fixed = self.carried + self.hidden_noise(evidence);
        let trust = evidence.trust(&(fixed + self.noise(self.levels)).fixed_view::<6, 6>(0, 0).into());
        let (rows, to_mean) = (rows.fixed_rows::<N>(0) * trust, fitted.motion_to(self.state()));
        let (innovation, identity) =
            (values.fixed_rows::<N>(0) * trust - rows * to_mean, SMatrix::<f64, N, N>::identity());
        let [base, linear, angular] = [&fixed, &self.noise[0], &self.noise[1]].map(|m| rows * m * rows.transpose());
        let root = |levels: Levels| {
            let densities = self.densities(levels);
            (identity + base + linear * densities[0] + angular * densities[1]).cholesky()
        };
        let (levels, log_likelihood) = self.model.likeliest(self.levels, self.ceiling, |levels| {
            root(levels)
                .map_or(f64::MIN, |root| -0.5 * (innovation.dot(&root.solve(&innovation)) + root.ln_determinant()))
        });

        let whiten = root(levels).and_then(|root| root.l().solve_lower_triangular(&identity));
        let whiten = whiten.unwrap_or_else(SMatrix::zeros);
        let (predicted, whitened) = (fixed + self.noise(levels), whiten * rows);
        let gain = whitened.tr_mul(&(whiten * innovation));
        let mut correction: SVector<f64, STATE> = self.cross.fixed_columns::<STATE>(0).tr_mul(&gain);
        // A steady velocity is too rough a model to tell of a free direction through the others.
        let mut unseen = MotionMatrix::zeros();
        if self.model != Model::Inertial {
            [POSITION, VELOCITY]
                .into_iter()
                .for_each(|at| unseen.fixed_view_mut::<6, 6>(at, at).copy_from(&evidence.free));
        }
        let change = predicted * gain;
        correction.fixed_rows_mut::<MOTION>(0).copy_from(&(change - unseen * change + to_mean));
        // Taken from the fit, since only the small turn from there is linear.
        let from = State { pose: fitted.pose, velocity: fitted.velocity, spin: fitted.spin, ..*self.state() };
        Posterior {
            state: from.corrected(&correction),
            levels,
            log_likelihood,
            predicted,
            whitened: whitened.fixed_resize(0.0),
            unseen,
        }
    }

    /// The posterior of a scan that told nothing.
    pub fn alone(&self) -> Posterior {
        self.given(&Evidence::none(), self.state())
    }
}

impl Posterior {
    /// The covariance that the prior gave the pose.
    pub fn prior_covariance(&self) -> Matrix6<f64> {
        self.predicted.fixed_view::<6, 6>(0, 0).into()
    }
}

/// A covariance of independent shifts and turns.
pub fn independent(shift: f64, turn: f64) -> Matrix6<f64> {
    Matrix6::from_diagonal(&Vector6::from_fn(|axis, _| if axis < 3 { shift * shift } else { turn * turn }))
}
