//! What `slam` costs beside `odometry`, and how that grows with the length of the path.
//!
//! `cargo bench --bench slam -- [--backend B] [FOLDER...]`. Without folders it simulates one and a half laps of a
//! 300 m and of a 3 km block, so that the loops grow tenfold too.

use anyhow::{Result, ensure};
use clap::Parser;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const LAPS: [u32; 2] = [300, 3000];
const POLL: Duration = Duration::from_millis(2);

#[derive(Parser)]
struct Args {
    /// Folders of scans
    folders: Vec<PathBuf>,
    #[arg(long, default_value = "auto")]
    backend: String,
    /// The fastest of this many runs counts
    #[arg(long, default_value_t = 3)]
    repeats: u32,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Cost {
    seconds: f64,
    peak_megabytes: f64,
    summary: serde_json::Value,
}

fn scantrack(words: &str) -> Command {
    let mut command =
        Command::new(std::env::var_os("SCANTRACK_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_scantrack").into()));
    command.args(words.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// The peak resident memory of a running process, where Linux tells it.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024.0)
}

fn measure(subcommand: &str, scans: &Path, backend: &str) -> Result<Cost> {
    let (out, start) = (tempfile::tempdir()?, Instant::now());
    let mut child = scantrack(subcommand).arg(scans).args(["--backend", backend, "--out"]).arg(out.path()).spawn()?;
    let mut peak = f64::NAN;
    while child.try_wait()?.is_none() {
        peak = peak_megabytes(child.id()).unwrap_or(peak);
        std::thread::sleep(POLL);
    }
    let seconds = start.elapsed().as_secs_f64();
    ensure!(child.wait()?.success(), "`scantrack {subcommand}` failed on {}; run it to see why", scans.display());
    let summary = serde_json::from_slice(&std::fs::read(out.path().join("summary.json"))?)?;
    Ok(Cost { seconds, peak_megabytes: peak, summary })
}

fn compare(name: &str, scans: &Path, args: &Args) -> Result<()> {
    let fastest = |subcommand| {
        let once = || measure(subcommand, scans, &args.backend);
        (1..args.repeats)
            .try_fold(once()?, |best, _| once().map(|next| if next.seconds < best.seconds { next } else { best }))
    };
    let (odometry, slam) = (fastest("odometry")?, fastest("slam")?);
    let loops = slam.summary["loops"].as_array().map_or(0, Vec::len);
    println!("{name}: {} scans, {loops} loops, on {}", slam.summary["scans"], slam.summary["backend"]);
    let figures =
        |cost: &Cost| [cost.seconds, cost.summary["throughput_ms"].as_f64().unwrap_or(f64::NAN), cost.peak_megabytes];
    for ((label, odometry), slam) in
        ["total s", "throughput_ms", "peak MB"].iter().zip(figures(&odometry)).zip(figures(&slam))
    {
        println!("  {label:<14} odometry {odometry:>8.2}   slam {slam:>8.2}   ratio {:.2}", slam / odometry);
    }
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    if !args.folders.is_empty() {
        return args.folders.iter().try_for_each(|folder| compare(&folder.display().to_string(), folder, &args));
    }
    for lap in LAPS {
        let drive = tempfile::tempdir()?;
        // Scans are 2 m apart.
        let simulate = format!("simulate lidar --rate 5 --length {lap} --scans {} --out", lap * 3 / 4);
        ensure!(scantrack(&simulate).arg(drive.path()).status()?.success(), "`scantrack {simulate} DIR` failed");
        compare(&format!("simulated lap of {lap} m"), &drive.path().join("scans"), &args)?;
    }
    Ok(())
}
