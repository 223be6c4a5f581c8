//! The rows of a text table or of a cloud, one at a time and as text.

use super::ReadOptions;
use super::columns::Columns;
use super::dialect::{self, COMMENT, Dialect, with_decimal_point};
use crate::io::Parsed;
use crate::io::records::{Records, Scalar};
use crate::io::text::quoted;
use csv::{ByteRecord, StringRecord, Terminator};
use std::borrow::Cow;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

/// How much of a table is looked at for its header.
const HEAD_BYTES: u64 = 1 << 20;
const HEAD_LINES: usize = 200;

pub(super) trait Rows: Send {
    /// Puts the next row's cells in `row`, one for each column. False at the end.
    fn read(&mut self, columns: &Columns, row: &mut StringRecord) -> Parsed<bool>;
    /// Where the last row lies, for a message.
    fn place(&self) -> String;
}

/// The names of the columns, and the rows.
pub(super) type Named = (Vec<String>, Box<dyn Rows>);

struct TextRows {
    reader: csv::Reader<Box<dyn Read + Send>>,
    separator: u8,
    preamble: u64,
    line: u64,
    /// The last seen decimal mark in a column that is read as a number.
    decimal_mark: Option<char>,
}

/// Opens a table, plain or gzipped. `None` if it is empty.
pub(super) fn of_table(path: &Path, options: &ReadOptions) -> Parsed<Option<Named>> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let mut input: Box<dyn Read + Send> = match path.extension() {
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
    let text: Vec<Cow<str>> = raw_lines.iter().map(|line| String::from_utf8_lossy(line)).collect();
    let lines: Vec<&str> =
        text.iter().map(|line| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])).collect();
    let Some(Dialect { separator, names, preamble }) = Dialect::of(&lines, options)? else {
        let has_more = raw_lines.len() == HEAD_LINES;
        return if has_more {
            Err(format!("the first {HEAD_LINES} lines hold no data; shorten the comments"))
        } else {
            Ok(None)
        };
    };

    let skipped: usize = raw_lines[..preamble].iter().map(|line| line.len()).sum();
    // With one kind of ending, on the last line too, the reader's place after a row tells the row's line.
    let data: Box<dyn Read + Send> =
        Box::new(Cursor::new(head.split_off(skipped)).chain(input).chain(Cursor::new([ending])));
    let preamble = preamble as u64;
    let reader = dialect::reader_for(separator).terminator(Terminator::Any(ending)).from_reader(data);
    Ok(Some((names, Box::new(TextRows { reader, separator, preamble, line: preamble, decimal_mark: None }))))
}

impl TextRows {
    /// With both marks in one table, one of them might part thousands.
    fn check_decimal_mark(&mut self, cell: &str) -> Parsed<()> {
        let Some(mark) = cell.chars().find(|c| matches!(c, '.' | ',')) else { return Ok(()) };
        match self.decimal_mark.replace(mark) {
            Some(earlier) if earlier != mark => Err(format!(
                "{}: {} has `{mark}` where earlier numbers have `{earlier}`; \
                 use one decimal mark and no thousands separator",
                self.place(),
                quoted(cell)
            )),
            _ => Ok(()),
        }
    }
}

impl Rows for TextRows {
    fn read(&mut self, columns: &Columns, row: &mut StringRecord) -> Parsed<bool> {
        let mut bytes = ByteRecord::with_capacity(256, columns.names.len());
        while self.reader.read_byte_record(&mut bytes).map_err(|error| error.to_string())? {
            self.line = (self.line + 1).max(self.preamble + self.reader.position().line() - 1);
            let record = StringRecord::from_byte_record(bytes.clone())
                .map_err(|_| format!("{} is not UTF-8 text; save the table as CSV in UTF-8", self.place()))?;
            let (cells, width) = (dialect::cells(&record, self.separator), columns.names.len());
            let is_blank = |cells: &[&str]| cells.iter().all(|cell| cell.is_empty());
            let is_header_again = || cells.iter().take(width).eq(&columns.names);
            if is_blank(&cells)
                || (cells[0].starts_with(COMMENT) && !dialect::is_data_row(&cells, columns))
                || is_header_again()
            {
                continue;
            }
            if cells.len() < width || !is_blank(&cells[width..]) {
                return Err(format!("{} has {} values where the table has {width} columns", self.place(), cells.len()));
            }
            for &column in columns.position.iter().chain(&columns.amplitude) {
                self.check_decimal_mark(cells[column])?;
            }
            row.clear();
            for cell in &cells[..width] {
                row.push_field(&if self.decimal_mark == Some('.') {
                    Cow::from(*cell)
                } else {
                    with_decimal_point(cell)
                });
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn place(&self) -> String {
        format!("line {}", self.line)
    }
}

struct CloudRows {
    /// Each column, and whether it was stored as f32, whose shortest digits differ.
    columns: Vec<(Vec<f64>, bool)>,
    next: usize,
}

/// A field of several values becomes the columns `name`, `name_1`, ...
pub(super) fn of_cloud(records: &Records) -> Named {
    let (mut names, mut columns) = (Vec::new(), Vec::new());
    for field in &records.layout().fields {
        for element in 0..if records.is_empty() { 1 } else { field.count.max(1) } {
            let mut single = field.clone();
            single.offset += element * field.scalar.size();
            names.push(if element == 0 { field.name.clone() } else { format!("{}_{element}", field.name) });
            columns.push((records.values(&single), field.scalar == Scalar::F32));
        }
    }
    (names, Box::new(CloudRows { columns, next: 0 }))
}

impl Rows for CloudRows {
    fn read(&mut self, _: &Columns, row: &mut StringRecord) -> Parsed<bool> {
        row.clear();
        for (values, is_single) in &self.columns {
            let Some(&value) = values.get(self.next) else { return Ok(false) };
            row.push_field(&if *is_single { (value as f32).to_string() } else { value.to_string() });
        }
        self.next += 1;
        Ok(true)
    }

    fn place(&self) -> String {
        format!("point {}", self.next)
    }
}
