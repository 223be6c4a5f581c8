//! The poses that the filter has given out: their steps, their drift, and what wheels say of them.

use super::state::*;
use super::{DRIFT, Filter, Model, Prior, REPORTED, SIZE, independent};
use crate::registration::guided::step_between;
use nalgebra::{Isometry3, Matrix6, SMatrix, UnitQuaternion, Vector3};

/// The drift that no single fit shows, from a lidar's calibration and the like: in metres and radians per √m.
const DRIFT_RATES: (f64, f64) = (0.02, 6e-4);
/// The shift, in voxels, and the turn, in radians, across which a scan still finds its way back to the map.
const RECOVERABLE: (f64, f64) = (2.0, 0.1);
/// The error of a step by wheels: a floor in metres and radians, as they know nothing of rocking, and a share of it.
const WHEEL_FLOORS: (f64, f64) = (0.003, 0.01);
const WHEEL_SLIP: f64 = 0.02;
/// The deviation of a twist that nothing has measured, so that no user takes its zero for a standstill.
const UNKNOWN_TWIST: f64 = 100.0;
/// The 99th percentile of χ² with six degrees of freedom.
const PLAUSIBLE: f64 = 16.8;

type Rows = SMatrix<f64, 6, SIZE>;

/// The uncertainties of one reported pose, laid out as in [`crate::odometry::Estimate`].
#[derive(Clone, Copy, Default)]
pub struct Covariances {
    pub step: Matrix6<f64>,
    pub pose: Matrix6<f64>,
    pub twist: Matrix6<f64>,
}

/// What an error of a pose does to another that is fixed to it, `shift` further on.
pub fn carried_by(shift: &Vector3<f64>) -> Matrix6<f64> {
    let mut carry = Matrix6::identity();
    carry.fixed_view_mut::<3, 3>(0, 3).copy_from(&-shift.cross_matrix());
    carry
}

/// From odom's axes to the sensor's, for a shift and a turn.
pub fn into_axes(odom_from_sensor: &UnitQuaternion<f64>) -> Matrix6<f64> {
    let (mut both, rotation) = (Matrix6::zeros(), odom_from_sensor.inverse().to_rotation_matrix());
    [0, 3].into_iter().for_each(|first| both.fixed_view_mut::<3, 3>(first, first).copy_from(rotation.matrix()));
    both
}

impl Filter {
    /// The errors of the pose `lead` seconds after the state's, in terms of all errors, times the covariance.
    fn led(&self, lead: f64) -> Rows {
        self.covariance.fixed_rows::<6>(POSITION) + self.covariance.fixed_rows::<6>(VELOCITY) * lead
    }

    /// Takes in the wheels' step from the pose last reported to `pose`, which is `lead` seconds after the state's.
    pub fn measure_wheels(&mut self, step: &Isometry3<f64>, pose: &Isometry3<f64>, lead: f64) {
        let scale = 1.0 + self.state.wheel_scale;
        let by_wheels = self.reported * Isometry3::from_parts((step.translation.vector / scale).into(), step.rotation);
        let shift = by_wheels.translation.vector - self.reported.translation.vector;
        let mut rows = Rows::zeros();
        rows.fixed_columns_mut::<6>(POSITION).fill_diagonal(1.0);
        rows.fixed_columns_mut::<6>(VELOCITY).fill_diagonal(lead);
        rows.fixed_columns_mut::<6>(REPORTED).copy_from(&-carried_by(&shift));
        rows.fixed_view_mut::<3, 1>(0, WHEEL_SCALE).copy_from(&(shift / scale));
        let slips = (WHEEL_SLIP * shift.norm(), WHEEL_SLIP * step.rotation.angle());
        let whiten = independent((WHEEL_FLOORS.0 + slips.0).powf(-0.5), (WHEEL_FLOORS.1 + slips.1).powf(-0.5));
        self.measure(&(whiten * rows), &(whiten * step_between(pose, &by_wheels)), PLAUSIBLE);
    }

    /// Gives out `pose`, which is `lead` seconds after the state's, and was reached from it by `prior`'s model.
    pub fn report(&mut self, pose: &Isometry3<f64>, lead: f64, prior: &Prior) -> Covariances {
        let mut shared = self.led(lead);
        let own = shared.fixed_columns::<6>(POSITION) + shared.fixed_columns::<6>(VELOCITY) * lead;
        let own = own + self.noise_over(lead.abs(), prior);
        let with_other = |first: usize, carry: Matrix6<f64>| {
            let mixed = shared.fixed_columns::<6>(first) * carry.transpose();
            own + mixed
                + mixed.transpose()
                + carry * self.covariance.fixed_view::<6, 6>(first, first) * carry.transpose()
        };
        let (position, axes) = (pose.translation.vector, into_axes(&self.reported.rotation));
        let step = with_other(REPORTED, -carried_by(&(position - self.reported.translation.vector)));
        let sensor_axes = into_axes(&self.state.pose.rotation);
        let covariances = Covariances {
            step: axes * step * axes.transpose(),
            pose: with_other(DRIFT, carried_by(&(position - self.pivot))),
            twist: sensor_axes * self.covariance.fixed_view::<6, 6>(VELOCITY, VELOCITY) * sensor_axes.transpose(),
        };
        shared.fixed_columns_mut::<6>(REPORTED).copy_from(&own);
        self.covariance.fixed_rows_mut::<6>(REPORTED).copy_from(&shared);
        self.covariance.fixed_columns_mut::<6>(REPORTED).tr_copy_from(&shared);
        self.reported = *pose;
        covariances
    }

    /// The uncertainties of the first pose, which holds by definition.
    pub fn at_the_start(&self) -> Covariances {
        Covariances { twist: independent(UNKNOWN_TWIST, UNKNOWN_TWIST), ..Covariances::default() }
    }

    /// What the model's noise does to a pose in so short a time. An IMU's is in the state's error already, since no scan
    /// is exact enough to take it out again.
    fn noise_over(&self, seconds: f64, prior: &Prior) -> Matrix6<f64> {
        let twice_integrated = if prior.model == Model::Inertial { 0.0 } else { seconds.powi(3) / 3.0 };
        let [linear, angular] = prior.densities(self.levels[prior.model as usize]);
        independent((linear * twice_integrated).sqrt(), (angular * twice_integrated).sqrt())
    }

    /// The scan has gone into the map. Where its pose was too uncertain to be tied to the older points again, that error
    /// is from now on the map's, and the pose is known against the map. Without a `voxel_size` the map is new.
    pub fn extend_map(&mut self, voxel_size: Option<f32>) {
        let own = self.covariance.fixed_view::<6, 6>(POSITION, POSITION).into_owned();
        let handed_over = voxel_size.and_then(|voxel_size| {
            let recoverable = independent(RECOVERABLE.0 * f64::from(voxel_size), RECOVERABLE.1);
            Some((own + recoverable).cholesky()?.solve(&own).transpose())
        });
        let (handed_over, position) =
            (handed_over.unwrap_or_else(Matrix6::identity), self.state.pose.translation.vector);
        let (carry, travel) = (carried_by(&(position - self.pivot)), (position - self.pivot).norm().sqrt());
        let to_reported = carried_by(&(self.reported.translation.vector - position));
        // Once for the rows, and once for the columns.
        for _ in 0..2 {
            let moved = handed_over * self.covariance.fixed_rows::<6>(POSITION);
            let drift = carry * self.covariance.fixed_rows::<6>(DRIFT) + moved;
            self.covariance.fixed_rows_mut::<6>(DRIFT).copy_from(&drift);
            for (first, moved) in [(POSITION, moved), (REPORTED, to_reported * moved)] {
                let mut rows = self.covariance.fixed_rows_mut::<6>(first);
                rows -= moved;
            }
            self.covariance.transpose_mut();
        }
        let mut drift = self.covariance.fixed_view_mut::<6, 6>(DRIFT, DRIFT);
        drift += independent(DRIFT_RATES.0 * travel, DRIFT_RATES.1 * travel);
        self.pivot = position;
    }
}
