//! Finding a scan's pose: from the prediction, and if that does not fit, from starts spread over its uncertainty.

use super::filter::{Model, Posterior, Prior, State, independent};
use super::glance::Timing;
use super::imu::Readings;
use super::local_map::LocalMap;
use super::starts::{Lattice, cell};
use super::sweep::Path;
use crate::Result;
use crate::registration::guided::{Course, Evidence, Guide, Survey, step_between};
use nalgebra::{Isometry3, Matrix3, Matrix6, Vector3, Vector6};

/// How thorough a run is.
#[derive(Clone, Copy)]
struct Effort {
    iterations: u32,
    points: u32,
    /// In kernels.
    tolerance: f32,
    /// Whether it is to find a pose rather than to measure one.
    searches: bool,
}

const GLIMPSE: Effort = Effort { iterations: 7, points: 200, tolerance: 0.2, searches: true };
const FINAL: Effort = Effort { iterations: 20, points: 500, tolerance: 0.1, searches: true };
const ROUGH: Effort = Effort { iterations: u32::MAX, points: 1000, tolerance: 0.25, searches: true };
const FINE: Effort = Effort { iterations: u32::MAX, points: 6000, tolerance: 0.03, searches: false };
/// How many glimpses of a round go on to the final.
const FINALISTS: usize = 3;
/// A scan is deskewed and refined again, at most so often, while that moves its points by more than a kernel.
const REFINEMENTS: usize = 3;
/// A scan's points are far from independent. This is how many independent things it sees facing each way, and so what
/// turns its support into a log likelihood.
const WITNESSES: f64 = 5.0;
/// The log odds that another place must be able to win by for a search to begin, and what each round of it adds.
const WORTH_A_SEARCH: f64 = 5.0;
const WORTH_A_ROUND: f64 = 3.0;
/// The agreement of a sound fit, until there is experience, and how far below the usual that of a wrong one may lie,
/// and only that of a wrong one does.
const SOUND_AGREEMENT: f64 = -0.5;
const DOUBTFUL: f64 = 1.1;
const CONTRADICTED: f64 = 1.5;
/// Until there is experience, another place may put twice as many points on surfaces, in each of the three directions.
const UNTRIED_SUPPORT: f64 = 3.0 * std::f64::consts::LN_2;
/// With a smaller share of its points on a surface, a scan is nowhere.
const LEAST_SCORE: f64 = 0.03;
/// The log odds for a fit that lies where the wheels say.
const WHEELS_ARE_RIGHT: f64 = 6.0;
/// A fit that leads another place by less than these log odds, 100 to 1, has not ruled it out.
const DECISIVE: f64 = 4.6;
/// Poses within this many voxels are one place.
const ONE_PLACE: f64 = 2.0;
/// The weight of the newest scan in what is usual.
const SMOOTHING: f64 = 0.2;

/// What fits have lately been like.
#[derive(Clone, Copy)]
pub(super) struct Experience {
    /// The running means of their support and agreement.
    usual: Option<[f64; 2]>,
    /// The sum of the squares of the sensor's turns, in its own axes.
    turns: Matrix3<f64>,
    /// [`Evidence::hold`] of the last one.
    hold: Matrix6<f64>,
}

impl Default for Experience {
    fn default() -> Self {
        Self { usual: None, turns: Matrix3::zeros(), hold: Matrix6::zeros() }
    }
}

impl Experience {
    pub fn learn(&mut self, fit: &Fit, turn: &Vector3<f64>) {
        let now = [fit.quality - fit.survey.agreement(), fit.survey.agreement()];
        self.usual = Some(self.usual.map_or(now, |usual| [0, 1].map(|i| usual[i] + SMOOTHING * (now[i] - usual[i]))));
        self.turns += turn * turn.transpose();
        self.hold = fit.evidence.hold;
    }

    /// Whether no scan has fitted this map yet.
    pub fn is_new(&self) -> bool {
        self.usual.is_none()
    }

    /// The axis that the sensor has mostly turned about, or until it has turned, the one across the scene.
    pub fn axis(&self, thinnest: &Vector3<f64>) -> Vector3<f64> {
        let principal = (self.turns + thinnest * thinnest.transpose() * 0.02).symmetric_eigen();
        principal.eigenvectors.column(principal.eigenvalues.imax()).into()
    }

    /// The log odds by which a fit as good as usual would beat this one, if both were as plausible.
    fn shortfall(&self, survey: &Survey) -> f64 {
        let [support, agreement] = self.usual.unwrap_or([survey.support() + UNTRIED_SUPPORT, SOUND_AGREEMENT]);
        WITNESSES * (support + agreement - survey.support() - survey.agreement())
    }

    pub fn is_plausible(&self, fit: &Fit) -> bool {
        fit.survey.score > LEAST_SCORE && self.contradiction(fit) < CONTRADICTED
    }

    pub fn doubts(&self, fit: &Fit) -> bool {
        self.contradiction(fit) > DOUBTFUL
    }

    fn contradiction(&self, fit: &Fit) -> f64 {
        self.usual.map_or(2.0 * SOUND_AGREEMENT, |[_, agreement]| agreement) - fit.survey.agreement()
    }
}

/// One place where a scan may be.
#[derive(Clone)]
pub(super) struct Fit {
    pub survey: Survey,
    pub evidence: Evidence,
    /// The survey's pose, with the velocities that the scan was deskewed by.
    pub fitted: State,
    pub posterior: Posterior,
    /// The logarithm of its likelihood times its prior.
    pub merit: f64,
    /// Support plus agreement while it was searched for, which is what later searches are held against.
    quality: f64,
    /// The covariance of its error from other places that the search could not rule out. `None` if there are none.
    pub ambiguity: Option<Matrix6<f64>>,
}

/// A run's end and its rank. Only the best of many is worth the filter's work that makes it a [`Fit`].
struct Candidate {
    /// Boxed, since sorting moves it.
    survey: Box<Survey>,
    merit: f64,
}

/// What one scan's alignment has to work with.
pub(super) struct Search<'a> {
    pub map: &'a mut LocalMap,
    pub experience: &'a Experience,
    pub course: Course,
    pub max_iterations: u32,
    pub voxel_size: f64,
    pub timing: &'a Timing,
    pub readings: Option<&'a Readings>,
    /// The last scan's pose, and where the wheels put this one.
    pub last: Isometry3<f64>,
    pub by_wheels: Option<Isometry3<f64>>,
}

/// The best first, and of equals the earlier.
fn rank(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| b.merit.total_cmp(&a.merit));
}

impl Search<'_> {
    fn deskew(&mut self, state: &State, model: Model) -> Result<()> {
        let readings = self.readings.filter(|_| model == Model::Inertial);
        self.map.deskew(Path { state, readings, timing: self.timing })
    }

    /// The fit from the prediction alone, and whether it is as good as usual, so that no other place could beat it.
    pub fn follow(&mut self, prior: &Prior) -> Result<(Fit, bool)> {
        self.deskew(prior.state(), prior.model)?;
        let spread = prior.spread();
        let mut guide = prior.guide(prior.state().pose, &spread, spread);
        guide.information += self.experience.hold;
        let guides: Vec<Guide> = [guide].into_iter().chain(self.by_wheels.map(|pose| self.unguided(pose))).collect();
        let best = self.ranked(prior, &guides, ROUGH)?.swap_remove(0);
        let fit = self.fit(best, prior, prior.state());
        let plausibility = prior.plausibility(&self.resolution());
        let surprise = plausibility(&prior.state().pose) - plausibility(&fit.survey.pose);
        let is_convincing =
            !self.experience.is_new() && self.experience.shortfall(&fit.survey) + surprise < WORTH_A_SEARCH;
        Ok((fit, is_convincing))
    }

    /// The best of `best` and the fits from further starts: `others`, standstill, and then the lattice.
    pub fn widen(
        &mut self,
        first: Fit,
        prior: &Prior,
        others: &[Isometry3<f64>],
        thinnest: &Vector3<f64>,
    ) -> Result<Fit> {
        self.deskew(prior.state(), prior.model)?;
        let predicted = prior.state().pose;
        let unturned = Isometry3::from_parts(predicted.translation, self.last.rotation);
        let guesses: Vec<_> = others.iter().copied().chain([predicted, unturned, self.last]).collect();
        let so_far = Candidate { survey: first.survey.into(), merit: first.merit };
        let mut field = vec![so_far];
        self.enter(&mut field, prior, &guesses, usize::MAX)?;
        let plausibility = prior.plausibility(&self.resolution());
        let lattice = Lattice {
            centre: if prior.model == Model::Inertial { predicted } else { unturned.lerp_slerp(&predicted, 0.5) },
            spread: prior.spread(),
            step: predicted.translation.vector - self.last.translation.vector,
            axis: self.last.rotation * self.experience.axis(thinnest),
            voxel_size: self.voxel_size,
        };
        for (round, mut starts) in lattice.rounds().into_iter().enumerate() {
            // A start is worth a glimpse only if a fit there, as good as usual, would beat the best.
            let best = &field[0];
            let enough = plausibility(&best.survey.pose) - self.experience.shortfall(&best.survey)
                + WORTH_A_ROUND * (round + 1) as f64;
            starts.retain(|start| plausibility(start) > enough);
            if starts.is_empty() {
                continue;
            }
            let guides: Vec<Guide> = starts.into_iter().map(|start| self.unguided(start)).collect();
            let found: Vec<_> = self.ranked(prior, &guides, GLIMPSE)?.iter().map(|run| run.survey.pose).collect();
            self.enter(&mut field, prior, &found, FINALISTS)?;
        }
        let best = field.remove(0);
        let ambiguity = self.ambiguity(&best, &field);
        Ok(Fit { ambiguity, ..if best.merit > first.merit { self.fit(best, prior, prior.state()) } else { first } })
    }

    /// Ranks into the `field` the rough fits from the first `most` starts that differ.
    fn enter(
        &mut self,
        field: &mut Vec<Candidate>,
        prior: &Prior,
        starts: &[Isometry3<f64>],
        most: usize,
    ) -> Result<()> {
        let is_new = |i: &usize| starts[..*i].iter().all(|earlier| !self.are_near(earlier, &starts[*i], 1.0));
        let guides: Vec<Guide> =
            (0..starts.len()).filter(is_new).take(most).map(|i| self.unguided(starts[i])).collect();
        field.extend(self.ranked(prior, &guides, FINAL)?);
        rank(field);
        Ok(())
    }

    /// The mean square of the steps from `best` to each place, weighed by its odds. `others` are ranked.
    fn ambiguity(&self, best: &Candidate, others: &[Candidate]) -> Option<Matrix6<f64>> {
        let (mut places, mut squares, mut all_odds) = (vec![best.survey.pose], Matrix6::zeros(), 1.0);
        for Candidate { survey, merit } in others.iter().take_while(|other| best.merit - other.merit < DECISIVE) {
            if !places.iter().any(|place| self.are_near(place, &survey.pose, ONE_PLACE)) {
                let (step, odds) = (step_between(&best.survey.pose, &survey.pose), (merit - best.merit).exp());
                places.push(survey.pose);
                squares += step * step.transpose() * odds;
                all_odds += odds;
            }
        }
        (places.len() > 1).then(|| squares / all_odds)
    }

    /// Aligns in earnest from a rough fit, deskewed as that suggests.
    pub fn refine(&mut self, mut fit: Fit, prior: &Prior) -> Result<Fit> {
        // The first fit sets how the map is deskewed, so nothing of where it started may be left in it.
        let is_first = self.experience.is_new();
        let effort = Effort { tolerance: if is_first { FINE.tolerance / 10.0 } else { FINE.tolerance }, ..FINE };
        for _ in 0..REFINEMENTS {
            let start = fit.posterior.state;
            self.deskew(&start, prior.model)?;
            let spread = if fit.survey.settled { Matrix6::zeros() } else { self.resolution() };
            let mut guide = prior.guide(start.pose, &fit.posterior.prior_covariance(), spread);
            guide.information += fit.evidence.hold;
            let run = self.ranked(prior, &[guide], effort)?.swap_remove(0);
            fit = Fit { quality: fit.quality, ambiguity: fit.ambiguity, ..self.fit(run, prior, &start) };
            let change = start.motion_to(&fit.posterior.state) * (self.timing.last - self.timing.middle());
            if !is_first && self.displacement(&change.fixed_rows::<6>(6).into()) < self.course.kernel.into() {
                break;
            }
        }
        Ok(fit)
    }

    /// Whether the IMU's fit stands against a steady model's. At one place only the scan decides: a prior that loses
    /// for being off would never be corrected.
    pub fn upholds(&self, by_imu: &Fit, steady: &Fit) -> bool {
        match self.are_near(&by_imu.survey.pose, &steady.survey.pose, 1.0) {
            true => WITNESSES * (steady.quality - by_imu.quality) < WORTH_A_ROUND,
            false => by_imu.merit >= steady.merit,
        }
    }

    /// A run that the prior does not pull at. It only keeps to its start in directions that the scene leaves free.
    fn unguided(&self, start: Isometry3<f64>) -> Guide {
        let information = independent(0.25 / self.voxel_size, 4.0) + self.experience.hold;
        Guide { start, information, gradient: Vector6::zeros(), spread: cell(self.voxel_size) }
    }

    /// The covariance within which two fits are the same place.
    fn resolution(&self) -> Matrix6<f64> {
        cell(self.voxel_size) / 16.0
    }

    /// About how far a step of the pose moves a point at the median range.
    fn displacement(&self, step: &Vector6<f64>) -> f64 {
        step.xyz().norm() + step.fixed_rows::<3>(3).norm() * super::scale::range_of(self.voxel_size)
    }

    fn are_near(&self, a: &Isometry3<f64>, b: &Isometry3<f64>, voxels: f64) -> bool {
        self.displacement(&step_between(a, b)) < voxels * self.voxel_size
    }

    /// A run from each guide, the best first.
    fn ranked(&mut self, prior: &Prior, guides: &[Guide], effort: Effort) -> Result<Vec<Candidate>> {
        let course = if effort.searches { self.course.with_lone_points() } else { self.course };
        let course = course.iterating(effort.iterations.min(self.max_iterations), effort.points, effort.tolerance);
        let surveys = self.map.align(guides, &course)?;
        let plausibility = prior.plausibility(&self.resolution());
        let rate = |survey: Survey| {
            let suits_wheels = self.by_wheels.is_some_and(|pose| self.are_near(&pose, &survey.pose, ONE_PLACE));
            let for_wheels = if suits_wheels { WHEELS_ARE_RIGHT } else { 0.0 };
            Candidate {
                merit: WITNESSES * quality(&survey) + plausibility(&survey.pose) + for_wheels,
                survey: survey.into(),
            }
        };
        let mut candidates: Vec<Candidate> = surveys.into_iter().map(rate).collect();
        rank(&mut candidates);
        Ok(candidates)
    }

    fn fit(&self, Candidate { survey, merit }: Candidate, prior: &Prior, deskewed: &State) -> Fit {
        let mut evidence = survey.evidence();
        // A new map was deskewed by the same guesses as this scan, so it cannot tell how wrong they are.
        if self.experience.is_new() {
            (evidence.of_twist, evidence.skew) = (Matrix6::zeros(), None);
        }
        let fitted = deskewed.at(survey.pose);
        Fit {
            quality: quality(&survey),
            posterior: prior.given(&evidence, &fitted),
            survey: *survey,
            evidence,
            fitted,
            merit,
            ambiguity: None,
        }
    }
}

fn quality(survey: &Survey) -> f64 {
    survey.support() + survey.agreement()
}
