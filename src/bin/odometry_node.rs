//! The `odometry_node` executable; see docs/nodes.md.

fn main() -> std::process::ExitCode {
    scantrack::ros::odometry_node()
}
