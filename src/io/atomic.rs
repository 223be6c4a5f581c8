//! Writing result files so that a failure leaves the earlier ones whole.

use crate::{Error, Result};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// A file being written under a temporary name. Dropping it leaves the destination as it was.
pub(crate) struct PendingFile {
    path: PathBuf,
    writer: BufWriter<NamedTempFile>,
}

impl PendingFile {
    /// Creates the destination's folder too.
    pub fn create(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)
            .map_err(|error| Error::file(folder, format!("this cannot be made a folder: {error}")))?;
        // `File::create_new` gives the usual permissions, where tempfile's default is private.
        let temporary = tempfile::Builder::new()
            .prefix(".partial")
            .make_in(folder, |path| File::create_new(path))
            .map_err(|error| Error::file(path, error))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(temporary) })
    }

    /// A pending file that holds what `content` writes.
    pub fn with(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let mut file = Self::create(path)?;
        file.append(content)?;
        Ok(file)
    }

    pub fn append(&mut self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        content(&mut self.writer).map_err(|error| Error::file(&self.path, error))
    }

    fn finish(self) -> Result<(TempPath, PathBuf)> {
        let flushed = self.writer.into_inner().map_err(io::IntoInnerError::into_error);
        match flushed.and_then(|file| file.as_file().sync_all().map(|()| file)) {
            Ok(file) => Ok((file.into_temp_path(), self.path)),
            Err(error) => Err(Error::file(&self.path, error)),
        }
    }
}

/// Gives the files their real names, once all of them are on disk in full.
pub(crate) fn commit(files: impl IntoIterator<Item = PendingFile>) -> Result<()> {
    let finished: Vec<_> = files.into_iter().map(PendingFile::finish).collect::<Result<_>>()?;
    finished.into_iter().try_for_each(|(temporary, path)| temporary.persist(&path).map_err(|e| Error::file(&path, e)))
}
