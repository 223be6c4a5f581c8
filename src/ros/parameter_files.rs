//! The parameters that the command line gives a node, by ROS's rules for which sections of a file are its own.
//!
//! r2r takes only those under `/**` or the node's exact name, and so misses nested namespaces and other wildcards.

use crate::Result;
use crate::io::config::as_rcl_reads;
use crate::io::config::sections::{Parameters, Section, names_node, sections};
use serde_json::Value;
use std::path::Path;

const EVERY_NODE: &str = "/**";

/// The names that a section can call a node by.
pub(super) struct Names {
    pub namespace: String,
    pub own: String,
    /// That of the node that this one stands in for.
    pub borrowed: Option<&'static str>,
}

impl Names {
    fn full(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace.trim_end_matches('/'))
    }

    fn is_known_to_r2r(&self, key: &str) -> bool {
        [EVERY_NODE, "**", &self.own, &self.full(&self.own)].contains(&key)
    }

    fn is_meant_by(&self, key: &str) -> bool {
        let mut names = self.borrowed.into_iter().chain([self.own.as_str()]);
        names.any(|name| key == name || names_node(key, &self.full(name)))
    }
}

/// Lays the sections that r2r has missed over what it has `found`, where they come later. Later values win.
pub(super) fn complete(found: Parameters, names: &Names, arguments: &[String]) -> Result<Parameters> {
    let mut given = given_sections(arguments)?;
    given.retain(|(key, _)| names.is_meant_by(key));
    // As in rcl, sections with one key are merged at the place of the first.
    let keys: Vec<String> = given.iter().map(|(key, _)| key.clone()).collect();
    given.sort_by_key(|(key, _)| keys.iter().position(|first| first == key));

    let mut parameters = found.clone();
    for (key, section) in given {
        for (name, value) in section {
            // rcl's reading of a value stands wherever it is to be had.
            let by_rcl = || found.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone());
            if let Some(value) = if names.is_known_to_r2r(&key) { by_rcl() } else { Some(as_rcl_reads(value)) } {
                parameters.retain(|(earlier, _)| *earlier != name);
                parameters.push((name, value));
            }
        }
    }
    Ok(parameters)
}

fn given_sections(arguments: &[String]) -> Result<Vec<Section>> {
    let mut given = Vec::new();
    for pair in arguments.windows(2) {
        match (pair[0].as_str(), pair[1].split_once(":=")) {
            // A pipe has nothing left once rcl has read it.
            ("--params-file", _) if Path::new(&pair[1]).is_file() => given.extend(sections(Path::new(&pair[1]))?),
            ("-p" | "--param", Some((name, value))) => {
                let (key, name) = name.split_once(':').unwrap_or((EVERY_NODE, name));
                let value = serde_yaml_ng::from_str(value).unwrap_or(Value::Null);
                given.push((key.to_owned(), vec![(name.to_owned(), value)]));
            }
            _ => {}
        }
    }
    Ok(given)
}
