//! `imu.csv`: an IMU's samples as a table.

use super::{Parsed, text};
use crate::odometry::ImuSample;
use crate::{Error, Result};
use nalgebra::Vector3;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

const COLUMNS: [&str; 7] = ["time", "wx", "wy", "wz", "ax", "ay", "az"];
/// Over twelve hours at 200 Hz.
const MAX_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: u64 = 1 << 16;

/// The samples in the file's order. Values that are not finite are kept: an IMU does send them, and odometry says so.
pub(super) fn read(path: &Path) -> Result<Vec<ImuSample>> {
    let failed = |error| Error::file(path, error);
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    if size > MAX_BYTES {
        return Err(Error::file(path, format!("it has {size} bytes, the limit is {MAX_BYTES}; split the recording")));
    }
    let (mut reader, mut line, mut table) = (BufReader::new(file), Vec::new(), Table::default());
    for number in 1_u64.. {
        line.clear();
        let outcome = match reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).map_err(failed)? as u64 {
            0 => break,
            MAX_LINE_BYTES => Err(format!("it is longer than the limit of {MAX_LINE_BYTES} bytes")),
            _ => table.add(String::from_utf8_lossy(&line).trim_start_matches(text::BYTE_ORDER_MARK).trim()),
        };
        outcome.map_err(|cause| Error::file(path, format!("line {number}: {cause}")))?;
    }
    Ok(table.samples)
}

struct Table {
    /// Where each of [`COLUMNS`] stands, and how many columns there are.
    places: [usize; 7],
    width: usize,
    samples: Vec<ImuSample>,
}

impl Default for Table {
    fn default() -> Self {
        Self { places: std::array::from_fn(|place| place), width: COLUMNS.len(), samples: Vec::new() }
    }
}

impl Table {
    fn add(&mut self, line: &str) -> Parsed<()> {
        let (is_comment, words) = (line.starts_with('#'), words(line.trim_start_matches('#')));
        let is_header = self.samples.is_empty() && words.iter().all(|word| text::number(word).is_err());
        match places_in(&words).filter(|_| is_header) {
            Some(places) => (self.places, self.width) = (places, words.len()),
            None if is_comment || line.is_empty() => {}
            None if is_header => {
                return Err(format!("the header is {}; it must name {}", text::quoted(line), COLUMNS.join(",")));
            }
            None => self.samples.push(self.sample(&words)?),
        }
        Ok(())
    }

    fn sample(&self, words: &[&str]) -> Parsed<ImuSample> {
        if words.len() != self.width {
            return Err(format!("expected {} values ({}), found {}", self.width, COLUMNS.join(","), words.len()));
        }
        let [time, wx, wy, wz, ax, ay, az] = self.places.map(|place| words[place]);
        let vector = |x, y, z| Parsed::Ok(Vector3::new(text::number(x)?, text::number(y)?, text::number(z)?));
        Ok(ImuSample {
            stamp: text::stamp(time)?,
            angular_velocity: vector(wx, wy, wz)?,
            acceleration: vector(ax, ay, az)?,
        })
    }
}

fn words(line: &str) -> Vec<&str> {
    match [';', ','].into_iter().find(|&separator| line.contains(separator)) {
        Some(separator) => line.split(separator).map(|word| word.trim().trim_matches('"')).collect(),
        None => line.split_whitespace().collect(),
    }
}

fn places_in(header: &[&str]) -> Option<[usize; 7]> {
    let places = COLUMNS.iter().map(|name| header.iter().position(|word| word.eq_ignore_ascii_case(name)));
    places.collect::<Option<Vec<_>>>()?.try_into().ok()
}
