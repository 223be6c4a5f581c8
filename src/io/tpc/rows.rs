//! The rows of a text table or of a cloud, one at a time and as text.

use super::ReadOptions;
use super::ahead::bytes_ahead;
use super::columns::{Columns, check_count};
use super::dialect::{self, COMMENT, Dialect, with_decimal_point};
use super::plain::PlainRows;
use super::values::Texts;
use crate::io::Parsed;
use crate::io::records::{Records, Scalar};
use crate::io::text::{MAX_LINE_BYTES, quoted};
use csv::{StringRecord, Terminator};
use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read, Take};
use std::path::Path;

/// How much of a table is looked at for its header.
const HEAD_BYTES: u64 = 1 << 20;
const HEAD_LINES: usize = 200;
/// The most bytes of comments and empty rows between two rows of data.
const MAX_SKIPPED_BYTES: u64 = 16 << 20;

pub(super) trait Rows: Send {
    /// Puts the next row's cells in `row`, one for each column. False at the end.
    fn read(&mut self, columns: &Columns, row: &mut Texts) -> Parsed<bool>;
    /// Where the last row lies, for a message.
    fn place(&self) -> Place;
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Line(u64),
    Point(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(formatter, "line {number}"),
            Self::Point(number) => write!(formatter, "point {number}"),
        }
    }
}

/// The names of the columns, and the rows.
pub(super) type Named = (Vec<String>, Box<dyn Rows>);

pub(super) type Input = Box<dyn Read + Send>;

pub(super) struct TextRows {
    /// Allowed one row's worth of bytes at a time.
    reader: csv::Reader<Take<Input>>,
    /// Kept for its buffers.
    record: Option<StringRecord>,
    separator: u8,
    ending: u8,
    preamble: u64,
    line: u64,
    /// The last seen decimal mark in a column that is read as a number.
    decimal_mark: Option<char>,
}

/// Opens a table, plain or gzipped. `None` if it is empty.
pub(super) fn of_table(path: &Path, options: &ReadOptions) -> Parsed<Option<Named>> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let mut input: Input = match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| error.to_string())?;
    if head.contains(&0) {
        return Err("this is not UTF-8 text; save the table as CSV in UTF-8".into());
    }
    let ending = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    let raw_lines: Vec<&[u8]> = head.split_inclusive(|&byte| byte == ending).take(HEAD_LINES).collect();
    if raw_lines.first().is_some_and(|line| line.len() as u64 == HEAD_BYTES) {
        return Err(too_long(1));
    }
    let text: Vec<Cow<str>> = raw_lines.iter().map(|line| String::from_utf8_lossy(line)).collect();
    let lines: Vec<&str> =
        text.iter().map(|line| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])).collect();
    let Some(Dialect { separator, names, preamble }) = Dialect::of(&lines, options)? else {
        let has_more = raw_lines.len() == HEAD_LINES || head.len() as u64 == HEAD_BYTES;
        return if has_more {
            Err(format!("no data starts within the limit of {HEAD_LINES} lines and 1 MiB; shorten the comments"))
        } else {
            Ok(None)
        };
    };

    if options.reads_ahead && path.is_file() && head.len() as u64 == HEAD_BYTES {
        input = Box::new(bytes_ahead(input).map_err(|error| error.to_string())?);
    }
    let skipped: usize = raw_lines[..preamble].iter().map(|line| line.len()).sum();
    // With one kind of ending, on the last line too, the reader's place after a row tells the row's line.
    let data = Box::new(Cursor::new(head.split_off(skipped)).chain(input).chain(Cursor::new([ending])));
    let rows: Box<dyn Rows> = match ending {
        b'\n' => Box::new(PlainRows::new(data, separator, preamble as u64)),
        _ => Box::new(TextRows::new(data, separator, ending, preamble as u64, None)),
    };
    Ok(Some((names, rows)))
}

fn too_long(line: u64) -> String {
    let limit = MAX_LINE_BYTES >> 20;
    format!("the row at line {line} is past the limit of {limit} MiB; look there for a quote that is not closed")
}

impl TextRows {
    /// `preamble` lines came before `input`.
    pub fn new(input: Input, separator: u8, ending: u8, preamble: u64, decimal_mark: Option<char>) -> Self {
        let reader = dialect::reader_for(separator).terminator(Terminator::Any(ending)).from_reader(input.take(0));
        Self { reader, record: None, separator, ending, preamble, line: preamble, decimal_mark }
    }

    /// Reads the next record, whatever it holds. `None` at the end.
    fn advance(&mut self) -> Parsed<Option<StringRecord>> {
        self.reader.get_mut().set_limit(MAX_LINE_BYTES);
        let mut bytes = self.record.take().unwrap_or_default().into_byte_record();
        let is_row = self.reader.read_byte_record(&mut bytes).map_err(|error| error.to_string())?;
        // A row is placed at its first line.
        let inner_endings = bytes.as_slice().iter().filter(|&&byte| byte == self.ending).count() as u64;
        let is_cut = self.reader.get_ref().limit() == 0;
        let is_ended = !is_cut && !bytes.as_slice().ends_with(&[self.ending]);
        let lines_passed = self.reader.position().line().saturating_sub(inner_endings + u64::from(is_ended));
        self.line = (self.line + 1).max(self.preamble + lines_passed);
        if is_cut {
            return Err(too_long(self.line));
        }
        let has_endings = |cell: &&[u8]| cell.contains(&self.ending);
        let swallows_rows = |cell: &[u8]| dialect::swallows_rows(&String::from_utf8_lossy(cell), self.separator);
        if inner_endings > 0 && bytes.iter().filter(has_endings).any(swallows_rows) {
            return Err(format!("{} opens a quote that takes in the rows after it; close or remove it", self.place()));
        }
        let record = match bytes.as_slice().trim_ascii_start().starts_with(b"# ") {
            true => StringRecord::from_byte_record_lossy(bytes),
            false => StringRecord::from_byte_record(bytes)
                .map_err(|_| format!("{} is not UTF-8 text; save the table as CSV in UTF-8", self.place()))?,
        };
        Ok(is_row.then_some(record))
    }
}

/// With both marks in one table, one of them might part thousands.
fn check_decimal_mark(last_seen: &mut Option<char>, cell: &str) -> Parsed<()> {
    let Some(mark) = cell.bytes().find(|byte| matches!(byte, b'.' | b',')).map(char::from) else { return Ok(()) };
    match last_seen.replace(mark) {
        Some(earlier) if earlier != mark => Err(format!(
            "{} has `{mark}` where earlier numbers have `{earlier}`; use one decimal mark and no thousands separator",
            quoted(cell)
        )),
        _ => Ok(()),
    }
}

impl Rows for TextRows {
    fn read(&mut self, columns: &Columns, row: &mut Texts) -> Parsed<bool> {
        let start = self.reader.position().byte();
        while let Some(record) = self.advance()? {
            let (cells, width) = (dialect::cells(&record, self.separator), columns.names.len());
            let is_blank = |cells: &[&str]| cells.iter().all(|cell| cell.is_empty());
            let is_header_again = || cells.iter().take(width).eq(&columns.names);
            if is_blank(&cells)
                || (cells[0].starts_with(COMMENT) && !dialect::is_data_row(&cells, columns))
                || is_header_again()
            {
                if self.reader.position().byte() - start > MAX_SKIPPED_BYTES {
                    let limit = MAX_SKIPPED_BYTES >> 20;
                    return Err(format!("{}: comments and empty rows are past the limit of {limit} MiB", self.place()));
                }
                self.record = Some(record);
                continue;
            }
            if cells.len() < width || !is_blank(&cells[width..]) {
                return Err(format!("{} has {} values where the table has {width} columns", self.place(), cells.len()));
            }
            let has_commas = record.as_slice().contains(',');
            let has_marks = has_commas || record.as_slice().contains('.');
            for column in columns.numbers().filter(|_| has_marks) {
                check_decimal_mark(&mut self.decimal_mark, cells[column])
                    .map_err(|cause| format!("{}: {cause}", self.place()))?;
            }
            row.clear();
            for cell in &cells[..width] {
                row.push(&if !has_commas || self.decimal_mark == Some('.') {
                    Cow::from(*cell)
                } else {
                    with_decimal_point(cell)
                });
            }
            self.record = Some(record);
            return Ok(true);
        }
        Ok(false)
    }

    fn place(&self) -> Place {
        Place::Line(self.line)
    }
}

struct CloudRows {
    /// Each column, and whether it was stored as f32, whose shortest digits differ.
    columns: Vec<(Vec<f64>, bool)>,
    next: usize,
}

/// A field of several values becomes the columns `name`, `name_1`, ...
pub(super) fn of_cloud(records: &Records) -> Parsed<Named> {
    check_count(records.layout().fields.iter().map(|field| field.count.max(1)).sum())?;
    let (mut names, mut columns) = (Vec::new(), Vec::new());
    for field in &records.layout().fields {
        for element in 0..field.count.max(1) {
            let mut single = field.clone();
            single.offset += element * field.scalar.size();
            names.push(if element == 0 { field.name.clone() } else { format!("{}_{element}", field.name) });
            columns.push((records.values(&single), field.scalar == Scalar::F32));
        }
    }
    Ok((names, Box::new(CloudRows { columns, next: 0 })))
}

impl Rows for CloudRows {
    fn read(&mut self, _: &Columns, row: &mut Texts) -> Parsed<bool> {
        row.clear();
        for (values, is_single) in &self.columns {
            let Some(&value) = values.get(self.next) else { return Ok(false) };
            row.push(&if *is_single { (value as f32).to_string() } else { value.to_string() });
        }
        self.next += 1;
        Ok(true)
    }

    fn place(&self) -> Place {
        Place::Point(self.next)
    }
}
