//! What can be wrong with an IMU's samples.

use super::ImuSample;
use crate::odometry::stream::seconds_between;

/// The longest time without a sample that is bridged: two and a half periods of the slowest IMUs, which give 40 Hz.
pub const LONGEST_GAP: f64 = 0.0625;
/// No gyro or accelerometer has a smaller range than these, in rad/s and in gravities.
const LEAST_RANGES: [f64; 2] = [0.5, 1.5];
/// No motion repeats its peak to the last digit so often.
const CLIPPED_SAMPLES: usize = 3;

type Axes = fn(&ImuSample) -> [f64; 3];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the IMU has stopped or stutters: {0:.2} s without a sample")]
    Gap(f64),
    #[error("the IMU's samples are {0:.1} s from the scans: it is on another clock than the lidar")]
    Clock(f64),
    #[error("the IMU sends values that are not finite (NaN)")]
    NotFinite,
    #[error("the IMU's {0} saturates; give it a wider range")]
    Saturated(&'static str),
    #[error("the IMU's acceleration is {0:.2} on average, which is gravity neither in m/s² nor in g")]
    Unit(f64),
    #[error(
        "the IMU's turns disagree with the lidar's: its extrinsic (imu_from_lidar, or TF) is wrong or unknown, \
         or its clock is over 0.1 s off, or its gyro is not in rad/s"
    )]
    Disagrees,
}

/// Checks that samples in order cover the time from `from` to `to`.
pub fn check_coverage<'a>(
    samples: impl Iterator<Item = &'a (i64, ImuSample)>,
    from: i64,
    to: i64,
) -> Result<(), Fault> {
    let (mut last, mut longest) = (None, 0f64);
    for (stamp, _) in samples {
        longest = longest.max(seconds_between(last.unwrap_or(from).max(from), to.min(*stamp)));
        last = Some(*stamp);
    }
    longest = longest.max(seconds_between(last.unwrap_or(from).max(from), to));
    if longest > LONGEST_GAP.min(0.9 * seconds_between(from, to)) { Err(Fault::Gap(longest)) } else { Ok(()) }
}

/// Looks for an axis that rests at its peak while another moves. `gravity` is in the accelerometer's unit.
pub fn check_range(samples: &[ImuSample], gravity: f64) -> Result<(), Fault> {
    let sensors: [(_, _, Axes); 2] = [
        ("gyro", LEAST_RANGES[0], |sample| sample.angular_velocity.into()),
        ("accelerometer", LEAST_RANGES[1] * gravity, |sample| sample.acceleration.into()),
    ];
    for (name, least, read) in sensors {
        for axis in 0..3 {
            let peak = samples.iter().map(|sample| read(sample)[axis].abs()).fold(0.0, f64::max);
            let is_clipped = |run: &[ImuSample]| {
                run.iter().all(|sample| read(sample)[axis].abs() == peak)
                    && run.windows(2).all(|pair| read(&pair[0]) != read(&pair[1]))
            };
            if peak > least && samples.windows(CLIPPED_SAMPLES).any(is_clipped) {
                return Err(Fault::Saturated(name));
            }
        }
    }
    Ok(())
}
