//! Holding the gyro's turns against the lidar's, which shows a wrong extrinsic, unit or clock.

use super::Readings;
use nalgebra::{UnitQuaternion, Vector3};
use std::collections::VecDeque;

/// The steps that a verdict rests on.
const STEPS: usize = 12;
/// Two turns agree if they differ by less than a scan's own error and its mount's flexing, in radians, plus this share
/// of the larger.
const SCAN_ERROR: f64 = 3e-3;
const TOLERANCE: f64 = 0.25;
/// A step tells something where the gyro turned by so many such errors, or the lidar by so many.
const TELLING: f64 = 2.0;
const UNMISTAKABLE: f64 = 7.0;

/// One step between two well placed scans.
#[derive(Clone, Copy)]
pub struct Step {
    /// On the lidar's clock.
    pub from: i64,
    pub to: i64,
    /// The lidar's turn, in its own axes.
    pub turn: Vector3<f64>,
}

impl Step {
    pub fn tells_of(&self, gyro: &Vector3<f64>) -> bool {
        gyro.norm() > TELLING * SCAN_ERROR || self.turn.norm() > UNMISTAKABLE * SCAN_ERROR
    }

    pub fn agrees_with(&self, gyro: &Vector3<f64>) -> bool {
        (self.turn - gyro).norm() < SCAN_ERROR + TOLERANCE * self.turn.norm().max(gyro.norm())
    }
}

pub fn turn_between(readings: &Readings, from: f64, to: f64, bias: &Vector3<f64>) -> Vector3<f64> {
    let mut turn = UnitQuaternion::identity();
    readings.for_each_step(from, to, |step, mean| turn *= UnitQuaternion::from_scaled_axis((mean.rate - bias) * step));
    turn.scaled_axis()
}

/// The last steps that told something, and whether the gyro agreed with each.
#[derive(Default)]
pub struct Monitor(VecDeque<(Step, bool)>);

impl Monitor {
    /// Whether the step told something.
    pub fn note(&mut self, step: Step, gyro: &Vector3<f64>) -> bool {
        let tells = step.tells_of(gyro);
        if tells {
            self.0.drain(..(self.0.len() + 1).saturating_sub(STEPS));
            self.0.push_back((step, step.agrees_with(gyro)));
        }
        tells
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> + Clone {
        self.0.iter().map(|(step, _)| step)
    }

    pub fn objects(&self) -> bool {
        Self::is_swayed_by(self.0.iter().filter(|(_, agreed)| !agreed).count())
    }

    /// Whether so many steps against a gyro are enough to doubt it: two thirds of a full record.
    pub fn is_swayed_by(contradicting: usize) -> bool {
        3 * contradicting >= 2 * STEPS
    }

    /// Whether so many agreeing steps are enough to trust a gyro again.
    pub fn is_convinced_by(agreeing: usize) -> bool {
        4 * agreeing >= 3 * STEPS
    }
}
