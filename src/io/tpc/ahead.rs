//! Reading on other threads, a bounded way ahead, and in the same order as without them.

use crate::io::producer::Producer;
use std::collections::VecDeque;
use std::io::{self, Cursor, Read};

const BLOCK_BYTES: u64 = 256 << 10;
const BLOCKS_AHEAD: usize = 8;

pub(super) type Items<T> = Box<dyn Iterator<Item = T> + Send>;

/// Starts at once to make up to `count` items before they are asked for. With 0, makes none.
pub(super) fn ahead<T: Send + 'static>(count: usize, items: Items<T>) -> io::Result<Items<T>> {
    Ok(if count == 0 { items } else { Box::new(Producer::start(count, items, || false)?) })
}

/// As `flat_map`, but starts the streams before their turn, as long as the `room` that they take is within `budget`.
pub(super) fn side_by_side<S, T>(
    sources: Vec<S>,
    budget: u64,
    room: impl Fn(&S) -> u64,
    mut start: impl FnMut(S) -> Items<T>,
) -> impl Iterator<Item = T> {
    let mut sources = sources.into_iter().map(move |source| (room(&source), source)).peekable();
    let (mut started, mut taken) = (VecDeque::new(), 0);
    let next = move || {
        while let Some((room, source)) = sources.next_if(|(room, _)| started.is_empty() || taken + room <= budget) {
            taken += room;
            started.push_back((room, start(source)));
        }
        let (room, stream) = started.pop_front()?;
        taken -= room;
        Some(stream)
    };
    std::iter::from_fn(next).flatten()
}

/// The same bytes, read on a thread of their own.
pub(super) fn bytes_ahead(mut input: impl Read + Send + 'static) -> io::Result<impl Read + Send> {
    let mut failure = None;
    // What was read before a failure comes first, as it would without the thread.
    let block = move || {
        let mut block = Vec::with_capacity(BLOCK_BYTES as usize);
        if failure.is_none() {
            failure = input.by_ref().take(BLOCK_BYTES).read_to_end(&mut block).err();
        }
        if block.is_empty() { failure.take().map(Err) } else { Some(Ok(block)) }
    };
    Ok(Blocks { blocks: ahead(BLOCKS_AHEAD, Box::new(std::iter::from_fn(block)))?, current: Cursor::default() })
}

struct Blocks {
    blocks: Items<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.blocks.next().transpose()?.unwrap_or_default());
        }
        self.current.read(buffer)
    }
}
