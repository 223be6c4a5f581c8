//! Finding and following the sensor in a saved map.

use super::place::Guess;
use super::submap::{Submap, SubmapBuilder, scale_of};
use super::verify::{SUPPORTED_OVERLAP, Verifier, is_conclusive};
use super::{Map, Observation, Pose, SlamConfig, lowest, separation};
use crate::registration::Registration;
use crate::{Backend, Error, Result};
use nalgebra::Isometry3;
use rayon::prelude::*;

/// Scans in a row that may fail to fit before the lock is given up.
const PATIENCE: usize = 3;
/// A fit that keeps this share of the last one's score needs no wider search.
const STEADY_SCORE: f64 = 0.85;
/// One street fits another weakly. So while fits are weak, the whole map is searched every this many scans.
const SECOND_OPINION: usize = 10;
/// How many submaps are searched around a pose that is roughly known.
const NEIGHBOURS: usize = 3;
/// How wrong a rough pose may be: in scales, and in radians.
const ROUGHNESS: (f64, f64) = (1.0, 1.0);
/// A search of the whole map compares each scan with the most alike submaps, and with as many others in turn.
const SHORTLIST: usize = 16;
/// How many distinct places it then verifies, and the correlation that they need.
const CONTENDERS: usize = 3;
const MIN_SCORE: f64 = 0.2;
/// A scan is ambiguous unless the best place leaves out less than this share of what another leaves out.
const DISTINCTNESS: f64 = 0.6;
/// Added to both, since even the right place leaves out what has moved or was hidden.
const USUAL_MISFIT: f64 = 0.1;
/// Poses within this share of the scale, and this many radians, are the same place.
const SAME_PLACE: (f64, f64) = (0.2, 0.2);

/// Finds where odometry's frame lies in a map, from a rough pose or from none.
pub struct Localizer {
    map: Map,
    config: SlamConfig,
    verifier: Verifier,
    /// The best guess at map_from_odom, locked or not.
    belief: Option<Pose>,
    lock: Option<Lock>,
    hint: Option<Pose>,
    /// How many searches of the whole map there have been.
    searches: usize,
    /// Scans in a row that have fitted only weakly.
    weak_streak: usize,
}

#[derive(Clone, Copy)]
struct Lock {
    score: f64,
    misses: usize,
}

/// Where correlation with one submap puts a query.
#[derive(Clone, Copy)]
struct Candidate {
    submap: usize,
    map_from_query: Pose,
    score: f64,
}

/// A query registered to the map.
struct Fix {
    map_from_query: Pose,
    fit: Registration,
}

impl Localizer {
    /// Starts without a pose.
    pub fn new(map: Map, config: SlamConfig, backend: Backend) -> Result<Self> {
        config.validate()?;
        if map.submaps.is_empty() {
            return Err(Error::Input("the map holds no points; make it again from scans that do".into()));
        }
        let verifier = Verifier::new(backend)?;
        Ok(Self { map, config, verifier, belief: None, lock: None, hint: None, searches: 0, weak_streak: 0 })
    }

    /// The map.
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// Gives up the lock, and looks for the next scan near this pose. It may be metres off, also in height.
    pub fn set_pose(&mut self, map_from_sensor: Isometry3<f64>) {
        (self.hint, self.lock) = (Some(map_from_sensor), None);
    }

    /// Takes the next scan, and gives map_from_odom if the sensor is found.
    pub fn add(&mut self, observation: Observation) -> Result<Option<Isometry3<f64>>> {
        let odom_from_sensor = &observation.odom_from_sensor;
        self.belief = self.hint.take().map(|hint| hint * odom_from_sensor.inverse()).or(self.belief);
        if !observation.points.is_empty() {
            let mut builder = SubmapBuilder::new(scale_of(&observation.points), odom_from_sensor);
            builder.add(odom_from_sensor, &observation.points);
            let (query, odom_from_query) = builder.build();
            if let Some(Fix { map_from_query, fit }) = self.search(&query, &odom_from_query)? {
                self.belief = Some(map_from_query * odom_from_query.inverse());
                self.lock = Some(Lock { score: fit.score, misses: 0 });
            } else {
                self.lock = self.lock.map(|lock| Lock { misses: lock.misses + 1, ..lock });
                self.lock.take_if(|lock| lock.misses > PATIENCE);
            }
        }
        Ok(self.lock.and(self.belief))
    }

    fn search(&mut self, query: &Submap, odom_from_query: &Pose) -> Result<Option<Fix>> {
        let near = self.belief.map(|belief| self.search_near(query, belief * odom_from_query)).transpose()?;
        let Some(near) = near.flatten() else { return self.search_everywhere(query) };
        let weak = near.fit.overlap < self.config.min_overlap.midpoint(1.0);
        self.weak_streak = if weak { self.weak_streak + 1 } else { 0 };
        let other = if self.weak_streak % SECOND_OPINION == 1 { self.search_everywhere(query)? } else { None };
        Ok(other.filter(|other| other.fit.overlap > near.fit.overlap).or(Some(near)))
    }

    /// Registers from the expected pose and, if that fits worse than usual, from the best guesses around it.
    fn search_near(&mut self, query: &Submap, expected: Pose) -> Result<Option<Fix>> {
        let distance = |&index: &usize| separation(&self.map.submaps[index].pose, &expected).0;
        let neighbours = lowest(0..self.map.submaps.len(), NEIGHBOURS, distance);
        let mut best = self.fit(neighbours[0], query, &[expected])?;
        let steady = best.as_ref().zip(self.lock).is_some_and(|(fix, lock)| fix.fit.score > STEADY_SCORE * lock.score);
        if !steady {
            let mut candidates = self.candidates(&neighbours, query);
            candidates.retain(|Candidate { map_from_query, .. }| {
                let shift = (map_from_query.translation.vector - expected.translation.vector).xy().norm();
                shift < ROUGHNESS.0 * f64::from(query.scale) && separation(map_from_query, &expected).1 < ROUGHNESS.1
            });
            for batch in candidates.chunk_by(|a, b| a.submap == b.submap) {
                let starts: Vec<Pose> = batch.iter().map(|candidate| candidate.map_from_query).collect();
                let fix = self.fit(batch[0].submap, query, &starts)?;
                best = best.into_iter().chain(fix).max_by(|a, b| a.fit.score.total_cmp(&b.fit.score));
            }
        }
        let needed = self.config.min_overlap * if self.lock.is_some() { SUPPORTED_OVERLAP } else { 1.0 };
        Ok(best.filter(|fix| fix.fit.overlap >= needed))
    }

    /// The one place in the map where the query fits; none if there is no such place, or several.
    fn search_everywhere(&mut self, query: &Submap) -> Result<Option<Fix>> {
        let count = self.map.submaps.len();
        let unlikeness = |&index: &usize| self.map.submaps[index].submap.place.unlikeness(&query.place);
        let mut shortlist = lowest(0..count, SHORTLIST, unlikeness);
        shortlist.extend((0..SHORTLIST).map(|turn| (self.searches * SHORTLIST + turn) % count));
        shortlist.sort_unstable();
        shortlist.dedup();
        self.searches += 1;

        let same_place = |a: &Pose, b: &Pose| {
            let (shift, turn) = separation(a, b);
            shift < SAME_PLACE.0 * f64::from(query.scale) && turn < SAME_PLACE.1
        };
        let mut candidates = self.candidates(&shortlist, query);
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut fixes = Vec::new();
        for _ in 0..CONTENDERS {
            let Some(&best) = candidates.first().filter(|best| best.score >= MIN_SCORE) else { break };
            candidates.retain(|other| !same_place(&other.map_from_query, &best.map_from_query));
            fixes.extend(self.fit(best.submap, query, &[best.map_from_query])?);
        }
        let misfit = |fix: &Fix| 1.0 - fix.fit.overlap + USUAL_MISFIT;
        let mut ranked = lowest(fixes.into_iter(), CONTENDERS, misfit).into_iter();
        Ok(ranked.next().filter(|best| {
            let rivals = |other: Fix| {
                misfit(best) > DISTINCTNESS * misfit(&other) && !same_place(&other.map_from_query, &best.map_from_query)
            };
            is_conclusive(&best.fit, self.config.min_overlap) && !ranked.any(rivals)
        }))
    }

    /// The guesses on each of these submaps in turn.
    fn candidates(&self, indices: &[usize], query: &Submap) -> Vec<Candidate> {
        let submaps = &self.map.submaps;
        let candidates_on = |&submap: &usize| {
            let placed = &submaps[submap];
            placed.submap.place.guesses(&query.place).into_iter().map(move |Guess { target_from_source, score }| {
                Candidate { submap, map_from_query: placed.pose * target_from_source, score }
            })
        };
        indices.par_iter().flat_map_iter(candidates_on).collect()
    }

    /// The best fit on one submap from any of these values of map_from_query.
    fn fit(&mut self, index: usize, query: &Submap, starts: &[Pose]) -> Result<Option<Fix>> {
        let placed = &self.map.submaps[index];
        let starts: Vec<Pose> = starts.iter().map(|start| placed.pose.inv_mul(start)).collect();
        let fit = self.verifier.fit(&placed.submap, query, &starts)?;
        Ok(fit.map(|fit| Fix { map_from_query: placed.pose * fit.target_from_source, fit }))
    }
}
