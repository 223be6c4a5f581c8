//! Stepping tracers along their tubes until all have stopped, and then starting those of the branches.
//!
//! All live tracers step together, so that the GPU gets their candidates in one batch.

use super::TraceConfig;
use super::branches;
use super::field::Field;
use super::pose::Pose;
use super::search::{Fit, Move, Search};
use super::seed::Start;
use super::skeleton::Skeleton;
use crate::Result;

/// A step turns by up to about 47°.
const MOVES: [Move; 3] = [Move::Turn(0.44), Move::Shift, Move::Resize];
/// A branch's first fit may cost this much more than `max_cost`, since it also sees the parent.
const FORK_ALLOWANCE: f32 = 1.15;
/// A tube has ended where its contrast falls to this share in one step.
const SUDDEN_FADE: f32 = 0.25;
/// A tracer stops within this many radii of what is already traced...
const TRACED_RADII: f32 = 1.25;
/// ...except for this many radii of its own trail.
const TRAIL_RADII: f32 = 3.0;
/// A step shorter than this, in voxels, was pushed back by the border.
const MIN_PROGRESS: f32 = 0.5;

/// Which tracer, and how far it has come in voxels.
#[derive(Clone, Copy)]
struct Progress {
    tracer: usize,
    travelled: f32,
}

/// A tracer that has stepped forward and is yet to be fitted.
struct Head {
    fit: Fit,
    came_from: usize,
    progress: Progress,
}

impl Head {
    fn ahead_of(joint: usize, mut fit: Fit, mut progress: Progress) -> Self {
        fit.pose.centre += fit.pose.axis * fit.pose.step();
        progress.travelled += fit.pose.step();
        Self { fit, came_from: joint, progress }
    }
}

pub(super) struct Growth<'a> {
    field: Field<'a>,
    config: &'a TraceConfig,
    faintest: f32,
    skeleton: Skeleton,
    /// For each joint, that of the tracer which left it.
    progress: Vec<Progress>,
    heads: Vec<Head>,
    tracers: usize,
    /// The joints before this one have been searched for branches.
    branched: usize,
}

impl<'a> Growth<'a> {
    pub fn new(field: Field<'a>, Start { root, faintest }: Start, config: &'a TraceConfig) -> Self {
        let mut skeleton = Skeleton::default();
        let (joint, progress) = (skeleton.add(root, None), Progress { tracer: 0, travelled: 0.0 });
        let backwards = Fit { pose: Pose { axis: -root.pose.axis, ..root.pose }, ..root };
        let heads = [root, backwards].map(|fit| Head::ahead_of(joint, fit, progress)).into();
        Self { field, config, faintest, skeleton, progress: vec![progress], heads, tracers: 1, branched: 0 }
    }

    pub fn skeleton(&self) -> &Skeleton {
        &self.skeleton
    }

    /// Grows until nothing is left to follow (true) or `max_steps` is spent (false).
    pub fn run(&mut self, search: &mut Search) -> Result<bool> {
        let mut steps = 0;
        while !self.heads.is_empty() {
            steps += self.heads.len();
            if steps > self.config.max_steps {
                return Ok(false);
            }
            self.step(search)?;
            if self.heads.is_empty() {
                self.branch();
            }
        }
        Ok(true)
    }

    fn step(&mut self, search: &mut Search) -> Result<()> {
        let heads = std::mem::take(&mut self.heads);
        let mut fits: Vec<Fit> = heads.iter().map(|head| head.fit).collect();
        for kind in MOVES {
            for fit in &mut fits {
                fit.window = self.field.window(&fit.pose).at_least(self.faintest);
            }
            search.improve(&mut fits, kind)?;
        }
        for (head, mut fit) in heads.into_iter().zip(fits) {
            fit.window = self.field.window(&fit.pose);
            if !self.is_at_border(&head, &fit) && self.is_on_tube(&head, &fit) && !self.is_traced(&head, &fit) {
                let joint = self.skeleton.add(fit, Some(head.came_from));
                self.progress.push(head.progress);
                self.heads.push(Head::ahead_of(joint, fit, head.progress));
            }
        }
        Ok(())
    }

    fn is_at_border(&self, head: &Head, fit: &Fit) -> bool {
        let moved = fit.pose.centre - self.skeleton.fits[head.came_from].pose.centre;
        !self.field.volume.contains(head.fit.pose.centre.into()) || moved.norm() < MIN_PROGRESS
    }

    fn is_on_tube(&self, head: &Head, fit: &Fit) -> bool {
        let allowance = if head.progress.travelled == 0.0 { FORK_ALLOWANCE } else { 1.0 };
        let faded = SUDDEN_FADE * self.skeleton.fits[head.came_from].window.contrast();
        fit.cost <= allowance * self.config.max_cost && fit.window.contrast() >= self.faintest.max(faded)
    }

    fn is_traced(&self, head: &Head, fit: &Fit) -> bool {
        self.skeleton.covering(fit.pose.centre, TRACED_RADII).any(|joint| {
            let (earlier, trail) = (self.progress[joint], TRAIL_RADII * self.skeleton.fits[joint].pose.radius());
            earlier.tracer != head.progress.tracer || head.progress.travelled - earlier.travelled > trail
        })
    }

    fn branch(&mut self) {
        let joints = self.branched..self.skeleton.fits.len();
        self.branched = joints.end;
        for (came_from, fit) in branches::find(self.field, &self.skeleton, joints, self.faintest) {
            self.heads.push(Head { fit, came_from, progress: Progress { tracer: self.tracers, travelled: 0.0 } });
            self.tracers += 1;
        }
    }
}
