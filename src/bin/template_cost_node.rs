//! The `template_cost_node` executable; see docs/nodes.md.

fn main() -> std::process::ExitCode {
    scantrack::ros::template_cost_node()
}
