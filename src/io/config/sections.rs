//! A parameter file's sections, and which of them are meant for a node.

use crate::io::text::quoted;
use crate::io::{Parsed, yaml};
use crate::{Error, Result};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use std::collections::HashSet;
use std::path::Path;

const PARAMETERS: &str = "ros__parameters";
const EVERY_NODE: &str = "/**";
/// The longest name, with its namespace or its dotted prefix. ROS allows no more for a node.
const MAX_NAME_BYTES: usize = 255;
const MAX_SECTIONS: usize = 1000;
const MAX_WARNINGS: usize = 10;

/// Values by their dotted names, in the file's order.
pub(crate) type Parameters = Vec<(String, Value)>;
/// The nodes that it is for, as rcl spells them (`robot1/odometry_node`, `/**`), and their parameters.
pub(crate) type Section = (String, Parameters);

/// Unlike a `Value`, it keeps both of two entries with one key.
#[derive(Deserialize)]
#[serde(untagged)]
enum Tree {
    Map(#[serde(deserialize_with = "entries")] Vec<(Value, Tree)>),
    Leaf(Value),
}

fn entries<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<(Value, Tree)>, D::Error> {
    struct Entries;
    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(Value, Tree)>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    deserializer.deserialize_map(Entries)
}

/// The sections of a ROS parameter file, in its order. Plain `name: value` lines are for every node.
pub(crate) fn sections(path: &Path) -> Result<Vec<Section>> {
    let read = |text: &str| {
        let mut sections = Vec::new();
        match serde_yaml_ng::from_str(text).map_err(|error| error.to_string())? {
            Tree::Leaf(Value::Null) => {}
            Tree::Leaf(_) => return Err("expected lines of the form `name: value`".to_owned()),
            tree => flatten(tree, None, "", &mut sections)?,
        }
        Ok(sections)
    };
    read(&yaml::read(path)?).map_err(|cause| Error::file(path, cause))
}

/// `node` is known once `ros__parameters` has been passed. Until then, `name` may turn out to be a node's.
fn flatten(tree: Tree, node: Option<&str>, name: &str, sections: &mut Vec<Section>) -> Parsed<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("the name {} is past the limit of {MAX_NAME_BYTES} bytes", quoted(name)));
    }
    match tree {
        Tree::Map(entries) => entries.into_iter().try_for_each(|(key, branch)| {
            let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            match (node, name) {
                (None, "") if key == PARAMETERS => flatten(branch, Some(EVERY_NODE), "", sections),
                (None, _) if key == PARAMETERS => {
                    flatten(branch, Some(&name.replace('.', "/").replace("//", "/")), "", sections)
                }
                (_, "") => flatten(branch, node, &key, sections),
                _ => flatten(branch, node, &format!("{name}.{key}"), sections),
            }
        }),
        Tree::Leaf(value) => {
            let node = node.unwrap_or(EVERY_NODE);
            let parameter = (!name.is_empty() || !value.is_null()).then(|| (name.to_owned(), value));
            match sections.last_mut() {
                Some((last, parameters)) if last == node => parameters.extend(parameter),
                _ => sections.push((node.to_owned(), parameter.into_iter().collect())),
            }
            if sections.len() > MAX_SECTIONS {
                return Err(format!("the file is past the limit of {MAX_SECTIONS} nodes"));
            }
            Ok(())
        }
    }
}

fn parts(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split('/').filter(|part| !part.is_empty())
}

/// Whether a section is for the node `full_name`. `*` stands for one part of the name, and `**` for any number.
pub(crate) fn names_node(pattern: &str, full_name: &str) -> bool {
    let name: Vec<&str> = parts(full_name).collect();
    // Whether the pattern so far can stand for the first 0, 1, ... parts of the name.
    let mut fits: Vec<bool> = (0..=name.len()).map(|count| count == 0).collect();
    for wanted in parts(pattern) {
        let fits_next = |count: usize| match wanted {
            "**" => fits[..=count].contains(&true),
            _ => count > 0 && fits[count - 1] && (wanted == "*" || wanted == name[count - 1]),
        };
        fits = (0..=name.len()).map(fits_next).collect();
    }
    fits[name.len()]
}

/// The parameters for a command that does the job of `nodes`, the likeliest first. It has no namespace of its own.
pub(super) fn for_command(path: &Path, nodes: &[&str]) -> Result<Parameters> {
    let sections = sections(path)?;
    let patterns: Vec<&str> = sections.iter().map(|(pattern, _)| pattern.as_str()).collect();
    let node = choose_node(&patterns, nodes).map_err(|cause| Error::file(path, cause))?;
    let (own, others): (Vec<_>, Vec<_>) = sections.iter().partition(|(pattern, _)| names_node(pattern, &node));
    let (file, name) = (path.display(), parts(&node).next_back().unwrap_or_default());
    if !nodes.contains(&name) && name != "*" {
        tracing::warn!("{file}: taking the parameters of {}, the only node in it", quoted(&node));
    } else if !others.is_empty() {
        tracing::info!("{file}: leaving out the parameters of {}", list(others.iter().map(|(pattern, _)| &**pattern)));
    }
    let mut seen = HashSet::new();
    for (pattern, parameters) in &own {
        for (name, value) in parameters.iter().filter(|(name, _)| !seen.insert((pattern, name))).take(MAX_WARNINGS) {
            tracing::warn!("{file}: {} is given twice; the later value, {value}, counts", quoted(name));
        }
    }
    Ok(own.into_iter().flat_map(|(_, parameters)| parameters.clone()).collect())
}

/// The full name under which the command reads the file.
fn choose_node(patterns: &[&str], nodes: &[&str]) -> Parsed<String> {
    // The names that `node` has in the namespaces of the patterns whose last part is one of `ends`.
    let placed = |node: &str, ends: &[&str]| -> Vec<String> {
        let place = |pattern: &&str| {
            let mut parts = parts(pattern);
            parts.next_back().filter(|last| ends.contains(last))?;
            Some(parts.filter(|&part| part != "**").chain([node]).map(|part| format!("/{part}")).collect())
        };
        patterns.iter().filter_map(place).collect()
    };
    let usual = nodes.first().copied().unwrap_or("*");
    let named = nodes.iter().map(|node| placed(node, &[node]));
    let renamed = patterns.iter().map(|&pattern| pattern.to_owned()).collect();
    let candidates = named.chain([placed(usual, &["*", "**"]), renamed]).find(|names| !names.is_empty());
    let (mut candidates, at_root) = (candidates.unwrap_or_default(), |name: &&String| parts(name).count() == 1);
    candidates.sort();
    candidates.dedup();
    let is_own = |name: &&String| parts(name).next_back().is_some_and(|last| last == usual || nodes.contains(&last));
    match (candidates.as_slice(), candidates.iter().filter(is_own).find(at_root)) {
        ([], _) => Ok(format!("/{usual}")),
        ([node], _) | (_, Some(node)) => Ok(node.clone()),
        _ => Err(format!(
            "it has parameters for {}, and which to take is unclear; keep one of them, or rename it to `{}`",
            list(candidates.iter().map(String::as_str)),
            nodes.first().unwrap_or(&EVERY_NODE)
        )),
    }
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(quoted).collect::<Vec<_>>().join(", ")
}
