//! The messages of an SQLite bag, taken straight from its pages (<https://sqlite.org/fileformat2.html>).
//!
//! SQLite reaches rows through a tree whose upper pages may lie late in the file, so a cut can hide rows from it that
//! are whole. It also reads the missing part of a page as zeros and reports nothing, and it makes a system call for
//! each page of a cloud.

use super::input::{FileInput, Input};
use super::wire::{Blob, Wire};
use crate::io::Parsed;
use crate::io::records::MAX_BYTES;
use std::collections::BTreeMap;
use std::fs::File;

const MAGIC: &[u8] = b"SQLite format 3\0";
const TABLE_BRANCH: u8 = 0x05;
const TABLE_LEAF: u8 = 0x0d;
const LEAF_HEADER_SIZE: usize = 8;
/// SQLite's own limit on the depth of a tree.
const MAX_DEPTH: usize = 20;
const PAGES_PER_READ: usize = 64;
/// A page that continues a large row starts with the number of the next one.
const LINK_SIZE: usize = 4;

/// A row of the table `messages`: where its cell lies, its topic and its log time.
#[derive(Clone, Copy)]
pub(super) struct Row {
    page: u64,
    offset: usize,
    pub topic: i64,
    pub time: i64,
}

/// A row as its leaf page holds it.
struct Cell<'a> {
    id: i64,
    topic: i64,
    time: i64,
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
    pub fn open(file: File) -> Parsed<Self> {
        let mut file = FileInput::new(file)?;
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

    /// Every row of the shape that messages have, by id, whether or not the tree leads to it.
    pub fn rows(&mut self) -> BTreeMap<i64, Row> {
        (1..=self.file.size.div_ceil(self.page_size)).flat_map(|page| self.rows_on(page)).collect()
    }

    /// The row with this id in the table whose tree starts at `page`.
    pub fn find(&mut self, mut page: u64, id: i64) -> Option<Row> {
        for _ in 0..MAX_DEPTH {
            let content = self.read(page, 1)?;
            if content.first() != Some(&TABLE_BRANCH) {
                return self.rows_on(page).into_iter().find_map(|(row_id, row)| (row_id == id).then_some(row));
            }
            // A branch's cell is a child and the greatest id in it. The header ends with the child for all later ids.
            let child = cell_offsets(&content, LEAF_HEADER_SIZE + LINK_SIZE).find_map(|offset| {
                let (child, key) = content.get(offset..)?.split_at_checked(LINK_SIZE)?;
                (varint(&mut Wire::packed(key))? as i64 >= id).then_some(child)
            });
            page = big_endian(child.or(content.get(LEAF_HEADER_SIZE..LEAF_HEADER_SIZE + LINK_SIZE))?);
        }
        None
    }

    fn rows_on(&mut self, page: u64) -> Vec<(i64, Row)> {
        let content = self.read(page, 1).filter(|content| content.first() == Some(&TABLE_LEAF)).unwrap_or_default();
        let row = |offset| {
            self.cell(&content, offset).map(|cell| (cell.id, Row { page, offset, topic: cell.topic, time: cell.time }))
        };
        cell_offsets(&content, LEAF_HEADER_SIZE).filter_map(row).collect()
    }

    /// The row's message, if all of it is there.
    pub fn message(&mut self, row: Row) -> Option<Blob> {
        let leaf = self.read(row.page, 1)?;
        let Cell { size, local, mut next_page, data_start, .. } = self.cell(&leaf, row.offset)?;
        let (mut bytes, capacity) = (Vec::with_capacity(size), self.usable_size - LINK_SIZE);
        bytes.extend_from_slice(local);
        while bytes.len() < size {
            // A recorder only appends, so a row's pages mostly follow each other.
            let first = next_page;
            let run = self.read(first, (size - bytes.len()).div_ceil(capacity).min(PAGES_PER_READ) as u64)?;
            for (page, number) in run.chunks(self.page_size as usize).zip(first..) {
                if number != next_page {
                    break;
                }
                bytes.extend_from_slice(page.get(LINK_SIZE..LINK_SIZE + capacity.min(size - bytes.len()))?);
                next_page = big_endian(&page[..LINK_SIZE]);
            }
        }
        Some(Blob { bytes, start: data_start })
    }

    /// As much of `count` pages as the file holds, unless that is nothing. They are numbered from 1.
    fn read(&mut self, first: u64, count: u64) -> Option<Blob> {
        self.file.seek(first.checked_sub(1)?.checked_mul(self.page_size)?).ok()?;
        self.file.read((count * self.page_size).min(self.file.remaining())).ok().filter(|pages| !pages.is_empty())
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
        let (topic, time) = (integer(&mut row, topic)?, integer(&mut row, time)?);
        let ends_with_blob = data == 12 + 2 * (size - row.position()) as u64;
        (has_four_columns && ends_with_blob).then(|| Cell {
            id,
            topic,
            time,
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

/// Where the cells of a page lie. The list follows the header, whose bytes 3 and 4 count them.
fn cell_offsets(page: &[u8], header_size: usize) -> impl Iterator<Item = usize> {
    let (header, offsets) = page.split_at_checked(header_size).unwrap_or_default();
    let count = header.get(3..5).map_or(0, big_endian);
    offsets.chunks_exact(2).take(count as usize).map(|offset| big_endian(offset) as usize)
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

/// A column of the given serial type, if that is an integer's. Topic ids and log times are never negative.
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
