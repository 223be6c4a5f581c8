//! `.bin` scans: little-endian floats with no header, four to a point in KITTI and five in nuScenes.

use super::Parsed;
use super::cloud_file::CloudFile;
use super::records::{Layout, Records, Scalar};
use std::sync::Once;

const KITTI: [&str; 4] = ["x", "y", "z", "intensity"];
const NUSCENES: [&str; 5] = ["x", "y", "z", "intensity", "ring"];
const FLOAT: usize = size_of::<f32>();

/// The other numbers of values to a point that are looked for.
const OTHER_WIDTHS: [usize; 4] = [3, 5, 6, 7];
/// The values are sampled in this many runs, each a whole number of points at every width.
const RUNS: usize = 8;
const RUN_LENGTH: usize = 420;
/// Columns of a wrong width explain about 1% of the variance by chance.
const LEAST_EXPLAINED: f32 = 0.05;
/// No lidar sees this many metres far. The halves of a float64 often lie beyond it.
const ABSURD: f32 = 1e12;

/// A file of another width than KITTI's would come out scrambled, so the width is told from the values.
pub(super) fn read(file: &mut CloudFile) -> Parsed<Records> {
    let bytes = read_all(file)?;
    let sample = sample(&bytes);
    if sample.iter().step_by(2).filter(|value| value.is_finite() && value.abs() > ABSURD).count() > sample.len() / 20 {
        return Err("the values are not x, y, z and intensity as little-endian float32; are they float64, or packed? \
            Convert the scans to that layout, or to PLY"
            .into());
    }
    let Some(width) = other_width(&sample) else { return records(bytes, KITTI.map(str::to_owned).to_vec()) };
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        tracing::warn!("a .bin file has {width} float32 values a point, not KITTI's 4; the first are taken for x, y, z")
    });
    let name =
        |column: usize| KITTI[..3].get(column).map_or_else(|| format!("value{}", column + 1), |&axis| axis.into());
    records(bytes, (0..width).map(name).collect())
}

pub(super) fn read_nuscenes(file: &mut CloudFile) -> Parsed<Records> {
    records(read_all(file)?, NUSCENES.map(str::to_owned).to_vec())
}

fn read_all(file: &mut CloudFile) -> Parsed<Vec<u8>> {
    layout(KITTI.map(str::to_owned).to_vec(), file.remaining() as usize).checked_size()?;
    let mut bytes = Vec::new();
    file.read(file.remaining(), &mut bytes).map(|()| bytes)
}

fn layout(names: Vec<String>, size: usize) -> Layout {
    let points = size / (names.len() * FLOAT);
    Layout::packed(names.into_iter().map(|name| (name, Scalar::F32, 1)), points)
}

fn records(bytes: Vec<u8>, names: Vec<String>) -> Parsed<Records> {
    let size = bytes.len();
    if !size.is_multiple_of(names.len() * FLOAT) {
        let names = names.join(", ");
        return Err(format!(
            "{size} bytes are not a whole number of points ({names} as float32); the file is cut short or has another layout"
        ));
    }
    Records::new(layout(names, size), bytes)
}

/// Empty for a file too small to judge.
fn sample(bytes: &[u8]) -> Vec<f32> {
    let runs = bytes.chunks_exact(RUN_LENGTH * FLOAT);
    let stride = runs.len().div_ceil(RUNS).max(1);
    runs.step_by(stride).flat_map(|run| run.chunks_exact(FLOAT).map(bytemuck::pod_read_unaligned::<f32>)).collect()
}

/// At the true width, columns differ in magnitude, as x does from z. At any other, each is the same mixture.
fn other_width(sample: &[f32]) -> Option<usize> {
    let mut deviations: Vec<f32> = sample.iter().map(|value| (value.abs().min(1000.0) + 0.01).ln()).collect();
    for run in deviations.chunks_mut(RUN_LENGTH) {
        let mean = run.iter().sum::<f32>() / RUN_LENGTH as f32;
        run.iter_mut().for_each(|magnitude| *magnitude -= mean);
    }
    let variance: f32 = deviations.iter().map(|deviation| deviation * deviation).sum();
    // Each run is judged by itself, since over a whole room x and y are alike.
    let explained = |width: usize| {
        let runs = deviations.chunks(RUN_LENGTH);
        let sums = runs.flat_map(|run| (0..width).map(move |column| run[column..].iter().step_by(width).sum::<f32>()));
        sums.map(|sum| sum * sum).sum::<f32>() / (RUN_LENGTH / width) as f32 / variance
    };
    let shares = OTHER_WIDTHS.map(explained);
    let best = shares.into_iter().fold(0.0, f32::max);
    // Six columns explain whatever three do.
    let (width, _) = OTHER_WIDTHS.into_iter().zip(shares).find(|&(_, share)| share > 0.9 * best)?;
    (best > LEAST_EXPLAINED && best > 2.0 * explained(KITTI.len())).then_some(width)
}
