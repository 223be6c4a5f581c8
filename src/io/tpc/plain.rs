//! A short cut through tables as programs write them: ASCII, with no quotes, comments, padding or decimal commas.
//! The first line that is otherwise hands the rest of the file to the full reader, which would give the same cells.

use super::columns::Columns;
use super::dialect::BLANKS;
use super::rows::{Input, Place, Rows, TextRows};
use super::values::Texts;
use crate::io::Parsed;
use std::io::{self, Cursor, Read};

/// A longer line is not plain.
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct PlainRows {
    input: Input,
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    separator: u8,
    is_ordinary: [bool; 256],
    line: u64,
    has_decimal_point: bool,
    full: Option<TextRows>,
}

enum Line {
    /// With this many bytes, up to the next line.
    Plain(usize),
    Cut,
    Other,
}

impl PlainRows {
    /// Lines end in a line feed, and `line` of them came before `input`.
    pub fn new(input: Input, separator: u8, line: u64) -> Self {
        let is_ordinary = |byte: u8| byte.is_ascii_graphic() && !b"\"#,".contains(&byte) && byte != separator;
        let is_ordinary = std::array::from_fn(|byte| is_ordinary(byte as u8));
        Self { input, buffer: Vec::new(), start: 0, separator, is_ordinary, line, has_decimal_point: false, full: None }
    }

    /// Finds where the next line's cells end.
    fn scan(&self, ends: &mut Vec<usize>) -> Line {
        let bytes = &self.buffer[self.start..];
        ends.clear();
        for (at, &byte) in bytes.iter().enumerate() {
            if self.is_ordinary[usize::from(byte)] {
                continue;
            }
            let is_empty = at == ends.last().map_or(0, |end| end + 1);
            ends.push(at);
            match (byte, self.separator) {
                (_, BLANKS) if is_empty || byte == BLANKS => return Line::Other,
                (b' ', BLANKS) => {}
                (b'\n', _) => return Line::Plain(at + 1),
                (b'\r', _) if at + 1 == bytes.len() => return Line::Cut,
                (b'\r', _) if bytes[at + 1] == b'\n' => return Line::Plain(at + 2),
                _ if byte == self.separator => {}
                _ => return Line::Other,
            }
        }
        Line::Cut
    }

    /// False if no more could be added.
    fn refill(&mut self) -> Parsed<bool> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let held = self.buffer.len();
        self.buffer.resize(BUFFER_BYTES, 0);
        let added = loop {
            match self.input.read(&mut self.buffer[held..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => break read.map_err(|error| error.to_string())?,
            }
        };
        self.buffer.truncate(held + added);
        Ok(added > 0)
    }

    fn read_plain(&mut self, columns: &Columns, row: &mut Texts, follows_header: bool) -> Parsed<bool> {
        let length = loop {
            match self.scan(&mut row.ends) {
                Line::Plain(length) => break length,
                Line::Cut if self.refill()? => {}
                _ => return Ok(false),
            }
        };
        let width = columns.names.len();
        let Some(&end) = row.ends.last().filter(|&&end| row.ends.len() == width && end >= width) else {
            return Ok(false);
        };
        let Ok(text) = std::str::from_utf8(&self.buffer[self.start..=self.start + end]) else { return Ok(false) };
        text.clone_into(&mut row.text);
        if columns.position.iter().all(|&column| row[column] == columns.names[column]) {
            // Files that were joined repeat their header. The full reader limits how often in one place.
            if follows_header || (0..width).any(|column| row[column] != columns.names[column]) {
                return Ok(false);
            }
            self.pass(length);
            return self.read_plain(columns, row, true);
        }
        self.has_decimal_point = self.has_decimal_point || columns.numbers().any(|column| row[column].contains('.'));
        self.pass(length);
        Ok(true)
    }

    fn pass(&mut self, line_bytes: usize) {
        self.start += line_bytes;
        self.line += 1;
    }
}

impl Rows for PlainRows {
    fn read(&mut self, columns: &Columns, row: &mut Texts) -> Parsed<bool> {
        if self.full.is_none() && self.read_plain(columns, row, false)? {
            return Ok(true);
        }
        let full = self.full.get_or_insert_with(|| {
            let input = std::mem::replace(&mut self.input, Box::new(io::empty()));
            let rest = Box::new(Cursor::new(self.buffer.split_off(self.start)).chain(input));
            TextRows::new(rest, self.separator, b'\n', self.line, self.has_decimal_point.then_some('.'))
        });
        full.read(columns, row)
    }

    fn place(&self) -> Place {
        self.full.as_ref().map_or(Place::Line(self.line), Rows::place)
    }
}
