//! The ROS 2 nodes.
//!
//! A node has two threads. The executor (`node`) takes messages from the middleware and does nothing slow.
//! The worker (`worker`) owns the pipeline, takes inputs from a bounded queue and publishes the results.

mod convert;
mod diagnostics;
mod inbox;
mod input;
mod kiss_icp;
mod logging;
mod node;
mod odometry;
mod parameter_files;
mod parameter_services;
mod parameters;
mod pulse;
mod remapping;
mod replay;
mod rosout;
mod signals;
mod slam;
mod template_cost;
mod tracks;
mod transforms;
mod worker;

use node::Node;
use std::io::Write;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Lidar scans to poses.
pub fn odometry_node() -> ExitCode {
    run("odometry_node", odometry::run)
}

/// Lidar scans to poses and a map, or to poses in a saved map.
pub fn slam_node() -> ExitCode {
    run("slam_node", slam::run)
}

/// TPC clusters to tracks.
pub fn tracks_node() -> ExitCode {
    run("tracks_node", tracks::run)
}

/// Stacks of image patches to template costs.
pub fn template_cost_node() -> ExitCode {
    run("template_cost_node", template_cost::run)
}

/// Files to the topics that the other nodes take.
pub fn replay_node() -> ExitCode {
    run("replay_node", replay::run)
}

fn run(name: &str, body: fn(&mut Node) -> anyhow::Result<()>) -> ExitCode {
    let report = |error: &anyhow::Error| tracing::error!(target: logging::ROSOUT_ALONE, "{error:#}");
    match Node::create(name).and_then(|mut node| body(&mut node).inspect_err(report)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // After a hang-up there is no terminal to write to.
            writeln!(std::io::stderr(), "{name}: error: {error:#}").ok();
            ExitCode::FAILURE
        }
    }
}

/// A panic on either thread ends the node, so no one goes on to use the state that it left.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
