//! tracks.csv and clusters.csv, written an event at a time.

use super::Event;
use super::columns;
use crate::io::atomic::PendingFile;
use crate::tracking::{Reconstruction, Track};
use crate::{Error, Result};
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

const CLUSTER_COLUMNS: [&str; 5] = ["event", "x", "y", "z", "track"];
const TRACK_COLUMNS: [&str; 12] =
    ["event", "track", "charge", "pt", "phi0", "kappa", "d0", "z0", "tan_lambda", "chi2", "ndf", "clusters"];
/// In the order of a track's covariance.
const PARAMETERS: [&str; 5] = ["phi0", "kappa", "d0", "z0", "tan_lambda"];

pub(crate) struct ResultTables {
    tracks: PendingFile,
    clusters: PendingFile,
    /// The input's other columns, as the first event with clusters had them.
    other_names: Option<Vec<String>>,
    /// Two files may use one event name. Their tracks are numbered on, so that (event, track) stays a key.
    tracks_by_event: HashMap<String, usize>,
}

impl ResultTables {
    pub fn create(folder: &Path) -> Result<Self> {
        let errors = PARAMETERS.map(|name| format!("sigma_{name}"));
        let covariances = off_diagonal().map(|(row, column)| format!("cov_{}_{}", PARAMETERS[row], PARAMETERS[column]));
        let names = TRACK_COLUMNS.map(String::from).into_iter().chain(errors).chain(covariances).chain(["dedx".into()]);
        Ok(Self {
            tracks: PendingFile::with(&folder.join("tracks.csv"), |file| write_header(file, names))?,
            clusters: PendingFile::create(&folder.join("clusters.csv"))?,
            other_names: None,
            tracks_by_event: HashMap::new(),
        })
    }

    pub fn append(&mut self, event: &Event, result: &Reconstruction) -> Result<()> {
        if event.clusters.is_empty() {
            return Ok(());
        }
        let others = self.other_columns(event)?;
        let count = self.tracks_by_event.entry(event.name.clone()).or_default();
        let first = std::mem::replace(count, *count + result.tracks.len());
        let name = inert(&event.name);
        self.tracks.append(|file| {
            let mut table = csv::Writer::from_writer(file);
            for (number, track) in (first..).zip(&result.tracks) {
                table.write_record([name.to_string(), number.to_string()].into_iter().chain(track_cells(track)))?;
            }
            table.flush()
        })?;
        self.clusters.append(|file| {
            let mut table = csv::Writer::from_writer(file);
            for (row, &label) in result.labels.iter().enumerate() {
                table.write_field(&*name)?;
                event.columns.position.iter().try_for_each(|&column| table.write_field(event.cell(row, column)))?;
                table.write_field(if label < 0 { "-1".into() } else { (first + label as usize).to_string() })?;
                others.iter().try_for_each(|&column| table.write_field(&*inert(event.cell(row, column))))?;
                table.write_record(None::<&str>)?;
            }
            table.flush()
        })
    }

    pub fn finish(mut self) -> Result<[PendingFile; 2]> {
        if self.other_names.is_none() {
            self.start_clusters(Vec::new())?;
        }
        Ok([self.tracks, self.clusters])
    }

    /// Where `event` holds the columns that follow `track`.
    fn other_columns(&mut self, event: &Event) -> Result<Vec<usize>> {
        let others: Vec<usize> = event.columns.others().collect();
        let names: Vec<String> = others.iter().map(|&column| event.columns.names[column].clone()).collect();
        let Some(expected) = self.other_names.as_ref().filter(|expected| **expected != names) else {
            if self.other_names.is_none() {
                self.start_clusters(names)?;
            }
            return Ok(others);
        };
        let places: Option<Vec<usize>> =
            expected.iter().map(|name| Some(others[columns::find(&names, name)?])).collect();
        places.filter(|places| places.len() == others.len()).ok_or_else(|| {
            let (found, expected) = (columns::list(&names), columns::list(expected));
            Error::file(
                &event.path,
                format!("its other columns are ({found}), not ({expected}) as before; run it by itself"),
            )
        })
    }

    fn start_clusters(&mut self, other_names: Vec<String>) -> Result<()> {
        let mut header = CLUSTER_COLUMNS.map(String::from).to_vec();
        for mut name in other_names.iter().cloned() {
            while header.contains(&name) {
                name.insert_str(0, "input_");
            }
            header.push(name);
        }
        self.other_names = Some(other_names);
        self.clusters.append(|file| write_header(file, header.into_iter()))
    }
}

fn write_header(file: &mut dyn Write, names: impl Iterator<Item = String>) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(file);
    table.write_record(names.map(|name| inert(&name).into_owned()))?;
    table.flush()
}

fn off_diagonal() -> impl Iterator<Item = (usize, usize)> {
    (0..PARAMETERS.len()).flat_map(|row| (row + 1..PARAMETERS.len()).map(move |column| (row, column)))
}

/// The cells after `event` and `track`.
fn track_cells(track: &Track) -> impl Iterator<Item = String> {
    // The fit is in f32, so more digits would say nothing.
    let number = |value: f64| format!("{:?}", value as f32);
    let charge = track.charge.map(|charge| charge.to_string()).unwrap_or_default();
    let helix = [track.phi0, track.kappa, track.d0, track.z0, track.tan_lambda, track.chi2].map(number);
    let counts = [track.ndf.to_string(), track.clusters.len().to_string()];
    let errors = (0..PARAMETERS.len()).map(|index| track.covariance[index][index].sqrt());
    let covariances = off_diagonal().map(|(row, column)| track.covariance[row][column]);
    ([charge, track.pt.map(number).unwrap_or_default()].into_iter().chain(helix).chain(counts))
        .chain(errors.chain(covariances).map(number))
        .chain([track.dedx.map(number).unwrap_or_default()])
}

/// Text that a spreadsheet would run as a formula gets a leading `'`.
fn inert(cell: &str) -> Cow<'_, str> {
    match cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.len() > 1 && cell.parse::<f64>().is_err() {
        true => format!("'{cell}").into(),
        false => cell.into(),
    }
}
