//! Finding and following the sensor in a saved map.
//!
//! That a scan fits somewhere shows little: one aisle fits the next. So a lock is only gained, or kept through a
//! change for the worse, after the rest of the map has had its say.

mod belief;
mod fit;
mod misfit;
mod odometer;
mod query;
mod search;
mod verdict;

use super::{Map, Observation, Pose, SlamConfig};
use crate::odometry::Estimate;
use crate::{Backend, Error, Result};
use belief::Belief;
use fit::{Fitter, Fix};
use nalgebra::{Isometry3, Matrix6};
#[cfg(feature = "ros")]
pub(crate) use odometer::turned;
use odometer::{Odometer, Step};
use query::Query;
use search::Pace;
use verdict::{FOUND, Verdict};

/// Finds where odometry's frame lies in a map, from a rough pose or from none.
pub struct Localizer {
    map: Map,
    min_overlap: f64,
    fitter: Fitter,
    state: State,
}

/// What is known of one run of odometry.
#[derive(Default)]
struct State {
    odometer: Odometer,
    hint: Option<Pose>,
    belief: Option<Belief>,
    /// The last search's verdict, while the belief has been borne out by every scan since.
    lock: Option<Verdict>,
    /// Whether the last scan fitted where it was believed to be, and firmly enough for a lock.
    was_promising: bool,
    pace: Pace,
    confidence: f64,
}

/// Where a scan was found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The correction of odometry.
    pub map_from_odom: Isometry3<f64>,
    /// Of the sensor's pose in the map: x, y, z, then turns about them, in the map's axes and about the sensor.
    pub covariance: Matrix6<f64>,
}

impl Localizer {
    /// Starts without a pose.
    pub fn new(map: Map, config: SlamConfig, backend: Backend) -> Result<Self> {
        config.validate()?;
        let fitter = Fitter::new(&map, backend)?;
        if fitter.submaps.is_empty() {
            return Err(Error::Input("the map holds no points; make it again from scans that do".into()));
        }
        Ok(Self { map, min_overlap: config.min_overlap, fitter, state: State::default() })
    }

    /// The map.
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// Gives up the lock, and favours places near this pose of the next scan. It may be metres off, also in height.
    pub fn set_pose(&mut self, map_from_sensor: Isometry3<f64>) {
        let odometer = std::mem::take(&mut self.state.odometer);
        self.state = State { odometer, hint: Some(map_from_sensor), ..State::default() };
    }

    /// Takes the next scan, and gives map_from_odom if the sensor is found.
    ///
    /// Odometry is taken to drift by some hundredths of the way. Prefer [`Self::locate`], where there is an [`Estimate`].
    pub fn add(&mut self, observation: Observation) -> Result<Option<Isometry3<f64>>> {
        let step = self.state.odometer.step_to(&observation);
        Ok(self.take(&observation, &step)?.map(|location| location.map_from_odom))
    }

    /// Takes the next scan with odometry's own account of it, and says where it is if it is found.
    pub fn locate(&mut self, observation: &Observation, estimate: &Estimate) -> Result<Option<Location>> {
        let step = self.state.odometer.step_by(estimate);
        self.take(observation, &step)
    }

    /// From 0 to 1: how sure it is that the last scan's best pose is within 1 m. A scan is found from 0.99.
    pub fn confidence(&self) -> f64 {
        self.state.confidence
    }

    /// Follows odometry past a scan that there is no time for.
    #[cfg(feature = "ros")]
    pub(crate) fn pass(&mut self, estimate: &Estimate) {
        let step = self.state.odometer.step_by(estimate);
        self.advance(&estimate.odom_from_sensor, &step);
    }

    /// For odometry that has begun again.
    #[cfg(feature = "ros")]
    pub(crate) fn forget(&mut self) {
        self.state = State::default();
    }

    fn take(&mut self, observation: &Observation, step: &Step) -> Result<Option<Location>> {
        self.advance(&observation.odom_from_sensor, step);
        if let Some(query) = Query::new(observation, step) {
            self.examine(&query)?;
        }
        let state = &mut self.state;
        let Some((lock, belief)) = state.lock.zip(state.belief) else { return Ok(None) };
        if belief.precision() < FOUND {
            state.unlock();
        }
        let belief = belief.smeared(step);
        state.confidence = lock.probability().min(belief.precision());
        Ok((state.confidence >= FOUND).then(|| belief.location()))
    }

    fn advance(&mut self, odom_from_sensor: &Pose, step: &Step) {
        let state = &mut self.state;
        if let Some(hint) = state.hint.take() {
            let scale = self.fitter.submaps[self.fitter.nearest(&hint)[0]].submap.scale;
            state.belief = Some(Belief::rough(hint * odom_from_sensor.inverse(), scale));
        } else if let Some(belief) = &mut state.belief {
            belief.advance(step);
        }
        state.belief.take_if(|belief| belief.favour <= 0.0);
        if step.is_lost || step.is_leap {
            state.unlock();
        }
    }

    /// Follows the belief through one scan, and searches the map if that is called for.
    fn examine(&mut self, query: &Query) -> Result<()> {
        let followed = self.follow(query)?;
        let state = &mut self.state;
        let supported = state.belief.zip(followed.as_ref());
        let supported = supported.filter(|(belief, fix)| fix.fit.overlap >= belief.needed_overlap(self.min_overlap));
        let is_steady = supported.is_some_and(|(belief, fix)| belief.fits_as_usual(fix));
        let corrected = supported.map(|(belief, fix)| belief.corrected(fix, query));
        if !is_steady {
            state.unlock();
        }
        state.belief.iter_mut().for_each(|belief| belief.settle_doubt(is_steady));
        state.belief.take_if(|belief| belief.favour <= 0.0);

        let is_promising = corrected.is_some_and(|belief| belief.precision() >= FOUND);
        let was_promising = std::mem::replace(&mut state.was_promising, is_promising);
        let is_settled = state.lock.is_some_and(|lock| lock.stands_alone);
        if is_steady && !is_promising {
            // This is the corridor that was expected. No search can tell more until the scene changes.
            state.pace = Pace::default();
        } else if !is_settled && (state.pace.is_due() || is_promising && !was_promising) {
            return self.search(query, followed);
        }
        // Without a lock, a firm fit may be that of the next door along, and has to wait for a search.
        if is_steady && (state.lock.is_some() || !is_promising) {
            state.belief = corrected;
            state.confidence = corrected.map_or(0.0, |belief| state.confidence.min(belief.precision()));
        }
        Ok(())
    }

    /// The fit from the believed pose, unless it ends somewhere else.
    fn follow(&mut self, query: &Query) -> Result<Option<Fix>> {
        let Some(belief) = &self.state.belief else { return Ok(None) };
        let expected = belief.expected(query);
        let fix = self.fitter.fit(self.fitter.nearest(&expected)[0], query, &expected, true)?;
        Ok(fix.filter(|fix| belief.covers(query, &fix.map_from_query)))
    }

    fn search(&mut self, query: &Query, followed: Option<Fix>) -> Result<()> {
        let state = &mut self.state;
        let mut fixes = search::contenders(&mut self.fitter, query, state.belief.as_ref(), state.pace.searches())?;
        fixes.extend(followed);
        (state.lock, state.confidence) = (None, 0.0);
        let Some(contest) = verdict::contest(fixes, state.belief.as_ref(), query, self.min_overlap) else {
            return Ok(());
        };
        state.confidence = contest.verdict.probability().min(contest.winner.precision());
        if state.confidence >= FOUND {
            (state.belief, state.lock, state.was_promising) = (Some(contest.winner), Some(contest.verdict), true);
        } else if let Some(belief) = &mut state.belief {
            belief.favour -= contest.beaten_by;
        }
        Ok(())
    }
}

impl State {
    /// Gives up the lock, if there is one, and has the next scans searched for.
    fn unlock(&mut self) {
        if self.lock.take().is_some() {
            (self.pace, self.confidence) = (Pace::default(), 0.0);
        }
    }
}
