//! rosbag2's SQLite storage, read one message at a time in the order of recording.

use super::{Message, Storage, Topic, Warnings};
use crate::io::Parsed;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

const MAGIC: &[u8] = b"SQLite format 3\0";
const PAGE_SIZE_OFFSET: usize = 16;
const PAGE_COUNT_OFFSET: usize = 28;
/// A page that continues a large value starts with the number of the next one.
const OVERFLOW_LINK_SIZE: u64 = 4;

pub(super) struct Sqlite {
    connection: Connection,
    warnings: Warnings,
    topics: BTreeMap<i64, Topic>,
    /// What is left of the last page, if the file is shorter than its header says.
    cut: Option<Vec<u8>>,
    last_id: i64,
}

impl Sqlite {
    pub fn open(path: &Path, warnings: Warnings) -> Parsed<Self> {
        let log = path.with_extension("db3-wal");
        let has_log = log.metadata().is_ok_and(|log| log.len() > 0);
        let cut = find_cut(path).map_err(|error| format!("this is not an SQLite bag: {error}"))?.filter(|_| !has_log);
        let (connection, topics) =
            connect(path, has_log).map_err(|error| format!("this is not a readable rosbag2 file: {error}"))?;
        if cut.is_some() {
            warnings.cut_short("");
        }
        Ok(Self { connection, warnings, topics, cut, last_id: i64::MIN })
    }

    /// Moves to the next row and gives its topic. Each row is a query of its own, so that one bad row loses no other.
    fn next_row(&mut self) -> Option<i64> {
        let query =
            self.connection.prepare_cached("SELECT id, topic_id FROM messages WHERE id > ?1 ORDER BY id LIMIT 1");
        match query
            .and_then(|mut query| query.query_row([self.last_id], |row| Ok((row.get(0)?, row.get(1)?))).optional())
        {
            Ok(None) => None,
            Ok(Some((id, topic))) if id > self.last_id => {
                self.last_id = id;
                Some(topic)
            }
            _ => {
                self.warnings.cut_short(if self.cut.is_some() { "" } else { " or damaged" });
                None
            }
        }
    }

    /// The current row's message, unless the file ends inside it.
    fn data(&self) -> Option<Parsed<Vec<u8>>> {
        let query = self.connection.prepare_cached("SELECT data FROM messages WHERE id = ?1");
        let data = query.and_then(|mut query| query.query_row([self.last_id], |row| row.get::<_, Vec<u8>>(0)));
        match (data, &self.cut) {
            (Err(_), Some(_)) => None,
            // SQLite reads the missing part of a page as zeros, and reports nothing.
            (Ok(data), Some(page))
                if !page.is_empty() && data.ends_with(&[0]) && without_zeros(&data).ends_with(page) =>
            {
                None
            }
            (data, _) => Some(data.map_err(|error| error.to_string())),
        }
    }
}

impl Storage for Sqlite {
    fn topics(mut self: Box<Self>) -> Vec<Topic> {
        while let Some(topic) = self.next_row() {
            if self.cut.is_none() || self.data().is_some() {
                self.topics.entry(topic).and_modify(|topic| topic.count += 1);
            }
        }
        self.topics.into_values().collect()
    }

    fn next_message(&mut self, wanted: &dyn Fn(&Topic) -> bool) -> Option<Message> {
        loop {
            let topic = self.next_row()?;
            if let Some(topic) = self.topics.get(&topic).filter(|topic| wanted(topic))
                && let Some(data) = self.data()
            {
                return Some(Message::on(topic, data.map(Into::into)));
            }
        }
    }
}

fn connect(path: &Path, has_log: bool) -> rusqlite::Result<(Connection, BTreeMap<i64, Topic>)> {
    // `immutable` takes no locks and writes nothing beside the bag, but would miss what a write-ahead log holds.
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let uri = format!("file:{escaped}?immutable={}", u8::from(!has_log));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(uri, flags)?;
    // Without the first setting SQLite refuses a file that is cut short. A view could make a query endless.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    let topic = |row: &rusqlite::Row| {
        Ok((row.get(0)?, Topic { name: row.get(1)?, kind: row.get(2)?, encoding: row.get(3)?, count: 0 }))
    };
    let mut query = connection.prepare("SELECT id, name, type, serialization_format FROM topics")?;
    let topics = query.query_map([], topic)?.collect::<Result<_, _>>()?;
    drop(query);
    Ok((connection, topics))
}

/// If the file is shorter than its header says, the data that survives in its last, partial page.
fn find_cut(path: &Path) -> std::io::Result<Option<Vec<u8>>> {
    let (mut file, mut header) = (File::open(path)?, [0; PAGE_COUNT_OFFSET + 4]);
    if file.read_exact(&mut header).is_err() || !header.starts_with(MAGIC) {
        return Err(std::io::Error::other("it lacks the header"));
    }
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let page_size = match number(&header[PAGE_SIZE_OFFSET..][..2]) {
        0 | 1 => 1 << 16,
        size => size,
    };
    let size = file.metadata()?.len();
    if size >= page_size * number(&header[PAGE_COUNT_OFFSET..]) {
        return Ok(None);
    }
    let mut page = Vec::new();
    file.seek(SeekFrom::Start(size - size % page_size + OVERFLOW_LINK_SIZE))?;
    file.read_to_end(&mut page)?;
    Ok(Some(without_zeros(&page).to_vec()))
}

fn without_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
