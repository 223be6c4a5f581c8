//! ROS parameters as a settings struct. They are read once, at the start.

use super::lock;
use crate::Error;
use crate::io::config::{self, Settings};
use anyhow::Context;
use r2r::ParameterValue;
use serde_json::{Value, json};

const USE_SIM_TIME: &str = "use_sim_time";

pub(super) struct Parameters<T> {
    pub settings: T,
    pub use_sim_time: bool,
    /// Every parameter by its dotted name, the defaults included.
    pub values: Vec<(String, Value)>,
}

/// What the node was started with.
pub(super) fn read<T: Settings>(node: &r2r::Node) -> anyhow::Result<Parameters<T>> {
    let mut given = std::mem::take(&mut *lock(&node.params));
    let use_sim_time = match given.shift_remove(USE_SIM_TIME).map(|given| given.value) {
        None => false,
        Some(ParameterValue::Bool(value)) => value,
        Some(other) => {
            anyhow::bail!("parameter `{USE_SIM_TIME}` is of type {}; it must be true or false", other.type_name())
        }
    };
    let given = given.into_iter().map(|(name, parameter)| Ok((name.clone(), to_json(&name, parameter.value)?)));
    let settings: T = config::from_parameters(given.collect::<crate::Result<Vec<_>>>()?)?;

    // By way of text, so that an f32 of 0.1 is shown as 0.1.
    let mut values = config::leaves(serde_json::from_str(&serde_json::to_string(&settings)?)?);
    values.push((USE_SIM_TIME.into(), use_sim_time.into()));
    Ok(Parameters { settings, use_sim_time, values })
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
