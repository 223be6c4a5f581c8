//! The TF that a bag recorded.

use super::{Bag, Topic, messages};
use crate::io::frames::{FrameTree, Link};
use crate::{Error, Result};
use nalgebra::Isometry3;
use std::path::{Path, PathBuf};

/// A bag's `/tf` and `/tf_static` in the order of recording. It reads the bag by itself, and only as far as asked.
pub(crate) struct Transforms {
    path: PathBuf,
    links: Box<dyn Iterator<Item = Link> + Send>,
    tree: FrameTree,
}

impl Transforms {
    pub fn open(path: &Path) -> Result<Self> {
        let bag = Bag::open(path)?;
        let warnings = bag.warnings(path);
        let links = bag.messages(Topic::is_tf).flat_map(move |message| {
            messages::transforms(message)
                .inspect_err(|_| warnings.say("damaged TF messages are skipped"))
                .unwrap_or_default()
        });
        Ok(Self { path: path.to_owned(), links: Box::new(links), tree: FrameTree::default() })
    }

    /// `base_from_sensor` at `stamp`. It reads on until that is known; past the last sample, that one holds.
    pub fn lookup(&mut self, base: &str, sensor: &str, stamp: i64) -> Result<Isometry3<f64>> {
        loop {
            if let Ok(base_from_sensor) = self.tree.lookup(base, sensor, Some(stamp)) {
                return Ok(base_from_sensor);
            }
            let Some(link) = self.links.next() else { break };
            self.tree.insert(link);
        }
        let remedy = "name another base_frame, or leave it empty for the sensor's own poses";
        self.tree.lookup(base, sensor, None).map_err(|cause| Error::file(&self.path, format!("{cause}; {remedy}")))
    }
}

impl Iterator for Transforms {
    type Item = Link;

    fn next(&mut self) -> Option<Link> {
        self.links.next()
    }
}
