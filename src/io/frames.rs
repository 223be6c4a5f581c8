//! A TF tree without ROS, and the change from the sensor's frame to the robot's (REP 105).

use super::Parsed;
use nalgebra::{Isometry3, Matrix6, Quaternion, Translation3, UnitQuaternion, Vector3};
use std::collections::{BTreeMap, VecDeque};

/// Samples kept for one moving frame: 20 s at 100 Hz.
const MAX_SAMPLES: usize = 2000;
/// Frames kept. Past this the one heard from least recently is forgotten, moving ones first.
const MAX_FRAMES: usize = 1000;
/// A sample this many nanoseconds before its frame's latest means that time began again, as in a looping bag.
const RESTART: i64 = 1_000_000_000;
const MAX_FRAMES_NAMED: usize = 20;

/// One `geometry_msgs/TransformStamped`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub parent: String,
    pub child: String,
    pub stamp: i64,
    /// Whether it came on `/tf_static`, and so holds at all times.
    pub is_static: bool,
    pub parent_from_child: Isometry3<f64>,
}

/// The pose that a message's position and quaternion (x, y, z, w) give, unless they are not one.
pub(crate) fn rigid_transform(position: [f64; 3], orientation: [f64; 4]) -> Option<Isometry3<f64>> {
    let quaternion = Quaternion::from(orientation);
    let is_valid = position.iter().all(|&value| (value as f32).is_finite()) && (0.5..2.0).contains(&quaternion.norm());
    is_valid.then(|| Isometry3::from_parts(Translation3::from(position), UnitQuaternion::new_normalize(quaternion)))
}

/// The pose `share` of the way from `from` to `to`.
pub(crate) fn interpolate(from: &Isometry3<f64>, to: &Isometry3<f64>, share: f64) -> Isometry3<f64> {
    from.try_lerp_slerp(to, share, f64::EPSILON).unwrap_or(*from)
}

/// A frame's pose in its parent over time.
struct History {
    parent: String,
    is_static: bool,
    /// In order of time, and never empty.
    samples: VecDeque<(i64, Isometry3<f64>)>,
    last_insertion: u64,
}

impl History {
    fn latest(&self) -> (i64, Isometry3<f64>) {
        self.samples[self.samples.len() - 1]
    }

    /// `None` while `stamp` is later than every sample. Before the first sample, that one holds.
    fn at(&self, stamp: Option<i64>) -> Option<Isometry3<f64>> {
        let Some(stamp) = stamp.filter(|_| !self.is_static) else { return Some(self.latest().1) };
        let next = self.samples.partition_point(|&(time, _)| time < stamp);
        let (end, to) = self.samples.get(next)?;
        let Some((start, from)) = self.samples.get(next.wrapping_sub(1)) else { return Some(*to) };
        Some(interpolate(from, to, stamp.abs_diff(*start) as f64 / end.abs_diff(*start) as f64))
    }
}

/// The transforms heard so far, in bounded memory.
#[derive(Default)]
pub(crate) struct FrameTree {
    frames: BTreeMap<String, History>,
    insertions: u64,
}

impl FrameTree {
    pub fn insert(&mut self, link: Link) {
        let (parent, child, is_static) = (plain(&link.parent), plain(&link.child), link.is_static);
        let continues = |old: &History| {
            !is_static && !old.is_static && old.parent == parent && old.latest().0.saturating_sub(link.stamp) < RESTART
        };
        let mut samples = self.frames.remove(child).filter(continues).map(|old| old.samples).unwrap_or_default();
        samples.insert(samples.partition_point(|&(time, _)| time <= link.stamp), (link.stamp, link.parent_from_child));
        if samples.len() > MAX_SAMPLES {
            samples.pop_front();
        }
        if self.frames.len() >= MAX_FRAMES {
            let stalest = self.frames.iter().min_by_key(|(_, history)| (history.is_static, history.last_insertion));
            let stalest = stalest.map(|(name, _)| name.clone()).unwrap_or_default();
            self.frames.remove(&stalest);
        }
        self.insertions += 1;
        let history = History { parent: parent.to_owned(), is_static, samples, last_insertion: self.insertions };
        self.frames.insert(child.to_owned(), history);
    }

    /// `target_from_source` at `stamp`, or by the latest samples without one. The error says what is missing.
    pub fn lookup(&self, target: &str, source: &str, stamp: Option<i64>) -> Parsed<Isometry3<f64>> {
        let (targets, sources) = (self.ancestry(plain(target)), self.ancestry(plain(source)));
        let Some(common) = sources.iter().find(|frame| targets.contains(frame)) else {
            return Err(format!("no transform links `{target}` and `{source}`; {}", self.describe()));
        };
        let common_from = |chain: &[&str]| {
            chain.iter().take_while(|&frame| frame != common).try_fold(Isometry3::identity(), |below, &frame| {
                let step = self.frames[frame].at(stamp);
                step.map(|step| step * below)
                    .ok_or_else(|| format!("the transform of `{frame}` has not reached the scan's stamp"))
            })
        };
        Ok(common_from(&targets)?.inverse() * common_from(&sources)?)
    }

    /// `frame`, its parent, and so on up to the root, or to where a faulty tree turns back on itself.
    fn ancestry<'a>(&'a self, frame: &'a str) -> Vec<&'a str> {
        let mut chain = vec![frame];
        while let Some(history) = self.frames.get(chain[chain.len() - 1]).filter(|next| !chain.contains(&&*next.parent))
        {
            chain.push(&history.parent);
        }
        chain
    }

    fn describe(&self) -> String {
        let links =
            self.frames.iter().take(MAX_FRAMES_NAMED).map(|(child, history)| format!("{} -> {child}", history.parent));
        match links.collect::<Vec<_>>() {
            links if links.is_empty() => "/tf and /tf_static have given nothing".into(),
            links => format!("TF holds {}", links.join(", ")),
        }
    }
}

pub(super) fn same_frame(a: &str, b: &str) -> bool {
    plain(a) == plain(b)
}

/// ROS 1 names often start with a slash, which tf2 ignores.
pub(crate) fn plain(frame: &str) -> &str {
    frame.trim_start_matches('/')
}

/// The linear and angular velocity of the base in its own frame, from those of the sensor in its own.
#[cfg_attr(not(feature = "ros"), allow(dead_code, reason = "only the nodes give a twist"))]
pub(crate) fn twist_in_base(
    base_from_sensor: &Isometry3<f64>,
    linear: &Vector3<f64>,
    angular: &Vector3<f64>,
) -> (Vector3<f64>, Vector3<f64>) {
    let angular = base_from_sensor.rotation * angular;
    (base_from_sensor.rotation * linear - angular.cross(&base_from_sensor.translation.vector), angular)
}

/// The covariance of the base's pose from the sensor's. Both are x y z rx ry rz in world axes, about their own origin.
pub(crate) fn covariance_in_base(
    world_from_sensor: &Isometry3<f64>,
    base_from_sensor: &Isometry3<f64>,
    covariance: &Matrix6<f64>,
) -> Matrix6<f64> {
    // A turn of the sensor swings the base around it.
    let lever = world_from_sensor.rotation * base_from_sensor.inverse().translation.vector;
    let mut jacobian = Matrix6::identity();
    jacobian.fixed_view_mut::<3, 3>(0, 3).copy_from(&-lever.cross_matrix());
    jacobian * covariance * jacobian.transpose()
}

#[cfg(test)]
mod tests;
