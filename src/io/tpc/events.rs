//! A stream of events from files, folders and bags.

use super::Event;
use super::ahead::{Items, ahead, side_by_side};
use super::columns::Columns;
use super::rows;
use super::stored::{self, Format};
use super::table::{Reopen, Table};
use super::values::Texts;
use crate::io::records::{Layout, Records};
use crate::io::source::Source;
use crate::io::text::format_stamp;
use crate::io::{Parsed, bag, cloud_file, folder};
use crate::tracking::{MAX_CLUSTERS, Unit};
use crate::{Error, Result};
use std::iter::once_with;
use std::path::{Path, PathBuf};

/// Files are read side by side up to this many, and this size on disk in all.
const MAX_FILES_AHEAD: u64 = 8;
const FILE_BYTES_AHEAD: u64 = 32 << 20;
const EVENTS_AHEAD: usize = 2;
/// What a folder is searched for, beside ROOT, Parquet and cloud files.
const TABLE_EXTENSIONS: [&str; 6] = ["csv", "tsv", "txt", "dat", "xyz", "gz"];

/// How to read events.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The columns of x, y and z: names, or numbers from 1 where there is no header. If the second is named as
    /// `phi`, they are r, φ and z.
    pub columns: Option<[String; 3]>,
    /// The columns that together tell events apart, where they have none of the usual names. With none in the list,
    /// each file is one event.
    pub event: Option<Vec<String>>,
    /// The column of amplitudes, where it has none of the usual names.
    pub amplitude: Option<String>,
    /// A bag's PointCloud2 topic, where it has several.
    pub topic: Option<String>,
    /// The unit expected. A header that states another is an error.
    pub unit: Option<Unit>,
    /// A ROOT file's tree, with its folders, where it has several.
    pub tree: Option<String>,
    /// The two columns of the clusters' errors, in rφ and in z, where they have none of the usual names. With none in
    /// the list, no errors are read.
    pub errors: Option<Vec<String>>,
    /// Whether threads read ahead. They use rayon's global pool, so that must have threads of its own.
    pub(crate) reads_ahead: bool,
    /// Whether the columns that have no role are read from ROOT and Parquet files.
    pub(crate) keeps_others: bool,
    /// Those that are read in any case. The first must have a value for each cluster.
    pub(crate) also: Vec<String>,
}

type Stream = Items<Result<Event>>;

/// Reads events one at a time. After an error it goes on with the next file.
/// A damaged message in a bag is logged, and gives an empty event.
pub struct Events(Stream);

impl Events {
    /// Each path is a table (CSV or blank-separated, also gzipped), a ROOT, Parquet, PLY or PCD file, a bag, or a
    /// folder of files.
    pub fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            if path.metadata().map_err(|error| Error::file(path, error))?.is_dir() && !bag::is_bag(path) {
                let inside = folder::files_in(path, holds_events)?;
                if inside.is_empty() {
                    let cause = "the folder holds no tables (.csv, .txt, .gz), .root, .parquet, .ply or .pcd files";
                    return Err(Error::file(path, cause));
                }
                files.extend(inside);
            } else {
                files.push(path.clone());
            }
        }
        let (options, mut logged) = (options.clone(), Columns::default());
        // Whoever has named the event's columns needs no advice on them.
        let (mut may_warn, mut was_uneven) = (options.event.is_none(), false);
        let has_chosen_errors = options.errors.is_some();
        let log_new_columns = move |event: &Result<Event>| {
            let Some(event) = event.as_ref().ok().filter(|event| !event.clusters.is_empty()) else { return };
            if event.columns != logged {
                logged = event.columns.clone();
                logged.log(&event.path, has_chosen_errors);
            }
            may_warn = may_warn && !event.warn_if_merged();
            was_uneven = was_uneven || event.warn_if_uneven();
        };
        let share = FILE_BYTES_AHEAD / MAX_FILES_AHEAD;
        let room = move |path: &PathBuf| path.metadata().map_or(0, |file| file.len()).max(share);
        let events = side_by_side(files, FILE_BYTES_AHEAD, room, move |path| start(path, options.clone()));
        Ok(Self(Box::new(events.inspect(log_new_columns))))
    }
}

impl Iterator for Events {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

/// `simulate tpc` puts its particles.csv beside the events.
fn holds_events(path: &Path) -> bool {
    let is_table = path.extension().is_some_and(|found| TABLE_EXTENSIONS.iter().any(|e| found.eq_ignore_ascii_case(e)));
    (is_table && !path.ends_with("particles.csv"))
        || Format::of_extension(path).is_some()
        || cloud_file::is_sequence_file(path)
}

/// A bag or a pipe waits for its turn: it may need temporary files, or not be written yet.
fn start(path: PathBuf, mut options: ReadOptions) -> Stream {
    options.reads_ahead = options.reads_ahead && path.is_file() && !bag::is_bag(&path);
    let count = if options.reads_ahead { EVENTS_AHEAD } else { 0 };
    let name = path.clone();
    let events = Box::new(once_with(move || or_error(events_of_file(&path, &options))).flatten());
    or_error(ahead(count, events).map_err(|error| Error::file(&name, error)))
}

fn only(event: Event) -> Stream {
    Box::new(std::iter::once(Ok(event)))
}

fn or_error(stream: Result<Stream>) -> Stream {
    stream.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

fn events_of_file(path: &Path, options: &ReadOptions) -> Result<Stream> {
    if bag::is_bag(path) {
        let (messages, options) = (Source::open(path, options.topic.as_deref())?, options.clone());
        return Ok(Box::new(messages.flat_map(move |message| {
            let name = format_stamp(message.stamp);
            or_error(match message.records {
                Ok(records) => events_of_cloud(&message.name, name, &records, &options),
                Err(error) => {
                    tracing::warn!("{error}; taken as an empty event");
                    let mut event = Event::named(name, message.name);
                    event.is_damaged = true;
                    Ok(only(event))
                }
            })
        })));
    }
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file_name.split('.').next().unwrap_or_default().to_owned();
    if let Some(format) = Format::of(path) {
        let (blank, path) = (Event::named(name, path.to_owned()), path.to_owned());
        let events = stored::events(format, blank, options).map_err(|cause| Error::file(&path, cause))?;
        return Ok(Box::new(events.map(move |event| event.map_err(|cause| Error::file(&path, cause)))));
    }
    if cloud_file::is_cloud_file(path) {
        let records = cloud_file::read_records_if(path, &|layout| check_clusters(layout, options))?;
        return events_of_cloud(path, name, &records, options);
    }
    let table = rows::of_table(path, options).map_err(|cause| Error::file(path, cause))?;
    // Only a regular file can be read twice.
    let (file, same) = (path.to_owned(), options.clone());
    let reopen = path.is_file().then(|| Box::new(move || rows::of_table(&file, &same)) as Reopen);
    events_of_rows(path, name, table, reopen, options)
}

/// A cloud without an event column is one event, whose size its header tells.
fn check_clusters(layout: &Layout, options: &ReadOptions) -> Parsed<()> {
    let names = || layout.fields.iter().map(|field| field.name.clone()).collect();
    let is_one_event = || Columns::new(names(), options).is_ok_and(|columns| columns.event.is_empty());
    match layout.points() {
        points if points > MAX_CLUSTERS && is_one_event() => Err(format!(
            "its {points} points are one event, which is past the limit of {MAX_CLUSTERS} clusters; split it"
        )),
        _ => Ok(()),
    }
}

fn events_of_cloud(path: &Path, name: String, records: &Records, options: &ReadOptions) -> Result<Stream> {
    let rows = || check_clusters(records.layout(), options).and_then(|()| rows::of_cloud(records));
    let table = (!records.is_empty()).then(rows).transpose();
    events_of_rows(path, name, table.map_err(|cause| Error::file(path, cause))?, None, options)
}

/// Input without rows is one empty event.
fn events_of_rows(
    path: &Path,
    name: String,
    table: Option<rows::Named>,
    reopen: Option<Reopen>,
    options: &ReadOptions,
) -> Result<Stream> {
    let blank = Event::named(name, path.to_owned());
    let Some((names, mut rows)) = table else { return Ok(only(blank)) };
    let blank = blank.with_columns(Columns::new(names, options).map_err(|cause| Error::file(path, cause))?);
    let mut first = Texts::default();
    if !rows.read(&blank.columns, &mut first).map_err(|cause| Error::file(path, cause))? {
        return Ok(only(blank));
    }
    let mut table = Table::new(blank, first, rows, reopen, options.reads_ahead);
    let path = path.to_owned();
    let next = move || table.next_event().map_err(|cause| Error::file(&path, cause)).transpose();
    Ok(Box::new(std::iter::from_fn(next)))
}
