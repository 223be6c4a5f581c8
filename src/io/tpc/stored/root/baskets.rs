//! The values of one branch, a basket of entries at a time.

use super::records::{Record, RootFile, Wire, damaged};
use crate::io::Parsed;
use crate::io::records::Scalar;
use crate::io::tpc::stored::{Part, Reader};
use crate::io::tpc::values::{Texts, Values};
use std::sync::Arc;

/// Marks a number as an object's length in bytes. The object's version follows.
const BYTE_COUNT: u32 = 0x4000_0000;
const OBJECT_HEADER_BYTES: usize = 6;

fn decode(scalar: Scalar, bytes: &[u8]) -> Values {
    fn all<const N: usize, T: Into<U>, U>(bytes: &[u8], one: impl Fn([u8; N]) -> T) -> Vec<U> {
        bytes.as_chunks().0.iter().map(|&chunk| one(chunk).into()).collect()
    }
    match scalar {
        Scalar::I8 => Values::Signed(all(bytes, i8::from_be_bytes)),
        Scalar::U8 => Values::Signed(all(bytes, u8::from_be_bytes)),
        Scalar::I16 => Values::Signed(all(bytes, i16::from_be_bytes)),
        Scalar::U16 => Values::Signed(all(bytes, u16::from_be_bytes)),
        Scalar::I32 => Values::Signed(all(bytes, i32::from_be_bytes)),
        Scalar::U32 => Values::Signed(all(bytes, u32::from_be_bytes)),
        Scalar::I64 => Values::Signed(all(bytes, i64::from_be_bytes)),
        Scalar::U64 => Values::Unsigned(all(bytes, u64::from_be_bytes)),
        Scalar::F32 => Values::Single(all(bytes, f32::from_be_bytes)),
        Scalar::F64 => Values::Double(all(bytes, f64::from_be_bytes)),
    }
}

/// What an entry's bytes are.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    /// `stride` bytes, with `count` numbers from `start` on.
    Fixed { count: usize, start: usize, stride: usize },
    /// Numbers to its end, after `header` bytes: a C array, or one member of a split collection.
    Bare { header: usize },
    /// An object: how many numbers, and then those.
    Vector,
    /// A string, perhaps as an object.
    Text,
}

#[derive(Clone, Default)]
pub(super) struct Basket {
    data: Vec<u8>,
    entries: usize,
    /// Where each entry starts, and the last ends. Empty where all are of one size.
    bounds: Vec<usize>,
}

impl Basket {
    /// `starts` count from the start of the key.
    pub fn new(data: Vec<u8>, entries: usize, starts: Vec<usize>, key_bytes: usize) -> Parsed<Self> {
        let mut bounds: Vec<usize> = starts.iter().take(entries).map(|start| start.wrapping_sub(key_bytes)).collect();
        bounds.extend((!starts.is_empty()).then_some(data.len()));
        if !(bounds.is_empty() || bounds.len() == entries + 1 && bounds[0] == 0 && bounds.is_sorted()) {
            return Err(damaged("a basket's entries are out of order"));
        }
        Ok(Self { data, entries, bounds })
    }

    fn of(Record { key, extra, mut payload }: Record) -> Parsed<Self> {
        let wire = &mut Wire(&extra);
        let (_version, _room, entry_size) = (wire.u16()?, wire.u32()?, wire.u32()?);
        if entry_size.cast_signed() < 0 {
            return Err("it is written with ROOT's experimental I/O features; copy the tree without them".into());
        }
        let (entries, end) = (wire.u32()? as usize, (wire.u32()? as usize).wrapping_sub(key.key_bytes));
        if key.class != "TBasket" || end > payload.len() {
            return Err(damaged("a basket is not where it should be"));
        }
        let table = payload.split_off(end);
        let starts = table.as_chunks().0.iter().skip(1).map(|&start| u32::from_be_bytes(start) as usize);
        Self::new(payload, entries, starts.collect(), key.key_bytes)
    }

    fn entry(&self, entry: usize) -> Parsed<Wire<'_>> {
        let bounds = self.bounds.get(entry..entry + 2).ok_or_else(wrong_size)?;
        Ok(Wire(&self.data[bounds[0]..bounds[1]]))
    }
}

fn wrong_size() -> String {
    damaged("an entry's size does not fit its type")
}

pub(super) struct Baskets {
    file: Arc<RootFile>,
    offsets: std::vec::IntoIter<u64>,
    unwritten: Option<Basket>,
    scalar: Scalar,
    layout: Layout,
    current: Basket,
    /// The next one within the current basket.
    entry: usize,
}

/// Entries with all but their values taken off.
#[derive(Default)]
struct Gathered {
    bytes: Vec<u8>,
    lengths: Vec<usize>,
    texts: Texts,
}

impl Baskets {
    pub fn new(
        file: Arc<RootFile>,
        offsets: Vec<u64>,
        unwritten: Option<Basket>,
        scalar: Scalar,
        layout: Layout,
    ) -> Self {
        Self { file, offsets: offsets.into_iter(), unwritten, scalar, layout, current: Basket::default(), entry: 0 }
    }

    fn next_basket(&mut self) -> Parsed<Basket> {
        match self.offsets.next() {
            Some(offset) => Basket::of(self.file.record(offset)?),
            None => self.unwritten.take().ok_or_else(|| damaged("a branch has fewer entries than its tree")),
        }
    }

    /// Takes `count` entries of the current basket.
    fn gather(&self, count: usize, gathered: &mut Gathered) -> Parsed<()> {
        let (basket, size) = (&self.current, self.scalar.size());
        if let Layout::Fixed { count: numbers, start, stride } = self.layout {
            if basket.entries.checked_mul(stride) != Some(basket.data.len()) {
                return Err(wrong_size());
            }
            let (data, own) = (&basket.data[self.entry * stride..][..count * stride], numbers * size);
            match own == stride {
                true => gathered.bytes.extend_from_slice(data),
                false => data.chunks(stride).for_each(|entry| gathered.bytes.extend_from_slice(&entry[start..][..own])),
            }
            gathered.lengths.extend(std::iter::repeat_n(numbers, if numbers > 1 { count } else { 0 }));
            return Ok(());
        }
        for entry in self.entry..self.entry + count {
            let mut wire = basket.entry(entry)?;
            let is_object = Wire(wire.0).u32().is_ok_and(|count| count == (wire.0.len() as u32 - 4) | BYTE_COUNT);
            let length = match self.layout {
                Layout::Bare { header } => wire.take(header).map(|_| wire.0.len() / size)?,
                Layout::Vector if is_object => wire.take(OBJECT_HEADER_BYTES).and_then(|_| wire.u32())? as usize,
                Layout::Text => {
                    wire.take(if is_object { OBJECT_HEADER_BYTES } else { 0 })?;
                    let text = if wire.0.is_empty() { &[] } else { wire.string()? };
                    gathered.texts.push(std::str::from_utf8(text).map_err(|_| "its text is not UTF-8")?);
                    0
                }
                _ => return Err(wrong_size()),
            };
            if wire.0.len() != length * size {
                return Err(wrong_size());
            }
            gathered.bytes.extend_from_slice(wire.0);
            gathered.lengths.push(length);
        }
        Ok(())
    }
}

impl Reader for Baskets {
    fn read(&mut self, mut entries: usize) -> Parsed<Part> {
        let mut gathered = Gathered::default();
        while entries > 0 {
            if self.entry == self.current.entries {
                (self.current, self.entry) = (self.next_basket()?, 0);
            }
            let count = entries.min(self.current.entries - self.entry);
            self.gather(count, &mut gathered)?;
            (self.entry, entries) = (self.entry + count, entries - count);
        }
        let Gathered { bytes, lengths, texts } = gathered;
        Ok(match self.layout {
            Layout::Text => Part { values: Values::Text(texts).into(), lengths: None },
            Layout::Fixed { count: 1, .. } => Part { values: decode(self.scalar, &bytes).into(), lengths: None },
            _ => Part { values: decode(self.scalar, &bytes).into(), lengths: Some(lengths) },
        })
    }
}
