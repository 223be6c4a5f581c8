//! A fitted track, and how it is made from a fit.

use super::Detector;
use super::fit::Fitted;
use nalgebra::Matrix5;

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
    pub(super) fn new(detector: &Detector, Fitted { clusters, fit }: Fitted) -> Self {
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
        at_head.fixed_view_mut::<3, 3>(0, 0).copy_from(&fit.head.across_covariance());
        at_head.fixed_view_mut::<2, 2>(3, 3).copy_from(&fit.head.along_covariance());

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
            ndf: 2 * clusters.len() as u32 - if has_field { 5 } else { 4 },
            clusters,
            dedx: fit.dedx.is_finite().then_some(fit.dedx.into()),
            arc_range: [-arc, f64::from(fit.arc) - arc],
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
