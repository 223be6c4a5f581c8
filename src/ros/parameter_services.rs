//! The services behind `ros2 param`, on values that never change.
//!
//! r2r has its own, but they panic and stay silent for good once a reply cannot be delivered, which a caller that is
//! still being discovered brings about.

use super::node::{Node, respond};
use anyhow::Result;
use r2r::WrappedServiceTypeSupport;
use r2r::rcl_interfaces::msg::{
    ListParametersResult, Parameter, ParameterDescriptor, ParameterType, ParameterValue, SetParametersResult,
};
use r2r::rcl_interfaces::srv::{
    DescribeParameters, GetParameterTypes, GetParameters, ListParameters, SetParameters, SetParametersAtomically,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) fn serve(node: &mut Node, parameters: Vec<(String, Value)>) -> Result<()> {
    let values = &Arc::new(Values(parameters.into_iter().map(|(name, value)| (name, to_message(&value))).collect()));
    offer::<ListParameters::Service>(node, "~/list_parameters", values, |values, request| ListParameters::Response {
        result: values.list(&request.prefixes, request.depth),
    })?;
    offer::<GetParameters::Service>(node, "~/get_parameters", values, |values, request| GetParameters::Response {
        values: request.names.iter().map(|name| values.get(name)).collect(),
    })?;
    offer::<GetParameterTypes::Service>(node, "~/get_parameter_types", values, |values, request| {
        GetParameterTypes::Response { types: request.names.iter().map(|name| values.get(name).type_).collect() }
    })?;
    offer::<DescribeParameters::Service>(node, "~/describe_parameters", values, |values, request| {
        DescribeParameters::Response { descriptors: request.names.iter().map(|name| values.describe(name)).collect() }
    })?;
    offer::<SetParameters::Service>(node, "~/set_parameters", values, |values, request| SetParameters::Response {
        results: request.parameters.chunks(1).map(|one| values.refuse_changes(one)).collect(),
    })?;
    offer::<SetParametersAtomically::Service>(node, "~/set_parameters_atomically", values, |values, request| {
        SetParametersAtomically::Response { result: values.refuse_changes(&request.parameters) }
    })
}

fn offer<T: WrappedServiceTypeSupport + 'static>(
    node: &mut Node,
    name: &str,
    values: &Arc<Values>,
    answer: fn(&Values, &T::Request) -> T::Response,
) -> Result<()> {
    let values = values.clone();
    node.service::<T>(name, move |request| {
        let response = answer(&values, &request.message);
        respond(request, response);
    })
}

struct Values(BTreeMap<String, ParameterValue>);

impl Values {
    fn get(&self, name: &str) -> ParameterValue {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn describe(&self, name: &str) -> ParameterDescriptor {
        ParameterDescriptor { name: name.into(), type_: self.get(name).type_, read_only: true, ..Default::default() }
    }

    /// The names at most `depth` levels (0: any number) below one of `prefixes`, or below the root if there are none.
    fn list(&self, prefixes: &[String], depth: u64) -> ListParametersResult {
        let is_near = |below: &str| depth == 0 || (below.matches('.').count() as u64) < depth;
        let is_under = |name: &str, prefix: &str| {
            name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.').is_some_and(is_near))
        };
        let is_listed = |name: &&String| match prefixes {
            [] => is_near(name),
            _ => prefixes.iter().any(|prefix| is_under(name, prefix)),
        };
        let names: Vec<String> = self.0.keys().filter(is_listed).cloned().collect();
        let groups: BTreeSet<&str> = names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0)).collect();
        ListParametersResult { prefixes: groups.into_iter().map(String::from).collect(), names }
    }

    fn refuse_changes(&self, wanted: &[Parameter]) -> SetParametersResult {
        let change = wanted.iter().find(|wanted| self.0.get(&wanted.name) != Some(&wanted.value));
        let reason = change.map(|Parameter { name, .. }| match self.0.contains_key(name) {
            true => format!("parameters are read at the start; restart the node to change `{name}`"),
            false => format!("unknown parameter `{name}`"),
        });
        SetParametersResult { successful: reason.is_none(), reason: reason.unwrap_or_default() }
    }
}

/// The message has a field for each type. The first that can hold the value takes it.
fn to_message(value: &Value) -> ParameterValue {
    fn fill<T: DeserializeOwned>(field: &mut T, value: &Value) -> bool {
        T::deserialize(value).map(|typed| *field = typed).is_ok()
    }
    let mut message = ParameterValue::default();
    message.type_ = if fill(&mut message.bool_value, value) {
        ParameterType::PARAMETER_BOOL as u8
    } else if fill(&mut message.integer_value, value) {
        ParameterType::PARAMETER_INTEGER as u8
    } else if fill(&mut message.double_value, value) {
        ParameterType::PARAMETER_DOUBLE as u8
    } else if fill(&mut message.string_value, value) {
        ParameterType::PARAMETER_STRING as u8
    } else if fill(&mut message.integer_array_value, value) {
        ParameterType::PARAMETER_INTEGER_ARRAY as u8
    } else if fill(&mut message.double_array_value, value) {
        ParameterType::PARAMETER_DOUBLE_ARRAY as u8
    } else {
        ParameterType::PARAMETER_NOT_SET as u8
    };
    message
}
