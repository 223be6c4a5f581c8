//! Settings from a YAML file or from ROS parameters: both are dotted names laid over a struct's defaults.

use crate::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::Path;

/// Parameters that only a node has a use for. The command skips them, so that one file serves both.
const NODE_ONLY: [&str; 13] = [
    "use_sim_time",
    "reliability",
    "queue_size",
    "odom_frame",
    "publish_tf",
    "invert_tf",
    "prior_topic",
    "mode",
    "map_path",
    "map_frame",
    "external_odometry",
    "shard.index",
    "shard.count",
];

/// A struct that parameters can fill.
pub(crate) trait Settings: Serialize + DeserializeOwned + Default {}

impl<T: Serialize + DeserializeOwned + Default> Settings for T {}

/// Reads a ROS parameter file, or plain YAML with the same names. Without a file, gives the defaults.
pub(crate) fn load<T: Settings>(path: Option<&Path>) -> Result<T> {
    let Some(path) = path else { return Ok(T::default()) };
    parse(&super::text::read_text(path)?).map_err(|error| Error::file(path, error))
}

pub(crate) fn parse<T: Settings>(yaml: &str) -> Result<T> {
    let document: Value = serde_yaml_ng::from_str(yaml).map_err(|error| Error::Config(error.to_string()))?;
    if !document.is_object() && !document.is_null() {
        return Err(Error::Config("expected lines of the form `name: value`".into()));
    }
    let unwrapped = leaves(document).into_iter().map(|(name, value)| match name.split_once("ros__parameters.") {
        Some((_, inner)) => (inner.to_owned(), value),
        None => (name, value),
    });
    from_parameters(unwrapped.filter(|(name, _)| !NODE_ONLY.contains(&name.as_str())))
}

/// The defaults with `parameters` laid over them. An unknown name or a wrong type is an error that names it.
pub(crate) fn from_parameters<T: Settings>(parameters: impl IntoIterator<Item = (String, Value)>) -> Result<T> {
    let mut settings = T::default();
    let mut tree = serde_json::json!(settings);
    let known: Vec<String> = leaves(tree.clone()).into_iter().map(|(name, _)| name).collect();
    for (name, value) in parameters {
        if !known.contains(&name) {
            let closest = known.iter().min_by_key(|known| strsim::damerau_levenshtein(known, &name));
            let hint = closest.map(|closest| format!("; the closest is `{closest}`")).unwrap_or_default();
            return Err(Error::Config(format!("unknown parameter `{name}`{hint}")));
        }
        *name.split('.').fold(&mut tree, |branch, key| &mut branch[key]) = value;
        settings = T::deserialize(&tree).map_err(|error| Error::Config(format!("parameter `{name}`: {error}")))?;
    }
    Ok(settings)
}

/// Every value in `tree`, under its dotted name.
pub(crate) fn leaves(tree: Value) -> Vec<(String, Value)> {
    let Value::Object(entries) = tree else { return Vec::new() };
    let expand = |(key, value): (String, Value)| match value {
        Value::Object(_) => leaves(value).into_iter().map(|(name, leaf)| (format!("{key}.{name}"), leaf)).collect(),
        _ => vec![(key, value)],
    };
    entries.into_iter().flat_map(expand).collect()
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Outer {
        max_range: f32,
        tree: Tree,
    }

    #[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Tree {
        levels: u32,
    }

    #[test]
    fn ros_and_plain_files_mean_the_same() {
        let expected = Outer { max_range: 5.0, tree: Tree { levels: 2 } };
        let ros = "/**:\n  ros__parameters:\n    max_range: 5\n    tree: {levels: 2}";
        assert_eq!(parse::<Outer>(ros).unwrap(), expected);
        assert_eq!(parse::<Outer>("max_range: 5.0\ntree.levels: 2").unwrap(), expected);
    }

    #[test]
    fn a_byte_order_mark_is_no_fault() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}max_range: 5\r\nshard.index: 2\r\n").unwrap();
        assert_eq!(super::load::<Outer>(Some(file.path())).unwrap().max_range, 5.0);
    }

    #[test]
    fn faults_name_the_parameter() {
        let message = |yaml| parse::<Outer>(yaml).unwrap_err().to_string();
        assert_eq!(message("max_rnage: 1"), "unknown parameter `max_rnage`; the closest is `max_range`");
        assert!(message("tree.levels: -1").starts_with("parameter `tree.levels`:"));
    }
}
