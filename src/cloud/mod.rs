//! Point clouds and stamped scans.

use crate::{Error, Result};

/// A position in metres.
pub type Point = [f32; 3];

/// The most points that a cloud may hold.
pub const MAX_POINTS: usize = 50_000_000;

/// Points in one frame, with the instant at which each was measured where that is known.
///
/// Points that are not finite, or that lie exactly at the origin (a lidar's "no return"), may be present;
/// registration and odometry skip them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cloud {
    points: Vec<Point>,
    times: Option<Vec<f32>>,
}

impl Cloud {
    /// A cloud without per-point time.
    pub fn new(points: Vec<Point>) -> Self {
        Self { points, times: None }
    }

    /// A cloud whose point `i` was measured `times[i]` seconds after its scan's stamp (before it, if negative).
    pub fn with_times(points: Vec<Point>, times: Vec<f32>) -> Result<Self> {
        if points.len() != times.len() {
            return Err(Error::Input(format!("the cloud has {} points but {} times", points.len(), times.len())));
        }
        Ok(Self { points, times: Some(times) })
    }

    /// The points, in their original order.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// Each point's time in seconds, relative to the scan's stamp.
    pub fn times(&self) -> Option<&[f32]> {
        self.times.as_deref()
    }
}

/// One sweep of a lidar, in the sensor's frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scan {
    /// The instant that the scan's pose refers to, in nanoseconds.
    pub stamp: i64,
    /// The measured points.
    pub cloud: Cloud,
}
