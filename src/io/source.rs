//! A stream of stamped clouds from a folder or a bag.

use super::bag::{self, Bag};
use super::point_time::PointClock;
use super::records::Records;
use super::{cloud_file, folder};
use crate::cloud::Scan;
use crate::{Error, Result};
use std::path::{Path, PathBuf};

/// One file of a folder or one message of a bag. A damaged one keeps its place and its stamp.
pub(crate) struct Entry {
    /// The file, or the bag with the message's number, as errors name it.
    pub name: PathBuf,
    pub stamp: i64,
    /// The message's `frame_id`; empty for a file.
    pub frame: String,
    pub records: Result<Records>,
}

impl Entry {
    pub fn into_scan(self, clock: &mut PointClock) -> Result<Scan> {
        let cloud = clock.cloud(&self.records?, self.stamp).map_err(|cause| Error::file(&self.name, cause))?;
        Ok(Scan { stamp: self.stamp, cloud })
    }
}

/// The clouds of a folder, a bag or a single file, read one at a time.
pub(crate) struct Source {
    /// How many there are, where that is known without reading them.
    pub total: Option<u64>,
    entries: Box<dyn Iterator<Item = Entry> + Send>,
}

impl Source {
    /// `topic` chooses among a bag's PointCloud2 topics, and is not needed where there is only one.
    pub fn open(input: &Path, topic: Option<&str>) -> Result<Self> {
        let is_folder = input.metadata().map_err(|error| Error::file(input, error))?.is_dir();
        keep_scan_buffers_mapped();
        if bag::is_bag(input) {
            let bag = Bag::open(input)?;
            let topic = bag.cloud_topic(&bag.topics()?, topic)?;
            tracing::info!("reading {topic}");
            return Ok(Self { total: Some(topic.count), entries: Box::new(bag.clouds(topic)) });
        }
        if let Some(topic) = topic {
            tracing::warn!("{} is not a bag, so the topic {topic} is not used", input.display());
        }
        let scans = match is_folder {
            true => folder::list(input)?,
            false if cloud_file::is_cloud_file(input) => vec![(input.to_owned(), 0)],
            false => {
                return Err(Error::file(
                    input,
                    "expected a cloud (.ply, .pcd, .bin), a folder of them, or a bag (.mcap, .db3, .bag)",
                ));
            }
        };
        Ok(Self { total: Some(scans.len() as u64), entries: Box::new(scans.into_iter().map(folder::read)) })
    }
}

/// glibc hands freed memory back to the system past twice the largest block that it has seen freed. One scan's buffers
/// together can exceed that, and faulting their pages in again takes several times as long as decoding. Freeing one
/// larger block, which is never touched, raises the mark.
fn keep_scan_buffers_mapped() {
    const LARGE_SCAN_BYTES: usize = 8 << 20;
    drop(std::hint::black_box(Vec::<u8>::with_capacity(LARGE_SCAN_BYTES)));
}

impl Iterator for Source {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        self.entries.next()
    }
}

/// Streams the scans of a bag, or of a folder in natural order, with per-point time relative to each stamp.
///
/// `topic` chooses among a bag's PointCloud2 topics, and is not needed where there is only one.
/// A damaged scan is an `Err` item, and the stream goes on after it.
pub fn read_scans<P: AsRef<Path>>(
    input: P,
    topic: Option<&str>,
) -> Result<impl Iterator<Item = Result<Scan>> + Send + use<P>> {
    let mut clock = PointClock::silent();
    Ok(Source::open(input.as_ref(), topic)?.map(move |entry| entry.into_scan(&mut clock)))
}
