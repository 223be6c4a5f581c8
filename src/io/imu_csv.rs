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
        let words = text::words(line);
        if !text::is_heading(&words) {
            return self.sample(&words).map(|sample| self.samples.push(sample));
        }
        let names = text::column_names(line);
        let roles: Vec<_> = names.iter().map(|name| role(name)).collect();
        // Titles and comments are passed over, unless they name these columns and so may give them another order.
        let is_header = names.len() >= COLUMNS.len() && (!words.is_empty() || roles.iter().flatten().count() >= 3);
        match text::places_of(&roles) {
            Some(places) => (self.places, self.width) = (places, names.len()),
            None if !self.samples.is_empty() && !words.is_empty() => self.samples.push(self.sample(&words)?),
            None if is_header && self.samples.is_empty() => {
                return Err(format!("the header is {}; it must name {}", text::quoted(line), COLUMNS.join(",")));
            }
            None => {}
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

/// The place among [`COLUMNS`] of a column named like `timestamp`, `gx`, `acc_y [m/s2]` or `angular_velocity.z`.
fn role(name: &str) -> Option<usize> {
    let name = text::letters_of(name);
    if text::names_time(&name) {
        return Some(0);
    }
    let axis = ['x', 'y', 'z'].iter().position(|&axis| name.ends_with(axis))?;
    match &name[..name.len() - 1] {
        "w" | "g" | "gyr" | "gyro" | "gyroscope" | "angularvelocity" => Some(1 + axis),
        "a" | "acc" | "accel" | "accelerometer" | "acceleration" | "linearacceleration" => Some(4 + axis),
        _ => None,
    }
}
