//! `imu.csv`: an IMU's samples as a table.

use super::{Parsed, text};
use crate::Result;
use crate::odometry::ImuSample;
use nalgebra::Vector3;
use std::path::Path;

const COLUMNS: [&str; 7] = ["time", "wx", "wy", "wz", "ax", "ay", "az"];

/// The samples in the file's order. Values that are not finite are kept: an IMU does send them, and odometry says so.
pub(super) fn read(path: &Path) -> Result<Vec<ImuSample>> {
    let mut table = Table { places: std::array::from_fn(|place| place), width: COLUMNS.len(), samples: Vec::new() };
    text::read_lines(path, |line| table.add(line))?;
    Ok(table.samples)
}

struct Table {
    /// Where each of [`COLUMNS`] stands, and how many columns there are.
    places: [usize; 7],
    width: usize,
    samples: Vec<ImuSample>,
}

impl Table {
    fn add(&mut self, line: &str) -> Parsed<()> {
        let (is_comment, words) = (line.starts_with('#'), text::words(line.trim_start_matches('#')));
        let is_header = self.samples.is_empty() && words.iter().all(|word| text::number(word).is_err());
        match places_in(&words).filter(|_| is_header) {
            Some(places) => (self.places, self.width) = (places, words.len()),
            None if is_comment || words.is_empty() => {}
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

fn places_in(header: &[&str]) -> Option<[usize; 7]> {
    let places = COLUMNS.iter().map(|name| header.iter().position(|word| word.eq_ignore_ascii_case(name)));
    places.collect::<Option<Vec<_>>>()?.try_into().ok()
}
