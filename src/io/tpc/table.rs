//! Cuts the rows of one file or message into events.

use super::Event;
use super::columns::Columns;
use super::naming::{EventNames, Size};
use super::rows::{Named, Place, Rows};
use super::values::Texts;
use crate::io::Parsed;

/// The rest of an event that has taken this much is measured before it is held.
const UNMEASURED_BYTES: usize = 32 << 20;
/// The numbers of up to this many rows are parsed together. That is a third of reading, and needs no order.
const UNPARSED_ROWS: usize = 1 << 15;

/// Opens the same rows again.
pub(super) type Reopen = Box<dyn FnOnce() -> Parsed<Option<Named>> + Send>;

pub(super) struct Table {
    /// An event without rows, named for the file.
    blank: Event,
    cursor: Cursor,
    /// A second reader, which runs ahead through large events and keeps nothing.
    scout: Option<Cursor>,
    reopen: Option<Reopen>,
    names: EventNames,
    /// Those of the event's last rows, whose numbers have yet to be parsed.
    unparsed: Vec<Place>,
    uses_pool: bool,
}

struct Cursor {
    rows: Box<dyn Rows>,
    /// `None` at the end, and after an error.
    row: Option<Texts>,
    rows_read: usize,
}

impl Cursor {
    fn advance(&mut self, columns: &Columns) -> Parsed<()> {
        if let Some(mut row) = self.row.take() {
            self.rows_read += 1;
            self.row = self.rows.read(columns, &mut row)?.then_some(row);
        }
        Ok(())
    }

    /// The current row, if it belongs to the event that has `key` in its columns.
    fn row_of(&self, key: &[String], columns: &Columns) -> Option<&Texts> {
        self.row.as_ref().filter(|row| columns.event.iter().map(|&column| &row[column]).eq(key))
    }
}

impl Table {
    pub fn new(blank: Event, first: Texts, rows: Box<dyn Rows>, reopen: Option<Reopen>, uses_pool: bool) -> Self {
        let cursor = Cursor { rows, row: Some(first), rows_read: 1 };
        Self { blank, cursor, scout: None, reopen, names: EventNames::default(), unparsed: Vec::new(), uses_pool }
    }

    /// After an error there are no more.
    pub fn next_event(&mut self) -> Parsed<Option<Event>> {
        self.read_event().inspect_err(|_| self.cursor.row = None)
    }

    fn read_event(&mut self) -> Parsed<Option<Event>> {
        let Some(first) = &self.cursor.row else { return Ok(None) };
        let mut event = self.blank.clone();
        let key: Vec<String> = event.columns.event.iter().map(|&column| first[column].to_owned()).collect();
        if !key.is_empty() {
            let name = self.names.next(&key, event.columns.runs);
            event.name = name.map_err(|cause| format!("{} {cause}", self.cursor.rows.place()))?;
        }
        let gathered = self.gather(&key, &mut event);
        // Of two faults, the one on the earlier row is named.
        self.parse(&mut event).and(gathered).map(|()| Some(event))
    }

    fn gather(&mut self, key: &[String], event: &mut Event) -> Parsed<()> {
        let (mut size, mut is_measured) = (Size::default(), false);
        while let Some(row) = self.cursor.row_of(key, &event.columns) {
            let place = self.cursor.rows.place();
            size.add(1, row.bytes(), &event.name).map_err(|cause| format!("{place}: {cause}"))?;
            event.push(row);
            self.unparsed.push(place);
            if self.unparsed.len() == UNPARSED_ROWS {
                self.parse(event)?;
            }
            self.cursor.advance(&event.columns)?;
            if size.bytes > UNMEASURED_BYTES && !std::mem::replace(&mut is_measured, true) {
                self.measure_rest(key, &event.name, size)?;
            }
        }
        Ok(())
    }

    fn parse(&mut self, event: &mut Event) -> Parsed<()> {
        event.parse(self.unparsed.drain(..).as_slice(), self.uses_pool)
    }

    fn measure_rest(&mut self, key: &[String], name: &str, mut size: Size) -> Parsed<()> {
        if let Some((_, rows)) = self.reopen.take().map(|reopen| reopen()).transpose()?.flatten() {
            self.scout = Some(Cursor { rows, row: Some(Texts::default()), rows_read: 0 });
        }
        let (Some(scout), columns) = (&mut self.scout, &self.blank.columns) else { return Ok(()) };
        while scout.row.is_some() && scout.rows_read < self.cursor.rows_read {
            scout.advance(columns)?;
        }
        while let Some(row) = scout.row_of(key, columns) {
            size.add(1, row.bytes(), name).map_err(|cause| format!("{}: {cause}", scout.rows.place()))?;
            scout.advance(columns)?;
        }
        Ok(())
    }
}
