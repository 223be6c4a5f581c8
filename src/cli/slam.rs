//! `scantrack slam`.

use super::sequence::{Outcome, Run};
use crate::io::map;
use crate::slam::{Mapper, Observation};

pub(super) use super::sequence::Args;

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut run = Run::start(&args, &["slam_node", "odometry_node"], &map::FILES, None)?;
    let mut mapper = Mapper::new(run.settings.slam.clone(), run.backend)?;
    while let Some(estimate) = run.next_estimate()? {
        run.timed(|odometry| mapper.add(Observation::of(odometry, &estimate)?))?;
    }
    run.check_usable()?;
    let map = run.timed(|_| mapper.finish())?;

    let grid = &run.settings.slam.grid;
    let (cloud, files) = rayon::join(|| map.cloud(), || map::pending_files(&map, grid, &args.out));
    let loops = map.loops();
    run.finish(Outcome {
        title: "SLAM",
        map: &cloud,
        poses: Some(map.path().iter().copied().map(Some).collect()),
        loops: &loops,
        summary: serde_json::json!({ "submaps": map.submaps.len(), "loops": loops }),
        remarks: vec![format!("submaps: {}; loops closed: {}", map.submaps.len(), loops.len())],
        files: files?,
    })
}
