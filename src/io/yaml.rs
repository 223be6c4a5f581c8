//! YAML text that is safe to parse. Nesting and aliases can make a small file take minutes or gigabytes.

use super::{Parsed, text};
use crate::{Error, Result};
use libyaml_safer::{EventData, Parser};
use std::collections::HashMap;
use std::path::Path;

const MAX_DEPTH: usize = 32;
/// With every alias written out, as for [`text::MAX_WHOLE_BYTES`].
const MAX_VALUES: usize = 200_000;
/// The parser compares each with all the others before it gives anything to count.
const MAX_TAG_DIRECTIVES: usize = 100;

/// The text of a YAML file that is within the limits.
pub(crate) fn read(path: &Path) -> Result<String> {
    let yaml = text::read_text(path)?;
    check(&yaml).map_err(|cause| Error::file(path, cause))?;
    Ok(yaml)
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

/// Streams through the text, so that it stops as soon as a limit is passed.
fn check(yaml: &str) -> Parsed<()> {
    if yaml.matches("%TAG").count() > MAX_TAG_DIRECTIVES {
        return Err(format!("it is past the limit of {MAX_TAG_DIRECTIVES} %TAG lines"));
    }
    // The parser wants the last line ended.
    let mut input = std::io::Read::chain(yaml.as_bytes(), &b"\n"[..]);
    let mut parser = Parser::new();
    parser.set_input(&mut input);
    let (mut total, mut anchored) = (Size::default(), HashMap::new());
    // The anchor of each open list or map, and the total at its start.
    let mut open: Vec<(Option<String>, Size)> = Vec::new();
    for event in parser {
        let event = event.map_err(|error| error.to_string())?;
        let added = match event.data {
            EventData::SequenceStart { anchor, tag, .. } | EventData::MappingStart { anchor, tag, .. } => {
                open.push((anchor, total));
                Size { values: 1, bytes: tag.map_or(0, |tag| tag.len()) }
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                if let Some((Some(anchor), start)) = open.pop() {
                    anchored
                        .insert(anchor, Size { values: total.values - start.values, bytes: total.bytes - start.bytes });
                }
                continue;
            }
            EventData::Scalar { anchor, value, tag, .. } => {
                let size = Size { values: 1, bytes: value.len() + tag.map_or(0, |tag| tag.len()) };
                anchored.extend(anchor.map(|anchor| (anchor, size)));
                size
            }
            EventData::Alias { anchor } if open.iter().any(|(name, _)| name.as_ref() == Some(&anchor)) => {
                return Err(format!("the alias {} lies inside its own anchor", text::quoted(&anchor)));
            }
            EventData::Alias { anchor } => anchored.get(&anchor).copied().unwrap_or_default(),
            _ => continue,
        };
        total = Size { values: total.values + added.values, bytes: total.bytes + added.bytes };
        let line = event.start_mark.line + 1;
        if open.len() > MAX_DEPTH {
            return Err(format!("line {line} is nested past the limit of {MAX_DEPTH} levels"));
        }
        if total.values > MAX_VALUES || total.bytes as u64 > text::MAX_WHOLE_BYTES {
            return Err(format!(
                "with its aliases written out, line {line} is past the limit of {MAX_VALUES} values or {} MiB",
                text::MAX_WHOLE_BYTES >> 20
            ));
        }
    }
    Ok(())
}
