//! Screw motions: the logarithm and exponential of rigid transforms.

use nalgebra::{Isometry3, Matrix3, UnitQuaternion, Vector3};

/// A constant velocity in the moving frame, or such a velocity times a duration.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Twist {
    pub linear: Vector3<f64>,
    pub angular: Vector3<f64>,
}

impl Twist {
    /// The twist that gives `motion` in unit time.
    pub fn of(motion: &Isometry3<f64>) -> Self {
        let angular = motion.rotation.scaled_axis();
        // Invertible for every turn of up to half a circle.
        let straighten = mean_rotation(&angular).try_inverse().unwrap_or_else(Matrix3::identity);
        Self { linear: straighten * motion.translation.vector, angular }
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self { linear: self.linear * factor, angular: self.angular * factor }
    }

    /// The motion after `duration` at this twist.
    pub fn after(&self, duration: f64) -> Isometry3<f64> {
        let Self { linear, angular } = self.scaled(duration);
        Isometry3::from_parts((mean_rotation(&angular) * linear).into(), UnitQuaternion::from_scaled_axis(angular))
    }
}

/// The rotation matrix averaged along a steady turn.
pub(super) fn mean_rotation(turn: &Vector3<f64>) -> Matrix3<f64> {
    // Below this angle the coefficients are at their limits, and their formulas lose all digits.
    let angle = turn.norm().max(1e-4);
    let cross = turn.cross_matrix();
    Matrix3::identity()
        + cross * ((1.0 - angle.cos()) / angle.powi(2))
        + cross * cross * ((angle - angle.sin()) / angle.powi(3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_circle_ends_where_geometry_says() {
        let quarter = std::f64::consts::FRAC_PI_2;
        let twist = Twist { linear: Vector3::x() * 2.0 * quarter, angular: Vector3::z() * quarter };
        assert!((twist.after(1.0).translation.vector - Vector3::new(2.0, 2.0, 0.0)).norm() < 1e-12);
        assert!((Twist::of(&twist.after(1.0)).linear - twist.linear).norm() < 1e-12);
    }
}
