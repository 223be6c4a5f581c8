//! ROS parameters as a settings struct. They are read once, at the start.

use super::parameter_files::{self, Names};
use super::{kiss_icp, lock, node};
use crate::Error;
use crate::io::config::{self, Settings};
use anyhow::Context;
use r2r::ParameterValue;
use serde_json::{Value, json};

const USE_SIM_TIME: &str = "use_sim_time";
/// When true, KISS-ICP's section of a file counts too, with its names for the parameters.
const KISS_ICP_NAMES: &str = "kiss_icp_names";
/// `defaults.NAME` holds only where nothing sets `NAME`: for a launch file's own defaults.
const DEFAULTS: &str = "defaults.";
const PATHS: [&str; 5] = ["map_path", "input", "imu_from_lidar", "template", "detector"];

pub(super) struct Parameters<T> {
    pub settings: T,
    pub use_sim_time: bool,
    /// Every parameter by its dotted name, the defaults included.
    pub values: Vec<(String, Value)>,
}

/// What the node was started with.
pub(super) fn read<T: Settings>(node: &r2r::Node) -> anyhow::Result<Parameters<T>> {
    let found = std::mem::take(&mut *lock(&node.params)).into_iter();
    let found = found.map(|(name, parameter)| Ok((name.clone(), to_json(&name, parameter.value)?)));
    let mut found = found.collect::<crate::Result<Vec<_>>>()?;
    let is_kiss_icp = take_switch(&mut found, KISS_ICP_NAMES)?;
    let names =
        Names { namespace: node.namespace()?, own: node.name()?, borrowed: is_kiss_icp.then_some(kiss_icp::NODE) };
    let mut given = parameter_files::complete(found, &names, &node::arguments())?;
    if is_kiss_icp {
        given = given.into_iter().filter_map(kiss_icp::translate).collect();
    }
    given.sort_by_key(|(name, _)| !name.starts_with(DEFAULTS));
    for (name, value) in &mut given {
        *name = name.trim_start_matches(DEFAULTS).to_owned();
        if let (Value::String(path), true) = (value, PATHS.contains(&name.as_str())) {
            *path = expand_home(path).with_context(|| format!("parameter `{name}`"))?;
        }
    }
    let use_sim_time = take_switch(&mut given, USE_SIM_TIME)?;
    let settings: T = config::from_parameters(given)?;

    // By way of text, so that an f32 of 0.1 is shown as 0.1.
    let mut values = config::leaves(serde_json::from_str(&serde_json::to_string(&settings)?)?);
    values.push((USE_SIM_TIME.into(), use_sim_time.into()));
    Ok(Parameters { settings, use_sim_time, values })
}

/// Removes a parameter that is not among the settings. It is false unless given.
fn take_switch(given: &mut Vec<(String, Value)>, name: &str) -> anyhow::Result<bool> {
    match given.extract_if(.., |(other, _)| other == name).last() {
        None => Ok(false),
        Some((_, Value::Bool(value))) => Ok(value),
        Some((_, other)) => anyhow::bail!("parameter `{name}` is {other}; it must be true or false"),
    }
}

/// A shell leaves `~` alone after `:=` and in a service call, so the node has to know it.
pub(super) fn expand_home(path: &str) -> anyhow::Result<String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    let remedy = "give the whole path";
    anyhow::ensure!(rest.is_empty() || rest.starts_with('/'), "{path}: only `~/` is understood; {remedy}");
    let home = std::env::home_dir().with_context(|| format!("{path}: there is no home folder; {remedy}"))?;
    Ok(format!("{}{rest}", home.display()))
}

fn to_json(name: &str, value: ParameterValue) -> crate::Result<Value> {
    Ok(match value {
        ParameterValue::NotSet => Value::Null,
        // JSON would turn it into null, which means "not given".
        ParameterValue::Double(value) if !value.is_finite() => {
            return Err(Error::Config(format!("parameter `{name}` is {value}; it must be finite")));
        }
        ParameterValue::Bool(value) => json!(value),
        ParameterValue::Integer(value) => json!(value),
        ParameterValue::Double(value) => json!(value),
        ParameterValue::String(value) => json!(value),
        ParameterValue::BoolArray(values) => json!(values),
        ParameterValue::ByteArray(values) => json!(values),
        ParameterValue::IntegerArray(values) => json!(values),
        ParameterValue::DoubleArray(values) => json!(values),
        ParameterValue::StringArray(values) => json!(values),
    })
}
