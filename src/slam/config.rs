//! Settings of mapping and localisation.

use crate::Result;
use crate::error::require;
use serde::{Deserialize, Serialize};

/// Settings of a [`Mapper`](super::Mapper) or a [`Localizer`](super::Localizer).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SlamConfig {
    /// The largest correction that a loop may make, as a share of the way round it. 0 closes no loops.
    pub max_drift: f64,
    /// The share of a place's points that must lie on the map for it to count as recognised.
    pub min_overlap: f64,
    /// Metres of path in a submap, whose resolution is a fortieth of this. 0 takes the scans' median range.
    pub submap_length: f32,
    /// The occupancy grid.
    pub grid: GridConfig,
}

/// Which slice of the map becomes the occupancy grid.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GridConfig {
    /// The side of a cell in metres. 0 follows the map's resolution.
    pub resolution: f64,
    /// The lowest obstacle, in metres above the sensor.
    pub min_height: f32,
    /// The highest obstacle, in metres above the sensor.
    pub max_height: f32,
}

impl Default for SlamConfig {
    fn default() -> Self {
        Self { max_drift: 0.1, min_overlap: 0.6, submap_length: 0.0, grid: GridConfig::default() }
    }
}

impl Default for GridConfig {
    fn default() -> Self {
        Self { resolution: 0.0, min_height: -0.2, max_height: 1.0 }
    }
}

impl SlamConfig {
    pub(super) fn validate(&self) -> Result<()> {
        require((0.0..=1.0).contains(&self.max_drift), "slam.max_drift", self.max_drift, "from 0 to 1")?;
        require((0.1..=1.0).contains(&self.min_overlap), "slam.min_overlap", self.min_overlap, "from 0.1 to 1")?;
        let length = self.submap_length;
        require(length == 0.0 || (1.0..=200.0).contains(&length), "slam.submap_length", length, "0, or from 1 to 200")?;
        self.grid.validate()
    }
}

impl GridConfig {
    pub(super) fn validate(&self) -> Result<()> {
        let Self { resolution, min_height, max_height } = *self;
        let sensible = resolution == 0.0 || (0.01..=10.0).contains(&resolution);
        require(sensible, "slam.grid.resolution", resolution, "0, or from 0.01 to 10")?;
        require(min_height < max_height, "slam.grid.min_height", min_height, "below slam.grid.max_height")
    }
}
