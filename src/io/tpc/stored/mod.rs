//! Events from files that store typed columns: Parquet files and ROOT trees.
//!
//! A file is a number of entries. An entry is a cluster, or an event where the coordinates are lists.

mod batches;
mod cutter;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "root")]
mod root;

use super::ahead::{Items, ahead};
use super::columns::{Columns, check_count, find, find_position};
use super::values::Column;
use super::{Event, ReadOptions};
use crate::io::Parsed;
use crate::io::text::quoted;
use batches::Batches;
use cutter::Cutter;
use std::io::Read;
use std::path::Path;

/// Where an entry is a cluster, an array up to this long becomes a column for each element.
const MAX_SPREAD: usize = 16;
const BATCHES_AHEAD: usize = 2;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Parquet,
    Root,
}

impl Format {
    pub fn of_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "root" => Some(Self::Root),
            _ => None,
        }
    }

    /// By its first bytes, as for `run.root.1`, or else by its name. A pipe is not looked into, which would drain it.
    pub fn of(path: &Path) -> Option<Self> {
        let mut head = [0; 5];
        let is_read =
            path.is_file() && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok();
        match &head {
            b"root\0" if is_read => Some(Self::Root),
            b"PAR1\x15" if is_read => Some(Self::Parquet),
            _ => Self::of_extension(path),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Single,
    Array(usize),
    List,
}

/// Some entries of one field.
struct Part {
    /// End to end.
    values: Column,
    /// How many each entry has. `None` for one each.
    lengths: Option<Vec<usize>>,
}

trait Reader: Send {
    /// Exactly the next `entries`.
    fn read(&mut self, entries: usize) -> Parsed<Part>;
}

struct Field {
    name: String,
    /// Or what it holds that cannot be read.
    content: Parsed<(Shape, Box<dyn Reader>)>,
}

struct Store {
    entries: u64,
    fields: Vec<Field>,
}

/// `blank` is named for the file.
pub(super) fn events(format: Format, blank: Event, options: &ReadOptions) -> Parsed<Items<Parsed<Event>>> {
    let Store { entries, fields } = open(format, &blank.path, options)?;
    let (columns, batches) = choose(fields, entries, options)?;
    let blank = blank.with_columns(columns);
    if entries == 0 {
        return Ok(Box::new(std::iter::once(Ok(blank))));
    }
    let batches = ahead(if options.reads_ahead { BATCHES_AHEAD } else { 0 }, Box::new(batches))
        .map_err(|error| error.to_string())?;
    Ok(Box::new(Cutter::new(blank, batches, entries, options.also.first().cloned())))
}

#[cfg_attr(not(feature = "root"), expect(unused_variables))]
fn open(format: Format, path: &Path, options: &ReadOptions) -> Parsed<Store> {
    if !path.is_file() {
        return Err("Parquet and ROOT cannot be read from a pipe; save the data as a file".into());
    }
    match format {
        #[cfg(feature = "parquet")]
        Format::Parquet => parquet::open(path),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => Err("this build reads no Parquet; turn on the Cargo feature `parquet`".into()),
        #[cfg(feature = "root")]
        Format::Root => root::open(path, options.tree.as_deref()),
        #[cfg(not(feature = "root"))]
        Format::Root => Err("this build reads no ROOT files; turn on the Cargo feature `root`".into()),
    }
}

/// Settles which fields are read, and as which columns.
fn choose(fields: Vec<Field>, entries: u64, options: &ReadOptions) -> Parsed<(Columns, Batches)> {
    let names: Vec<String> = fields.iter().map(|field| field.name.clone()).collect();
    let is_list = |field: usize| matches!(fields[field].content, Ok((Shape::List | Shape::Array(_), _)));
    let has_lists = find_position(&names, options).is_some_and(|position| position.into_iter().any(is_list));
    let roles = Columns::new(names, options)?;
    let first_asked = options.also.first().and_then(|name| find(&roles.names, name));
    // `label[0]` is a part of the field `label`.
    let asked_for: Vec<_> = options.also.iter().map(|name| find(&roles.names, name.split('[').next()?)).collect();
    let is_needed = |field| roles.numbers().chain(roles.event.iter().copied()).any(|role| role == field);
    let is_wanted = |field| asked_for.contains(&Some(field)) || roles.hints().any(|hint| hint == field);

    let (mut names, mut left_out, mut batches) = (Vec::new(), Vec::new(), Batches::new(entries));
    for (index, Field { name, content }) in fields.into_iter().enumerate() {
        let is_needed = is_needed(index) || first_asked == Some(index);
        let content = content.and_then(|(shape, reader)| match shape {
            Shape::Single if has_lists && roles.position.contains(&index) => {
                Err("no lists, unlike another coordinate".into())
            }
            Shape::Array(length) if !has_lists && !is_needed && length <= MAX_SPREAD => Ok((Some(length), reader)),
            Shape::Array(_) | Shape::List if !has_lists => Err("lists, where the coordinates do not".into()),
            _ => Ok((None, reader)),
        });
        match content {
            Err(held) if is_needed => return Err(format!("column {} cannot be used: it holds {held}", quoted(&name))),
            _ if !(is_needed || options.keeps_others || is_wanted(index)) => {}
            Err(held) => left_out.push(format!("{} ({held})", quoted(&name))),
            Ok((spread, reader)) => {
                match spread {
                    Some(length) => names.extend((0..length).map(|element| format!("{name}[{element}]"))),
                    None => names.push(name.clone()),
                }
                batches.add(name, reader, spread);
            }
        }
    }
    check_count(names.len())?;
    Ok((Columns { left_out, ..Columns::new(names, options)? }, batches))
}
