//! Reading and decoding on a thread of their own, a few scans ahead of the pipeline.

use crate::cli::progress;
use crate::cloud::Scan;
use crate::io::bag::{self, Transforms};
use crate::io::lidar_settings::LidarSettings;
use crate::io::point_time::PointClock;
use crate::io::source::Source;
use crate::{Error, Result};
use nalgebra::Isometry3;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

const SCANS_AHEAD: usize = 2;
const INTERRUPT_POLL: Duration = Duration::from_millis(100);

pub(super) struct Decoded {
    pub stamp: i64,
    pub scan: Result<Scan>,
    /// `None` without a `base_frame`, or where the scan is corrupt.
    pub base_from_sensor: Option<Result<Isometry3<f64>>>,
}

pub(super) struct Reader {
    pub total: Option<u64>,
    scans: Receiver<Decoded>,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    pub fn start(input: &Path, topic: Option<&str>, settings: &LidarSettings) -> anyhow::Result<Self> {
        let source = Source::open(input, topic)?;
        let (total, base) = (source.total, settings.base_frame.clone());
        let mut transforms = open_transforms(input, &base)?;
        let mut clock = PointClock::new(settings.odometry.deskew);
        let mut decoded = source.map(move |entry| {
            let (stamp, sensor) = (entry.stamp, entry.frame.clone());
            let scan = entry.into_scan(&mut clock);
            let transforms = transforms.as_mut().filter(|_| scan.is_ok());
            Decoded { stamp, base_from_sensor: transforms.map(|tf| tf.lookup(&base, &sensor, stamp)), scan }
        });
        let (sender, scans) = mpsc::sync_channel(SCANS_AHEAD);
        let thread = std::thread::Builder::new().name("reader".into()).spawn(move || {
            // Sending fails once the run has stopped, which ends the thread.
            decoded.try_for_each(|scan| sender.send(scan).ok());
        })?;
        Ok(Self { total, scans, thread: Some(thread) })
    }
}

impl Iterator for Reader {
    type Item = Decoded;

    /// Ends at Ctrl-C, even while the thread searches a long bag for a transform.
    fn next(&mut self) -> Option<Decoded> {
        while !progress::interrupted() {
            match self.scans.recv_timeout(INTERRUPT_POLL) {
                Ok(scan) => return Some(scan),
                Err(RecvTimeoutError::Timeout) => {}
                // A reader that died must not pass for the end of the input.
                Err(RecvTimeoutError::Disconnected) => {
                    self.thread.take()?.join().unwrap_or_else(|panic| resume_unwind(panic))
                }
            }
        }
        None
    }
}

fn open_transforms(input: &Path, base: &str) -> Result<Option<Transforms>> {
    match base {
        "" => Ok(None),
        _ if bag::is_bag(input) => Transforms::open(input).map(Some),
        _ => Err(Error::file(
            input,
            format!(
                "scan files have no TF to reach base_frame `{base}`; pass --base-frame '' for the sensor's own poses"
            ),
        )),
    }
}
