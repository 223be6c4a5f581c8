//! How a text table was saved: its separator, its header and its decimal mark.

use super::ReadOptions;
use super::columns::{Columns, find_position};
use crate::io::Parsed;
use crate::io::text::quoted;
use csv::{ReaderBuilder, StringRecord};
use std::borrow::Cow;

/// The comma is tried last, since it may be a decimal mark.
const SEPARATORS: [u8; 5] = [b';', b'\t', b'|', BLANKS, b','];
/// Stands for any run of spaces and tabs. No table holds this byte, so the CSV reader leaves such lines whole.
pub(super) const BLANKS: u8 = 0x1f;
pub(super) const COMMENT: char = '#';

pub(super) struct Dialect {
    pub separator: u8,
    /// From the header. Without one they are x, y, z, column4, ..., or 1, 2, 3, ... for `--columns` to choose from.
    pub names: Vec<String>,
    /// The lines before the first row of data.
    pub preamble: usize,
}

impl Dialect {
    /// Judges by a table's first lines. `None` if they hold only comments and blanks.
    pub fn of(lines: &[&str], options: &ReadOptions) -> Parsed<Option<Self>> {
        let tables = SEPARATORS.map(|separator| (separator, lines.iter().map(|line| split(line, separator)).collect()));
        let is_comment = |line: usize| lines[line].trim_start().starts_with(COMMENT);
        let first_data =
            |rows: &Vec<Vec<String>>| (0..rows.len()).find(|&line| !is_comment(line) && is_data(&rows[line]));

        for (separator, rows) in &tables {
            let data = first_data(rows);
            // numpy writes its header as a comment, but a comment may also just mention x, y and z.
            let fits = |line: usize| !is_comment(line) || data.is_some_and(|data| rows[data].len() == rows[line].len());
            let is_header = |&line: &usize| find_position(&rows[line], options).is_some() && fits(line);
            if let Some(line) = (0..data.unwrap_or(rows.len())).rev().find(is_header) {
                return Ok(Some(Self { separator: *separator, names: rows[line].clone(), preamble: line + 1 }));
            }
        }
        for (separator, rows) in &tables {
            let Some(data) = first_data(rows) else { continue };
            let above = (0..data).rev().find(|&line| !is_comment(line) && rows[line].len() >= 3);
            let names = above.map_or_else(|| numbered(rows[data].len(), options), |line| rows[line].clone());
            return Ok(Some(Self { separator: *separator, names, preamble: data }));
        }
        match (0..lines.len()).find(|&line| !is_comment(line) && !lines[line].trim().is_empty()) {
            Some(line) => Err(format!(
                "found no header with x, y and z and no row of three numbers; line {} is {}",
                line + 1,
                quoted(lines[line])
            )),
            None => Ok(None),
        }
    }
}

pub(super) fn reader_for(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).quoting(separator != BLANKS);
    builder
}

/// A record's cells, trimmed.
pub(super) fn cells(record: &StringRecord, separator: u8) -> Vec<&str> {
    match separator {
        BLANKS => record.as_slice().split_whitespace().map(|cell| cell.trim_matches('"')).collect(),
        _ => record.iter().map(str::trim).collect(),
    }
}

/// The cells of a line or a comment, less the empty ones at its end.
fn split(line: &str, separator: u8) -> Vec<String> {
    let mut reader = reader_for(separator).from_reader(line.trim_start_matches([' ', COMMENT]).as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    let cells = cells(&record, separator);
    // Blanks also part the cells of `x, y, z`.
    if separator == BLANKS && cells.iter().any(|cell| cell.starts_with(',') || cell.ends_with(',')) {
        return Vec::new();
    }
    let length = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    cells[..length].iter().map(|&cell| cell.to_owned()).collect()
}

fn is_data(row: &[String]) -> bool {
    row.iter().filter(|cell| with_decimal_point(cell).parse::<f64>().is_ok()).count() >= 3
}

fn numbered(count: usize, options: &ReadOptions) -> Vec<String> {
    let name = |column: usize| match ["x", "y", "z"].get(column) {
        _ if options.columns.as_ref().is_some_and(|wanted| wanted[0].parse::<usize>().is_ok()) => {
            (column + 1).to_string()
        }
        Some(&axis) => axis.to_owned(),
        None => format!("column{}", column + 1),
    };
    (0..count).map(name).collect()
}

/// A number that has a decimal comma, with a point in its place. Any other text stays as it is.
pub(super) fn with_decimal_point(cell: &str) -> Cow<'_, str> {
    if cell.split_once(',').is_some_and(|(_, fraction)| fraction.starts_with(|c: char| c.is_ascii_digit())) {
        let number = cell.replacen(',', ".", 1);
        if number.parse::<f64>().is_ok() {
            return number.into();
        }
    }
    cell.into()
}

/// Whether a row that starts with `#` is data all the same, whose first cell is a label.
pub(super) fn is_data_row(cells: &[&str], columns: &Columns) -> bool {
    let is_label = |cell: &str| !cell.starts_with("# ") && cell != "#";
    let is_number = |&column: &usize| with_decimal_point(cells[column]).parse::<f64>().is_ok();
    cells.len() == columns.names.len()
        && columns.event != Some(0)
        && is_label(cells[0])
        && columns.position.iter().all(is_number)
}
