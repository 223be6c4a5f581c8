//! The Hough vote around an anchor cluster. kernels/track_vote.cuh is the twin.
//!
//! The anchor fixes two of a helix's five parameters. The cells of the other three are laid where votes can fall:
//! each outer neighbour, as a partner, fixes φ and tan λ for every slice in κ, and all neighbours vote on those cells.

use crate::cloud::Point;
use crate::tracking::filter::{Filter, Helix, rotated, z_variance};
use crate::tracking::grid::ClusterGrid;
use crate::tracking::model::Model;

/// In a crowd the radius shrinks until about this many neighbours are left.
const MAX_NEIGHBOURS: usize = 64;
const SHRINK_MARGIN: f32 = 0.9;
/// With more neighbours than this an anchor lies in a blob.
const HOPELESS_NEIGHBOURS: usize = 1024;
/// Partners lie beyond this share of the radius, so that they fix a direction well.
const PARTNER_DISTANCE: f32 = 0.4;
/// ... and their chord in xy is this many times a cluster's error.
const PARTNER_SIGMAS: f32 = 4.0;
/// Slice `SLICES / 2` is the straight line.
const SLICES: usize = 16;
/// A vote's weight falls from 1 to 0 at this χ².
const VOTE_GATE: f32 = 9.0;
/// The partner's own vote is among them.
const MIN_VOTES: f32 = 2.8;

#[derive(Clone, Copy, Default)]
struct Neighbour {
    offset: Point,
    chord: f32,
}

/// The helix through `anchor` that most neighbours agree with, facing the axis.
pub(super) fn seed(model: &Model, grid: &ClusterGrid, anchor: Point) -> Option<Filter> {
    let mut neighbours = [Neighbour::default(); MAX_NEIGHBOURS];
    let mut radius = model.reach;
    let mut count = gather(model, grid, anchor, radius, &mut neighbours);
    if count > HOPELESS_NEIGHBOURS || (count as f32) < MIN_VOTES {
        return None;
    }
    while count > MAX_NEIGHBOURS {
        radius *= SHRINK_MARGIN;
        count = gather(model, grid, anchor, radius, &mut neighbours);
    }
    let neighbours = &neighbours[..count];

    let (mut most, mut peak) = (MIN_VOTES, None);
    for partner in neighbours.iter().filter(|neighbour| is_partner(model, neighbour, radius)) {
        for (slice, votes) in count_votes(model, partner, neighbours).into_iter().enumerate() {
            if votes > most {
                (most, peak) = (votes, Some((partner, slice)));
            }
        }
    }
    let (partner, slice) = peak?;
    Some(filter_through(model, anchor, partner, slice_kappa(model, slice)))
}

fn gather(model: &Model, grid: &ClusterGrid, anchor: Point, radius: f32, neighbours: &mut [Neighbour]) -> usize {
    let mut count = 0;
    grid.for_each_neighbour(model, anchor, radius, |offset @ [x, y, _]| {
        if let Some(place) = neighbours.get_mut(count) {
            *place = Neighbour { offset, chord: (x * x + y * y).sqrt() };
        }
        count += 1;
    });
    count
}

fn is_partner(model: &Model, &Neighbour { offset: [_, _, z], chord }: &Neighbour, radius: f32) -> bool {
    chord * chord + z * z > (PARTNER_DISTANCE * radius).powi(2)
        && chord * chord > PARTNER_SIGMAS * PARTNER_SIGMAS * model.variance_xy
        && z.abs() <= model.max_slope * chord
}

fn slice_kappa(model: &Model, slice: usize) -> f32 {
    (slice as f32 - (SLICES / 2) as f32) * slice_width(model)
}

fn slice_width(model: &Model) -> f32 {
    model.max_kappa * (2.0 / SLICES as f32)
}

/// The votes, by slice in κ, for the helices through the anchor and `partner`.
fn count_votes(model: &Model, partner: &Neighbour, neighbours: &[Neighbour]) -> [f32; SLICES] {
    let per_chord = 1.0 / partner.chord;
    let [cos, sin, slope] = partner.offset.map(|part| part * per_chord);
    let z_gate = VOTE_GATE * z_variance(model, slope);
    let kappas: [f32; SLICES] = std::array::from_fn(|slice| slice_kappa(model, slice));
    let mut votes = [0.0; SLICES];
    for &Neighbour { offset: [x, y, z], chord } in neighbours {
        let (ahead, left) = (x * cos + y * sin, y * cos - x * sin);
        // The errors of the anchor and the partner reach the neighbour through their levers.
        let lever = ahead * per_chord;
        let spread = 2.0 * (1.0 + lever * (lever - 1.0));
        let z_miss_squared = (z - slope * chord.copysign(ahead)).powi(2);
        if z_miss_squared >= z_gate * spread {
            continue;
        }
        let left_per_kappa = 0.5 * (chord * chord - ahead * partner.chord);
        let xy_gate = VOTE_GATE * model.variance_xy * spread + (0.5 * slice_width(model) * left_per_kappa).powi(2);
        let (weight, per_gate) = (1.0 - z_miss_squared / (z_gate * spread), 1.0 / xy_gate);
        for (votes, kappa) in votes.iter_mut().zip(kappas) {
            let vote = weight - (left - kappa * left_per_kappa).powi(2) * per_gate;
            *votes += if vote > 0.0 { vote } else { 0.0 };
        }
    }
    votes
}

fn filter_through(model: &Model, anchor: Point, partner: &Neighbour, kappa: f32) -> Filter {
    let ([x, y, z], chord) = (partner.offset, partner.chord);
    let sine = 0.5 * kappa * chord;
    let direction = rotated([x, y], (1.0 - sine * sine).sqrt(), -sine);
    let slope = z / (chord * (1.0 + sine * sine * (1.0 / 6.0)));
    let mut filter = Filter::seeded(model, Helix { position: anchor, direction, kappa, slope }, chord);
    filter.across[5] += (0.5 * slice_width(model)).powi(2);
    if direction[0] * anchor[0] + direction[1] * anchor[1] > 0.0 { filter.reversed() } else { filter }
}
