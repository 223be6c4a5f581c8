//! The ways of predicting a scan's pose, and the noise of each.

use std::ops::RangeInclusive;

/// Without an IMU: 3 m/s² and 3 rad/s² that last a tenth of a second, as a density. A brisk robot, or a car braking.
pub const BRISK: f64 = 0.9;
/// The least noise of an accelerometer and a gyro: a cheap MEMS unit with some vibration. In m/s²/√Hz and rad/s/√Hz.
pub const IMU_FLOORS: [f64; 2] = [1e-2, 2e-4];
/// A level is this factor in density.
const LEVEL: f64 = 4.0;
/// The levels of 12 m/s² and 100 rad/s² that last a tenth of a second. Only wrong stamps make a sensor seem to do more.
pub const BODILY: Levels = Levels([2, 5]);
/// The negative logarithm of the odds that the noise is one level higher, or lower, than at the last scan.
const COST_OF_RISING: f64 = 1.0;
const COST_OF_FALLING: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The IMU's readings.
    Inertial,
    /// The last velocities, for as long as the stamps say.
    ByTime,
    /// The last step again: for scans that are spaced by distance, or whose stamps are wrong.
    ByStep,
}

/// How much noise a model has, linear and angular. It is learnt from how well the model predicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Levels(pub [i8; 2]);

impl Model {
    fn range(self, part: usize) -> RangeInclusive<i8> {
        match self {
            Self::Inertial => 0..=12,
            _ => [-3, -5][part]..=8,
        }
    }

    pub fn densities(self, levels: Levels) -> [f64; 2] {
        let at_zero = if self == Self::Inertial { IMU_FLOORS.map(|floor| floor * floor) } else { [BRISK; 2] };
        [0, 1].map(|part| at_zero[part] * LEVEL.powi(levels.0[part].into()))
    }

    /// What to be prepared for at the next scan. A vehicle that has long stood may start at any time.
    pub fn cautious(self, last: Levels) -> Levels {
        Levels([(last.0[0] + 1).max(0), last.0[1] + 1])
    }

    /// The likeliest levels, found by climbing from the last ones, and their log posterior. None rises above `ceiling`.
    pub fn likeliest(self, last: Levels, ceiling: Levels, log_likelihood: impl Fn(Levels) -> f64) -> (Levels, f64) {
        let rated = |levels: Levels| {
            let changes = [0, 1].map(|part| f64::from(levels.0[part] - last.0[part]));
            let cost: f64 = changes.iter().map(|change| (change * COST_OF_RISING).max(-change * COST_OF_FALLING)).sum();
            (levels, log_likelihood(levels) - cost)
        };
        let mut best = rated(last);
        loop {
            let before = best.0;
            for (part, step) in [(1, 1), (0, 1), (1, -1), (0, -1)] {
                let mut levels = best.0;
                levels.0[part] += step;
                // Noise may leap, but one quiet scan is little proof that it is gone.
                let is_gradual = levels.0[part] >= last.0[part] - 1;
                if self.range(part).contains(&levels.0[part])
                    && is_gradual
                    && levels.0[part] <= ceiling.0[part].max(last.0[part])
                {
                    best = Some(rated(levels)).filter(|rival| rival.1 > best.1).unwrap_or(best);
                }
            }
            if best.0 == before {
                return best;
            }
        }
    }
}
