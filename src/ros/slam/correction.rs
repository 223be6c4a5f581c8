//! The transforms that hang odometry's frames from the map.

use crate::ros::node::Node;
use crate::ros::odometry::{FrameSettings, Tracked};
use crate::ros::transforms::{Broadcaster, Transforms};
use anyhow::Result;
use nalgebra::Isometry3;

const SECOND_PARENT_REMEDY: &str = "set `map_frame` to that parent and stop its publisher, or turn `publish_tf` off";

pub(super) struct Correction {
    pub map_frame: String,
    /// The frame of the tracker's poses.
    odom_frame: String,
    /// The frame of another node's odometry.
    pub external_frame: Option<String>,
    own: Option<Broadcaster>,
    external: Option<Broadcaster>,
    transforms: Transforms,
}

impl Correction {
    /// Where `odom_frame` is not the one in `frames`, that one is another node's.
    pub fn new(
        node: &mut Node,
        transforms: &Transforms,
        map_frame: String,
        odom_frame: String,
        frames: FrameSettings,
    ) -> Result<Self> {
        let is_external = frames.odom_frame != odom_frame;
        let mut broadcaster = |is_wanted: bool, invert| {
            is_wanted.then(|| Broadcaster::new(node, transforms, invert, SECOND_PARENT_REMEDY)).transpose()
        };
        Ok(Self {
            own: broadcaster(frames.publish_tf, frames.invert_tf && !is_external)?,
            external: broadcaster(frames.publish_tf && is_external, frames.invert_tf)?,
            external_frame: is_external.then_some(frames.odom_frame),
            transforms: transforms.clone(),
            map_frame,
            odom_frame,
        })
    }

    pub fn broadcast(&mut self, tracked: &Tracked, map_from_odom: &Isometry3<f64>) -> Result<()> {
        let stamp = tracked.estimate.stamp;
        let Some(own) = self.own.as_mut().filter(|_| !tracked.leaps_ahead) else { return Ok(()) };
        if let (Some(external), Some(frame)) = (&mut self.external, &self.external_frame) {
            let base_from_external = self.transforms.nearest(&tracked.frames.base, frame, stamp);
            let map_from_external =
                map_from_odom * tracked.odom_from_base() * base_from_external.map_err(anyhow::Error::msg)?;
            external.send(stamp, [&self.map_frame, frame], &map_from_external)?;
        }
        own.send(stamp, [&self.map_frame, &self.odom_frame], map_from_odom)
    }

    pub fn conflict(&self) -> Option<String> {
        self.own.iter().chain(&self.external).find_map(|broadcaster| broadcaster.conflict.clone())
    }
}
