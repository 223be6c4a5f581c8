//! Comparing tracks with the truth, or with each other.

use super::Reconstruction;
use std::collections::BTreeMap;

/// The lower edges of the bins of efficiency against pT, in GeV/c.
const PT_EDGES: [f64; 7] = [0.0, 0.15, 0.2, 0.3, 0.5, 1.0, 2.0];

/// The share of the tracks of two results for one event that are in both: each holds most of the other's clusters.
pub fn agreement(a: &Reconstruction, b: &Reconstruction) -> f64 {
    let is_in_b = |clusters: &[u32]| {
        let labels = clusters.iter().map(|&cluster| usize::try_from(*b.labels.get(cluster as usize)?).ok());
        majority(labels.collect()).is_some_and(|(label, shared)| 2 * shared > b.tracks[label].clusters.len())
    };
    match a.tracks.len().max(b.tracks.len()) {
        0 => 1.0,
        most => a.tracks.iter().filter(|track| is_in_b(&track.clusters)).count() as f64 / most as f64,
    }
}

/// The owner of more than half of the entries, and of how many.
fn majority(mut owners: Vec<Option<usize>>) -> Option<(usize, usize)> {
    owners.sort_unstable();
    let middle = (*owners.get(owners.len() / 2)?)?;
    let count = owners.iter().filter(|&&owner| owner == Some(middle)).count();
    (2 * count > owners.len()).then_some((middle, count))
}

/// Findable particles, and how many of them were found.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub findable: usize,
    pub found: usize,
}

/// Efficiency, fakes and clones, summed over events.
#[derive(Debug, Default)]
pub(crate) struct Score {
    pub particles: Tally,
    pub tracks: usize,
    pub fakes: usize,
    pub clones: usize,
    by_pt: [Tally; PT_EDGES.len()],
}

impl Score {
    /// Adds an event whose cluster `i` was left by particle `truth[i]`. A particle is findable with `min_clusters`;
    /// `pt_of` gives its pT from the indices of its clusters.
    pub fn add(
        &mut self,
        result: &Reconstruction,
        truth: &[Option<usize>],
        min_clusters: usize,
        pt_of: impl Fn(&[usize]) -> Option<f64>,
    ) {
        #[derive(Default)]
        struct Particle {
            clusters: Vec<usize>,
            tracks: usize,
            found: bool,
        }
        let mut particles: BTreeMap<usize, Particle> = BTreeMap::new();
        for (cluster, id) in truth.iter().enumerate().filter_map(|(cluster, id)| Some((cluster, (*id)?))) {
            particles.entry(id).or_default().clusters.push(cluster);
        }
        self.tracks += result.tracks.len();
        for track in &result.tracks {
            match majority(track.clusters.iter().map(|&cluster| truth[cluster as usize]).collect()) {
                None => self.fakes += 1,
                Some((id, shared)) => {
                    let particle = particles.entry(id).or_default();
                    self.clones += usize::from(particle.tracks > 0);
                    particle.tracks += 1;
                    particle.found |= 2 * shared > particle.clusters.len();
                }
            }
        }
        for particle in particles.values().filter(|particle| particle.clusters.len() >= min_clusters) {
            let bin = pt_of(&particle.clusters).and_then(|pt| PT_EDGES.iter().rposition(|&edge| pt >= edge));
            for tally in [Some(&mut self.particles), bin.map(|bin| &mut self.by_pt[bin])].into_iter().flatten() {
                tally.findable += 1;
                tally.found += usize::from(particle.found);
            }
        }
    }

    /// The bins that hold particles: their lower edge, their upper edge if any, and their counts.
    pub fn by_pt(&self) -> impl Iterator<Item = (f64, Option<f64>, Tally)> {
        let bins = self.by_pt.iter().enumerate().filter(|(_, tally)| tally.findable > 0);
        bins.map(|(bin, tally)| (PT_EDGES[bin], PT_EDGES.get(bin + 1).copied(), *tally))
    }
}
