//! A fitted track, and how it is made from a fit.

use super::Detector;
use super::join::{Fitted, across_covariance, along_covariance};
use crate::cloud::Point;
use nalgebra::Matrix5;

/// The share of a track's amplitudes, from the lowest, that its dE/dx averages. The rest is the Landau tail.
const DEDX_KEPT_SHARE: f64 = 0.7;

/// A helix along z, given at its closest approach to the z axis. Lengths are in the detector's unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Track {
    /// +1 or -1, for a particle that flies outwards; `None` with the field off.
    pub charge: Option<i8>,
    /// The transverse momentum in GeV/c at the first cluster; `None` with the field off.
    pub pt: Option<f64>,
    /// The azimuth of the direction of flight, from -π to π.
    pub phi0: f64,
    /// The curvature in xy; positive turns counterclockwise.
    pub kappa: f64,
    /// The closest approach lies at x = -d0 sin φ0, y = d0 cos φ0.
    pub d0: f64,
    /// The z of the closest approach.
    pub z0: f64,
    /// dz/ds, where s is the arc in xy.
    pub tan_lambda: f64,
    /// The covariance of (`phi0`, `kappa`, `d0`, `z0`, `tan_lambda`).
    pub covariance: [[f64; 5]; 5],
    /// The fit's χ².
    pub chi2: f64,
    /// Its degrees of freedom.
    pub ndf: u32,
    /// Indices into the event's clusters, in order of flight.
    pub clusters: Vec<u32>,
    /// The truncated mean of amplitude over path length, where there are amplitudes.
    pub dedx: Option<f64>,
    /// The arcs from the closest approach to the first and to the last cluster.
    pub arc_range: [f64; 2],
}

impl Track {
    /// The point that lies `arc` past the closest approach, measured in xy.
    pub fn point_at(&self, arc: f64) -> [f64; 3] {
        let (ahead, left) = bend(self.kappa, arc);
        let ((sin, cos), left) = (self.phi0.sin_cos(), self.d0 + self.kappa * left);
        [ahead * cos - left * sin, ahead * sin + left * cos, self.z0 + self.tan_lambda * arc]
    }

    /// Carries the fit from the first cluster to the closest approach, through no matter.
    pub(super) fn new(detector: &Detector, Fitted { segment, fit }: Fitted) -> Self {
        let helix = fit.head.helix;
        let ([x, y, z], [cos, sin]) = (helix.position.map(f64::from), helix.direction.map(f64::from));
        let (kappa, tan_lambda) = (f64::from(helix.kappa), f64::from(helix.slope));
        let (axis_ahead, axis_left) = (-x * cos - y * sin, x * sin - y * cos);
        let turn = (kappa * axis_ahead).atan2(1.0 - kappa * axis_left);
        let arc = if kappa == 0.0 { axis_ahead } else { turn / kappa };
        let ((s, w), (turn_sin, turn_cos)) = (bend(kappa, arc), turn.sin_cos());
        let d0 = (kappa * w - axis_left) * turn_cos - (s - axis_ahead) * turn_sin;

        // How each parameter answers to (offset, φ, κ) at the first cluster. A change of φ also slides the closest
        // approach along the track, which turns φ0 and moves z0.
        let to_phi = [-kappa * kappa * s, turn_cos, s];
        let stretch = 1.0 / (1.0 + kappa * d0);
        let arc_gain = if kappa == 0.0 { [0.0; 3] } else { [kappa * s, kappa * w, (arc - s) / kappa] };
        let to_z: [f64; 3] = std::array::from_fn(|i| tan_lambda * (-arc_gain[i] - d0 * to_phi[i] * stretch));
        let jacobian = Matrix5::from([
            [to_phi[0] * stretch, to_phi[1] * stretch, to_phi[2] * stretch, 0.0, 0.0],
            [0.0, 0.0, 1.0, 0.0, 0.0],
            [turn_cos, s, w, 0.0, 0.0],
            [to_z[0], to_z[1], to_z[2], 1.0, arc],
            [0.0, 0.0, 0.0, 0.0, 1.0],
        ])
        .transpose();
        let mut at_head = Matrix5::zeros();
        at_head.fixed_view_mut::<3, 3>(0, 0).copy_from(&across_covariance(&fit.head));
        at_head.fixed_view_mut::<2, 2>(3, 3).copy_from(&along_covariance(&fit.head));

        let has_field = detector.field != 0.0;
        Self {
            charge: has_field.then_some(if kappa * detector.field > 0.0 { -1 } else { 1 }),
            pt: has_field.then(|| detector.bending().abs() / kappa.abs().max(f64::from(f32::MIN_POSITIVE))),
            phi0: (sin * turn_cos + cos * turn_sin).atan2(cos * turn_cos - sin * turn_sin),
            kappa,
            d0,
            z0: z + tan_lambda * arc,
            tan_lambda,
            covariance: (jacobian * at_head * jacobian.transpose()).symmetric_part().into(),
            chi2: f64::from(fit.chi2),
            ndf: 2 * segment.clusters.len() as u32 - if has_field { 5 } else { 4 },
            clusters: segment.clusters,
            dedx: None,
            arc_range: [-arc, f64::from(fit.arc) - arc],
        }
    }

    /// Sets `dedx`. A cluster's path is the median distance between clusters nearby, which a lost one does not change.
    pub(super) fn measure_dedx(&mut self, points: &[Point], amplitudes: &[f32]) {
        let distance = |pair: &[u32]| {
            let (a, b) = (points[pair[0] as usize], points[pair[1] as usize]);
            ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)).sqrt()
        };
        let steps: Vec<f32> = self.clusters.windows(2).map(distance).collect();
        let sample = |(place, &cluster): (usize, &u32)| {
            let near = &steps[place.saturating_sub(1).min(steps.len() - 3)..];
            amplitudes[cluster as usize] / near[0].max(near[1]).min(near[0].min(near[1]).max(near[2]))
        };
        let mut samples: Vec<f32> =
            self.clusters.iter().enumerate().map(sample).filter(|value| value.is_finite()).collect();
        let kept = (samples.len() as f64 * DEDX_KEPT_SHARE).ceil() as usize;
        if kept > 0 {
            samples.select_nth_unstable_by(kept - 1, f32::total_cmp);
            self.dedx = Some(samples[..kept].iter().copied().map(f64::from).sum::<f64>() / kept as f64);
        }
    }
}

/// sin(κs)/κ and (1 - cos κs)/κ², for any turn.
fn bend(kappa: f64, arc: f64) -> (f64, f64) {
    if kappa == 0.0 {
        return (arc, 0.5 * arc * arc);
    }
    let (sin, cos) = (0.5 * kappa * arc).sin_cos();
    (2.0 * sin * cos / kappa, 2.0 * (sin / kappa).powi(2))
}
