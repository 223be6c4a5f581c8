//! Bytes from a file or from memory, never read or allocated past what is there.

use super::wire::Blob;
use crate::io::Parsed;
use crate::io::records::MAX_BYTES;
use std::fs::File;
use std::io::{BufReader, Read};

/// Where records are read from: the file, or an unpacked chunk.
pub(super) trait Input {
    fn remaining(&self) -> u64;
    /// The next `count` bytes, which are known to be there.
    fn read_present(&mut self, count: usize) -> Parsed<Blob>;
    fn skip_present(&mut self, count: u64) -> Parsed<()>;

    fn read(&mut self, count: u64) -> Parsed<Blob> {
        self.expect(count)?;
        if count > MAX_BYTES {
            return Err(format!("a record claims {count} bytes, the limit is {MAX_BYTES}"));
        }
        self.read_present(count as usize)
    }

    fn skip(&mut self, count: u64) -> Parsed<()> {
        self.expect(count)?;
        self.skip_present(count)
    }

    fn expect(&self, count: u64) -> Parsed<()> {
        match self.remaining() {
            left if left < count => Err(format!("a record needs {count} bytes, only {left} are left")),
            _ => Ok(()),
        }
    }
}

impl Input for Blob {
    fn remaining(&self) -> u64 {
        self.len() as u64
    }

    fn read_present(&mut self, count: usize) -> Parsed<Blob> {
        // A large cloud is usually the record that fills its chunk, and so need not be copied.
        if count == self.len() {
            return Ok(std::mem::take(self));
        }
        let taken = self[..count].to_vec();
        self.start += count;
        Ok(taken.into())
    }

    fn skip_present(&mut self, count: u64) -> Parsed<()> {
        self.start += count as usize;
        Ok(())
    }
}

pub(super) struct FileInput {
    reader: BufReader<File>,
    pub position: u64,
    pub size: u64,
}

impl FileInput {
    /// `file` must be at its start.
    pub fn new(file: File) -> Parsed<Self> {
        Ok(Self {
            size: file.metadata().map_err(|error| error.to_string())?.len(),
            position: 0,
            reader: BufReader::new(file),
        })
    }

    /// Reads the bytes that every file of a format starts with. `format` completes "this is not ...".
    pub fn read_magic(&mut self, magic: &[u8], format: &str) -> Parsed<()> {
        match self.read(magic.len() as u64) {
            Ok(start) if *start == *magic => Ok(()),
            _ => Err(format!("this is not {format}, or its start is damaged")),
        }
    }

    pub fn seek(&mut self, position: u64) -> Parsed<()> {
        if position > self.size {
            return Err(format!("byte {position} lies past the end of the file"));
        }
        self.reader.seek_relative(position as i64 - self.position as i64).map_err(|error| error.to_string())?;
        self.position = position;
        Ok(())
    }
}

impl Input for FileInput {
    fn remaining(&self) -> u64 {
        self.size - self.position
    }

    fn read_present(&mut self, count: usize) -> Parsed<Blob> {
        let mut bytes = Vec::with_capacity(count);
        let read =
            self.reader.by_ref().take(count as u64).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        self.position += read as u64;
        if read == count { Ok(bytes.into()) } else { Err("the file shrank while it was read".into()) }
    }

    fn skip_present(&mut self, count: u64) -> Parsed<()> {
        self.seek(self.position + count)
    }
}
