//! The settings that one YAML file gives the lidar commands and nodes alike.

use crate::Backend;
use crate::odometry::OdometryConfig;
use crate::slam::SlamConfig;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LidarSettings {
    pub backend: Backend,
    /// 0 for all cores.
    pub threads: usize,
    /// The frame whose pose is given. Empty for the cloud's own.
    pub base_frame: String,
    #[serde(flatten)]
    pub odometry: OdometryConfig,
    pub slam: SlamConfig,
}
