//! KISS-ICP's parameter files, for a node that stands in for it.

use serde_json::Value;

/// The key of its files.
pub(super) const NODE: &str = "kiss_icp_node";

const COUNTERPARTS: [(&str, &str); 8] = [
    ("lidar_odom_frame", "odom_frame"),
    ("publish_odom_tf", "publish_tf"),
    ("invert_odom_tf", "invert_tf"),
    ("data.deskew", "deskew"),
    ("data.max_range", "max_range"),
    ("data.min_range", "min_range"),
    ("mapping.voxel_size", "voxel_size"),
    ("registration.max_num_threads", "threads"),
];
const WITHOUT_COUNTERPART: [&str; 8] = [
    "position_covariance",
    "orientation_covariance",
    "publish_debug_clouds",
    "mapping.max_points_per_voxel",
    "adaptive_threshold.initial_threshold",
    "adaptive_threshold.min_motion_th",
    "registration.max_num_iterations",
    "registration.convergence_criterion",
];

/// The parameter under the node's own name for it, unless the node has no use for it.
pub(super) fn translate((name, value): (String, Value)) -> Option<(String, Value)> {
    if WITHOUT_COUNTERPART.contains(&name.as_str()) {
        tracing::info!("KISS-ICP's `{name}` is not needed, and is ignored");
        return None;
    }
    let own = COUNTERPARTS.iter().find(|(theirs, _)| *theirs == name);
    Some((own.map_or(name, |(_, own)| (*own).to_owned()), value))
}
