//! The `tracks_node` executable; see docs/nodes.md.

fn main() -> std::process::ExitCode {
    scantrack::ros::tracks_node()
}
