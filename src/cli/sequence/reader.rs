//! Reading and decoding on a thread of their own, a few scans ahead of the pipeline.

use crate::cli::signals;
use crate::cloud::Scan;
use crate::io::bag::Transforms;
use crate::io::lidar_settings::LidarSettings;
use crate::io::livox;
use crate::io::point_time::PointClock;
use crate::io::producer::Producer;
use crate::io::rig::Rig;
use crate::io::source::{Decoder, Source};
use crate::{Error, Result};
use nalgebra::Isometry3;
use std::path::Path;

const SCANS_AHEAD: usize = 2;

pub(super) struct Decoded {
    pub stamp: i64,
    pub scan: Result<Scan>,
    pub sensor: Sensor,
    /// `None` without a `base_frame`, or where the scan is corrupt.
    pub base_from_sensor: Option<Result<Isometry3<f64>>>,
}

/// The lidar whose frame the scans are in.
#[derive(Clone)]
pub(super) struct Sensor {
    pub frame: String,
    pub is_livox: bool,
}

pub(super) fn start(source: Source, input: &Path, settings: &LidarSettings) -> anyhow::Result<Producer<Decoded>> {
    let (base, config) = (settings.base_frame.clone(), &settings.odometry);
    let mut transforms = open_transforms(&source, input, &base)?;
    let mut decoder =
        Decoder::new(&source, PointClock::new(config.deskew), Rig::new(config.min_range, config.max_range));
    let decoded = source.decoded_ahead()?.map(move |(early, entry)| {
        let (stamp, frame) = (entry.stamp, entry.frame.clone());
        let is_livox = entry.records.as_ref().is_ok_and(|records| livox::is_livox(records, &frame));
        let scan = decoder.scan(entry, early);
        // A damaged message must not name the sensor.
        let frame = decoder.rig.frame_for(if scan.is_ok() { &frame } else { "" }).to_owned();
        let base_from_sensor = transforms.as_mut().filter(|_| scan.is_ok()).map(|tf| tf.lookup(&base, &frame, stamp));
        Decoded { stamp, scan, sensor: Sensor { frame, is_livox }, base_from_sensor }
    });
    Ok(Producer::start(SCANS_AHEAD, decoded, signals::interrupted)?)
}

fn open_transforms(source: &Source, input: &Path, base: &str) -> Result<Option<Transforms>> {
    match &source.bag {
        _ if base.is_empty() => Ok(None),
        Some(bag) => Ok(Some(Transforms::of(bag))),
        None => Err(Error::file(
            input,
            format!(
                "scan files have no TF to reach base_frame `{base}`; pass --base-frame '' for the sensor's own poses"
            ),
        )),
    }
}
