//! A recording's `/tf` and `/tf_static`, published a little ahead of the clouds that need them.

use crate::io::bag::Transforms;
use crate::io::frames::Link;
use crate::ros::convert::{self, SECOND};
use crate::ros::node::{LATCHED, Node, RESULTS};
use anyhow::Result;
use r2r::Publisher;
use r2r::geometry_msgs::msg::TransformStamped;
use r2r::tf2_msgs::msg::TFMessage;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Nanoseconds past a cloud's stamp, so that a listener has a sample on each side of it.
const LEAD: i64 = SECOND / 5;
/// So many transforms are read ahead, so that one whose time has not come holds up no other.
const WINDOW: usize = 10_000;
/// A whole window that is this far ahead of the clouds is on another clock, and its time will not come.
const ANOTHER_CLOCK: i64 = 60 * SECOND;
/// So many of those go out with each cloud.
const UNTIMED_BATCH: usize = 500;

pub(super) struct RecordedTf {
    bag: Option<PathBuf>,
    links: Option<Transforms>,
    window: Vec<Link>,
    has_sought_fixed: bool,
    /// By child frame. They go out together, since a late listener gets only the last message.
    fixed: BTreeMap<String, TransformStamped>,
    has_new_fixed: bool,
    tf: Publisher<TFMessage>,
    tf_static: Publisher<TFMessage>,
}

impl RecordedTf {
    pub fn new(node: &mut Node, bag: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            bag,
            links: None,
            window: Vec::new(),
            has_sought_fixed: false,
            fixed: BTreeMap::new(),
            has_new_fixed: false,
            tf: node.publisher("/tf", RESULTS)?,
            tf_static: node.publisher("/tf_static", LATCHED)?,
        })
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.links = self.bag.as_deref().map(Transforms::open).transpose()?;
        self.window.clear();
        Ok(())
    }

    pub fn add_fixed(&mut self, link: &Link) {
        self.fixed.insert(link.child.clone(), message(link));
        self.has_new_fixed = true;
    }

    pub fn publish_through(&mut self, stamp: i64) -> Result<()> {
        let mut moving = self.take_due(stamp + LEAD);
        let is_untimed = |link: &Link| link.stamp > stamp + ANOTHER_CLOCK;
        let is_stuck = self.window.iter().all(is_untimed);
        let has_two_clocks = || self.window.windows(2).any(|pair| pair[1].stamp - pair[0].stamp > ANOTHER_CLOCK);
        if self.window.len() == WINDOW && (is_stuck || has_two_clocks()) {
            self.seek_fixed()?;
        }
        if is_stuck {
            let untimed: Vec<_> = self.window.drain(..UNTIMED_BATCH.min(self.window.len())).collect();
            moving.extend(untimed.iter().filter_map(|link| self.sort(link)));
            moving.extend(self.take_due(stamp + LEAD));
        }
        if std::mem::take(&mut self.has_new_fixed) {
            self.tf_static.publish(&TFMessage { transforms: self.fixed.values().cloned().collect() })?;
        }
        if !moving.is_empty() {
            self.tf.publish(&TFMessage { transforms: moving })?;
        }
        Ok(())
    }

    /// The moving transforms up to `stamp`. A frame's first static one is due as soon as it is read.
    fn take_due(&mut self, stamp: i64) -> Vec<TransformStamped> {
        let (waiting, mut moving) = (std::mem::take(&mut self.window), Vec::new());
        let mut waiting = waiting.into_iter();
        while self.window.len() < WINDOW
            && let Some(link) = waiting.next().or_else(|| self.links.as_mut()?.next())
        {
            match link.stamp <= stamp || link.is_static && !self.fixed.contains_key(&link.child) {
                true => moving.extend(self.sort(&link)),
                false => self.window.push(link),
            }
        }
        moving
    }

    /// Keeps a static transform, and gives a moving one back.
    fn sort(&mut self, link: &Link) -> Option<TransformStamped> {
        if link.is_static {
            self.add_fixed(link);
        }
        (!link.is_static).then(|| message(link))
    }

    /// Static transforms may lie beyond the window, where it would take long to reach them.
    fn seek_fixed(&mut self) -> Result<()> {
        if let Some(bag) = self.bag.as_deref().filter(|_| !std::mem::replace(&mut self.has_sought_fixed, true)) {
            for link in Transforms::fixed(bag)? {
                if !self.fixed.contains_key(&link.child) {
                    self.add_fixed(&link);
                }
            }
        }
        Ok(())
    }
}

fn message(link: &Link) -> TransformStamped {
    convert::transform(link.stamp, &link.parent, &link.child, &link.parent_from_child)
}
