//! Choosing the tree from all that the tracers left behind.
//!
//! Tracers explore freely: into halos, across to a neighbouring fibre, back along the flank of their parent. So the
//! joints are linked afresh along the brightest routes, and only the branches that fit the template well are kept.

use super::field::Field;
use super::pose::Vector;
use super::skeleton::Skeleton;
use crate::template::{Node, Tree};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A link's resistance goes with this power of its length, so one link beats a detour of two...
const LENGTH_POWER: f32 = 0.7;
/// ...with this power of the contrast along it, which is taken as no less than a share of that at its ends...
const CONTRAST_POWER: i32 = -3;
const LEAST_CONTRAST_SHARE: f32 = 0.05;
/// ...and with the costs at its ends plus this.
const BASE_COST: f32 = 0.15;
const SAMPLES_PER_LINK: usize = 7;

/// A fit at this share of `max_cost` is evidence neither for a tube nor against it.
const NEUTRAL_SHARE: f32 = 0.94;
/// A fit vouches for this many steps of the link that leads to it.
const VOUCHED_STEPS: f32 = 1.5;
/// Added to the cost of a joint that is wholly outshone by a neighbour, and so may be its halo.
const HALO_COST: f32 = 0.25;
/// Prices are in voxels of perfect tube. For each voxel of a link that no fit vouches for:
const GAP_PRICE: f32 = 0.05;
/// For each voxel across coarse slices, the direction in which blur draws false tubes:
const SLICE_PRICE: f32 = 0.25;
/// For starting a branch, and for each voxel of its parent's radius:
const BRANCH_PRICE: f32 = 0.15;
const BRANCH_PRICE_PER_RADIUS: f32 = 0.1;
/// A tracer runs on to the far wall of a tube's end, and the centreline stops this many radii short of that.
const TIP_RADII: f32 = 1.3;
/// The shortest branch, in voxels, once its tip is cut.
const MIN_BRANCH: f32 = 1.5;
const SMOOTHING_PASSES: usize = 2;

/// A joint's place in the tree. Parents come before their children.
#[derive(Clone, Copy, Default)]
struct Link {
    joint: usize,
    parent: Option<usize>,
    /// The child along which the tube goes on. Other children start branches.
    heir: Option<usize>,
    /// The evidence for a tube from this link to the tips beyond it, in voxels of perfect tube.
    evidence: f32,
    /// The length to the farthest of those tips, in voxels.
    height: f32,
}

pub(super) struct Selection<'a> {
    pub skeleton: &'a Skeleton,
    pub field: Field<'a>,
    /// The size of a voxel in pixels.
    pub spacing: Vector,
    pub max_cost: f32,
}

impl Selection<'_> {
    pub fn tree(&self) -> Tree {
        let mut links = self.spanning_tree();
        self.weigh(&mut links);
        let mut node_of = vec![None; links.len()];
        let mut nodes = Vec::new();
        for (index, link) in links.iter().enumerate() {
            let parent = link.parent.and_then(|parent| node_of[parent]);
            if link.parent.is_none_or(|above| parent.is_some() && self.is_kept(index, link, &links[above])) {
                node_of[index] = Some(nodes.len());
                nodes.push(self.node(link.joint, parent));
            }
        }
        let runs: Vec<[usize; 3]> = (links.iter().zip(&node_of))
            .filter_map(|(link, &node)| Some([node_of[link.parent?]?, node?, node_of[link.heir?]?]))
            .collect();
        let mut nodes = (0..SMOOTHING_PASSES).fold(nodes, |nodes, _| smoothed(&nodes, &runs));
        // Seeds are often put at a tube's very end, where it has no width to measure.
        if let Some(next) = links[0].heir.and_then(|heir| node_of[heir]) {
            nodes[0].radius = nodes[next].radius;
        }
        Tree { nodes }
    }

    /// The tree of least resistance from the root, by Prim's method.
    fn spanning_tree(&self) -> Vec<Link> {
        let mut links = Vec::new();
        let mut linked = vec![false; self.skeleton.fits.len()];
        let mut frontier = BinaryHeap::from([(Reverse(0), 0, None)]);
        while let Some((_, joint, parent)) = frontier.pop() {
            if std::mem::replace(&mut linked[joint], true) {
                continue;
            }
            for next in self.skeleton.neighbours(joint).filter(|&next| !linked[next]) {
                // Positive floats sort as their bits do.
                frontier.push((Reverse(self.resistance(joint, next).to_bits()), next, Some(links.len())));
            }
            links.push(Link { joint, parent, height: self.overhang(joint), ..Link::default() });
        }
        links
    }

    fn resistance(&self, from: usize, to: usize) -> f32 {
        let (from, to) = (&self.skeleton.fits[from], &self.skeleton.fits[to]);
        let offset = to.pose.centre - from.pose.centre;
        let ground = from.window.ground.min(to.window.ground);
        let least = LEAST_CONTRAST_SHARE * from.window.contrast().min(to.window.contrast());
        let darkness = |sample: usize| {
            let point = from.pose.centre + offset * (sample as f32 / (SAMPLES_PER_LINK - 1) as f32);
            (self.field.at(point) - ground).max(least).powi(CONTRAST_POWER)
        };
        let darkness: f32 = (0..SAMPLES_PER_LINK).map(darkness).sum();
        self.in_pixels(offset).powf(LENGTH_POWER) * darkness * (from.cost + to.cost + BASE_COST)
    }

    /// Sums the evidence from the tips towards the root, leaving out the branches that are not worth their price.
    fn weigh(&self, links: &mut [Link]) {
        let fits = &self.skeleton.fits;
        let brightness: Vec<f32> = fits.iter().map(|fit| self.field.at(fit.pose.centre)).collect();
        for index in (0..links.len()).rev() {
            let Link { joint, parent: Some(parent), heir, evidence: beyond, height } = links[index] else { continue };
            let offset = fits[joint].pose.centre - fits[links[parent].joint].pose.centre;
            // The heir was charged as a branch along with its siblings.
            let refund = heir.map_or(0.0, |heir| links[heir].evidence.min(self.branch_price(joint)));
            let evidence = beyond + refund + self.evidence(joint, offset, &brightness);
            links[index].evidence = evidence;
            if evidence > links[parent].heir.map_or(0.0, |heir| links[heir].evidence) {
                links[parent].heir = Some(index);
            }
            if evidence > 0.0 {
                links[parent].evidence += (evidence - self.branch_price(links[parent].joint)).max(0.0);
                links[parent].height = links[parent].height.max(height + offset.norm());
            }
        }
    }

    /// What speaks for a tube along the one link that reaches `joint` by `offset`.
    fn evidence(&self, joint: usize, offset: Vector, brightness: &[f32]) -> f32 {
        let (fit, own) = (&self.skeleton.fits[joint], brightness[joint]);
        let brightest = self.skeleton.neighbours(joint).map(|other| brightness[other]).fold(own, f32::max);
        let outshone = (brightest - own) / (brightest - fit.window.ground).max(fit.window.contrast());
        let length = offset.norm();
        let vouched = length.min(VOUCHED_STEPS * fit.pose.step());
        let across_slices = length * (1.0 - length / self.in_pixels(offset)).max(0.0);
        vouched * (1.0 - (fit.cost + HALO_COST * outshone) / (NEUTRAL_SHARE * self.max_cost))
            - GAP_PRICE * (length - vouched)
            - SLICE_PRICE * across_slices
    }

    /// A tube that leaves the volume goes on unseen, so it has no tip to stop short of.
    fn overhang(&self, joint: usize) -> f32 {
        let pose = &self.skeleton.fits[joint].pose;
        let leaves = !self.field.volume.contains((pose.centre + pose.axis * pose.step()).into());
        if leaves { TIP_RADII * pose.radius() } else { 0.0 }
    }

    fn branch_price(&self, joint: usize) -> f32 {
        BRANCH_PRICE + BRANCH_PRICE_PER_RADIUS * self.skeleton.fits[joint].pose.radius()
    }

    fn is_kept(&self, index: usize, link: &Link, parent: &Link) -> bool {
        let tip = TIP_RADII * self.skeleton.fits[parent.joint].pose.radius();
        if parent.heir == Some(index) {
            return link.height >= tip;
        }
        link.evidence > self.branch_price(parent.joint) && link.height >= tip + MIN_BRANCH
    }

    fn node(&self, joint: usize, parent: Option<usize>) -> Node {
        let fit = &self.skeleton.fits[joint];
        let radius = self.in_pixels(fit.pose.normals()[0]) * self.field.half_width(&fit.pose, fit.window);
        Node { position: fit.pose.centre.into(), radius, parent }
    }

    fn in_pixels(&self, offset: Vector) -> f32 {
        offset.component_mul(&self.spacing).norm()
    }
}

/// Each run is three nodes in a row. The middle one takes their weighted mean position and their median radius.
fn smoothed(nodes: &[Node], runs: &[[usize; 3]]) -> Vec<Node> {
    let mut result = nodes.to_vec();
    for run in runs {
        let [before, middle, after] = run.map(|index| Vector::from(nodes[index].position));
        let mut radii = run.map(|index| nodes[index].radius);
        radii.sort_by(f32::total_cmp);
        result[run[1]].position = ((before + 2.0 * middle + after) / 4.0).into();
        result[run[1]].radius = radii[1];
    }
    result
}
