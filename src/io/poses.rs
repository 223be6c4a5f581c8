//! Poses as text: KITTI and TUM trajectories, and single matrices.

use super::{Parsed, text};
use crate::{Error, Result};
use nalgebra::{Isometry3, Matrix3, Matrix3x4, Quaternion, Rotation3, Translation3, UnitQuaternion};
use std::io::{self, Write};
use std::path::Path;

/// How far a stored rotation may be from a true one. It allows for values typed with two decimals.
const ROTATION_TOLERANCE: f64 = 0.05;
/// The largest coordinate in metres: far beyond the Earth's size, and safe to square.
const MAX_COORDINATE: f64 = 1e12;

/// The poses in a KITTI or TUM file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Trajectory {
    /// One world-from-body pose a line.
    pub poses: Vec<Isometry3<f64>>,
    /// Each pose's stamp in nanoseconds. KITTI files have none.
    pub stamps: Option<Vec<i64>>,
}

/// Reads a KITTI file (a row-major 3×4 or 4×4 matrix a line) or a TUM file (`time x y z qx qy qz qw`).
pub fn read_poses(path: impl AsRef<Path>) -> Result<Trajectory> {
    let path = path.as_ref();
    let rows = text::read_rows(path, |words| match words.len() {
        8 => Ok((Some(text::stamp(words[0])?), from_tum(&numbers(&words[1..])?)?)),
        12 | 16 => Ok((None, from_matrix(&numbers(words)?)?)),
        count => Err(format!("expected 12 numbers (KITTI) or 8 (TUM), found {count}")),
    })?;
    let (stamps, poses): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    match stamps.iter().flatten().count() {
        _ if poses.is_empty() => Err(Error::file(path, "the file holds no poses")),
        stamped if stamped > 0 && stamped < poses.len() => Err(Error::file(path, "the file mixes KITTI and TUM lines")),
        _ => Ok(Trajectory { poses, stamps: stamps.into_iter().collect() }),
    }
}

/// Reads one rigid transform, written as a row-major 4×4 or 3×4 matrix over any number of lines.
pub fn read_transform(path: impl AsRef<Path>) -> Result<Isometry3<f64>> {
    let path = path.as_ref();
    from_matrix(&text::read_rows(path, numbers)?.concat()).map_err(|cause| Error::file(path, cause))
}

/// Writes one line of a KITTI file.
pub(crate) fn write_kitti(file: &mut dyn Write, pose: &Isometry3<f64>) -> io::Result<()> {
    writeln!(file, "{}", join(&pose.to_matrix().transpose().as_slice()[..12]))
}

/// Writes one line of a TUM file.
pub(crate) fn write_tum(file: &mut dyn Write, stamp: i64, pose: &Isometry3<f64>) -> io::Result<()> {
    let (position, orientation) = (pose.translation.vector.as_slice(), pose.rotation.coords.as_slice());
    writeln!(file, "{} {} {}", text::format_stamp(stamp), join(position), join(orientation))
}

fn join(values: &[f64]) -> String {
    values.iter().map(|value| format!("{value:.9}")).collect::<Vec<_>>().join(" ")
}

fn numbers(words: &[&str]) -> Parsed<Vec<f64>> {
    let in_range = |word: &&str| match text::number(word)? {
        value if value.abs() < MAX_COORDINATE => Ok(value),
        _ => Err(format!("{} cannot be part of a pose", text::quoted(word))),
    };
    words.iter().map(in_range).collect()
}

fn from_tum(values: &[f64]) -> Parsed<Isometry3<f64>> {
    let quaternion = Quaternion::new(values[6], values[3], values[4], values[5]);
    if (quaternion.norm() - 1.0).abs() > ROTATION_TOLERANCE {
        return Err("the last four numbers are not a unit quaternion; the order is time x y z qx qy qz qw".into());
    }
    Ok(Isometry3::from_parts(
        Translation3::new(values[0], values[1], values[2]),
        UnitQuaternion::new_normalize(quaternion),
    ))
}

fn from_matrix(values: &[f64]) -> Parsed<Isometry3<f64>> {
    if !matches!(values.len(), 12 | 16) {
        return Err(format!("expected a 4x4 or 3x4 matrix, found {} numbers", values.len()));
    }
    let (upper, last_row) = values.split_at(12);
    if last_row.iter().zip([0.0, 0.0, 0.0, 1.0]).any(|(value, expected)| (value - expected).abs() > 1e-6) {
        return Err("the last row is not 0 0 0 1; the translation belongs in the last column".into());
    }
    let matrix = Matrix3x4::from_row_slice(upper);
    let rotation: Matrix3<f64> = matrix.fixed_columns::<3>(0).into();
    if (rotation * rotation.transpose() - Matrix3::identity()).amax() > ROTATION_TOLERANCE
        || rotation.determinant() < 0.0
    {
        return Err("the upper left 3x3 block is not a rotation".into());
    }
    let rounded = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(rotation));
    Ok(Isometry3::from_parts(matrix.column(3).into_owned().into(), UnitQuaternion::new_normalize(*rounded)))
}
