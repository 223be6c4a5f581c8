//! What MCAP and ROS 1 bags share: a row of records, some of them chunks of further records, and an index at the end.
//!
//! Messages are read front to back without the index, which a recording that was cut short lacks. The usual crates
//! for these formats end at the first damaged chunk and allocate what a length claims, hence this reader.

use super::input::{FileInput, Input};
use super::wire::Blob;
use super::{Message, Storage, Topic, Warnings, compression};
use crate::io::Parsed;
use std::collections::BTreeMap;
use std::path::Path;

pub(super) enum Record {
    Channel(u32, Topic),
    Message(u32, Blob),
    Chunk(Chunk),
    /// How many messages of a channel the chunk before this record holds.
    ChunkCount(u32, u64),
    /// How many messages channels have, from the index. Several such records add up.
    Counts(Vec<(u32, u64)>),
    /// What a recorder writes when it closes the file.
    End,
    Other,
}

pub(super) struct Chunk {
    pub compression: String,
    pub packed: Blob,
    pub size: u64,
    pub crc: Option<u32>,
    /// Whether the file ends inside it.
    pub is_cut: bool,
}

pub(super) trait Format: Send {
    /// Reads the start of the file, up to its first record.
    fn begin(&mut self, file: &mut FileInput) -> Parsed<()>;
    fn index_position(&self, file: &mut FileInput) -> Parsed<u64>;
    fn record(&mut self, input: &mut dyn Input) -> Parsed<Record>;
}

pub(super) struct ChunkedFile {
    format: Box<dyn Format>,
    file: FileInput,
    warnings: Warnings,
    channels: BTreeMap<u32, Topic>,
    is_indexed: bool,
    chunk: Blob,
    /// What was wrong with the last chunk. The counts that follow it say which messages went with it.
    damage: Option<String>,
    lost: (u32, u64),
    is_closed: bool,
}

impl ChunkedFile {
    pub fn open(path: &Path, mut format: Box<dyn Format>, warnings: Warnings) -> Parsed<Self> {
        let mut file = FileInput::open(path).map_err(|error| error.to_string())?;
        format.begin(&mut file)?;
        let start = file.position;
        // The index also knows the channels that were declared inside a damaged chunk.
        let index = read_index(&mut *format, &mut file);
        file.seek(start)?;
        let (is_indexed, channels, chunk) = (index.is_some(), index.unwrap_or_default(), Blob::default());
        Ok(Self { format, file, warnings, channels, is_indexed, chunk, damage: None, lost: (0, 0), is_closed: false })
    }

    /// The next message of any channel.
    fn next_in_file(&mut self) -> Option<(u32, Parsed<Blob>)> {
        loop {
            if let ((channel, left @ 1..), Some(damage)) = (&mut self.lost, &self.damage) {
                *left -= 1;
                return Some((*channel, Err(damage.clone())));
            }
            match self.next_record()? {
                Record::Message(channel, data) => return Some((channel, Ok(data))),
                Record::Channel(id, topic) => drop(self.channels.entry(id).or_insert(topic)),
                Record::Chunk(chunk) => self.enter(chunk),
                Record::ChunkCount(channel, count) => {
                    self.lost = (channel, if self.damage.is_some() { count } else { 0 })
                }
                Record::End => self.is_closed = true,
                Record::Counts(_) | Record::Other => {}
            }
        }
    }

    fn next_record(&mut self) -> Option<Record> {
        let position = self.file.position;
        if !self.chunk.is_empty() {
            match self.format.record(&mut self.chunk) {
                Ok(record @ (Record::Message(..) | Record::Channel(..) | Record::Other)) => return Some(record),
                _ if self.file.remaining() == 0 => {}
                _ => self
                    .warnings
                    .say(&format!("the chunk that ends at byte {position} is damaged; the rest of it is skipped")),
            }
            self.chunk = Blob::default();
        }
        if self.is_closed {
            return None;
        }
        let record = self.format.record(&mut self.file);
        if record.is_err() {
            self.is_closed = true;
            self.warnings.say(&format!(
                "the bag is cut short or damaged at byte {position}; the whole messages before that are used"
            ));
        }
        record.ok()
    }

    fn enter(&mut self, chunk: Chunk) {
        let (content, outcome) = compression::unpack(&chunk.compression, chunk.packed, chunk.size);
        let checked = outcome.and_then(|()| match chunk.crc {
            _ if content.len() as u64 != chunk.size => {
                Err(format!("it claims {} bytes and holds {}", chunk.size, content.len()))
            }
            Some(crc) if crc != checksum(&content) => Err("its checksum is wrong".into()),
            _ => Ok(()),
        });
        let describe = |cause| format!("the chunk that ends at byte {} is damaged: {cause}", self.file.position);
        self.damage = checked.err().filter(|_| !chunk.is_cut).map(describe);
        match &self.damage {
            Some(damage) => self.warnings.say(damage),
            None => self.chunk = content,
        }
    }
}

/// The channels with their counts, if the index is whole and has them.
fn read_index(format: &mut dyn Format, file: &mut FileInput) -> Option<BTreeMap<u32, Topic>> {
    let position = format.index_position(file).ok().filter(|&position| position > 0)?;
    file.seek(position).ok()?;
    let (mut channels, mut counts) = (BTreeMap::new(), Vec::new());
    loop {
        match format.record(file).ok()? {
            Record::Channel(id, topic) => drop(channels.insert(id, topic)),
            Record::Counts(more) => counts.extend(more),
            Record::End => break,
            Record::Other => {}
            _ => return None,
        }
    }
    for &(id, count) in &counts {
        let topic: &mut Topic = channels.get_mut(&id)?;
        topic.count = topic.count.saturating_add(count);
    }
    let is_usable =
        !counts.is_empty() && channels.values().all(|topic| !topic.kind.is_empty() && topic.count < file.size);
    is_usable.then_some(channels)
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

impl Storage for ChunkedFile {
    fn topics(mut self: Box<Self>) -> Vec<Topic> {
        while !self.is_indexed
            && let Some((channel, _)) = self.next_in_file()
        {
            self.channels.entry(channel).and_modify(|topic| topic.count += 1);
        }
        self.channels.into_values().collect()
    }

    fn next_message(&mut self, wanted: &dyn Fn(&Topic) -> bool) -> Option<Message> {
        loop {
            let (channel, data) = self.next_in_file()?;
            if let Some(topic) = self.channels.get(&channel).filter(|topic| wanted(topic)) {
                return Some(Message::on(topic, data));
            }
        }
    }
}
