//! `scantrack simulate lidar`.

use super::progress;
use crate::io::atomic::{FolderLock, PendingFile, commit};
use crate::io::folder::{holds_scans, scan_folder};
use crate::io::text::format_stamp;
use crate::io::{poses, write_ply};
use crate::odometry::ImuSample;
use crate::sim::lidar::{LidarConfig, LidarSimulator, Motion, Scene};
use rayon::prelude::*;
use serde_json::json;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

/// How long the IMU runs on after the last stamp, in nanoseconds: through that sweep, and as long again.
const IMU_TAIL: i64 = 200_000_000;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write scans/, times.txt and poses.txt
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What the lidar sees
    #[arg(long, default_value = "street")]
    scene: Scene,
    /// How it moves
    #[arg(long, default_value = "steady")]
    motion: Motion,
    /// How many scans [default: the whole route, and a loop's start again]
    #[arg(long, value_name = "N")]
    scans: Option<usize>,
    /// Chooses the layout and the noise
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The length of a lap [default: street 300, rooms 50, corridor 60]
    #[arg(long, value_name = "METRES")]
    length: Option<f64>,
    /// Follow the route the other way
    #[arg(long)]
    reversed: bool,
    /// Metres a second [default: street 10, indoors 1.5]
    #[arg(long)]
    speed: Option<f64>,
    /// Scans a second [default: 10, or the scene's own]
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
    /// Rays in a column [default: 32, or the scene's own]
    #[arg(long, value_name = "N")]
    beams: Option<usize>,
    /// Columns in a turn [default: 512, or the scene's own]
    #[arg(long, value_name = "N")]
    columns: Option<usize>,
    /// The standard deviation of a range [default: 0.02]
    #[arg(long, value_name = "METRES")]
    range_noise: Option<f32>,
    /// Ranges too long to the left and too short to the right, which makes odometry veer [default: 0]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    range_bias: Option<f32>,
    /// Hold the sensor still during each sweep, and write no per-point time
    #[arg(long)]
    no_skew: bool,
    /// Also write imu.csv and imu_from_lidar.txt, from a cheap IMU at 200 Hz
    #[arg(long)]
    imu: bool,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    fn config(&self) -> LidarConfig {
        let usual = LidarConfig::new(self.scene);
        LidarConfig {
            motion: self.motion,
            seed: self.seed,
            length: self.length.unwrap_or(usual.length),
            reversed: self.reversed,
            speed: self.speed.unwrap_or(usual.speed),
            rate: self.rate.unwrap_or(usual.rate),
            beams: self.beams.unwrap_or(usual.beams),
            columns: self.columns.unwrap_or(usual.columns),
            range_noise: self.range_noise.unwrap_or(usual.range_noise),
            range_bias: self.range_bias.unwrap_or(usual.range_bias),
            skew: usual.skew && !self.no_skew,
            ..usual
        }
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(args.threads.map_or(0, usize::from)).build_global()?;
    let simulator = LidarSimulator::new(args.config())?;
    let count = args.scans.unwrap_or(simulator.scan_count());
    let _lock = FolderLock::take(&args.out)?;
    let folder = args.out.join("scans");
    // Scans of an earlier, longer run would be taken for the rest of this one.
    let occupied = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    anyhow::ensure!(!occupied, "{}: it already holds files; remove them or choose another --out", folder.display());
    let recorded = scan_folder(&args.out);
    anyhow::ensure!(
        !holds_scans(&recorded),
        "{}: it holds scans, whose times and poses would be replaced; choose another --out",
        recorded.display()
    );

    // The IMU of another run would be taken for this one's.
    let imu_file = args.out.join("imu.csv");
    let is_stale = !args.imu && imu_file.exists();
    anyhow::ensure!(!is_stale, "{}: it is from another run; remove it or give --imu", imu_file.display());

    let bar = progress::bar(Some(count as u64), "scans")?;
    let write_scan = |index: usize| {
        let scan = simulator.scan(index);
        bar.inc(1);
        write_ply(folder.join(format!("{index:06}.ply")), &scan.cloud).map(|()| scan.stamp)
    };
    let stamps: Vec<i64> = (0..count).into_par_iter().map(write_scan).collect::<crate::Result<_>>()?;
    bar.finish_and_clear();

    let first_from_world = simulator.pose(0).inverse();
    let imu = if args.imu {
        write_imu(&simulator, stamps.last().copied().unwrap_or_default(), &imu_file)?.into()
    } else {
        Vec::new()
    };
    commit(imu.into_iter().chain([
        PendingFile::with(&args.out.join("times.txt"), |file| {
            stamps.iter().try_for_each(|&stamp| writeln!(file, "{:.9}", stamp as f64 / 1e9))
        })?,
        PendingFile::with(&args.out.join("poses.txt"), |file| {
            (0..count).try_for_each(|index| poses::write_kitti(file, &(first_from_world * simulator.pose(index))))
        })?,
    ]))?;
    let report = match args.json {
        true => json!({"scans": count}).to_string(),
        false => format!("{count} scans, their times and their true poses are in {}", args.out.display()),
    };
    Ok(writeln!(std::io::stdout(), "{report}")?)
}

fn write_imu(simulator: &LidarSimulator, last_stamp: i64, path: &Path) -> crate::Result<[PendingFile; 2]> {
    let samples = PendingFile::with(path, |file| {
        writeln!(file, "time,wx,wy,wz,ax,ay,az")?;
        let mut samples = simulator.imu_samples().take_while(|sample| sample.stamp <= last_stamp + IMU_TAIL);
        samples.try_for_each(|ImuSample { stamp, angular_velocity, acceleration }| {
            let values = angular_velocity.iter().chain(&acceleration).map(|value| format!(",{value:.6}"));
            writeln!(file, "{}{}", format_stamp(stamp), values.collect::<String>())
        })
    })?;
    let mount = PendingFile::with(&path.with_file_name("imu_from_lidar.txt"), |file| {
        let rows: [[f64; 4]; 4] = simulator.imu_from_lidar().to_matrix().transpose().into();
        rows.iter().try_for_each(|[a, b, c, d]| writeln!(file, "{a:.9} {b:.9} {c:.9} {d:.9}"))
    })?;
    Ok([samples, mount])
}
