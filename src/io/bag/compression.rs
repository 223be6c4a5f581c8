//! The three places where bags are compressed: chunks, single messages and whole files.

use super::wire::Blob;
use crate::io::Parsed;
use crate::io::records::MAX_BYTES;
use crate::io::text::quoted;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use tempfile::TempPath;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A claimed size is allocated ahead only up to this many times the compressed size.
const USUAL_RATIO: usize = 8;

/// As much as can be unpacked, up to `size` bytes, and whether the stream was whole.
pub(super) fn unpack(method: &str, packed: Blob, size: u64) -> (Blob, Parsed<()>) {
    if size > MAX_BYTES {
        return (Blob::default(), Err(format!("it claims {size} bytes, the limit is {MAX_BYTES}")));
    }
    if matches!(method, "" | "none") {
        return (packed, Ok(()));
    }
    let mut bytes = Vec::with_capacity((size as usize).min(packed.len() * USUAL_RATIO));
    // Asking for one byte more makes the decoder reach its checksum.
    let read = decoder(method, &packed).and_then(|decoder| decoder.take(size + 1).read_to_end(&mut bytes));
    let outcome = match read {
        Ok(length) if length as u64 > size => Err(format!("it unpacks to more than {size} bytes")),
        Ok(_) => Ok(()),
        Err(error) => Err(format!("it cannot be unpacked: {error}")),
    };
    (bytes.into(), outcome)
}

fn decoder<'a>(method: &str, packed: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match method {
        "zstd" => Box::new(zstd::Decoder::with_buffer(packed)?),
        "lz4" => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        "bz2" => Box::new(bzip2::bufread::BzDecoder::new(packed)),
        other => return Err(io::Error::other(format!("the compression {} is unknown", quoted(other)))),
    })
}

/// Undoes rosbag2's compression per message. CDR starts with a zero, so no metadata is needed to tell.
pub(super) fn unpack_message(data: Blob, encoding: &str) -> Parsed<Blob> {
    if encoding != "cdr" || !data.starts_with(&ZSTD_MAGIC) {
        return Ok(data);
    }
    let size = zstd::zstd_safe::get_frame_content_size(&data).ok().flatten().unwrap_or(MAX_BYTES);
    let (unpacked, outcome) = unpack("zstd", data, size);
    outcome.map(|()| unpacked)
}

/// Undoes rosbag2's compression per file, into a temporary file. A damaged stream gives a file that is cut short.
pub(super) fn unpack_file(path: &Path) -> Parsed<TempPath> {
    let mut decoder = File::open(path).and_then(zstd::Decoder::new).map_err(|error| error.to_string())?;
    let no_room = |error| {
        format!("cannot unpack it in {}: {error}; set TMPDIR to another folder", std::env::temp_dir().display())
    };
    let mut unpacked = tempfile::NamedTempFile::new().map_err(no_room)?;
    let mut block = vec![0; zstd::zstd_safe::BLOCKSIZE_MAX as usize];
    while let Ok(length @ 1..) = decoder.read(&mut block) {
        unpacked.write_all(&block[..length]).map_err(no_room)?;
    }
    Ok(unpacked.into_temp_path())
}
