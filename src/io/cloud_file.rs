//! Cloud files by extension, and what their formats share: a text header, then rows as bytes or as text.

use super::point_time::PointClock;
use super::records::{Layout, Records, Scalar};
use super::{Parsed, intensity, kitti, las, pcd, ply, text};
use crate::cloud::{Cloud, is_return};
use crate::{Error, Result};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Take};
use std::path::Path;

/// The longest header, and the longest line of values, in bytes.
const MAX_TEXT: u64 = text::MAX_LINE_BYTES;
/// Coarser steps between coordinates, in metres, get a warning.
const MAX_ROUNDING: f32 = 1e-3;

/// Reads a PLY, PCD, LAS, LAZ or KITTI `.bin` file, chosen by its extension. Every point is kept, finite or not.
///
/// Relative per-point times are kept as they are; absolute ones count from the earliest point. Intensities are kept
/// unscaled. Coordinates become f32, with a warning in the log where they are so large that this costs millimetres.
pub fn read_cloud(path: impl AsRef<Path>) -> Result<Cloud> {
    let path = path.as_ref();
    let records = read_records(path)?;
    let cloud = PointClock::silent().cloud(&records, 0).map_err(|cause| Error::file(path, cause))?;
    warn_of_rounding(path, &records, &cloud);
    Ok(intensity::attach(cloud, &records))
}

/// Warns, and says so, if `cloud` has lost precision that its `records` had, as it does in UTM coordinates.
pub(super) fn warn_of_rounding(name: &Path, records: &Records, cloud: &Cloud) -> bool {
    if records.field("x").is_none_or(|field| field.scalar != Scalar::F64) {
        return false;
    }
    let first = cloud.points().iter().find(|point| is_return(point));
    let reach = first.into_iter().flatten().fold(0.0, |reach: f32, value| reach.max(value.abs()));
    let step = reach.next_up() - reach;
    if step > MAX_ROUNDING {
        let name = name.display();
        tracing::warn!("{name}: coordinates near {reach:.0} are rounded to {step:.3} m; subtract an origin near them");
    }
    step > MAX_ROUNDING
}

/// Reads a cloud file with all its fields.
pub(crate) fn read_records(path: &Path) -> Result<Records> {
    read_records_if(path, &|_| Ok(()))
}

/// The same, for a caller with a `limit` of its own, which sees the layout before any point is read.
pub(super) fn read_records_if(path: &Path, limit: &dyn Fn(&Layout) -> Parsed<()>) -> Result<Records> {
    let read = || {
        let mut file = CloudFile::open(path, limit)?;
        let parse =
            parser(path).ok_or("not a known cloud format; the name must end in .ply, .pcd, .las, .laz or .bin")?;
        parse(&mut file)
    };
    read().map_err(|cause: String| Error::file(path, cause))
}

/// Whether the name is that of a PLY, PCD, LAS, LAZ or KITTI file.
pub(crate) fn is_cloud_file(path: &Path) -> bool {
    // A saved map's submaps share their extension with KITTI's scans.
    let is_submaps =
        |name: &OsStr| name.as_encoded_bytes().starts_with(b"submaps") && path.extension() == Some("bin".as_ref());
    parser(path).is_some() && !path.file_name().is_some_and(is_submaps)
}

/// The same without LAS and LAZ, which among other files are more often a survey or a map than one of a sequence.
pub(super) fn is_sequence_file(path: &Path) -> bool {
    let is_las = |extension: &OsStr| ["las", "laz"].iter().any(|name| extension.eq_ignore_ascii_case(name));
    is_cloud_file(path) && !path.extension().is_some_and(is_las)
}

fn parser(path: &Path) -> Option<fn(&mut CloudFile) -> Parsed<Records>> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    match name.rsplit_once('.')? {
        (_, "ply") => Some(ply::read),
        (_, "pcd") => Some(pcd::read),
        (_, "las" | "laz") => Some(las::read),
        (stem, "bin") if stem.ends_with(".pcd") => Some(kitti::read_nuscenes),
        (_, "bin") => Some(kitti::read),
        _ => None,
    }
}

/// One entry in a row of text.
pub(super) enum Column {
    Values(Scalar, usize),
    /// A length, and then that many values, none of which are kept.
    List,
}

/// A reader that knows how much is left, so that a header's promise is checked before anything is allocated for it.
pub(super) struct CloudFile<'a> {
    reader: Take<BufReader<File>>,
    line: Vec<u8>,
    line_number: usize,
    limit: &'a dyn Fn(&Layout) -> Parsed<()>,
}

impl<'a> CloudFile<'a> {
    fn open(path: &Path, limit: &'a dyn Fn(&Layout) -> Parsed<()>) -> Parsed<Self> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        let metadata = file.metadata().map_err(|error| error.to_string())?;
        if metadata.is_dir() {
            return Err("this is a folder, where one cloud file is expected".into());
        }
        if metadata.len() == 0 {
            return Err("the file is empty".into());
        }
        Ok(Self { reader: BufReader::new(file).take(metadata.len()), line: Vec::new(), line_number: 0, limit })
    }

    /// How many bytes the records take, unless they are past a limit.
    pub fn admit(&self, layout: &Layout) -> Parsed<usize> {
        layout.checked_size().and_then(|size| (self.limit)(layout).map(|()| size))
    }

    pub fn remaining(&self) -> u64 {
        self.reader.limit()
    }

    /// For a parser that reads by itself.
    pub fn reader(&mut self) -> impl Read {
        &mut self.reader
    }

    /// The header's lines that are not blank, up to and including the one that starts with the word `last`.
    pub fn header(&mut self, format: &str, last: &str) -> Parsed<Vec<String>> {
        let (size, mut lines) = (self.remaining(), Vec::new());
        while size - self.remaining() < MAX_TEXT && self.next_line().unwrap_or(false) {
            let line = String::from_utf8_lossy(&self.line).trim_start_matches(text::BYTE_ORDER_MARK).trim().to_owned();
            let is_last = line.split_whitespace().next() == Some(last);
            lines.push(line);
            if is_last {
                return Ok(lines);
            }
        }
        Err(format!("the header has no `{last}` line; the file is cut short or is not {format}"))
    }

    /// Moves to the next line that is not blank. False at the end of the file.
    pub fn next_line(&mut self) -> Parsed<bool> {
        loop {
            self.line.clear();
            self.line_number += 1;
            match self.reader.by_ref().take(MAX_TEXT).read_until(b'\n', &mut self.line) {
                Err(error) => return Err(error.to_string()),
                Ok(0) => return Ok(false),
                Ok(length) if length as u64 == MAX_TEXT => {
                    return Err(format!(
                        "line {} is longer than {MAX_TEXT} bytes, which is the limit",
                        self.line_number
                    ));
                }
                Ok(_) if self.line.trim_ascii().is_empty() => {}
                Ok(_) => return Ok(true),
            }
        }
    }

    /// Appends the next `size` bytes to `bytes`.
    pub fn read(&mut self, size: u64, bytes: &mut Vec<u8>) -> Parsed<()> {
        self.expect(size)?;
        bytes.reserve(size as usize);
        self.reader.by_ref().take(size).read_to_end(bytes).map(drop).map_err(|error| error.to_string())
    }

    pub fn skip(&mut self, size: u64) -> Parsed<()> {
        self.expect(size)?;
        self.reader.set_limit(self.remaining() - size);
        self.reader.get_mut().seek_relative(size as i64).map_err(|error| error.to_string())
    }

    fn expect(&self, size: u64) -> Parsed<()> {
        match self.remaining() {
            left if left < size => Err(format!("the header promises {size} more bytes, the file holds {left}")),
            _ => Ok(()),
        }
    }

    /// The records of a packed layout, stored as they lie in memory. `noun` is what the format calls them.
    pub fn binary_rows(&mut self, layout: Layout, noun: &str) -> Parsed<Records> {
        if self.remaining() < layout.row_step as u64 {
            return Err(cut_short(&layout, noun, self.remaining() / layout.point_step as u64));
        }
        let mut bytes = Vec::new();
        self.read(self.admit(&layout)? as u64, &mut bytes)?;
        Records::new(layout, bytes)
    }

    /// The records of a packed layout, stored one a line.
    pub fn text_rows(&mut self, layout: Layout, columns: &[Column], noun: &str) -> Parsed<Records> {
        self.admit(&layout)?;
        let mut bytes = Vec::new();
        for row in 0..layout.points() {
            if !self.next_line()? {
                return Err(cut_short(&layout, noun, row as u64));
            }
            parse_row(&String::from_utf8_lossy(&self.line), columns, &mut bytes).map_err(|cause| {
                format!("line {} (number {} of {} {noun}): {cause}", self.line_number, row + 1, layout.points())
            })?;
        }
        Records::new(layout, bytes)
    }
}

fn cut_short(layout: &Layout, noun: &str, held: u64) -> String {
    format!("the header promises {} {noun}, the file holds {held}", layout.points())
}

fn parse_row(line: &str, columns: &[Column], bytes: &mut Vec<u8>) -> Parsed<()> {
    let mut words = line.split_ascii_whitespace();
    let mut next = || text::number(words.next().ok_or("there are fewer values than the header declares")?);
    for column in columns {
        match *column {
            Column::Values(scalar, count) => {
                (0..count).try_for_each(|_| next().map(|value| scalar.push(value, bytes)))?
            }
            Column::List => (0..next()? as usize).try_for_each(|_| next().map(drop))?,
        }
    }
    match words.next() {
        Some(_) => Err("there are more values than the header declares".into()),
        None => Ok(()),
    }
}
