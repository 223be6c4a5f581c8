//! What scripts/benchmark needs from inside the library: stage times and their floors, the kd-tree, and scaling.
//!
//! `lidar INPUT SCANS THREADS EXPORT` prints JSON, and writes the first SCANS scans to EXPORT so that every
//! contender reads the same points.

use anyhow::{Result, ensure};
use scantrack::Backend;
use scantrack::cloud::{Cloud, Scan};
use scantrack::io::{read_scans, write_ply};
use scantrack::kdtree::{KdTree, Search};
use scantrack::odometry::profile::{bare_upload_ms, profile};
use scantrack::odometry::{Odometry, OdometryConfig};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Instant;

/// So few points that only a stage's fixed cost is left: launches, barriers and the solve.
const FLOOR_POINTS: usize = 64;
const TREE_PAIRS: usize = 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [input, count, threads, export] = arguments.as_slice() else {
        println!("scripts/benchmark runs this");
        return Ok(());
    };
    rayon::ThreadPoolBuilder::new().num_threads(threads.parse()?).build_global()?;
    let scans: Vec<Scan> = read_scans(input, None)?.take(count.parse()?).collect::<scantrack::Result<_>>()?;
    ensure!(scans.len() >= 3, "{input}: the benchmark needs at least 3 scans");
    for (index, scan) in scans.iter().enumerate() {
        write_ply(Path::new(export).join(format!("{index:06}.ply")), &scan.cloud)?;
    }

    let mut backends = vec![Odometry::new(OdometryConfig::default(), Backend::Auto)?.backend(), Backend::Cpu];
    backends.dedup();
    let measured = backends.iter().map(|&backend| measure(&scans, backend)).collect::<Result<Vec<_>>>()?;
    let stamps: Vec<i64> = scans.iter().map(|scan| scan.stamp).collect();
    let points: Vec<usize> = scans.iter().map(|scan| scan.cloud.points().len()).collect();
    println!("{}", json!({"stamps_ns": stamps, "points": points, "backends": measured}));
    Ok(())
}

fn measure(scans: &[Scan], backend: Backend) -> Result<Value> {
    let tenth = scans.iter().map(|scan| every(scan, 10)).collect::<Result<Vec<_>>>()?;
    // One tiny scan, again and again: it always fits.
    let tiny = every(&scans[0], (scans[0].cloud.points().len() / FLOOR_POINTS).max(1))?;
    let floors = (0..5).map(|_| profile(&[tiny.clone(), tiny.clone(), tiny.clone()], backend));
    Ok(json!({
        "backend": backend,
        "floors": floors.collect::<scantrack::Result<Vec<_>>>()?,
        "profile": profile(scans, backend)?,
        "profile_of_a_tenth": profile(&tenth, backend)?,
        "tree": time_tree(scans, backend)?,
        "tree_of_a_tenth": time_tree(&tenth, backend)?,
        "upload_ms": (backend == Backend::Cuda).then(|| bare_upload_ms(&scans[0])).transpose()?,
    }))
}

fn every(scan: &Scan, stride: usize) -> Result<Scan> {
    let points = scan.cloud.points().iter().copied().step_by(stride).collect();
    let cloud = match scan.cloud.times() {
        Some(times) => Cloud::with_times(points, times.iter().copied().step_by(stride).collect())?,
        None => Cloud::new(points),
    };
    Ok(Scan { stamp: scan.stamp, cloud })
}

/// Builds on each scan and searches exactly for all points of the next, from host memory to host memory.
fn time_tree(scans: &[Scan], backend: Backend) -> Result<Value> {
    let finite =
        |scan: &Scan| scan.cloud.points().iter().copied().filter(|p| p.iter().all(|v| v.is_finite())).collect();
    let clouds: Vec<Vec<_>> = scans.iter().take(TREE_PAIRS + 1).map(finite).collect();
    let mut tree = KdTree::new(&clouds[0], backend)?;
    let (mut build, mut search) = (Vec::new(), Vec::new());
    for pair in clouds.windows(2) {
        build.push(milliseconds(|| Ok(tree.rebuild(&pair[0])?))?);
        search.push(milliseconds(|| Ok(tree.nearest(&pair[1], &Search::exact()).map(drop)?))?);
    }
    Ok(json!({"build_ms": build, "search_ms": search}))
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64() * 1e3)
}
