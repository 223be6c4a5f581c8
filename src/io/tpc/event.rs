//! One event: its clusters, and the cells that they came from.

use super::columns::{self, Angle, Columns};
use super::rows::Place;
use super::values::{Column, Kind, Texts, Values, number};
use crate::cloud::Point;
use crate::io::Parsed;
use crate::io::text::quoted;
use crate::{Error, Result};
use rayon::prelude::*;
use std::borrow::Cow;
use std::path::PathBuf;

/// A full turn, with room for a chamber whose angles run on past their seam.
const MAX_RADIANS: f32 = 7.0;
const ROWS_A_TASK: usize = 2048;

/// The clusters of one event, in the order and the unit of their file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Event {
    /// The values in the event columns, joined by `_`; or else the file's name up to its first dot, with the entry's
    /// number where it has several of lists; or a message's stamp in seconds.
    pub name: String,
    /// x, y and z, also where the file has r, φ and z. A null, an empty cell or R's `NA` gives NaN.
    pub clusters: Vec<Point>,
    /// One for each cluster, where the input has them.
    pub amplitudes: Option<Vec<f32>>,
    /// Each cluster's σ across its pad row (rφ) and in z, in the clusters' unit, where the input has them. All are
    /// positive and finite: a cluster without a finite position needs none in the file, and gets 1.
    pub errors: Option<Vec<[f32; 2]>>,
    pub(crate) path: PathBuf,
    /// A bag's message that could not be read. It has no clusters.
    pub(crate) is_damaged: bool,
    pub(super) columns: Columns,
    /// The lists that are not as long as the coordinates', and so were taken as nulls.
    pub(super) uneven: Vec<usize>,
    /// All rows of a text table, end to end.
    rows: Texts,
    /// Or each column of a file that has types.
    typed: Vec<Column>,
}

impl Event {
    /// An event without columns.
    pub(super) fn named(name: String, path: PathBuf) -> Self {
        Self { name, path, ..Self::default() }
    }

    /// An event without rows.
    pub(super) fn with_columns(self, columns: Columns) -> Self {
        let (amplitudes, errors) = (columns.amplitude.map(|_| Vec::new()), columns.errors.map(|_| Vec::new()));
        Self { columns, amplitudes, errors, ..self }
    }

    /// About what it takes in memory.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.clusters[..]) + self.rows.bytes() + self.typed.iter().map(Column::bytes).sum::<usize>()
    }

    /// `None` for a column of a text table.
    pub(super) fn kind(&self, column: usize) -> Option<Kind> {
        self.typed.get(column).map(Column::kind)
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> Cow<'_, str> {
        match self.typed.get(column) {
            Some(values) => values.text(row),
            None => self.rows[row * self.columns.names.len() + column].into(),
        }
    }

    pub(super) fn values(&self, column: usize) -> Column {
        let of_text = || Values::Text((0..self.clusters.len()).map(|row| self.cell(row, column)).collect()).into();
        self.typed.get(column).cloned().unwrap_or_else(of_text)
    }

    pub(crate) fn column(&self, name: &str) -> Result<usize> {
        columns::require(&self.columns.names, name).map_err(|cause| Error::file(&self.path, cause))
    }

    /// Warns if a column that is named like an event's changes within this one, and says whether it did.
    pub(super) fn warn_if_merged(&self) -> bool {
        let Some(column) = self.columns.hints().find(|&column| self.varies(column)) else { return false };
        let (file, event, name) = (self.path.display(), quoted(&self.name), quoted(&self.columns.names[column]));
        tracing::warn!(
            "{file}: {name} changes within event {event}; if it tells events apart, add it with the setting `event`"
        );
        true
    }

    /// Warns of lists that were taken as nulls, and says whether it did.
    pub(super) fn warn_if_uneven(&self) -> bool {
        let names: Vec<String> = self.uneven.iter().map(|&column| self.columns.names[column].clone()).collect();
        if !names.is_empty() {
            let (file, names) = (self.path.display(), columns::list(&names));
            tracing::warn!("{file}: where {names} do not hold a value for each cluster, their cells are left empty");
        }
        !names.is_empty()
    }

    fn varies(&self, column: usize) -> bool {
        match self.typed.get(column) {
            Some(values) => values.run_end(0) < values.len(),
            None => (1..self.clusters.len()).any(|row| self.cell(row, column) != self.cell(0, column)),
        }
    }

    /// The row becomes a cluster in [`parse`](Self::parse).
    pub(super) fn push(&mut self, row: &Texts) {
        self.rows.append(row);
    }

    /// Makes clusters of the rows that were pushed since the last call, which came from `places`.
    pub(super) fn parse(&mut self, places: &[Place], uses_pool: bool) -> Parsed<()> {
        let first = self.clusters.len();
        let parse = |(row, place)| self.numbers(first + row).map_err(|cause| format!("{place}: {cause}"));
        let parsed: Vec<_> = match uses_pool {
            true => places.par_iter().enumerate().with_min_len(ROWS_A_TASK).map(parse).collect(),
            false => places.iter().enumerate().map(parse).collect(),
        };
        for numbers in parsed {
            let (point, amplitude, errors) = numbers?;
            self.clusters.push(point);
            self.amplitudes.iter_mut().for_each(|all| all.extend(amplitude));
            self.errors.iter_mut().for_each(|all| all.extend(errors));
        }
        Ok(())
    }

    /// A row's position, amplitude and errors.
    fn numbers(&self, row: usize) -> Parsed<(Point, Option<f32>, Option<[f32; 2]>)> {
        let columns = &self.columns;
        let cell = |column: usize| number(&self.cell(row, column), &columns.names[column]);
        let [a, b, z] = columns.position;
        let point = cartesian([cell(a)?, cell(b)?, cell(z)?], columns)?;
        let errors = |pair: [usize; 2]| checked_errors([cell(pair[0])?, cell(pair[1])?], point, pair, columns);
        Ok((point, columns.amplitude.map(cell).transpose()?, columns.errors.map(errors).transpose()?))
    }

    /// Takes all rows at once, as columns of one length.
    pub(super) fn fill(&mut self, typed: Vec<Column>) -> Parsed<()> {
        let columns = &self.columns;
        let floats = |column: usize| typed[column].floats(&columns.names[column]);
        let at = |row: usize| move |cause| format!("cluster {row}: {cause}");
        let [a, b, z] = columns.position;
        let (a, b, z) = (floats(a)?, floats(b)?, floats(z)?);
        self.clusters = a.into_iter().zip(b).zip(z).map(|((a, b), z)| [a, b, z]).collect();
        for (row, point) in self.clusters.iter_mut().enumerate().filter(|_| columns.angle.is_some()) {
            *point = cartesian(*point, columns).map_err(at(row))?;
        }
        self.amplitudes = columns.amplitude.map(floats).transpose()?;
        if let Some(pair) = columns.errors {
            let stored = floats(pair[0])?.into_iter().zip(floats(pair[1])?).zip(&self.clusters).enumerate();
            let errors =
                stored.map(|(row, ((xy, z), &point))| checked_errors([xy, z], point, pair, columns).map_err(at(row)));
            self.errors = Some(errors.collect::<Parsed<_>>()?);
        }
        self.typed = typed;
        Ok(())
    }
}

#[inline]
fn cartesian(stored: [f32; 3], columns: &Columns) -> Parsed<Point> {
    let Some(angle) = columns.angle else { return Ok(stored) };
    let ([r, phi, z], name) = (stored, |axis: usize| quoted(&columns.names[columns.position[axis]]));
    if r < 0.0 {
        return Err(format!("{r} in column {} is not a radius", name(0)));
    }
    let radians = match angle {
        Angle::Degrees => f64::from(phi).to_radians(),
        Angle::Radians if phi.is_finite() && phi.abs() > MAX_RADIANS => {
            return Err(format!("{phi} in column {} is not in radians; for degrees, end its name in `_deg`", name(1)));
        }
        Angle::Radians => f64::from(phi),
    };
    let (sin, cos) = radians.sin_cos();
    Ok([(f64::from(r) * cos) as f32, (f64::from(r) * sin) as f32, z])
}

fn checked_errors(errors: [f32; 2], point: Point, pair: [usize; 2], columns: &Columns) -> Parsed<[f32; 2]> {
    match errors.iter().position(|&error| !(error > 0.0 && error.is_finite())) {
        None => Ok(errors),
        Some(_) if !point.iter().all(|at| at.is_finite()) => Ok([1.0; 2]),
        Some(bad) => Err(format!(
            "the error in column {} is {}; it must be positive and finite, or give the setting `errors` = '' to \
             use the detector's",
            quoted(&columns.names[pair[bad]]),
            errors[bad]
        )),
    }
}
