//! The messages of a damaged SQLite bag, taken straight from its pages (<https://sqlite.org/fileformat2.html>).
//!
//! SQLite reaches rows through a tree whose upper pages may lie late in the file, so a cut can hide rows from it that
//! are whole. It also reads the missing part of a page as zeros, and reports nothing.

use super::input::{FileInput, Input};
use super::wire::{Blob, Wire};
use crate::io::Parsed;
use crate::io::records::MAX_BYTES;
use std::collections::BTreeMap;
use std::path::Path;

const MAGIC: &[u8] = b"SQLite format 3\0";
const TABLE_LEAF: u8 = 0x0d;
/// A page that continues a large row starts with the number of the next one.
const LINK_SIZE: usize = 4;

/// A row of the table `messages`: where its cell lies, and its topic.
#[derive(Clone, Copy)]
pub(super) struct Row {
    page: u64,
    offset: usize,
    pub topic: i64,
}

/// A row as its leaf page holds it.
struct Cell<'a> {
    id: i64,
    topic: i64,
    /// The size of the whole row, its first part, and the page on which it goes on.
    size: usize,
    local: &'a [u8],
    next_page: u64,
    data_start: usize,
}

pub(super) struct Pages {
    file: FileInput,
    page_size: u64,
    usable_size: usize,
    /// Whether the file is shorter than its header says.
    pub is_cut: bool,
}

impl Pages {
    pub fn open(path: &Path) -> Parsed<Self> {
        let mut file = FileInput::open(path).map_err(|error| error.to_string())?;
        file.read_magic(MAGIC, "an SQLite bag")?;
        let header = file.read(16)?;
        let (reserved, page_count) = (header[4], big_endian(&header[12..]));
        let page_size = match big_endian(&header[..2]) {
            1 => 1 << 16,
            size @ 512.. => size,
            size => return Err(format!("the page size is {size}, which SQLite never uses")),
        };
        let usable_size = page_size as usize - usize::from(reserved);
        Ok(Self { is_cut: file.size < page_size * page_count, file, page_size, usable_size })
    }

    /// Every row of the shape that messages have, by id.
    pub fn rows(&mut self) -> BTreeMap<i64, Row> {
        let mut rows = BTreeMap::new();
        for page in 1..=self.file.size.div_ceil(self.page_size) {
            let content = self.page(page).unwrap_or_default();
            let [TABLE_LEAF, _, _, count_high, count_low, _, _, _, offsets @ ..] = &*content else { continue };
            for offset in offsets.chunks_exact(2).take(big_endian(&[*count_high, *count_low]) as usize) {
                let offset = big_endian(offset) as usize;
                rows.extend(self.cell(&content, offset).map(|cell| (cell.id, Row { page, offset, topic: cell.topic })));
            }
        }
        rows
    }

    /// The row's message, if all of it is there.
    pub fn message(&mut self, row: Row) -> Option<Blob> {
        let leaf = self.page(row.page)?;
        let cell = self.cell(&leaf, row.offset)?;
        let (mut bytes, mut next_page) = (cell.local.to_vec(), cell.next_page);
        while bytes.len() < cell.size {
            let page = self.page(next_page)?;
            let count = (cell.size - bytes.len()).min(self.usable_size - LINK_SIZE);
            bytes.extend(page.get(LINK_SIZE..LINK_SIZE + count)?);
            next_page = big_endian(&page[..LINK_SIZE]);
        }
        Some(Blob { bytes, start: cell.data_start })
    }

    /// As much of a page as the file holds. They are numbered from 1.
    fn page(&mut self, number: u64) -> Option<Blob> {
        self.file.seek(number.checked_sub(1)? * self.page_size).ok()?;
        self.file.read(self.page_size.min(self.file.remaining())).ok()
    }

    fn cell<'a>(&self, page: &'a [u8], offset: usize) -> Option<Cell<'a>> {
        let mut wire = Wire::packed(page.get(offset..)?);
        let size = varint(&mut wire).filter(|&size| size <= self.file.size.min(MAX_BYTES))? as usize;
        let (id, local) = (varint(&mut wire)? as i64, wire.take(self.local_size(size)).ok()?);
        let next_page = if local.len() < size { big_endian(wire.take(LINK_SIZE).ok()?) } else { 0 };

        // The row's own header gives the types of id (kept in the cell, so null), topic_id, timestamp and data.
        let mut row = Wire::packed(local);
        let [Some(header_size), Some(0), Some(topic), Some(time), Some(data)] = [(); 5].map(|()| varint(&mut row))
        else {
            return None;
        };
        let has_four_columns = row.position() as u64 == header_size;
        let (topic, _) = (integer(&mut row, topic)?, integer(&mut row, time)?);
        let ends_with_blob = data == 12 + 2 * (size - row.position()) as u64;
        (has_four_columns && ends_with_blob).then(|| Cell {
            id,
            topic,
            size,
            local,
            next_page,
            data_start: row.position(),
        })
    }

    /// How much of a row of `size` bytes is on its leaf page, by the formulas of the file format's section 1.6.
    fn local_size(&self, size: usize) -> usize {
        let (most, least) = (self.usable_size - 35, (self.usable_size - 12) * 32 / 255 - 23);
        if size <= most {
            return size;
        }
        Some(least + (size - least) % (self.usable_size - LINK_SIZE)).filter(|&local| local <= most).unwrap_or(least)
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Seven bits a byte while the top bit is set; a ninth byte gives all eight.
fn varint(wire: &mut Wire) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = wire.u8().ok()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(wire.u8().ok()?))
}

/// A column of the given serial type, if that is an integer's. Topic ids are never negative.
fn integer(row: &mut Wire, serial_type: u64) -> Option<i64> {
    let size = match serial_type {
        1..=4 => serial_type as usize,
        5 => 6,
        6 => 8,
        8 | 9 => return Some(serial_type as i64 - 8),
        _ => return None,
    };
    row.take(size).ok().map(|bytes| big_endian(bytes) as i64)
}
