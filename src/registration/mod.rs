//! ICP on one pair of clouds.
//!
//! ```
//! use scantrack::nalgebra::Isometry3;
//! use scantrack::registration::{RegistrationConfig, register};
//! use scantrack::{Backend, cloud::Cloud};
//!
//! let hills = |shift: f32| {
//!     let grid = (0..2500).map(|i| ((i % 50) as f32 * 0.2, (i / 50) as f32 * 0.2));
//!     Cloud::new(grid.map(|(x, y)| [x + shift, y, x.sin() + y.cos()]).collect())
//! };
//! let config = RegistrationConfig::default();
//! let fit = register(&hills(0.0), &hills(0.3), Isometry3::identity(), &config, Backend::Auto)?;
//! assert!(fit.converged && (fit.target_from_source.translation.x - 0.3).abs() < 0.01);
//! # Ok::<(), scantrack::Error>(())
//! ```

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod guided;
mod matcher;
mod pair;
mod schedule;
mod step;
mod surface;
mod uncertainty;

pub(crate) use matcher::Matcher;
pub(crate) use pair::register_with;
pub use pair::{RegistrationConfig, register};
pub(crate) use schedule::Schedule;
pub(crate) use surface::Fitting;

use crate::Result;
use crate::error::require;
use nalgebra::{Isometry3, Matrix6};
use serde::{Deserialize, Serialize};

/// What the residual of a pair of points is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// The distance between the points, minimised by SVD.
    Point,
    /// The distance to the target's surface where that is flat.
    #[default]
    Plane,
    /// Generalized ICP, which uses the surfaces of both clouds.
    Gicp,
}

/// A pose, and how well the clouds support it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Registration {
    /// Takes source coordinates to target coordinates. Always finite.
    pub target_from_source: Isometry3<f64>,
    /// Whether the pose settled, with at least a tenth of the source near the target.
    pub converged: bool,
    /// The updates made.
    pub iterations: u32,
    /// The thinned source points that have a target point within the final gate.
    pub inliers: usize,
    /// The inliers' share of the thinned source points.
    pub overlap: f64,
    /// The root mean square of the inliers' residuals.
    pub rmse: f64,
    /// Of x, y, z and turns about x, y, z: in the target's axes, about the source's origin.
    pub covariance: Matrix6<f64>,
    /// How firmly the weakest direction of translation is held, over the firmest: near 0 in a corridor.
    pub conditioning: f64,
    /// Whether the clouds leave a direction of the pose free, as in a bare corridor. Go by this, not by the covariance.
    pub degenerate: bool,
    /// The overlap with each inlier counted by its robust weight: the best figure for ranking starts.
    pub(crate) score: f64,
}

pub(crate) fn check_queue(lengths: &[u8]) -> Result<()> {
    let fits = lengths.len() <= schedule::QUEUE_STAGES && lengths.iter().all(|&n| n <= crate::kdtree::MAX_QUEUE);
    require(fits, "queue", lengths, "at most 16 lengths, each from 0 (exact) to 64")
}

pub(crate) fn check_iterations(iterations: u32) -> Result<()> {
    require((1..=10_000).contains(&iterations), "max_iterations", iterations, "from 1 to 10000")
}

pub(crate) fn check_pose(pose: &Isometry3<f64>, name: &str) -> Result<()> {
    let finite = pose.translation.vector.norm().is_finite() && pose.rotation.norm().is_finite();
    if finite { Ok(()) } else { Err(crate::Error::Input(format!("{name} is not finite"))) }
}
