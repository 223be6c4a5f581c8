//! Laying one scan on the map: how well it fits, and what that measures.

use super::misfit::Surveyor;
use super::odometer::{independent, turned};
use super::query::Query;
use crate::registration::Registration;
use crate::registration::guided::{after_step, step_between};
use crate::slam::submap::Submap;
use crate::slam::verify::Verifier;
use crate::slam::{Map, PlacedSubmap, Pose, lowest, separation};
use crate::{Backend, Result};
use nalgebra::{Matrix6, Vector6};

/// How many submaps make up the map around a pose.
const NEIGHBOURS: usize = 4;
/// A direction in which a fit's deviation exceeds this many voxels rests on a handful of points, and counts as free.
const FAINT: f64 = 0.1;
/// The errors that no fit shows, in voxels: of the submap's own shape and place, and of the scan's deskewing.
const MAP_ERROR: f64 = 0.05;
/// The errors of the map's surfaces do not average out as those of ranges do, and raise a fit's variance by this factor.
const UNCANCELLED: f64 = 3.0;

/// A query registered to the map.
pub(super) struct Fix {
    pub submap: usize,
    pub map_from_query: Pose,
    /// On that submap alone.
    pub fit: Registration,
    /// With all submaps around it: from 0.1 where they agree, to about 1 by chance.
    pub misfit: f64,
    /// Projects a step of the pose onto the directions that the fit measures.
    pub measured: Matrix6<f64>,
    /// Of the pose in those.
    pub covariance: Matrix6<f64>,
}

impl Fix {
    /// `map_from_query`, but as `expected` in the directions that the fit leaves free.
    pub fn applied_to(&self, expected: &Pose) -> Pose {
        let free = Matrix6::identity() - self.measured;
        after_step(&self.map_from_query, &(free * step_between(&self.map_from_query, expected)))
    }
}

pub(super) struct Fitter {
    /// Those of the map that hold points.
    pub submaps: Vec<PlacedSubmap>,
    verifier: Verifier,
    surveyor: Surveyor,
}

impl Fitter {
    pub fn new(map: &Map, backend: Backend) -> Result<Self> {
        let submaps = map.submaps.iter().filter(|placed| !placed.submap.points.is_empty()).cloned().collect();
        Ok(Self { submaps, verifier: Verifier::new(backend)?, surveyor: Surveyor::default() })
    }

    /// The submaps around a pose, the nearest first.
    pub fn nearest(&self, pose: &Pose) -> Vec<usize> {
        lowest(0..self.submaps.len(), NEIGHBOURS, |&index| separation(&self.submaps[index].pose, pose).0)
    }

    /// Registers the query to one submap. Where `start` `is_expected`, free directions keep to it.
    pub fn fit(&mut self, index: usize, query: &Query, start: &Pose, is_expected: bool) -> Result<Option<Fix>> {
        let PlacedSubmap { submap, pose, .. } = &self.submaps[index];
        let Some(fit) = self.verifier.fit(submap, &query.submap, &[pose.inv_mul(start)])? else { return Ok(None) };
        let evidence = self.verifier.evidence(submap, &fit.target_from_source)?;
        let information = turned(&evidence.information(), &pose.rotation);
        let (measured, covariance) = measurement(&information, submap, &query.submap);
        let map_from_query = pose * fit.target_from_source;
        let mut fix = Fix { submap: index, map_from_query, fit, misfit: 1.0, measured, covariance };
        if is_expected {
            fix.map_from_query = fix.applied_to(start);
        }
        let around = self.nearest(&fix.map_from_query);
        fix.misfit = self.surveyor.misfit(&self.submaps, &around, query, &fix.map_from_query);
        Ok(Some(fix))
    }
}

/// The projection onto the directions that this information fixes, and the pose's covariance in them.
fn measurement(information: &Matrix6<f64>, submap: &Submap, query: &Submap) -> (Matrix6<f64>, Matrix6<f64>) {
    // In these units a step is the number of voxels by which it moves the points.
    let voxel_size = f64::from(submap.voxel_size());
    let units = independent(voxel_size, voxel_size / f64::from(query.scale)).diagonal().map(f64::sqrt);
    let [from_units, to_units] = [units, units.map(f64::recip)].map(|factors| Matrix6::from_diagonal(&factors));
    let principal = (from_units * information * from_units).try_symmetric_eigen(1e-12, 200);
    let Some(principal) = principal else { return Default::default() };
    let along_firm = |value: fn(f64) -> f64| {
        let values: Vector6<f64> =
            principal.eigenvalues.map(|it| if it * FAINT * FAINT > 1.0 { value(it) } else { 0.0 });
        principal.eigenvectors * Matrix6::from_diagonal(&values) * principal.eigenvectors.transpose()
    };
    let covariance = along_firm(|information| UNCANCELLED / information + MAP_ERROR * MAP_ERROR);
    (from_units * along_firm(|_| 1.0) * to_units, from_units * covariance * from_units)
}
