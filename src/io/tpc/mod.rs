//! Detector files, and events of TPC clusters from tables, ROOT and Parquet files, cloud files and bags.

mod ahead;
mod columns;
mod dialect;
mod event;
mod events;
mod guard;
mod naming;
mod plain;
#[cfg(feature = "cli")]
pub(crate) mod results;
mod rows;
mod settings;
mod stored;
mod table;
mod values;

#[cfg(feature = "ros")]
pub(crate) use columns::{AMPLITUDE_NAMES, find_errors, unit_conflict, unused_errors};
pub use event::Event;
pub use events::{Events, ReadOptions};
pub(crate) use settings::TracksSettings;

use crate::tracking::Detector;
use crate::{Error, Result};
use std::path::Path;

/// A built-in detector by its name, or else the detector file at that path.
pub fn load_detector(name_or_path: &str) -> Result<Detector> {
    let path = Path::new(name_or_path);
    match Detector::built_in(name_or_path) {
        Err(_) if path.exists() => {
            let text = super::yaml::read(path)?;
            Detector::from_yaml(&text).map_err(|error| Error::file(path, error))
        }
        built_in => built_in,
    }
}
