//! Running odometry over a folder or a bag: what `odometry`, `slam` and `localize` share.

mod motion;
mod reader;
mod recording;
mod reference;
mod results;
mod summary;

pub(super) use results::Outcome;

use super::options::ComputeOptions;
use super::out_folder::OutFolder;
use super::record::RecordOption;
use super::{progress, signals};
use crate::Backend;
use crate::cloud::Scan;
use crate::io::config;
use crate::io::lidar_settings::LidarSettings;
use crate::io::producer::Producer;
use crate::io::source::Source;
use crate::odometry::{Estimate, Odometry};
use indicatif::ProgressBar;
use motion::{Batch, Motion, MotionOptions, Request};
use nalgebra::{Isometry3, Matrix6};
use reader::Decoded;
use recording::Recording;
use reference::Reference;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[derive(clap::Args)]
#[group(id = "sequence")]
pub(super) struct Args {
    /// A folder of scans (.ply, .pcd, .bin, .las, .laz), or a bag (.mcap, .db3, .bag, or a rosbag2 folder)
    pub input: PathBuf,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The bag's topic of clouds, where it has several
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Give the poses of this frame, through the bag's TF [default: the cloud's own frame]
    #[arg(long, value_name = "FRAME")]
    base_frame: Option<String>,
    /// Poses (KITTI or TUM) to measure the error against
    #[arg(long, value_name = "POSES")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    motion: MotionOptions,
    #[command(flatten)]
    record: RecordOption,
    #[command(flatten)]
    compute: ComputeOptions,
}

impl Args {
    /// The files that the run reads, and some names that are none, such as topics.
    fn inputs(&self) -> impl Iterator<Item = &Path> {
        [Some(&self.input), self.reference.as_ref(), self.compute.config.as_ref()]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .chain(self.motion.inputs())
    }
}

/// What became of one scan.
struct Step {
    stamp: i64,
    odom_from_sensor: Isometry3<f64>,
    base_from_sensor: Isometry3<f64>,
    /// Of the sensor's step from the scan before.
    covariance: Matrix6<f64>,
    state: State,
    is_degenerate: bool,
    used_prior: bool,
}

#[derive(PartialEq)]
enum State {
    Tracked,
    /// Registration did not converge.
    Unconverged,
    Lost,
    /// It could not be read, for this reason.
    Corrupt(String),
}

/// One pass over the input. Call [`Run::next_estimate`] until it gives `None`, then [`Run::finish`].
pub(super) struct Run<'a> {
    pub settings: LidarSettings,
    /// The back end that was asked for.
    pub backend: Backend,
    args: &'a Args,
    out: OutFolder,
    reader: Producer<Decoded>,
    motion: Motion,
    reference: Option<Reference>,
    recording: Option<Recording>,
    odometry: Odometry,
    bar: ProgressBar,
    base_from_sensor: Option<Isometry3<f64>>,
    steps: Vec<Step>,
    /// From each decoded scan to its pose.
    latencies: Vec<Duration>,
    /// Those, and all computing off the pose's path.
    compute: Duration,
    started: Instant,
    has_map: bool,
    /// The scans at which odometry gave up its map for a new one.
    restarts: Vec<usize>,
}

impl<'a> Run<'a> {
    /// Whatever can be wrong with the arguments is found here, before the long part. `results` and `input` are the
    /// subcommand's own files.
    pub fn start(args: &'a Args, nodes: &[&str], results: &[&str], input: Option<&Path>) -> anyhow::Result<Self> {
        let started = Instant::now();
        let mut settings: LidarSettings = config::load(args.compute.config.as_deref(), nodes)?;
        settings.base_frame = args.base_frame.clone().unwrap_or(settings.base_frame);
        let backend = args.compute.start(settings.backend, settings.threads)?;
        let reference = args.reference.as_deref().map(Reference::read).transpose()?;
        let source = Source::open(&args.input, args.topic.as_deref())?;
        let odometry = Odometry::new(settings.odometry.clone(), backend)?;
        let (total, scan_folder) = (source.total, source.folder.clone());
        let motion = Motion::open(&source, &args.motion)?;
        let reader = reader::start(source, &args.input, &settings)?;
        let out = OutFolder::claim(&args.out, &[&results::FILES, results].concat(), args.inputs().chain(input))?;
        spare_scans(scan_folder.as_deref(), &args.out)?;
        let recording = args.record.start(args.inputs().chain(input))?.map(Recording);
        signals::allow_early_stop();
        Ok(Self {
            bar: progress::bar(total, "scans")?,
            settings,
            backend,
            args,
            out,
            reader,
            motion,
            reference,
            recording,
            odometry,
            base_from_sensor: None,
            steps: Vec::new(),
            latencies: Vec::new(),
            compute: Duration::ZERO,
            started,
            has_map: false,
            restarts: Vec::new(),
        })
    }

    /// Registers the next scan. `None` at the end of the input or after Ctrl-C. A corrupt scan gets a predicted pose.
    pub fn next_estimate(&mut self) -> anyhow::Result<Option<Estimate>> {
        Ok(self.next_scan()?.map(|(estimate, _)| estimate))
    }

    /// The same, with the scan.
    pub fn next_scan(&mut self) -> anyhow::Result<Option<(Estimate, Scan)>> {
        let Some(decoded) = self.reader.next() else { return Ok(None) };
        if let Some(base_from_sensor) = decoded.base_from_sensor.transpose()?
            && self.base_from_sensor.replace(base_from_sensor).is_none()
        {
            // The odom frame is where the base started.
            self.odometry.reset(base_from_sensor)?;
        }
        let (scan, fault) = match decoded.scan {
            Ok(scan) => (scan, None),
            Err(error) => (Scan { stamp: decoded.stamp, ..Scan::default() }, Some(error.to_string())),
        };
        let mut motion = Batch::default();
        // Until a scan has been read, nothing is known of the sensor's frame.
        if self.motion.is_needed() && (fault.is_none() || !self.latencies.is_empty()) {
            let (horizon, base_from_sensor) = (self.odometry.horizon(&scan), self.base_from_sensor());
            let request = Request { horizon, sensor: decoded.sensor, base_from_sensor };
            let Some(batch) = self.motion.fetch(request) else { return Ok(None) };
            motion = batch;
        }
        let before = self.compute;
        let estimate = self.timed(|odometry| motion.give_to(odometry).and_then(|()| odometry.process(&scan)))?;
        self.latencies.extend(fault.is_none().then_some(self.compute - before));
        self.timed(Odometry::finish_upkeep)?;

        let state = match fault {
            Some(cause) => State::Corrupt(cause),
            None if estimate.lost => State::Lost,
            None if estimate.fit.converged => State::Tracked,
            None => State::Unconverged,
        };
        self.announce(&state);
        if estimate.degenerate {
            self.announce_degeneracy();
        }
        if estimate.lost && estimate.keyframe && self.has_map {
            let index = self.steps.len();
            self.bar
                .suspend(|| tracing::warn!("a new map starts at scan {index}, tied to the old one only by prediction"));
            self.restarts.push(index);
        }
        self.has_map |= estimate.keyframe;
        let base_from_sensor = self.base_from_sensor();
        self.steps.push(Step {
            stamp: scan.stamp,
            odom_from_sensor: estimate.odom_from_sensor,
            base_from_sensor,
            covariance: estimate.step_covariance,
            state,
            is_degenerate: estimate.degenerate,
            used_prior: estimate.used_prior,
        });
        if let Some((recording, step)) = self.recording.as_mut().zip(self.steps.last()) {
            recording.add(&self.odometry, &scan, step)?;
        }
        self.bar.inc(1);
        Ok(Some((estimate, scan)))
    }

    /// Does `work`, and counts its time in `throughput_ms`.
    pub fn timed<T>(&mut self, work: impl FnOnce(&mut Odometry) -> crate::Result<T>) -> crate::Result<T> {
        let start = Instant::now();
        let result = work(&mut self.odometry);
        self.compute += start.elapsed();
        result
    }

    /// Where the sensor was on the base at the last scan; the identity without a `base_frame`.
    pub fn base_from_sensor(&self) -> Isometry3<f64> {
        self.base_from_sensor.unwrap_or_default()
    }

    fn announce_degeneracy(&self) {
        /// After this many sound scans, a degenerate one begins a new stretch.
        const PAUSE: usize = 20;
        if !self.steps.iter().rev().take(PAUSE).any(|step| step.is_degenerate) {
            let (index, cause) = (self.steps.len(), "a direction is free or two places fit alike");
            self.bar.suspend(|| {
                tracing::warn!(
                    "the scene is degenerate from scan {index}: {cause}, so poses may be off; an IMU or --prior helps"
                )
            });
        }
    }

    fn announce(&self, state: &State) {
        let index = self.steps.len();
        let was_lost = || {
            self.steps
                .iter()
                .rfind(|step| matches!(step.state, State::Tracked | State::Lost))
                .is_some_and(|step| step.state == State::Lost)
        };
        match state {
            State::Corrupt(cause) => self.bar.suspend(|| tracing::warn!("{cause}; scan {index} gets a predicted pose")),
            State::Lost if !was_lost() => self.bar.suspend(|| tracing::warn!("tracking is lost at scan {index}")),
            State::Tracked if was_lost() => self.bar.suspend(|| tracing::info!("tracking is back at scan {index}")),
            _ => {}
        }
    }
}

fn spare_scans(scan_folder: Option<&Path>, out: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        scan_folder.map(Path::canonicalize).transpose()? != Some(out.canonicalize()?),
        "{}: this folder holds the scans, among which map.ply would count as one; choose another for --out",
        out.display()
    );
    Ok(())
}
