//! How accurate odometry is on a sequence as recorded, and after changes that should not matter. Lidar alone.
//!
//! `cargo bench --bench accuracy -- --help`. One scan is in memory at a time; the rest wait in a file in TMPDIR.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use scantrack::cloud::{Cloud, Point, Scan};
use scantrack::io::{Trajectory, read_poses, read_scans};
use scantrack::nalgebra::Isometry3;
use scantrack::odometry::{Odometry, OdometryConfig};
use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};
use scantrack::{Backend, absolute_trajectory_error};
use serde_json::json;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Instant;

/// A reference pose counts for a scan whose stamp is within this many nanoseconds.
const MAX_STAMP_GAP: i64 = 20_000_000;
const SIMULATED_SCANS: usize = 100;

#[derive(Parser)]
#[command(about = "Odometry's ATE as recorded, and after changes that should not matter")]
struct Args {
    /// Folders or bags, each with KITTI or TUM poses: by default the folder's poses.txt [default: a simulated street]
    #[arg(value_name = "INPUT[=REFERENCE]")]
    sequences: Vec<String>,
    /// Where to compute
    #[arg(long, default_value_t)]
    backend: Backend,
    /// CPU threads; 0 takes all cores
    #[arg(long, value_name = "N", default_value_t = 0)]
    threads: usize,
    /// A bag's PointCloud2 topic, where it has several
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Chooses the points and the scans that are dropped, and the shuffle
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print a line of JSON for each sequence
    #[arg(long)]
    json: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    Rounded,
    Shuffled,
    FewerPoints,
    FewerScans,
    OddScans,
    EvenScans,
    Reversed,
    OnItsSide,
}

const CHANGES: [(Change, &str); 9] = [
    (Change::None, "as recorded"),
    (Change::Rounded, "rounded to 1 cm"),
    (Change::Shuffled, "points shuffled"),
    (Change::FewerPoints, "a tenth of the points gone"),
    (Change::FewerScans, "a third of the scans gone"),
    (Change::OddScans, "odd scans"),
    (Change::EvenScans, "even scans"),
    (Change::Reversed, "reversed"),
    (Change::OnItsSide, "sensor on its side"),
];

impl Change {
    /// Which of `count` scans are played, in order.
    fn order(self, count: usize, rng: &mut Pcg64Mcg) -> Vec<usize> {
        match self {
            Self::FewerScans => (0..count).filter(|_| !rng.random_ratio(1, 3)).collect(),
            Self::OddScans => (1..count).step_by(2).collect(),
            Self::EvenScans => (0..count).step_by(2).collect(),
            Self::Reversed => (0..count).rev().collect(),
            _ => (0..count).collect(),
        }
    }

    /// A reversed sequence's time runs back from `last_stamp`. No change moves the sensor, so the reference holds.
    fn apply(self, scan: Scan, last_stamp: i64, rng: &mut Pcg64Mcg) -> Result<Scan> {
        let mut kept: Vec<usize> = (0..scan.cloud.points().len()).collect();
        match self {
            Self::Shuffled => kept.shuffle(rng),
            Self::FewerPoints => kept.retain(|_| !rng.random_ratio(1, 10)),
            _ => {}
        }
        let moved = |point @ [x, y, z]: Point| match self {
            Self::Rounded => point.map(|value| (value * 100.0).round() / 100.0),
            Self::OnItsSide => [x, -z, y],
            _ => point,
        };
        let (stamp, sign) = if self == Self::Reversed { (last_stamp - scan.stamp, -1.0) } else { (scan.stamp, 1.0) };
        let points = kept.iter().map(|&index| moved(scan.cloud.points()[index])).collect();
        let times = scan.cloud.times().map(|times| kept.iter().map(|&index| sign * times[index]).collect());
        scan_of(stamp, points, times)
    }
}

fn scan_of(stamp: i64, points: Vec<Point>, times: Option<Vec<f32>>) -> Result<Scan> {
    let cloud = match times {
        Some(times) => Cloud::with_times(points, times)?,
        None => Cloud::new(points),
    };
    Ok(Scan { stamp, cloud })
}

/// Scans in a temporary file, so that they can be played in any order.
struct Sequence {
    file: File,
    entries: Vec<Entry>,
}

struct Entry {
    stamp: i64,
    reference: Option<Isometry3<f64>>,
    offset: u64,
    points: usize,
    has_times: bool,
}

impl Sequence {
    fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, entries: Vec::new() })
    }

    fn simulated() -> Result<Self> {
        let (mut sequence, simulator) = (Self::new()?, LidarSimulator::new(LidarConfig::new(Scene::Street))?);
        (0..SIMULATED_SCANS)
            .try_for_each(|index| sequence.push(&simulator.scan(index), Some(simulator.pose(index))))?;
        Ok(sequence)
    }

    fn read(argument: &str, topic: Option<&str>) -> Result<Self> {
        let (input, reference) = match argument.rsplit_once('=').filter(|_| !Path::new(argument).exists()) {
            Some((input, reference)) => (input, reference.into()),
            None => (argument, Path::new(argument).join("poses.txt")),
        };
        let Trajectory { poses, stamps, .. } = read_poses(&reference)?;
        let (mut sequence, mut count) = (Self::new()?, 0);
        for (index, scan) in read_scans(input, topic)?.enumerate() {
            count += 1;
            let Ok(scan) = scan.inspect_err(|error| eprintln!("left out: {error}")) else { continue };
            let line = stamps.as_ref().map_or(Some(index), |stamps| nearest(stamps, scan.stamp));
            sequence.push(&scan, line.and_then(|line| poses.get(line)).copied())?;
        }
        ensure!(
            stamps.is_some() || poses.len() == count,
            "{}: {} poses for {count} scans",
            reference.display(),
            poses.len()
        );
        Ok(sequence)
    }

    fn push(&mut self, Scan { stamp, cloud }: &Scan, reference: Option<Isometry3<f64>>) -> Result<()> {
        let (offset, points, has_times) = (self.file.stream_position()?, cloud.points().len(), cloud.times().is_some());
        self.entries.push(Entry { stamp: *stamp, reference, offset, points, has_times });
        self.file.write_all(bytemuck::cast_slice(cloud.points()))?;
        Ok(self.file.write_all(bytemuck::cast_slice(cloud.times().unwrap_or_default()))?)
    }

    fn scan(&self, entry: &Entry) -> Result<Scan> {
        let mut points = vec![Point::default(); entry.points];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut points), entry.offset)?;
        let mut times = entry.has_times.then(|| vec![0.0; entry.points]);
        if let Some(times) = &mut times {
            self.file.read_exact_at(bytemuck::cast_slice_mut(times), entry.offset + size_of_val(&points[..]) as u64)?;
        }
        scan_of(entry.stamp, points, times)
    }
}

fn nearest(stamps: &[i64], stamp: i64) -> Option<usize> {
    let after = stamps.partition_point(|&other| other < stamp);
    let gap = |line: &usize| (stamps[*line] - stamp).abs();
    (after.saturating_sub(1)..stamps.len().min(after + 1)).min_by_key(gap).filter(|line| gap(line) <= MAX_STAMP_GAP)
}

#[derive(serde::Serialize)]
struct Run {
    change: &'static str,
    backend: Backend,
    scans: usize,
    lost: usize,
    ate_m: f64,
    p99_ms: f64,
}

fn run(sequence: &Sequence, (change, name): (Change, &'static str), args: &Args) -> Result<Run> {
    let mut odometry = Odometry::new(OdometryConfig::default(), args.backend)?;
    let mut rng = Pcg64Mcg::seed_from_u64(args.seed);
    let last_stamp = sequence.entries.last().map_or(0, |entry| entry.stamp);
    let (mut found, mut reference, mut milliseconds, mut lost) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for entry in change.order(sequence.entries.len(), &mut rng).into_iter().map(|index| &sequence.entries[index]) {
        let scan = change.apply(sequence.scan(entry)?, last_stamp, &mut rng)?;
        let started = Instant::now();
        let estimate = odometry.process(&scan)?;
        milliseconds.push(started.elapsed().as_secs_f64() * 1e3);
        lost += usize::from(estimate.lost);
        found.extend(entry.reference.map(|_| estimate.odom_from_sensor));
        reference.extend(entry.reference);
    }
    ensure!(found.len() >= 2, "fewer than two scans have a reference pose; its stamps must be on the scans' clock");
    let (ate_m, scans) = (absolute_trajectory_error(&found, &reference)?, milliseconds.len());
    Ok(Run { change: name, backend: odometry.backend(), scans, lost, ate_m, p99_ms: quantile(milliseconds, 0.99) })
}

/// By nearest rank.
fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(share * values.len() as f64).ceil() as usize - 1]
}

fn report(name: &str, sequence: &Sequence, args: &Args) -> Result<()> {
    if !args.json {
        println!("{name}\n{:<28} {:>9} {:>9} {:>6} {:>5}  back end", "", "ATE, m", "p99, ms", "scans", "lost");
    }
    let mut runs = Vec::new();
    for change in CHANGES {
        let run = run(sequence, change, args).with_context(|| format!("{name}, {}", change.1))?;
        if !args.json {
            let Run { change, backend, scans, lost, ate_m, p99_ms } = run;
            println!("{change:<28} {ate_m:>9.3} {p99_ms:>9.2} {scans:>6} {lost:>5}  {backend}");
        }
        runs.push(run);
    }
    let over_runs = |figure: fn(&Run) -> f64, share| quantile(runs.iter().map(figure).collect(), share);
    let mut summary = json!({"sequence": name, "runs": runs});
    for (label, share) in [("median", 0.5), ("worst", 1.0)] {
        let (ate_m, p99_ms) = (over_runs(|run| run.ate_m, share), over_runs(|run| run.p99_ms, share));
        summary[label] = json!({"ate_m": ate_m, "p99_ms": p99_ms});
        if !args.json {
            println!("{label:<28} {ate_m:>9.3} {p99_ms:>9.2}");
        }
    }
    println!("{}", if args.json { summary.to_string() } else { String::new() });
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    rayon::ThreadPoolBuilder::new().num_threads(args.threads).build_global()?;
    if args.sequences.is_empty() {
        return report("a simulated street", &Sequence::simulated()?, &args);
    }
    args.sequences.iter().try_for_each(|name| report(name, &Sequence::read(name, args.topic.as_deref())?, &args))
}
