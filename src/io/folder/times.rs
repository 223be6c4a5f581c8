//! The stamps of a folder's scans: from `times.txt`, KITTI's `timestamps.txt` or the files' names.

use super::{DEFAULT_PERIOD, SCAN_FOLDERS, companion};
use crate::io::Parsed;
use crate::io::text::{self, NANOSECONDS_PER_SECOND};
use crate::{Error, Result};
use std::ops::Range;
use std::path::Path;
use std::time::UNIX_EPOCH;

/// The usual time between scans is believed within these nanoseconds. Milliseconds taken for seconds give 10 s or more.
const PERIODS: Range<i64> = 1_000_000..10 * NANOSECONDS_PER_SECOND;

/// A stamp for each of the `scans` in `folder`. The log says where they are from.
pub(super) fn stamps(folder: &Path, scans: usize, in_names: Option<Vec<i64>>) -> Result<Vec<i64>> {
    let is_own = |file: &Path| file.parent() == Some(folder) || is_part_of_parent(folder);
    let find = |name| companion(folder, name).filter(|file| in_names.is_none() || is_own(file));
    let from_file = match (find("times.txt"), find("timestamps.txt")) {
        (Some(file), _) => Some((read(&file, scans, seconds)?, file)),
        // Other programs give this name to files of other forms.
        (None, Some(file)) => read(&file, scans, date_or_seconds)
            .inspect_err(|error| tracing::warn!("{error}. It is not used"))
            .map_or(None, |stamps| Some((stamps, file))),
        (None, None) => None,
    };
    let (stamps, origin) = match (from_file, in_names) {
        (Some((stamps, file)), _) if !is_own(&file) => {
            let remedy = "if it is another recording's, put the scans' own beside them";
            tracing::warn!("the stamps are from {}, in the folder above the scans; {remedy}", file.display());
            (stamps, file)
        }
        (Some((stamps, file)), _) => {
            tracing::info!("the stamps are from {}", file.display());
            (stamps, file)
        }
        (None, Some(stamps)) => {
            tracing::info!("the stamps are from the files' names");
            (stamps, folder.to_owned())
        }
        (None, None) => {
            tracing::info!("the scans are taken to be 0.1 s apart; a times.txt beside them gives their own stamps");
            return Ok((0..scans as i64).map(|index| index * DEFAULT_PERIOD).collect());
        }
    };
    if let Some(oddity) = oddity(&stamps) {
        tracing::warn!("{}: {oddity}", origin.display());
    }
    Ok(stamps)
}

/// Whether the folder's name says that it holds the scans of the data set above it.
fn is_part_of_parent(folder: &Path) -> bool {
    SCAN_FOLDERS.iter().chain(&["data"]).any(|name| folder.ends_with(name))
}

fn read(path: &Path, scans: usize, parse: fn(&[&str]) -> Parsed<i64>) -> Result<Vec<i64>> {
    let mut stamps = text::read_rows(path, parse)?;
    let counts = format!("there are {} times for {scans} scans", stamps.len());
    if stamps.len() < scans {
        return Err(Error::file(
            path,
            format!("{counts}; give each scan a line, or remove the file to space them 0.1 s apart"),
        ));
    }
    if stamps.len() > scans {
        tracing::warn!("{}: {counts}; using the first {scans}", path.display());
    }
    stamps.truncate(scans);
    Ok(stamps)
}

fn seconds(words: &[&str]) -> Parsed<i64> {
    match words {
        [word] => text::stamp(word),
        _ => Err(format!("expected one time in seconds, found {} values", words.len())),
    }
}

/// KITTI writes `2011-09-26 13:02:25.964389445` and no time zone, so it is taken for UTC.
fn date_or_seconds(words: &[&str]) -> Parsed<i64> {
    let date =
        humantime::parse_rfc3339_weak(&words.join(" ")).ok().and_then(|date| date.duration_since(UNIX_EPOCH).ok());
    match date {
        Some(date) => text::stamp(&format!("{}.{:09}", date.as_secs(), date.subsec_nanos())),
        None => seconds(words).map_err(|_| "expected seconds, or a time such as 2011-09-26 13:02:25.964389445".into()),
    }
}

/// What is unlikely about these stamps, if anything.
fn oddity(stamps: &[i64]) -> Option<String> {
    let gaps: Vec<i64> = stamps.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let mut sorted = gaps.clone();
    sorted.sort_unstable();
    let period = *sorted.get(gaps.len() / 2)?;
    let steps = |is_odd: fn(&i64) -> bool| {
        let (first, count) = (gaps.iter().position(is_odd)? + 1, gaps.iter().filter(|gap| is_odd(gap)).count());
        Some(format!("at {count} of {} scans, first at scan {first}", stamps.len()))
    };
    if let Some(steps) = steps(|&gap| gap < 0) {
        Some(format!("the time goes backwards {steps}; list the times in the order of the scans"))
    } else if let Some(steps) = steps(|&gap| gap == 0) {
        Some(format!("the time stays the same {steps}; give each scan its own, with enough decimals"))
    } else {
        let apart = period as f64 / NANOSECONDS_PER_SECOND as f64;
        let guess = if period > PERIODS.start { "milliseconds or microseconds" } else { "another unit" };
        (!PERIODS.contains(&period))
            .then(|| format!("the scans are {apart} s apart; are the times in {guess}, not seconds?"))
    }
}
