//! A bag's `/tf` and `/tf_static`, published a little ahead of the clouds that need them.

use crate::io::bag::Transforms;
use crate::io::frames::Link;
use crate::ros::convert::{self, SECOND};
use crate::ros::node::{LATCHED, Node, RESULTS};
use anyhow::Result;
use r2r::Publisher;
use r2r::geometry_msgs::msg::TransformStamped;
use r2r::tf2_msgs::msg::TFMessage;
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::path::{Path, PathBuf};

/// Nanoseconds past a cloud's stamp, so that a listener has a sample on each side of it.
const LEAD: i64 = SECOND / 5;

pub(super) struct RecordedTf {
    bag: PathBuf,
    links: Peekable<Transforms>,
    /// By child frame. They go out together, since a late listener gets only the last message.
    fixed: BTreeMap<String, TransformStamped>,
    tf: Publisher<TFMessage>,
    tf_static: Publisher<TFMessage>,
}

impl RecordedTf {
    pub fn new(node: &mut Node, bag: &Path) -> Result<Self> {
        Ok(Self {
            bag: bag.to_owned(),
            links: Transforms::open(bag)?.peekable(),
            fixed: BTreeMap::new(),
            tf: node.publisher("/tf", RESULTS)?,
            tf_static: node.publisher("/tf_static", LATCHED)?,
        })
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.links = Transforms::open(&self.bag)?.peekable();
        Ok(())
    }

    pub fn publish_through(&mut self, stamp: i64) -> Result<()> {
        let (mut moving, mut has_new_fixed) = (Vec::new(), false);
        while let Some(link) = self.links.next_if(|link| link.is_static || link.stamp <= stamp + LEAD) {
            let Link { parent, child, stamp, is_static, parent_from_child } = link;
            let transform = convert::transform(stamp, &parent, &child, &parent_from_child);
            if is_static {
                self.fixed.insert(child, transform);
                has_new_fixed = true;
            } else {
                moving.push(transform);
            }
        }
        if has_new_fixed {
            self.tf_static.publish(&TFMessage { transforms: self.fixed.values().cloned().collect() })?;
        }
        if !moving.is_empty() {
            self.tf.publish(&TFMessage { transforms: moving })?;
        }
        Ok(())
    }
}
