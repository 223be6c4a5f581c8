//! A stretch of IMU samples as a function of time.

use nalgebra::Vector3;

/// In the lidar's axes, in rad/s and m/s².
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Seconds after a scan's stamp, on the IMU's clock.
    pub time: f64,
    pub rate: Vector3<f64>,
    pub force: Vector3<f64>,
}

impl Reading {
    pub fn towards(&self, other: &Self, time: f64) -> Self {
        let share = if other.time > self.time { (time - self.time) / (other.time - self.time) } else { 0.0 };
        Self { time, rate: self.rate.lerp(&other.rate, share), force: self.force.lerp(&other.force, share) }
    }
}

/// Linear between its samples, and constant beyond them.
#[derive(Clone)]
pub struct Readings {
    /// In order, and at least one.
    pub samples: Vec<Reading>,
    /// The IMU's place in the lidar's frame.
    pub lever: Vector3<f64>,
}

impl Readings {
    /// Visits each piece between two samples, from `from` to `to`, with its signed length and its mean.
    pub fn for_each_step(&self, from: f64, to: f64, mut visit: impl FnMut(f64, &Reading)) {
        let (samples, forwards) = (&self.samples, to > from);
        // The piece that ends at the sample of this index.
        let (mut piece, mut time) = (samples.partition_point(|sample| sample.time <= from), from);
        loop {
            let (before, after) = (piece.checked_sub(1).map(|i| &samples[i]), samples.get(piece));
            let end = match (before, after) {
                (_, Some(after)) if forwards => after.time.min(to),
                (Some(before), _) if !forwards => before.time.max(to),
                _ => to,
            };
            let Some((first, last)) = before.or(after).zip(after.or(before)) else { return };
            visit(end - time, &first.towards(last, time.midpoint(end)));
            if end == to || to.is_nan() {
                return;
            }
            (piece, time) = (if forwards { piece + 1 } else { piece - 1 }, end);
        }
    }

    pub fn mean_at(&self, time: f64) -> Reading {
        self.mean_about(time, 1e-3)
    }

    pub fn mean_about(&self, time: f64, seconds: f64) -> Reading {
        let mut mean = Reading { time, ..Reading::default() };
        self.for_each_step(time - seconds / 2.0, time + seconds / 2.0, |step, reading| {
            mean.rate += reading.rate * (step / seconds);
            mean.force += reading.force * (step / seconds);
        });
        mean
    }
}
