//! Which column of a table holds what.

use super::ReadOptions;
use crate::io::Parsed;
use crate::io::text::quoted;
use crate::tracking::Unit;
use std::path::Path;

/// The columns that are taken for amplitudes, the likeliest first.
pub(crate) const AMPLITUDE_NAMES: [&str; 5] = ["amplitude", "adc", "q", "charge", "intensity"];
/// An event's column is named by one of these words, the likeliest first, with one of the affixes.
const EVENT_WORDS: [&str; 4] = ["event", "evt", "ev", "entry"];
/// Events are numbered afresh in each of these.
const RUN_WORDS: [&str; 2] = ["run", "subrun"];
const PREFIXES: [&str; 3] = ["", "i", "f"];
const SUFFIXES: [&str; 10] = ["", "id", "number", "no", "nr", "num", "nb", "index", "idx", "counter"];
/// A column with one of these in its name may well part events, but is not taken without being asked for.
const EVENT_HINTS: [&str; 11] =
    ["event", "evt", "evn", "entry", "run", "lumi", "trig", "spill", "frame", "collision", "file"];
const MAX_COLUMNS: usize = 4096;
/// The second set is that of ALICE's open data.
const POSITION_NAMES: [[&str; 3]; 5] =
    [["x", "y", "z"], ["fV.fX", "fV.fY", "fV.fZ"], ["r", "phi", "z"], ["rho", "phi", "z"], ["radius", "phi", "z"]];
/// A cluster's errors are named by one of these words, before or after the direction.
const ERROR_WORDS: [&str; 3] = ["sigma", "error", "err"];
const ACROSS_ROW: [&str; 2] = ["rphi", "xy"];
const ANGLE_UNITS: [(&str, Angle); 4] =
    [("rad", Angle::Radians), ("deg", Angle::Degrees), ("degrees", Angle::Degrees), ("°", Angle::Degrees)];
const UNITS: [Unit; 3] = [Unit::Mm, Unit::Cm, Unit::M];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Angle {
    Radians,
    Degrees,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Columns {
    pub names: Vec<String>,
    pub position: [usize; 3],
    /// The unit of φ, where the position is r, φ and z.
    pub angle: Option<Angle>,
    /// The columns that together tell events apart. None where the file is one event.
    pub event: Vec<usize>,
    /// How many of the first of those hold a run that nobody asked for.
    pub runs: usize,
    pub amplitude: Option<usize>,
    /// Across the pad row, and in z.
    pub errors: Option<[usize; 2]>,
    /// The file's columns that cannot be read, each with the reason.
    pub left_out: Vec<String>,
}

impl Columns {
    pub fn new(names: Vec<String>, options: &ReadOptions) -> Parsed<Self> {
        let position = find_position(&names, options).ok_or_else(|| {
            let wanted = options.columns.as_ref().map_or("x, y and z".into(), |wanted| wanted.join(", "));
            format!(
                "there are no columns {wanted}, only {}; name the coordinates with the setting `columns` = X,Y,Z",
                list(&names)
            )
        })?;
        let (event, runs) = match &options.event {
            Some(wanted) => (wanted.iter().map(|name| require(&names, name)).collect::<Parsed<_>>()?, 0),
            None => find_event(&names, position),
        };
        if let Some(&column) = event.iter().find(|column| position.contains(column)) {
            return Err(format!("column {} cannot be both a coordinate and the event", quoted(&names[column])));
        }
        for &column in position.iter().chain(&event) {
            if names.iter().filter(|name| **name == names[column]).count() > 1 {
                return Err(format!("two columns are named {}; rename one", quoted(&names[column])));
            }
        }
        let errors = match options.errors.as_deref() {
            None => find_errors(&names),
            Some([]) => None,
            Some([across, z]) => Some([require(&names, across)?, require(&names, z)?]),
            Some(_) => return Err("the setting `errors` takes two columns, for rφ and for z, or none".into()),
        };
        for name in position.iter().chain(errors.iter().flatten()).map(|&column| &names[column]) {
            if let Some((stated, expected)) = options.unit.and_then(|unit| unit_conflict(name, unit)) {
                return Err(format!(
                    "column {} is in {stated}, not {expected}; give the setting `unit` = {stated}",
                    quoted(name)
                ));
            }
        }
        let amplitude = match &options.amplitude {
            Some(name) => Some(require(&names, name)?),
            None => AMPLITUDE_NAMES.iter().find_map(|name| find(&names, name)),
        };
        let angle = angle_of(&names[position[1]]);
        Ok(Self { names, position, angle, event, runs, amplitude, errors, left_out: Vec::new() })
    }

    /// The columns that are read as numbers.
    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        self.position.into_iter().chain(self.amplitude).chain(self.errors.into_iter().flatten())
    }

    /// Says which columns were taken. A user who `has_chosen_errors` needs no advice on those.
    pub fn log(&self, path: &Path, has_chosen_errors: bool) {
        let named =
            |columns: &[usize]| list(&columns.iter().map(|&column| self.names[column].clone()).collect::<Vec<_>>());
        let or_none = |columns: &[usize]| if columns.is_empty() { "none".to_owned() } else { named(columns) };
        let (file, event, amplitude) = (path.display(), or_none(&self.event), or_none(self.amplitude.as_slice()));
        let (axes, position) = (if self.angle.is_some() { "r, φ, z" } else { "x, y, z" }, named(&self.position));
        let errors = self.errors.map(|pair| format!("; errors = {}", named(&pair))).unwrap_or_default();
        tracing::info!("{file}: columns: {axes} = {position}; event = {event}; amplitude = {amplitude}{errors}");
        if let Some(warning) = unused_errors(&self.names).filter(|_| !has_chosen_errors) {
            tracing::warn!("{file}: {warning}; name another pair with the setting `errors`");
        }
        if !self.left_out.is_empty() {
            tracing::warn!("{file}: these columns are left out: {}", self.left_out.join(", "));
        }
    }

    /// The columns that were not taken for the event's, though their names suggest it.
    pub fn hints(&self) -> impl Iterator<Item = usize> {
        let is_hint = |name: String| EVENT_HINTS.iter().any(|hint| name.contains(hint)) && name != "subentry";
        self.others().filter(move |column| !self.event.contains(column) && is_hint(key(&self.names[*column])))
    }

    /// The columns other than the event, x, y and z.
    pub fn others(&self) -> impl Iterator<Item = usize> {
        let names_event = |column: &usize| self.event[self.runs..] == [*column];
        let cartesian = &self.position[if self.angle.is_some() { 2 } else { 0 }..];
        (0..self.names.len()).filter(move |column| !cartesian.contains(column) && !names_event(column))
    }
}

pub(super) fn check_count(columns: usize) -> Parsed<()> {
    if columns > MAX_COLUMNS {
        return Err(format!("{columns} columns are past the limit of {MAX_COLUMNS}; put each cluster on its own row"));
    }
    Ok(())
}

/// The columns of any runs and of the event, and how many are runs.
fn find_event(names: &[String], position: [usize; 3]) -> (Vec<usize>, usize) {
    let keys: Vec<String> = names.iter().map(|name| key(name)).collect();
    let named = |word: &str| {
        let mut spellings = PREFIXES.iter().flat_map(|prefix| SUFFIXES.map(|suffix| format!("{prefix}{word}{suffix}")));
        let found = spellings.find_map(|spelling| keys.iter().position(|key| *key == spelling));
        // `eV` is a unit.
        found.filter(|column| !position.contains(column) && names[*column] != "eV")
    };
    let Some(event) = EVENT_WORDS.into_iter().find_map(named) else { return (Vec::new(), 0) };
    let runs: Vec<usize> = RUN_WORDS.into_iter().filter_map(named).collect();
    ([&runs[..], &[event]].concat(), runs.len())
}

/// The columns of the errors across the pad row and in z.
pub(crate) fn find_errors(names: &[String]) -> Option<[usize; 2]> {
    Some([ACROSS_ROW.into_iter().find_map(|across| find_error(names, across))?, find_error(names, "z")?])
}

/// A warning, where there is no such pair but a column is named as an error all the same.
pub(crate) fn unused_errors(names: &[String]) -> Option<String> {
    let directions = ACROSS_ROW.into_iter().chain(["x", "y", "z", "r", "phi"]);
    let named: Vec<String> = directions.filter_map(|along| Some(names[find_error(names, along)?].clone())).collect();
    (!named.is_empty() && find_errors(names).is_none()).then(|| {
        format!("the detector's errors are used, not {}: a cluster needs both `sigma_rphi` and `sigma_z`", list(&named))
    })
}

fn find_error(names: &[String], direction: &str) -> Option<usize> {
    let spellings = |word| [format!("{word}{direction}"), format!("{direction}{word}")];
    ERROR_WORDS.into_iter().flat_map(spellings).find_map(|spelling| find(names, &spelling))
}

/// The unit of a coordinate that is named as φ.
fn angle_of(name: &str) -> Option<Angle> {
    let (key, unit) = (key(name), split_angle_unit(name).1);
    (key.starts_with("phi") || key.ends_with("phi")).then(|| unit.unwrap_or(Angle::Radians))
}

/// Whether a name says something other than "x, y and z in this order" about a table.
pub(super) fn is_telling(name: &str) -> bool {
    ["r", "rho", "phi", "theta", "eta", "event", "evt"].contains(&key(name).as_str())
}

fn key(name: &str) -> String {
    let letters = |name: &str| -> String {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .collect::<String>()
            .replace('φ', "phi")
    };
    // `x_rad` is no angle.
    Some(letters(split_angle_unit(name).0))
        .filter(|key| key.ends_with("phi"))
        .unwrap_or_else(|| letters(split_unit(name).0))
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
    let loosely = key(wanted);
    names.iter().position(|name| name == wanted).or_else(|| names.iter().position(|name| key(name) == loosely))
}

pub(super) fn require(names: &[String], wanted: &str) -> Parsed<usize> {
    find(names, wanted).ok_or_else(|| format!("there is no column {}, only {}", quoted(wanted), list(names)))
}

pub(super) fn list(names: &[String]) -> String {
    names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

/// The symbols of the unit that a name states and of the `expected` one, if they differ.
pub(crate) fn unit_conflict(name: &str, expected: Unit) -> Option<(&'static str, &'static str)> {
    split_unit(name).1.filter(|stated| *stated != expected).map(|stated| (stated.symbol(), expected.symbol()))
}

fn split_unit(name: &str) -> (&str, Option<Unit>) {
    split_suffix(name, UNITS.map(|unit| (unit.symbol(), unit)))
}

fn split_angle_unit(name: &str) -> (&str, Option<Angle>) {
    split_suffix(name, ANGLE_UNITS)
}

/// `x [mm]`, `x (mm)`, `x/mm` and `x_mm` as the name and the unit.
fn split_suffix<'a, T, const N: usize>(name: &'a str, units: [(&str, T); N]) -> (&'a str, Option<T>) {
    let (stem, suffix) = name.trim_end_matches([']', ')']).rsplit_once(['[', '(', '/', '_', ' ']).unwrap_or_default();
    match units.into_iter().find(|(symbol, _)| suffix.eq_ignore_ascii_case(symbol)) {
        Some((_, unit)) => (stem, Some(unit)),
        None => (name, None),
    }
}
