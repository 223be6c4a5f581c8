//! `--out`: writing results without losing an input, a saved map, a finished run or another run's results.

use crate::io::atomic::{self, FolderLock, PendingFile};
use crate::io::map;
use anyhow::ensure;
use std::path::{Path, PathBuf};

pub(super) const SUMMARY: &str = "summary.json";

/// A folder that is this run's alone to write into.
pub(super) struct OutFolder {
    path: PathBuf,
    _lock: FolderLock,
}

impl OutFolder {
    /// Claims `path` for files with the names in `results`, unless one would replace an input or part of a saved map.
    pub fn claim<P: AsRef<Path>>(
        path: &Path,
        results: &[&str],
        inputs: impl IntoIterator<Item = P>,
    ) -> anyhow::Result<Self> {
        let lock = FolderLock::take(path)?;
        // Only a whole map may take the place of a map.
        let replaces_part = results.contains(&SUMMARY) && !results.contains(&map::MANIFEST);
        ensure!(
            !(replaces_part && map::is_map(path)),
            "{}: a map is saved here, and the results would replace some of its files; choose another folder for --out",
            path.display()
        );
        spare_inputs(results.iter().map(|name| path.join(name)), inputs, "--out")?;
        drop(PendingFile::create(&path.join(results[0]))?);
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// Gives `files` their names, and says where. A run that was `interrupted` goes into a folder of its own below,
    /// where it would displace a map or a finished run.
    pub fn commit(&self, files: impl IntoIterator<Item = PendingFile>, interrupted: bool) -> anyhow::Result<PathBuf> {
        let mut folder = self.path.clone();
        if interrupted && (map::is_map(&folder) || self.holds_finished_run()) {
            let names = std::iter::once("unfinished".into()).chain((2..).map(|number| format!("unfinished-{number}")));
            folder.extend(names.into_iter().find(|name| self.path.join(name).symlink_metadata().is_err()));
            atomic::create_folder(&folder)?;
            tracing::warn!(
                "{} keeps its earlier results; this unfinished run goes to {}",
                self.path.display(),
                folder.display()
            );
        }
        atomic::commit(files.into_iter().map(|file| file.moved_to(&folder)))?;
        Ok(folder)
    }

    fn holds_finished_run(&self) -> bool {
        let Ok(text) = std::fs::read(self.path.join(SUMMARY)) else { return false };
        !serde_json::from_slice::<serde_json::Value>(&text).is_ok_and(|summary| summary["interrupted"] == true)
    }
}

/// Fails if one of `outputs`, which `flag` names, is one of `inputs` under any of its names.
pub(super) fn spare_inputs<P: AsRef<Path>>(
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
    inputs: impl IntoIterator<Item = P>,
    flag: &str,
) -> anyhow::Result<()> {
    let outputs: Vec<_> = outputs.into_iter().filter_map(|output| output.as_ref().canonicalize().ok()).collect();
    for input in inputs {
        let is_replaced = input.as_ref().canonicalize().is_ok_and(|input| outputs.contains(&input));
        ensure!(
            !is_replaced,
            "{}: the results would replace this input; choose another {flag}",
            input.as_ref().display()
        );
    }
    Ok(())
}
