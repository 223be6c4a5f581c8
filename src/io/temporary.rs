//! Temporary files, known to the process so that it can remove them even when it has to stop at once.

use super::lock;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const PREFIX: &str = ".partial";
const RANDOM_CHARACTERS: usize = 6;

/// A file's permissions, before the umask.
pub(super) const USUAL: u32 = 0o666;
pub(super) const PRIVATE: u32 = 0o600;

static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The name of a temporary file. Dropping it removes the file.
pub(super) struct TemporaryName(PathBuf);

impl TemporaryName {
    pub fn create(folder: &Path, permissions: u32) -> io::Result<(File, Self)> {
        let open = |path: &Path| File::options().read(true).write(true).create_new(true).mode(permissions).open(path);
        let mut live = lock(&LIVE);
        let made = tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_CHARACTERS).make_in(folder, open)?;
        let (file, path) = made.keep()?;
        live.insert(path.clone());
        Ok((file, Self(path)))
    }
}

impl Deref for TemporaryName {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        let mut live = lock(&LIVE);
        if live.remove(&self.0) {
            fs::remove_file(&self.0).ok();
        }
    }
}

/// Gives each file its real name. [`remove_all`] comes before all of these or after them.
pub(super) fn rename_all(files: &[(TemporaryName, PathBuf)]) -> crate::Result<()> {
    let mut live = lock(&LIVE);
    for (temporary, path) in files {
        fs::rename(&temporary.0, path).map_err(|error| crate::Error::file(path, error))?;
        live.remove(&temporary.0);
    }
    Ok(())
}

/// For a process that is about to end. No temporary file can be made or renamed afterwards.
pub(crate) fn remove_all() {
    let live = lock(&LIVE);
    live.iter().for_each(|path| drop(fs::remove_file(path)));
    std::mem::forget(live);
}

/// Removes what a killed process left in `folder`, which the caller must have locked.
pub(super) fn remove_leftovers(folder: &Path) {
    let live = lock(&LIVE);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX)).unwrap_or_default();
        let is_temporary = random.len() == RANDOM_CHARACTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_temporary && !live.iter().any(|path| path.ends_with(&name)) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
