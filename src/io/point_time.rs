//! Per-point time as lidar drivers write it, turned into seconds relative to the scan's stamp.
//!
//! A field's name says little: `timestamp` is seconds from Hesai and nanoseconds from Livox, and Ouster's `t` turns up
//! as a float. So the unit is told from the length of the sweep, and the origin from where the sweep lies.

use super::Parsed;
use super::records::{Field, Records, Scalar};
use crate::cloud::{Cloud, Point};
use std::ops::RangeInclusive;

/// In order of preference. CloudCompare's prefix `scalar_` is accepted before each.
const FIELD_NAMES: [&str; 9] =
    ["t", "time", "timestamp", "time_stamp", "offset_time", "time_offset", "timestamps", "stamps", "stamp"];

/// The longest sweep in seconds. Below 1, so that time given as a fraction of the sweep is not taken for seconds.
const MAX_SWEEP: f64 = 0.6;

/// Each unit's name, its length in seconds, and the sweeps for which it is believed.
const UNITS: [(&str, f64, RangeInclusive<f64>); 4] = [
    ("seconds", 1.0, 0.0..=MAX_SWEEP),
    ("milliseconds", 1e-3, 0.02..=MAX_SWEEP),
    ("microseconds", 1e-6, 0.02..=MAX_SWEEP),
    ("nanoseconds", 1e-9, 1e-5..=MAX_SWEEP),
];

/// How far in seconds a sweep may lie from its stamp and still be on the same clock.
const MAX_STAMP_DISTANCE: f64 = 0.15;

/// Near time zero a sweep fits both origins. It is absolute only where that fits better by this many seconds.
const ABSOLUTE_MARGIN: f64 = 0.02;

/// Times must resolve this many steps of a sweep. Unix time in a float32 does not.
const MIN_STEPS: f64 = 16.0;

/// Makes clouds from a stream of records, and says once what per-point time they carry.
pub(crate) struct PointClock {
    deskew: bool,
    said_found: bool,
    said_missing: bool,
}

impl PointClock {
    /// `deskew` is the user's setting. It changes only what is logged.
    pub fn new(deskew: bool) -> Self {
        Self { deskew, said_found: false, said_missing: false }
    }

    pub fn silent() -> Self {
        Self { deskew: false, said_found: true, said_missing: true }
    }

    /// The points of `records`, with their times relative to `stamp` where they have usable ones.
    pub fn cloud(&mut self, records: &Records, stamp: i64) -> Parsed<Cloud> {
        let points = records.points()?;
        if !points.iter().any(is_return) {
            return Ok(Cloud::new(points));
        }
        match Sweep::find(records, &points, stamp) {
            Ok(sweep) => {
                if !std::mem::replace(&mut self.said_found, true) {
                    let deskew = if self.deskew { "on" } else { "off, as configured" };
                    tracing::info!("per-point time: {}; deskew is {deskew}", sweep.describe());
                }
                Cloud::with_times(points, sweep.relative_times()).map_err(|error| error.to_string())
            }
            Err(reason) => {
                if !std::mem::replace(&mut self.said_missing, true) {
                    let scope = if self.said_found { " for such scans" } else { "" };
                    tracing::info!("per-point time: {reason}; deskew is off{scope}");
                }
                Ok(Cloud::new(points))
            }
        }
    }
}

/// What per-point time `records` carry, in words.
pub(crate) fn describe(records: &Records, stamp: i64) -> String {
    let sweep = records.points().and_then(|points| Sweep::find(records, &points, stamp));
    sweep.map_or_else(|reason| reason, |sweep| sweep.describe())
}

/// The times of one scan, and how to read them.
struct Sweep {
    field: String,
    values: Vec<f64>,
    first: f64,
    last: f64,
    unit_name: &'static str,
    unit: f64,
    origin_name: &'static str,
    /// The scan's stamp on the clock of `values`, in seconds.
    origin: f64,
}

impl Sweep {
    fn find(records: &Records, points: &[Point], stamp: i64) -> Parsed<Self> {
        let (field, scalar, values) = time_column(records).ok_or("none found")?;
        let (first, last) = extent(&values, points);
        if last <= first {
            return Err(format!("{field} does not vary within a scan"));
        }
        if scalar == Scalar::F32 && first.abs() * f64::from(f32::EPSILON) * MIN_STEPS > last - first {
            return Err(format!("{field} is a float32, too coarse for times near {first}"));
        }
        let fitting = UNITS.into_iter().find(|(_, unit, sweeps)| sweeps.contains(&((last - first) * unit)));
        let (unit_name, unit, _) =
            fitting.ok_or_else(|| format!("{field} runs from {first} to {last}, which is no sweep in any unit"))?;
        let (origin_name, origin) = origin_of(first * unit, last * unit, stamp as f64 * 1e-9);
        Ok(Self { field, values, first, last, unit_name, unit, origin_name, origin })
    }

    fn relative_times(&self) -> Vec<f32> {
        let Self { first, last, unit, origin, .. } = *self;
        // Points with no return may carry any time, NaN included.
        let within_sweep = |value: f64| if value >= first && value <= last { value } else { first };
        self.values.iter().map(|&value| (within_sweep(value) * unit - origin) as f32).collect()
    }

    fn describe(&self) -> String {
        let [first, last] = [self.first, self.last].map(|value| (value * self.unit - self.origin) * 1e3);
        format!(
            "{} in {}, {} ({first:+.1} to {last:+.1} ms from the stamp)",
            self.field, self.unit_name, self.origin_name
        )
    }
}

/// The name, type and values of the field that holds time.
fn time_column(records: &Records) -> Option<(String, Scalar, Vec<f64>)> {
    if let (Some(seconds), Some(nanoseconds)) = (records.field("time_sec"), records.field("time_nsec")) {
        let parts = records.values(seconds).into_iter().zip(records.values(nanoseconds));
        let values = parts.map(|(seconds, nanoseconds)| seconds + nanoseconds * 1e-9).collect();
        return Some(("`time_sec` with `time_nsec`".into(), Scalar::F64, values));
    }
    let named = |name: &&str| records.field(name).or_else(|| records.field(&format!("scalar_{name}")));
    let field = match FIELD_NAMES.iter().find_map(named)? {
        // PointField had no 64-bit integer, so some drivers write one as 8 bytes.
        bytes @ Field { scalar: Scalar::U8, count: 8, .. } => Field { scalar: Scalar::U64, count: 1, ..bytes.clone() },
        field => field.clone(),
    };
    Some((format!("`{}`", field.name), field.scalar, records.values(&field)))
}

fn is_return(point: &Point) -> bool {
    let reach = point[0].abs() + point[1].abs() + point[2].abs();
    reach > 0.0 && reach < f32::INFINITY
}

/// The earliest and latest time of a real return.
fn extent(values: &[f64], points: &[Point]) -> (f64, f64) {
    let (mut first, mut last) = (f64::INFINITY, f64::NEG_INFINITY);
    for (&value, point) in values.iter().zip(points) {
        if (value < first || value > last) && value.is_finite() && is_return(point) {
            (first, last) = (first.min(value), last.max(value));
        }
    }
    (first, last)
}

/// What the times from `first` to `last` count from, and the stamp on their clock. All in seconds.
fn origin_of(first: f64, last: f64, stamp: f64) -> (&'static str, f64) {
    let distance = |instant: f64| (first - instant).max(instant - last).max(0.0);
    if distance(stamp) <= MAX_STAMP_DISTANCE && distance(stamp) + ABSOLUTE_MARGIN < distance(0.0) {
        ("absolute", stamp)
    } else if distance(0.0) <= MAX_STAMP_DISTANCE {
        ("relative", 0.0)
    } else {
        ("on another clock than the stamp, which is taken for the sweep's start", first)
    }
}
