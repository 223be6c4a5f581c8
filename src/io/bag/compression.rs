//! The three places where bags are compressed: chunks, single messages and whole files.

use super::wire::Blob;
use crate::io::Parsed;
use crate::io::records::MAX_BYTES;
use crate::io::temporary::{PRIVATE, TemporaryName};
use crate::io::text::quoted;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A claimed size is allocated ahead only up to this many times the compressed size.
const USUAL_RATIO: usize = 8;

/// Past this size, a stream that is more compressed than usual is measured before memory is set aside for it.
const UNMEASURED_BYTES: u64 = 64 << 20;

/// A compressed file may unpack to [`UNMEASURED_BYTES`], and this many times its own size more.
const MAX_FILE_RATIO: u64 = 1000;

/// As much as can be unpacked, up to `size` bytes, and whether the stream was whole.
pub(super) fn unpack(method: &str, packed: Blob, size: u64) -> (Blob, Parsed<()>) {
    if size > MAX_BYTES {
        return (Blob::default(), Err(format!("it claims {size} bytes, the limit is {MAX_BYTES}")));
    }
    if matches!(method, "" | "none") {
        return (packed, Ok(()));
    }
    let too_long = || Err(format!("it unpacks to more than the limit of {size} bytes"));
    // Asking for one byte more makes the decoder reach its checksum.
    let stream = || decoder(method, &packed).map(|decoder| decoder.take(size + 1));
    let is_suspect = size > UNMEASURED_BYTES.max((packed.len() * USUAL_RATIO) as u64);
    if is_suspect
        && stream().and_then(|mut stream| io::copy(&mut stream, &mut io::sink())).is_ok_and(|length| length > size)
    {
        return (Blob::default(), too_long());
    }
    let mut bytes = Vec::with_capacity((size as usize).min(packed.len() * USUAL_RATIO));
    let outcome = match stream().and_then(|mut stream| stream.read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > size => too_long(),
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
pub(super) fn unpack_message(data: Blob) -> Parsed<Blob> {
    if !data.starts_with(&ZSTD_MAGIC) {
        return Ok(data);
    }
    let size = zstd::zstd_safe::get_frame_content_size(&data).ok().flatten().unwrap_or(MAX_BYTES);
    let (unpacked, outcome) = unpack("zstd", data, size);
    outcome.map(|()| unpacked)
}

/// Undoes rosbag2's compression per file, into a temporary file. A damaged stream gives a file that is cut short.
///
/// Unless it `needs_name` the file has none, and so cannot outlast the process.
pub(super) fn unpack_file(path: &Path, needs_name: bool) -> Parsed<(File, Option<TemporaryName>)> {
    let open = || io::Result::Ok((path.metadata()?.len(), zstd::Decoder::new(File::open(path)?)?));
    let (packed_size, mut decoder) = open().map_err(|error| error.to_string())?;
    let folder = std::env::temp_dir();
    let no_room = |error| format!("cannot unpack it in {}: {error}; set TMPDIR to another folder", folder.display());
    let (mut unpacked, name) = TemporaryName::create(&folder, PRIVATE).map_err(no_room)?;
    let name = needs_name.then_some(name);
    let (mut block, mut size) = (vec![0; zstd::zstd_safe::BLOCKSIZE_MAX as usize], 0);
    while let Ok(length @ 1..) = decoder.read(&mut block) {
        size += length as u64;
        if size > UNMEASURED_BYTES + packed_size * MAX_FILE_RATIO {
            return Err(format!("it unpacks to more than the limit of {MAX_FILE_RATIO} times its size; use `zstd -d`"));
        }
        unpacked.write_all(&block[..length]).map_err(no_room)?;
    }
    unpacked.rewind().map_err(no_room)?;
    Ok((unpacked, name))
}
