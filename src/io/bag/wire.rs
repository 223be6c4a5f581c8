//! Reading values from bytes, with every length checked against what is there.

use crate::io::Parsed;
use std::ops::Deref;

/// The tail of a buffer. A large message is handed on inside the buffer that it was read into.
#[derive(Clone, Default)]
pub(super) struct Blob {
    pub bytes: Vec<u8>,
    pub start: usize,
}

impl Blob {
    pub fn after(self, count: usize) -> Self {
        Self { start: self.start + count, ..self }
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, start: 0 }
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

const CDR_HEADER_SIZE: usize = 4;

/// A cursor over ROS 1 or MCAP values, which are little-endian and packed, or over CDR, which is aligned.
pub(super) struct Wire<'a> {
    bytes: &'a [u8],
    position: usize,
    big_endian: bool,
    max_alignment: usize,
    /// XCDR2 puts the size in bytes before a sequence of structs, and in its delimited form before each struct too.
    sizes_sequences: bool,
    sizes_structs: bool,
}

impl<'a> Wire<'a> {
    pub fn packed(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, big_endian: false, max_alignment: 1, sizes_sequences: false, sizes_structs: false }
    }

    pub fn cdr(bytes: &'a [u8]) -> Parsed<Self> {
        // XTypes 1.3, 7.6.3.1.2: the lowest bit of the kind says little-endian.
        let &[0, kind @ (0 | 1 | 6..=9), _, _, ..] = bytes else {
            return Err("the message does not start as plain or delimited CDR does".into());
        };
        let is_version_2 = kind >= 6;
        Ok(Self {
            bytes,
            position: CDR_HEADER_SIZE,
            big_endian: kind % 2 == 0,
            max_alignment: if is_version_2 { 4 } else { 8 },
            sizes_sequences: is_version_2,
            sizes_structs: kind >= 8,
        })
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn is_finished(&self) -> bool {
        self.position == self.bytes.len()
    }

    pub fn take(&mut self, count: usize) -> Parsed<&'a [u8]> {
        let rest = &self.bytes[self.position..];
        let taken =
            rest.get(..count).ok_or_else(|| format!("a value needs {count} bytes, only {} are left", rest.len()))?;
        self.position += count;
        Ok(taken)
    }

    fn little_endian<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        self.take(CDR_HEADER_SIZE.wrapping_sub(self.position) % N.min(self.max_alignment))?;
        let mut value: [u8; N] = self.take(N)?.try_into().expect("N bytes were taken");
        if self.big_endian {
            value.reverse();
        }
        Ok(value)
    }

    pub fn u8(&mut self) -> Parsed<u8> {
        self.little_endian().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Parsed<u16> {
        self.little_endian().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Parsed<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Parsed<u64> {
        self.little_endian().map(u64::from_le_bytes)
    }

    pub fn f64(&mut self) -> Parsed<f64> {
        self.u64().map(f64::from_bits)
    }

    pub fn f32(&mut self) -> Parsed<f32> {
        self.u32().map(f32::from_bits)
    }

    /// Moves to the first member of a struct.
    pub fn begin_struct(&mut self) -> Parsed<()> {
        if self.sizes_structs { self.u32().map(drop) } else { Ok(()) }
    }

    /// The length of a sequence of structs.
    pub fn struct_count(&mut self) -> Parsed<usize> {
        if self.sizes_sequences {
            self.u32()?;
        }
        self.length()
    }

    /// A 32-bit size or count.
    pub fn length(&mut self) -> Parsed<usize> {
        self.u32().map(|length| length as usize)
    }

    /// A length, and then that many bytes.
    pub fn counted(&mut self) -> Parsed<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    pub fn string(&mut self) -> Parsed<String> {
        Ok(String::from_utf8_lossy(self.counted()?).trim_end_matches('\0').to_owned())
    }
}
