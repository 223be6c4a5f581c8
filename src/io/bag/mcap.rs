//! The records of an MCAP file (<https://mcap.dev/spec>).

use super::Topic;
use super::chunked::{Chunk, Format, IndexEntry, Record};
use super::input::{FileInput, Input};
use super::wire::{Blob, Wire};
use crate::io::Parsed;
use std::collections::BTreeMap;

const MAGIC: &[u8] = b"\x89MCAP0\r\n";

const FOOTER: u8 = 0x02;
const SCHEMA: u8 = 0x03;
const CHANNEL: u8 = 0x04;
const MESSAGE: u8 = 0x05;
const CHUNK: u8 = 0x06;
const MESSAGE_INDEX: u8 = 0x07;
const CHUNK_INDEX: u8 = 0x08;
const STATISTICS: u8 = 0x0b;

/// An opcode and a length.
const RECORD_PREFIX_SIZE: u64 = 9;
const FOOTER_SIZE: u64 = 20;
/// Channel, sequence number, log time and publish time.
const MESSAGE_HEAD_SIZE: u64 = 22;
/// A chunk's first and last log time.
const CHUNK_TIMES_SIZE: usize = 16;
const INDEX_ENTRY_SIZE: usize = 16;
/// The totals and times that come before the counts per channel.
const STATISTICS_TOTALS_SIZE: usize = 42;

#[derive(Default)]
pub(super) struct Mcap {
    schema_names: BTreeMap<u16, String>,
}

impl Format for Mcap {
    fn begin(&mut self, file: &mut FileInput) -> Parsed<()> {
        file.read_magic(MAGIC, "an MCAP file")
    }

    fn index_position(&self, file: &mut FileInput) -> Parsed<u64> {
        file.seek(file.size.saturating_sub(FOOTER_SIZE + MAGIC.len() as u64))?;
        let footer = file.read(file.remaining())?;
        if footer.ends_with(MAGIC) { Wire::packed(&footer).u64() } else { Err("there is no footer".into()) }
    }

    fn record(&mut self, input: &mut dyn Input) -> Parsed<Record> {
        let prefix = input.read(RECORD_PREFIX_SIZE)?;
        let (opcode, length) = (prefix[0], Wire::packed(&prefix[1..]).u64()?);
        match opcode {
            // A power failure can leave zeros where the data should be.
            0 => Err("a record has no opcode".into()),
            FOOTER => input.skip(length).map(|()| Record::End),
            SCHEMA => self.schema(&mut Wire::packed(&input.read(length)?)),
            CHANNEL => self.channel(&mut Wire::packed(&input.read(length)?)),
            MESSAGE => message(&mut Wire::packed(&input.read(MESSAGE_HEAD_SIZE)?), length),
            CHUNK => chunk(length > input.remaining(), input.read(length.min(input.remaining()))?),
            MESSAGE_INDEX => message_index(&mut Wire::packed(&input.read(length)?)),
            CHUNK_INDEX => chunk_index(&mut Wire::packed(&input.read(length)?)),
            STATISTICS => statistics(&mut Wire::packed(&input.read(length)?)),
            _ => input.skip(length).map(|()| Record::Other),
        }
    }
}

impl Mcap {
    fn schema(&mut self, wire: &mut Wire) -> Parsed<Record> {
        self.schema_names.insert(wire.u16()?, wire.string()?);
        Ok(Record::Other)
    }

    fn channel(&self, wire: &mut Wire) -> Parsed<Record> {
        let (id, kind) = (wire.u16()?, self.schema_names.get(&wire.u16()?).cloned().unwrap_or_default());
        Ok(Record::Channel(id.into(), Topic { name: wire.string()?, kind, encoding: wire.string()?, count: 0 }))
    }
}

fn message(head: &mut Wire, length: u64) -> Parsed<Record> {
    let size = length.checked_sub(MESSAGE_HEAD_SIZE).ok_or("a message is shorter than its head")?;
    let (channel, _sequence, time) = (head.u16()?.into(), head.u32()?, head.u64()?);
    Ok(Record::Message { channel, time, size })
}

fn chunk(is_cut: bool, mut body: Blob) -> Parsed<Record> {
    let mut wire = Wire::packed(&body);
    wire.take(CHUNK_TIMES_SIZE)?;
    let (size, crc, compression, packed_size) = (wire.u64()?, wire.u32()?, wire.string()?, wire.u64()?);
    let start = wire.position();
    body.bytes.truncate((body.start + start).saturating_add(packed_size as usize));
    Ok(Record::Chunk(Chunk { compression, packed: body.after(start), size, crc: (crc != 0).then_some(crc), is_cut }))
}

fn message_index(wire: &mut Wire) -> Parsed<Record> {
    Ok(Record::ChunkCount(wire.u16()?.into(), (wire.counted()?.len() / INDEX_ENTRY_SIZE) as u64))
}

fn chunk_index(wire: &mut Wire) -> Parsed<Record> {
    let (earliest, _latest, position) = (wire.u64()?, wire.u64()?, wire.u64()?);
    Ok(Record::Index(IndexEntry { chunk: Some((position, earliest)), ..IndexEntry::default() }))
}

fn statistics(wire: &mut Wire) -> Parsed<Record> {
    wire.take(STATISTICS_TOTALS_SIZE)?;
    let (mut entries, mut counts) = (Wire::packed(wire.counted()?), Vec::new());
    while !entries.is_finished() {
        counts.push((entries.u16()?.into(), entries.u64()?));
    }
    Ok(Record::Index(IndexEntry { counts, chunk: None }))
}
