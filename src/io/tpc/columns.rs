//! Which column of a table holds what.

use super::ReadOptions;
use crate::io::Parsed;
use crate::io::text::quoted;
use crate::tracking::Unit;

/// The columns that are taken for amplitudes, the likeliest first.
pub(crate) const AMPLITUDE_NAMES: [&str; 5] = ["amplitude", "adc", "q", "charge", "intensity"];
const EVENT_NAMES: [&str; 4] = ["event", "eventid", "eventnumber", "evt"];
/// The second set is that of ALICE's open data.
const POSITION_NAMES: [[&str; 3]; 2] = [["x", "y", "z"], ["fV.fX", "fV.fY", "fV.fZ"]];
const UNITS: [Unit; 3] = [Unit::Mm, Unit::Cm, Unit::M];

#[derive(Clone, Debug, Default)]
pub(super) struct Columns {
    pub names: Vec<String>,
    pub position: [usize; 3],
    pub event: Option<usize>,
    pub amplitude: Option<usize>,
}

impl Columns {
    pub fn new(names: Vec<String>, options: &ReadOptions) -> Parsed<Self> {
        let position = find_position(&names, options).ok_or_else(|| {
            let wanted = options.columns.as_ref().map_or("x, y and z".into(), |wanted| wanted.join(", "));
            format!("there are no columns {wanted}, only {}; name the coordinates with --columns X,Y,Z", list(&names))
        })?;
        let event = EVENT_NAMES.iter().find_map(|name| find(&names, name));
        for column in position.into_iter().chain(event) {
            if names.iter().filter(|name| **name == names[column]).count() > 1 {
                return Err(format!("two columns are named {}; rename one", quoted(&names[column])));
            }
        }
        for name in position.map(|column| &names[column]) {
            if let (Some(stated), Some(expected)) = (split_unit(name).1, options.unit)
                && stated != expected
            {
                let (stated, expected) = (stated.symbol(), expected.symbol());
                return Err(format!("column {} is in {stated}, not {expected}; give --unit {stated}", quoted(name)));
            }
        }
        let amplitude = match &options.amplitude {
            Some(name) => Some(require(&names, name)?),
            None => AMPLITUDE_NAMES.iter().find_map(|name| find(&names, name)),
        };
        Ok(Self { names, position, event, amplitude })
    }

    /// The columns other than the event and the position.
    pub fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(|column| !self.position.contains(column) && self.event != Some(*column))
    }
}

pub(super) fn find_position(names: &[String], options: &ReadOptions) -> Option<[usize; 3]> {
    let find_all = |[x, y, z]: [&str; 3]| Some([find(names, x)?, find(names, y)?, find(names, z)?]);
    match &options.columns {
        Some([x, y, z]) => find_all([x, y, z]),
        None => POSITION_NAMES.into_iter().find_map(find_all),
    }
}

/// The column of this name; failing that, one that differs only in case, punctuation or a unit.
pub(super) fn find(names: &[String], wanted: &str) -> Option<usize> {
    let key = |name: &str| -> String {
        split_unit(name).0.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    names.iter().position(|name| name == wanted).or_else(|| names.iter().position(|name| key(name) == key(wanted)))
}

pub(super) fn require(names: &[String], wanted: &str) -> Parsed<usize> {
    find(names, wanted).ok_or_else(|| format!("there is no column {}, only {}", quoted(wanted), list(names)))
}

pub(super) fn list(names: &[String]) -> String {
    names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

/// `x [mm]`, `x (mm)`, `x/mm` and `x_mm` as the name and the unit.
fn split_unit(name: &str) -> (&str, Option<Unit>) {
    let (stem, suffix) = name.trim_end_matches([']', ')']).rsplit_once(['[', '(', '/', '_', ' ']).unwrap_or_default();
    match UNITS.into_iter().find(|unit| suffix.eq_ignore_ascii_case(unit.symbol())) {
        Some(unit) => (stem, Some(unit)),
        None => (name, None),
    }
}
