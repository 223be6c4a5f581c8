//! Joining the segments of one particle across dead zones, crossings and the pieces of a looper.

use super::Segment;
use super::filter::Filter;
use super::fit::{Fit, Fitter, parts_of};
use super::follow::diffuse;
use super::model::Model;
use nalgebra::{Matrix2, Matrix3, Vector2, Vector3};
use rayon::prelude::*;

/// The widest gap that is bridged, in units of the reach.
const MAX_GAP: f32 = 8.0;
/// How far two segments may run side by side, in units of the reach.
const MAX_OVERLAP: f32 = 2.0;
/// Two ends join below this χ², of five degrees of freedom.
const JOIN_GATE: f32 = 40.0;
/// A first sieve: the dip angles differ by less than this, in radians.
const MAX_DIP_DIFFERENCE: f32 = 0.1;
/// Each end is compared with at most this many, the nearest in dip, so that the time stays near linear.
const MAX_COMPARISONS: usize = 256;
/// Fewer segments than this are not worth waking another thread for.
pub(super) const SEGMENTS_PER_TASK: usize = 16;

/// A segment with its fit.
pub(super) struct Fitted {
    pub segment: Segment,
    pub fit: Fit,
}

impl Fitted {
    pub fn new(fitter: &Fitter, points: &[crate::cloud::Point], segment: Segment) -> Option<Self> {
        Some(Self { fit: fitter.fit(points, &segment.clusters, &segment.tail.helix)?, segment })
    }

    /// The same clusters in the other order.
    pub fn reversed(&self) -> Segment {
        Segment { clusters: self.segment.clusters.iter().rev().copied().collect(), tail: self.fit.head.reversed() }
    }
}

/// One end of a segment, facing away from it.
struct End {
    /// Twice the segment's index, plus one for its tail.
    id: usize,
    filter: Filter,
    dip: f32,
}

/// The segments, with those of one particle made one.
pub(super) fn join(fitter: &Fitter, points: &[crate::cloud::Point], segments: Vec<Fitted>) -> Vec<Fitted> {
    let chains = chains(&links(&fitter.model, &segments));
    let fit_chain = |entries: &Vec<usize>| {
        let oriented = |&entry: &usize| match &segments[entry / 2] {
            piece if entry % 2 == 0 => piece.segment.clone(),
            piece => piece.reversed(),
        };
        let whole = entries.iter().map(oriented).reduce(|mut whole, next| {
            whole.clusters.extend(next.clusters);
            Segment { tail: next.tail, ..whole }
        });
        Fitted::new(fitter, points, whole?)
    };
    let joined: Vec<_> = chains.par_iter().with_min_len(SEGMENTS_PER_TASK / 2).map(fit_chain).collect();

    let mut segments: Vec<_> = segments.into_iter().map(Some).collect();
    for (entries, whole) in chains.iter().zip(joined).filter(|(_, whole)| whole.is_some()) {
        entries.iter().for_each(|entry| segments[entry / 2] = None);
        segments[entries[0] / 2] = whole;
    }
    segments.into_iter().flatten().collect()
}

/// For each end, the end that it joins. The best matches are taken first.
fn links(model: &Model, segments: &[Fitted]) -> Vec<Option<usize>> {
    let filters = segments.iter().flat_map(|piece| [piece.fit.head.reversed(), piece.segment.tail]);
    let mut ends: Vec<End> = (filters.enumerate())
        .filter(|(_, filter)| model.contains(filter.helix.moved(0.5 * filter.helix.step_arc(model.step)).position))
        .map(|(id, filter)| End { id, filter, dip: filter.helix.slope.abs().atan() })
        .collect();
    ends.sort_by(|a, b| a.dip.total_cmp(&b.dip));

    let matches_of = |(place, end): (usize, &End)| {
        let similar = ends[place + 1..].iter().take_while(|other| other.dip - end.dip < MAX_DIP_DIFFERENCE);
        let others = similar.take(MAX_COMPARISONS).filter(|other| other.id / 2 != end.id / 2);
        others
            .filter_map(|other| Some((mismatch(model, &end.filter, &other.filter)?, end.id, other.id)))
            .collect::<Vec<_>>()
    };
    let mut matches: Vec<_> =
        ends.par_iter().enumerate().with_min_len(8 * SEGMENTS_PER_TASK).flat_map_iter(matches_of).collect();
    matches.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut links = vec![None; 2 * segments.len()];
    for (_, a, b) in matches {
        if links[a].is_none() && links[b].is_none() {
            (links[a], links[b]) = (Some(b), Some(a));
        }
    }
    links
}

/// If two ends face each other on one helix, how badly: their χ² plus the gap, so that no piece is skipped.
fn mismatch(model: &Model, from: &Filter, to: &Filter) -> Option<f32> {
    let distance = Vector3::from(from.helix.position).metric_distance(&Vector3::from(to.helix.position));
    if distance > MAX_GAP * model.reach
        || (from.helix.slope + to.helix.slope).abs() > 0.2 * (1.0 + from.helix.slope.powi(2))
    {
        return None;
    }
    let arc = from.helix.arc_to(to.helix.position);
    let path = arc * from.helix.secant() / model.reach;
    let z_miss = to.helix.position[2] - from.helix.position[2] - from.helix.slope * arc;
    if !(-MAX_OVERLAP..MAX_GAP).contains(&path) || z_miss.abs() > model.reach {
        return None;
    }
    let (mut from, to) = (*from, to.reversed());
    for part in parts_of(&from.helix, arc) {
        from.advance(part);
        diffuse(model, &mut from, part);
    }
    let chi2 = chi2_between(&from, &to)?;
    (chi2 < JOIN_GATE).then_some(chi2 + 2.0 * path.abs())
}

/// Compares two independent estimates at one place.
fn chi2_between(a: &Filter, b: &Filter) -> Option<f32> {
    let residual = a.helix.residual(b.helix.position);
    let ([a_cos, a_sin], [b_cos, b_sin]) = (a.helix.direction, b.helix.direction);
    let phi = (a_cos * b_sin - a_sin * b_cos).atan2(a_cos * b_cos + a_sin * b_sin);
    let across = Vector3::new(residual.offset, phi, b.helix.kappa - a.helix.kappa).cast::<f64>();
    let along = Vector2::new(residual.z, b.helix.slope - a.helix.slope).cast::<f64>();
    let mut across_covariance = across_covariance(a) + across_covariance(b);
    // With the field off, κ and its variance are both zero.
    across_covariance.m33 += f64::from(f32::MIN_POSITIVE);
    let chi2 = across.dot(&(across_covariance.try_inverse()? * across))
        + along.dot(&((along_covariance(a) + along_covariance(b)).try_inverse()? * along));
    (chi2 >= 0.0).then_some(chi2 as f32)
}

pub(super) fn across_covariance(filter: &Filter) -> Matrix3<f64> {
    let a = filter.across.map(f64::from);
    Matrix3::new(a[0], a[1], a[2], a[1], a[3], a[4], a[2], a[4], a[5])
}

pub(super) fn along_covariance(filter: &Filter) -> Matrix2<f64> {
    let b = filter.along.map(f64::from);
    Matrix2::new(b[0], b[1], b[1], b[2])
}

/// Each run of linked segments, as the ends by which it enters them. Closed rings are left in pieces.
fn chains(links: &[Option<usize>]) -> Vec<Vec<usize>> {
    let starts = (0..links.len()).filter(|&end| links[end].is_none() && links[end ^ 1].is_some());
    let chains = starts.map(|start| std::iter::successors(Some(start), |entry| links[entry ^ 1]).collect::<Vec<_>>());
    // Each chain is met from both of its ends.
    chains.filter(|chain| chain[0] < chain[chain.len() - 1]).collect()
}
