//! Where to start ICP when the prediction does not fit: the likeliest nodes of a lattice as fine as its basin.

use super::filter::independent;
use nalgebra::{Isometry3, Matrix6, UnitQuaternion, Vector3};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

/// ICP finds a pose from half of each of these away: in voxels, and in radians.
const SHIFT_SPACING: f64 = 4.0;
const TURN_SPACING: f64 = 15f64.to_radians();
/// The nodes each way from the centre: along the path, across it, turned about the usual axis, and tilted.
const EXTENT: [i32; 4] = [6, 3, 12, 1];
/// Stamps may hide a missing scan, so the length of a step is uncertain by this share of itself.
const STEP_ERROR: f64 = 0.5;
/// Where each round ends among the likeliest nodes. The rest of the circle comes before the last.
const ROUNDS: [usize; 3] = [16, 56, 320];

pub(super) struct Lattice {
    pub centre: Isometry3<f64>,
    /// The prior's covariance of the pose.
    pub spread: Matrix6<f64>,
    /// In odom's axes: the predicted step, and the unit axis about which the sensor mostly turns.
    pub step: Vector3<f64>,
    pub axis: Vector3<f64>,
    pub voxel_size: f64,
}

/// The covariance of the error of a start that stands for its cell of the lattice.
pub(super) fn cell(voxel_size: f64) -> Matrix6<f64> {
    independent(SHIFT_SPACING * voxel_size / 4.0, TURN_SPACING / 4.0)
}

/// Steps along the path and across it, then the turn, the roll and the pitch.
type Node = [i32; 5];

fn range(part: usize) -> RangeInclusive<i32> {
    -EXTENT[part]..=EXTENT[part]
}

/// The nodes of all rounds, in order. Rarity grows with each step from the centre, so the next one is always beside
/// one that is taken.
fn likeliest(variances: [f64; 4]) -> Vec<Node> {
    let rarity = |node: &Node| (0..5).map(|i| 1.0 + f64::from(node[i].pow(2)) / variances[i.min(3)]).product::<f64>();
    // Positive numbers are in the order of their bits.
    let entry = |node: Node| Reverse((rarity(&node).to_bits(), node));
    let is_on_lattice = |node: &Node| {
        (0..3).all(|part| range(part).contains(&node[part]))
            && node[2] != -EXTENT[2]
            && node[3].abs() + node[4].abs() <= EXTENT[3]
    };
    let (mut nodes, mut fringe) = (Vec::with_capacity(ROUNDS[2]), BinaryHeap::from([entry([0; 5])]));
    while let Some(Reverse((_, node))) = fringe.pop().filter(|_| nodes.len() < ROUNDS[2]) {
        nodes.push(node);
        // Only the last part that is off the centre grows, or a later one, so that each node is reached once.
        let last = node.iter().rposition(|steps| *steps != 0).unwrap_or(0);
        for (part, step) in (last..5).flat_map(|part| [(part, -1), (part, 1)]) {
            let mut next = node;
            next[part] += step;
            fringe.extend((step * node[part] >= 0 && is_on_lattice(&next)).then(|| entry(next)));
        }
    }
    nodes
}

impl Lattice {
    /// The starts in rounds, the likeliest first. The prior's tails are taken to be Cauchy's, since it has just failed.
    pub fn rounds(&self) -> [Vec<Isometry3<f64>>; 4] {
        let flat = |direction: Vector3<f64>| (direction - self.axis * self.axis.dot(&direction)).try_normalize(1e-3);
        let along = [self.step, Vector3::x(), Vector3::y()].into_iter().find_map(flat).unwrap_or_default();
        let (across, spacing) = (self.axis.cross(&along), SHIFT_SPACING * self.voxel_size);
        let variance =
            |first: usize, axis: Vector3<f64>| axis.dot(&(self.spread.fixed_view::<3, 3>(first, first) * axis));
        // In nodes, squared. The ground holds a tilt from much further off than other things hold a turn.
        let variances = [
            (variance(0, along) + (STEP_ERROR * self.step.norm()).powi(2)) / spacing.powi(2),
            variance(0, across) / spacing.powi(2),
            (variance(3, self.axis) / TURN_SPACING.powi(2)).min(4.0),
            0.0,
        ]
        .map(|variance| variance + 0.25);

        let likely = likeliest(variances);
        let circle: Vec<_> = range(2)
            .skip(1)
            .map(|turn| [0, 0, turn, 0, 0])
            .filter(|node| !likely[..ROUNDS[1]].contains(node))
            .collect();

        let pose = |node: &Node| {
            let [ahead, aside, turn, roll, pitch] = node.map(f64::from);
            let turned = |turn: Vector3<f64>| UnitQuaternion::from_scaled_axis(turn * TURN_SPACING);
            // A turn on the way bends the step by half its angle.
            let step = turned(self.axis * turn / 2.0) * (self.step + (along * ahead + across * aside) * spacing);
            let rotation = turned(self.axis * turn + along * roll + across * pitch) * self.centre.rotation;
            Isometry3::from_parts((self.centre.translation.vector - self.step + step).into(), rotation)
        };
        let [first, second, _] = ROUNDS;
        [&likely[..first], &likely[first..second], &circle, &likely[second..]]
            .map(|nodes| nodes.iter().map(pose).collect())
    }
}
