//! ROS bags, streamed without ROS: rosbag2 in MCAP or SQLite, split or compressed, and ROS 1.
//!
//! `metadata.yaml` is not needed, since a recording that lost power has none.

mod chunked;
mod clouds;
mod compression;
mod input;
mod mcap;
mod messages;
mod ros1;
mod sqlite;
mod sqlite_pages;
mod transforms;
mod wire;

pub(crate) use transforms::Transforms;

use super::{Parsed, cloud_file, folder};
use crate::{Error, Result};
use chunked::ChunkedFile;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use wire::Blob;

const METADATA: &str = "metadata.yaml";

/// Whether `path` names a bag file, a bag's `metadata.yaml`, or a folder of bag files that holds no scans.
pub(crate) fn is_bag(path: &Path) -> bool {
    let holds = |folder: &Path, wanted| folder::files_in(folder, wanted).is_ok_and(|files| !files.is_empty());
    match path.is_dir() {
        true if path.join(METADATA).is_file() => holds(path, is_bag_file),
        true => holds(path, is_bag_file) && !holds(&folder::scan_folder(path), cloud_file::is_cloud_file),
        false => is_bag_file(path) || path.ends_with(METADATA),
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Mcap,
    Sqlite,
    Ros1,
}

/// A file's storage, and whether it is compressed as a whole.
fn kind_of(path: &Path) -> Option<(Kind, bool)> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let unpacked = name.strip_suffix(".zstd");
    let kind = match unpacked.unwrap_or(&name).trim_end_matches(".active").rsplit_once('.')?.1 {
        "mcap" => Kind::Mcap,
        "db3" => Kind::Sqlite,
        "bag" => Kind::Ros1,
        _ => return None,
    };
    Some((kind, unpacked.is_some()))
}

fn is_bag_file(path: &Path) -> bool {
    kind_of(path).is_some()
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Topic {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip)]
    encoding: String,
    pub count: u64,
}

impl Topic {
    fn is_cloud(&self) -> bool {
        matches!(self.kind.as_str(), "sensor_msgs/msg/PointCloud2" | "sensor_msgs/PointCloud2")
    }

    fn is_tf(&self) -> bool {
        matches!(self.kind.as_str(), "tf2_msgs/msg/TFMessage" | "tf2_msgs/TFMessage" | "tf/tfMessage")
            && matches!(self.name.rsplit('/').next(), Some("tf" | "tf_static"))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {} messages", self.name.escape_debug(), self.kind.escape_debug(), self.count)
    }
}

struct Message {
    topic: String,
    encoding: String,
    /// An error where the message is known to be there but cannot be read.
    data: Parsed<Blob>,
}

impl Message {
    fn on(topic: &Topic, data: Parsed<Blob>) -> Self {
        Self { topic: topic.name.clone(), encoding: topic.encoding.clone(), data }
    }
}

/// One open file of a bag.
trait Storage: Send {
    fn topics(self: Box<Self>) -> Vec<Topic>;
    fn next_message(&mut self, wanted: &dyn Fn(&Topic) -> bool) -> Option<Message>;
}

/// Logs what is wrong with a file, once however often it is read.
struct Warnings {
    path: PathBuf,
    said: Arc<Mutex<BTreeSet<String>>>,
}

impl Warnings {
    fn say(&self, warning: &str) {
        let line = format!("{}: {warning}", self.path.display());
        if self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
            tracing::warn!("{line}");
        }
    }
}

/// One recording, in one or more files.
pub(crate) struct Bag {
    path: PathBuf,
    files: Vec<PathBuf>,
    said: Arc<Mutex<BTreeSet<String>>>,
}

impl Bag {
    pub fn open(path: &Path) -> Result<Self> {
        let is_folder = path.metadata().map_err(|error| Error::file(path, error))?.is_dir();
        let files = match path.ends_with(METADATA) {
            _ if is_folder => parts_in(path)?,
            true => parts_in(&path.with_file_name("."))?,
            false => vec![path.to_owned()],
        };
        Ok(Self { path: path.to_owned(), files, said: Arc::default() })
    }

    /// Every topic by name, with its number of whole messages. It is an error only if no file can be read.
    pub fn topics(&self) -> Result<Vec<Topic>> {
        let (mut topics, mut failures) = (Vec::new(), Vec::new());
        for path in &self.files {
            match self.storage(path) {
                Ok(storage) => topics.extend(storage.topics()),
                Err(cause) => failures.push(Error::file(path, cause)),
            }
        }
        if failures.len() == self.files.len() {
            return Err(failures.into_iter().next().unwrap_or(Error::file(&self.path, "there is no bag file here")));
        }
        topics.sort_by(|a, b| (&a.name, &a.kind).cmp(&(&b.name, &b.kind)));
        topics.dedup_by(|later, first| {
            let is_same = (&later.name, &later.kind) == (&first.name, &first.kind);
            first.count += if is_same { later.count } else { 0 };
            is_same
        });
        Ok(topics)
    }

    fn messages(self, wanted: impl Fn(&Topic) -> bool + Send) -> impl Iterator<Item = Message> + Send {
        let mut storages = self.files.clone().into_iter().filter_map(move |path| self.storage(&path).ok());
        let mut current: Option<Box<dyn Storage>> = None;
        std::iter::from_fn(move || {
            loop {
                if let Some(message) = current.as_mut().and_then(|storage| storage.next_message(&wanted)) {
                    return Some(message);
                }
                // The old file goes first: unpacked, two may not fit the temporary folder.
                current = None;
                current = Some(storages.next()?);
            }
        })
    }

    fn storage(&self, path: &Path) -> Parsed<Box<dyn Storage>> {
        open_storage(path, self.warnings(path)).inspect_err(|cause| {
            if self.files.len() > 1 {
                self.warnings(path).say(&format!("{cause}; this part of the bag is skipped"));
            }
        })
    }

    fn warnings(&self, path: &Path) -> Warnings {
        Warnings { path: path.to_owned(), said: Arc::clone(&self.said) }
    }
}

/// The files of the bag in `folder`, in order. One that the metadata lists and the folder lacks is among them, so that
/// it is reported.
fn parts_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folder::files_in(folder, is_bag_file)?;
    // Playing a compressed bag leaves an unpacked copy of each file beside it.
    files.dedup_by(|packed, unpacked| packed.with_extension("") == *unpacked);
    let metadata = std::fs::read_to_string(folder.join(METADATA)).unwrap_or_default();
    let metadata: serde_json::Value = serde_yaml_ng::from_str(&metadata).unwrap_or_default();
    let listed = metadata["rosbag2_bagfile_information"]["relative_file_paths"].as_array().into_iter().flatten();
    let listed = listed.filter_map(|part| Some(folder.join(Path::new(part.as_str()?).file_name()?)));
    files.extend(listed.filter(|part| !part.exists() && !part.with_extension("").exists()));
    Ok(files)
}

fn open_storage(path: &Path, warnings: Warnings) -> Parsed<Box<dyn Storage>> {
    let (kind, is_packed) = kind_of(path).ok_or("not a known bag format; the name must end in .mcap, .db3 or .bag")?;
    // The unpacked file loses its name on return, and its space when the storage closes it.
    let unpacked = is_packed.then(|| compression::unpack_file(path)).transpose()?;
    let path = unpacked.as_deref().unwrap_or(path);
    Ok(match kind {
        Kind::Mcap => Box::new(ChunkedFile::open(path, Box::<mcap::Mcap>::default(), warnings)?),
        Kind::Ros1 => Box::new(ChunkedFile::open(path, Box::<ros1::Ros1>::default(), warnings)?),
        Kind::Sqlite => Box::new(sqlite::Sqlite::open(path, warnings)?),
    })
}
