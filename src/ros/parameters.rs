//! ROS parameters as a settings struct. They are read once, at the start.

use super::lock;
use crate::Error;
use crate::io::config::{self, Settings};
use futures::future::BoxFuture;
use r2r::indexmap::IndexMap;
use r2r::{Parameter, ParameterValue, RosParams};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

const USE_SIM_TIME: &str = "use_sim_time";

pub(super) struct Parameters<T> {
    pub settings: T,
    pub use_sim_time: bool,
    /// Answers `ros2 param`.
    pub services: BoxFuture<'static, ()>,
}

/// What the node was started with.
pub(super) fn read<T: Settings>(node: &mut r2r::Node) -> anyhow::Result<Parameters<T>> {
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
    let mut leaves = config::leaves(serde_json::from_str(&serde_json::to_string(&settings)?)?);
    leaves.push((USE_SIM_TIME.into(), use_sim_time.into()));
    let values: IndexMap<_, _> = leaves.into_iter().map(|(name, value)| (name, to_ros(value))).collect();
    let (services, _changes) = node.make_derived_parameter_handler(Arc::new(Mutex::new(ReadOnly(values.clone()))))?;
    // Declared only now, so that r2r does not see `use_sim_time` and follow `/clock` as well as the node.
    lock(&node.params).extend(values.into_iter().map(|(name, value)| (name, Parameter::new(value))));
    Ok(Parameters { settings, use_sim_time, services: Box::pin(services) })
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

fn to_ros(value: Value) -> ParameterValue {
    use serde::Deserialize;
    (bool::deserialize(&value).map(ParameterValue::Bool))
        .or_else(|_| i64::deserialize(&value).map(ParameterValue::Integer))
        .or_else(|_| f64::deserialize(&value).map(ParameterValue::Double))
        .or_else(|_| String::deserialize(&value).map(ParameterValue::String))
        .or_else(|_| Vec::deserialize(&value).map(ParameterValue::IntegerArray))
        .or_else(|_| Vec::deserialize(&value).map(ParameterValue::DoubleArray))
        .unwrap_or(ParameterValue::NotSet)
}

/// Refuses changes, which r2r would otherwise accept without any effect.
struct ReadOnly(IndexMap<String, ParameterValue>);

impl RosParams for ReadOnly {
    fn register_parameters(
        &mut self,
        _: &str,
        _: Option<Parameter>,
        _: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        Ok(())
    }

    fn get_parameter(&mut self, name: &str) -> r2r::Result<ParameterValue> {
        self.0.get(name).cloned().ok_or_else(|| r2r::Error::InvalidParameterName { name: name.into() })
    }

    fn set_parameter(&mut self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.check_parameter(name, value)
    }

    fn check_parameter(&self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        if self.0.get(name) == Some(value) {
            return Ok(());
        }
        let msg = "parameters are read at the start; restart the node to change one".into();
        Err(r2r::Error::ParameterValueConv { name: name.into(), msg })
    }
}
