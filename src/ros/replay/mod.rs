//! `replay_node`: publishes files on the topics that the other nodes take, and ends when all are out.

mod discovery;
mod motion;
mod player;
mod recorded_tf;
mod streams;

use super::node::Node;
use super::parameters::expand_home;
use crate::error::require;
use anyhow::Result;
use player::play;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::path::PathBuf;
use streams::{Clusters, Patches, Points};

const RATES: std::ops::RangeInclusive<f64> = 0.001..=1e6;
const ANSWER_TIMEOUTS: std::ops::RangeInclusive<f64> = 0.001..=1e6;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Points,
    Clusters,
    Patches,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    input: PathBuf,
    kind: Kind,
    topic: String,
    frame_id: String,
    #[serde(deserialize_with = "choice")]
    imu: String,
    imu_from_lidar: String,
    #[serde(deserialize_with = "choice")]
    prior: String,
    detector: String,
    rate: f64,
    lock_step: bool,
    answer_timeout: f64,
    print_answers: bool,
    subscribers: usize,
    r#loop: bool,
    clock: bool,
    tf: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            input: PathBuf::new(),
            kind: Kind::Points,
            topic: String::new(),
            frame_id: String::new(),
            imu: String::new(),
            imu_from_lidar: String::new(),
            prior: String::new(),
            detector: "panda".into(),
            rate: 1.0,
            lock_step: false,
            answer_timeout: 10.0,
            print_answers: false,
            subscribers: 1,
            r#loop: false,
            clock: false,
            tf: true,
        }
    }
}

/// A topic, a file, or `off`, which ROS reads as false.
fn choice<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(false) => Ok("off".into()),
        other => expand_home(&String::deserialize(other).map_err(D::Error::custom)?).map_err(D::Error::custom),
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let settings: Settings = node.settings()?;
    let Settings { input, rate, answer_timeout, .. } = &settings;
    require(!input.as_os_str().is_empty(), "input", input, "a file, a folder or a bag")?;
    require(*rate == 0.0 || RATES.contains(rate), "rate", rate, &format!("0, or within {RATES:?}"))?;
    let is_a_timeout = ANSWER_TIMEOUTS.contains(answer_timeout);
    require(is_a_timeout, "answer_timeout", answer_timeout, &format!("within {ANSWER_TIMEOUTS:?}"))?;
    match settings.kind {
        Kind::Points => play::<Points>(node, &settings),
        Kind::Clusters => play::<Clusters>(node, &settings),
        Kind::Patches => play::<Patches>(node, &settings),
    }
}
