//! Loop closure and localisation, on top of any odometry.
//!
//! A [`Mapper`] cuts the path into submaps, finds the places that were seen twice and bends the path to fit them.
//! A [`Localizer`] finds a later run in the resulting [`Map`].
//!
//! ```
//! use scantrack::Backend;
//! use scantrack::odometry::{Odometry, OdometryConfig};
//! use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};
//! use scantrack::slam::{Mapper, Observation, SlamConfig};
//!
//! let simulator = LidarSimulator::new(LidarConfig::new(Scene::Rooms))?;
//! let mut odometry = Odometry::new(OdometryConfig::default(), Backend::Auto)?;
//! let mut mapper = Mapper::new(SlamConfig::default(), Backend::Auto)?;
//! for index in 0..5 {
//!     let scan = simulator.scan(index);
//!     let estimate = odometry.process(&scan)?;
//!     mapper.add(Observation::of_scan(&mut odometry, &estimate, scan)?)?;
//! }
//! let map = mapper.finish()?;
//! assert_eq!(map.path().len(), 5);
//! # Ok::<(), scantrack::Error>(())
//! ```

mod anchor;
mod atlas;
mod chain;
mod config;
pub(crate) mod detail;
mod entrance;
mod gathering;
pub(crate) mod graph;
mod grid;
mod level;
mod localizer;
mod loops;
mod map;
mod mapper;
mod observation;
mod place;
mod preparer;
mod rays;
mod refresh;
mod setting;
mod sieve;
pub(crate) mod submap;
mod surveyor;
mod swerves;
mod terrain;
mod verify;
mod voxels;

pub use config::{GridConfig, SlamConfig};
pub use grid::OccupancyGrid;
pub(crate) use grid::Storeys;
#[cfg(feature = "ros")]
pub(crate) use localizer::turned;
pub use localizer::{Localizer, Location};
pub use map::Map;
pub(crate) use map::{PlacedSubmap, Step};
pub use mapper::{Mapper, MapperStatus, PendingMap};
pub use observation::Observation;

type Pose = nalgebra::Isometry3<f64>;

/// How far apart two poses are, in metres and in radians.
fn separation(a: &Pose, b: &Pose) -> (f64, f64) {
    ((a.translation.vector - b.translation.vector).norm(), a.rotation.angle_to(&b.rotation))
}

/// The `count` items with the lowest cost, lowest first.
fn lowest<T>(items: impl Iterator<Item = T>, count: usize, cost: impl Fn(&T) -> f64) -> Vec<T> {
    let mut costed: Vec<(f64, T)> = items.map(|item| (cost(&item), item)).collect();
    costed.sort_by(|a, b| a.0.total_cmp(&b.0));
    costed.into_iter().take(count).map(|(_, item)| item).collect()
}
