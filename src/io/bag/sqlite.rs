//! rosbag2's SQLite storage, read one message at a time in the order of recording.

use super::sqlite_pages::{Pages, Row};
use super::wire::Blob;
use super::{Message, Storage, Topic, Warnings};
use crate::io::Parsed;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use std::collections::BTreeMap;
use std::path::Path;

pub(super) struct Sqlite {
    connection: Connection,
    pages: Pages,
    warnings: Warnings,
    topics: BTreeMap<i64, Topic>,
    /// Once the file has turned out to be damaged, the rows that its pages hold.
    salvaged: Option<BTreeMap<i64, Row>>,
    /// The first page of the table `messages`. `None` where a write-ahead log overrides the file's pages.
    root: Option<u64>,
    current_id: i64,
}

impl Sqlite {
    pub fn open(path: &Path, warnings: Warnings) -> Parsed<Self> {
        let pages = Pages::open(path)?;
        let has_log = path.with_extension("db3-wal").metadata().is_ok_and(|log| log.len() > 0);
        let (connection, topics) =
            connect(path, has_log).map_err(|error| format!("this is not a readable rosbag2 file: {error}"))?;
        let root = connection
            .query_row("SELECT rootpage FROM sqlite_master WHERE name = 'messages'", [], |row| row.get::<_, u32>(0));
        let root = root.ok().filter(|_| !has_log).map(u64::from);
        let mut storage = Self { connection, root, pages, warnings, topics, salvaged: None, current_id: i64::MIN };
        if storage.pages.is_cut && !has_log {
            storage.salvage();
        }
        Ok(storage)
    }

    fn salvage(&mut self) {
        self.warnings.say("the bag is cut short or damaged; the messages that are whole are used");
        self.salvaged = Some(self.pages.rows());
    }

    /// Moves to the next row and gives its topic. Each row is a query of its own, so that one bad row loses no other.
    fn next_row(&mut self) -> Option<i64> {
        if self.salvaged.is_none() {
            let query =
                self.connection.prepare_cached("SELECT id, topic_id FROM messages WHERE id > ?1 ORDER BY id LIMIT 1");
            match query.and_then(|mut query| {
                query.query_row([self.current_id], |row| Ok((row.get(0)?, row.get(1)?))).optional()
            }) {
                Ok(None) => return None,
                Ok(Some((id, topic))) if id > self.current_id => {
                    self.current_id = id;
                    return Some(topic);
                }
                _ => self.salvage(),
            }
        }
        let (&id, row) = self.salvaged.as_ref()?.range(self.current_id.checked_add(1)?..).next()?;
        self.current_id = id;
        Some(row.topic)
    }

    /// The current row's message, unless the file ends inside it.
    fn data(&mut self) -> Option<Parsed<Blob>> {
        if let Some(rows) = &self.salvaged {
            return self.pages.message(rows[&self.current_id]).map(Ok);
        }
        if let Some(row) = self.root.and_then(|root| self.pages.find(root, self.current_id))
            && let Some(data) = self.pages.message(row)
        {
            return Some(Ok(data));
        }
        let query = self.connection.prepare_cached("SELECT data FROM messages WHERE id = ?1");
        let data = query.and_then(|mut query| query.query_row([self.current_id], |row| row.get::<_, Vec<u8>>(0)));
        Some(data.map(Blob::from).map_err(|error| error.to_string()))
    }
}

impl Storage for Sqlite {
    fn topics(mut self: Box<Self>) -> Vec<Topic> {
        while let Some(topic) = self.next_row() {
            if self.salvaged.is_none() || self.data().is_some() {
                self.topics.entry(topic).and_modify(|topic| topic.count += 1);
            }
        }
        self.topics.into_values().collect()
    }

    fn next_message(&mut self, wanted: &dyn Fn(&Topic) -> bool) -> Option<Message> {
        loop {
            let topic = self.next_row()?;
            if self.topics.get(&topic).is_some_and(wanted)
                && let Some(data) = self.data()
            {
                return Some(Message::on(&self.topics[&topic], data));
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
