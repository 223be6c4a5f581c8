//! Seeding branches from a sleeve around the traced tube.
//!
//! The sleeve is closed ahead of each joint, so a tracer that stopped at a kink or a swelling gets successors too.

use super::field::Field;
use super::pose::{Pose, Vector, disc, line, tilted};
use super::search::Fit;
use super::skeleton::Skeleton;
use rayon::prelude::*;
use std::ops::Range;

/// Probes around each joint, in a volume and in a single image. They lean up to 100° from its axis.
const PROBES: usize = 40;
const FLAT_PROBES: usize = 9;
const LEAN: f32 = 1.2;
/// The sleeve lies this many radii, and as many voxels again, from the joint.
const SLEEVE: f32 = 1.5;
/// The least contrast of a branch, as a share of its parent's.
const FAINTEST_SHARE: f32 = 0.2;
/// A probe within this many radii of a joint is on a tube that is already traced.
const TRACED_RADII: f32 = 1.55;
/// Where the way from the joint to a probe is looked at, and the share of their contrast that it must keep.
const BRIDGE_POINTS: [f32; 3] = [0.4, 0.6, 0.8];
const BRIDGE_SHARE: f32 = 0.4;
/// A branch's first radius: a share of its parent's, and the least in voxels.
const RADIUS_SHARE: f32 = 0.75;
const MIN_RADIUS: f32 = 1.2;
/// Of the probes within this many radii of each other, only the brightest starts a tracer.
const APART_RADII: f32 = 2.0;
const JOINTS_PER_TASK: usize = 64;

/// The first guesses of the branches that leave `joints`, each with the joint that it leaves.
pub(super) fn find(field: Field, skeleton: &Skeleton, joints: Range<usize>, faintest: f32) -> Vec<(usize, Fit)> {
    let leans = if field.volume.is_flat() { line(FLAT_PROBES) } else { disc(PROBES) };
    let probes_of = |joint: usize| {
        let parent = &skeleton.fits[joint];
        let (pose, [level, upright]) = (&parent.pose, parent.pose.normals());
        let out = |radius: f32| SLEEVE * (radius + 1.0);
        leans.iter().filter_map(move |[a, b]| {
            let [ahead, aside, up] = tilted([a * LEAN, b * LEAN]);
            let offset = pose.axis * (ahead * out(pose.radius()))
                + level * (aside * out(pose.radii[0]))
                + upright * (up * out(pose.radii[1]));
            Some((joint, probe(field, skeleton, parent, offset, faintest)?))
        })
    };
    let mut probes: Vec<_> = joints.into_par_iter().with_min_len(JOINTS_PER_TASK).flat_map_iter(probes_of).collect();
    probes.sort_by(|(_, a), (_, b)| b.window.contrast().total_cmp(&a.window.contrast()));
    let mut taken = Skeleton::default();
    probes.retain(|(_, fit)| {
        let is_alone = taken.covering(fit.pose.centre, APART_RADII).next().is_none();
        if is_alone {
            taken.add(*fit, None);
        }
        is_alone
    });
    probes
}

/// A guess at `offset` from `parent`, if an untraced tube may be there.
fn probe(field: Field, skeleton: &Skeleton, parent: &Fit, offset: Vector, faintest: f32) -> Option<Fit> {
    let contrast_at = |share: f32| field.at(parent.pose.centre + offset * share) - parent.window.ground;
    let (centre, contrast) = (parent.pose.centre + offset, contrast_at(1.0));
    let bridge = BRIDGE_SHARE * contrast.min(parent.window.contrast());
    let is_promising = field.volume.contains(centre.into())
        && contrast >= faintest.max(FAINTEST_SHARE * parent.window.contrast())
        && BRIDGE_POINTS.into_iter().all(|share| contrast_at(share) >= bridge)
        && skeleton.covering(centre, TRACED_RADII).next().is_none();
    if !is_promising {
        return None;
    }
    let radius = (RADIUS_SHARE * parent.pose.radius()).max(MIN_RADIUS);
    let pose = Pose { centre, axis: offset.normalize(), radii: [radius; 2] };
    Some(Fit::untried(pose, field.window(&pose))).filter(|fit| fit.window.contrast() >= faintest)
}
