//! The TF that a bag recorded.

use super::{Bag, Message, Topic, messages};
use crate::io::Parsed;
use crate::io::frames::{FrameTree, Link};
use crate::{Error, Result};
use nalgebra::Isometry3;
use std::path::{Path, PathBuf};

/// A bag's `/tf` and `/tf_static` in the order of recording. It reads the bag only as far as asked.
pub(crate) struct Transforms {
    path: PathBuf,
    links: Box<dyn Iterator<Item = Link> + Send>,
    tree: FrameTree,
}

impl Transforms {
    #[cfg_attr(not(feature = "ros"), allow(dead_code, reason = "only the nodes read TF apart from the clouds"))]
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::of(&Bag::open(path)?))
    }

    /// Its `/tf_static` alone. The bag is read no further than the last of those.
    #[cfg(feature = "ros")]
    pub fn fixed(path: &Path) -> Result<Self> {
        let (bag, is_fixed) = (Bag::open(path)?, |topic: &Topic| topic.is_tf() && topic.name.ends_with("tf_static"));
        let count: u64 = bag.topics()?.iter().filter(|topic| is_fixed(topic)).map(|topic| topic.count).sum();
        Ok(Self::among(&bag, bag.messages(is_fixed).take(count as usize)))
    }

    pub fn of(bag: &Bag) -> Self {
        Self::among(bag, bag.messages(Topic::is_tf))
    }

    fn among(bag: &Bag, messages: impl Iterator<Item = Message> + Send + 'static) -> Self {
        let warnings = bag.parts.warnings.clone();
        let path = warnings.path.clone();
        let links = messages.flat_map(move |message| {
            messages::transforms(message)
                .inspect_err(|_| warnings.say("damaged TF messages are skipped"))
                .unwrap_or_default()
        });
        Self { path, links: Box::new(links), tree: FrameTree::default() }
    }

    /// `target_from_source` at `stamp`, or as it is first known. It reads on until then; past the last sample, that
    /// one holds.
    pub fn find(&mut self, target: &str, source: &str, stamp: Option<i64>) -> Parsed<Isometry3<f64>> {
        loop {
            if let Ok(target_from_source) = self.tree.lookup(target, source, stamp) {
                return Ok(target_from_source);
            }
            let Some(link) = self.links.next() else { return self.tree.lookup(target, source, None) };
            self.tree.insert(link);
        }
    }

    /// `base_from_sensor` at `stamp`.
    pub fn lookup(&mut self, base: &str, sensor: &str, stamp: i64) -> Result<Isometry3<f64>> {
        let remedy = "name another base_frame, or leave it empty for the sensor's own poses";
        self.find(base, sensor, Some(stamp)).map_err(|cause| Error::file(&self.path, format!("{cause}; {remedy}")))
    }
}

impl Iterator for Transforms {
    type Item = Link;

    fn next(&mut self) -> Option<Link> {
        self.links.next()
    }
}
