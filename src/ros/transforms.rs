//! What other nodes say of frames: `/tf` and `/tf_static`, and what this one adds.

use super::convert;
use super::lock;
use super::logging::RepeatedWarning;
use super::node::Node;
use crate::io::frames::{FrameTree, Link, plain};
use anyhow::Result;
use nalgebra::Isometry3;
use r2r::tf2_msgs::msg::TFMessage;
use r2r::{Publisher, QosProfile};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// As tf2's own listener.
pub(super) const TF_QOS: QosProfile = QosProfile::default().keep_last(100);
/// How long a scan waits for a moving frame to reach its stamp.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);
/// A moving transform that has not been sent for this long has left the tree.
const EDGE_LIFE: Duration = Duration::from_secs(10);
const MAX_EDGES: usize = 1000;

/// Every (child, parent) on TF, this node's own too, and when it was last heard unless it is static.
type Edges = BTreeMap<(String, String), Option<Instant>>;

/// Transforms as they are heard. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Transforms {
    tree: Arc<Mutex<FrameTree>>,
    edges: Arc<Mutex<Edges>>,
}

impl Transforms {
    /// What this node says of its `own_frame` is left out, lest it take the place of the base's other parent.
    pub fn listen(&self, node: &mut Node, own_frame: Option<&str>) -> Result<()> {
        for (topic, qos, is_static) in [("/tf", TF_QOS, false), ("/tf_static", TF_QOS.transient_local(), true)] {
            let (transforms, mut faults) = (self.clone(), RepeatedWarning::default());
            let own_frame = own_frame.map(str::to_owned);
            node.subscribe(topic, qos, move |message: TFMessage| {
                for transform in message.transforms {
                    match convert::link(transform, is_static).inspect(|link| transforms.note_edge(link)) {
                        Ok(link)
                            if own_frame.as_ref().is_some_and(|own| [&link.parent, &link.child].contains(&own)) => {}
                        Ok(link) => lock(&transforms.tree).insert(link),
                        Err(error) => faults.warn(&format!("{error:#}")),
                    }
                }
            })?;
        }
        Ok(())
    }

    /// `target_from_source` at `stamp`, or by the latest samples without one.
    pub fn lookup(&self, target: &str, source: &str, stamp: Option<i64>) -> Result<Isometry3<f64>, String> {
        lock(&self.tree).lookup(target, source, stamp)
    }

    /// At `stamp` if the samples reach that far, and otherwise by the latest.
    pub fn nearest(&self, target: &str, source: &str, stamp: i64) -> Result<Isometry3<f64>, String> {
        self.lookup(target, source, Some(stamp)).or_else(|_| self.lookup(target, source, None))
    }

    fn note_edge(&self, link: &Link) {
        let mut edges = lock(&self.edges);
        let edge = (plain(&link.child).to_owned(), plain(&link.parent).to_owned());
        if edges.len() >= MAX_EDGES && !edges.contains_key(&edge) {
            edges.pop_last();
        }
        edges.insert(edge, (!link.is_static).then(Instant::now));
    }

    fn other_parent(&self, child: &str, parent: &str) -> Option<String> {
        let edges = lock(&self.edges);
        let mut of_child = edges.range((child.to_owned(), String::new())..).take_while(|(edge, _)| edge.0 == child);
        let other = of_child.find(|(edge, heard)| edge.1 != parent && heard.is_none_or(|at| at.elapsed() < EDGE_LIFE));
        other.map(|(edge, _)| edge.1.clone())
    }
}

/// Publishes one edge of the TF tree.
pub(super) struct Broadcaster {
    publisher: Publisher<TFMessage>,
    heard: Transforms,
    /// Whether the child becomes the parent: for a tree in which it already has one.
    invert: bool,
    /// What to do if it has another parent.
    remedy: &'static str,
    /// How the last transform broke the tree, if it did.
    pub conflict: Option<String>,
}

impl Broadcaster {
    pub fn new(node: &mut Node, heard: &Transforms, invert: bool, remedy: &'static str) -> Result<Self> {
        Ok(Self { publisher: node.publisher("/tf", TF_QOS)?, heard: heard.clone(), invert, remedy, conflict: None })
    }

    pub fn send(&mut self, stamp: i64, [parent, child]: [&str; 2], pose: &Isometry3<f64>) -> Result<()> {
        // tf2 refuses these, and would say so in every listener's log.
        if parent.is_empty() || child.is_empty() || parent == child {
            return Ok(());
        }
        let (parent, child, pose) = if self.invert { (child, parent, pose.inverse()) } else { (parent, child, *pose) };
        self.publisher.publish(&TFMessage { transforms: vec![convert::transform(stamp, parent, child, &pose)] })?;

        let conflict = self.heard.other_parent(plain(child), plain(parent)).map(|other| {
            let remedy = if self.invert { "turn `invert_tf` or `publish_tf` off" } else { self.remedy };
            format!(
                "`{child}` already has the parent `{other}`, and `{parent}` as a second breaks the TF tree; {remedy}"
            )
        });
        if let Some(conflict) = conflict.as_ref().filter(|_| conflict != self.conflict) {
            tracing::warn!("{conflict}");
        }
        self.conflict = conflict;
        Ok(())
    }
}
