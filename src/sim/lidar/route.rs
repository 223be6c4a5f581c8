//! The smooth path that the sensor follows.

use nalgebra::Vector2;

/// How far a tour goes on past the start of a loop: a share of the lap, and at most this many metres.
const REVISIT: (f64, f64) = (0.25, 100.0);

/// A uniform cubic B-spline along a polyline, so that the heading and the turn rate are continuous.
pub(super) struct Route {
    knots: Vec<Vector2<f64>>,
    spacing: f64,
    closed: bool,
}

impl Route {
    /// Corners are rounded over about `spacing` on either side. A route that ends where it starts is a loop.
    pub fn through(corners: &[[f64; 2]], spacing: f64) -> Self {
        let mut knots = Vec::new();
        for leg in corners.windows(2) {
            let (from, to) = (Vector2::from(leg[0]), Vector2::from(leg[1]));
            let steps = ((to - from).norm() / spacing).round().max(1.0);
            knots.extend((0..steps as usize).map(|step| from.lerp(&to, step as f64 / steps)));
        }
        Self { knots, spacing, closed: corners.first() == corners.last() }
    }

    pub fn tour_length(&self) -> f64 {
        if self.closed { self.length() + (REVISIT.0 * self.length()).min(REVISIT.1) } else { self.length() }
    }

    /// The position and heading after `distance`. An open route stops at its end.
    pub fn at(&self, distance: f64, reversed: bool) -> (Vector2<f64>, f64) {
        let distance = if self.closed { distance % self.length() } else { distance.min(self.length()) };
        let along = if reversed { self.length() - distance } else { distance } / self.spacing;
        let [a, b, c, d] = [0, 1, 2, 3].map(|offset| self.knots[(along as usize + offset) % self.knots.len()]);
        let (t, s) = (along.fract(), 1.0 - along.fract());
        let inner = |t: f64| 3.0 * t.powi(3) - 6.0 * t * t + 4.0;
        let position = (a * s.powi(3) + b * inner(t) + c * inner(s) + d * t.powi(3)) / 6.0;
        let tangent = (b - a) * s * s + (c - b) * (1.0 + 2.0 * s * t) + (d - c) * t * t;
        let forwards = if reversed { -tangent } else { tangent };
        (position, forwards.y.atan2(forwards.x))
    }

    fn length(&self) -> f64 {
        // A span needs four knots, so an open route has three spans fewer.
        self.spacing * if self.closed { self.knots.len() } else { self.knots.len() - 3 } as f64
    }
}
