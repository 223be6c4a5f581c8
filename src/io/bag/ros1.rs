//! The records of a ROS 1 bag, format 2.0.

use super::Topic;
use super::chunked::{Chunk, Format, IndexEntry, Record};
use super::input::{FileInput, Input};
use super::wire::{Blob, Wire};
use crate::io::Parsed;
use crate::io::records::MAX_BYTES;
use crate::io::text::NANOSECONDS_PER_SECOND;

const MAGIC: &[u8] = b"#ROSBAG V2.0\n";

const MESSAGE: u8 = 0x02;
const INDEX_DATA: u8 = 0x04;
const CHUNK: u8 = 0x05;
const CHUNK_INFO: u8 = 0x06;
const CONNECTION: u8 = 0x07;

const INDEX_ENTRY_SIZE: u64 = 12;

#[derive(Default)]
pub(super) struct Ros1 {
    /// Zero until the recorder closes the file.
    index_position: u64,
    /// The index ends with one record for each chunk.
    chunks: u32,
    chunk_infos_read: u32,
}

impl Format for Ros1 {
    fn begin(&mut self, file: &mut FileInput) -> Parsed<()> {
        file.read_magic(MAGIC, "a ROS 1 bag of format 2.0")?;
        let (header, length) = record_start(file)?;
        self.index_position = value(&header, "index_pos")?.u64()?;
        self.chunks = value(&header, "chunk_count")?.u32()?;
        file.skip(length)
    }

    fn index_position(&self, _: &mut FileInput) -> Parsed<u64> {
        Ok(self.index_position)
    }

    fn record(&mut self, input: &mut dyn Input) -> Parsed<Record> {
        if input.remaining() == 0
            && self.index_position > 0
            && std::mem::take(&mut self.chunk_infos_read) == self.chunks
        {
            return Ok(Record::End);
        }
        let (header, length) = record_start(input)?;
        let connection = || value(&header, "conn")?.u32();
        match value(&header, "op")?.u8()? {
            MESSAGE => Ok(Record::Message { channel: connection()?, time: time(&header, "time")?, size: length }),
            CONNECTION => {
                let (name, kind) = (text(&header, "topic")?, text(&input.read(length)?, "type")?);
                Ok(Record::Channel(connection()?, Topic { name, kind, encoding: "ros1".into(), count: 0 }))
            }
            CHUNK => chunk(&header, length, self.index_position == 0 && length == 0, input),
            INDEX_DATA => input.skip(length).and(Ok(Record::ChunkCount(connection()?, length / INDEX_ENTRY_SIZE))),
            CHUNK_INFO => self.chunk_info(&header, &mut Wire::packed(&input.read(length)?)),
            _ => input.skip(length).map(|()| Record::Other),
        }
    }
}

impl Ros1 {
    fn chunk_info(&mut self, header: &[u8], entries: &mut Wire) -> Parsed<Record> {
        let mut counts = Vec::new();
        while !entries.is_finished() {
            counts.push((entries.u32()?, entries.u32()?.into()));
        }
        self.chunk_infos_read += 1;
        let chunk = Some((value(header, "chunk_pos")?.u64()?, time(header, "start_time")?));
        Ok(Record::Index(IndexEntry { counts, chunk }))
    }
}

/// A record's header, and the length of the data that follows it.
fn record_start(input: &mut dyn Input) -> Parsed<(Blob, u64)> {
    let length = |input: &mut dyn Input| Wire::packed(&input.read(size_of::<u32>() as u64)?).u32().map(u64::from);
    let header_length = length(input)?;
    Ok((input.read(header_length)?, length(input)?))
}

/// The recorder fills in both sizes only when it closes a chunk, so an open one runs to the end of the file.
fn chunk(header: &[u8], length: u64, is_open: bool, input: &mut dyn Input) -> Parsed<Record> {
    let is_cut = is_open || length > input.remaining();
    let size = if is_cut { MAX_BYTES } else { value(header, "size")?.u32()?.into() };
    let packed = input.read(if is_cut { input.remaining() } else { length })?;
    Ok(Record::Chunk(Chunk { compression: text(header, "compression")?, packed, size, crc: None, is_cut }))
}

/// The value of `name` in a row of `name=value` fields.
fn field<'a>(fields: &'a [u8], name: &str) -> Parsed<&'a [u8]> {
    let mut wire = Wire::packed(fields);
    while !wire.is_finished() {
        if let Some([b'=', value @ ..]) = wire.counted()?.strip_prefix(name.as_bytes()) {
            return Ok(value);
        }
    }
    Err(format!("a record has no field `{name}`"))
}

fn value<'a>(fields: &'a [u8], name: &str) -> Parsed<Wire<'a>> {
    field(fields, name).map(Wire::packed)
}

fn time(fields: &[u8], name: &str) -> Parsed<u64> {
    let mut wire = value(fields, name)?;
    Ok(u64::from(wire.u32()?) * NANOSECONDS_PER_SECOND as u64 + u64::from(wire.u32()?))
}

fn text(fields: &[u8], name: &str) -> Parsed<String> {
    Ok(String::from_utf8_lossy(field(fields, name)?).into_owned())
}
