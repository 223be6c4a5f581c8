//! What other nodes say of frames: `/tf` and `/tf_static`, and a robot's own odometry as a motion prior.

use super::convert::{self, SECOND};
use super::lock;
use super::logging::RepeatedWarning;
use super::node::Node;
use crate::io::frames::{FrameTree, Link};
use anyhow::Result;
use nalgebra::Isometry3;
use r2r::nav_msgs::msg::Odometry;
use r2r::tf2_msgs::msg::TFMessage;
use r2r::{Publisher, QosProfile};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// As tf2's own listener.
pub(super) const TF_QOS: QosProfile = QosProfile::default().keep_last(100);
/// How long a scan waits for a moving frame, or the prior, to reach its stamp.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);
/// A prior that is this many nanoseconds behind the scans has stopped, and is not waited for.
const PRIOR_SILENCE: i64 = SECOND / 2;

/// Transforms as they are heard. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Transforms(Arc<Mutex<FrameTree>>);

impl Transforms {
    /// What this node says of its `own_frame` is left out, lest it take the place of the base's other parent.
    pub fn listen(&self, node: &mut Node, own_frame: Option<&str>) -> Result<()> {
        for (topic, qos, is_static) in [("/tf", TF_QOS, false), ("/tf_static", TF_QOS.transient_local(), true)] {
            let (transforms, mut faults) = (self.clone(), RepeatedWarning::default());
            let own_frame = own_frame.map(str::to_owned);
            node.subscribe(topic, qos, move |message: TFMessage| {
                for transform in message.transforms {
                    match convert::link(transform, is_static) {
                        Ok(link)
                            if own_frame.as_ref().is_some_and(|own| [&link.parent, &link.child].contains(&own)) => {}
                        Ok(link) => lock(&transforms.0).insert(link),
                        Err(error) => faults.warn(&format!("{error:#}")),
                    }
                }
            })?;
        }
        Ok(())
    }

    /// `target_from_source` at `stamp`, or by the latest samples without one.
    pub fn lookup(&self, target: &str, source: &str, stamp: Option<i64>) -> Result<Isometry3<f64>, String> {
        lock(&self.0).lookup(target, source, stamp)
    }

    /// At `stamp` if the samples reach that far, and otherwise by the latest.
    pub fn nearest(&self, target: &str, source: &str, stamp: i64) -> Result<Isometry3<f64>, String> {
        self.lookup(target, source, Some(stamp)).or_else(|_| self.lookup(target, source, None))
    }
}

pub(super) struct Broadcaster(Publisher<TFMessage>);

impl Broadcaster {
    pub fn new(node: &mut Node) -> Result<Self> {
        Ok(Self(node.publisher("/tf", TF_QOS)?))
    }

    /// With `invert`, `child` becomes the parent: for a tree in which it already has one.
    pub fn send(&self, stamp: i64, [parent, child]: [&str; 2], pose: &Isometry3<f64>, invert: bool) -> Result<()> {
        // tf2 refuses these, and would say so in every listener's log.
        if parent.is_empty() || child.is_empty() || parent == child {
            return Ok(());
        }
        let transform = match invert {
            false => convert::transform(stamp, parent, child, pose),
            true => convert::transform(stamp, child, parent, &pose.inverse()),
        };
        Ok(self.0.publish(&TFMessage { transforms: vec![transform] })?)
    }
}

/// The poses on an Odometry topic. They stay out of the TF tree, where they might contradict this node's own.
#[derive(Clone, Default)]
pub(super) struct Prior {
    history: Transforms,
    latest: Arc<Mutex<Option<Link>>>,
}

impl Prior {
    pub fn listen(node: &mut Node, topic: &str) -> Result<Self> {
        let prior = Self::default();
        let (heard, mut faults) = (prior.clone(), RepeatedWarning::default());
        // Best effort matches every publisher, and a lost sample is interpolated over.
        node.subscribe(topic, TF_QOS.best_effort(), move |message: Odometry| {
            match convert::isometry(&message.pose.pose) {
                Ok(parent_from_child) => {
                    let (parent, child) = (message.header.frame_id, message.child_frame_id);
                    let stamp = convert::nanoseconds(&message.header.stamp);
                    let link = Link { parent, child, stamp, is_static: false, parent_from_child };
                    lock(&heard.history.0).insert(link.clone());
                    *lock(&heard.latest) = Some(link);
                }
                Err(error) => faults.warn(&format!("a message of the prior is ignored: {error}")),
            }
        })?;
        Ok(prior)
    }

    pub fn is_about_to_reach(&self, stamp: i64) -> bool {
        lock(&self.latest).as_ref().is_some_and(|latest| (1..PRIOR_SILENCE).contains(&(stamp - latest.stamp)))
    }

    /// The motion of the frame `sensor` between two stamps, as `previous_from_current`.
    pub fn motion(&self, sensor: &str, stamps: [i64; 2], transforms: &Transforms) -> Result<Isometry3<f64>, String> {
        let Link { parent, child, .. } = lock(&self.latest).clone().ok_or("nothing has arrived on `prior_topic`")?;
        let [previous, current] = stamps.map(|stamp| -> Result<_, String> {
            Ok(self.history.lookup(&parent, &child, Some(stamp))? * transforms.nearest(&child, sensor, stamp)?)
        });
        Ok(previous?.inverse() * current?)
    }
}
