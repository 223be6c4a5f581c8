//! Dropping the short tracks that dense noise makes by chance.

use super::Found;
use super::follow::GATE;
use super::model::Model;
use crate::cloud::Point;
use std::f64::consts::PI;

/// The longest track that uniform noise makes, over the noise clusters expected inside the gate in one spacing.
/// In PANDA this ratio reaches 400.
const CHANCE_LENGTH_PER_EXPECTED: f64 = 450.0;

/// The clusters that the search left over are taken to be noise, spread evenly over the chamber.
pub(super) fn drop_chance_tracks(model: &Model, points: &[Point], found: &mut Found) {
    let gate_area = PI * f64::from(GATE * (model.variance_xy * model.variance_z).sqrt());
    let length_per_cluster = CHANCE_LENGTH_PER_EXPECTED * gate_area * model.spacing() / model.volume();
    let explained = found.crowded + found.segments.iter().map(|segment| segment.clusters.len()).sum::<usize>();
    let chance_length = |clusters: usize| (clusters.saturating_sub(explained) as f64 * length_per_cluster) as usize;
    // Few events have enough clusters for it to be worth counting those inside the chamber.
    if chance_length(points.len()) >= model.min_clusters as usize {
        let longest = chance_length(points.iter().filter(|&&point| model.contains(point)).count());
        found.segments.retain(|segment| segment.clusters.len() > longest);
    }
}
