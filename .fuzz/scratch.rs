//! The readers take paths, so each input goes through a file.

use std::io::Write;
use tempfile::NamedTempFile;

/// A file of `content` whose name ends in `suffix`. It is removed when dropped.
pub fn file(suffix: &str, content: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::with_suffix(suffix).expect("the temporary folder is writable");
    file.write_all(content).expect("the temporary folder has room");
    file
}
