//! rosbag2's SQLite storage, read one message at a time in the order of log times.

use super::sqlite_pages::{Pages, Row};
use super::wire::Blob;
use super::{Message, Storage, Topic, Warnings};
use crate::io::Parsed;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use std::collections::BTreeMap;
use std::fs::File;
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
    is_surveyed: bool,
    /// The rows by log time, where some topic's are not stored that way.
    sorted: Option<std::vec::IntoIter<Listing>>,
}

/// What a row says besides its message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listing {
    time: i64,
    id: i64,
    topic: i64,
}

impl Sqlite {
    pub fn open(file: File, path: &Path, warnings: Warnings) -> Parsed<Self> {
        let pages = Pages::open(file)?;
        let has_log = path.with_extension("db3-wal").metadata().is_ok_and(|log| log.len() > 0);
        let (connection, topics) =
            connect(path, has_log).map_err(|error| format!("this is not a readable rosbag2 file: {error}"))?;
        let root = connection
            .query_row("SELECT rootpage FROM sqlite_master WHERE name = 'messages'", [], |row| row.get::<_, u32>(0));
        let root = root.ok().filter(|_| !has_log).map(u64::from);
        let mut storage = Self {
            connection,
            root,
            pages,
            warnings,
            topics,
            salvaged: None,
            current_id: i64::MIN,
            is_surveyed: false,
            sorted: None,
        };
        if storage.pages.is_cut && !has_log {
            storage.salvage();
        }
        Ok(storage)
    }

    fn salvage(&mut self) {
        self.warnings.say("the bag is cut short or damaged; the messages that are whole are used");
        self.salvaged = Some(self.pages.rows());
    }

    /// Counts the topics' messages, and sorts the rows if need be. Only the first call does anything.
    fn survey(&mut self) {
        if std::mem::replace(&mut self.is_surveyed, true) {
            return;
        }
        let (was_salvaged, mut latest, mut is_sorted) = (self.salvaged.is_some(), BTreeMap::new(), true);
        while let Some(Listing { time, id, topic }) = self.next_row() {
            is_sorted &= latest.insert(topic, time).is_none_or(|before| before <= time);
            if self.salvaged.is_none() || self.data(id).is_some() {
                self.topics.entry(topic).and_modify(|topic| topic.count += 1);
            }
        }
        // Up to the damage, SQLite knows better than the pages which rows count.
        self.salvaged.take_if(|_| !was_salvaged);
        self.current_id = i64::MIN;
        if !is_sorted {
            let mut rows: Vec<_> = std::iter::from_fn(|| self.next_row()).collect();
            rows.sort_unstable();
            self.sorted = Some(rows.into_iter());
        }
    }

    /// Moves to the next row in the file. Each row is a query of its own, so that one bad row loses no other.
    fn next_row(&mut self) -> Option<Listing> {
        if self.salvaged.is_none() {
            let query = "SELECT id, topic_id, timestamp FROM messages WHERE id > ?1 ORDER BY id LIMIT 1";
            let listing = |row: &rusqlite::Row| {
                Ok(Listing { id: row.get(0)?, topic: row.get(1)?, time: row.get(2).unwrap_or(0) })
            };
            let query = self.connection.prepare_cached(query);
            match query.and_then(|mut query| query.query_row([self.current_id], listing).optional()) {
                Ok(None) => return None,
                Ok(Some(row)) if row.id > self.current_id => {
                    self.current_id = row.id;
                    return Some(row);
                }
                _ => self.salvage(),
            }
        }
        let (&id, row) = self.salvaged.as_ref()?.range(self.current_id.checked_add(1)?..).next()?;
        self.current_id = id;
        Some(Listing { time: row.time, id, topic: row.topic })
    }

    /// A row's message, unless the file ends inside it.
    fn data(&mut self, id: i64) -> Option<Parsed<Blob>> {
        if let Some(&row) = self.salvaged.as_ref().and_then(|rows| rows.get(&id)) {
            return self.pages.message(row).map(Ok);
        }
        if let Some(row) = self.root.and_then(|root| self.pages.find(root, id))
            && let Some(data) = self.pages.message(row)
        {
            return Some(Ok(data));
        }
        let query = self.connection.prepare_cached("SELECT data FROM messages WHERE id = ?1");
        let data = query.and_then(|mut query| query.query_row([id], |row| row.get::<_, Vec<u8>>(0)));
        Some(data.map(Blob::from).map_err(|error| error.to_string()))
    }
}

impl Storage for Sqlite {
    fn topics(&mut self) -> Vec<Topic> {
        self.survey();
        self.topics.values().cloned().collect()
    }

    fn next_message(&mut self, wanted: &dyn Fn(&Topic) -> bool) -> Option<Message> {
        self.survey();
        loop {
            let Listing { time, id, topic } = match &mut self.sorted {
                Some(rows) => rows.next(),
                None => self.next_row(),
            }?;
            if self.topics.get(&topic).is_some_and(wanted)
                && let Some(data) = self.data(id)
            {
                return Some(Message { topic: self.topics[&topic].clone(), time: time as u64, data });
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
