//! The `replay_node` executable; see docs/nodes.md.

fn main() -> std::process::ExitCode {
    scantrack::ros::replay_node()
}
