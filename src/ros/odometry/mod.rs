//! `odometry_node`, which is also the first half of `slam_node`.

mod aids;
mod backlog;
mod forecast;
mod health;
mod livox;
mod message;
mod outputs;
mod scans;
mod timeline;
mod tracker;

pub(super) use tracker::{Tracked, Tracker};

use super::convert;
use super::node::{Node, respond};
use super::worker::{Handler, InputSettings, Worker};
use crate::io::lidar_settings::LidarSettings;
use anyhow::Result;
use nalgebra::Isometry3;
use r2r::scantrack_msgs::srv::SetPose;
use r2r::std_srvs::srv::Empty;
use serde::{Deserialize, Serialize};
use std::borrow::BorrowMut;

/// Half a second of a 10 Hz lidar: enough for a hiccup, while poses stay fresh under overload.
const QUEUE_SIZE: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(flatten)]
    pub lidar: LidarSettings,
    #[serde(flatten)]
    pub input: InputSettings<QUEUE_SIZE>,
    #[serde(flatten)]
    pub frames: FrameSettings,
    prior_topic: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FrameSettings {
    pub odom_frame: String,
    pub publish_tf: bool,
    pub invert_tf: bool,
}

impl Default for FrameSettings {
    fn default() -> Self {
        Self { odom_frame: "odom".into(), publish_tf: true, invert_tf: false }
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let settings: Settings = node.settings()?;
    let mut worker = Worker::new(&settings.input, settings.lidar.threads)?;
    let tracker = Tracker::new(node, &settings, &mut worker)?;
    offer_services(node, &worker)?;
    worker.serve(node, tracker, |_| true)
}

pub(super) fn offer_services<H: Handler + BorrowMut<Tracker>>(node: &mut Node, worker: &Worker<H>) -> Result<()> {
    worker.service::<Empty::Service>(node, "~/reset", |handler, request| {
        handler.borrow_mut().restart(Isometry3::identity());
        respond(request, Empty::Response::default());
    })?;
    worker.service::<SetPose::Service>(node, "~/set_pose", |handler, request| {
        let restarted = convert::isometry(&request.message.pose).map(|pose| handler.borrow_mut().restart(pose));
        let message = restarted.as_ref().err().map(ToString::to_string).unwrap_or_default();
        respond(request, SetPose::Response { success: restarted.is_ok(), message });
    })
}
