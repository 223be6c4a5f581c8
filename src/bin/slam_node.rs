//! The `slam_node` executable; see docs/nodes.md.

fn main() -> std::process::ExitCode {
    scantrack::ros::slam_node()
}
