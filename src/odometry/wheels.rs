//! Wheel odometry, or any other source of poses, read at the scans' stamps.

use super::stream::{SECOND, Stream};
use nalgebra::Isometry3;

/// Poses are interpolated across gaps up to this long.
const LONGEST_GAP: u64 = SECOND as u64;
/// A pose this near a stamp stands for it, where there is none on the other side.
const SAME_INSTANT: u64 = SECOND as u64 / 100;

pub(super) type Wheels = Stream<Isometry3<f64>>;

impl Wheels {
    /// The motion between two stamps, if the poses cover both.
    pub fn step(&self, from: i64, to: i64) -> Option<Isometry3<f64>> {
        Some(self.at(from)?.inv_mul(&self.at(to)?))
    }

    fn at(&self, stamp: i64) -> Option<Isometry3<f64>> {
        let mut neighbours = self.around(stamp, stamp);
        let ((start, from), (end, to)) = (neighbours.clone().next()?, neighbours.clone().next_back()?);
        if (*start..=*end).contains(&stamp) && (1..=LONGEST_GAP).contains(&end.abs_diff(*start)) {
            let share = stamp.abs_diff(*start) as f64 / end.abs_diff(*start) as f64;
            return Some(from * super::twist::Twist::of(&from.inv_mul(to)).after(share));
        }
        neighbours.rfind(|(time, _)| time.abs_diff(stamp) <= SAME_INSTANT).map(|(_, pose)| *pose)
    }
}
