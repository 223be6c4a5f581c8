//! Pictures of tubes: stacks of candidate patches, and volumes with a known centreline.

use crate::Result;
use crate::error::require;
use crate::template::{GreyImage, Node, Tree, Volume, squared_distance};
use nalgebra::Vector3;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;
use std::f32::consts::TAU;

/// `count` noisy 20×10 patches, each two views of a dark tube. The tube is centred, upright and as wide as the
/// default template's only in patch `best`.
pub fn patches(count: usize, best: usize, seed: u64) -> Result<GreyImage> {
    const SIDE: usize = 10;
    const TRUE_RADIUS: f32 = 2.0;
    let mut random = Pcg64::seed_from_u64(seed);
    let from_middle = |index: usize| index as f32 - (SIDE - 1) as f32 / 2.0;
    let mut pixels = Vec::new();
    for patch in 0..count {
        let views = [-1.0, 1.0].map(|side: f32| match patch == best {
            true => (0.0, 0.0, TRUE_RADIUS),
            false => {
                (side * random.random_range(0.7..3.0), random.random_range(-0.5..0.5), random.random_range(1.0..3.5))
            }
        });
        for row in 0..SIDE {
            for (offset, slope, radius) in views {
                for column in 0..SIDE {
                    let distance = (from_middle(column) - offset - slope * from_middle(row)).abs();
                    let ground = (distance - radius + 0.5).clamp(0.0, 1.0);
                    pixels.push((200.0 * ground + random.random_range(10.0..45.0)) as u8);
                }
            }
        }
    }
    GreyImage::new(2 * SIDE, count * SIDE, pixels)
}

/// How a tree of tubes is imaged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TubeScene {
    /// Voxels along x, y and z. With one slice the tubes lie in it.
    pub size: [usize; 3],
    /// Pixels from one slice to the next.
    pub slice_step: f32,
    /// The trunk's radius, in pixels. Branches have three quarters of it.
    pub radius: f32,
    /// Side branches, on alternate sides of the trunk.
    pub branches: usize,
    /// Bright tubes on a dark ground, rather than dark on bright.
    pub bright: bool,
    /// The standard deviation of the noise, as a share of the tubes' contrast.
    pub noise: f32,
    /// Chooses the bends and the noise.
    pub seed: u64,
}

impl Default for TubeScene {
    fn default() -> Self {
        Self { size: [128, 96, 48], slice_step: 1.0, radius: 3.0, branches: 2, bright: false, noise: 0.05, seed: 0 }
    }
}

impl TubeScene {
    /// An 8-bit volume with a winding trunk along x, and its true centreline. The root is the trunk's left end.
    pub fn render(&self) -> Result<(Volume, Tree)> {
        const GROUND: f32 = 50.0;
        const CONTRAST: f32 = 150.0;
        Volume::check_size(self.size)?;
        require(self.slice_step > 0.0 && self.slice_step.is_finite(), "slice_step", self.slice_step, "above 0")?;
        require(self.radius > 0.0 && self.radius.is_finite(), "radius", self.radius, "above 0")?;
        let mut random = Pcg64::seed_from_u64(self.seed);
        let tree = self.centreline(&mut random);
        let shade = |filled: f32| {
            let noise: f32 = random.sample(StandardNormal);
            let value = (GROUND + CONTRAST * (filled + self.noise * noise)).round() as u8;
            u16::from(if self.bright { value } else { u8::MAX - value })
        };
        Ok((Volume::new(self.size, self.fill(&tree).into_iter().map(shade).collect())?, tree))
    }

    fn centreline(&self, random: &mut Pcg64) -> Tree {
        const TRUNK_NODES: usize = 100;
        const BRANCH_NODES: usize = 30;
        // Positions are shares of the volume's extent.
        let extent = Vector3::from(self.size.map(|side| side as f32 - 1.0));
        let node = |share: Vector3<f32>, radius, parent| Node {
            position: share.component_mul(&extent).into(),
            radius,
            parent,
        };
        let phases: [f32; 2] = std::array::from_fn(|_| random.random_range(0.0..TAU));
        let trunk = |index: usize| {
            let t = index as f32 / TRUNK_NODES as f32;
            Vector3::new(
                0.1 + 0.8 * t,
                0.5 + 0.08 * (TAU * t + phases[0]).sin(),
                0.5 + 0.15 * (4.0 * t + phases[1]).sin(),
            )
        };
        let mut nodes: Vec<_> =
            (0..=TRUNK_NODES).map(|index| node(trunk(index), self.radius, index.checked_sub(1))).collect();
        for branch in 0..self.branches {
            let fork = TRUNK_NODES * (branch + 1) / (self.branches + 2);
            let side = if branch % 2 == 0 { 0.3 } else { -0.3 };
            let (forward, up) = (random.random_range(0.0..0.15), random.random_range(-0.2..0.2));
            for index in 1..=BRANCH_NODES {
                let t = index as f32 / BRANCH_NODES as f32;
                let parent = if index == 1 { fork } else { nodes.len() - 1 };
                nodes.push(node(
                    trunk(fork) + Vector3::new(forward * t, side, up) * t,
                    0.75 * self.radius,
                    Some(parent),
                ));
            }
        }
        Tree { nodes }
    }

    /// The share of each voxel that a tube fills. The wall is one voxel soft.
    fn fill(&self, tree: &Tree) -> Vec<f32> {
        let [width, height, depth] = self.size;
        let scale = Vector3::new(1.0, 1.0, self.slice_step);
        let mut filled = vec![0.0f32; width * height * depth];
        for node in tree.nodes() {
            let ends = [&tree.nodes()[node.parent.unwrap_or(0)], node].map(|end| Vector3::from(end.position));
            let segment = ends.map(|end| end.component_mul(&scale));
            let [xs, ys, zs] = [0, 1, 2].map(|axis| {
                let margin = node.radius / scale[axis] + 1.0;
                let (low, high) =
                    (ends[0][axis].min(ends[1][axis]) - margin, ends[0][axis].max(ends[1][axis]) + margin);
                low as usize..(high.ceil() as usize).min(self.size[axis])
            });
            for (y, z) in zs.flat_map(|z| ys.clone().map(move |y| (y, z))) {
                for x in xs.clone() {
                    let voxel = Vector3::new(x as f32, y as f32, z as f32).component_mul(&scale);
                    let inside = node.radius + 0.5 - squared_distance(voxel, &segment).sqrt();
                    let share = &mut filled[(z * height + y) * width + x];
                    *share = share.max(inside.min(1.0));
                }
            }
        }
        filled
    }
}
